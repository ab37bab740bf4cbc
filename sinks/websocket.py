"""The `websocket` sink."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import Field, SecretStr

from hemiflow.dashboards.server_config import ServerConfig
from hemiflow.engine.config.settings import Channels, FilePath, Seconds
from hemiflow.engine.errors import SettingError
from hemiflow.engine.items import Event, Signal
from hemiflow.engine.node import Sink
from hemiflow.engine.streams import Stream
from hemiflow.face.face import Face
from hemiflow.media.frame import Frame

if TYPE_CHECKING:
    from hemiflow.dashboards.service import DashboardService


class WebsocketSink(Sink):
    """Serves its inputs to the dashboard and to clients, and prints the link. `in: "*"` selects every stream."""

    inputs = {"in": Signal | Event | Frame | Face}
    has_variadic_inputs = True

    serve: bool | Literal["live"] = True
    """`live` serves only when a source is live or plays in real time, or in a fleet, and `false` never."""
    host: str = "127.0.0.1"
    """The interface to listen on. A non-loopback address requires `certificate` and `key`."""
    port: Annotated[int, Field(ge=0, le=65535)] = 0
    """The TCP port. 0 selects a free one."""
    certificate: FilePath | None = None
    """The TLS certificate, as a PEM file."""
    key: FilePath | None = None
    """Its private key, as PEM with no password."""
    public_url: str | None = None
    """The `https://` address at which clients reach this server, directly or through a proxy."""
    origins: Channels = ()
    """Other origins whose pages may subscribe, such as `https://clinic.example`."""
    token: SecretStr | None = None
    """A fixed token for viewers, of 22 characters or more. By default each run generates one."""
    session: Annotated[str, Field(pattern=r"^[A-Za-z0-9][\w-]{0,63}$")] = "live"
    """The session's name in links."""
    history: Annotated[Seconds, Field(le=3600)] = 60.0
    """The duration of each signal that is retained for viewers who join late."""
    max_viewers: Annotated[int, Field(ge=1, le=10_000)] = 200
    """The maximum number of viewers. Further connections are rejected."""
    open_browser: bool = False
    """Open the dashboard, if this computer has a browser."""

    def connect(self, *streams: Stream) -> None:
        self._streams: Sequence[Stream] = streams
        token = self.token.get_secret_value() if self.token else None
        if token and (len(token) < 22 or len(set(token)) < 8):
            raise SettingError(
                'needs a random "token" of at least 22 characters, 8 of them distinct.', at=["token"]
            )
        self._server_config = ServerConfig(
            self.host,
            self.port,
            self.certificate,
            self.key,
            self.public_url,
            self.origins,
            self.session,
            token,
        )
        self._server_config.validate_settings()

    def open(self) -> None:
        self._service: DashboardService | None = None
        if not (self.context.is_paced or self.context.is_supervised if self.serve == "live" else self.serve):
            return
        from hemiflow.dashboards import service

        self._service = self.context.get_shared_resource(service.DashboardService)
        self._service.add_streams(self._streams, self._server_config, self.history, self.max_viewers)
        self._service.ensure_server(open_browser=self.open_browser)

    def process(self, *items: Any) -> None:
        if self._service:
            self._service.publish_items(items)
