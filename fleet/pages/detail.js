// One session's dashboard beside its past reports, or the reports of the whole fleet.
import { $, capitalised, html, setText } from "./dom.js";
import { moment, pathOf, searchOf, titleOf } from "./tile.js";

const MOST_LISTED = 100;
const REFRESH_MS = 3000;
const ACTIVE = ["invited", "starting", "running", "restarting"];
const CONFIRMATIONS = {
  stop: "Stop this session? Its files are kept.",
  remove: "Remove this invitation? Its link stops working, and its reports are kept.",
  renew_links: "Replace this session’s links? Whoever has the old ones is disconnected.",
};

const personOf = ({ subject, simulated }) => `${Boolean(simulated)} ${subject}`;

export async function fetchReports() {
  const response = await fetch(`reports${location.search}`).catch(() => null);
  return response?.ok ? (await response.json()).reports : null;
}

// A frame that is given a new address adds to the page's history, and the Back button would then seem dead.
function load(frame, address) {
  if ((frame.dataset.address ?? null) === address) return;
  const fresh = frame.cloneNode();
  delete fresh.dataset.address;
  fresh.removeAttribute("src");
  if (address) fresh.src = fresh.dataset.address = address;
  frame.replaceWith(fresh);
}

export class Detail {
  #row = null;
  #isOpen = false;
  #reports = [];
  #listed = null;
  #chosen = null;
  #fetchedAt = -Infinity;

  constructor(request) {
    for (const button of $("#actions").children) {
      button.onclick = () => {
        const question = CONFIRMATIONS[button.name];
        if (button.name === "copy") navigator.clipboard.writeText(this.#row.link);
        else if (!question || confirm(question)) request({ type: button.name, session: this.#row.name });
      };
    }
    $("#live").onclick = () => (this.#chosen = null);
    $("#print").onclick = () => $("#reading iframe").contentWindow.print();
  }

  // With no row, it shows every report.
  update(isOpen, row) {
    if (isOpen !== this.#isOpen || row?.name !== this.#row?.name) {
      [this.#chosen, this.#fetchedAt, $("#search").value] = [null, -Infinity, ""];
    }
    [this.#isOpen, this.#row] = [isOpen, row];
    $("#detail").hidden = !isOpen;
    // Opening the dashboard of an invitation would start its session before the subject has come.
    const isRunning = isOpen && row && ACTIVE.includes(row.state) && row.state !== "invited";
    load($("#dashboard"), isRunning ? pathOf(row) + searchOf(row) : null);
    load($("#reading iframe"), this.#chosen && this.#chosen + location.search);
    if (!isOpen) return;
    $("#dashboard").hidden = !isRunning || Boolean(this.#chosen);
    $("#reading").hidden = !this.#chosen;
    $("#nothing").hidden = Boolean(isRunning || this.#chosen);
    $("#about").hidden = !row;
    $("#search").hidden = Boolean(row);
    $("#live").setAttribute("aria-pressed", !this.#chosen);
    if (row) this.#describe(row);
    else setText($("#nothing"), "Choose a report.");
    if (performance.now() - this.#fetchedAt > REFRESH_MS) {
      this.#fetchedAt = performance.now();
      fetchReports().then((reports) => (this.#reports = reports ?? this.#reports));
    }
    this.#list();
  }

  #describe(row) {
    const isActive = ACTIVE.includes(row.state);
    const isValid = !row.expires || row.expires > row.now;
    const expiry = row.expires && `${isValid ? "Expires" : "Expired"} ${moment(row.expires)}`;
    setText($("#about h2"), titleOf(row));
    setText($("#about p"), [capitalised(row.state), row.kind ?? row.subject, expiry].filter(Boolean).join(" · "));
    const idle =
      row.state === "invited"
        ? "The dashboard appears here when the subject opens their link."
        : `This session is not running: it is ${row.state}.`;
    setText($("#nothing"), [idle, row.problem].filter(Boolean).join("\n"));
    const offered = {
      subject_link: isActive && row.has_subject_link,
      copy: isActive,
      extend: isActive && row.kind,
      renew_links: isActive,
      start: !isActive && isValid,
      stop: isActive && row.state !== "invited",
      remove: row.kind,
    };
    for (const button of $("#actions").children) button.hidden = !offered[button.name];
  }

  #list() {
    const row = this.#row;
    const sought = $("#search").value.trim().toLowerCase();
    const reports = this.#reports.filter(({ session, subject }) =>
      row
        ? subject && row.subject
          ? subject === row.subject
          : session === row.name
        : `${subject ?? ""}\n${session}`.toLowerCase().includes(sought),
    );
    const listed = JSON.stringify([reports, this.#chosen]);
    if (listed === this.#listed) return;
    this.#listed = listed;
    const visits = new Map();
    for (const report of this.#reports) visits.set(personOf(report), (visits.get(personOf(report)) ?? 0) + 1);
    const entries = reports.slice(0, MOST_LISTED).flatMap((report) => {
      const { id, subject, session, date, finding, urgent, simulated } = report;
      const who = `${subject || session}${simulated ? " (simulated)" : ""}`;
      const entry = this.#choice(
        `reports/${id}`,
        `${date} · ${who}`,
        html("span", { class: "muted" }, finding ?? ""),
        html("span", { class: "urgent" }, urgent ? "▲ Has an urgent note" : ""),
      );
      // Each person's recovery is offered once, above their newest report.
      const count = subject && visits.get(personOf(report));
      visits.delete(personOf(report));
      return count > 1
        ? [this.#choice(`reports/${id}/recovery`, `Recovery of ${who} over ${count} visits`), entry]
        : entry;
    });
    const remark = !reports.length
      ? "None."
      : reports.length > MOST_LISTED
        ? `The newest ${MOST_LISTED} are shown.`
        : "";
    $("#reports").replaceChildren(...entries, html("p", { class: "muted small" }, remark));
  }

  #choice(address, ...children) {
    const button = html("button", { class: "choice", "aria-pressed": address === this.#chosen }, ...children);
    button.onclick = () => (this.#chosen = address);
    return button;
  }
}
