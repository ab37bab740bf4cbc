"""Renders report.html from the contents of report.json."""

import base64
from collections.abc import Sequence
from typing import Any

from hemiflow.face.anatomy import OUTLINES_68
from hemiflow.face.guidance.items import Still
from hemiflow.reports.charts import Chart, build_line_chart
from hemiflow.reports.pages import render_template

_MAX_STILL_OFFSET_S = 0.5
_LABEL_LANDMARK_INDICES = {"brow_raise": 19, "eye_closure": 36, "smile": 48}
"""The landmark whose y coordinate positions each movement's label."""


def render_visit_page(report: dict[str, Any], stills: Sequence[Still] = ()) -> str:
    """Return the HTML page for `report`, the contents of report.json, with the `stills` of rest and the peaks."""
    movements = report["movements"]
    still_times = {"rest": report["rest"].get("time_s")} | {
        name: movement.get("peak_s") for name, movement in movements.items()
    }
    return render_template(
        "visit.html",
        report=report,
        charts={
            name: _build_displacement_chart(movement["curve"])
            for name, movement in movements.items()
            if movement.get("curve")
        },
        diagram=_build_face_diagram(report["rest"].get("points_mm")),
        stills={
            name: image
            for name, time in still_times.items()
            if (image := _encode_nearest_still(stills, time))
        },
    )


def _build_displacement_chart(curve: dict[str, Any]) -> Chart:
    times = curve["time_s"]
    labels = [(f"{time:.1f} s", time) for time in (times[0], times[-1])]
    sides = {side: curve[side] for side in ("right", "left")}
    return build_line_chart(
        times, sides, labels, (230, 116), min_y_range=(0, 8 if curve["unit"] == "mm" else 1)
    )


def _build_face_diagram(points_mm: list[list[float]] | None) -> dict[str, Any] | None:
    """Return the SVG geometry of the resting `points_mm` in frontal view. y is negated, as SVG's y points down."""
    if not points_mm:
        return None
    outlines = [
        " ".join(f"{points_mm[index][0]:.1f},{-points_mm[index][1]:.1f}" for index in indices)
        for indices in OUTLINES_68
    ]
    return {
        "outlines": outlines,
        "chin": -points_mm[8][1],
        "levels": {name: -points_mm[index][1] for name, index in _LABEL_LANDMARK_INDICES.items()},
    }


def _encode_nearest_still(stills: Sequence[Still], time: float | None) -> str | None:
    """Return the base64 JPEG of the still nearest to `time`, or None beyond `_MAX_STILL_OFFSET_S`."""
    if time is None or not stills:
        return None
    nearest = min(stills, key=lambda still: abs(still.time - time))
    return (
        base64.b64encode(nearest.jpeg).decode() if abs(nearest.time - time) <= _MAX_STILL_OFFSET_S else None
    )
