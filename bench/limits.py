"""The section that holds two workloads against what the machine can compute, and read."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jax.extend import core

from bench.cases import MESHRUN, Case, call, export_workload
from bench.section import Figures, Section, format_time, measure_each, print_row
from bench.timing import Settings, time_meshrun, wait_until_idle

COMPUTING, READING = "gpt_prefill_limit", "gpt_decode_limit"


def count_product_flops(program: core.Jaxpr) -> int:
    """Those of the matrix products as they are written, in a program without loops."""
    flops = 0
    for equation in program.eqns:
        flops += sum(map(count_product_flops, core.jaxprs_in_params(equation.params)))
        if equation.primitive.name == "dot_general":
            left: Any = equation.invars[0].aval
            result: Any = equation.outvars[0].aval
            (contracting, _), _ = equation.params["dimension_numbers"]
            flops += 2 * result.size * math.prod(left.shape[axis] for axis in contracting)
    return flops


def count_work(name: str, case: Case) -> int:
    if name == COMPUTING:
        return count_product_flops(case.function.trace(*case.arguments).jaxpr.jaxpr)
    return sum(array.nbytes for array in (*case.arguments, *case.expected))


def measure_rate(name: str, settings: Settings) -> float:
    """In billions of operations or bytes a second."""
    wait_until_idle()
    flops, bytes_read = call(MESHRUN.with_name("bench_limits"), str(settings.threads)).split()
    return float(flops if name == COMPUTING else bytes_read)


def measure_limits(names: Sequence[str], settings: Settings) -> Figures:
    def measure(name: str, folder: Path) -> dict[str, Any]:
        case = export_workload(name.removesuffix("_limit"), folder)
        rate, time_us = 0.0, math.inf
        for _ in range(settings.rounds):
            rate = max(rate, measure_rate(name, settings))
            time_us = min(time_us, time_meshrun(case, settings).median_us)
        limit_us = count_work(name, case) / rate / 1e3
        machine = f"{rate:.0f} {'GFLOP/s' if name == COMPUTING else 'GB/s'}"
        ratio = time_us / limit_us
        print_row(name, machine, format_time(limit_us), format_time(time_us), f"{ratio:.2f}")
        return {"rate": rate, "limit_us": limit_us, "meshrun_us": time_us, "over_limit": ratio}

    print_row("", "machine", "limit", "meshrun", "over limit")
    return measure_each(names, measure)


SECTIONS = [Section("limits", [COMPUTING, READING], measure_limits)]
