"""Reads delimited text tables, as written by programs or exported from spreadsheets."""

import csv
import math
import re
from collections import Counter
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path
from typing import Literal
from unicodedata import normalize

from hemiflow.engine.errors import InputError, TruncatedInputError, format_hint_suffix
from hemiflow.engine.text import open_text

DecimalMark = Literal[".", ","]
Row = tuple[int, list[str]]
"""A row's 1-based line number and its cells."""

MAX_COLUMNS = 10_000
MAX_ROW_CHARACTERS = 1_000_000
_MAX_SAMPLE_LINES = 200
_MAX_SAMPLE_CHARACTERS = 2_000_000
_SEPARATORS = ",;\t|"
_VALUES_BY_KEYWORD = dict.fromkeys(("", "na", "n/a", "#n/a", "nan", "null", "none", "-"), math.nan) | {
    "true": 1.0,
    "false": 0.0,
}
_NUMBER_PATTERN = re.compile(r"[-+\u2212]?[\d.,'\s]*\d[.,]?(?:e[-+]?\d+)?", re.IGNORECASE)
_GROUPED_NUMBER_PATTERNS = {
    decimal_mark: re.compile(
        rf"[-+]?[1-9]\d{{0,2}}(?:[{group_separator}'\s]\d{{3}})+(?:[{decimal_mark}]\d*)?"
    )
    for decimal_mark, group_separator in (".,", ",.")
}
_AMBIGUOUS_NUMBER_PATTERN = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")


def normalize_column_name(heading: str) -> str:
    """Return `heading` in snake case: `Eye gap (mm)` becomes `eye_gap_mm`."""
    return re.sub(r"\W+", "_", normalize("NFC", heading).lower()).strip("_")


class Table:
    """A CSV file whose separator, header row and decimal mark are detected from its first lines.

    Args:
        path: The file to read.
        decimal_mark: Overrides the detection of the decimal mark.

    Attributes:
        column_names: The normalized headings.

    Raises:
        InputError: The file is not text, has no header, has duplicate column names or exceeds a size limit.
    """

    def __init__(self, path: Path, decimal_mark: DecimalMark | None = None) -> None:
        self.path = path
        if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers"):
            raise InputError(
                f"{path} is a spreadsheet workbook, which is not supported. Save the sheet as CSV."
            )
        lines = self._read_sample_lines()
        layouts = [
            (separator, *_split_header(_parse_sample_rows(lines, separator))) for separator in _SEPARATORS
        ]
        self._separator, header, self._sample_rows = max(
            layouts, key=lambda layout: _score_layout(*layout[1:])
        )
        if header is None:
            is_empty = not "".join(lines).strip(f"{_SEPARATORS} \r\n")
            raise InputError(
                f"{path} {'is empty' if is_empty else 'has no header row that names its columns'}."
            )
        self._header_line, self._headings = header
        # Headings that differ only in case must stay distinct: OpenFace writes both x_0 and X_0.
        unique_headings = set(self._headings)
        case_duplicates = {
            heading
            for heading in unique_headings
            if heading != heading.lower() and heading.lower() in unique_headings
        }
        self.column_names = [
            normalize_column_name(heading) + "_upper" * (heading in case_duplicates)
            for heading in self._headings
        ]
        while not self.column_names[-1] and len(self.column_names) > 1:
            self.column_names.pop()
        if len(self.column_names) > MAX_COLUMNS:
            raise InputError(f"{path} exceeds the limit of {MAX_COLUMNS:,} columns.")
        if duplicate_names := [
            name for name, count in Counter(self.column_names).items() if name and count > 1
        ]:
            raise InputError(
                f'{path}:{self._header_line}: two columns are named "{duplicate_names[0]}". Rename one.'
            )
        self._decimal_mark = decimal_mark or _detect_decimal_mark(
            cell for _, cells in self._sample_rows for cell in cells
        )

    def find_column(self, *names: str) -> int | None:
        """Return the column index of the first of `names` that the table has, or None."""
        return next((self.column_names.index(name) for name in names if name in self.column_names), None)

    def require_column(self, name: str) -> int:
        """Return the index of the column `name`, which is normalized first. Raise InputError if it is missing."""
        if (column_index := self.find_column(normalize_column_name(name))) is None:
            raise InputError(
                f'{self.path} has no column "{name}".{format_hint_suffix(name, filter(None, self.column_names))}'
            )
        return column_index

    def is_numeric_column(self, column_index: int) -> bool:
        """Return whether the sampled cells at `column_index` include a number, or are all missing or boolean."""
        cells = [row[column_index] for _, row in self._sample_rows if column_index < len(row)]
        return any(map(_NUMBER_PATTERN.fullmatch, cells)) or all(
            cell.lower() in _VALUES_BY_KEYWORD for cell in cells
        )

    def iter_rows(self) -> Iterator[Row]:
        """Yield each data row, with one cell per column. Blank rows and repeated headers are skipped.

        Raises:
            InputError: A row has the wrong cell count or an unclosed quote, or exceeds a size limit.
            TruncatedInputError: The file ends in the middle of a row.
        """
        column_count = len(self.column_names)
        has_line_terminator, is_at_eof = True, False
        row_length, row_start_line = 0, 1

        def iter_counted_lines() -> Iterator[str]:
            nonlocal has_line_terminator, is_at_eof, row_length
            for line in self._iter_lines():
                has_line_terminator = line.endswith(("\n", "\r"))
                if (row_length := row_length + len(line)) >= MAX_ROW_CHARACTERS:
                    raise self._make_row_length_error()
                yield line
            is_at_eof = True

        try:
            for line_number, cells in _parse_rows(iter_counted_lines(), self._separator):
                # csv.reader reads past a row's last line only inside a quoted cell.
                if is_at_eof:
                    raise InputError(f"{self.path}:{row_start_line}: a quoted cell has no closing quote.")
                row_length, row_start_line = 0, line_number + 1
                if line_number <= self._header_line or not any(cells) or cells == self._headings:
                    continue
                if len(cells) < column_count and not has_line_terminator:
                    raise TruncatedInputError(
                        f"{self.path}:{line_number}: the file is truncated in this row."
                    )
                if len(cells) < column_count or any(cells[column_count:]):
                    raise InputError(
                        f"{self.path}:{line_number}: this row has {len(cells)} cells, but the header on line "
                        f"{self._header_line} has {column_count}."
                    )
                yield line_number, cells[:column_count]
        except csv.Error:
            raise InputError(
                f"{self.path}:{row_start_line}: a cell is longer than the limit of {csv.field_size_limit():,} "
                "characters, or has no closing quote."
            ) from None

    def parse_numbers(self, row: Row, column_indices: Sequence[int]) -> list[float]:
        """Return the cells of `row` at `column_indices` as numbers, with NaN for a missing value.

        Raises:
            InputError: A cell is not a number, or its decimal mark is ambiguous.
        """
        line_number, cells = row
        if self._decimal_mark != ",":
            try:
                return [float(cells[column_index] or "nan") for column_index in column_indices]
            except ValueError:
                pass
        return [
            self._parse_number(cells[column_index], line_number, column_index)
            for column_index in column_indices
        ]

    def _parse_number(self, cell: str, line_number: int, column_index: int) -> float:
        if cell.lower() in _VALUES_BY_KEYWORD:
            return _VALUES_BY_KEYWORD[cell.lower()]
        error_prefix = (
            f'{self.path}:{line_number}: "{cell[:40]}" in column "{self.column_names[column_index]}"'
        )
        text = cell.replace("\N{MINUS SIGN}", "-")
        if self._decimal_mark is None and "," in text and _AMBIGUOUS_NUMBER_PATTERN.fullmatch(text):
            raise InputError(
                f"{error_prefix} could have a decimal comma or a thousands separator. Save the numbers with a decimal "
                "point and no thousands separator."
            )
        decimal_mark = self._decimal_mark or _detect_decimal_mark([text]) or "."
        if _GROUPED_NUMBER_PATTERNS[decimal_mark].fullmatch(text):
            text = re.sub(rf"[^-\d{decimal_mark}]", "", text)
        try:
            return float(text.replace(decimal_mark, "."))
        except ValueError:
            raise InputError(f"{error_prefix} is not a number.") from None

    def _iter_lines(self) -> Generator[str]:
        with open_text(self.path) as file:
            while line := file.readline(MAX_ROW_CHARACTERS):
                if len(line) == MAX_ROW_CHARACTERS:
                    raise self._make_row_length_error()
                # Concatenated files can have a byte order mark on any line.
                yield line.removeprefix("\N{BYTE ORDER MARK}")

    def _read_sample_lines(self) -> list[str]:
        sample_lines, character_count = [], 0
        with closing(self._iter_lines()) as lines:
            for line in islice(lines, _MAX_SAMPLE_LINES):
                sample_lines.append(line)
                if (character_count := character_count + len(line)) > _MAX_SAMPLE_CHARACTERS:
                    break
        return sample_lines

    def _make_row_length_error(self) -> InputError:
        return InputError(
            f"{self.path} has a row longer than the limit of {MAX_ROW_CHARACTERS:,} characters."
        )


