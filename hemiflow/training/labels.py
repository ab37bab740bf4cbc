"""Reads LABELS.csv. An invalid row is excluded with its reason, and the other rows are still used."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pydantic import TypeAdapter, ValidationError

from hemiflow.engine.errors import InputError
from hemiflow.face.geometry import Array
from hemiflow.learning.classes import normalize_label
from hemiflow.media.landmark_columns import find_landmark_columns
from hemiflow.media.table import Row, Table, normalize_column_name

MAX_SAMPLES = 100_000
MIN_SUBJECTS_PER_CLASS = 3
"""One each for the test, validation and training sets."""
_MAX_LISTED_EXCLUSIONS = 10
_SUBJECT_COLUMNS = (
    "subject",
    "subject_id",
    "subjects",
    "patient",
    "patient_id",
    "participant",
    "participant_id",
    "person",
)
_MISSING_VALUE_MARKERS = ("", "na", "n/a", "#n/a", "nan", "null", "-", "?")
_BOOLEAN_ADAPTER = TypeAdapter(bool)


@dataclass(frozen=True)
class Sample:
    """One row of the labels file. `name` is its path as written, and `is_mirrored` is None if unspecified."""

    line_number: int
    name: str
    label: str
    subject: str | None
    is_mirrored: bool | None
    steps_path: Path | None
    source: Path | Array
    """A file, or landmarks of shape (68, 2)."""

    @property
    def group_id(self) -> str:
        """The cross-validation group: the subject, or the row itself if there is no subject."""
        return self.subject or f"line {self.line_number}"


class Exclusion(NamedTuple):
    """A row of the labels file that is not used, and the reason. Field names are keys of evaluation.json."""

    line: int
    path: str
    reason: str


@dataclass
class LabelTable:
    """The samples of a labels file, and the exclusions recorded during reading and training."""

    label_column: str | None
    has_subjects: bool
    samples: list[Sample] = field(default_factory=list)
    exclusions: list[Exclusion] = field(default_factory=list)

    def exclude_sample(self, sample: Sample, reason: str) -> None:
        """Record that `sample` is excluded for `reason`. It remains in `samples`."""
        self.exclusions.append(Exclusion(sample.line_number, sample.name, reason))


def format_exclusion_lines(exclusions: Sequence[Exclusion]) -> list[str]:
    """Return one line for each of the first `exclusions` in file order, and then the count of any others."""
    lines = [
        f"Excluded line {line}{f' ({path})' if path else ''}: {' '.join(reason.split())}"
        for line, path, reason in sorted(exclusions)[:_MAX_LISTED_EXCLUSIONS]
    ]
    unlisted_count = len(exclusions) - len(lines)
    return [*lines, f"And {unlisted_count} more."] if unlisted_count else lines


def format_exclusions(exclusions: Sequence[Exclusion]) -> str:
    """Return the lines that describe `exclusions`, each preceded by a newline, to append to an error message."""
    return "".join(f"\n{line}" for line in format_exclusion_lines(exclusions))


def resolve_class(text: str, classes: Sequence[tuple[str, Sequence[str]]]) -> str:
    """Return the first of `classes` with a pattern that matches the label `text`, or else `text`, normalized."""
    label = normalize_label(text)
    matching_classes = (
        name
        for name, patterns in classes
        for pattern in patterns
        if fnmatchcase(label, normalize_label(pattern))
    )
    return normalize_label(next(matching_classes, label))


def read_labels(path: Path, label_columns: Sequence[str], *, is_label_required: bool) -> LabelTable:
    """Read the labels file at `path`, taking the labels from the first of `label_columns` that exists.

    With `is_label_required`, that column must exist, and rows without a label are excluded.

    Raises:
        InputError: The file is unreadable, lacks a required column, or has no rows or more than `MAX_SAMPLES`.
    """
    table = Table(path)
    label_index = table.find_column(*map(normalize_column_name, label_columns))
    if label_index is None and is_label_required:
        label_index = table.require_column(label_columns[-1])
    landmark_indices = find_landmark_columns(table)
    path_index = table.find_column("path", "file", "filename")
    if landmark_indices is None and path_index is None:
        raise InputError(f'{path} needs a column "path", or the 68 landmarks as x_0 to x_67 and y_0 to y_67.')
    subject_index = table.find_column(*_SUBJECT_COLUMNS)
    steps_index = table.find_column("steps")
    mirrored_index = table.find_column("mirrored")
    if subject_index is not None and not any(cells[subject_index] for _, cells in table.iter_rows()):
        subject_index = None
    label_table = LabelTable(
        None if label_index is None else table.column_names[label_index], subject_index is not None
    )

    def get_cell(row: Row, column_index: int | None) -> str:
        return (
            ""
            if column_index is None or row[1][column_index].lower() in _MISSING_VALUE_MARKERS
            else row[1][column_index]
        )

    def parse_sample(row: Row) -> Sample:
        if is_label_required and not get_cell(row, label_index):
            raise InputError("Its label is empty.")
        if subject_index is not None and not get_cell(row, subject_index):
            raise InputError("Its subject is empty, so it could be the same subject as any other row.")
        if landmark_indices and any(row[1][column_index] for column_index in landmark_indices):
            source: Path | Array = np.reshape(table.parse_numbers(row, landmark_indices), (68, 2))
        else:
            source = _resolve_existing_path(get_cell(row, path_index), path.parent)
        return Sample(
            row[0],
            get_cell(row, path_index),
            get_cell(row, label_index),
            _normalize_subject_id(get_cell(row, subject_index)),
            _parse_mirrored_flag(get_cell(row, mirrored_index)),
            _resolve_existing_path(get_cell(row, steps_index), path.parent)
            if get_cell(row, steps_index)
            else None,
            source,
        )

    for row_index, row in enumerate(table.iter_rows()):
        if row_index == MAX_SAMPLES:
            raise InputError(f"{path} exceeds the limit of {MAX_SAMPLES:,} rows.")
        try:
            label_table.samples.append(parse_sample(row))
        except InputError as error:
            label_table.exclusions.append(Exclusion(row[0], get_cell(row, path_index), str(error)))
    if not (label_table.samples or label_table.exclusions):
        raise InputError(f"{path} has a header but no rows.")
    return label_table


def _normalize_subject_id(text: str) -> str | None:
    """Map `P-07`, `p 7` and `p7` to one id. Splitting a subject would leak data; merging two subjects does not."""
    return re.sub(r"(?<!\d)0+(?=\d)", "", normalize_label(text)).replace("_", "") or None


def _parse_mirrored_flag(text: str) -> bool | None:
    try:
        return _BOOLEAN_ADAPTER.validate_python(text) if text else None
    except ValidationError:
        raise InputError(f'Column "mirrored" must be true or false, not "{text}".') from None


def _resolve_existing_path(text: str, base_directory: Path) -> Path:
    if not text:
        raise InputError("Its path is empty.")
    path = base_directory / Path(text.replace("\\", "/")).expanduser()
    if not path.exists():
        raise InputError(f"{path} does not exist. Paths are relative to the labels file's directory.")
    return path.absolute()
