"""Annotated types for node settings. Each parses the string form used in graphs and on the command line."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator, WithJsonSchema

MAX_TIME_S = 1e11
"""Greater than any Unix timestamp in seconds, and less than a current Unix timestamp in milliseconds."""
MAX_WINDOW_SAMPLES = 200_000
MAX_WINDOW_DURATION_S = 24 * 3600

_SECONDS_PER_UNIT = {
    unit: seconds
    for units, seconds in (
        ("ms msec millisecond milliseconds", 0.001),
        ("s sec secs second seconds", 1.0),
        ("m min mins minute minutes", 60.0),
        ("h hr hour hours", 3600.0),
    )
    for unit in units.split()
}
_QUANTITY_PATTERN = re.compile(r"([-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?)\s*([a-z]*)")
_CLOCK_TIME_PATTERN = re.compile(r"(?:(\d+):)?(\d+):([0-5]\d(?:\.\d+)?)")
_SAMPLE_COUNT_PATTERN = re.compile(r"(\d{1,12})\s*(?:samples?|frames?|items?)")


def parse_seconds(value: Any) -> float:
    """Return `value`, such as `2.5`, `500ms`, `5s`, `2min`, `1h` or `1:30`, in seconds.

    Raises:
        ValueError: If the format is invalid, or the magnitude is not below MAX_TIME_S.
    """
    text = str(value).strip().lower()
    if clock_match := _CLOCK_TIME_PATTERN.fullmatch(text):
        hours, minutes, clock_seconds = clock_match.groups("0")
        seconds = float(hours) * 3600 + float(minutes) * 60 + float(clock_seconds)
    elif (quantity_match := _QUANTITY_PATTERN.fullmatch(text)) and (
        quantity_match[2] or "s"
    ) in _SECONDS_PER_UNIT:
        seconds = float(quantity_match[1]) * _SECONDS_PER_UNIT[quantity_match[2] or "s"]
    else:
        raise ValueError("expected a time such as 500ms, 2.5s, 2min or 1:30")
    if abs(seconds) >= MAX_TIME_S:
        raise ValueError(f"the limit for a time is {MAX_TIME_S:.0e} seconds")
    return seconds


@dataclass(frozen=True)
class WindowSize:
    """The length of a window: `amount` samples if `is_sample_count`, or else `amount` seconds."""

    amount: float
    is_sample_count: bool = False

    def __str__(self) -> str:
        return f"{self.amount:.0f} samples" if self.is_sample_count else f"{self.amount:g}s"


def _validate_buffer_duration(duration_s: float) -> float:
    if duration_s > MAX_WINDOW_DURATION_S:
        raise ValueError(
            f"the limit is {MAX_WINDOW_DURATION_S // 3600}h, since the samples are buffered in memory"
        )
    return duration_s


def _validate_buffer_size(window_size: WindowSize) -> WindowSize:
    return (
        window_size
        if window_size.is_sample_count
        else WindowSize(_validate_buffer_duration(window_size.amount))
    )


def _parse_window_size(value: Any) -> WindowSize:
    text = str(value).strip().lower()
    if count_match := _SAMPLE_COUNT_PATTERN.fullmatch(text):
        if not 1 <= int(count_match[1]) <= MAX_WINDOW_SAMPLES:
            raise ValueError(f"a window must have 1 to {MAX_WINDOW_SAMPLES:,} samples")
        return WindowSize(int(count_match[1]), is_sample_count=True)
    if (quantity_match := _QUANTITY_PATTERN.fullmatch(text)) and not quantity_match[2]:
        raise ValueError(f'the unit is missing: write "{text}s" for seconds or "{text} samples" for a count')
    if (seconds := parse_seconds(text)) < 0.001:
        raise ValueError("the minimum duration is 1ms")
    return WindowSize(seconds)


def split_comma_list(value: Any) -> Any:
    """Split a comma-separated string `value` into a list of stripped strings. Return other types unchanged."""
    return [part.strip() for part in value.split(",")] if isinstance(value, str) else value


def _validate_path_text(value: Any) -> Any:
    if value == "":
        raise ValueError("the path is empty")
    if isinstance(value, str) and re.search(r"[\0-\x1f]", value):
        raise ValueError(
            "the path contains a control character. Use single quotes: in double quotes, a backslash starts an escape"
        )
    if isinstance(value, str) and (placeholder_match := re.match(r"\{(\w+)\}|\$(\w+)", value)):
        raise ValueError(f"write ${{{placeholder_match[1] or placeholder_match[2]}}} for a parameter")
    return value


def expand_user_path(path: str | Path) -> Path:
    """Expand a leading `~` in `path`. Unlike `Path.expanduser`, it does not raise on a name such as `~draft.csv`."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def _make_json_schema(format_name: str, *types: str, **keywords: Any) -> WithJsonSchema:
    return WithJsonSchema({"type": list(types), "format": format_name, **keywords})


Offset = Annotated[float, BeforeValidator(parse_seconds), _make_json_schema("time", "string", "number")]
"""A signed time in seconds, in any format of `parse_seconds`."""
Seconds = Annotated[
    float, Field(ge=0), BeforeValidator(parse_seconds), _make_json_schema("time", "string", "number")
]
"""A non-negative duration in seconds. A graph may write it as `2.5`, `500ms`, `2min` or `1:30`."""
Period = Annotated[
    float, Field(gt=0), BeforeValidator(parse_seconds), _make_json_schema("time", "string", "number")
]
"""A positive duration in seconds."""
WindowLength = Annotated[
    WindowSize, PlainValidator(_parse_window_size), _make_json_schema("time or samples", "string")
]
"""A duration with its unit, such as `5s`, or a sample count, such as `30 samples`."""
BufferLength = Annotated[WindowLength, AfterValidator(_validate_buffer_size)]
BufferPeriod = Annotated[Period, AfterValidator(_validate_buffer_duration)]
BufferSeconds = Annotated[Seconds, AfterValidator(_validate_buffer_duration)]
"""The three Buffer types are for intervals whose samples a node buffers, up to MAX_WINDOW_DURATION_S."""
FiniteFloat = Annotated[float, Field(allow_inf_nan=False)]
Rate = Annotated[float, Field(gt=0, le=10_000)]
"""A frequency in Hz."""
Channels = Annotated[
    tuple[str, ...],
    BeforeValidator(split_comma_list),
    _make_json_schema("channels", "string", "array", items={"type": "string"}),
]
"""Channel names or glob patterns for `Stream.select`. A graph may write a list or a comma-separated string."""
FilePath = Annotated[Path, BeforeValidator(_validate_path_text), AfterValidator(expand_user_path)]
