import pytest


@pytest.fixture(scope="session")
def collect_key_paths():
    """Return the path of every key in nested dicts and lists. Keys in `wildcards` become "*"."""

    def collect(value, wildcards=(), prefix=""):
        paths = set()
        if isinstance(value, dict):
            for key, child in value.items():
                path = f"{prefix}/{'*' if key in wildcards else key}"
                paths |= {path} | collect(child, wildcards, path)
        elif isinstance(value, list):
            for child in value:
                paths |= collect(child, wildcards, prefix)
        return paths

    return collect
