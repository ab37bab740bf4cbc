"""Resolves node types and graphs by name: builtin ones, installed plugins and the user's files."""

import importlib
import importlib.util
import inspect
import sys
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from hemiflow.engine.compiler.function_node import create_function_node_type
from hemiflow.engine.config.document import Document, read_document
from hemiflow.engine.config.settings import expand_user_path
from hemiflow.engine.errors import (
    InputError,
    SettingError,
    find_closest_match,
    format_exception,
    format_hint,
    format_hint_suffix,
)
from hemiflow.engine.node import Node

ENTRY_POINT_GROUP = "hemiflow.nodes"


@dataclass(frozen=True)
class Catalog:
    """The registry of node types and graphs.

    Attributes:
        builtin_nodes: Maps each type name to `module:Class`. A module is imported only if a graph uses it.
        builtin_graph_directory: The directory of the builtin graphs' YAML files.
    """

    builtin_nodes: Mapping[str, str]
    builtin_graph_directory: Path

    def list_node_types(self) -> dict[str, str]:
        """Return `module:Class` by type name for builtin and plugin nodes. Builtin names take precedence."""
        from importlib.metadata import entry_points

        plugin_nodes = {
            entry_point.name: entry_point.value for entry_point in entry_points(group=ENTRY_POINT_GROUP)
        }
        return {**self.builtin_nodes, **plugin_nodes, **self.builtin_nodes}

    def resolve_node_type(self, type_spec: Any, directory: Path = Path()) -> type[Node]:
        """Return the node class for `type_spec`.

        Args:
            type_spec: A type name, a `module:name` string, a Node subclass or a function.
            directory: The directory that is searched for `module` before the installed packages.

        Raises:
            SettingError: If the type does not exist, cannot be imported, or is not usable as a node.
        """
        definition = (
            self._import_definition(type_spec, directory) if isinstance(type_spec, str) else type_spec
        )
        if isinstance(definition, type) and issubclass(definition, Node):
            return definition
        if inspect.isfunction(definition):
            try:
                return create_function_node_type(definition)
            except (NameError, TypeError, ValueError) as error:
                raise SettingError(f"cannot use the function {definition.__name__}: {error}.") from error
        raise SettingError(
            f'has type "{type_spec}", which is neither a subclass of hemiflow.Node nor a function.'
        )

    def list_graph_names(self) -> list[str]:
        """Return the sorted names of the builtin graphs."""
        return sorted(path.stem for path in self.builtin_graph_directory.glob("*.yaml"))

    def find_graph(self, name: str, directory: Path = Path()) -> Path:
        """Return the path of the builtin graph `name`, or else of the file `name` relative to `directory`.

        Raises:
            InputError: If neither exists.
        """
        if name in self.list_graph_names():
            return self.builtin_graph_directory / f"{name}.yaml"
        path = directory / expand_user_path(name)
        if not path.is_file():
            sibling_names = [
                str(Path(name).with_name(sibling.name)) for sibling in path.parent.glob("*.y*ml") if name
            ]
            raise InputError(
                f'There is no graph "{name}".{format_hint_suffix(name, [*self.list_graph_names(), *sibling_names])}'
            )
        return path

    def read_graph(self, name: str, directory: Path = Path()) -> Document:
        """Parse the graph that `find_graph(name, directory)` locates.

        Raises:
            InputError: If it does not exist or cannot be read.
            GraphError: If it is not valid YAML.
        """
        path = self.find_graph(name, directory)
        return (
            deepcopy(_read_builtin_graph(path))
            if path.parent == self.builtin_graph_directory
            else read_document(path)
        )

    def _import_definition(self, name: str, directory: Path) -> Any:
        target = name if ":" in name else self.builtin_nodes.get(name) or self.list_node_types().get(name)
        if target is None:
            type_names = self.list_node_types()
            if find_closest_match(name, type_names):
                hint = format_hint(name, type_names)
            else:
                example = ":".join(name.rsplit(".", 1)) if "." in name else f"my_nodes:{name}"
                hint = f'List the types with: hemiflow nodes. A custom type is FILE:NAME, as in "{example}".'
            raise SettingError(f'has type "{name}", which does not exist.', hint=hint)
        module_name, _, attribute = target.rpartition(":")
        module_name = module_name.removesuffix(".py")
        module_path = directory / f"{module_name.replace('.', '/')}.py"
        try:
            is_local_file = ":" in name and module_path.is_file()
            module = (
                _import_file(module_path.resolve()) if is_local_file else importlib.import_module(module_name)
            )
        except (Exception, SystemExit) as error:
            if isinstance(error, ModuleNotFoundError) and error.name == module_name:
                module_names = [path.stem for path in directory.glob("*.py")]
                reason = f"but {module_path} does not exist and no such package is installed."
                raise SettingError(
                    f'has type "{name}", {reason}', hint=format_hint(module_name, module_names)
                ) from None
            raise SettingError(
                f'has type "{name}", which cannot be loaded: {format_exception(error)}'
            ) from error
        if not hasattr(module, attribute):
            defined_names = [key for key, value in vars(module).items() if inspect.getmodule(value) is module]
            reason = f'but {module_name} has no "{attribute}".'
            raise SettingError(f'has type "{name}", {reason}', hint=format_hint(attribute, defined_names))
        return getattr(module, attribute)


@cache
def _read_builtin_graph(path: Path) -> Document:
    return read_document(path, path.name, "utf-8")


def _import_file(path: Path) -> ModuleType:
    # The module name includes a hash of the full path, so that two graphs can each have a nodes.py.
    name = f"{path.stem}_{abs(hash((path, path.stat().st_mtime_ns))):x}"
    if name not in sys.modules:
        module_spec = importlib.util.spec_from_file_location(name, path)
        assert module_spec and module_spec.loader
        if str(path.parent) not in sys.path:
            sys.path.append(str(path.parent))
        module = sys.modules[name] = importlib.util.module_from_spec(module_spec)
        try:
            module_spec.loader.exec_module(module)
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]
