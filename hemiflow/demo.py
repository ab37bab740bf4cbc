"""The summary that `hemiflow demo` prints."""

import json
from collections.abc import Iterator
from pathlib import Path

from hemiflow.reports.pages import format_title


def format_side_comparison(report_path: Path) -> Iterator[str]:
    """Yield the lines of a table of each side's excursion in millimetres, from the report.json at `report_path`."""
    report = json.loads(report_path.read_bytes())
    yield f"{'Simulated subject':<20}{'left':>9}{'right':>9}   smaller / larger"
    for name in ("brow_raise", "eye_closure", "smile"):
        if (movement := report["movements"][name])["status"] == "measured":
            excursions = "".join(f"{movement[f'{side}_mm']:>6.1f} mm" for side in ("left", "right"))
            yield f"{format_title(name):<20}{excursions}   {movement['share_percent']:.0f}%"
    yield f"Category: {report['category']}. The report is {report_path.with_suffix('.html')}"
