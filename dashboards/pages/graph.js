// The second view: the running graph with each node's cost, and a plot of any channel.
import { $, html, number, setText, svg } from "./dom.js";
import { channelPlot, mainChannels } from "./signals.js";

const BOX = { width: 156, height: 62, across: 196, down: 72 };
const MOST_PLOTS = 8;
const shortened = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);

// Nodes come in running order, so each one's inputs are placed before it.
function layOut(graph) {
  const [places, columns] = [new Map(), []];
  for (const [name, node] of Object.entries(graph)) {
    const inputs = [...new Set(node.in.map((port) => places.get(port.split(".")[0])))].filter(Boolean);
    const place = { name, node, inputs, column: Math.max(-1, ...inputs.map(({ column }) => column)) + 1 };
    (columns[place.column] ??= []).push(place);
    places.set(name, place);
  }
  const rows = Math.max(...columns.map((column) => column.length));
  for (const column of columns) {
    const level = ({ inputs }) => inputs.reduce((sum, { y }) => sum + y, 0) / (inputs.length || 1);
    column
      .sort((a, b) => level(a) - level(b))
      .forEach((place, row) => {
        Object.assign(place, {
          x: 2 + place.column * BOX.across,
          y: 2 + (row + (rows - column.length) / 2) * BOX.down,
        });
      });
  }
  return {
    places: [...places.values()],
    width: (columns.length - 1) * BOX.across + BOX.width + 4,
    height: (rows - 1) * BOX.down + BOX.height + 4,
  };
}

function edge(from, to) {
  const [x1, y1, x2, y2] = [from.x + BOX.width, from.y + BOX.height / 2, to.x, to.y + BOX.height / 2];
  return svg("path", {
    d: `M${x1} ${y1}C${x1 + 20} ${y1} ${x2 - 20} ${y2} ${x2} ${y2}`,
    class: to.inputs.length > 3 ? "faint" : "",
  });
}

function diagram(session, streams, choose) {
  const { places, width, height } = layOut(session.hello.graph);
  const boxes = places.map(({ name, node, x, y }) => {
    const cost = svg("text", { x: 9, y: 50 });
    const load = svg("rect", { class: "load", x: 5, y: BOX.height - 6, height: 3, width: 0 });
    const box = svg("g", { transform: `translate(${x} ${y})` }, svg("title", {}, `${name}: ${node.type}`));
    box.append(
      svg("rect", { width: BOX.width, height: BOX.height, rx: 7 }),
      svg("text", { class: "name", x: 9, y: 19 }, shortened(name, 14)),
    );
    box.append(svg("text", { x: 9, y: 34 }, shortened(node.type, 19)), cost, load);
    const stream = streams.find((each) => node.gives.includes(each.name));
    if (stream) {
      box.setAttribute("role", "button");
      box.setAttribute("tabindex", 0);
      box.onclick = () => choose(stream.name);
      box.onkeydown = (press) => {
        if (press.key !== "Enter" && press.key !== " ") return;
        press.preventDefault();
        choose(stream.name);
      };
    }
    return { name, node, box, cost, load };
  });
  const drawing = svg(
    "svg",
    { viewBox: `0 0 ${width} ${height}` },
    ...places.flatMap((to) => to.inputs.map((from) => edge(from, to))),
  );
  drawing.append(...boxes.map(({ box }) => box));
  Object.assign(drawing.style, { maxWidth: `${width}px`, minWidth: `${0.75 * width}px` });
  $("#diagram").replaceChildren(drawing);

  return (chosen) => {
    const { nodes, frames } = session.status;
    const total = Object.values(nodes).reduce((sum, { seconds }) => sum + seconds, 0);
    const perFrame = (seconds) => (frames.processed ? (1000 * seconds) / frames.processed : null);
    setText($("#total-cost"), `${number(perFrame(total), 2, " ms")} a frame in all nodes, since the start`);
    for (const { name, node, box, cost, load } of boxes) {
      const { seconds, items } = nodes[name];
      setText(cost, node.in.length ? number(perFrame(seconds), 3, " ms a frame") : `${items} so far`);
      load.setAttribute("width", ((BOX.width - 10) * seconds) / (total || 1));
      if (box.onclick) box.setAttribute("aria-pressed", node.gives.includes(chosen));
    }
  };
}

export function graphView(session) {
  const streams = session.hello.streams.filter(({ kind }) => kind === "signals");
  const [select, filter] = [$("#picker select"), $("#picker > input")];
  const plots = new Map();

  function toggle(stream, channel) {
    const key = `${stream}: ${channel.name}`;
    if (!plots.delete(key)) {
      plots.set(key, channelPlot(session, stream, channel));
      if (plots.size > MOST_PLOTS) plots.delete(plots.keys().next().value);
    }
    const figures = [...plots.values()].map(({ figure }) => figure);
    $("#plots").replaceChildren(
      ...(figures.length ? figures : [html("p", { class: "muted" }, "Choose channels to plot.")]),
    );
    showTicks();
  }

  function showTicks() {
    for (const box of document.querySelectorAll("#channels input"))
      box.checked = plots.has(`${select.value}: ${box.value}`);
  }

  function listChannels() {
    const { name: stream, channels } = streams.find(({ name }) => name === select.value);
    const labels = channels
      .filter(({ name }) => name.toLowerCase().includes(filter.value.trim().toLowerCase()))
      .map((channel) => {
        const box = html("input", { type: "checkbox", value: channel.name });
        box.onchange = () => toggle(stream, channel);
        return html("label", {}, box, channel.name);
      });
    $("#channels").replaceChildren(...labels);
    showTicks();
  }

  const showCosts = diagram(session, streams, (stream) => {
    select.value = stream;
    listChannels();
  });
  select.replaceChildren(...streams.map(({ name }) => html("option", {}, name)));
  select.onchange = filter.oninput = listChannels;
  $("#explorer").hidden = !streams.length;
  if (streams.length) {
    for (const channel of mainChannels(streams[0]).slice(0, 2)) toggle(streams[0].name, channel);
    listChannels();
  }

  return {
    update(state) {
      if (session.status) showCosts(select.value);
      for (const plot of plots.values()) plot.update(state);
    },
  };
}
