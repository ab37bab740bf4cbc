"""Writes text files and reads result files."""

import csv
import json
from textwrap import dedent

import numpy as np


def write_dedented_text(path, text):
    """Write `text` to `path` without its common indentation, and return `path`."""
    path.write_text(dedent(text).lstrip("\n"), encoding="utf-8")
    return path


def read_csv_rows(path):
    """Return the rows of the CSV file at `path`, as dicts."""
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def parse_float_column(rows, name):
    """Return column `name` of `rows` as an array, with NaN for empty cells."""
    return np.array([float(row[name]) if row[name] != "" else np.nan for row in rows])


def read_manifest(output_directory):
    """Return the parsed run.json of `output_directory`."""
    return json.loads((output_directory / "run.json").read_text())
