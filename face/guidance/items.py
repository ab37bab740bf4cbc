"""The stream item types that the examination nodes exchange."""

from dataclasses import dataclass
from typing import Literal

from hemiflow.face.examination.result import ExaminationResult
from hemiflow.face.movements import Step

SideCheck = Literal["not made", "passed", "overruled", "skipped"]


@dataclass(frozen=True)
class Script:
    """The `steps` and the `side_check` outcome of an examination that ended at `time`, in seconds."""

    time: float
    steps: tuple[Step, ...] | None
    """None if the steps must be detected by segmentation."""
    side_check: SideCheck = "not made"


@dataclass(frozen=True)
class Assessment:
    """A graded examination: its `result`, and the `script` that ended it at `time`, in seconds."""

    time: float
    result: ExaminationResult
    script: Script


@dataclass(frozen=True)
class Still:
    """The JPEG-encoded image of the face at `time`, in seconds."""

    time: float
    jpeg: bytes
