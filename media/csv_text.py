"""Formats CSV rows that are safe to open in a spreadsheet."""

import csv
import io
from collections.abc import Iterable


def format_csv_row(cells: Iterable[float | str | None]) -> str:
    """Return `cells` as one CSV line without a terminator. None and NaN become empty cells."""
    buffer = io.StringIO()
    csv.writer(buffer).writerow(map(_format_cell, cells))
    return buffer.getvalue().removesuffix("\r\n")


def _format_cell(value: float | str | None) -> str:
    if not isinstance(value, str):
        return "" if value is None else f"{value:.15g}".replace("nan", "")
    # Prevents CSV injection: a leading apostrophe makes a spreadsheet treat a formula as text.
    is_formula = value.lstrip().startswith(("=", "+", "-", "@")) or value.startswith(("\t", "\r"))
    return f"'{value}" if is_formula else value
