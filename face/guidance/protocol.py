"""The schema and the reader of protocol files, which define the movements, prompts and durations."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from hemiflow.engine.config.diagnostics import (
    DiagnosticCode,
    GraphError,
)
from hemiflow.engine.config.document import read_document
from hemiflow.engine.config.settings import Period, Seconds, expand_user_path
from hemiflow.engine.config.validation import validate_document
from hemiflow.face.guidance.steps_file import parse_movement_name

BUILTIN_PROTOCOLS = {path.stem: path for path in Path(__file__).parent.glob("*.yaml")}


class _ProtocolModel(BaseModel):
    """Base of the protocol models: immutable, and rejects unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


class ProtocolMessages(_ProtocolModel):
    """The texts that the subject reads in each phase. `{prompt}` in `announce` is the step's prompt."""

    wait: str = "Look at the camera."
    announce: str = "{prompt}"
    go: str = ""
    pause: str = "One moment, please."
    done: str = "That was all."


class TimedPrompt(_ProtocolModel):
    """An instruction to the subject, and its `duration` in seconds."""

    prompt: Annotated[str, Field(min_length=1, max_length=500)]
    duration: Annotated[Period, Field(ge=1, le=60)] = 3.0


class ProtocolStep(TimedPrompt):
    """A prompted `movement`, which is requested `repeats` times."""

    movement: Annotated[str, AfterValidator(parse_movement_name)]
    repeats: Annotated[int, Field(ge=1, le=10)] = 1


class Protocol(_ProtocolModel):
    """A protocol file. `announce` is the duration, in seconds, of the announcement before each step."""

    version: Literal["1"] = "1"
    language: Annotated[str, Field(pattern=r"^[A-Za-z]{2,3}(-\w{2,8})*$")] = "en"
    announce: Annotated[Seconds, Field(le=60)] = 4.0
    words: ProtocolMessages = Field(default_factory=ProtocolMessages)
    side_check: TimedPrompt | None = None
    steps: Annotated[list[ProtocolStep], Field(min_length=1, max_length=50)]


def read_protocol(name: str) -> Protocol:
    """Read the builtin protocol `name`, or else the file at the path `name`.

    Raises:
        GraphError: If the protocol is invalid or has no rest step.
    """
    document = (
        read_document(BUILTIN_PROTOCOLS[name], name, "utf-8")
        if name in BUILTIN_PROTOCOLS
        else read_document(expand_user_path(name))
    )
    protocol = validate_document(Protocol, document, "a protocol")
    if all(step.movement != "rest" for step in protocol.steps):
        message = '"steps" has no rest step, the baseline of every movement; add a rest step.'
        raise GraphError([document.create_diagnostic(["steps"], DiagnosticCode.MISSING_VALUE, message)])
    return protocol
