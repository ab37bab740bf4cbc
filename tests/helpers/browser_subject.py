"""A simulated subject in a browser, who performs each prompted movement."""

import base64
import json

from hemiflow.face.movements import EXAMINATION_MOVEMENTS
from hemiflow.face.simulation.expression import Pose
from hemiflow.face.simulation.renderer import Renderer
from hemiflow.media.frame import Frame
from hemiflow.media.item_records import encode_jpeg

_SCRIPT = """
window.spoken = [];
speechSynthesis.speak = (utterance) => spoken.push(utterance.text);
navigator.mediaDevices.getUserMedia = async () => {
  const images = {};
  for (const [name, data] of Object.entries(IMAGES)) {
    images[name] = Object.assign(new Image(), { src: `data:image/jpeg;base64,${data}` });
    await images[name].decode();
  }
  const canvas = Object.assign(document.createElement("canvas"), { width: 640, height: 480 });
  let turn = 0;
  setInterval(() => {
    const prompt = document.querySelector("#prompt");
    const movement = prompt.dataset.phase === "hold" ? prompt.querySelector("img").src.split("/").pop() : "rest";
    turn = Math.min(Math.max(turn + (movement === "turn_left" ? 0.25 : -0.25), 0), 4);
    canvas.getContext("2d").drawImage(images[turn ? Math.ceil(turn) : movement], 0, 0);
  }, 40);
  return canvas.captureStream();
};
"""


def build_mock_camera_script(subject, *, mirrored=False):
    """Return JavaScript that replaces the page's camera with `subject`, and records speech in `window.spoken`."""
    renderer = Renderer(subject.seed, (640, 480))
    images = {}
    turn_poses = {stage: ("rest", 5 * stage) for stage in range(1, 5)}
    for name, (movement, yaw) in (
        {movement: (movement, 0) for movement in EXAMINATION_MOVEMENTS} | turn_poses
    ).items():
        image = renderer.picture(subject.expression(movement), Pose(yaw=yaw))
        frame = Frame.from_rgb(0, image[:, ::-1].copy() if mirrored else image)
        images[name] = base64.b64encode(encode_jpeg(frame, 95)).decode()
    return _SCRIPT.replace("IMAGES", json.dumps(images))
