"""The section that times sharded programs against XLA on as many CPU devices."""

import json
from collections.abc import Sequence
from pathlib import Path

from bench.cases import MESHRUN, Case, call
from bench.section import Figures, Section, compare_with_xla, print_row
from bench.sharded_cases import SHARDED_CASES, count_xla_bytes, export_sharded
from bench.timing import Settings

MOST_DEVICES = 4


def count_meshrun_bytes(case: Case) -> int:
    """The bytes of one device's results of all the collectives, as count_xla_bytes has them."""
    report = json.loads(call(MESHRUN, "inspect", case.program, "--json"))
    return sum(collective["bytes"] for collective in report["collectives"])


def measure_sharded(names: Sequence[str], settings: Settings) -> Figures:
    """A mesh has 4 devices where there are threads for them or its shape is fixed, and else 2."""
    device_count = MOST_DEVICES if settings.threads >= MOST_DEVICES else 2
    moved: dict[str, tuple[int, int]] = {}

    def export(name: str, folder: Path) -> Case:
        case = export_sharded(name, device_count, folder)
        moved[name] = count_meshrun_bytes(case), count_xla_bytes(case)
        return case

    figures = compare_with_xla(export, names, settings)
    print_row("bytes in collectives", "meshrun", "XLA", "over XLA's")
    for name, (ours, xla) in moved.items():
        print_row(name, str(ours), str(xla), f"{ours / xla:.2f}")
        figures[name]["collective_bytes"] = {"meshrun": ours, "xla": xla}
    return figures


SECTIONS = [Section("sharded", list(SHARDED_CASES), measure_sharded, MOST_DEVICES)]
