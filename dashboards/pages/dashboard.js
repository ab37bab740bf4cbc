import { classifierCards } from "./classifier.js";
import { $, capitalised, setText } from "./dom.js";
import { eventsCard } from "./events.js";
import { examinationCard, forgetReport, reportView } from "./examination.js";
import { graphView } from "./graph.js";
import { blinksCard, symmetryCard, tracesCard } from "./measures.js";
import { cameraCard, showNotice } from "./preview.js";
import { Session } from "./session.js";
import { signalsCard } from "./signals.js";

const REDRAW_MS = 100;

const session = new Session();
let views = { session: [], graph: [], report: [] };
let [view, camera, run, eventsChanged] = ["session", null, null, false];

function show(name) {
  view = name;
  for (const button of document.querySelectorAll("nav button")) {
    button.setAttribute("aria-pressed", button.dataset.view === name);
    $(`#${button.dataset.view}`).hidden = button.dataset.view !== name;
  }
}

function showReport() {
  $("[data-view=report]").hidden = false;
  show("report");
}

function offerInvitation(invitation) {
  const dialog = $("#invitation");
  $("#invite").hidden = !invitation;
  if (!invitation) return;
  $("img", dialog).src = invitation.qr;
  $("input", dialog).value = invitation.link;
  $("#local-only").hidden = invitation.link.startsWith("https:");
  $("#invite").onclick = () => dialog.showModal();
  $(".primary", dialog).onclick = () => navigator.clipboard.writeText(invitation.link).then(() => dialog.close());
}

function beginRun({ subject, session: name, resumes }) {
  const who = String(subject ?? (resumes ? name : ""));
  setText($("#subject"), who);
  document.title = who ? `${who} · hemiflow` : "hemiflow";
  forgetReport();
  $("#note").reset();
  if (view === "report") show("session");
}

function redraw() {
  const state = session.state;
  document.body.dataset.state = state.name;
  setText($("#state"), capitalised(state.text));
  camera?.setVisible(view === "session" && !document.hidden);
  if (!camera) showNotice(state);
  if (document.hidden) return;
  for (const card of views[view]) card.update(state);
  if (eventsChanged) for (const card of views.session) card.eventsChanged?.();
  eventsChanged = false;
}

session.addEventListener("hello", ({ detail: hello }) => {
  if (run !== hello.run) beginRun(hello);
  run = hello.run;
  camera = cameraCard(session);
  views = {
    session: [
      camera,
      ...[examinationCard, classifierCards, symmetryCard, tracesCard, signalsCard, blinksCard, eventsCard].map((card) =>
        card(session),
      ),
    ],
    graph: [graphView(session)],
    report: [reportView(session, showReport)],
  };
  eventsChanged = true;
  offerInvitation(hello.invitation);
});
session.addEventListener("status", ({ detail: status }) => {
  const notes = Object.assign({}, ...Object.values(status.nodes).map((node) => node.notes));
  $("#simulated").hidden = !notes.simulated;
  const keys = [
    !$("#symmetry").hidden && "Percentages: the weaker side’s movement over the other’s.",
    !$("#traces").hidden && "Bands: rolling mean ± standard deviation.",
  ];
  setText($("#sides"), [notes.simulated, notes.sides, ...(view === "session" ? keys : [])].filter(Boolean).join(" "));
});
session.addEventListener("event", ({ detail }) => {
  for (const card of Object.values(views).flat()) card.event?.(detail);
});
session.addEventListener("preview", ({ detail }) => camera.preview(detail));
for (const type of ["event", "lost"]) session.addEventListener(type, () => (eventsChanged = true));
for (const button of document.querySelectorAll("nav button")) button.onclick = () => show(button.dataset.view);
document.addEventListener("visibilitychange", redraw);
setInterval(redraw, REDRAW_MS);
session.connect();
