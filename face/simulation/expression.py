"""The state of the face and the head at one instant."""

from dataclasses import dataclass

SIGN_BY_SIDE = {"left": 1, "right": -1}
"""The sign of x on each of the subject's sides. The subject's left is on the image's right."""


@dataclass(frozen=True, slots=True)
class Half:
    """The activations of one side of the face, each from 0 (rest) to 1 (a healthy side's full movement)."""

    brow_raise: float = 0.0
    eye_closure: float = 0.0
    """The fraction of the resting gap that the lids cover."""
    squeeze: float = 0.0
    """Lowers the brow and wrinkles the skin around the eye, without changing the gap."""
    smile: float = 0.0
    snarl: float = 0.0
    cheek_puff: float = 0.0
    pucker: float = 0.0
    upper_droop: float = 0.0
    """Lowers the brow and the lower lid."""
    lower_droop: float = 0.0
    """Lowers the mouth corner and flattens the nasolabial fold."""


RESTING_HALF = Half()


@dataclass(frozen=True, slots=True)
class Expression:
    """The activations of the subject's left and right side."""

    left: Half = RESTING_HALF
    right: Half = RESTING_HALF

    def get_half(self, sign: int) -> Half:
        """Return the side with this `sign` in `SIGN_BY_SIDE`."""
        return self.left if sign > 0 else self.right


@dataclass(frozen=True, slots=True)
class Pose:
    """The head's rotation and position. Raises ValueError if `distance` is not positive."""

    yaw: float = 0.0
    """Degrees turned to the subject's left."""
    pitch: float = 0.0
    """Degrees that the chin is lifted."""
    roll: float = 0.0
    """Degrees tilted to the subject's left."""
    x: float = 0.0
    """Millimetres to the subject's left."""
    y: float = 0.0
    """Millimetres upward."""
    distance: float = 1.0
    """From the camera, as a multiple of the default distance."""

    def __post_init__(self) -> None:
        if not self.distance > 0:
            raise ValueError(f"distance must be above 0, not {self.distance}")


RESTING_EXPRESSION = Expression()
FRONTAL_POSE = Pose()
