"""Conversion of NumPy values and non-finite numbers to values that JSON and MessagePack can encode."""

from dataclasses import fields, is_dataclass
from math import isfinite
from typing import Any

import numpy as np


def to_serializable(value: Any, decimals: int | None = None) -> Any:
    """Convert `value` recursively to dicts, lists, strings, bytes, numbers, booleans and None.

    NaN and infinities become None, arrays and tuples become lists, and dataclass instances become dicts.
    Dict keys, and values of any other type, become their `str`.

    Args:
        value: The value to convert. It is not modified.
        decimals: If provided, floats are rounded to this many decimal places, and -0.0 becomes 0.0.
    """
    if isinstance(value, np.ndarray) and value.dtype.kind == "f" and decimals is None:
        # Vectorized, since live messages carry hundreds of values for each frame.
        is_finite = np.isfinite(value)
        return value.tolist() if is_finite.all() else np.where(is_finite, value, np.array(None)).tolist()
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, float):
        if not isfinite(value):
            return None
        return value if decimals is None else round(value, decimals) + 0.0
    if value is None or isinstance(value, str | bytes | int):
        return value
    if isinstance(value, dict):
        return {str(key): to_serializable(element, decimals) for key, element in value.items()}
    if isinstance(value, list | tuple):
        return [to_serializable(element, decimals) for element in value]
    if is_dataclass(value) and not isinstance(value, type):
        return {field.name: to_serializable(getattr(value, field.name), decimals) for field in fields(value)}
    return str(value)
