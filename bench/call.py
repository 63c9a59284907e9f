"""The cost of a call: `controller` under meshrun, under XLA, and as a plain C function."""

import json
import os
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from bench.cases import (
    call,
    check_results,
    export_workload,
    pack_arguments,
    run_case,
    unpack_results,
)
from bench.section import Figures, Section, format_time, measure_each, print_row
from bench.timing import Settings, time_in_turn, wait_until_idle

# With these, GCC vectorises the products and takes a vector tanh from the C library.
C_FLAGS = ["-O3", "-march=native", "-ffast-math"]
QUANTILES = {"median_us": "median", "p999_us": "99.9th percentile"}


def measure_call(names: Sequence[str], settings: Settings) -> Figures:
    def measure(name: str, folder: Path) -> dict[str, Any]:
        case = export_workload(name, folder)
        plain = folder / "controller"
        source = Path(__file__).with_name("controller.c")
        call(os.environ.get("CC", "cc"), *C_FLAGS, source, "-o", plain, "-lm")

        def time_plain() -> Any:
            wait_until_idle()
            output = call(plain, str(settings.seconds), stdin=pack_arguments(case))
            report, results = output.split(b"\n", 1)
            check_results(case, unpack_results(case, results))
            return json.loads(report)

        check_results(case, run_case(case))
        rounds = [time_plain() for _ in range(settings.rounds)]
        in_c = {key: min(report[key] for report in rounds) for key in QUANTILES}
        ours, xla = map(asdict, time_in_turn(case, settings))
        print_row("", "meshrun", "plain C", "XLA", "over C's")
        for key, label in QUANTILES.items():
            times = (format_time(side[key]) for side in (ours, in_c, xla))
            print_row(label, *times, f"{ours[key] / in_c[key]:.2f}")
        return {"meshrun": ours, "c": in_c, "xla": xla}

    return measure_each(names, measure)


SECTIONS = [Section("call", ["controller"], measure_call)]
