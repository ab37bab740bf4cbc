"""Finds a table's 68 landmarks under the column names that common face trackers use."""

from hemiflow.engine.errors import InputError
from hemiflow.media.table import Table

_COLUMN_NAME_TEMPLATES = ("{axis}_{index}", "{axis}{index}", "landmark_{index}_{axis}", "{index}_{axis}")


def find_landmark_columns(table: Table) -> list[int] | None:
    """Return the 136 column indices of x0, y0, x1, y1, ... in `table`, or None if it has no landmarks.

    Raises:
        InputError: The table has more than 68 landmarks, or lacks some of the columns.
    """
    column_names = set(table.column_names)
    for template in _COLUMN_NAME_TEMPLATES:
        first_index = 0 if template.format(axis="x", index=0) in column_names else 1
        expected_names = [
            template.format(axis=axis, index=first_index + index) for index in range(68) for axis in "xy"
        ]
        if template.format(axis="x", index=first_index + 68) in column_names:
            raise InputError(
                f"{table.path} has more than 68 landmarks; only the 68-point layout is supported."
            )
        if len(column_names.intersection(expected_names)) > 68:
            return [table.require_column(name) for name in expected_names]
    return None
