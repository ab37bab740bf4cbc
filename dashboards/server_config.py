"""A server's address, TLS files and tokens, and the rules for allowed hosts and origins."""

import ipaddress
import secrets
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal
from urllib.parse import quote, urlsplit

from hemiflow.engine.errors import SettingError

Role = Literal["viewer", "subject"]


def is_loopback(host: str) -> bool:
    """Return whether `host` is `localhost` or a loopback IP address."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def parse_origin(url: str) -> tuple[str, str, int] | None:
    """Return the scheme, host and port of `url`, or None if it is not an HTTP(S) URL without credentials."""
    try:
        parts = urlsplit(url.strip())
        port = parts.port or {"http": 80, "https": 443}[parts.scheme]
    except (ValueError, KeyError):
        return None
    return (parts.scheme, parts.hostname, port) if parts.hostname and "@" not in parts.netloc else None


def generate_token() -> str:
    """Return a random URL-safe token of 192 bits."""
    return secrets.token_urlsafe(24)


def is_matching_token(provided_token: str, expected_token: str) -> bool:
    """Compare `provided_token` with `expected_token` in constant time."""
    return secrets.compare_digest(provided_token.encode(errors="replace"), expected_token.encode())


@dataclass
class ServerConfig:
    """The address and the access rules of a web server.

    Attributes:
        host: The interface to listen on.
        port: The TCP port. 0 selects a free one.
        certificate: A PEM certificate file, which enables TLS.
        key: The certificate's unencrypted PEM private key file.
        public_url: The base URL of links, if it differs from `listen_url`.
        origins: Additional origins whose pages may connect as viewers.
        session: The session's name in links.
        fixed_viewer_token: The viewers' token. By default a random one is generated.
    """

    host: str = "127.0.0.1"
    port: int = 0
    certificate: Path | None = None
    key: Path | None = None
    public_url: str | None = None
    origins: tuple[str, ...] = ()
    session: str = "live"
    fixed_viewer_token: str | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        self._tokens: dict[Role, str] = {
            "viewer": self.fixed_viewer_token or generate_token(),
            "subject": generate_token(),
        }

    def validate_settings(self) -> None:
        """Raise SettingError if the settings are inconsistent, or would serve a network without TLS."""
        if (self.certificate is None) != (self.key is None):
            raise SettingError('needs both "certificate" and "key", or neither.')
        for setting, path in {"certificate": self.certificate, "key": self.key}.items():
            if path and not path.is_file():
                raise SettingError(f'reads "{path}", which does not exist.', at=[setting])
        if not is_loopback(self.host) and not self.certificate:
            raise SettingError(
                f'would serve a patient\'s face on "{self.host}" without encryption.',
                at=["host"],
                hint='Set "certificate" and "key", or keep the default host behind an HTTPS proxy '
                'and set "public_url".',
            )
        if self.public_url and (parse_origin(self.public_url) or [""])[0] != "https":
            raise SettingError('needs "public_url" to be an https:// URL.', at=["public_url"])
        if self.host in ("0.0.0.0", "::", "") and not self.public_url:
            raise SettingError(
                'listens on every interface, so it needs "public_url" for its links.', at=["host"]
            )
        for origin in self.origins:
            if parse_origin(origin) is None or "*" in origin:
                raise SettingError(
                    f'has the invalid value "{origin}" in "origins": '
                    f"an origin needs a scheme and a host, with no wildcard.",
                    at=["origins"],
                    hint="An example is https://clinic.example.",
                )

    @property
    def listen_url(self) -> str:
        """The scheme, host and port of the listening socket, as a URL."""
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{'https' if self.certificate else 'http'}://{host}:{self.port}"

    def build_url(self, path: str, token: str) -> str:
        """Return the public URL of the relative `path`, with `token` as its query parameter."""
        return (
            f"{(self.public_url or self.listen_url).rstrip('/')}/{quote(path)}?token={quote(token, safe='')}"
        )

    def build_session_link(self, session: str, role: Role, token: str) -> str:
        """Return the URL, including `token`, of the page for `role` in the session named `session`."""
        return self.build_url(f"s/{session}/{'camera' if role == 'subject' else ''}", token)

    def get_link(self, role: Role) -> str:
        """Return the link for `role` to this server's own session."""
        return self.build_session_link(self.session, role, self._tokens[role])

    def is_authorized(self, session: str, role: Role, token: str) -> bool:
        """Return whether `session` is this server's session and `token` is its token for `role`."""
        return session == self.session and is_matching_token(token, self._tokens[role])

    def is_allowed_host(self, host_header: str) -> bool:
        """Return whether `host_header` names this server or loopback. The check prevents DNS rebinding."""
        requested_origin = parse_origin(f"http://{host_header}")
        server_hosts = [
            origin[1] for url in (self.listen_url, self.public_url or "") if (origin := parse_origin(url))
        ]
        return requested_origin is not None and (
            is_loopback(requested_origin[1]) or requested_origin[1] in server_hosts
        )

    def is_allowed_origin(self, origin: str | None, host_header: str, allow_cross_origin: bool) -> bool:
        """Return whether a client with the Origin header `origin` may connect.

        Args:
            origin: None is allowed: only non-browser clients omit the header, and a page cannot forge it.
            host_header: The request's Host header. If it is loopback, it counts as this server's origin.
            allow_cross_origin: Whether `origins` are allowed too.
        """
        if origin is None:
            return True
        allowed_urls = [self.listen_url, self.public_url or "", *(self.origins if allow_cross_origin else ())]
        requested_origin = parse_origin(f"http://{host_header}")
        if requested_origin and is_loopback(requested_origin[1]):
            # The client may use the name localhost, or an SSH tunnel on another port.
            allowed_urls.append(f"{self.listen_url.partition(':')[0]}://{host_header}")
        return parse_origin(origin) is not None and parse_origin(origin) in map(parse_origin, allowed_urls)
