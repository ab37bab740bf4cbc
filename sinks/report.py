"""The `report` sink."""

import datetime
import json
from collections import deque
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from hemiflow.engine.config.settings import FilePath
from hemiflow.engine.errors import SettingError
from hemiflow.engine.files import write_result_atomically
from hemiflow.engine.items import Event
from hemiflow.engine.node import Node
from hemiflow.engine.streams import Channel, Stream
from hemiflow.face.guidance.items import Assessment, Still
from hemiflow.learning.classes import NORMAL_LABELS
from hemiflow.reports import DISCLAIMER, REPORT_FORMAT_VERSION

_MAX_STILLS = 7200
_MAX_TIMED_NOTES = 1000
_EVENT_DETAILS = ("affected_side", "category", "finding", "notes", "clinician_grade", "html")


class ReportSink(Node):
    """Writes report.json and report.html, and emits an event with the page for the dashboard.

    Further inputs may be `stills`, a `classify` node's `verdicts`, and commands named `note`,
    `clinician_notes` and `clinician_grade`.
    """

    inputs = {"in": Assessment | Still | Event}
    outputs = {"out": Event}
    has_variadic_inputs = True

    folder: FilePath
    """The directory for both files."""
    subject: Annotated[str, Field(max_length=200)] = ""
    """The subject's id. `hemiflow report` uses it to check that all visits are of one subject."""
    date: Annotated[str, Field(pattern=r"^\d{4}-\d\d-\d\d$")] | None = None
    """The date of the visit, as 2027-01-31. By default today."""
    clinician_notes: str = ""
    """Displayed next to the finding."""
    clinician_grade: str = ""
    """The clinician's own grade, in any scale, displayed next to hemiflow's."""

    def connect(self, *streams: Stream) -> Stream:
        if Assessment not in (stream.kind for stream in streams):
            raise SettingError('needs an "examination" node among its inputs.', at=["in"])
        try:
            self._date = datetime.date.fromisoformat(self.date) if self.date else datetime.date.today()
        except ValueError:
            raise SettingError(
                f'needs a valid calendar date for "date", not {self.date}.', at=["date"]
            ) from None
        self._assessment: Assessment | None = None
        self._stills: deque[Still] = deque(maxlen=_MAX_STILLS)
        self._timed_notes: deque[dict[str, Any]] = deque(maxlen=_MAX_TIMED_NOTES)
        self._verdicts: dict[int, dict[str, Any]] = {}
        return Stream(Event, tuple(map(Channel, _EVENT_DETAILS)))

    def writes(self) -> list[Path]:
        return [self.folder / "report.html", self.folder / "report.json"]

    def process(self, *items: Assessment | Still | Event | None) -> Event | None:
        change_time = None
        for input_index, item in enumerate(items):
            if isinstance(item, Still):
                self._stills.append(item)
            elif isinstance(item, Assessment):
                self._assessment, change_time = item, item.time
            elif item and item.name == "classified":
                self._verdicts[input_index], change_time = _serialize_verdict(item.details), item.time
            elif item and item.name == "note":
                self._timed_notes.append({"time_s": item.time, "text": item.details["text"]})
                change_time = item.time
            elif item and item.name in ("clinician_notes", "clinician_grade"):
                setattr(self, item.name, item.details["text"])
                change_time = item.time
        return (
            self._write_report(self._assessment, change_time)
            if self._assessment and change_time is not None
            else None
        )

    def notes(self) -> dict[str, str]:
        if self._assessment is None:
            return {}
        verdict = self._assessment.result.verdict
        return {"finding": verdict.finding} | ({"urgent": verdict.urgent} if verdict.urgent else {})

    def _write_report(self, assessment: Assessment, time: float) -> Event:
        from hemiflow.reports.visit import render_visit_page

        metadata = self.context.source_metadata
        report = {
            "format": REPORT_FORMAT_VERSION,
            "disclaimer": DISCLAIMER,
            "subject": self.subject.strip() or None,
            "date": self._date.isoformat(),
            "date_is": "visit" if self.date or self.context.is_live else "analysis",
            "simulated": metadata.is_simulated,
            "assumed": metadata.get_notes(),
            "side_check": assessment.script.side_check,
            "notes": self.clinician_notes,
            "moments": list(self._timed_notes),
            "clinician_grade": self.clinician_grade,
            **assessment.result.to_dict(),
            "classifiers": list(self._verdicts.values()),
        }
        page = render_visit_page(report, self._stills)
        html_path, json_path = self.writes()
        write_result_atomically(json_path, json.dumps(report, indent=1, allow_nan=False).encode())
        write_result_atomically(html_path, page.encode(errors="replace"))
        return Event(
            time, "report", time, time, {key: (report | {"html": page})[key] for key in _EVENT_DETAILS}
        )


def _serialize_verdict(details: dict[str, float | str]) -> dict[str, Any]:
    probabilities = {name[2:]: round(float(value), 4) for name, value in details.items() if name[:2] == "p_"}
    return {
        "label": details["label"] or None,
        "healthy": details["label"] in NORMAL_LABELS,
        "reason": details["reason"] or None,
        "probabilities": probabilities if details["label"] else {},
        "tie": bool(details.get("tie")),
        "about": details["about"],
        "simulated": bool(details["simulated"]),
    }
