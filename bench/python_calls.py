"""The cost of a call from Python: meshrun.jit against jax.jit."""

import statistics
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np

from bench.cases import MESHRUN, CaseError, describe_difference
from bench.section import Figures, Section, format_time, measure_each, print_row
from bench.timing import Settings, wait_until_idle
from bench.workloads import WORKLOADS

BATCH = 20  # Calls between readings of the clock.
Built = tuple[Callable[..., Any], tuple[Any, ...]]


def build_tree(function: Callable[[Any], Any]) -> Built:
    leaves = np.random.default_rng(0).standard_normal((100, 2, 8), np.float32)
    return function, ({f"layer{i}": {"w": w, "b": b} for i, (w, b) in enumerate(leaves)},)


CASES: dict[str, Callable[[], Built]] = {
    "jit_controller": WORKLOADS["controller"],
    "jit_200_leaves_in": lambda: build_tree(lambda tree: [sum(jax.tree.leaves(tree))]),
    "jit_200_leaves_in_out": lambda: build_tree(lambda tree: jax.tree.map(lambda x: x + 1, tree)),
}


def time_calls(function: Callable[..., Any], arguments: Any, seconds: float) -> float:
    """The median microseconds of a call, waiting for one of its results."""
    key = next(iter(first)) if isinstance(first := function(*arguments), dict) else None
    wait_until_idle()
    times: list[float] = []
    end = time.perf_counter() + seconds
    while (start := time.perf_counter()) < end or not times:
        for _ in range(BATCH):
            results = function(*arguments)
            (results[key]["w"] if key else results[0]).block_until_ready()
        times.append(time.perf_counter() - start)
    return statistics.median(times) / BATCH * 1e6


def measure_case(name: str, settings: Settings) -> dict[str, Any]:
    import meshrun

    function, on_host = CASES[name]()
    in_jax = jax.device_put(on_host)
    ours, theirs = meshrun.jit(function), jax.jit(function)
    expected = jax.tree.leaves(theirs(*in_jax))
    sides: dict[str, tuple[Callable[..., Any], Any]] = {
        "meshrun": (ours, jax.tree.map(meshrun.device_put, on_host)),
        "numpy": (ours, on_host),
        "jax": (ours, in_jax),
        "jax.jit": (theirs, in_jax),
    }
    for side, arguments in sides.values():
        for actual, wanted in zip(jax.tree.leaves(side(*arguments)), expected, strict=True):
            if difference := describe_difference(np.asarray(actual), np.asarray(wanted)):
                raise CaseError(f"a result {difference}")
    rounds = [
        {kind: time_calls(*side, settings.seconds) for kind, side in sides.items()}
        for _ in range(settings.rounds)
    ]
    times = {kind: min(turn[kind] for turn in rounds) for kind in sides}
    ratio = max(times["meshrun"], times["numpy"], times["jax"]) / times["jax.jit"]
    print_row(name, *map(format_time, times.values()), f"{ratio:.2f}")
    return {"microseconds": times, "ratio": ratio}


def measure(names: Sequence[str], settings: Settings) -> Figures:
    sys.path.insert(0, str(Path(MESHRUN).parent / "python"))
    print_row("", "meshrun.jit", "", "", "jax.jit", "slowest")
    print_row("arrays of", "meshrun", "NumPy", "JAX", "JAX", "over jax.jit")
    return measure_each(names, lambda name, _: measure_case(name, settings))


SECTIONS = [Section("python", list(CASES), measure)]
