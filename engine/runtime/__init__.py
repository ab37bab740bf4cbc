"""Executes a `Plan`: source threads, passes, load shedding and the run manifest."""
