"""The `webhook` sink."""

import logging
import threading
import uuid
from contextlib import suppress
from queue import Empty, Queue
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import Field, SecretStr

from hemiflow.dashboards.protocol import build_event_message, to_json
from hemiflow.dashboards.server_config import is_loopback
from hemiflow.engine.config.settings import Period
from hemiflow.engine.errors import SettingError
from hemiflow.engine.items import Event
from hemiflow.engine.node import Sink
from hemiflow.engine.streams import Stream

logger = logging.getLogger(__name__)

_MAX_QUEUED_EVENTS = 1000
_SHUTDOWN_TIMEOUT_S = 3.0


class WebhookSink(Sink):
    """Posts each event as JSON, in order, from a background thread. It never blocks the graph."""

    inputs = {"in": Event}

    url: SecretStr
    """An `https://` URL, or `http://` to a loopback address."""
    token: SecretStr | None = None
    """Sent as `Authorization: Bearer TOKEN`."""
    label: str = ""
    """Sent with each event, to identify the session."""
    retries: Annotated[int, Field(ge=0, le=20)] = 6
    """The maximum number of retries after a connection failure or a status of 408, 429, 500, 502, 503 or 504.
    The first is immediate; after it the delay doubles from 1 s."""
    timeout: Period = 5.0
    """The timeout of each attempt."""

    def connect(self, stream: Stream) -> None:
        try:
            parts = urlsplit(self.url.get_secret_value())
            is_secure = parts.hostname and (
                parts.scheme == "https" or (parts.scheme == "http" and is_loopback(parts.hostname))
            )
        except ValueError:
            is_secure = False
        if not is_secure:
            raise SettingError('needs an https:// "url", because events are patient data.', at=["url"])
        if parts.username:
            raise SettingError('does not accept credentials in "url".', hint='Use "token".', at=["url"])
        self._stream_name = stream.name
        self._event_count = self._delivered_count = 0
        self._failure_note = ""

    def open(self) -> None:
        import urllib3

        retry = urllib3.Retry(
            self.retries,
            redirect=False,
            allowed_methods=None,
            status_forcelist=(408, 429, 500, 502, 503, 504),
            backoff_factor=0.5,
            backoff_max=30,
            retry_after_max=60,
            raise_on_status=False,
        )
        headers = {"Content-Type": "application/json"}
        if self.token:
            headers["Authorization"] = f"Bearer {self.token.get_secret_value()}"
        self._pool = urllib3.PoolManager(headers=headers, retries=retry, timeout=self.timeout)
        self._queue: Queue[dict[str, Any] | None] = Queue()
        self._run_id = uuid.uuid4().hex
        self._thread = threading.Thread(
            target=self._deliver_events, name=f"hemiflow {self.node_name}", daemon=True
        )
        self._thread.start()

    def process(self, event: Event) -> None:
        self._event_count += 1
        if self._queue.qsize() >= _MAX_QUEUED_EVENTS:
            with suppress(Empty):
                self._queue.get_nowait()
        self._queue.put(
            build_event_message(self._stream_name, self._event_count, event)
            | {"run": self._run_id, "label": self.label}
        )

    def close(self) -> None:
        self._queue.put(None)
        self._thread.join(_SHUTDOWN_TIMEOUT_S)
        with suppress(Empty):
            while True:
                self._queue.get_nowait()
        self._queue.put(None)

    def notes(self) -> dict[str, str]:
        return {
            "webhook": f"The webhook took {self._delivered_count} of {self._event_count} events.{self._failure_note}"
        }

    def _deliver_events(self) -> None:
        with self._pool:
            while message := self._queue.get():
                try:
                    response = self._pool.request(
                        "POST",
                        self.url.get_secret_value(),
                        body=to_json(message),
                        redirect=False,
                        preload_content=False,
                    )
                    response.close()
                    failure = "" if response.status < 300 else f"status {response.status}"
                except Exception as error:
                    # Only the exception type: its message contains the URL, which is often a secret.
                    failure = type(getattr(error, "reason", None) or error).__name__
                self._delivered_count += not failure
                if failure:
                    self._failure_note = f" The last failure: {failure}."
                    logger.warning("%s: an event was not delivered (%s).", self.node_name, failure)
