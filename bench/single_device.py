"""The sections that time the suite on one device."""

from collections.abc import Sequence
from functools import partial

from bench.cases import export_workload
from bench.reports import CASES
from bench.section import Figures, Section, compare_with_xla, format_time, print_row
from bench.timing import Settings
from bench.workloads import WORKLOADS

compare_workloads = partial(compare_with_xla, export_workload)


def measure_call(names: Sequence[str], settings: Settings) -> Figures:
    """The call's cost decides here, so its ratio stays out of the means, and its tail matters."""
    figures = compare_workloads(names, settings)
    if "error" not in (row := figures["controller"]):
        ours, xla = row["meshrun"]["p999_us"], row["xla"]["p999_us"]
        print_row("  99.9th percentile", format_time(ours), format_time(xla), f"{xla / ours:.2f}")
    return figures


SECTIONS = [
    Section("workloads", [name for name in WORKLOADS if name != "controller"], compare_workloads),
    Section("reports", list(CASES), compare_workloads),
    Section("call", ["controller"], measure_call),
]
