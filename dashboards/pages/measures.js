// The clinical cards. The subject's right comes first, as it does in the picture.
import { Chart } from "./chart.js";
import { $, capitalised, html, number, setText } from "./dom.js";

const SIDES = ["right", "left"];
const letter = (side) => side[0].toUpperCase();
const REGIONS = {
  brow: ["Brow raise", "Ask to raise"],
  eye: ["Eye closure", "Ask to close"],
  smile: ["Smile", "Ask to smile"],
};
const TRACES = [
  ["brow_height", "Brow height", { leastSpan: 8 }],
  ["eye_gap", "Eye opening", { leastSpan: 10, floor: 0 }],
  ["mouth_corner_y", "Mouth corner height", { leastSpan: 8 }],
];

function fill(card, stream, children) {
  card.hidden = !stream;
  card.replaceChildren(...children);
}

export function symmetryCard(session) {
  const stream = session.streamWith("smile_share_percent");
  const tiles = Object.entries(REGIONS).map(([region, [title, prompt]]) => {
    const names = [...SIDES.map((side) => `movement_${side}_mm`), "share_percent", "weaker_side", "age_s"].map(
      (name) => `${region}_${name}`,
    );
    const samples = session.want(stream, names);
    const [age, share, verdict] = [html("span", { class: "muted small" }), html("p", { class: "share" }), html("p")];
    const bars = SIDES.map(() => html("i"));
    const amounts = SIDES.map((side) => html("span", { class: side }));
    const tracks = SIDES.map((side, index) => html("span", { class: `track ${side}` }, bars[index]));
    const tile = html(
      "div",
      { class: "card" },
      html("h2", {}, title),
      html("div", { class: "heading" }, share, age),
      verdict,
    );
    tile.append(html("div", { class: "bars" }, ...tracks, ...amounts));

    function update() {
      const [right, left, percent, weaker, seconds] = names.map((name) => samples.latest(name));
      const side = { 1: "left", "-1": "right" }[weaker];
      setText(share, number(percent, 0, "%"));
      setText(age, seconds == null ? "" : seconds < 1 ? "now" : `${Math.floor(seconds)} s ago`);
      setText(
        verdict,
        percent == null
          ? prompt
          : side
            ? `${capitalised(side)} moves less`
            : weaker === 0
              ? "No clear difference"
              : "Side unclear",
      );
      verdict.className = `verdict ${side ?? "muted"}`;
      [right, left].forEach((moved, index) => {
        bars[index].style.width = `${(100 * Math.max(moved ?? 0, 0)) / Math.max(right, left, 8)}%`;
        setText(amounts[index], `${letter(SIDES[index])} ${number(moved, 1, " mm")}`);
      });
    }
    return { tile, update };
  });
  fill(
    $("#symmetry"),
    stream,
    tiles.map(({ tile }) => tile),
  );
  return { update: () => tiles.forEach(({ update }) => update()) };
}

// One measure of both sides on one chart. `channelOf` gives a side's channel.
export function sidesTrace(session, channelOf, title, { digits = 1, unit = " mm", ...scale }) {
  const channels = SIDES.map(channelOf);
  const samples = session.want(session.streamWith(channels[0]), channels);
  const rolling = session.want(
    session.streamWith(`${channels[0]}_std`),
    channels.flatMap((name) => [`${name}_mean`, `${name}_std`]),
  );
  const chart = new Chart(`${title}, for each side`, scale);
  const readings = SIDES.map((side) => html("span", { class: side }));
  const heading = html(
    "figcaption",
    { class: "heading" },
    html("h2", {}, title),
    html("span", { class: "readings" }, ...readings),
  );

  function band(channel) {
    const [means, spreads] = ["mean", "std"].map((stat) => rolling.column(`${channel}_${stat}`));
    const edge = (sign) => means.map((mean, index) => (mean == null ? null : mean + sign * spreads[index]));
    return { times: rolling.times, lows: edge(-1), highs: edge(1) };
  }

  function update(state) {
    const lines = SIDES.map((side, index) => {
      const latest = state.name === "live" ? samples.latest(channels[index]) : null;
      setText(readings[index], `${capitalised(side)} ${number(latest, digits, unit)}`);
      return {
        times: samples.times,
        values: samples.column(channels[index]),
        colour: side,
        letter: letter(side),
        band: band(channels[index]),
      };
    });
    chart.draw(session.time, lines);
  }
  return { figure: html("figure", {}, heading, chart.canvas), update };
}

export function tracesCard(session) {
  const stream = session.streamWith("eye_gap_left_mm");
  const traces = TRACES.map(([measure, title, scale]) =>
    sidesTrace(session, (side) => `${measure}_${side}_mm`, title, scale),
  );
  fill(
    $("#traces"),
    stream,
    traces.map(({ figure }) => figure),
  );
  return { update: (state) => stream && traces.forEach(({ update }) => update(state)) };
}

export function blinksCard(session) {
  const stream = session.streamWith("blinks_left_per_min");
  const rows = SIDES.map((side) => {
    const units = {
      [`blinks_${side}_per_min`]: "",
      [`complete_${side}_percent`]: "%",
      [`closure_${side}_percent`]: "%",
      [`duration_${side}_ms`]: " ms",
    };
    const cells = Object.entries(units).map(([channel, unit]) => ({ channel, unit, cell: html("td") }));
    return { side, cells };
  });
  const samples = session.want(
    stream,
    rows.flatMap(({ cells }) => cells.map(({ channel }) => channel)),
  );
  const header = (side) => html("th", { scope: "row", class: side }, capitalised(side));
  $("#blinks").hidden = !stream;
  $("#blinks tbody").replaceChildren(
    ...rows.map(({ side, cells }) => html("tr", {}, header(side), ...cells.map(({ cell }) => cell))),
  );

  function bar(blink, side) {
    const node = html("i", { class: side });
    node.style.height = `${100 * (blink.details[`closure_${side}`] ?? 0)}%`;
    return node;
  }

  return {
    update() {
      for (const { cell, channel, unit } of rows.flatMap(({ cells }) => cells))
        setText(cell, number(samples.latest(channel), 0, unit));
    },
    eventsChanged() {
      const blinks = [...(session.events.get("blink")?.values() ?? [])].slice(-30);
      $("#blink-bars").replaceChildren(
        ...blinks.map((blink) => html("span", {}, ...SIDES.map((side) => bar(blink, side)))),
      );
    },
  };
}
