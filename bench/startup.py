"""From process start to the result of `controller`: C on libmeshrun_rt, and Python with JAX."""

import statistics
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jaxlib

from bench.cases import (
    MESHRUN,
    Case,
    call,
    check_results,
    export_workload,
    pack_arguments,
    unpack_results,
)
from bench.section import Figures, Section, format_time, measure_each, print_row
from bench.timing import Settings, wait_until_idle

Command = Sequence[str | Path]


def time_start(command: Command, case: Case) -> float:
    """Returns the microseconds until the result has been read, which leaves out the exit."""
    arguments = pack_arguments(case)
    size = sum(expected.nbytes for expected in case.expected)
    wait_until_idle()
    start = time.perf_counter()
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdin and process.stdout
        process.stdin.write(arguments)
        process.stdin.close()
        output = process.stdout.read(size)
        seconds = time.perf_counter() - start
    check_results(case, unpack_results(case, output))
    return seconds * 1e6


def measure_peak_megabytes(command: Command, case: Case) -> float:
    """Through GNU time, because a child of this process would inherit this process's peak."""
    report = case.program.with_name("peak.txt")
    call("time", "--format=%M", "--output", report, *command, stdin=pack_arguments(case))
    return int(report.read_text()) * 1024 / 1e6


def measure_library_megabytes(folder: Path) -> list[float]:
    stripped = folder / "stripped.so"
    call("strip", "-o", stripped, MESHRUN.with_name("libmeshrun_rt.so"))
    jaxlib_size = sum(path.stat().st_size for path in Path(jaxlib.__file__).parent.rglob("*.so"))
    return [stripped.stat().st_size / 1e6, jaxlib_size / 1e6]


def measure_startup(names: Sequence[str], settings: Settings) -> Figures:
    def measure(_: str, folder: Path) -> dict[str, Any]:
        case = export_workload("controller", folder)
        saved = folder / "controller.mrx"
        call(MESHRUN, "compile", case.program, "-o", saved, "--no-cache")
        commands: list[Command] = [
            [MESHRUN.parent / "examples/run_saved", saved],
            [sys.executable, Path(__file__).with_name("run_export.py"), case.program],
        ]
        # These first runs also bring both programs into the page cache.
        peaks = [measure_peak_megabytes(command, case) for command in commands]
        rounds = [[time_start(each, case) for each in commands] for _ in range(settings.rounds)]
        starts = [statistics.median(times) for times in zip(*rounds, strict=True)]
        sizes = measure_library_megabytes(folder)
        print_row("", "meshrun_rt", "JAX", "ratio")
        print_row("start to result", *map(format_time, starts), f"{starts[1] / starts[0]:.0f}")
        for label, (ours, theirs) in {"peak memory": peaks, "libraries": sizes}.items():
            print_row(label, f"{ours:.2f} MB", f"{theirs:.0f} MB", f"{theirs / ours:.0f}")
        return {
            side: {"start_us": starts[i], "peak_mb": peaks[i], "library_mb": sizes[i]}
            for i, side in enumerate(["meshrun", "jax"])
        }

    return measure_each(names, measure)


SECTIONS = [Section("startup", ["startup"], measure_startup)]
