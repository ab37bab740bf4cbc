// Sends a camera's pictures. On a poor link it skips pictures, so that none ever waits in a queue.
const JPEG = 0;
const VP8 = 1;
const HEADER_BYTES = 9;
const FRAME_MS = 1000 / 30;
const VP8_SETTINGS = { codec: "vp8", bitrate: 2_500_000, framerate: 30, latencyMode: "realtime" };
const MOST_IN_FLIGHT = 10;

export class Sender {
  #socket;
  #size;
  #canvas = document.createElement("canvas");
  #encoder = null;
  #canUseVp8 = "VideoEncoder" in window;
  #needsKeyFrame = true;
  #encoded = 0;
  #encoding = [];
  #inFlight = [];
  #roundTripMs;
  #transferMs = 0;
  #lastSent = 0;
  #answered = [];

  constructor(socket, size, roundTripMs) {
    [this.#socket, this.#size, this.#roundTripMs] = [socket, size, roundTripMs];
  }

  get rate() {
    return this.#answered.filter((time) => time > performance.now() - 2000).length / 2;
  }

  get waitingMs() {
    return this.#inFlight.length ? performance.now() - this.#inFlight[0] : 0;
  }

  offer(video, capturedMs) {
    // A real-time encoder may drop a picture without a word.
    if (this.#encoder && performance.now() - this.#lastSent > 1000) this.#encoding = [];
    if (!this.#hasRoom() || !video.videoWidth) return;
    this.#lastSent = performance.now();
    this.#draw(video);
    // Even timestamps keep each picture the same size however many are skipped.
    const timestamp = Math.round(1000 * FRAME_MS * this.#encoded++);
    this.#encoding.push({ timestamp, capturedMs });
    if (this.#encoder) {
      const frame = new VideoFrame(this.#canvas, { timestamp });
      this.#encoder.encode(frame, { keyFrame: this.#needsKeyFrame });
      this.#needsKeyFrame = false;
      frame.close();
    } else {
      const send = async (blob) => this.#send(JPEG, timestamp, new Uint8Array(await blob.arrayBuffer()));
      this.#canvas.toBlob(send, "image/jpeg", 0.8);
    }
  }

  taken(decoded) {
    const beyondRoundTrip = Math.max(0, this.waitingMs - this.#roundTripMs);
    this.#transferMs += 0.25 * (beyondRoundTrip - this.#transferMs);
    this.#inFlight.shift();
    this.#answered = [...this.#answered.slice(-120), performance.now()];
    this.#needsKeyFrame ||= !decoded;
  }

  close() {
    if (this.#encoder?.state === "configured") this.#encoder.close();
    this.#encoder = null;
  }

  // A long link may carry several pictures at once, but only as fast as it has been taking them.
  #hasRoom() {
    const pending = this.#encoding.length + this.#inFlight.length;
    const most = Math.min(2 + Math.ceil(this.#roundTripMs / FRAME_MS), MOST_IN_FLIGHT);
    const isPaced = performance.now() - this.#lastSent >= 0.75 * this.#transferMs;
    // JPEGs could finish out of order, so only the video encoder gets a second picture.
    return !pending || (pending < most && isPaced && this.#encoding.length < (this.#encoder ? 2 : 1));
  }

  #draw(video) {
    const shrink = Math.min(1, this.#size / Math.max(video.videoWidth, video.videoHeight));
    const [width, height] = [video.videoWidth, video.videoHeight].map((side) => 2 * Math.round((side * shrink) / 2));
    if (!this.#encoded || width !== this.#canvas.width || height !== this.#canvas.height) {
      Object.assign(this.#canvas, { width, height });
      if (this.#canUseVp8) this.#startEncoder(width, height);
    }
    this.#canvas.getContext("2d", { alpha: false }).drawImage(video, 0, 0, width, height);
  }

  #startEncoder(width, height) {
    this.close();
    this.#encoding = [];
    this.#encoder = new VideoEncoder({
      output: (chunk) => {
        const bytes = new Uint8Array(chunk.byteLength);
        chunk.copyTo(bytes);
        this.#send(VP8, chunk.timestamp, bytes);
      },
      error: () => {
        [this.#encoder, this.#canUseVp8, this.#encoding] = [null, false, []];
      },
    });
    this.#encoder.configure({ ...VP8_SETTINGS, width, height });
    this.#needsKeyFrame = true;
  }

  #send(codec, timestamp, bytes) {
    const picture = this.#encoding.find((each) => each.timestamp === timestamp);
    this.#encoding = this.#encoding.filter((each) => each.timestamp > timestamp);
    this.#needsKeyFrame ||= !picture;
    if (!picture) return;
    const message = new Uint8Array(HEADER_BYTES + bytes.length);
    message[0] = codec;
    new DataView(message.buffer).setFloat64(1, picture.capturedMs / 1000, true);
    message.set(bytes, HEADER_BYTES);
    this.#inFlight.push(performance.now());
    if (this.#socket.readyState === WebSocket.OPEN) this.#socket.send(message);
  }
}
