"""A pipeline's gain on a training step, its cost for each fragment, and the time to plan one."""

import json
import os
import re
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from bench.cases import MESHRUN, Case, CaseError, call, check_results, export_case, run_case
from bench.section import Figures, Section, format_time, measure_each, print_row
from bench.timing import Settings, time_meshrun
from examples.pipeline.export import Sizes, argument_types, make_train_step

# A small vocabulary keeps the second stage, which has the head, as long as the first.
BALANCED = Sizes(vocabulary=32, width=128, blocks_a_stage=2, length=64, batch=4, microbatches=16)
PLANNED_STAGES = 64
# A round holds only a few training steps, or one planning, so these take more of them.
MORE_ROUNDS = 4


def with_pipeline(case: Case, names: Sequence[str]) -> Case:
    """Gives each stage a device, under 1F1B."""
    config = {
        "meshes": [
            {"name": f"m{i}", "axes": [{"name": "x", "size": 1}], "devices": [i]}
            for i in range(len(names))
        ],
        "assignment": {name: {"mesh": f"m{i}"} for i, name in enumerate(names)},
        "schedule": "1F1B",
        "options": {"infer_transfers": True, "infer_cross_mesh_reductions": True},
    }
    path = case.program.with_name("pipeline.json")
    path.write_text(json.dumps(config))
    return replace(case, flags=["--pipeline", str(path)])


def export_training(folder: Path) -> Case:
    random = np.random.default_rng(0)
    state, tokens = argument_types(BALANCED)
    types, structure = jax.tree.flatten(state)
    arguments = [(random.random(leaf.shape, np.float32) - 0.5) / 8 for leaf in types]
    values = jax.tree.unflatten(structure, arguments)
    values["square"] = jax.tree.map(np.abs, values["square"])
    values["step"] = np.float32(1)
    flat = [
        *jax.tree.leaves(values),
        random.integers(0, BALANCED.vocabulary, tokens.shape, np.int32),
    ]
    step = make_train_step(BALANCED)

    def train_step(*leaves: jax.Array) -> Any:
        return jax.tree.leaves(step(jax.tree.unflatten(structure, leaves[:-1]), leaves[-1]))

    return export_case(jax.jit(train_step, donate_argnums=range(len(types))), flat, folder)


def export_chain(stage_count: int, microbatches: int, folder: Path) -> Case:
    """The gradients of a chain of stages that each do next to nothing."""

    def make_stage(index: int) -> Any:
        def stage(weights: jax.Array, x: jax.Array) -> jax.Array:
            return jnp.tanh(weights * x)

        stage.__name__ = f"stage{index}"
        return jax.jit(stage)

    stages = [make_stage(index) for index in range(stage_count)]

    def loss(weights: Sequence[jax.Array], x: jax.Array) -> jax.Array:
        for stage, own in zip(stages, weights, strict=True):
            x = stage(own, x)
        return jnp.sum(x)

    def gradients(batches: jax.Array, *weights: jax.Array) -> Any:
        def accumulate(totals: Any, x: jax.Array) -> tuple[Any, None]:
            return jax.tree.map(jnp.add, totals, jax.grad(loss)(weights, x)), None

        return jax.lax.scan(accumulate, jax.tree.map(jnp.zeros_like, weights), batches)[0]

    batches = np.random.default_rng(0).random((microbatches, 8), np.float32)
    weights = [np.ones(8, np.float32)] * stage_count
    case = export_case(jax.jit(gradients), [batches, *weights], folder)
    return with_pipeline(case, [f"stage{index}" for index in range(stage_count)])


def describe(case: Case) -> Any:
    return json.loads(call(MESHRUN, "inspect", case.program, "--json", "--no-cache", *case.flags))


def simulate(case: Case, *flags: str) -> float:
    command = ["simulate", str(case.program), "--json", "--no-cache", *case.flags, *flags]
    return float(json.loads(call(MESHRUN, *command))["seconds"]) * 1e6


def predict(cut: Case, whole_us: float, whole: Case, *link: str) -> float:
    """Scales the nominal device until the uncut program takes its measured time on one."""
    scale = simulate(whole) / whole_us
    rates = "--flops", str(200e9 * scale), "--memory-bandwidth", str(100e9 * scale)
    return simulate(cut, *rates, *link)


def measure_training(folder: Path, settings: Settings) -> dict[str, Any]:
    whole = export_training(folder)
    cut = with_pipeline(whole, ["front", "back"])
    check_results(cut, run_case(cut))
    sides = [(whole, replace(settings, threads=1)), (cut, replace(settings, threads=2))]
    count = MORE_ROUNDS * settings.rounds
    rounds = [[time_meshrun(*side).median_us for side in sides] for _ in range(count)]
    one, two = (min(times) for times in zip(*rounds, strict=True))
    print_row("", "one thread", "two stages", "speed")
    print_row("pipeline_training", format_time(one), format_time(two), f"{one / two:.2f}")
    predicted = predict(cut, one, whole)
    print_row("  as simulated", "", format_time(predicted), f"{predicted / two - 1:+.0%}")
    return {
        "one_thread_us": one,
        "two_stages_us": two,
        "speed": one / two,
        "simulated_us": predicted,
    }


def measure_dispatch(folder: Path, settings: Settings) -> dict[str, Any]:
    """The whole call over the fragments of one mesh, so with their work and their waiting."""
    case = export_chain(2, 256, folder)
    check_results(case, run_case(case))
    count = max(len(fragments) for fragments in describe(case)["fragments"].values())
    whole = min(time_meshrun(case, settings).median_us for _ in range(settings.rounds))
    print_row("", "call", "fragments", "each")
    print_row("pipeline_dispatch", format_time(whole), str(count), format_time(whole / count))
    return {"call_us": whole, "fragments_a_mesh": count, "fragment_us": whole / count}


def time_planning(case: Case) -> float:
    """Returns the microseconds from the module as read to the plan, by the compiler's log."""
    command: list[str | Path] = [MESHRUN, "inspect", case.program, "--no-cache", *case.flags]
    environment = os.environ | {"MESHRUN_LOG": "compiler=debug"}
    line = ""
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as process:
        for line in process.stderr or ():
            if found := re.search(r"planned: ([\d.]+) ms", line):
                process.kill()  # Compiling the fragments would take far longer.
                return float(found[1]) * 1e3
    raise CaseError(f"inspect ended with {process.returncode}: {line}")


def measure_planning(folder: Path, settings: Settings) -> dict[str, Any]:
    cases = []
    for microbatches in (26, 256):
        (own_folder := folder / str(microbatches)).mkdir()
        cases.append(export_chain(PLANNED_STAGES, microbatches, own_folder))
        check_results(cases[-1], run_case(cases[-1]))
    rounds = [list(map(time_planning, cases)) for _ in range(MORE_ROUNDS * settings.rounds)]
    times = [min(times) for times in zip(*rounds, strict=True)]
    print_row("", "64 x 26", "64 x 256", "ratio")
    print_row("pipeline_planning", *map(format_time, times), f"{times[1] / times[0]:.1f}")
    return {"few_us": times[0], "many_us": times[1], "ratio": times[1] / times[0]}


CASES: dict[str, Callable[[Path, Settings], dict[str, Any]]] = {
    "pipeline_training": measure_training,
    "pipeline_dispatch": measure_dispatch,
    "pipeline_planning": measure_planning,
}


def measure_pipelines(names: Sequence[str], settings: Settings) -> Figures:
    return measure_each(names, lambda name, folder: CASES[name](folder, settings))


SECTIONS = [Section("pipeline", list(CASES), measure_pipelines)]
