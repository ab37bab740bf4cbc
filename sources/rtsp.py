"""The `rtsp` source: a network camera."""

import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, cast
from urllib.parse import quote, unquote, urlsplit

from pydantic import SecretStr

from hemiflow.engine.config.settings import FilePath, Period
from hemiflow.engine.errors import InputError, SettingError, append_hint
from hemiflow.engine.items import Gap
from hemiflow.engine.streams import Stream
from hemiflow.media.frame import Frame
from hemiflow.sources.base import LiveSource

if TYPE_CHECKING:
    import av

_URL_FORMAT_HINT = "The form is rtsp://HOST:PORT/PATH."
_CREDENTIALS_HINT = "Set the credentials in HEMIFLOW_RTSP_USER and HEMIFLOW_RTSP_PASSWORD."


class RtspSource(LiveSource):
    """Reads a network camera by RTSP over TCP. If the connection is lost, it reconnects until the run ends."""

    url: str
    """`rtsp://HOST:PORT/PATH`, or `rtsps://` for TLS."""
    user: str | None = None
    """The user name. Defaults to the one in the URL, or else to the environment variable `HEMIFLOW_RTSP_USER`."""
    password: SecretStr | None = None
    """Defaults to the password in the URL, or else to the environment variable `HEMIFLOW_RTSP_PASSWORD`. It may
    contain any characters."""
    certificate: FilePath | None = None
    """For `rtsps://`: the certificate of the camera or of its CA, if the system does not already trust it."""
    timeout: Period = 3.0
    """The node reconnects if the camera sends no data for this long."""
    give_up_after: Period = 30.0
    """The run fails if the first frame does not arrive within this time."""

    def connect(self) -> Stream:
        try:
            url_parts = urlsplit(self.url)
            is_valid = url_parts.scheme in ("rtsp", "rtsps") and url_parts.hostname and url_parts.port != 0
        except ValueError:
            is_valid = False
        if not is_valid or self.url.count("@") > url_parts.netloc.count("@"):
            hint = append_hint(_URL_FORMAT_HINT, _CREDENTIALS_HINT if "@" in self.url else "")
            raise SettingError('needs a valid "url".', at=["url"], hint=hint)
        host = url_parts.netloc.rpartition("@")[2]
        user = self.user or unquote(url_parts.username or "") or os.environ.get("HEMIFLOW_RTSP_USER", "")
        password = self.password.get_secret_value() if self.password else unquote(url_parts.password or "")
        password = password or os.environ.get("HEMIFLOW_RTSP_PASSWORD", "")
        userinfo = f"{quote(user, safe='')}:{quote(password, safe='')}@" if user or password else ""
        self._authenticated_url = url_parts._replace(netloc=userinfo + host).geturl()
        self._source_name = f"The camera at {host}"
        return Stream(Frame)

    def items(self) -> Iterator[Frame | Gap]:
        from hemiflow.media.live_reader import LiveReader

        reader = LiveReader(
            self._open_container, self._source_name, self.node_name, self.context, self.mirrored
        )
        yield from reader.iter_frames(min(self.give_up_after, self.duration or self.give_up_after))

    def _open_container(self) -> "av.container.InputContainer":
        import av

        from hemiflow.media.decoder import LENIENT_METADATA_OPTIONS

        options = {
            "rtsp_transport": "tcp",
            "allowed_media_types": "video",
            # By default FFmpeg probes the stream for several seconds before it returns the first frame.
            "probesize": "32",
            "fpsprobesize": "0",
            "tls_verify": "1",
        } | ({"ca_file": str(self.certificate)} if self.certificate else {})
        try:
            container = av.open(
                self._authenticated_url,
                format="rtsp",
                container_options=options,
                timeout=(self.timeout, self.timeout),
                **LENIENT_METADATA_OPTIONS,
            )
            return cast("av.container.InputContainer", container)
        except (av.HTTPUnauthorizedError, av.HTTPForbiddenError):
            pass  # Raised outside this block, so that PyAV's exception, which contains the URL, is not chained.
        raise InputError(f"{self._source_name} rejected the user name or password. {_CREDENTIALS_HINT}")
