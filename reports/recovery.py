"""The recovery report, which compares one subject's visits on a common millimeter scale."""

import datetime
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

from hemiflow.engine.errors import InputError
from hemiflow.engine.files import make_file_exists_error, write_result_atomically
from hemiflow.face.movements import EXAMINATION_MOVEMENTS
from hemiflow.media.csv_text import format_csv_row
from hemiflow.reports import REPORT_FORMAT_VERSION
from hemiflow.reports.charts import Chart, build_line_chart
from hemiflow.reports.pages import format_title, render_template

# Published one-week test-retest differences of healthy subjects, at rest and in a smile.
REST_NOISE_MM = 0.8
MOVEMENT_NOISE_MM = 1.5
_LABEL_WIDTH_PX = 20
_SIDES = ("right", "left")
_RESTING_MEASURES = ("brow_height", "eye_gap", "mouth_corner_y")


@dataclass(frozen=True)
class TrendMeasure:
    """A measure charted across visits. Each series is a CSV column; changes up to `noise_mm` are not marked."""

    title: str
    column_by_series: dict[str, str]
    noise_mm: float
    min_y_range: tuple[float, float]


TREND_MEASURES = [
    *(
        TrendMeasure(
            f"{format_title(name)}: travel",
            {side: f"{name}_{side}_mm" for side in _SIDES},
            MOVEMENT_NOISE_MM,
            (0, 8),
        )
        for name in EXAMINATION_MOVEMENTS[1:]
    ),
    TrendMeasure(
        "Remaining gap in gentle eye closure",
        {side: f"closure_gap_{side}_mm" for side in _SIDES},
        MOVEMENT_NOISE_MM,
        (0, 4),
    ),
    *(
        TrendMeasure(
            f"At rest: {format_title(name).lower()}, left minus right",
            {"difference": f"rest_{name}_difference_mm"},
            REST_NOISE_MM,
            (-2, 2),
        )
        for name in _RESTING_MEASURES
    ),
]


def write_recovery_report(visit_paths: Sequence[Path], output_directory: Path) -> list[Path]:
    """Write recovery.html and recovery.csv for `visit_paths` to `output_directory`, and return their paths.

    Raises:
        InputError: If `read_visits` rejects `visit_paths`.
        OutputError: If either file exists or cannot be written.
    """
    rows = read_visits(visit_paths)
    csv_text = "".join(f"{format_csv_row(cells)}\n" for cells in (rows[0], *(row.values() for row in rows)))
    text_by_path = {
        output_directory / "recovery.html": render_recovery_page(rows),
        output_directory / "recovery.csv": csv_text,
    }
    for path in filter(Path.exists, text_by_path):
        raise make_file_exists_error(path)
    for path, text in text_by_path.items():
        write_result_atomically(path, text.encode(errors="replace"))
    return list(text_by_path)


def read_visits(visit_paths: Sequence[Path]) -> list[dict[str, Any]]:
    """Return one row of recovery.csv per visit, sorted stably by date.

    Args:
        visit_paths: Results directories of `assess`, or their report.json files.

    Raises:
        InputError: If a report is unreadable, invalid or listed twice, or if the subjects differ.
    """
    if len({_resolve_report_path(visit_path).resolve() for visit_path in visit_paths}) < len(visit_paths):
        raise InputError("Cannot compare visits: the same results directory is listed more than once.")
    rows = [_read_visit(visit_path) for visit_path in visit_paths]
    if len({(row["subject"], row["simulated"]) for row in rows}) > 1:
        listing = "".join(
            f"\n  {visit_path}: {row['subject'] or 'no id'}{' (simulated)' * row['simulated']}"
            for visit_path, row in zip(visit_paths, rows, strict=True)
        )
        raise InputError(f"Cannot compare visits of different subjects:{listing}")
    _normalize_scale(rows)
    rows.sort(key=lambda row: row["date"])
    for column, noise_mm in {
        column: measure.noise_mm for measure in TREND_MEASURES for column in measure.column_by_series.values()
    }.items():
        previous_mm: float | None = None
        for row in rows:
            row[_get_change_column(column)] = _classify_change(previous_mm, row[column], noise_mm)
            previous_mm = previous_mm if row[column] is None else row[column]
    return rows


def render_recovery_page(rows: list[dict[str, Any]]) -> str:
    """Return the HTML page for the `rows` from `read_visits`."""
    ratio_chart = _build_trend_chart(rows, {"difference": "share_percent"}, (0, 100), (700, 150))
    trends = [
        (
            measure,
            _build_trend_chart(rows, measure.column_by_series, measure.min_y_range, (345, 140)),
            {
                name: [row[_get_change_column(column)] for row in rows]
                for name, column in measure.column_by_series.items()
            },
        )
        for measure in TREND_MEASURES
        if any(row[column] is not None for row in rows for column in measure.column_by_series.values())
    ]
    return render_template(
        "recovery.html",
        visits=rows,
        ratio_chart=ratio_chart,
        trends=trends,
        noise=(REST_NOISE_MM, MOVEMENT_NOISE_MM),
    )


