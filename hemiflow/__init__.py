"""A streaming dataflow engine for live video that measures each side of a face."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from hemiflow.client import Client as Client
    from hemiflow.engine.config.diagnostics import GraphError as GraphError
    from hemiflow.engine.config.settings import Channels as Channels
    from hemiflow.engine.config.settings import Seconds as Seconds
    from hemiflow.engine.errors import HemiflowError as HemiflowError
    from hemiflow.engine.errors import SettingError as SettingError
    from hemiflow.engine.items import Event as Event
    from hemiflow.engine.items import Gap as Gap
    from hemiflow.engine.items import Signal as Signal
    from hemiflow.engine.node import Bundle as Bundle
    from hemiflow.engine.node import Node as Node
    from hemiflow.engine.node import Sink as Sink
    from hemiflow.engine.node import Source as Source
    from hemiflow.engine.streams import Channel as Channel
    from hemiflow.engine.streams import Stream as Stream
    from hemiflow.face.face import Face as Face
    from hemiflow.graph import Graph as Graph
    from hemiflow.media.frame import Frame as Frame
    from hemiflow.training.train import train as train

# Imported on first use, so that `hemiflow --help` loads neither NumPy nor OpenCV.
_EXPORTS_BY_MODULE = {
    "client": ("Client",),
    "engine.config.diagnostics": ("GraphError",),
    "engine.errors": ("HemiflowError", "SettingError"),
    "engine.items": ("Event", "Gap", "Signal"),
    "engine.node": ("Bundle", "Node", "Sink", "Source"),
    "engine.config.settings": ("Channels", "Seconds"),
    "engine.streams": ("Channel", "Stream"),
    "face.face": ("Face",),
    "graph": ("Graph",),
    "media.frame": ("Frame",),
    "training.train": ("train",),
}
__all__ = sorted(name for names in _EXPORTS_BY_MODULE.values() for name in names)


def __getattr__(name: str) -> Any:
    for module, names in _EXPORTS_BY_MODULE.items():
        if name in names:
            return getattr(import_module(f"hemiflow.{module}"), name)
    raise AttributeError(f"module 'hemiflow' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
