// What the session view plots when there are no millimetres: a sensor's units by side, or else each stream's channels.
import { Chart } from "./chart.js";
import { $, html, setText } from "./dom.js";
import { sidesTrace } from "./measures.js";

const MOST_PLOTS = 4;
const UNITS = [
  ["au_brow_lowerer", "Brow lowered (below 0: raised)"],
  ["au_eye_closed", "Eye closed"],
  ["au_lip_corner_puller", "Lip corner pulled"],
];

export function channelPlot(session, stream, { name, unit }) {
  const title = `${stream}: ${name}`;
  const [chart, reading] = [new Chart(title), html("span", { class: "readings" })];
  const samples = session.want(stream, [name]);
  return {
    figure: html("figure", {}, html("figcaption", { class: "heading" }, html("h2", {}, title), reading), chart.canvas),
    update(state) {
      const latest = state.name === "live" ? samples.latest(name) : null;
      setText(reading, latest == null ? "–" : `${Number(latest.toPrecision(4))} ${unit}`);
      chart.draw(session.time, [{ times: samples.times, values: samples.column(name), colour: "text" }]);
    },
  };
}

export const mainChannels = ({ channels }) =>
  channels.some(({ unit }) => unit) ? channels.filter(({ unit }) => unit) : channels;

function plotsFor(session) {
  if (session.streamWith("eye_gap_left_mm")) return [];
  if (session.streamWith("au_eye_closed_left"))
    return UNITS.map(([unit, title]) =>
      sidesTrace(session, (side) => `${unit}_${side}`, title, { leastSpan: 1, digits: 2, unit: "" }),
    );
  // The last streams are the graph's conclusions.
  const streams = session.hello.streams.filter(({ kind }) => kind === "signals").slice(-MOST_PLOTS);
  return streams.flatMap((stream) =>
    mainChannels(stream)
      .slice(0, MOST_PLOTS / streams.length)
      .map((channel) => channelPlot(session, stream.name, channel)),
  );
}

export function signalsCard(session) {
  const plots = plotsFor(session);
  $("#signals").hidden = !plots.length;
  $("#signals").replaceChildren(...plots.map(({ figure }) => figure));
  return { update: (state) => plots.forEach(({ update }) => update(state)) };
}
