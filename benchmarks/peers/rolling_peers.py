"""Prints the microseconds per sample of rolling statistics of 84 channels, by NumPy recomputation and by River.

usage: rolling_peers.py WINDOW_LENGTH SAMPLE_COUNT
"""

import sys
import time

import numpy as np
from river import stats, utils

window_length, sample_count = map(int, sys.argv[1:])
samples = np.random.default_rng(0).normal(size=(window_length + sample_count, 84))


def time_numpy():
    """Return the seconds taken to recompute six statistics over the window after every sample."""
    ring_buffer = samples[:window_length].copy()
    start_time = time.perf_counter()
    for index, sample in enumerate(samples[window_length:]):
        ring_buffer[index % window_length] = sample
        mean = ring_buffer.mean(axis=0)
        centered = ring_buffer - mean
        squared = centered * centered
        variance = squared.mean(axis=0)
        std = np.sqrt(variance)
        skewness = np.einsum("ij,ij->j", squared, centered) / (window_length * variance * std)
        kurtosis = np.einsum("ij,ij->j", squared, squared) / (window_length * variance * variance) - 3
        _ = mean, std, ring_buffer.max(axis=0), np.sqrt(variance + mean * mean), skewness, kurtosis
    return time.perf_counter() - start_time


def time_river():
    """Return the seconds that River takes for four statistics: it has no rolling skewness or kurtosis."""
    channel_statistics = [
        (utils.Rolling(stats.Var(ddof=0), window_size=window_length), stats.RollingMax(window_length))
        for _ in range(84)
    ]
    for index, sample in enumerate(samples.tolist()):
        if index == window_length:
            start_time = time.perf_counter()
        for value, (rolling_variance, rolling_max) in zip(sample, channel_statistics, strict=True):
            rolling_variance.update(value)
            rolling_max.update(value)
            mean, variance = rolling_variance.mean.get(), abs(rolling_variance.get())
            _ = mean, variance**0.5, rolling_max.get(), (variance + mean * mean) ** 0.5
    return time.perf_counter() - start_time


print(
    *(
        min(time_baseline() for _ in range(3)) * 1e6 / sample_count
        for time_baseline in (time_numpy, time_river)
    )
)
