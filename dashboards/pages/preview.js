// The camera card: the picture with its landmarks, and how well the face is tracked.
import { $, capitalised, freshContext, jpegBitmap, number, setText } from "./dom.js";

const range = (from, to) =>
  Array.from({ length: Math.abs(to - from) + 1 }, (_, step) => from + step * Math.sign(to - from));
const OUTLINES = {
  "#f2a63c": [
    range(0, 8),
    range(17, 21),
    range(31, 33),
    [...range(36, 41), 36],
    [51, 50, 49, 48, 59, 58, 57],
    [62, 61, 60, 67, 66],
  ],
  "#62b4f0": [range(8, 16), range(22, 26), range(33, 35), [...range(42, 47), 42], range(51, 57), range(62, 66)],
};
const ZOOM_EASING = 0.08;

export function showNotice(state, fault = "") {
  const parts = state.name === "live" ? [fault, state.advice] : [state.text, state.detail];
  const notice = parts.filter(Boolean).map(capitalised).join(". ");
  setText($("#notice"), notice);
  $("#notice").hidden = !notice;
}

export function cameraCard(session) {
  const canvas = $("#stage canvas");
  const quality = session.want(session.streamWith("quality_fault"), ["quality_fault", "head_yaw_deg"]);
  const hasPreview = session.hello.streams.some(({ kind }) => kind === "preview");
  let [shown, view, subscribed] = [null, null, false];
  // The last picture of an earlier run may be of someone else.
  freshContext(canvas);
  $("#stage").hidden = !hasPreview;
  for (const label of document.querySelectorAll("#stage span")) label.hidden = !session.streamWith("eye_gap_left_mm");
  for (const id of ["#tracking", "#turn"]) $(id).parentNode.hidden = !session.streamWith("quality_fault");

  function draw() {
    const { context, width, height } = freshContext(canvas);
    if (!shown) return;
    const scale = Math.min(width / view.width, height / view.height);
    context.translate(width / 2 - view.x * scale, height / 2 - view.y * scale);
    if (shown.picture) context.drawImage(shown.picture, 0, 0, shown.width * scale, shown.height * scale);
    Object.assign(context, { lineWidth: 1.5, lineJoin: "round", lineCap: "round" });
    for (const [colour, outlines] of Object.entries(shown.points ? OUTLINES : {})) {
      context.strokeStyle = colour;
      context.beginPath();
      for (const outline of outlines) {
        outline.forEach((point, index) =>
          context[index ? "lineTo" : "moveTo"](...shown.points[point].map((at) => (at + 0.5) * scale)),
        );
      }
      context.stroke();
    }
  }

  // Drifts towards a close view of the face, and out to the whole picture when there is none.
  function follow({ points, width, height }) {
    let wanted = width ? { x: width / 2, y: height / 2, width, height } : view;
    if (points) {
      const [xs, ys] = [0, 1].map((axis) => points.map((point) => point[axis]));
      const down = Math.min(2 * (Math.max(...ys) - Math.min(...ys)), height ?? Infinity);
      const across = Math.min((down * canvas.clientWidth) / canvas.clientHeight || down, width ?? Infinity);
      const centre = (at, span, limit) => (limit ? Math.min(Math.max(at, span / 2), limit - span / 2) : at);
      wanted = { x: centre(xs[28], across, width), y: centre(ys[29], down, height), width: across, height: down };
    }
    view ??= wanted && { ...wanted };
    for (const key in wanted) view[key] += ZOOM_EASING * (wanted[key] - view[key]);
  }

  return {
    async preview(message) {
      const picture = message.jpeg && (await jpegBitmap(message.jpeg));
      follow(message);
      shown?.picture?.close();
      shown = view && { ...message, picture };
      draw();
    },

    // Pictures are asked for only while they can be seen.
    setVisible(visible) {
      if (hasPreview && visible !== subscribed)
        session.send({ type: visible ? "subscribe" : "unsubscribe", stream: "preview" });
      subscribed = visible;
    },

    update(state) {
      const live = state.name === "live";
      const [fault, yaw] = ["quality_fault", "head_yaw_deg"].map((name) => (live ? quality.latest(name) : null));
      const tracking =
        fault == null ? "–" : fault ? capitalised(session.hello.faults[fault].replaceAll("_", " ")) : "Good";
      setText($("#tracking"), tracking);
      setText($("#turn"), number(yaw == null ? null : Math.abs(yaw), 0, "°"));
      setText($("#rate"), number(live ? session.status.rate : null, 0));
      setText($("#dropped"), number(session.status?.frames.dropped, 0));
      showNotice(state, fault && `Not measuring: ${tracking.toLowerCase()}`);
    },
  };
}
