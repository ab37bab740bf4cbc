"""Computes the layout of a line chart, which the template chart.html renders as SVG."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

SeriesValues = Sequence[float | None]
_LEFT_MARGIN_PX = 30
_RIGHT_MARGIN_PX = 16
_TOP_MARGIN_PX = 8
_BOTTOM_MARGIN_PX = 20


@dataclass(frozen=True)
class ChartLine:
    """One series: its SVG `path` data, and its `points` in pixels, with None for missing values."""

    name: str
    path: str
    points: list[tuple[float, float] | None]


@dataclass(frozen=True)
class Chart:
    """A chart's layout in pixels. `left` and `right` are the x coordinates of the plot area's edges."""

    width: int
    height: int
    left: int
    right: int
    lines: list[ChartLine]
    y_ticks: list[tuple[float, float]]
    """The value and y coordinate of each tick."""
    x_ticks: list[tuple[str, float]]
    """The label and x coordinate of each tick."""


def build_line_chart(
    x_values: Sequence[float],
    series: dict[str, SeriesValues],
    x_labels: Sequence[tuple[str, float]],
    size: tuple[int, int],
    *,
    min_y_range: tuple[float, float],
    inset_px: int = 0,
) -> Chart:
    """Return the layout of a line chart.

    Args:
        x_values: The x value of each sample, in ascending order.
        series: The y values of each line, by name. None interrupts the line.
        x_labels: The text and x value of each tick.
        size: The width and height, in pixels.
        min_y_range: The range that the y axis always covers, so that noise is not magnified to resemble movement.
        inset_px: The horizontal padding inside the plot area.
    """
    width, height = size
    ticks = _compute_ticks(
        [*min_y_range, *(value for values in series.values() for value in values if value is not None)]
    )
    left, right = _LEFT_MARGIN_PX + inset_px, width - _RIGHT_MARGIN_PX - inset_px

    def to_x_px(x: float) -> float:
        return round(
            left
            + (right - left)
            * ((x - x_values[0]) / (x_values[-1] - x_values[0]) if x_values[-1] > x_values[0] else 0.5),
            1,
        )

    def to_y_px(value: float) -> float:
        return round(
            height
            - _BOTTOM_MARGIN_PX
            - (height - _BOTTOM_MARGIN_PX - _TOP_MARGIN_PX) * (value - ticks[0]) / (ticks[-1] - ticks[0]),
            1,
        )

    lines = []
    for name, values in series.items():
        points = [
            None if value is None else (to_x_px(x), to_y_px(value))
            for x, value in zip(x_values, values, strict=True)
        ]
        runs = (list(run) for is_present, run in groupby(points, bool) if is_present)
        path = " ".join("M" + " ".join(f"{point[0]},{point[1]}" for point in run if point) for run in runs)
        lines.append(ChartLine(name, path, points))
    y_ticks = [(tick, to_y_px(tick)) for tick in ticks]
    return Chart(
        width,
        height,
        _LEFT_MARGIN_PX,
        width - _RIGHT_MARGIN_PX,
        lines,
        y_ticks,
        [(text, to_x_px(x)) for text, x in x_labels],
    )


def _compute_ticks(values: Sequence[float]) -> list[float]:
    """Return evenly spaced round tick values that span `values`."""
    min_step = (max(values) - min(values)) / 4
    decade = 10.0 ** math.floor(math.log10(min_step))
    step = decade * next(factor for factor in (1, 2, 2.5, 5, 10) if factor * decade >= min_step)
    # A value up to 0.15 steps beyond a tick is drawn in the margin instead of adding a tick.
    first_index, last_index = math.floor(min(values) / step + 0.15), math.ceil(max(values) / step - 0.15)
    return [round(index * step, 9) for index in range(first_index, last_index + 1)]
