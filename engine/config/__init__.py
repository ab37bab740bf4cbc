"""Parsing and validation of YAML documents, parameters and setting values."""
