// The viewer's controls for a guided examination, and the report that it ends in.
import { $, html, setText } from "./dom.js";
import { Prompt } from "./prompt.js";

const CONTROLS = {
  waiting: ["start"],
  announce: ["repeat", "skip"],
  hold: ["repeat", "skip"],
  asking: ["repeat", "unmirrored", "mirrored"],
  done: ["again", "end"],
};

export function examinationCard(session) {
  const card = $("#examination");
  const prompt = new Prompt($("#prompt"));
  const again = $("select", card);
  const command = (name, text = "") => session.send({ type: "command", name, text });
  // With a camera on this computer, the subject listens to this page.
  const isHeardHere = () => !session.hello.invitation && Object.keys(session.status?.sources ?? {}).length > 0;
  let phase = null;
  card.hidden = true;
  again.replaceChildren(html("option", { value: "" }, "Repeat a movement…"));
  again.onchange = () => {
    if (again.value) command("repeat", again.value);
    again.value = "";
  };
  for (const button of card.querySelectorAll("button")) button.onclick = () => command(button.name);

  return {
    event({ name, start, end, details }) {
      if (name !== "prompt") return;
      const { movement } = details;
      if (movement && movement !== "turn_left" && ![...again.options].some(({ value }) => value === movement)) {
        again.append(html("option", { value: movement }, movement.replaceAll("_", " ")));
      }
      if (end != null) return;
      ({ phase } = details);
      card.hidden = false;
      prompt.show(details, { aloud: isHeardHere() && session.time - start < 1, elapsedS: session.time - start });
      setText(
        $("#progress"),
        { waiting: "Not started", done: "Finished" }[phase] ?? `Step ${details.step} of ${details.steps}`,
      );
      setText($("#question"), details.question);
      $("#question").hidden = !details.question;
      for (const control of card.querySelectorAll("[name]")) control.hidden = !CONTROLS[phase].includes(control.name);
    },
    update(state) {
      prompt.update();
      for (const control of card.querySelectorAll("[name]")) control.disabled = !["live", "stale"].includes(state.name);
    },
  };
}

// Another run may be of another person, who must not be given this one's report, grade or notes.
export function forgetReport() {
  $("#report iframe").srcdoc = "";
  $("#remarks").reset();
  $("[data-view=report]").hidden = true;
}

export function reportView(session, onFirstReport) {
  const [frame, form] = [$("#report iframe"), $("#remarks")];
  let isFirst = true;
  const save = () => {
    for (const name of ["clinician_grade", "clinician_notes"])
      session.send({ type: "command", name, text: form[name].value });
  };
  // Leaving a field saves it too, so that nothing typed is lost when the session ends.
  form.onchange = save;
  form.onsubmit = (submission) => {
    submission.preventDefault();
    save();
  };
  $("#print").onclick = () => frame.contentWindow.print();
  $("#finish").onclick = () => session.send({ type: "command", name: "end" });

  return {
    event({ name, details }) {
      if (name !== "report") return;
      frame.srcdoc = details.html;
      if (!form.contains(document.activeElement)) {
        [form.clinician_grade.value, form.clinician_notes.value] = [details.clinician_grade, details.notes];
      }
      if (isFirst) onFirstReport();
      isFirst = false;
    },
    update(state) {
      for (const control of form.querySelectorAll(":is(input, textarea, button):not(#print)")) {
        control.disabled = !["live", "stale"].includes(state.name);
      }
    },
  };
}