def _parse_rows(lines: Iterable[str], separator: str) -> Iterator[Row]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    for row in reader:
        yield reader.line_num, [cell.strip() for cell in row]


def _parse_sample_rows(lines: Iterable[str], separator: str) -> list[Row]:
    """Return the non-blank rows before any csv.Error, which a wrong `separator` can cause in a wide row."""
    rows: list[Row] = []
    with suppress(csv.Error):
        rows.extend(row for row in _parse_rows(lines, separator) if any(row[1]))
    return rows


def _split_header(rows: list[Row]) -> tuple[Row | None, list[Row]]:
    """Return the header and the rows after it.

    The header is the non-numeric row with the most filled cells, which excludes a title or a note above it.
    """
    text_rows = [row for row in rows[:20] if not any(map(_NUMBER_PATTERN.fullmatch, row[1]))]
    header = max(
        text_rows,
        key=lambda row: sum(cell.lower() not in _VALUES_BY_KEYWORD for cell in row[1]),
        default=None,
    )
    return header, [row for row in rows if header is None or row[0] > header[0]]


def _score_layout(header: Row | None, rows: list[Row]) -> tuple[bool, int, int]:
    """Return a sort key that is highest for the separator that splits `header` and `rows` most consistently."""
    column_count = len(header[1]) if header else 0
    return column_count > 1, sum(len(cells) == column_count for _, cells in rows), column_count


def _detect_decimal_mark(cells: Iterable[str]) -> DecimalMark | None:
    """Return the decimal mark of the first unambiguous number in `cells`, or None."""
    for cell in cells:
        marks = re.findall("[.,]", cell)
        is_unambiguous = (
            marks and marks.count(marks[-1]) == 1 and not _AMBIGUOUS_NUMBER_PATTERN.fullmatch(cell)
        )
        if is_unambiguous and _NUMBER_PATTERN.fullmatch(cell):
            return "," if marks[-1] == "," else "."
    return None
