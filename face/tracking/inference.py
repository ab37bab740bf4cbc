"""Inference on LiteRT, and extraction of subgraphs from TFLite models.

A subgraph is extracted by backward reachability from its output tensors, and cached on disk with a checksum.
"""

import hashlib
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter
from numpy.typing import NDArray

from hemiflow.engine.files import write_atomically
from hemiflow.face.tracking.model_files import get_cache_directory
from hemiflow.media.color import Pixels

Float32Array = NDArray[np.float32]


class InferenceSession:
    """An interpreter for a model with one input. It uses one thread, so concurrent streams share the CPU fairly."""

    def __init__(self, model: Path | bytes, input_shape: tuple[int, ...] | None = None) -> None:
        """Load `model`, a TFLite file or its content, and resize its input to `input_shape` if that is provided."""
        model_argument = {"model_path": str(model)} if isinstance(model, Path) else {"model_content": model}
        self._interpreter = Interpreter(**model_argument, num_threads=1)
        (input_details,) = self._interpreter.get_input_details()
        self.input_shape = input_shape or tuple(input_details["shape"].tolist())
        self._interpreter.resize_tensor_input(input_details["index"], self.input_shape)
        _allocate_tensors(self._interpreter)
        self._get_input_buffer = self._interpreter.tensor(input_details["index"])
        self._output_indices = [output["index"] for output in self._interpreter.get_output_details()]

    def run_inference(self, input_values: NDArray[np.generic]) -> list[Float32Array]:
        """Return the model's output tensors for `input_values`, which are broadcast to `input_shape`."""
        self._get_input_buffer()[...] = input_values
        return self._invoke_interpreter()

    def run_on_image(self, pixels: Pixels, black_level: float = 0.0) -> list[Float32Array]:
        """Return the model's output tensors for `pixels`, rescaled from [0, 255] to [`black_level`, 1]."""
        np.multiply(pixels, np.float32((1 - black_level) / 255), out=self._get_input_buffer())
        if black_level:
            self._get_input_buffer()[...] += np.float32(black_level)
        return self._invoke_interpreter()

    def _invoke_interpreter(self) -> list[Float32Array]:
        self._interpreter.invoke()
        return [self._interpreter.get_tensor(index) for index in self._output_indices]


def extract_subgraph(model: bytes, input_index: int, output_indices: Sequence[int]) -> Path | bytes:
    """Return the subgraph of `model` from the tensor `input_index` to the tensors `output_indices`, as a model.

    The result is the path of a cache file, or the content if the cache is not writable. It is cached because
    extraction is slow, and because sessions that memory-map the same file share its pages.
    """
    cache_key = "-".join(map(str, (hashlib.sha256(model).hexdigest()[:16], input_index, *output_indices)))
    cache_path = get_cache_directory() / "parts" / f"{cache_key}.tflite"
    with suppress(OSError):
        cached_content = memoryview(cache_path.read_bytes())
        if hashlib.sha256(cached_content[:-32]).digest() == cached_content[-32:]:
            return cache_path
    subgraph = _build_subgraph(model, input_index, output_indices)
    try:
        write_atomically(cache_path, subgraph + hashlib.sha256(subgraph).digest())
    except OSError:  # A read-only cache directory only costs time and memory.
        return subgraph
    return cache_path


def _build_subgraph(model: bytes, input_index: int, output_indices: Sequence[int]) -> bytes:
    import flatbuffers
    from ai_edge_litert import schema_py_generated as schema

    parsed_model = schema.ModelT.InitFromPackedBuf(model, 0)
    graph = parsed_model.subgraphs[0]
    required_indices, operators = set(output_indices), []
    for operator in reversed(graph.operators):
        if operator.outputs[0] in required_indices - {input_index}:
            operators.append(operator)
            required_indices.update(operator.inputs)
    # LiteRT allocates a record for every tensor, so the unused ones are removed and the others renumbered.
    retained_indices = sorted(required_indices.union(*(operator.outputs for operator in operators)) - {-1})
    index_map = {old_index: new_index for new_index, old_index in enumerate(retained_indices)} | {-1: -1}
    graph.operators, graph.inputs, graph.outputs = operators[::-1], [input_index], output_indices
    graph.tensors = [graph.tensors[index] for index in retained_indices]
    for node in (graph, *operators):
        node.inputs, node.outputs = (
            [index_map[index] for index in tensor_indices] for tensor_indices in (node.inputs, node.outputs)
        )
    used_buffer_indices = {tensor.buffer for tensor in graph.tensors}
    parsed_model.buffers = [
        buffer if index in used_buffer_indices else schema.BufferT()
        for index, buffer in enumerate(parsed_model.buffers)
    ]
    parsed_model.metadata = parsed_model.metadataBuffer = parsed_model.signatureDefs = None
    builder = flatbuffers.Builder()
    builder.Finish(parsed_model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())


_has_allocated_tensors = False


def _allocate_tensors(interpreter: Interpreter) -> None:
    """Allocate the tensors of `interpreter`, hiding the message that LiteRT logs for its first delegate.

    LiteRT writes it to the C library's stderr, and has no option to disable it.
    """
    global _has_allocated_tensors
    if _has_allocated_tensors:
        interpreter.allocate_tensors()
        return
    _has_allocated_tensors = True
    with _suppress_stderr():
        interpreter.allocate_tensors()


@contextmanager
def _suppress_stderr() -> Iterator[None]:
    stderr_fd, null_fd = os.dup(2), os.open(os.devnull, os.O_WRONLY)
    os.dup2(null_fd, 2)
    try:
        yield
    finally:
        os.dup2(stderr_fd, 2)
        os.close(stderr_fd)
        os.close(null_fd)
