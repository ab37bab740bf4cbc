// The connection to a session, and the recent data that the views draw from.
import { LINK_REFUSED, socketUrl } from "./dom.js";

export const SPAN_S = 30;
const STALE_AFTER_S = 1.5;
const MOST_SAMPLES = 8000;
const MOST_EVENTS = 500;
const DAY_S = 86400;
// Below this the blinks node counts nothing.
const LEAST_RATE = 10;

class Samples {
  channels = [];
  times = [];
  rows = [];

  add(time, values) {
    this.times.push(time);
    this.rows.push(values);
    while (this.times[1] < time - SPAN_S - 1 || this.times.length > MOST_SAMPLES) {
      this.times.shift();
      this.rows.shift();
    }
  }

  column(channel) {
    const position = this.channels.indexOf(channel);
    return this.rows.map((row) => row[position] ?? null);
  }

  latest(channel) {
    return this.rows.at(-1)?.[this.channels.indexOf(channel)] ?? null;
  }
}

export class Session extends EventTarget {
  hello = null;
  status = null;
  time = 0;
  events = new Map();
  lostEvents = 0;
  #samples = new Map();
  #wanted = new Map();
  #socket = null;
  #heard = 0;
  #ended = null;
  #refusal = null;
  #unsent = new Set();
  #retry = null;
  #options;

  // By default it is the session of this page's own link, with every sample. With no history, no past events come either.
  constructor({ url = socketUrl("ws"), rate = 120, history = SPAN_S } = {}) {
    super();
    this.#options = { url, rate, history };
  }

  connect() {
    const socket = (this.#socket = new WebSocket(this.#options.url, "hemiflow.v1.json"));
    socket.onmessage = ({ data }) => this.#take(JSON.parse(data));
    socket.onclose = ({ code, reason }) => {
      this.#refusal = code >= 4000 ? reason : null;
      if (code !== LINK_REFUSED && (!this.#ended || this.hello.resumes))
        this.#retry = setTimeout(() => this.connect(), 1000);
    };
  }

  close() {
    clearTimeout(this.#retry);
    this.#socket.onclose = this.#socket.onmessage = null;
    this.#socket.close();
  }

  // Judged by this page's own clock too, so that a dead server or network never looks live.
  get state() {
    const unheard = (performance.now() - this.#heard) / 1000;
    const trouble = Object.values(this.status?.sources ?? {}).find((state) => !state.startsWith("live"));
    if (this.#ended) return { name: "ended", text: this.#ended === "failed" ? "Session failed" : "Session ended" };
    if (this.#refusal) return { name: "offline", text: "Not connected", detail: this.#refusal };
    if (!this.hello) return { name: "connecting", text: "Connecting" };
    if (this.#socket.readyState !== WebSocket.OPEN) return { name: "offline", text: "Disconnected, retrying" };
    if (unheard < STALE_AFTER_S && this.status?.silent_s == null)
      return { name: "waiting", text: trouble ?? "Starting" };
    const silent = unheard + (this.status?.silent_s ?? 0);
    if (silent > STALE_AFTER_S) return { name: "stale", text: `No data for ${Math.floor(silent)} s`, detail: trouble };
    return { name: "live", text: "Live", advice: this.#advice() };
  }

  // What is amiss although frames flow. A source says it as "live (step back)".
  #advice() {
    const { sources, rate } = this.status;
    const states = Object.values(sources);
    const said = states.map((state) => state.match(/^live \((.+)\)$/)?.[1]).find(Boolean);
    const isSlow = states.length && rate != null && rate < LEAST_RATE && this.streamWith("blinks_left_per_min");
    return said ?? (isSlow ? "too few frames: blinks and quick movements are missed" : "");
  }

  streamWith(channel) {
    const has = ({ kind, channels }) => kind === "signals" && channels.some(({ name }) => name === channel);
    return this.hello.streams.find(has)?.name;
  }

  // The samples of a stream, which from now on include these channels.
  want(stream, channels) {
    if (!stream) return new Samples();
    const known = this.hello.streams.find(({ name }) => name === stream).channels.map(({ name }) => name);
    const before = this.#wanted.get(stream) ?? [];
    const wanted = [...new Set([...before, ...channels.filter((name) => known.includes(name))])];
    if (!this.#samples.has(stream)) this.#samples.set(stream, new Samples());
    if (wanted.length > before.length) {
      this.#wanted.set(stream, wanted);
      if (!this.#unsent.size) queueMicrotask(() => this.#subscribe());
      this.#unsent.add(stream);
    }
    return this.#samples.get(stream);
  }

  // Once for each stream however many cards want it, since each subscription brings its history.
  #subscribe() {
    const { rate, history } = this.#options;
    for (const stream of this.#unsent)
      this.send({ type: "subscribe", stream, channels: this.#wanted.get(stream), rate, history });
    this.#unsent.clear();
  }

  send(request) {
    const open = this.#socket.readyState === WebSocket.OPEN;
    if (open) this.#socket.send(JSON.stringify(request));
    return open;
  }

  #take(message) {
    this.#heard = performance.now();
    const samples = this.#samples.get(message.stream);
    switch (message.type) {
      case "hello":
        this.#begin(message);
        break;
      case "subscribed":
        if (samples) Object.assign(samples, { channels: message.channels, times: [], rows: [] });
        break;
      case "history":
        message.times.forEach((time, index) => samples.add(time, message.values[index]));
        break;
      case "signal":
        samples.add(message.time, message.values);
        break;
      case "event":
        this.#addEvent(message);
        break;
      case "lost":
        this.lostEvents += message.events;
        break;
      case "status":
        this.status = message;
        break;
      case "end":
        this.#ended = message.status;
    }
    this.time = Math.max(this.time, message.time ?? 0);
    this.dispatchEvent(new CustomEvent(message.type, { detail: message }));
  }

  #begin(hello) {
    Object.assign(this, { hello, status: null, time: 0, lostEvents: 0 });
    this.#ended = this.#refusal = null;
    for (const kept of [this.#samples, this.#wanted, this.events]) kept.clear();
    for (const { name, kind } of hello.streams) {
      if (kind === "events") this.send({ type: "subscribe", stream: name, history: this.#options.history && DAY_S });
    }
  }

  // An event's end replaces its start, and one that passes through several nodes counts once.
  #addEvent(event) {
    if (!this.events.has(event.name)) this.events.set(event.name, new Map());
    const named = this.events.get(event.name);
    const key = JSON.stringify([event.start, event.details.side, event.details.channel, event.details.text]);
    if (named.get(key)?.end == null) named.set(key, event);
    if (named.size > MOST_EVENTS) named.delete([...named].find(([, each]) => each.end != null)?.[0]);
  }
}
