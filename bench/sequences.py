"""The section that times sorts, prefix sums, FFTs and filters against NumPy and SciPy."""

import math
import os
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import scipy.fft
import scipy.ndimage
import scipy.signal

from bench.cases import check_results, export_case, run_case
from bench.section import Figures, Section, format_time, measure_each, print_row
from bench.timing import LEAST_CALLS, Settings, time_meshrun

Function = Callable[[Any], Any]

# The calls are short and the cases many.
SHARE_OF_SECONDS = 0.1


@dataclass(frozen=True)
class Operation:
    name: str
    dtype: str
    shape: tuple[int, ...]
    in_jax: Function
    peers: Sequence[Function]  # The fastest counts.


def transform(name: str, dtype: str, *shape: int) -> Operation:
    in_scipy = partial(getattr(scipy.fft, name), workers=len(os.sched_getaffinity(0)))
    return Operation(name, dtype, shape, getattr(jnp.fft, name), [in_scipy, getattr(np.fft, name)])


def along_rows(name: str, dtype: str, *shape: int) -> Operation:
    in_jax, in_numpy = (partial(getattr(module, name), axis=-1) for module in (jnp, np))
    return Operation(name, dtype, shape, in_jax, [in_numpy])


def top_k(k: int, *shape: int) -> Operation:
    in_numpy = partial(np.argpartition, kth=-k)
    return Operation(f"top{k}", "f32", shape, partial(jax.lax.top_k, k=k), [in_numpy])


def convolve(width: int, dtype: str, *shape: int) -> Operation:
    window = make_operand(dtype, (width,) * len(shape))
    peers = [
        lambda x: scipy.ndimage.convolve(x, window, mode="constant"),
        lambda x: scipy.signal.convolve(x, window, "same"),
        lambda x: scipy.signal.oaconvolve(x, window, "same"),
    ]

    def in_jax(x: jax.Array) -> jax.Array:
        return jax.scipy.signal.convolve(x, jnp.asarray(window), "same")

    return Operation(f"filter{width}", dtype, shape, in_jax, peers)


def make_operand(dtype: str, shape: tuple[int, ...]) -> np.ndarray:
    real, imaginary = np.random.default_rng(0).normal(size=(2, *shape))
    values: np.ndarray = real + 1j * imaginary if dtype[0] == "c" else real
    return values.astype(f"{dtype[0]}{int(dtype[1:]) // 8}")


OPERATIONS = {
    f"{operation.name}_{operation.dtype}_{'x'.join(map(str, operation.shape))}": operation
    for operation in [
        along_rows("sort", "f32", 1_000_000),
        along_rows("sort", "f64", 200_000),
        along_rows("sort", "f32", 1000),
        along_rows("sort", "f32", 8, 50_257),
        along_rows("sort", "f32", 50_000, 9),
        along_rows("argsort", "f32", 200_000),
        along_rows("argsort", "f64", 200_000),
        along_rows("argsort", "f32", 1000, 256),
        top_k(40, 8, 50_257),
        along_rows("cumsum", "f32", 1_000_000),
        along_rows("cumsum", "f64", 1000, 200),
        transform("fft", "c64", 4096),
        transform("fft", "c64", 1 << 20),
        transform("fft", "c128", 10_007),
        transform("fft", "c64", 256, 1024),
        transform("rfft", "f32", 1 << 18),
        transform("rfft", "f32", 1000, 400),
        transform("rfft2", "f64", 256, 256),
        transform("fft2", "c64", 1024, 1024),
        transform("fftn", "c128", 60, 64, 80),
        convolve(63, "f32", 1_000_000),
        convolve(1023, "f32", 200_000),
        convolve(3, "f32", 1024, 1024),
        convolve(15, "f64", 256, 256),
    ]
}


def time_peer(peer: Function, operand: np.ndarray, seconds: float) -> float:
    times: list[float] = []
    while len(times) < LEAST_CALLS or sum(times) < seconds:
        start = time.perf_counter()
        peer(operand)
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1e6


def measure_sequences(names: Sequence[str], settings: Settings) -> Figures:
    settings = replace(settings, seconds=settings.seconds * SHARE_OF_SECONDS)

    def measure(name: str, folder: Path) -> dict[str, Any]:
        operation = OPERATIONS[name]
        operand = make_operand(operation.dtype, operation.shape)
        case = export_case(jax.jit(operation.in_jax), [operand], folder)
        check_results(case, run_case(case))
        peer = min(operation.peers, key=lambda peer: time_peer(peer, operand, 0))
        ours = theirs = math.inf
        for _ in range(settings.rounds):
            ours = min(ours, time_meshrun(case, settings).median_us)
            theirs = min(theirs, time_peer(peer, operand, settings.seconds))
        print_row(name, format_time(ours), format_time(theirs), f"{theirs / ours:.2f}")
        return {"meshrun_us": ours, "peer_us": theirs, "run": theirs / ours}

    print_row("", "meshrun", "NumPy, SciPy", "speed")
    return measure_each(names, measure)


SECTIONS = [Section("sequences", list(OPERATIONS), measure_sequences)]
