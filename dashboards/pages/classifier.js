// A panel for each `classify` and `teach` node: the leading label, or why there is none, and a bar for each class.
import { $, clock, html, number, setText } from "./dom.js";
import { SPAN_S } from "./session.js";
import { teachingControls } from "./teach.js";

const PREFIX = "p_";
const TIE_WITHIN = 0.01;
const OVERDUE_S = 1.5;
const SLOWEST_PACE_S = 5;

function samplesOf(session, stream, channels) {
  const samples = session.want(stream, channels);
  // The server reads a name as a pattern, and one with a bracket does not fit itself.
  if (channels.some((name) => name.includes("["))) {
    session.send({ type: "subscribe", stream, channels: ["*"], rate: 120, history: SPAN_S });
  }
  return samples;
}

function bar(label) {
  const [fill, amount] = [html("i"), html("span")];
  const row = html("li", {}, html("span", {}, label), html("span", { class: "track" }, fill), amount);
  function show(probability, leads) {
    fill.style.width = `${100 * (probability ?? 0)}%`;
    setText(amount, number(probability == null ? null : 100 * probability, 0, "%"));
    row.classList.toggle("leads", leads);
  }
  return { row, show };
}

// Whether the latest sample is older than this stream's own pace allows. A lone one has no pace.
function isPast({ times }, now) {
  const pace = Math.min(times.at(-1) - (times.at(-2) ?? times.at(-1)), SLOWEST_PACE_S);
  return now - times.at(-1) > OVERDUE_S + pace;
}

function panel(session, name, { type, gives }, teachers) {
  const [stream, verdicts] = [gives[0], `${name}.verdicts`];
  const described = (wanted) => session.hello.streams.find((each) => each.name === wanted);
  const channels = described(stream)?.channels.map((channel) => channel.name) ?? [];
  const names = (described(stream) ?? described(verdicts))?.channels.map((channel) => channel.name) ?? [];
  const labels = names.filter((each) => each.startsWith(PREFIX)).map((each) => each.slice(PREFIX.length));
  const samples = samplesOf(session, described(stream) && stream, channels);
  const bars = labels.map(bar);
  const [leading, why, about] = ["leading", "why muted small", "about muted small"].map((each) =>
    html("p", { class: each }),
  );
  const simulated = html("span", { class: "warning small", hidden: "" }, "Trained on simulated subjects");
  const controls = type === "teach" && teachingControls(session, name, labels, samples, teachers);
  const title = type === "teach" ? "Taught classifier" : "Classifier";
  const card = html(
    "section",
    { class: "card classifier", "aria-label": `${title}: ${name}` },
    html("div", { class: "heading" }, html("h2", {}, name === type ? title : `${title}: ${name}`), simulated),
    html("div", { class: "reading" }, html("div", {}, leading, why), html("ul", {}, ...bars.map(({ row }) => row))),
    ...(controls ? [controls.element] : []),
    about,
  );
  let verdict = null;

  function reading(state) {
    const isSampled = samples.times.length > 0;
    if (!labels.length) return { text: "No reading", remark: "The dashboard is not given this node’s output." };
    if (!["live", "ended"].includes(state.name)) return { text: "No reading", remark: state.text };
    if (!isSampled && !verdict) return { text: "No reading", remark: "It has had no input yet." };
    const values = labels.map((label) =>
      isSampled ? samples.latest(PREFIX + label) : (verdict.details[PREFIX + label] ?? null),
    );
    if (values.every((value) => value == null)) return { text: "No answer", remark: verdict?.details.reason ?? "" };
    // From the probabilities, since a verdict may lag behind them.
    const leaders = labels.filter((_, index) => Math.max(...values) - values[index] < TIE_WITHIN);
    const found = { text: leaders.join(" or "), leaders, values };
    if (state.name === "live" && isSampled && !isPast(samples, session.time)) return found;
    return { ...found, remark: `Not live: the result at ${clock(isSampled ? samples.times.at(-1) : verdict.time)}.` };
  }

  return {
    card,
    event(message) {
      if (message.stream === verdicts) verdict = message;
      if (controls) controls.event(message);
    },
    update(state) {
      const { text, leaders = [], values, remark = "" } = reading(state);
      card.dataset.reading = !values ? "none" : remark ? "past" : "live";
      setText(leading, text);
      setText(why, remark);
      setText(about, verdict?.details.about ?? "");
      simulated.hidden = !verdict?.details.simulated;
      bars.forEach(({ show }, index) => show(values?.[index], leaders.includes(labels[index])));
      if (controls) controls.update(state);
    },
  };
}

export function classifierCards(session) {
  const nodes = Object.entries(session.hello.graph).filter(([, { type }]) => ["classify", "teach"].includes(type));
  const teachers = nodes.filter(([, { type }]) => type === "teach").map(([name]) => name);
  const panels = nodes.map(([name, node]) => panel(session, name, node, teachers));
  $("#classifiers").hidden = !panels.length;
  $("#classifiers").replaceChildren(...panels.map(({ card }) => card));
  return {
    event: (message) => panels.forEach(({ event }) => event(message)),
    update: (state) => panels.forEach(({ update }) => update(state)),
  };
}
