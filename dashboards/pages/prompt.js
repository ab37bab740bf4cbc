// Shows the examination's current prompt with a picture and a countdown, and speaks it, since shut eyes cannot read.
import { html, setText } from "./dom.js";

export class Prompt {
  #picture = html("img", { alt: "" });
  #text = html("p", { class: "words", role: "status", dir: "auto" });
  #count = html("span", { class: "count" });
  #progress = html("progress", { max: 1, value: 0, "aria-hidden": true });
  #details = null;
  #shownAt = 0;

  constructor(box) {
    this.box = box;
    box.classList.add("prompt");
    box.replaceChildren(
      this.#picture,
      html("div", {}, this.#text, html("div", { class: "timer" }, this.#progress, this.#count)),
    );
  }

  show(details, { aloud, elapsedS = 0 }) {
    [this.#details, this.#shownAt] = [details, performance.now() - 1000 * elapsedS];
    Object.assign(this.box, { hidden: false, lang: details.language });
    this.box.dataset.phase = details.phase;
    this.#picture.hidden = !details.movement;
    if (details.movement) this.#picture.src = `pictures/${details.movement}`;
    setText(this.#text, details.phase === "announce" ? details.speech : details.text);
    if (aloud) speak(details.speech, details.language);
    this.update();
  }

  update() {
    const seconds = this.#details?.seconds;
    this.#progress.parentNode.hidden = !seconds;
    if (!seconds) return;
    const elapsed = Math.min((performance.now() - this.#shownAt) / 1000, seconds);
    this.#progress.value = elapsed / seconds;
    setText(this.#count, String(Math.ceil(seconds - elapsed)));
  }
}

export function speak(text, lang) {
  if (!window.speechSynthesis) return;
  speechSynthesis.cancel();
  speechSynthesis.speak(Object.assign(new SpeechSynthesisUtterance(text), { lang }));
}