def _classify_change(previous_mm: float | None, current_mm: float | None, noise_mm: float) -> str | None:
    if previous_mm is None or current_mm is None:
        return None
    if abs(current_mm - previous_mm) <= noise_mm:
        return "none"
    return "up" if current_mm > previous_mm else "down"


def _get_change_column(column: str) -> str:
    return f"{column.removesuffix('_mm')}_change"


def _resolve_report_path(visit_path: Path) -> Path:
    return visit_path / "report.json" if visit_path.is_dir() else visit_path


def _read_visit(visit_path: Path) -> dict[str, Any]:
    path = _resolve_report_path(visit_path)
    try:
        report = json.loads(path.read_bytes())
        if report["format"] != REPORT_FORMAT_VERSION:
            raise InputError(
                f"{path} has format version {report['format']}, but version {REPORT_FORMAT_VERSION} is supported. "
                "It needs a newer hemiflow."
            )
        return {"visit": path.resolve().parent.name, **_to_visit_row(report)}
    except OSError as error:
        raise InputError(
            f"{path} cannot be read: {error.strerror}. Pass results directories of `assess`."
        ) from None
    except (ValueError, LookupError, TypeError, AttributeError):
        raise InputError(f"{path} cannot be parsed: it is corrupt or is not a report of `assess`.") from None


def _to_visit_row(report: dict[str, Any]) -> dict[str, Any]:
    copied_keys = (
        "date_is",
        "subject",
        "simulated",
        "affected_side",
        "category",
        "finding",
        "share_percent",
        "urgent",
    )
    row = {"date": datetime.date.fromisoformat(report["date"]).isoformat()} | {
        key: report[key] for key in copied_keys
    }
    row |= {name: scale["text"] for name, scale in report["scales"].items()}
    row |= {key: report[key] for key in ("clinician_grade", "notes")}
    row |= {key: report["quality"][key] for key in ("pupil_distance_mm", "scale_from")}
    measured: dict[str, Any] = {
        name: movement if movement["status"] in ("measured", "too_little") else {}
        for name, movement in report["movements"].items()
    }
    for side in _SIDES:
        row |= {f"{name}_{side}_mm": measured[name].get(f"{side}_mm") for name in EXAMINATION_MOVEMENTS[1:]}
        row[f"closure_gap_{side}_mm"] = measured["eye_closure"].get(f"gap_{side}_mm")
    resting_measures = report["rest"].get("measures") or {}
    return row | {
        f"rest_{name}_difference_mm": resting_measures.get(name, {}).get("difference_mm")
        for name in _RESTING_MEASURES
    }


def _normalize_scale(rows: list[dict[str, Any]]) -> None:
    """Rescale the lengths in `rows`, in place, to one pupil distance, whose estimate varies between visits."""
    scaled_rows = [row for row in rows if row["pupil_distance_mm"]]
    provided_rows, depth_rows = (
        [row for row in scaled_rows if row["scale_from"] == scale_source]
        for scale_source in ("given", "depth")
    )
    reference_rows = provided_rows or depth_rows or scaled_rows
    reference_distance_mm = (
        median(row["pupil_distance_mm"] for row in reference_rows) if reference_rows else None
    )
    for row in rows:
        row["scale_factor"] = (
            round(reference_distance_mm / row["pupil_distance_mm"], 4) if row["pupil_distance_mm"] else None
        )
        for column in [name for name, value in row.items() if name.endswith("_mm") and value is not None]:
            row[column] = round(row[column] * (row["scale_factor"] or 1), 2)


def _build_trend_chart(
    rows: list[dict[str, Any]],
    column_by_series: dict[str, str],
    min_y_range: tuple[float, float],
    size: tuple[int, int],
) -> Chart:
    days = [float(datetime.date.fromisoformat(row["date"]).toordinal()) for row in rows]
    # A date axis shows the rate of recovery, but visits on the same date would coincide on it.
    x_values = days if len(set(days)) == len(days) else [float(index) for index in range(len(rows))]
    values = {name: [row[column] for row in rows] for name, column in column_by_series.items()}
    # Label from the latest visit backward, omitting labels that would overlap.
    min_label_spacing = (x_values[-1] - x_values[0]) * _LABEL_WIDTH_PX / size[0]
    labels: list[tuple[str, float]] = []
    for number, x in reversed(list(enumerate(x_values, 1))):
        if not labels or labels[-1][1] - x >= min_label_spacing:
            labels.append((str(number), x))
    return build_line_chart(x_values, {**values}, labels, size, min_y_range=min_y_range, inset_px=14)
