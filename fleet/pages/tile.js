// One session on the wall. It is an ordinary viewer of that session, at a low rate.
import { judge } from "./attention.js";
import { capitalised, freshContext, html, jpegBitmap, number, setText, socketUrl } from "./dom.js";
import { Session } from "./session.js";

const SAMPLES_A_SECOND = 2;
const PREVIEW = { stream: "preview", rate: 2, size: 320 };
const REGIONS = { brow: "Brow raise", eye: "Eye closure", smile: "Smile" };
const WEAKER_SIDE = { 1: "left", "-1": "right" };
const NOT_ALERTS = ["blink", "prompt", "report", "face_lost"];
const STATUSES_KEPT = 8;
// A tile keeps its place this long after its trouble has passed, so that the wall does not jump about.
const RANK_HELD_MS = 5000;

export const titleOf = (row) => (row.kind ? row.subject : row.name);
export const pathOf = (row) => `s/${encodeURIComponent(row.name)}/`;
export const searchOf = (row) => new URL(row.link).search;
const MOMENT = new Intl.DateTimeFormat([], { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit" });
export const moment = (seconds) => MOMENT.format(1000 * seconds);

export class Tile {
  rank = Infinity;
  isOnScreen = false;
  #session = null;
  #link = null;
  #quality = null;
  #symmetry = null;
  #counts = [];
  #isPreviewing = false;
  #rankedAt = 0;
  #isSettled = false;
  #title = html("h2");
  #pill = html("span");
  #canvas = html("canvas", { role: "img", "aria-label": "The camera’s picture" });
  #sides = ["right", "left"].map((side) => html("span", { class: side }, `Subject’s ${side}`));
  #notice = html("p");
  #regions = Object.keys(REGIONS).map((region) => ({ region, share: html("b"), side: html("span") }));
  #figures = html(
    "dl",
    { class: "regions" },
    ...this.#regions.map(({ region, share, side }) =>
      html("div", {}, html("dt", {}, REGIONS[region]), html("dd", {}, share, side)),
    ),
  );
  #alerts = html("ul", { class: "alerts" });
  #facts = html("p", { class: "facts muted" });

  constructor(row) {
    this.element = html(
      "a",
      { class: "tile card", href: `#session/${encodeURIComponent(row.name)}` },
      html("div", { class: "title" }, this.#title, this.#pill),
      html("div", { class: "stage" }, this.#canvas, ...this.#sides, this.#notice),
      this.#figures,
      this.#alerts,
      this.#facts,
    );
    this.follow(row);
  }

  follow(row) {
    [this.row, this.#isSettled] = [row, false];
    const link = row.state === "running" ? row.link : null;
    if (link === this.#link) return;
    this.close();
    this.#link = link;
    if (!link) return;
    const url = socketUrl(`${pathOf(row)}ws`, searchOf(row));
    const session = (this.#session = new Session({ url, rate: SAMPLES_A_SECOND, history: 0 }));
    session.addEventListener("hello", () => this.#subscribe(session));
    session.addEventListener("preview", ({ detail }) => this.#draw(session, detail));
    session.addEventListener("status", ({ detail }) => {
      this.#counts = [...this.#counts.slice(1 - STATUSES_KEPT), detail.frames];
    });
    session.connect();
  }

  close() {
    this.#session?.close();
    this.#session = this.#quality = this.#symmetry = null;
    this.#canvas.width = 0;
  }

  update(now, isWatched) {
    if (this.#isSettled) return;
    const seen = this.#seen();
    const { rank, tone, label, notice } = (this.verdict = judge(this.row, seen, now));
    if (rank <= this.rank || performance.now() - this.#rankedAt > RANK_HELD_MS)
      [this.rank, this.#rankedAt] = [rank, performance.now()];
    const isLive = seen.state.name === "live";
    this.#preview(isWatched && this.isOnScreen);
    this.element.classList.toggle("live", isLive);
    this.element.dataset.tone = seen.alerts.length ? "alarm" : tone;
    this.#pill.className = `pill ${tone}`;
    setText(this.#title, titleOf(this.row));
    setText(this.#pill, label);
    setText(this.#notice, notice);
    this.#notice.hidden = !notice;
    for (const side of this.#sides) side.hidden = !isLive || !this.#quality;
    this.#showSymmetry(isLive && !seen.fault);
    if (this.#alerts.textContent !== seen.alerts.join(""))
      this.#alerts.replaceChildren(...seen.alerts.map((text) => html("li", {}, text)));
    setText(this.#facts, this.#factsText(isLive));
    // Without a session, nothing changes until its row does.
    this.#isSettled = !this.#session && rank === this.rank;
  }

  #subscribe(session) {
    const wanted = (names) => session.streamWith(names[0]) && session.want(session.streamWith(names[0]), names);
    const suffixes = ["share_percent", "weaker_side"];
    this.#quality = wanted(["quality_fault"]);
    this.#symmetry = wanted(Object.keys(REGIONS).flatMap((region) => suffixes.map((each) => `${region}_${each}`)));
    [this.#isPreviewing, this.#counts] = [false, []];
  }

  #seen() {
    const session = this.#session;
    const ongoing = [...(session?.events.values() ?? [])]
      .flatMap((named) => [...named.values()])
      .filter(({ end }) => end == null);
    const fault = this.#quality ? this.#quality.latest("quality_fault") : 0;
    const [first, last] = [this.#counts[0], this.#counts.at(-1)];
    return {
      state: session?.state ?? { name: "connecting", text: "Connecting" },
      fault: fault == null ? "no measurement yet" : fault ? session.hello.faults[fault].replaceAll("_", " ") : "",
      alerts: ongoing
        .filter(({ name }) => !NOT_ALERTS.includes(name))
        .map(({ name, details }) => details.message || capitalised(name.replaceAll("_", " "))),
      isUneven: this.#regions.some(
        ({ region }) => this.#symmetry?.latest(`${region}_share_percent`) != null && !this.#isEven(region),
      ),
      phase: ongoing.findLast(({ name }) => name === "prompt")?.details.phase,
      shed: first ? (last.dropped - first.dropped) / (last.read - first.read || 1) : 0,
      delay: session?.status?.delay_s,
    };
  }

  #weakerSide(region) {
    return WEAKER_SIDE[this.#symmetry?.latest(`${region}_weaker_side`)];
  }

  #isEven(region) {
    return this.#symmetry.latest(`${region}_weaker_side`) === 0;
  }

  // Figures from before the data stopped, or the face was lost, would pass for the present.
  #showSymmetry(isCurrent) {
    this.#figures.hidden = !this.#symmetry;
    for (const { region, share, side } of this.#symmetry ? this.#regions : []) {
      const percent = isCurrent ? this.#symmetry.latest(`${region}_share_percent`) : null;
      const weaker = percent != null && this.#weakerSide(region);
      const words = weaker ? `${capitalised(weaker)} weaker` : this.#isEven(region) ? "No clear side" : "Side unclear";
      setText(share, number(percent, 0, "%"));
      setText(side, percent != null ? words : isCurrent ? "Not seen yet" : "");
      side.className = weaker || "muted";
    }
  }

  #factsText(isLive) {
    const { kind, subject, expires, state, restarts, machine } = this.row;
    const status = this.#session?.status;
    return [
      Object.values(status?.nodes ?? {}).some(({ notes }) => notes.simulated) && "Simulated",
      kind ? capitalised(kind) : subject,
      isLive && `${number(status.rate, 0)} frames/s`,
      restarts && `${restarts} restart${restarts > 1 ? "s" : ""}`,
      machine,
      expires && !["expired", "complete"].includes(state) && `until ${moment(expires)}`,
    ]
      .filter(Boolean)
      .join(" · ");
  }

  #preview(wanted) {
    if (wanted === this.#isPreviewing || !this.#session?.hello?.streams.some(({ kind }) => kind === "preview")) return;
    this.#session.send(wanted ? { type: "subscribe", ...PREVIEW } : { type: "unsubscribe", stream: "preview" });
    this.#isPreviewing = wanted;
    // A picture from before a pause must not come back as if it were new.
    freshContext(this.#canvas);
  }

  async #draw(session, { jpeg }) {
    if (!jpeg) return;
    const picture = await jpegBitmap(jpeg);
    if (session === this.#session && this.#isPreviewing) {
      const { context, width, height } = freshContext(this.#canvas);
      const scale = Math.min(width / picture.width, height / picture.height);
      const [across, down] = [picture.width * scale, picture.height * scale];
      context.drawImage(picture, (width - across) / 2, (height - down) / 2, across, down);
    }
    picture.close();
  }
}
