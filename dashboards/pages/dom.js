export const $ = (selector, within = document) => within.querySelector(selector);

// Children are appended as nodes or text, never parsed, so a name or a note cannot become markup.
function build(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

export const html = (tag, attributes = {}, ...children) => build(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// Writing the same text again would make a screen reader repeat it.
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

export const number = (value, digits = 1, unit = "") =>
  value == null ? "–" : (Number(value.toFixed(digits)) + 0).toFixed(digits).replace("-", "−") + unit;

export const clock = (seconds) => `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;

export const capitalised = (text) => text[0].toUpperCase() + text.slice(1);

// Sizes the canvas to its box at the screen's density, and returns a cleared context in CSS pixels.
export function freshContext(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  const [across, down] = [width, height].map((length) => Math.round(length * devicePixelRatio));
  if (canvas.width !== across || canvas.height !== down) Object.assign(canvas, { width: across, height: down });
  const context = canvas.getContext("2d");
  context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  context.clearRect(0, 0, width, height);
  return { context, width, height };
}

// The close code of a link that does not work, and never will again.
export const LINK_REFUSED = 4403;

export const jpegBitmap = (base64) => createImageBitmap(new Blob([bytesOf(base64)]));

// A plain loop is much faster than Uint8Array.from with a function.
function bytesOf(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  return bytes;
}

export function socketUrl(path, search = location.search) {
  const url = new URL(path + search, location.href);
  url.protocol = url.protocol.replace("http", "ws");
  return url;
}
