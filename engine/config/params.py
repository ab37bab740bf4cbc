"""A graph's parameters, and their substitution for `${name}` and `${env:NAME}`."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from hemiflow.engine.errors import SettingError, format_hint
from hemiflow.engine.redaction import redact_secrets

_REFERENCE_PATTERN = re.compile(r"\$\$\{|\$\{([^{}]*)\}")
MAX_CHARACTERS = 20_000


class UnsetVariableError(SettingError):
    """`${env:NAME}` refers to an environment variable that is not set."""


@dataclass(frozen=True)
class ResolvedValue:
    """A value after parameter substitution.

    Attributes:
        raw: The value itself, which may contain secrets.
        redacted: The value to print or store, without URL secrets or the values of environment variables.
        is_known: False if it depends on a parameter that was not provided, which `check` allows.
        parameters: The top-level graph's parameters that were substituted into it.
    """

    raw: Any
    redacted: Any
    is_known: bool = True
    parameters: tuple[str, ...] = ()

    @classmethod
    def from_raw(cls, raw: Any) -> "ResolvedValue":
        """Wrap the literal value `raw`, and derive its redacted form."""
        return cls(raw, _map_strings(raw, redact_secrets))


UNKNOWN_VALUE = ResolvedValue(None, None, is_known=False)


def substitute_parameters(
    template: Any, params: Mapping[str, ResolvedValue], *, require_environment: bool = True
) -> ResolvedValue:
    """Replace every reference in `template` from `params`. A string that is one reference takes its value's type.

    Raises:
        UnsetVariableError: If an environment variable is not set and `require_environment` is true.
        SettingError: If a parameter is undeclared or null within a string, or the result is too long.
    """
    referenced_values: list[ResolvedValue] = []
    size = estimate_size(template)
    _check_size(size)

    def resolve_reference(name: str) -> ResolvedValue:
        if name.startswith("env:"):
            variable_name = name.removeprefix("env:")
            if variable_name not in os.environ and require_environment:
                raise UnsetVariableError(
                    f'needs the environment variable "{variable_name}", which is not set.'
                )
            value = (
                ResolvedValue(os.environ[variable_name], f"${{{name}}}")
                if variable_name in os.environ
                else UNKNOWN_VALUE
            )
        elif name in params:
            value = params[name]
        else:
            raise SettingError(
                f'uses "${{{name}}}", which is not declared under params.', hint=format_hint(name, params)
            )
        referenced_values.append(value)
        return value

    def get_raw_within_limit(value: ResolvedValue) -> Any:
        nonlocal size
        size += estimate_size(value.raw)
        _check_size(size)
        return value.raw

    def interpolate_string(text: str, get_content: Callable[[ResolvedValue], Any]) -> Any:
        def replace_reference(reference: re.Match[str]) -> str:
            if reference[1] is None:
                return "${"
            value = resolve_reference(reference[1].strip())
            if value.is_known and value.raw is None:
                raise SettingError(f'uses "{reference[0]}" within a string, but that parameter has no value.')
            return str(get_content(value))

        if (full_match := _REFERENCE_PATTERN.fullmatch(text)) and full_match[1] is not None:
            return get_content(resolve_reference(full_match[1].strip()))
        return _REFERENCE_PATTERN.sub(replace_reference, text)

    raw = _map_strings(template, lambda text: interpolate_string(text, get_raw_within_limit))
    redacted = _map_strings(
        _map_strings(template, lambda text: interpolate_string(text, lambda value: value.redacted)),
        redact_secrets,
    )
    parameters = tuple(dict.fromkeys(name for value in referenced_values for name in value.parameters))
    return (
        ResolvedValue(raw, redacted, parameters=parameters)
        if all(value.is_known for value in referenced_values)
        else UNKNOWN_VALUE
    )


def estimate_size(value: Any) -> int:
    """Return the approximate serialized length of `value` in characters. A non-string scalar counts as 1."""
    if isinstance(value, dict):
        return sum(estimate_size(key) + estimate_size(element) for key, element in value.items()) + 1
    if isinstance(value, list | tuple):
        return sum(map(estimate_size, value)) + 1
    return len(value) + 1 if isinstance(value, str) else 1


def _check_size(size: int) -> None:
    if size > MAX_CHARACTERS:
        raise SettingError(f"has a value longer than the limit of {MAX_CHARACTERS:,} characters.")


def _map_strings(value: Any, transform: Callable[[str], Any]) -> Any:
    if isinstance(value, dict):
        return {key: _map_strings(element, transform) for key, element in value.items()}
    if isinstance(value, list | tuple):
        return [_map_strings(element, transform) for element in value]
    return transform(value) if isinstance(value, str) else value
