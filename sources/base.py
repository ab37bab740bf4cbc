"""Base classes and validation for the sources of a subject's data."""

from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar

from hemiflow.engine.errors import SettingError, find_closest_match, format_hint
from hemiflow.engine.node import Source
from hemiflow.engine.redaction import redact_secrets
from hemiflow.media.frame import Frame


class ImageSource(Source):
    """Base class of sources whose data may be mirrored. Its notes record the assumed mirroring."""

    outputs: ClassVar[Mapping[str, type]] = {"out": Frame}

    mirrored: bool | None = None
    """Whether the image, as a player displays it, is a mirror image. If unset, it is assumed to be unmirrored."""

    def notes(self) -> dict[str, str]:
        if self.mirrored is None:
            return {"sides": "The picture was taken to be unmirrored. For a mirror image, set mirrored=true."}
        mirroring = "mirrored, and was flipped back" if self.mirrored else "unmirrored"
        return {"sides": f"The picture was said to be {mirroring}."}


class LiveSource(ImageSource):
    """Base class of cameras, which produce frames in real time."""

    live = True
    # 0.2 s at 30 fps: absorbs a brief stall, and bounds the latency that a slow graph can add.
    read_ahead = 6


def check_path_exists(path: Path) -> None:
    """Raise SettingError for the `path` setting if it does not exist, with the closest file name as a hint."""
    if not path.exists():
        candidates = [
            str(sibling) for sibling in path.parent.glob("*") if sibling.suffix.lower() == path.suffix.lower()
        ]
        match = find_closest_match(str(path), candidates)
        raise SettingError(
            f'reads "{redact_secrets(str(path))}", which does not exist.',
            at=["path"],
            hint=format_hint(str(path), [match] if match else []),
        )
