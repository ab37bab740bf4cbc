"""Reads and validates a fleet file."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, TypeVar, cast

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from hemiflow.builtin_nodes import CATALOG
from hemiflow.dashboards.server_config import ServerConfig
from hemiflow.engine.compiler.flatten import format_missing_parameter
from hemiflow.engine.config.diagnostics import (
    Diagnostic,
    DiagnosticCode,
    GraphError,
    KeyPath,
    remove_duplicates,
    to_diagnostics,
)
from hemiflow.engine.config.document import Document, read_document
from hemiflow.engine.config.params import ResolvedValue, UnsetVariableError, substitute_parameters
from hemiflow.engine.config.settings import Channels, FilePath, Period
from hemiflow.engine.config.validation import translate_setting_errors
from hemiflow.engine.errors import (
    HemiflowError,
    SettingError,
    format_hint,
)
from hemiflow.graph import Graph
from hemiflow.media.frame import Frame

FLEET_FORMAT_VERSION = 1
INVITED_SESSION_PREFIX = "invited-"
"""Starts the name of each session that an invitation created."""

_SESSION_NAME_PATTERN = re.compile(r"\w(?:[\w -]{0,62}\w)?")
_DEFAULT_INVITATIONS = {"examination": {"graph": "assess"}, "monitoring": {"graph": "monitor"}}
_RESERVED_PARAMETERS = (
    "out",
    "host",
    "port",
    "certificate",
    "key",
    "public_url",
    "origins",
    "open_browser",
    "serve",
)
_MACHINE_INDEPENDENT_SOURCE_PATTERN = re.compile(r"\s*(rtsps?://|(browser|simulated)\s*(:|$))", re.IGNORECASE)


class _FrozenModel(BaseModel):
    model_config = ConfigDict(frozen=True)


class ClusterSettings(_FrozenModel):
    """The Ray head node's `address` as HOST:PORT. `private_network` permits traffic without Ray's TLS."""

    address: Annotated[str, Field(pattern=r"^[^/\s]+:\d{1,5}$")]
    private_network: bool = False


class FleetSettings(_FrozenModel):
    """The top-level settings of a fleet file, which are immutable while the fleet runs."""

    out: FilePath = Path("results")
    host: str = "127.0.0.1"
    port: Annotated[int, Field(ge=0, le=65535)] | None = None
    certificate: FilePath | None = None
    key: FilePath | None = None
    public_url: str | None = None
    origins: Channels = ()
    hang_after: Annotated[Period, Field(ge=1)] = 10.0
    ray: ClusterSettings | None = None

    def to_server_config(self) -> ServerConfig:
        """Return the web server's configuration. Without `port`, it selects a free one."""
        return ServerConfig(
            self.host, self.port or 0, self.certificate, self.key, self.public_url, self.origins
        )


class _SessionOptions(_FrozenModel):
    """The keys of a session that are not parameters of its graph."""

    graph: str = "monitor"
    machine: str | None = None
    rtsp_user: str | None = None
    rtsp_password: str | None = None


@dataclass(frozen=True)
class SessionSpec:
    """A session's `graph` and `params`, the `machine` that it is pinned to, and its RTSP user and password."""

    graph: str
    params: Mapping[str, Any] = field(repr=False)
    machine: str | None = None
    rtsp_credentials: tuple[str | None, str | None] = field(default=(None, None), repr=False)
    parameter_names: Collection[str] = field(default=(), compare=False)
    """The names of the graph's parameters."""
    has_face_tracker: bool = field(default=False, compare=False)
    has_subject_link: bool = field(default=False, compare=False)

    @property
    def is_machine_independent(self) -> bool:
        """Whether any machine can open the source. A webcam or a path could show another subject elsewhere."""
        return bool(_MACHINE_INDEPENDENT_SOURCE_PATTERN.match(str(self.params.get("source", ""))))


@dataclass(frozen=True)
class FleetConfig:
    """A validated fleet file: its `settings`, and its `sessions` and `invitations` by name."""

    settings: FleetSettings
    sessions: dict[str, SessionSpec]
    invitations: dict[str, SessionSpec]
    """The kinds of session to which the wall may invite a subject."""


