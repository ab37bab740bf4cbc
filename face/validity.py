"""Quality checks that decide whether a face is valid for measurement."""

from enum import IntEnum

from hemiflow.face.face import Face
from hemiflow.face.head_frame import AlignedFace

MAX_YAW_DEG = 18.0
MAX_PITCH_DEG = 25.0
MAX_ROLL_DEG = 35.0
MIN_PIXELS_PER_MM = 0.6
MIN_SHARPNESS = 0.19
MIN_CONTRAST = 5.0


class Fault(IntEnum):
    """The reason why a face is invalid. These are the values of the channel `quality_fault`."""

    NONE = 0
    NO_FACE = 1
    OUT_OF_VIEW = 2
    COVERED = 3
    TURNED = 4
    TOO_SMALL = 5
    BLURRED = 6
    TOO_DARK = 7


ADVICE = {
    Fault.NONE: "",
    Fault.NO_FACE: "Show your face to the camera.",
    Fault.OUT_OF_VIEW: "Bring your whole face into the picture.",
    Fault.COVERED: "Keep your hands away from your face, and uncover it.",
    Fault.TURNED: "Face the camera squarely.",
    Fault.TOO_SMALL: "Come closer to the camera.",
    Fault.BLURRED: "Hold still, and check the focus.",
    Fault.TOO_DARK: "Put more light on your face.",
}
"""The instruction that the subject reads for each fault."""


def find_fault(face: Face, aligned_face: AlignedFace) -> Fault:
    """Return the first quality check that `face`, with its pose in `aligned_face`, fails, or `Fault.NONE`.

    A quality value that is NaN, as for a face from a landmark table, passes its check.
    """
    if not aligned_face.is_face_shaped:
        return Fault.NO_FACE
    if face.in_view < 1:
        return Fault.OUT_OF_VIEW
    if face.covered > 0.5:
        return Fault.COVERED
    if not (
        abs(aligned_face.yaw_deg) <= MAX_YAW_DEG
        and abs(aligned_face.pitch_deg) <= MAX_PITCH_DEG
        and abs(aligned_face.roll_deg) <= MAX_ROLL_DEG
    ):
        return Fault.TURNED
    if aligned_face.pixels_per_mm < MIN_PIXELS_PER_MM:
        return Fault.TOO_SMALL
    if face.contrast < MIN_CONTRAST:
        return Fault.TOO_DARK
    return Fault.BLURRED if face.sharpness < MIN_SHARPNESS else Fault.NONE
