"""Source nodes, which read frames, faces, signals and commands into a graph."""
