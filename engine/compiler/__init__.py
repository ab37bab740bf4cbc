"""Compiles a graph document into a `Plan` of connected nodes."""
