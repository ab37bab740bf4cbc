"""Translates pydantic validation errors into diagnostics."""

import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from hemiflow.engine.config.diagnostics import (
    Diagnostic,
    DiagnosticCode,
    GraphError,
    KeyPath,
    remove_duplicates,
)
from hemiflow.engine.config.document import Document
from hemiflow.engine.config.params import ResolvedValue
from hemiflow.engine.errors import (
    format_hint,
)

ModelT = TypeVar("ModelT", bound=BaseModel)

_PYDANTIC_REPLACEMENTS = {
    "a valid boolean": "true or false",
    "a valid tuple": "a list",
    "a valid list": "a list",
    " after validation": "",
}


def validate_document(model: type[ModelT], document: Document, document_kind: str) -> ModelT:
    """Validate `document` against `model`. `document_kind`, such as "a recipe", appears in messages.

    Raises:
        GraphError: With every parsing and validation error.
    """
    try:
        instance = model.model_validate(document.content)
    except ValidationError as error:
        diagnostics = [
            _translate_document_error(detail, model, document, document_kind) for detail in error.errors()
        ]
        raise GraphError(remove_duplicates([*document.diagnostics, *diagnostics])) from None
    if document.diagnostics:
        raise GraphError(document.diagnostics)
    return instance


def translate_setting_errors(
    error: ValidationError, settings: Mapping[str, ResolvedValue], misspelled_names: Collection[str] = ()
) -> Iterator[Diagnostic]:
    """Yield the diagnostics in `error`, with no file. Each message continues a prefix such as `node "NAME"`.

    Args:
        error: The result of validating `settings`.
        settings: The provided values. Messages quote their redacted form.
        misspelled_names: Settings not to report as missing, because a typo of their name has been reported.
    """
    for detail in {detail["loc"][:2]: detail for detail in error.errors()}.values():
        key_path = detail["loc"]
        name = str(key_path[0]) if key_path else "its settings"
        value = settings.get(name, ResolvedValue(None, None))
        redacted: Any = detail["input"] if value.redacted == value.raw else value.redacted
        code, hint = DiagnosticCode.MISSING_VALUE, ""
        if detail["type"] == "missing" and len(key_path) > 1:
            message, key_path = f'needs more values in "{name}".', key_path[:1]
        elif detail["type"] == "missing":
            if not value.is_known or name in misspelled_names:
                continue
            message = f'needs the setting "{name}".'
        elif detail["input"] is None:
            message = f'has "{key_path[-1]}" with no value.'
            hint = "Put quotes around text that contains a comma."
        elif detail["type"] == "literal_error":
            code, message = DiagnosticCode.INVALID_VALUE, f'has the invalid value "{redacted}" for "{name}".'
            hint = format_hint(str(redacted), _parse_choices(detail["ctx"]["expected"]))
        else:
            code = DiagnosticCode.INVALID_VALUE
            message = f'has the invalid value "{redacted}" for "{name}": {_format_reason(detail, "it")}'
        yield Diagnostic.from_message(code, message, hint, key_path)


def get_error_message(detail: ErrorDetails) -> str:
    """Return the message of `detail`, without the prefix that pydantic adds to a validator's ValueError."""
    return detail["msg"].removeprefix("Value error, ")


def _translate_document_error(
    detail: ErrorDetails, model: type[BaseModel], document: Document, document_kind: str
) -> Diagnostic:
    # pydantic's path also names the member of a union, which the file does not.
    key_path: KeyPath = ()
    for part in detail["loc"]:
        key_path += (part,) * ((*key_path, part) in document.lines)
    key = next((part for part in reversed(detail["loc"]) if isinstance(part, str)), "the file")
    hint = ""
    if detail["type"] == "extra_forbidden":
        code, message = DiagnosticCode.UNKNOWN_NAME, f'{document_kind} has no "{key}".'
        field_names = _iter_field_names(model.__pydantic_core_schema__)
        hint = format_hint(key, [name for name in field_names if name != key])
    elif detail["type"] == "missing":
        code, message = DiagnosticCode.MISSING_VALUE, f'"{key}" is missing.'
    elif detail["type"] in ("model_type", "dict_type", "model_attributes_type"):
        code, message = (
            DiagnosticCode.INVALID_VALUE,
            'expected a mapping, with lines of the form "name: value".',
        )
    elif detail["type"] == "union_tag_not_found":
        discriminator = _parse_choices(detail["ctx"]["discriminator"])[0]
        code, message = DiagnosticCode.MISSING_VALUE, f'"{key}" needs a "{discriminator}".'
    elif detail["type"] == "union_tag_invalid":
        tag = detail["ctx"]["tag"]
        code, message = DiagnosticCode.UNKNOWN_NAME, f'there is no type "{tag}".'
        hint = format_hint(tag, _parse_choices(detail["ctx"]["expected_tags"]))
    else:
        code, message = DiagnosticCode.INVALID_VALUE, f'"{key}": {_format_reason(detail, "Input")}'
    return document.create_diagnostic(key_path, code, message, hint)


def _iter_field_names(schema: Any) -> Iterator[str]:
    if isinstance(schema, dict):
        yield from schema["fields"] if schema.get("type") == "model-fields" else ()
        schema = list(schema.values())
    for part in schema if isinstance(schema, list) else ():
        yield from _iter_field_names(part)


def _parse_choices(quoted_names: str) -> list[str]:
    """Parse `quoted_names`. pydantic reports the allowed values only as text, such as `'left' or 'right'`."""
    return re.findall(r"'([^']*)'", quoted_names) or [quoted_names]


def _format_reason(detail: ErrorDetails, subject: str) -> str:
    """Return a sentence on why a value is invalid. `subject` replaces "Input" in pydantic's "Input should"."""
    text = get_error_message(detail)
    if detail["type"] != "value_error":
        text = re.sub(r", unable .*", "", text)
        text = re.sub(r"(Input|Tuple|List|String) should", f"{subject} should", text)
        for original, replacement in _PYDANTIC_REPLACEMENTS.items():
            text = text.replace(original, replacement)
    return text if text.endswith((".", "?")) else f"{text}."
