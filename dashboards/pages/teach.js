// The viewer's controls for a `teach` node. A tap labels the moment, and holding labels the whole stretch.
import { html, number, setText } from "./dom.js";

const DIGITS = [..."1234567890"];
const UNDO = "U";
const FEW = 20;

// By the node's name, since a reconnection makes the controls anew.
const listening = new Map();

function score(samples) {
  const [accuracy, commonest, tested] = ["accuracy", "commonest_accuracy", "labels_tested"].map((name) =>
    samples.latest(name),
  );
  if (!tested) return "Accuracy: no label has been tested yet.";
  const percent = (share) => number(100 * share, 0, "%");
  return (
    `Accuracy ${percent(accuracy)}: ${Math.round(accuracy * tested)} of ${tested} new labels` +
    `${tested < FEW ? ", too few to trust" : ""}. Always guessing the commonest: ${percent(commonest)}.`
  );
}

export function teachingControls(session, node, labels, samples, teachers) {
  const hasKeys = teachers[0] === node;
  const accepts = (name) => session.hello.commands.includes(name);
  const canHold = accepts("label_start") && accepts("label_end");
  const command = (name, label = "") =>
    session.send({ type: "command", name, text: teachers.length > 1 ? `${node}:${label}` : label });
  const key = (text) => (hasKeys && text ? [html("kbd", { "aria-hidden": true }, text)] : []);
  const counts = labels.map(() => html("span", { class: "muted small", title: "Times given" }));
  const buttons = labels.map((label, index) =>
    html("button", { "aria-label": label }, ...key(DIGITS[index]), html("span", {}, label), counts[index]),
  );
  const undo = html("button", { class: "undo" }, ...key(UNDO), "Undo");
  const [accuracy, outcome] = [html("p", { class: "accuracy small" }), html("p", { role: "status" })];
  let held = null;

  function say(text, style = "muted") {
    setText(outcome, text);
    outcome.className = `outcome small ${style}`;
  }

  function press(index) {
    if (buttons[index].disabled || held === index) return;
    if (!canHold) return void command("label", labels[index]);
    release();
    held = index;
    buttons[index].classList.add("primary");
    command("label_start", labels[index]);
    say(`Labelling "${labels[index]}" until you let go.`);
  }

  function release(index = held) {
    if (held == null || index !== held) return;
    command("label_end", labels[held]);
    buttons[held].classList.remove("primary");
    held = null;
  }

  buttons.forEach((button, index) => {
    button.onpointerdown = (pointer) => {
      if (pointer.button !== 0) return;
      button.setPointerCapture(pointer.pointerId);
      press(index);
    };
    button.onlostpointercapture = () => release(index);
    button.oncontextmenu = (menu) => menu.preventDefault();
    // Enter, Space and screen readers click with no pointer.
    button.onclick = ({ detail }) => {
      if (detail !== 0) return;
      press(index);
      release(index);
    };
  });
  undo.onclick = () => command("label_undo");

  listening.get(node)?.abort();
  listening.set(node, new AbortController());
  const listen = (type, listener) => addEventListener(type, listener, { signal: listening.get(node).signal });
  const indexOf = ({ code }) => DIGITS.indexOf(code.replace(/^(Digit|Numpad)/, ""));
  for (const type of ["blur", "pagehide"]) listen(type, () => release());
  if (hasKeys) {
    listen("keyup", (stroke) => release(indexOf(stroke)));
    listen("keydown", (stroke) => {
      const isElsewhere = stroke.target.closest("input, textarea, select, dialog") || !undo.offsetParent;
      if (isElsewhere || stroke.repeat || stroke.ctrlKey || stroke.metaKey || stroke.altKey) return;
      if (stroke.key.toUpperCase() === UNDO) undo.click();
      else if (buttons[indexOf(stroke)]) press(indexOf(stroke));
    });
  }
  say(canHold ? "Tap a label for this moment, or hold it for as long as it is true." : "");

  return {
    element: html("div", {}, html("div", { class: "labels" }, ...buttons, undo), outcome, accuracy),
    event({ stream, name, details }) {
      if (stream !== `${node}.labels` || (held != null && name === "labelled")) return;
      say(details.message, name === "label_refused" ? "refused" : "muted");
    },
    update(state) {
      if (state.name !== "live") release();
      for (const button of buttons) button.disabled = state.name !== "live" || !(canHold || accepts("label"));
      undo.disabled = !["live", "stale"].includes(state.name) || !accepts("label_undo");
      labels.forEach((label, index) => setText(counts[index], `×${samples.latest(`given_${label}`) ?? 0}`));
      setText(accuracy, score(samples));
    },
  };
}
