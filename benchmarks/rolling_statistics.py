"""Times six rolling statistics of 84 channels, computed after every sample, in microseconds per sample."""

import time

import numpy as np
from harness import measure_command, prepare_peer_command

from hemiflow import Signal, Stream
from hemiflow.nodes.windows import RollingWindowNode

SAMPLE_COUNT = 7200


def time_rolling_node(window_length, missing_fraction):
    """Return the microseconds per sample of the `rolling` node, including channel selection and output layout.

    The window holds `window_length` samples, and `missing_fraction` of the values are NaN.
    """
    rng = np.random.default_rng(0)
    samples = rng.normal(size=(window_length + SAMPLE_COUNT, 84))
    samples[rng.random(samples.shape) < missing_fraction] = np.nan
    signals = [Signal(index / 30, sample) for index, sample in enumerate(samples)]
    node = RollingWindowNode(window=f"{window_length} samples", stats="mean,std,max,rms,skewness,kurtosis")
    node.connect(Stream.of_signals(f"channel{index}" for index in range(84)))
    for signal in signals[:window_length]:
        node.process(signal)
    start_time = time.perf_counter()
    for signal in signals[window_length:]:
        node.process(signal)
    return (time.perf_counter() - start_time) * 1e6 / SAMPLE_COUNT


print(
    "| Samples | hemiflow | With 5% missing | NumPy recomputation | River (4 of the 6) | Speedup over best |"
)
print("|--:|--:|--:|--:|--:|--:|")
for window_length in (150, 1800):
    complete_us, incomplete_us = (
        min(time_rolling_node(window_length, missing_fraction) for _ in range(3))
        for missing_fraction in (0, 0.05)
    )
    numpy_us, river_us = map(
        float,
        measure_command(
            [*prepare_peer_command("streams", "rolling_peers.py"), window_length, SAMPLE_COUNT]
        ).stdout.split(),
    )
    speedup = min(numpy_us, river_us) / complete_us
    print(
        f"| {window_length} | {complete_us:.1f} | {incomplete_us:.1f} "
        f"| {numpy_us:.1f} | {river_us:.1f} | {speedup:.1f}x |"
    )
