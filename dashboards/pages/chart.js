// A strip chart of the last half minute. A missing value or a silence breaks the line.
import { freshContext, html, number } from "./dom.js";
import { SPAN_S } from "./session.js";

const MARGIN = { left: 44, right: 20, top: 7, bottom: 17 };

const theme = getComputedStyle(document.documentElement);
const colourOf = (name) => theme.getPropertyValue(`--${name}`);

// Each unbroken stretch, as lists of indices.
function stretches(times, values) {
  const steps = times
    .slice(1)
    .map((time, index) => time - times[index])
    .sort((a, b) => a - b);
  const longest = Math.max(0.5, 3 * (steps[steps.length >> 1] ?? 0));
  const found = [];
  values.forEach((value, index) => {
    if (value == null) return;
    if (values[index - 1] == null || times[index] - times[index - 1] > longest) found.push([]);
    found.at(-1).push(index);
  });
  return found;
}

function axis(values, leastSpan, floor) {
  const present = values.filter((value) => value != null);
  let low = present.length ? present.reduce((a, b) => Math.min(a, b)) : 0;
  let high = present.length ? present.reduce((a, b) => Math.max(a, b)) : 0;
  const spare = Math.max(0, (leastSpan || (high > low ? 0 : Math.abs(high) || 1)) - (high - low)) / 2;
  [low, high] = [floor ?? low - spare, floor == null ? high + spare : Math.max(high, floor + leastSpan)];
  const decade = 10 ** Math.floor(Math.log10((high - low) / 3));
  const step = decade * [1, 2, 5, 10].find((factor) => factor * decade >= (high - low) / 3);
  const [first, last] = [Math.floor(low / step), Math.ceil(high / step)];
  const ticks = Array.from({ length: Math.min(last - first + 1, 8) }, (_, index) => (first + index) * step);
  return { ticks, digits: Math.min(8, Math.max(0, -Math.floor(Math.log10(step)))) };
}

export class Chart {
  constructor(label, { leastSpan = 0, floor = null } = {}) {
    this.canvas = html("canvas", { class: "chart", role: "img", "aria-label": label });
    Object.assign(this, { leastSpan, floor });
  }

  // Each line has times, values and a colour; optionally a letter, and a band with times, lows and highs.
  draw(now, lines) {
    const { context, width, height } = freshContext(this.canvas);
    const visible = lines.flatMap(({ times, values }) => values.filter((_, index) => times[index] >= now - SPAN_S));
    const { ticks, digits } = axis(visible, this.leastSpan, this.floor);
    const [right, bottom] = [width - MARGIN.right, height - MARGIN.bottom];
    const x = (time) => right - ((now - time) / SPAN_S) * (right - MARGIN.left);
    const y = (value) => bottom - ((value - ticks[0]) / (ticks.at(-1) - ticks[0])) * (bottom - MARGIN.top);

    Object.assign(context, { font: "11px system-ui, sans-serif", textBaseline: "middle", textAlign: "right" });
    const [grid, muted] = ["line", "muted"].map(colourOf);
    for (const tick of ticks) {
      context.fillStyle = grid;
      context.fillRect(MARGIN.left, Math.round(y(tick)), right - MARGIN.left, 1);
      context.fillStyle = muted;
      context.fillText(number(tick, digits), MARGIN.left - 6, y(tick), MARGIN.left - 6);
    }
    context.textAlign = "center";
    for (let ago = 0; ago <= SPAN_S; ago += 10) context.fillText(ago ? `−${ago} s` : "now", x(now - ago), height - 6);

    context.save();
    context.beginPath();
    context.rect(MARGIN.left, 0, right - MARGIN.left + 1, bottom + 2);
    context.clip();
    for (const line of lines) this.#drawLine(context, line, x, y);
    context.restore();
    this.#drawLetters(context, lines, width - 9, y);
  }

  #drawLine(context, { times, values, colour, band }, x, y) {
    context.fillStyle = context.strokeStyle = colourOf(colour);
    context.globalAlpha = 0.13;
    for (const indices of band ? stretches(band.times, band.lows) : []) {
      context.beginPath();
      for (const index of indices) context.lineTo(x(band.times[index]), y(band.highs[index]));
      for (const index of indices.reverse()) context.lineTo(x(band.times[index]), y(band.lows[index]));
      context.fill();
    }
    Object.assign(context, { globalAlpha: 1, lineWidth: 1.8, lineJoin: "round", lineCap: "round" });
    context.beginPath();
    for (const indices of stretches(times, values)) {
      context.moveTo(x(times[indices[0]]) - 0.1, y(values[indices[0]]));
      for (const index of indices) context.lineTo(x(times[index]), y(values[index]));
    }
    context.stroke();
  }

  // Letters at the lines' ends name the sides without relying on colour.
  #drawLetters(context, lines, across, y) {
    const ends = lines.filter(({ letter, values }) => letter && values.at(-1) != null);
    const heights = ends.map(({ values }) => y(values.at(-1)));
    const overlap = heights.length === 2 ? Math.max(0, 12 - Math.abs(heights[0] - heights[1])) / 2 : 0;
    context.font = "bold 12px system-ui, sans-serif";
    ends.forEach(({ letter, colour }, index) => {
      const isUpper = heights[0] <= heights[1] === (index === 0);
      context.fillStyle = colourOf(colour);
      context.fillText(letter, across, Math.max(6, heights[index] + (isUpper ? -overlap : overlap)));
    });
  }
}
