"""Instantiates nodes from their settings."""

from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any, get_args

from pydantic import SecretStr, ValidationError

from hemiflow.engine.compiler.flatten import is_node_definition
from hemiflow.engine.config.diagnostics import (
    Diagnostic,
    DiagnosticCode,
)
from hemiflow.engine.config.params import ResolvedValue
from hemiflow.engine.config.validation import translate_setting_errors
from hemiflow.engine.errors import (
    SettingError,
    find_closest_match,
    format_exception,
    format_hint,
)
from hemiflow.engine.node import Node, Source
from hemiflow.engine.redaction import REDACTED


def get_setting_names(node_type: Any) -> list[str]:
    """Return the setting names of `node_type`, a Node subclass or instance, in definition order."""
    return [field.name for field in fields(node_type)]


def try_create_node(
    node_type: type[Node], settings: Mapping[str, ResolvedValue]
) -> tuple[Node | None, list[Diagnostic]]:
    """Instantiate `node_type` from `settings`.

    Returns:
        The node, or None if a setting is invalid or depends on a missing parameter; and the diagnostics,
        whose key paths are relative to the node.
    """
    setting_names = get_setting_names(node_type)
    diagnostics, misspelled_names = [], []
    for name, value in settings.items():
        if name in setting_names:
            continue
        hint = _find_usage_hint(node_type, name, value)
        if not hint:
            candidates = [*setting_names, "in", "when"]
            hint = format_hint(name, candidates)
            if match := find_closest_match(name, candidates):
                misspelled_names.append(match)
        message = f'has no setting "{name}".'
        diagnostics.append(Diagnostic.from_message(DiagnosticCode.UNKNOWN_NAME, message, hint, [name]))
    # A null setting uses its default, so that a graph can forward an optional parameter.
    arguments = {
        name: value.raw for name, value in settings.items() if name in setting_names and value.raw is not None
    }
    try:
        node = node_type(**arguments)
    except ValidationError as error:
        redacted_settings = {
            name: replace(value, redacted=REDACTED) if _is_secret(node_type, name) else value
            for name, value in settings.items()
        }
        return None, [*diagnostics, *translate_setting_errors(error, redacted_settings, misspelled_names)]
    except Exception as error:
        message = f"cannot be instantiated: {format_exception(error)}"
        return None, [*diagnostics, Diagnostic.from_message(DiagnosticCode.LOAD_FAILED, message)]
    return node if all(value.is_known for value in settings.values()) else None, diagnostics


def create_node(node_type: type[Node], settings: Mapping[str, Any]) -> Node:
    """Instantiate `node_type` from unvalidated `settings`, for `Node.resolve`.

    Raises:
        SettingError: If a setting is unknown or invalid.
    """
    node, diagnostics = try_create_node(
        node_type, {name: ResolvedValue.from_raw(value) for name, value in settings.items()}
    )
    if node is None or diagnostics:
        messages = [diagnostic.message for diagnostic in diagnostics]
        raise SettingError(*messages, hint=[diagnostic.hint for diagnostic in diagnostics])
    return node


def _is_secret(node_type: Any, setting_name: str) -> bool:
    field = node_type.__pydantic_fields__.get(setting_name)
    return field is not None and SecretStr in (field.annotation, *get_args(field.annotation))


def _find_usage_hint(node_type: type[Node], name: str, value: ResolvedValue) -> str:
    """Return a hint if the unknown setting `name` has a cause other than a typo, or else ""."""
    if is_node_definition(value.raw):
        return "If it is a separate node, indent it less."
    if name in ("input", "inputs", "from"):
        return 'Did you mean "in"?'
    if name in vars(node_type) and not callable(default := vars(node_type)[name]) and name not in dir(Source):
        return f'Annotate the attribute to make it a setting, as in "{name}: {type(default).__name__} = {default!r}".'
    return ""


def redact_settings(node: Node, settings: Mapping[str, ResolvedValue]) -> dict[str, Any]:
    """Return the provided `settings` of `node` with secrets redacted, for run.json."""
    redacted_settings = {}
    for name in filter(get_setting_names(node).__contains__, settings):
        value, validated_value = settings[name], getattr(node, name)
        is_public_number = value.redacted == value.raw and isinstance(validated_value, bool | int | float)
        redacted_settings[name] = (
            REDACTED
            if isinstance(validated_value, SecretStr)
            else validated_value
            if is_public_number
            else value.redacted
        )
    return redacted_settings
