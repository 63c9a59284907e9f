"""What profiling costs: while nothing records, and while a profile does."""

import statistics
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import permutations
from pathlib import Path
from typing import Any

import jax

from bench.cases import MESHRUN, SUITE, CaseError
from bench.section import Figures, Section, format_time, measure_each, print_row
from bench.timing import Settings

PREFIX = "profile_"
SMALL = ["controller", "scalar_while_walk", "kalman", "lstm"]
LARGE = ["heat", "gaussian_process", "gpt_decode", "gpt_prefill", "gpt_train_step", "resnet18"]
TURN_SECONDS = 0.002
ORDERS = list(permutations(range(3)))

Side = tuple[Any, Callable[[], AbstractContextManager[Any]]]


def time_turn(side: Side, arguments: Sequence[Any]) -> float:
    """The mean microseconds of a call. Starting and stopping the profile are left out."""
    executable, surround = side
    count = 0
    with surround():
        start = now = time.perf_counter()
        while now < start + TURN_SECONDS:
            executable(*arguments)
            count += 1
            now = time.perf_counter()
    return (now - start) / count * 1e6


def measure_case(name: str, settings: Settings) -> dict[str, Any]:
    import meshrun

    function, on_host = SUITE[name.removeprefix(PREFIX)]()
    program = jax.export.export(jax.jit(function))(*on_host).serialize()
    arguments = [meshrun.device_put(argument) for argument in on_host]
    bare = meshrun.compile(program, overrides={"omit_probes": True})
    ordinary = meshrun.compile(program)
    with meshrun.profile() as profile:
        ordinary(*arguments)
    if not profile.lines:
        raise CaseError("its profile is empty")
    bare(*arguments)

    # Short turns in a changing order, and ratios within a round, cancel the machine's drift.
    sides: list[Side] = [(bare, nullcontext), (ordinary, nullcontext), (ordinary, meshrun.profile)]
    rounds: list[dict[int, float]] = []
    end = time.perf_counter() + settings.seconds * settings.rounds
    while time.perf_counter() < end or len(rounds) < 2 * len(ORDERS):
        order = ORDERS[len(rounds) % len(ORDERS)]
        rounds.append({side: time_turn(sides[side], arguments) for side in order})
    call = statistics.median(times[0] for times in rounds)
    off, on = (statistics.median(times[i] / times[0] for times in rounds) - 1 for i in (1, 2))
    events = len(profile.events)
    print_row(
        name.removeprefix(PREFIX), format_time(call), str(events), f"{off:+.1%}", f"{on:+.1%}"
    )
    return {"microseconds": call, "events": events, "off": off, "on": on}


def measure(names: Sequence[str], settings: Settings) -> Figures:
    sys.path.insert(0, str(Path(MESHRUN).parent / "python"))
    print_row("", "call without", "events", "cost when", "cost when")
    print_row("", "probes", "of a call", "off", "on")
    return measure_each(names, lambda name, _: measure_case(name, settings))


SECTIONS = [Section("profiling", [PREFIX + name for name in SMALL + LARGE], measure)]
