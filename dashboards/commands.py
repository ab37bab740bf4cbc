"""Validates viewers' commands and queues them for the runner."""

from hemiflow.dashboards.protocol import CommandRequest, ProtocolError
from hemiflow.engine.context import Context
from hemiflow.engine.errors import format_hint_suffix

MAX_QUEUED_COMMANDS = 100


def submit_command(context: Context, request: CommandRequest) -> None:
    """Put `request` into the command queue of `context`.

    Raises ProtocolError if the graph does not accept its name, no frame has arrived, or the queue is full.
    """
    queue = context.commands
    prefix = f'Command "{request.name}" rejected'
    if request.name not in queue.accepted_names:
        hint = format_hint_suffix(request.name, queue.accepted_names)
        raise ProtocolError(f"{prefix}: no node in the graph accepts it.{hint}")
    if context.get_status().time_s is None:
        raise ProtocolError(f"{prefix}: it cannot be timestamped before the session's first frame.")
    if len(queue) >= MAX_QUEUED_COMMANDS:
        raise ProtocolError(f"{prefix}: the queue is full ({MAX_QUEUED_COMMANDS} commands).")
    queue.put(request.name, request.text)
