"""Checks sorts, prefix sums and FFTs against XLA, and times them beside XLA, NumPy and SciPy.

python bench/kernels/sequences.py [FILTER]
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import scipy.fft

MESHRUN = os.environ.get("MESHRUN", "build/meshrun")
SECONDS = 0.1

Function = Callable[[Any], Any]


@dataclass
class Case:
    name: str
    dtype: str
    shape: tuple[int, ...]
    in_jax: Function
    in_numpy: Function


def transform(name: str, dtype: str, *shape: int) -> Case:
    in_scipy = partial(getattr(scipy.fft, name), workers=-1)
    return Case(name, dtype, shape, getattr(jnp.fft, name), in_scipy)


def along_rows(name: str, dtype: str, *shape: int) -> Case:
    return Case(
        name,
        dtype,
        shape,
        partial(getattr(jnp, name), axis=-1),
        partial(getattr(np, name), axis=-1),
    )


def top_k(k: int, *shape: int) -> Case:
    return Case(
        f"top_{k}",
        "float32",
        shape,
        lambda x: jax.lax.top_k(x, k),
        lambda x: np.argpartition(x, -k),
    )


CASES = [
    along_rows("sort", "float32", 1_000_000),
    along_rows("sort", "float64", 200_000),
    along_rows("sort", "float32", 8, 50_257),
    along_rows("sort", "float32", 50_000, 9),
    along_rows("argsort", "float32", 200_000),
    along_rows("argsort", "float64", 200_000),
    along_rows("argsort", "float32", 1000, 256),
    top_k(40, 8, 50_257),
    top_k(2, 4096, 64),
    along_rows("cumsum", "float32", 1_000_000),
    along_rows("cumsum", "float64", 1000, 200),
    transform("fft", "complex64", 4096),
    transform("fft", "complex64", 1 << 20),
    transform("fft", "complex128", 10_007),
    transform("fft", "complex64", 256, 1000),
    transform("rfft", "float32", 1 << 18),
    transform("rfft", "float32", 1000, 400),
    transform("rfft2", "float64", 256, 256),
    transform("fft2", "complex64", 1024, 1024),
    transform("fftn", "complex128", 60, 64, 80),
]


def best_microseconds(run: Callable[[], object]) -> float:
    times: list[float] = []
    while len(times) < 2 or sum(times) < SECONDS:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return min(times) * 1e6


def make_operand(case: Case) -> Any:
    real, imaginary = np.random.default_rng(0).normal(size=(2, *case.shape))
    return (real + 1j * imaginary if "complex" in case.dtype else real).astype(case.dtype)


def check_and_time(function: Any, operand: Any, folder: Path) -> float:
    program, source, result = folder / "program", folder / "in.npy", folder / "out.npz"
    program.write_text(function.lower(operand).as_text())
    np.save(source, operand)
    subprocess.run([MESHRUN, "run", program, source, "-o", result], check=True)
    with np.load(result) as found:
        for i, expected in enumerate(jax.tree.leaves(function(operand))):
            ulp = np.finfo(expected.dtype).eps if expected.dtype.kind in "fc" else 0
            tolerance = 16 * ulp * np.abs(expected).max()
            np.testing.assert_allclose(found[f"arr_{i}"], expected, rtol=0, atol=tolerance)
    command = [
        MESHRUN,
        "bench",
        str(program),
        str(source),
        f"--seconds={SECONDS}",
        "--json",
    ]
    return float(json.loads(subprocess.check_output(command))["min_us"])


def report(case: Case, title: str, folder: Path) -> None:
    operand = make_operand(case)
    function = jax.jit(case.in_jax)
    ours = check_and_time(function, operand, folder)
    on_device = jax.device_put(operand)
    xla = best_microseconds(lambda: jax.tree.leaves(function(on_device))[0].block_until_ready())
    numpy = best_microseconds(lambda: case.in_numpy(operand))
    print(f"| {title} | {ours:.0f} | {xla / ours:.1f} | {numpy / ours:.1f} |", flush=True)


def main() -> None:
    jax.config.update("jax_enable_x64", True)
    print("| case | meshrun, µs | times XLA | times NumPy or SciPy |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for case in CASES:
            title = f"{case.name} {case.dtype} {list(case.shape)}"
            if all(word in title for word in sys.argv[1:]):
                report(case, title, Path(folder))


if __name__ == "__main__":
    main()
