"""Finds the source files on which a graph's features may depend, for the feature cache's key."""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

import hemiflow.engine


def list_source_files(node_classes: Iterable[type]) -> list[Path]:
    """Return, sorted, every source file of hemiflow and of the packages that define `node_classes`.

    A node may call any module of its package, so whole packages are listed, with their subpackages. For a node in
    a standalone file, its directory counts as its package. Base classes count too.
    """
    # In an editable install the subpackages are siblings of hemiflow's directory, and in a wheel its children.
    subpackage_parent = Path(hemiflow.engine.__file__).parents[1]
    package_directories = {Path(__file__).parents[1], *_iter_subpackages(subpackage_parent)}
    paths = {path for directory in package_directories for path in _iter_files(directory, (".py", ".yaml"))}
    for module_name in {base.__module__ for node_class in node_classes for base in node_class.__mro__}:
        top_level_name = module_name.partition(".")[0]
        if top_level_name != "hemiflow":
            # A namespace package has no file of its own, so the node's own module is looked up too.
            for name in {top_level_name, module_name}:
                if module_file := getattr(sys.modules.get(name), "__file__", None):
                    # No YAML here: a user's recipe may be in that directory, and must not invalidate the cache.
                    paths.update(_iter_files(Path(module_file).parent, (".py",)))
    return sorted(paths)


def _iter_subpackages(directory: Path) -> Iterator[Path]:
    return (path.parent for path in directory.glob("*/__init__.py"))


def _iter_files(directory: Path, suffixes: tuple[str, ...]) -> Iterator[Path]:
    """Recurse into packages only, since a user's directory may also hold data or a virtual environment."""
    for suffix in suffixes:
        yield from filter(Path.is_file, directory.glob(f"*{suffix}"))
    for subpackage in _iter_subpackages(directory):
        yield from _iter_files(subpackage, suffixes)
