"""The builtin graphs, as YAML files."""
