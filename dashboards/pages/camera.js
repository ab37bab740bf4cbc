// The subject's page: consent, the camera, and advice on light and position.
import { $, LINK_REFUSED, setText, socketUrl } from "./dom.js";
import { Prompt, speak } from "./prompt.js";
import { Sender } from "./sender.js";

const [SESSION_ENDED, LINK_TAKEN] = [1000, 4009];
const DEAD_AFTER_MS = 8000;
const PINGS = 3;
const CAMERA_TROUBLE = {
  NotAllowedError: "The camera is blocked for this page. Allow it in the browser’s address bar or settings.",
  NotFoundError: "This device has no camera.",
  NotReadableError: "Another app is using the camera. Close it first.",
};

const video = $("video");
const prompt = new Prompt($("#prompt"));
const probe = Object.assign(document.createElement("canvas"), { width: 16, height: 16 }).getContext("2d", {
  willReadFrequently: true,
});
let isTurning = false;
let [socket, sender, framing, wakeLock] = [null, null, null, null];

function show(id) {
  for (const section of document.querySelectorAll("section")) section.hidden = section.id !== id;
}

function say(title, text, canRetry = false) {
  setText($("#message h1"), title);
  setText($("#message p"), text);
  $("#retry").hidden = !canRetry;
  show("message");
}

function describeWhatIsKept({ measurements, stills, video: keepsVideo }) {
  const kept = keepsVideo
    ? "The video is recorded, with measurements of your face."
    : measurements
      ? `Measurements ${stills ? "and a few photos " : ""}of your face are saved. The video is not.`
      : "Nothing is saved.";
  setText($("#kept"), `Your therapist sees your video while the camera is on. No sound is sent. ${kept}`);
}

function connect() {
  const connection = (socket = new WebSocket(socketUrl("camera/ws")));
  const roundTrips = [];
  let [hello, pinged] = [null, 0];
  connection.onmessage = ({ data }) => {
    const message = JSON.parse(data);
    if (message.type === "taken") {
      sender.taken(message.decoded);
      framing = isTurning ? "" : message.advice;
      return;
    }
    if (message.type === "prompt") {
      prompt.show(message, { aloud: Boolean(video.srcObject) });
      isTurning = message.movement === "turn_left";
      return;
    }
    if (message.type === "hello") describeWhatIsKept((hello = message).kept);
    else roundTrips.push(performance.now() - pinged);
    if (roundTrips.length < PINGS) {
      pinged = performance.now();
      connection.send("ping");
    } else {
      sender = new Sender(connection, hello.size, Math.min(...roundTrips));
      if (!video.srcObject) show("welcome");
    }
  };
  connection.onclose = ({ code }) => {
    connection.onclose = connection.onmessage = null;
    sender?.close();
    sender = framing = null;
    if (code === SESSION_ENDED) stopCamera("The session has ended", "Your camera is off. You can close this page.");
    else if (code === LINK_REFUSED)
      stopCamera("This link no longer works", "Your camera is off. Ask your therapist for a new link.");
    else if (code === LINK_TAKEN)
      stopCamera("This link is in use", "Another page or device is sending its camera.", true);
    else {
      if (!video.srcObject) say("Connecting…", "If this lasts, check your connection or ask for a new link.");
      setTimeout(connect, 1000);
    }
  };
}

async function startCamera() {
  // Phones let a page speak only if it first does so in answer to a touch.
  speak("", "en");
  const wanted = { facingMode: "user", width: { ideal: 1280 }, height: { ideal: 720 }, frameRate: { ideal: 30 } };
  try {
    video.srcObject = await navigator.mediaDevices.getUserMedia({ video: wanted, audio: false });
  } catch (error) {
    say("The camera did not start", CAMERA_TROUBLE[error.name] ?? error.message, true);
    return;
  }
  video.srcObject.getVideoTracks()[0].onended = () =>
    stopCamera("The camera has stopped", "It was unplugged or taken by another app.", true);
  show("sending");
  wakeLock = await navigator.wakeLock?.request().catch(() => null);
}

function stopCamera(...message) {
  for (const track of video.srcObject?.getTracks() ?? []) track.stop();
  video.srcObject = null;
  wakeLock?.release();
  if (message.length) say(...message);
  else show("welcome");
}

function onFrame(now, { captureTime }) {
  video.requestVideoFrameCallback(onFrame);
  if (video.srcObject) sender?.offer(video, captureTime ?? now);
}

// From the brightness of the picture's middle, where the face should be, and of its edges.
function lightAdvice() {
  const side = Math.min(video.videoWidth, video.videoHeight);
  probe.drawImage(video, (video.videoWidth - side) / 2, (video.videoHeight - side) / 2, side, side, 0, 0, 16, 16);
  const { data } = probe.getImageData(0, 0, 16, 16);
  const mean = (from, to) => {
    let sum = 0;
    for (let y = 6; y < 11; y++)
      for (let x = from; x < to; x++) sum += Math.max(...data.subarray(4 * (16 * y + x), 4 * (16 * y + x) + 3));
    return sum / (5 * (to - from));
  };
  const [face, halves, behind] = [mean(6, 10), [mean(6, 8), mean(8, 10)], (mean(0, 2) + mean(14, 16)) / 2];
  if (face < 70 && behind > 245) return "There is too much light behind you. Turn to face it.";
  if (face < 45) return "It is too dark. Face a window or a lamp.";
  if (face > 250) return "It is too bright. Move away from the light.";
  return Math.min(...halves) < 0.5 * Math.max(...halves) ? "The light comes from one side. Turn to face it." : "";
}

function advise() {
  if (!video.srcObject || !video.videoWidth) return;
  if (sender?.waitingMs > DEAD_AFTER_MS) {
    socket.close();
    socket.onclose({ code: 1006 });
  }
  const rate = sender?.rate ?? 0;
  const light = lightAdvice();
  const advice = rate ? (light.includes("dark") ? light : framing || light) : "Connecting to your therapist…";
  $("#sending").className = advice || framing == null ? "" : "well";
  setText($("#advice"), advice || (framing == null ? "Keep your face in the oval." : "✓ That is good."));
  setText($("#link"), !rate ? "Not sending" : rate < 12 ? "● Sending, on a slow connection" : "● Sending");
}

if (!isSecureContext) {
  say(
    "This page needs HTTPS",
    "Browsers share a camera only over a secure link. Ask your therapist for a link that starts with https://.",
  );
} else if (!navigator.mediaDevices || !video.requestVideoFrameCallback) {
  say("This browser is too old", "Open the link in a current Chrome, Safari, Firefox or Edge.");
} else {
  $("#start").onclick = startCamera;
  $("#stop").onclick = () => stopCamera();
  $("#retry").onclick = () => location.reload();
  video.requestVideoFrameCallback(onFrame);
  setInterval(advise, 500);
  setInterval(() => prompt.update(), 100);
  connect();
}
