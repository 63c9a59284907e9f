"""What profiling costs: while nothing records, and while a profile does."""

import random
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

import jax

from bench.cases import MESHRUN, SUITE, CaseError
from bench.section import Figures, Section, format_time, measure_each, print_row
from bench.timing import Settings

PREFIX = "profile_"
SMALL = ["controller", "scalar_while_walk", "lstm"]
LARGE = ["heat", "gaussian_process", "gpt_decode", "gpt_prefill", "gpt_train_step", "resnet18"]
TURN_SECONDS = 0.002
LEAST_TURNS = 9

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


def time_sides(sides: list[Side], arguments: Sequence[Any], settings: Settings) -> list[float]:
    """Each side's mean over the quickest third of its turns, which come in a shuffled order."""
    turns: list[list[float]] = [[] for _ in sides]
    shuffler = random.Random(0)
    end = time.perf_counter() + settings.seconds * settings.rounds
    while time.perf_counter() < end or len(turns[0]) < LEAST_TURNS:
        for index in shuffler.sample(range(len(sides)), len(sides)):
            turns[index].append(time_turn(sides[index], arguments))
    return [statistics.mean(sorted(times)[: len(times) // 3]) for times in turns]


def measure_case(name: str, settings: Settings) -> dict[str, Any]:
    import meshrun

    function, on_host = SUITE[name.removeprefix(PREFIX)]()
    program = jax.export.export(jax.jit(function))(*on_host).serialize()
    arguments = [meshrun.device_put(argument) for argument in on_host]
    bare, twin = (meshrun.compile(program, overrides={"omit_probes": True}) for _ in range(2))
    ordinary = meshrun.compile(program)
    with meshrun.profile() as profile:
        ordinary(*arguments)
    if not profile.lines:
        raise CaseError("its profile is empty")

    # The second bare one differs from the first by chance alone, which shows the method's noise.
    sides: list[Side] = [(bare, nullcontext), (twin, nullcontext), (ordinary, nullcontext)]
    call, again, off, on = time_sides([*sides, (ordinary, meshrun.profile)], arguments, settings)
    costs = {"noise": again / call - 1, "off": off / call - 1, "on": on / off - 1}
    cells = (f"{cost:+.1%}" for cost in costs.values())
    print_row(name.removeprefix(PREFIX), format_time(call), str(len(profile.events)), *cells)
    return {"microseconds": call, "events": len(profile.events), **costs}


def measure(names: Sequence[str], settings: Settings) -> Figures:
    sys.path.insert(0, str(Path(MESHRUN).parent / "python"))
    print_row("", "call without", "events", "", "cost when", "cost when")
    print_row("", "probes", "of a call", "noise", "off", "on")
    return measure_each(names, lambda name, _: measure_case(name, settings))


SECTIONS = [Section("profiling", [PREFIX + name for name in SMALL + LARGE], measure)]
