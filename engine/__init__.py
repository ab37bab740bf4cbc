"""The dataflow engine: graph compiler, node contract, runtime and windowing. Independent of faces and codecs."""
