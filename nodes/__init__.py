"""The builtin processing nodes, which transform frames, faces, signals and events between sources and sinks."""
