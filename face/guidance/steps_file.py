"""Reads a steps file: a table with the start and end time of each movement."""

import re
from itertools import pairwise
from pathlib import Path

from hemiflow.engine.config.settings import parse_seconds
from hemiflow.engine.errors import InputError, format_hint_suffix
from hemiflow.face.movements import EXAMINATION_MOVEMENTS, Step
from hemiflow.media.table import Row, Table, normalize_column_name

MAX_STEPS = 1000
MAX_MOVEMENT_MINUTES = 10
"""The Fréchet distance between the eye curves takes quadratic time in a step's duration."""

_DECIMAL_COMMA_PATTERN = re.compile(r"(?<=:\d\d),|,(?!\d{3}(?!\d))")
"""Excludes a comma that could be a thousands separator."""
_MOVEMENT_ALIASES = {"gentle_eye_closure": "eye_closure", "pucker": "whistle"}


def parse_movement_name(text: str) -> str:
    """Return the canonical movement name for `text`. Raises `ValueError` if it is unknown."""
    name = _MOVEMENT_ALIASES.get(normalize_column_name(text), normalize_column_name(text))
    if name not in EXAMINATION_MOVEMENTS:
        raise ValueError(f'unknown movement "{text}".{format_hint_suffix(name, EXAMINATION_MOVEMENTS)}')
    return name


def read_steps(path: Path) -> tuple[Step, ...]:
    """Read the table at `path`, with the columns movement, start and end, and return its steps by start time.

    Raises:
        InputError: If the file is unreadable or has no steps, a row is invalid, steps overlap, or `MAX_STEPS` or
            `MAX_MOVEMENT_MINUTES` is exceeded.
    """
    table = Table(path)
    movement_column = table.require_column("movement")
    start_column, end_column = (
        table.require_column(name if name in table.column_names else f"{name}_s") for name in ("start", "end")
    )

    def parse_time_cell(row: Row, column_index: int) -> float:
        cell = row[1][column_index]
        if ":" in cell or cell[-1:].isalpha():
            return parse_seconds(_DECIMAL_COMMA_PATTERN.sub(".", cell))
        if not cell:
            raise ValueError(f'column "{table.column_names[column_index]}" is empty.')
        return table.parse_numbers(row, [column_index])[0]

    numbered_steps: list[tuple[int, Step]] = []
    for row in table.iter_rows():
        if len(numbered_steps) == MAX_STEPS:
            raise InputError(f"{path} exceeds the limit of {MAX_STEPS:,} steps.")
        try:
            step = Step(
                parse_movement_name(row[1][movement_column]),
                parse_time_cell(row, start_column),
                parse_time_cell(row, end_column),
            )
            if step.movement != "rest" and step.end_s - step.start_s > 60 * MAX_MOVEMENT_MINUTES:
                raise ValueError(
                    f'step "{step.movement}" lasts {step.end_s - step.start_s:g} s, '
                    f"which exceeds the limit of {MAX_MOVEMENT_MINUTES} minutes."
                )
            numbered_steps.append((row[0], step))
        except ValueError as error:
            raise InputError(f"{path}:{row[0]}: {error}") from None
    if not numbered_steps:
        raise InputError(f"{path} has a header but no steps.")
    numbered_steps.sort(key=lambda pair: pair[1].start_s)
    for (previous_line, previous_step), (line, step) in pairwise(numbered_steps):
        if step.start_s < previous_step.end_s:
            raise InputError(
                f"{path}:{line}: steps overlap: this step starts at {step.start_s:g} s, before the step on "
                f"line {previous_line} has ended at {previous_step.end_s:g} s."
            )
    return tuple(step for _, step in numbered_steps)
