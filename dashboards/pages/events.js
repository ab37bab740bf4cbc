// The list of alerts and notes, with what is going on now at the top.
import { $, capitalised, clock, html, number, setText } from "./dom.js";

const MOST_SHOWN = 200;
const SHOWN_ELSEWHERE = ["blink", "prompt", "report", "classified", "labelled", "label_undone", "label_refused"];
const RAISE_NO_ALERTS = ["commands", "protocol", "report"];

function lengthOf({ start, end, details }) {
  if (end == null) return "▲ now";
  if (details.text) return "note";
  if (details.outcome === "unresolved") return "unresolved";
  // An alert's sentence is in the present tense, even after its end.
  return end === start ? "" : `over, after ${number(end - start, end - start < 10 ? 1 : 0, " s")}`;
}

function entry(event) {
  const { name, start, end, details } = event;
  const quiet = { class: end == null ? "" : "muted" };
  return html(
    "li",
    { class: end == null ? "ongoing" : "" },
    html("span", quiet, clock(start)),
    html("span", {}, details.message || details.text || capitalised(name.replaceAll("_", " "))),
    html("span", quiet, lengthOf(event)),
  );
}

export function eventsCard(session) {
  const form = $("#note");
  const watchers = Object.values(session.hello.graph).filter(({ type }) => !RAISE_NO_ALERTS.includes(type));
  const hasAlerts = session.hello.streams.some(
    ({ name, kind }) => kind === "events" && watchers.some(({ gives }) => gives.includes(name)),
  );
  form.hidden = !session.hello.commands.includes("note");
  form.onsubmit = (submission) => {
    submission.preventDefault();
    if (session.send({ type: "command", name: "note", text: form.text.value })) form.reset();
  };

  return {
    update(state) {
      $("button", form).disabled = !["live", "stale"].includes(state.name);
    },
    eventsChanged() {
      const hidden = [...SHOWN_ELSEWHERE, ...session.hello.commands.filter((name) => name !== "note")];
      const events = [...session.events].flatMap(([name, named]) => (hidden.includes(name) ? [] : [...named.values()]));
      events.sort((a, b) => (b.end == null) - (a.end == null) || b.start - a.start);
      const remarks = [
        session.lostEvents && `${session.lostEvents} events did not reach this page. The session’s files have them.`,
        hasAlerts ? !events.length && "None so far." : "This session raises no alerts, whatever happens.",
      ];
      const lines = remarks.filter(Boolean).map((remark) => html("li", { class: "remark muted" }, remark));
      $("#events").replaceChildren(...lines, ...events.slice(0, MOST_SHOWN).map(entry));
      const ongoing = events.filter(({ end }) => end == null).length;
      setText($("#ongoing"), ongoing ? `${ongoing} going on` : "");
    },
  };
}
