"""The first call of eager ops, which compiles each, with meshrun and with XLA as JAX's back end."""

import os
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from bench.cases import MESHRUN
from bench.section import Figures, Section, format_time, print_row
from bench.timing import Settings

OPS: list[Callable[[Any], Any]] = [
    *(jnp.tanh, jnp.exp, jnp.negative, jnp.sum, jnp.argmax, jnp.transpose, jnp.sort, jnp.cumsum),
    lambda x: x + x,
    lambda x: x @ x.T,
    lambda x: x[1:, ::2],
    lambda x: x.astype(jnp.int32),
    lambda x: jnp.concatenate([x, x]),
]


def time_first_call(op: Callable[[Any], Any], host: np.ndarray, platform: str) -> float:
    device = jax.devices(platform)[0]
    with jax.default_device(device):
        x = jax.block_until_ready(jax.device_put(host, device))
        start = time.perf_counter()
        jax.block_until_ready(op(x))
        return (time.perf_counter() - start) * 1e6


def measure_eager(names: Sequence[str], settings: Settings) -> Figures:
    os.environ["MESHRUN_PLUGIN"] = str(MESHRUN.with_name("libmeshrun_pjrt.so"))
    sys.path.append(str(Path(__file__).parents[1] / "python"))
    import meshrun_jax

    jax.config.update("jax_platforms", "meshrun,cpu")
    meshrun_jax.initialize()
    times: dict[str, list[float]] = {"meshrun": [], "cpu": []}
    for turn in range(settings.rounds):
        for number, op in enumerate(OPS):
            # A shape of its own for each side keeps one from using what JAX traced for the other.
            for side, platform in enumerate(times):
                host = np.ones((8 + 24 * turn + side, 16 + number), np.float32)
                times[platform].append(time_first_call(op, host, platform))
    ours, xla = (statistics.median(each) for each in times.values())
    print_row("", "meshrun", "XLA", "time")
    print_row("median first call", format_time(ours), format_time(xla), f"{ours / xla:.2f}")
    return {names[0]: {"meshrun_us": ours, "xla_us": xla}}


SECTIONS = [Section("eager", ["eager"], measure_eager)]
