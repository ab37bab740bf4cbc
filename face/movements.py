"""The names of the movements that a subject performs, and the timed steps of an examination."""

from dataclasses import dataclass

EXAMINATION_MOVEMENTS = (
    "rest",
    "brow_raise",
    "eye_closure",
    "tight_eye_closure",
    "smile",
    "snarl",
    "cheek_puff",
    "whistle",
)
MOVEMENTS = (*EXAMINATION_MOVEMENTS, "turn_left")


@dataclass(frozen=True, slots=True)
class Step:
    """The interval from `start_s` to `end_s`, in seconds, in which the subject performs `movement`.

    Raises:
        ValueError: `movement` is not in `MOVEMENTS`, or the times are not finite with 0 <= `start_s` < `end_s`.
    """

    movement: str
    start_s: float
    end_s: float

    def __post_init__(self) -> None:
        check_movement(self.movement)
        if not 0 <= self.start_s < self.end_s < float("inf"):
            raise ValueError(
                f"a step must have finite times with 0 <= start_s < end_s, "
                f"not start_s={self.start_s} and end_s={self.end_s}"
            )


def check_movement(movement: str) -> None:
    """Raise `ValueError` if `movement` is not in `MOVEMENTS`."""
    if movement not in MOVEMENTS:
        raise ValueError(f"movement must be one of {', '.join(MOVEMENTS)}, not {movement!r}")
