"""A rendered subject with a configurable weakness and exact ground-truth measures."""
