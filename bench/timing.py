"""Times one case under meshrun and under XLA, by the method of docs/speed.md."""

import json
import time
from dataclasses import astuple, dataclass
from typing import Any

import jax
import numpy as np

from bench.cases import MESHRUN, Case, call

LEAST_CALLS = 3


@dataclass(frozen=True)
class Settings:
    threads: int
    rounds: int
    seconds: float  # Of calls, for each side in each round.


@dataclass(frozen=True)
class Timing:
    compile_ms: float
    median_us: float
    p999_us: float
    temporary_bytes: int
    planned_bytes: int  # Arguments, results and temporaries.


def wait_until_idle() -> None:
    """XLA's threads, and those of the BLAS under it, spin for a while after their last work."""
    for _ in range(100):
        start = time.process_time()
        time.sleep(0.02)
        if time.process_time() - start < 0.001:
            return


def time_meshrun(case: Case, settings: Settings) -> Timing:
    wait_until_idle()
    flags = ["--json", "--seconds", str(settings.seconds), "--threads", str(settings.threads)]
    report = json.loads(call(MESHRUN, "bench", case.program, case.inputs, *flags, *case.flags))
    times = report["compile_ms"], report["median_us"], report["p999_us"]
    return Timing(*times, report["memory"]["temporary_bytes"], report["memory"]["peak_bytes"])


def compile_with_xla(case: Case) -> tuple[Any, float]:
    """Returns the executable and the seconds that it took, without tracing and lowering."""
    jax.clear_caches()
    lowered = case.function.lower(*case.arguments)
    start = time.perf_counter()
    compiled = lowered.compile()
    return compiled, time.perf_counter() - start


def planned_by_xla(compiled: Any) -> tuple[int, int]:
    """Returns the bytes of the temporaries, and of all that a call needs."""
    memory = compiled.memory_analysis()
    passed = memory.argument_size_in_bytes + memory.output_size_in_bytes
    temporary = memory.temp_size_in_bytes
    return temporary, temporary + passed - memory.alias_size_in_bytes


def time_xla(case: Case, settings: Settings) -> Timing:
    compiled, compile_seconds = compile_with_xla(case)
    arguments = tuple(case.arguments)
    # The results of one computation become ready together, so waiting for one is enough, and is
    # the least work in Python.
    is_flat = isinstance(jax.block_until_ready(compiled(*arguments)), list | tuple)
    times: list[float] = []
    end = time.perf_counter() + settings.seconds
    while time.perf_counter() < end or len(times) < LEAST_CALLS:
        start = time.perf_counter()
        results = compiled(*arguments)
        (results[-1] if is_flat else results).block_until_ready()
        times.append(time.perf_counter() - start)
        jax.block_until_ready(results)
        del results
    median, p999 = np.quantile(times, [0.5, 0.999], method="higher") * 1e6
    return Timing(compile_seconds * 1e3, float(median), float(p999), *planned_by_xla(compiled))


def best(rounds: list[Timing]) -> Timing:
    return Timing(*map(min, zip(*map(astuple, rounds), strict=True)))


def time_in_turn(case: Case, settings: Settings) -> tuple[Timing, Timing]:
    """Returns meshrun's best figures over the rounds, and XLA's."""
    ours, theirs = [], []
    for _ in range(settings.rounds):
        ours.append(time_meshrun(case, settings))
        theirs.append(time_xla(case, settings))
    return best(ours), best(theirs)
