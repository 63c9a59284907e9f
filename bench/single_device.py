"""The sections that time the suite on one device."""

import json
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from bench.cases import MESHRUN, SUITE, Case, call, export_workload
from bench.reports import CASES
from bench.section import Figures, Section, compare_with_xla, print_row
from bench.timing import Settings
from bench.workloads import WORKLOADS

compare_workloads = partial(compare_with_xla, export_workload)

SCALE = 10
SUFFIX = f"_x{SCALE}"


def plan_at_first_size(name: str, folder: Path) -> int:
    case = export_workload(name, folder)
    report = json.loads(call(MESHRUN, "inspect", case.program, "--json"))
    return int(report["memory"]["peak_bytes"])


def measure_larger(names: Sequence[str], settings: Settings) -> Figures:
    """One round is enough, since calls are long and the ratios enter no headline."""
    first_bytes: dict[str, int] = {}

    def export(name: str, folder: Path) -> Case:
        first_bytes[name] = plan_at_first_size(name.removesuffix(SUFFIX), folder)
        return export_workload(name.removesuffix(SUFFIX), folder, SCALE)

    figures = compare_with_xla(export, names, replace(settings, rounds=1))
    print_row("planned memory", "first size", f"{SCALE} times", "growth")
    for name in names:
        if "error" not in (row := figures[name]):
            sizes = first_bytes[name], row["meshrun"]["planned_bytes"]
            row["growth"] = sizes[1] / sizes[0]
            print_row(name, *(f"{size / 1e6:.2f} MB" for size in sizes), f"{row['growth']:.2f}")
    return figures


SECTIONS = [
    Section("workloads", [name for name in WORKLOADS if name != "controller"], compare_workloads),
    Section("reports", list(CASES), compare_workloads),
    Section("larger", [name + SUFFIX for name in SUITE if name != "controller"], measure_larger),
]
