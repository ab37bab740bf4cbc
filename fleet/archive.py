"""The reports in a fleet's output directory. Clients request a report by id, never by path."""

import hashlib
import json
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from hemiflow.engine.files import write_result_atomically
from hemiflow.engine.runtime.manifest import MANIFEST_FILE_NAME

REPORT_FILE_NAMES = ("report.html", "report.json")
_SUMMARY_KEYS = ("subject", "date", "finding", "urgent", "simulated")


@dataclass(frozen=True)
class ArchivedReport:
    """A run's `directory`, and the `summary` of its report that the wall lists."""

    directory: Path
    summary: dict[str, Any]

    @property
    def subject_key(self) -> tuple[str, bool]:
        """The subject's id and whether the subject is simulated. Equal keys identify one subject."""
        return self.summary["subject"] or "", bool(self.summary["simulated"])


class ReportArchive:
    """Stores and indexes the reports in `output_directory`/SESSION/RUN."""

    def __init__(self, output_directory: Path) -> None:
        self.output_directory = output_directory
        self._reports_by_id: dict[str, ArchivedReport] = {}

    def store_report(self, session_name: str, run_name: str, contents: list[bytes]) -> None:
        """Write a remote worker's report to the directory `session_name`/`run_name`, unless the run is local.

        `contents` holds the bytes of each of `REPORT_FILE_NAMES`. Raises OutputError if writing fails.
        """
        directory = self.output_directory / session_name / run_name
        if not (directory / MANIFEST_FILE_NAME).exists():
            for name, content in zip(REPORT_FILE_NAMES, contents, strict=True):
                write_result_atomically(directory / name, content)

    def list_reports(self) -> dict[str, ArchivedReport]:
        """Scan the output directory, and return the readable reports by id, newest first."""
        reports = []
        for path in self.output_directory.glob(f"*/*/{REPORT_FILE_NAMES[1]}"):
            with suppress(OSError, ValueError, AttributeError):
                reports.append(_read_report(path, path.stat().st_mtime_ns))
        reports.sort(key=lambda report: report.directory.name, reverse=True)
        self._reports_by_id = {report.summary["id"]: report for report in reports}
        return self._reports_by_id

    def find_report(self, report_id: str) -> ArchivedReport | None:
        """Return the report with `report_id`, or None. A cache miss rescans the output directory."""
        return self._reports_by_id.get(report_id) or self.list_reports().get(report_id)


@lru_cache(maxsize=100_000)
def _read_report(path: Path, mtime_ns: int) -> ArchivedReport:
    """Read the summary of the report.json at `path`. `mtime_ns` serves only as part of the cache key."""
    content, directory = json.loads(path.read_bytes()), path.parent
    location = {"session": directory.parent.name, "run": directory.name}
    report_id = hashlib.sha256(json.dumps(location).encode()).hexdigest()[:24]
    return ArchivedReport(
        directory, {"id": report_id, **location} | {key: content.get(key) for key in _SUMMARY_KEYS}
    )
