"""Writes a function's export, its inputs and JAX's results, for `meshrun run --expect`."""

import argparse
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np


def median_seconds(call: Callable[[], Any]) -> float:
    seconds = []
    for _ in range(21):
        start = time.perf_counter()
        jax.block_until_ready(call())
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds)


def export(function: Callable[..., Any], *arguments: Any) -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("stem", type=Path, help="writes STEM.jaxexport, .in.npz and .out.npz")
    stem = parser.parse_args().stem
    stem.parent.mkdir(parents=True, exist_ok=True)

    # An export cannot hold a library's own tree types unless they are registered. Leaves need none.
    inputs, tree = jax.tree.flatten(jax.device_put(arguments))
    flat = jax.jit(lambda *leaves: jax.tree.leaves(function(*jax.tree.unflatten(tree, leaves))))
    exported = jax.export.export(flat, platforms=["cpu"])(*inputs)
    Path(f"{stem}.jaxexport").write_bytes(exported.serialize())

    lowered = flat.lower(*inputs)
    start = time.perf_counter()
    compiled = lowered.compile()
    compile_seconds = time.perf_counter() - start
    np.savez(f"{stem}.in.npz", *inputs)
    np.savez(f"{stem}.out.npz", *compiled(*inputs))
    call_seconds = median_seconds(lambda: compiled(*inputs))
    print(f"XLA compiles it in {compile_seconds:.2f} s and runs it in {call_seconds * 1e6:.0f} us.")
    print(f"meshrun run {stem}.jaxexport {stem}.in.npz --expect {stem}.out.npz")
