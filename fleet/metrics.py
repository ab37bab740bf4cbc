"""Each session's health, as JSON and as Prometheus metrics. Neither identifies a subject or a camera."""

from collections.abc import Iterator
from typing import Any

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from hemiflow.fleet.registry import SessionRegistry
from hemiflow.fleet.supervisor import SESSION_STATES, SessionSupervisor

_COUNTER_DESCRIPTIONS = {
    "frames_read": "Frames read from the source.",
    "frames_processed": "Frames processed by the graph.",
    "frames_dropped": "Frames dropped by load shedding.",
    "reconnects": "Reconnections to the source.",
    "restarts": "Restarts of the session after a failure.",
}


def get_session_health(session: SessionSupervisor) -> dict[str, Any]:
    """Return the entry for `session` in the /health response. Its counters are summed over all runs."""
    totals = session.totals
    handle = session.connection and session.connection.handle
    return {
        "state": session.state,
        "live": session.is_live,
        "frames_read": totals.read_frame_count,
        "frames_processed": totals.processed_frame_count,
        "frames_dropped": totals.dropped_frame_count,
        "reconnects": totals.reconnect_count,
        "restarts": session.restart_count,
        "delay_s": session.delay_s,
        "machine": handle and handle.machine,
        "pid": handle and handle.pid,
    }


class SessionMetricsCollector(Collector):
    """Exports the health of the sessions in `registry` as Prometheus counters and gauges."""

    def __init__(self, registry: SessionRegistry) -> None:
        self._registry = registry

    def collect(self) -> Iterator[Metric]:
        """Yield the current metric families, with one sample per session."""
        health_by_session = {
            name: get_session_health(session) for name, session in self._registry.sessions.items()
        }
        for key, description in _COUNTER_DESCRIPTIONS.items():
            counter = CounterMetricFamily(f"hemiflow_{key}", description, labels=["session"])
            for name, health in health_by_session.items():
                counter.add_metric([name], health[key])
            yield counter
        live_gauge = GaugeMetricFamily(
            "hemiflow_live", "1 while frames are being processed.", labels=["session"]
        )
        delay_gauge = GaugeMetricFamily(
            "hemiflow_delay_seconds",
            "Latency from a live frame's arrival to its results.",
            labels=["session"],
        )
        state_gauge = GaugeMetricFamily(
            "hemiflow_state", "1 for the session's current state.", labels=["session", "state"]
        )
        for name, health in health_by_session.items():
            live_gauge.add_metric([name], health["live"])
            if health["delay_s"] is not None:
                delay_gauge.add_metric([name], health["delay_s"])
            for state in SESSION_STATES:
                state_gauge.add_metric([name, state], state == health["state"])
        config_error_gauge = GaugeMetricFamily(
            "hemiflow_fleet_file_refused",
            "1 while the fleet file has validation errors.",
            bool(self._registry.config_errors),
        )
        yield from (live_gauge, delay_gauge, state_gauge, config_error_gauge)
