"""The `simulated` source: rendered video of a synthetic subject."""

from collections.abc import Iterator
from itertools import count
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from hemiflow.engine.config.settings import split_comma_list
from hemiflow.engine.errors import SettingError
from hemiflow.engine.streams import Stream
from hemiflow.face.movements import EXAMINATION_MOVEMENTS, Step
from hemiflow.face.simulation.script import examination
from hemiflow.media.frame import Frame
from hemiflow.sources.base import ImageSource


class SimulatedSource(ImageSource):
    """Renders a synthetic subject with a weak side, who blinks, sways and performs each movement for 3 seconds."""

    side: Literal["left", "right", "both", "none"] = "left"
    """The weak side."""
    strength: Annotated[float, Field(ge=0, le=1)] = 0.4
    """The weak side's movement as a fraction of a healthy side's."""
    seed: Annotated[int, Field(ge=0)] = 0
    """The random seed for the face, the lighting and the head sway."""
    movements: Annotated[tuple[str, ...], BeforeValidator(split_comma_list), Field(min_length=1)] = (
        EXAMINATION_MOVEMENTS
    )
    """The movements to perform, in order."""
    forehead_spared: bool = False
    """Restrict the weakness to the lower face, as after a stroke."""
    effort: Annotated[float, Field(ge=0, le=1)] = 1.0
    """A scale factor for every movement, on both sides."""
    droop: Annotated[float, Field(ge=0, le=1)] = 0.5
    """The amount of droop at rest on a side whose strength is 0."""
    synkinesis: Annotated[float, Field(ge=0, le=1)] = 0.0
    """The coupling on a weak side from mouth movement to the eye, and from eye movement to the mouth."""
    repeat: bool = False
    """Loop the movements indefinitely."""
    rate: Annotated[float, Field(ge=1, le=240)] = 30
    """The frame rate, in frames per second."""
    width: Annotated[int, Field(ge=64, le=1920)] = 640
    """The frame width, in pixels."""
    height: Annotated[int, Field(ge=64, le=1920)] = 480
    """The frame height, in pixels."""

    def connect(self) -> Stream:
        if self.mirrored:
            raise SettingError("is never mirrored, so mirrored=true would swap its sides.", at=["mirrored"])
        try:
            self._steps: tuple[Step, ...] = examination(self.movements)
        except ValueError as error:
            raise SettingError(f'has an invalid "movements" setting: {error}.', at=["movements"]) from None
        return Stream(Frame)

    def open(self) -> None:
        self.context.source_metadata.is_simulated = True

    def items(self) -> Iterator[Frame]:
        from hemiflow.face.simulation.simulation import Simulation
        from hemiflow.face.simulation.subject import Subject

        subject = Subject(
            self.side,
            self.strength,
            self.seed,
            self.forehead_spared,
            self.effort,
            self.droop,
            self.synkinesis,
        )
        simulation = Simulation(subject, self._steps, (self.width, self.height), self.repeat)
        for index in count() if self.repeat else range(round(simulation.duration * self.rate)):
            yield simulation.frame(index / self.rate)

    def length(self) -> float | None:
        return None if self.repeat else self._steps[-1].end_s

    def notes(self) -> dict[str, str]:
        weakness = (
            f"{self.strength:.0%} strength on {'both sides' if self.side == 'both' else 'the ' + self.side}"
        )
        return {
            "simulated": f"The subject is simulated, with {'no weakness' if self.side == 'none' else weakness}."
        }
