"""The sections that time `meshrun grad` against JAX's exported gradient, both on meshrun."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from bench.cases import MESHRUN, SUITE, Case, call, check_results, export_case, run_case
from bench.section import Figures, Section, format_time, measure_each, print_row
from bench.timing import Settings, best, time_meshrun

# JAX has no gradient to compare with: these rely on custom_vjp, on integers, and on a loop whose
# length depends on the data.
LEFT_OUT = ("ode_gradient", "scalar_while_walk", "ragged_history_write")
PREFIX = "grad_"
NAMES = [PREFIX + name for name in SUITE if name not in LEFT_OUT]
LARGE = [name for name in NAMES if "gpt_" in name or "resnet" in name]


def is_inexact(value: Any) -> bool:
    return bool(jnp.issubdtype(value.dtype, jnp.inexact))


def as_loss(function: Callable[..., Any]) -> Callable[..., Any]:
    """Its first result if that is a scalar, and else the mean squares of all its results."""

    def loss(*arguments: Any) -> Any:
        results = [result for result in function(*arguments) if is_inexact(result)]
        if results[0].ndim == 0:
            return results[0]
        return sum(jnp.mean((result * result.conj()).real) for result in results)

    return loss


def export_gradients(name: str, folder: Path) -> tuple[Case, Case]:
    """Returns meshrun's gradient and JAX's, which both expect what XLA computes."""
    function, arguments = SUITE[name.removeprefix(PREFIX)](1)
    loss = as_loss(function)
    positions = [i for i, argument in enumerate(arguments) if is_inexact(np.asarray(argument))]
    theirs = export_case(jax.jit(jax.value_and_grad(loss, positions)), arguments, folder)
    source, gradient = folder / "loss.jaxexport", folder / "gradient.mlir"
    source.write_bytes(jax.export.export(jax.jit(loss))(*arguments).serialize())
    call(MESHRUN, "grad", source, "-o", gradient)
    return replace(theirs, program=gradient), theirs


def measure_gradients(names: Sequence[str], settings: Settings) -> Figures:
    def measure(name: str, folder: Path) -> dict[str, Any]:
        cases = export_gradients(name, folder)
        check_results(cases[0], run_case(cases[0]))
        rounds = [[time_meshrun(case, settings) for case in cases] for _ in range(settings.rounds)]
        ours, theirs = (best(list(side)) for side in zip(*rounds, strict=True))
        time, memory = ours.median_us / theirs.median_us, ours.planned_bytes / theirs.planned_bytes
        times = format_time(ours.median_us), format_time(theirs.median_us)
        print_row(name, *times, f"{time:.2f}", f"{memory:.2f}")
        return {"grad_us": ours.median_us, "jax_us": theirs.median_us, "time": time}

    print_row("", "meshrun's", "JAX's", "time", "memory")
    print_row("", "gradient", "gradient", "over JAX's", "over JAX's")
    return measure_each(names, measure)


SECTIONS = [
    Section("gradients", [name for name in NAMES if name not in LARGE], measure_gradients),
    Section("large_gradients", LARGE, measure_gradients),
]