def read_fleet_config(
    path: Path, display_name: str, running_config: FleetConfig | None = None
) -> FleetConfig:
    """Read and validate the fleet file at `path`.

    Args:
        path: The YAML file. Relative paths in it are resolved against the working directory.
        display_name: The file's name in diagnostics.
        running_config: The configuration in use. Its settings must not change, and its unchanged sessions are
            not validated again.

    Raises:
        GraphError: With all diagnostics.
    """
    reader = _FleetConfigReader(read_document(path, display_name), running_config)
    config = reader.read_config()
    if reader.diagnostics:
        raise GraphError(remove_duplicates(reader.diagnostics))
    return config


ModelT = TypeVar("ModelT", bound=BaseModel)


class _FleetConfigReader:
    """Converts `document` to a `FleetConfig`, and collects every error in `diagnostics`."""

    def __init__(self, document: Document, running_config: FleetConfig | None) -> None:
        self._document = document
        self._running_config = running_config
        self.diagnostics = list(document.diagnostics)

    def read_config(self) -> FleetConfig:
        """Return the configuration, which is valid only if `diagnostics` is empty afterwards."""
        content = self._document.get_sections("fleet file", FLEET_FORMAT_VERSION, "sessions")
        self._check_unknown_keys(
            content, ["version", "sessions", "invitations", *FleetSettings.model_fields], ()
        )
        if "sessions" not in content and not self.diagnostics:
            message = 'the fleet has no "sessions:" section. Write "sessions: {}" if it has only invitations.'
            self._report_error((), DiagnosticCode.MISSING_VALUE, message)
        self._settings = self._read_settings(content)
        sessions = self._read_session_specs("sessions", content.get("sessions"))
        invitations = self._read_session_specs(
            "invitations", content.get("invitations", _DEFAULT_INVITATIONS)
        )
        return FleetConfig(self._settings, sessions, invitations)

    def _read_settings(self, content: dict[str, Any]) -> FleetSettings:
        provided_values = {key: value for key, value in content.items() if key in FleetSettings.model_fields}
        if isinstance(provided_values.get("ray"), str):
            provided_values["ray"] = {"address": provided_values["ray"]}
        if isinstance(provided_values.get("ray"), dict):
            self._check_unknown_keys(provided_values["ray"], ClusterSettings.model_fields, ("ray",))
        settings = self._validate_values(
            FleetSettings, self._substitute_variables(provided_values, (), "the fleet"), (), "the fleet"
        )
        if settings is None:
            return FleetSettings()
        try:
            settings.to_server_config().validate_settings()
        except SettingError as error:
            self._add_diagnostics(to_diagnostics(error), (), "the fleet")
        for key in FleetSettings.model_fields if self._running_config else ():
            if self._running_config and getattr(settings, key) != getattr(self._running_config.settings, key):
                message = f'"{key}" cannot change while the fleet runs. Revert it, or restart the fleet.'
                self._report_error([key], DiagnosticCode.INVALID_VALUE, message)
        return settings

    def _read_session_specs(self, section: str, definitions: Any) -> dict[str, SessionSpec]:
        if not isinstance(definitions or {}, dict):
            message = f'"{section}" must be a mapping of the form "name: {{...}}", not a list.'
            self._report_error([section], DiagnosticCode.INVALID_VALUE, message)
            return {}
        specs: dict[str, SessionSpec] = {}
        names_by_casefold: dict[str, str] = {}
        for name, definition in (definitions or {}).items():
            key_path = (section, name)
            message_prefix = f'{section.removesuffix("s")} "{name}"'
            if not _SESSION_NAME_PATTERN.fullmatch(name) or name.lower().startswith(INVITED_SESSION_PREFIX):
                message = (
                    f"{message_prefix} needs a name of up to 64 letters, digits, spaces, _ and -, "
                    f'that does not start with "{INVITED_SESSION_PREFIX}".'
                )
                self._report_error(key_path, DiagnosticCode.INVALID_VALUE, message)
            elif (other_name := names_by_casefold.setdefault(name.casefold(), name)) != name:
                message = f'{message_prefix} differs from "{other_name}" only in case: their directories may collide.'
                self._report_error(key_path, DiagnosticCode.DUPLICATE_NAME, message)
            elif not isinstance(definition, dict):
                message = f"{message_prefix} needs the form {{graph: monitor, source: ...}}."
                self._report_error(key_path, DiagnosticCode.INVALID_VALUE, message)
            elif spec := self._read_session_spec(definition, key_path, message_prefix):
                specs[name] = spec
        return specs

    def _read_session_spec(
        self, definition: dict[str, Any], key_path: tuple[str, str], message_prefix: str
    ) -> SessionSpec | None:
        section, name = key_path
        initial_diagnostic_count = len(self.diagnostics)
        values = self._substitute_variables(definition, key_path, message_prefix)
        options = self._validate_values(_SessionOptions, values, key_path, message_prefix)
        if options is None or len(self.diagnostics) > initial_diagnostic_count:
            return None
        params = {key: value.raw for key, value in values.items() if key not in _SessionOptions.model_fields}
        if section == "invitations":
            for key in params.keys() & {"source", "subject"}:
                message = f'{message_prefix} cannot set "{key}", which each invitation sets.'
                self._report_error((*key_path, key), DiagnosticCode.INVALID_VALUE, message)
            params["source"] = "browser"
        spec = SessionSpec(options.graph, params, options.machine, (options.rtsp_user, options.rtsp_password))
        if (
            self._running_config
            and (running_spec := getattr(self._running_config, section).get(name)) == spec
        ):
            return cast(SessionSpec, running_spec)
        if options.machine and not self._settings.ray:
            message = f'{message_prefix} names a machine, but the fleet has no "ray" address.'
            self._report_error((*key_path, "machine"), DiagnosticCode.INVALID_VALUE, message)
        try:
            graph = Graph.load(spec.graph)
            spec = replace(
                spec, parameter_names=tuple(graph.build_plan({}, allow_missing_parameters=True).param_help)
            )
            self._check_parameter_names(spec, definition, key_path, message_prefix)
            return (
                self._compile_spec(graph, spec) if len(self.diagnostics) == initial_diagnostic_count else None
            )
        except GraphError as error:
            diagnostics = [_to_session_diagnostic(diagnostic, values) for diagnostic in error.diagnostics]
        except HemiflowError as error:
            diagnostics = [
                Diagnostic.from_message(DiagnosticCode.LOAD_FAILED, str(error), key_path=["graph"])
            ]
        self._add_diagnostics(diagnostics, key_path, f"{message_prefix}:")
        return None

    def _check_parameter_names(
        self, spec: SessionSpec, definition: dict[str, Any], key_path: KeyPath, message_prefix: str
    ) -> None:
        for key, value in spec.params.items():
            if key in _RESERVED_PARAMETERS:
                message = f'{message_prefix} cannot set "{key}", which is the same for the whole fleet.'
                self._report_error((*key_path, key), DiagnosticCode.INVALID_VALUE, message)
            elif key not in spec.parameter_names and value is None:
                # The key is not quoted, since it may be a fragment of a password.
                message = f"{message_prefix} has a key with no value."
                hint = "Put quotes around text that contains a comma."
                self._report_error(key_path, DiagnosticCode.MISSING_VALUE, message, hint)
            elif key not in spec.parameter_names:
                hint = format_hint(key, [*_SessionOptions.model_fields, *spec.parameter_names])
                message = f'{message_prefix} sets "{key}", which its graph does not declare.'
                self._report_error((*key_path, key), DiagnosticCode.UNKNOWN_NAME, message, hint)
        for key in ("rtsp_user", "rtsp_password"):
            if key in definition and not definition[key]:
                message, hint = f'{message_prefix} has "{key}" with no value.', "Put quotes around the value."
                self._report_error((*key_path, key), DiagnosticCode.MISSING_VALUE, message, hint)
        if "out" not in spec.parameter_names:
            message = 'needs a graph with a parameter "out", so that each restart writes to a new directory.'
            self._report_error(
                (*key_path, "graph"), DiagnosticCode.INVALID_VALUE, f"{message_prefix} {message}"
            )

    def _compile_spec(self, graph: Graph, spec: SessionSpec) -> SessionSpec:
        """Compile `graph` with the parameters of `spec`, and return `spec` with the flags derived from the plan."""
        params = {**spec.params, "out": self._settings.out / "check"}
        # Another machine's files and cameras cannot be checked from here.
        is_remote_source = bool(spec.machine) and not spec.is_machine_independent
        if is_remote_source:
            params.pop("source", None)
        plan = graph.build_plan(params, allow_missing_parameters=is_remote_source)
        nodes = plan.nodes.values()
        return replace(
            spec,
            has_face_tracker=any(
                node.type_name == "face_tracker" and Frame in node.input_kinds for node in nodes
            ),
            has_subject_link=any(
                type(step.node) is CATALOG.resolve_node_type("browser") for step in plan.steps.values()
            ),
        )

    def _substitute_variables(
        self, definition: Mapping[str, Any], key_path: KeyPath, message_prefix: str
    ) -> dict[str, ResolvedValue]:
        values = {}
        for key, template in definition.items():
            try:
                values[key] = substitute_parameters(template, {})
            except UnsetVariableError as error:
                self._add_diagnostics(to_diagnostics(error), (*key_path, key), message_prefix)
            except SettingError:
                # The original message would quote the reference, which may be part of a password.
                message = 'can use only "${env:NAME}". Write "$${" for a literal "${".'
                self._report_error(
                    (*key_path, key), DiagnosticCode.INVALID_VALUE, f"{message_prefix} {message}"
                )
        return values

    def _validate_values(
        self, model: type[ModelT], values: Mapping[str, ResolvedValue], key_path: KeyPath, message_prefix: str
    ) -> ModelT | None:
        try:
            return model(**{key: value.raw for key, value in values.items() if value.raw is not None})
        except ValidationError as error:
            redacted_values = {
                key: ResolvedValue(value.raw, "***") if "password" in key else value
                for key, value in values.items()
            }
            self._add_diagnostics(translate_setting_errors(error, redacted_values), key_path, message_prefix)
            return None

    def _check_unknown_keys(
        self, provided_values: Mapping[str, Any], known_keys: Collection[str], key_path: KeyPath
    ) -> None:
        for key in provided_values:
            if key not in known_keys:
                message, hint = f'a fleet has no setting "{key}".', format_hint(key, known_keys)
                self._report_error((*key_path, key), DiagnosticCode.UNKNOWN_NAME, message, hint)

    def _report_error(
        self, key_path: Sequence[str | int], code: DiagnosticCode, message: str, hint: str = ""
    ) -> None:
        self.diagnostics.append(self._document.create_diagnostic(key_path, code, message, hint))

    def _add_diagnostics(self, diagnostics: Iterable[Diagnostic], parent_path: KeyPath, prefix: str) -> None:
        """Record `diagnostics`, whose key paths are relative to `parent_path`, with `prefix` before each message."""
        for diagnostic in diagnostics:
            self.diagnostics.append(
                self._document.locate_diagnostic(diagnostic.with_prefix(prefix), parent_path)
            )


def _to_session_diagnostic(diagnostic: Diagnostic, session_keys: Collection[str]) -> Diagnostic:
    """Convert a graph's `diagnostic` to one whose key path is the session's key that caused it, if any."""
    if diagnostic.code is DiagnosticCode.MISSING_PARAMETER and diagnostic.parameters:
        diagnostic = replace(
            diagnostic, message=format_missing_parameter(diagnostic.parameters[0], is_yaml=True)
        )
    # A location in a builtin graph is of no use to the user, unlike one in their own file.
    is_builtin = diagnostic.file in [f"{name}.yaml" for name in CATALOG.list_graph_names()]
    message = diagnostic.message if is_builtin else str(replace(diagnostic, hint=""))
    key_path = [name for name in diagnostic.parameters if name in session_keys][:1]
    return Diagnostic.from_message(diagnostic.code, message, diagnostic.hint, key_path)
