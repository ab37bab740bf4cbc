"""The parameters of a simulated subject, and the effect of their weakness on each movement."""

from dataclasses import dataclass
from typing import Literal, get_args

from hemiflow.face.movements import check_movement
from hemiflow.face.simulation.expression import FRONTAL_POSE, Expression, Half, Pose

WeakSide = Literal["left", "right", "both", "none"]


@dataclass(frozen=True, slots=True)
class Subject:
    """A simulated subject whose weak side is `side`. Raises ValueError if a field is out of range."""

    side: WeakSide = "left"
    strength: float = 0.4
    """The weak side's movement as a fraction of a healthy side's."""
    seed: int = 0
    """Selects the face, skin, hair, lighting, sway and blinks."""
    forehead_spared: bool = False
    """A central palsy: the brow and the eye are healthy, and only the lower face is weak."""
    effort: float = 1.0
    """Scales every prompted movement, on both sides."""
    droop: float = 0.5
    """The resting sag of a side with no strength. A stronger side sags less in proportion."""
    synkinesis: float = 0.0
    """A weak side's eye narrows when the mouth moves, and its mouth corner lifts when the eye closes."""
    blinking: bool = True
    sway: float = 1.0
    """0 holds the head still."""
    noise: float = 1.5
    """The sensor noise's standard deviation, in levels out of 255."""
    pose: Pose = FRONTAL_POSE
    """The pose about which the head sways."""

    def __post_init__(self) -> None:
        if self.side not in get_args(WeakSide):
            raise ValueError(f"side must be left, right, both or none, not {self.side!r}")
        if self.seed < 0:
            raise ValueError(f"seed must be 0 or more, not {self.seed}")
        maxima = {"strength": 1, "effort": 1, "droop": 1, "synkinesis": 1, "sway": 3, "noise": 30}
        for name, maximum in maxima.items():
            if not 0 <= getattr(self, name) <= maximum:
                raise ValueError(f"{name} must be from 0 to {maximum}, not {getattr(self, name)}")

    def expression(self, movement: str = "rest", progress: float = 1.0, blink: float = 0.0) -> Expression:
        """Return the expression at `progress` through `movement` and at closure `blink`, both from 0 to 1.

        Raises:
            ValueError: If `movement` is unknown.
        """
        check_movement(movement)
        activation = progress * self.effort
        return Expression(
            left=self._compute_half("left", "right", movement, activation, blink),
            right=self._compute_half("right", "left", movement, activation, blink),
        )

    def _is_weak(self, side: str) -> bool:
        return self.side in (side, "both")

    def _get_weakness(self, side: str) -> float:
        return 1 - self.strength if self._is_weak(side) else 0.0

    def _compute_half(
        self, side: str, other_side: str, movement: str, activation: float, blink: float
    ) -> Half:
        def get_activation(*movements: str) -> float:
            return activation if movement in movements else 0.0

        weakness = self._get_weakness(side)
        upper_weakness = 0.0 if self.forehead_spared else weakness
        upper_strength, lower_strength = 1 - upper_weakness, 1 - weakness
        synkinesis = self.synkinesis if self._is_weak(side) else 0.0
        closure = get_activation("eye_closure", "tight_eye_closure")
        synkinetic_closure = 0.6 * synkinesis * get_activation("smile", "snarl", "whistle")
        # A flaccid cheek inflates more, and draws air from the healthy one.
        puff = 0.7 + 0.3 * weakness - 0.5 * max(self._get_weakness(other_side) - weakness, 0.0)
        return Half(
            brow_raise=upper_strength * get_activation("brow_raise"),
            eye_closure=max(upper_strength * closure, upper_strength * blink, synkinetic_closure),
            squeeze=upper_strength * get_activation("tight_eye_closure"),
            smile=lower_strength * get_activation("smile") + 0.4 * synkinesis * closure,
            snarl=lower_strength * get_activation("snarl"),
            cheek_puff=puff * get_activation("cheek_puff"),
            pucker=lower_strength * get_activation("whistle"),
            upper_droop=self.droop * upper_weakness,
            lower_droop=self.droop * weakness,
        )
