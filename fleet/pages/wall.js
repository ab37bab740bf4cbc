import { needsAttention } from "./attention.js";
import { Detail } from "./detail.js";
import { $, LINK_REFUSED, setText, socketUrl } from "./dom.js";
import { askForInvitation, showLink, showRefusal } from "./inviting.js";
import { Tile, titleOf } from "./tile.js";

const REDRAW_MS = 250;
const UNHEARD_MS = 3000;
const REFUSAL_SHOWN_MS = 8000;
// Tiles stay put while the pointer moves among them, so that a click opens the one that was meant.
const STILL_AFTER_POINTER_MS = 1500;
const COLLATOR = new Intl.Collator([], { numeric: true });

const tiles = new Map();
const detail = new Detail(request);
const onScreen = new IntersectionObserver((changes) => {
  const isShown = new Map(changes.map(({ target, isIntersecting }) => [target, isIntersecting]));
  for (const tile of tiles.values()) tile.isOnScreen = isShown.get(tile.element) ?? tile.isOnScreen;
});
let fleet = null;
let socket = null;
let linkRefusal = "";
let refusal = { text: "", at: -Infinity };
let [heardAt, pointedAt, serverTime] = [-Infinity, -Infinity, 0];

function connect() {
  socket = new WebSocket(socketUrl("ws"));
  socket.onclose = ({ code, reason }) => {
    if (code === LINK_REFUSED) linkRefusal = reason;
    else setTimeout(connect, 1000);
  };
  socket.onmessage = ({ data }) => {
    const message = JSON.parse(data);
    [heardAt, serverTime] = [performance.now(), message.now ?? serverTime];
    if (message.type === "fleet") follow(message);
    if (message.type === "invitation") showLink(message);
    if (message.type === "error") refuse(message.message);
  };
}

function request(message) {
  if (socket.readyState === WebSocket.OPEN) socket.send(JSON.stringify(message));
  else refuse("The server cannot be reached, so nothing was done.");
}

function refuse(text) {
  if (!showRefusal(text)) refusal = { text, at: performance.now() };
}

function follow(message) {
  fleet = message;
  for (const [name, tile] of tiles) {
    if (fleet.sessions.some((row) => row.name === name)) continue;
    tile.close();
    onScreen.unobserve(tile.element);
    tile.element.remove();
    tiles.delete(name);
  }
  for (const row of fleet.sessions) {
    if (tiles.has(row.name)) tiles.get(row.name).follow(row);
    else {
      const tile = new Tile(row);
      tiles.set(row.name, tile);
      onScreen.observe($("#tiles").appendChild(tile.element));
    }
  }
  redraw();
}

function arrange() {
  if (performance.now() - pointedAt < STILL_AFTER_POINTER_MS) return;
  const byTitle = (a, b) => COLLATOR.compare(titleOf(a.row), titleOf(b.row));
  const wanted = [...tiles.values()].sort((a, b) => a.rank - b.rank || byTitle(a, b)).map(({ element }) => element);
  if (wanted.every((element, index) => element === $("#tiles").children[index])) return;
  const focused = document.activeElement;
  $("#tiles").append(...wanted);
  focused.focus({ preventScroll: true });
}

function summarise(isHeard) {
  const needing = [...tiles.values()].filter(({ verdict }) => needsAttention(verdict)).length;
  const count = `${tiles.size} session${tiles.size === 1 ? "" : "s"}`;
  const attention = needing ? `${needing} of ${count} need${needing === 1 ? "s" : ""} attention` : count;
  setText($("#summary"), isHeard ? attention : fleet ? "Disconnected, retrying" : "Connecting");
  $("#summary").className = `pill ${fleet && (!isHeard || needing) ? "alarm" : ""}`;
  document.title = `${needing ? `(${needing}) ` : ""}Wall · hemiflow`;
  const troubles = [
    linkRefusal,
    fleet && !isHeard && "The server cannot be reached. Nothing on this page is current.",
    performance.now() - refusal.at < REFUSAL_SHOWN_MS && refusal.text,
    fleet?.mistakes.length && ["The edit of the fleet file was not applied:", ...fleet.mistakes].join("\n"),
  ].filter(Boolean);
  setText($("#trouble"), troubles.join("\n"));
  $("#trouble").hidden = !troubles.length;
}

function redraw() {
  const [view, name] = location.hash.slice(1).split("/");
  const opened = view === "session" && [...tiles.values()].find(({ row }) => encodeURIComponent(row.name) === name);
  const isWall = view !== "reports" && !opened;
  for (const tile of tiles.values()) tile.update(serverTime, isWall && !document.hidden);
  arrange();
  summarise(performance.now() - heardAt < UNHEARD_MS);
  $("#wall").hidden = !isWall;
  $("#empty").hidden = !fleet || tiles.size > 0;
  $("#invite").hidden = !fleet?.invitations.length;
  $("nav :first-child").setAttribute("aria-current", isWall);
  $("nav :last-child").setAttribute("aria-current", view === "reports");
  detail.update(!isWall, opened ? { ...opened.row, now: serverTime } : null);
}

$("#invite").onclick = () => askForInvitation(fleet.invitations, request);
$("#tiles").onpointermove = () => (pointedAt = performance.now());
addEventListener("hashchange", redraw);
document.addEventListener("click", redraw);
document.addEventListener("visibilitychange", redraw);
setInterval(redraw, REDRAW_MS);
connect();
