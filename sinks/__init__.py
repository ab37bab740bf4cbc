"""Nodes that write or serve results."""
