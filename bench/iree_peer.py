"""The section that times the workloads under IREE, where it compiles them and is right."""

import json
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from bench.cases import Case, CaseError, call, check_results, export_workload
from bench.section import Figures, Section, format_time, has_environment, measure_each, print_row
from bench.timing import Settings, time_meshrun
from bench.workloads import WORKLOADS

PROGRAMS = Path(".venv/iree/bin")
SUFFIX = "_iree"
PATIENCE_SECONDS = 30
COMPILE_FLAGS = [
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=host",
    "--iree-input-demote-f64-to-f32=false",
]


def time_iree(case: Case, settings: Settings) -> float:
    """Returns the median call in microseconds."""
    text, module, results = map(case.program.with_name, ["in.mlir", "out.vmfb", "results.npz"])
    text.write_text(case.function.lower(*case.arguments).as_text())
    call(PROGRAMS / "iree-compile", *COMPILE_FLAGS, text, "-o", module, timeout=PATIENCE_SECONDS)
    script = Path(__file__).with_name("run_iree.py")
    operands = module, case.inputs, results, str(settings.seconds)
    median = json.loads(call(PROGRAMS / "python", script, *operands, timeout=PATIENCE_SECONDS))
    with np.load(results) as arrays:
        check_results(case, list(arrays.values()))
    return float(median)


def measure_iree(names: Sequence[str], settings: Settings) -> Figures:
    def measure(name: str, folder: Path) -> dict[str, Any]:
        case = export_workload(name.removesuffix(SUFFIX), folder)
        try:
            iree = time_iree(case, settings)
        except (CaseError, subprocess.TimeoutExpired) as error:
            reason = str(error).splitlines()[0]
            print(f"{name:<26}left out: {reason[:90]}", flush=True)
            return {"left_out": reason}
        ours = time_meshrun(case, settings).median_us
        print_row(name, format_time(ours), format_time(iree), f"{iree / ours:.2f}")
        return {"meshrun": {"median_us": ours}, "iree": {"median_us": iree}, "run": iree / ours}

    if not has_environment("iree"):
        return {}
    print_row("", "meshrun", "IREE", "speed")
    return measure_each(names, measure)


SECTIONS = [Section("iree", [name + SUFFIX for name in WORKLOADS], measure_iree)]
