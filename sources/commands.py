"""The `commands` node: viewers' commands as an event stream."""

from hemiflow.engine.config.settings import Channels
from hemiflow.engine.items import Command, Event
from hemiflow.engine.node import Node
from hemiflow.engine.streams import Channel, Stream


class CommandSource(Node):
    """Emits viewers' commands on arrival, as events with a `text` detail. A replay emits the recorded commands."""

    inputs = {}
    outputs = {"out": Event}

    names: Channels = ("note",)
    """The names of the commands to accept. The dashboard sends `note`."""

    def connect(self) -> Stream:
        return Stream(Event, (Channel("text"),))

    def open(self) -> None:
        self.context.commands.register_names(self.names)

    def process(self, command: Command) -> Command | None:
        return command if command.name in self.names else None
