// The two dialogs of an invitation: its form, and the link that comes of it.
import { fetchReports } from "./detail.js";
import { $, capitalised, html, setText } from "./dom.js";
import { moment } from "./tile.js";

const [asking, showing] = [$("#inviting"), $("#invitation")];
for (const dialog of [asking, showing]) $(".close", dialog).onclick = () => dialog.close();

const bare = (id) => id.toLowerCase().replace(/[^\p{L}\p{N}]/gu, "");

// Ids are compared exactly, so a slip would split one person's visits, or add them to another's.
function whoIs(id, reports) {
  if (!id) return "Use the same id at each visit, and their reports stay together.";
  const own = reports.filter(({ subject }) => subject === id);
  if (own.length)
    return `${id} has ${own.length} earlier report${own.length > 1 ? "s" : ""}, the last of ${own[0].date}.`;
  const alike = reports.find(({ subject }) => subject && bare(subject) === bare(id));
  return `No earlier report has this id.${alike ? ` Did you mean ${alike.subject}?` : ""}`;
}

export async function askForInvitation(kinds, request) {
  const form = $("form", asking);
  form.reset();
  form.kind.replaceChildren(...kinds.map((kind) => html("option", { value: kind }, capitalised(kind))));
  form.onsubmit = (submission) => {
    submission.preventDefault();
    request({ type: "invite", kind: form.kind.value, subject: form.subject.value, seconds: +form.seconds.value });
  };
  $(".banner", asking).hidden = true;
  setText($("#known"), whoIs("", []));
  asking.showModal();
  const reports = await fetchReports();
  if (!reports) return;
  form.subject.oninput = () => setText($("#known"), whoIs(form.subject.value.trim(), reports));
  form.subject.oninput();
  const subjects = new Set(reports.map(({ subject }) => subject).filter(Boolean));
  $("#subjects").replaceChildren(...[...subjects].map((value) => html("option", { value })));
}

// Says whether the form was open to take it.
export function showRefusal(message) {
  setText($(".banner", asking), message.replace("invite.subject:", "For the id,"));
  $(".banner", asking).hidden = false;
  return asking.open;
}

export function showLink({ session, subject, expires, link, qr }) {
  asking.close();
  setText($("h2", showing), `Link for ${subject ?? session}`);
  const expiry = expires ? ` It works until ${moment(expires)}.` : "";
  setText($("#terms"), `It sends their camera to this session, and cannot watch anything.${expiry}`);
  $("img", showing).src = qr;
  $("input", showing).value = link;
  $("#local-only").hidden = link.startsWith("https:");
  $(".primary", showing).onclick = () => navigator.clipboard.writeText(link).then(() => showing.close());
  showing.showModal();
}
