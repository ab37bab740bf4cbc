"""The image beside each prompt: a healthy simulated subject performing the movement."""

from functools import cache

from hemiflow.face.guidance.state_machine import SIDE_CHECK_MOVEMENT
from hemiflow.face.movements import EXAMINATION_MOVEMENTS
from hemiflow.media.frame import Frame
from hemiflow.media.item_records import encode_jpeg

ILLUSTRATED_MOVEMENTS = (*EXAMINATION_MOVEMENTS, SIDE_CHECK_MOVEMENT)
_IMAGE_SIZE_PX = (280, 280)
_JPEG_QUALITY = 88


@cache
def render_prompt_image(movement: str) -> bytes:
    """Return a mirrored JPEG of `movement`, which is one of `ILLUSTRATED_MOVEMENTS`."""
    from hemiflow.face.simulation.expression import Pose
    from hemiflow.face.simulation.renderer import Renderer
    from hemiflow.face.simulation.subject import Subject

    pose = Pose(yaw=25 * (movement == SIDE_CHECK_MOVEMENT), distance=0.7)
    image = Renderer(0, _IMAGE_SIZE_PX).picture(Subject("none").expression(movement), pose)
    # Subjects imitate an image as a mirror image, so without the flip they would turn in the wrong direction.
    return encode_jpeg(Frame.from_rgb(0.0, image[:, ::-1].copy()), _JPEG_QUALITY)
