"""What two ranks on one machine cost: a pipeline against one process, and an all-reduce."""

import json
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from bench.cases import MESHRUN, CaseError, call, check_results
from bench.pipeline import export_training, with_pipeline
from bench.section import Figures, Section, format_time, measure_each, print_row
from bench.timing import Settings, wait_until_idle

ALL_REDUCE_MEBIBYTES = (4, 16, 64)


def on_two_ranks(*command: str | Path) -> bytes:
    mpirun = shutil.which("mpirun.mpich") or shutil.which("mpirun")
    if not mpirun:
        raise CaseError("there is no mpirun")
    return call(mpirun, "-n", "2", *command, timeout=300)


def measure_pipeline(folder: Path, settings: Settings) -> dict[str, Any]:
    case = with_pipeline(export_training(folder), ["front", "back"])
    output = folder / "results.npz"
    on_two_ranks(MESHRUN, "run", case.program, case.inputs, "-o", output, "--no-cache", *case.flags)
    with np.load(output) as results:
        check_results(case, [results[f"arr_{index}"] for index in range(len(results))])
    wait_until_idle()
    command: list[str | Path] = [MESHRUN, "bench", case.program, case.inputs, *case.flags]
    command += ["--json", "--seconds", str(settings.seconds), "--threads"]
    rounds = [
        [
            json.loads(text)["median_us"]
            for text in (call(*command, "2"), on_two_ranks(*command, "1"))
        ]
        for _ in range(settings.rounds)
    ]
    one, two = (min(times) for times in zip(*rounds, strict=True))
    print_row("", "one process", "two ranks", "speed")
    print_row("ranks_pipeline", format_time(one), format_time(two), f"{one / two:.2f}")
    return {"one_process_us": one, "two_ranks_us": two, "speed": one / two}


def measure_all_reduce(folder: Path, settings: Settings) -> dict[str, Any]:
    program = MESHRUN.with_name("bench_all_reduce")
    figures = {}
    print_row("", "meshrun", "MPI", "time")
    for size in ALL_REDUCE_MEBIBYTES:
        output = on_two_ranks(program, str(size << 18), str(3 * settings.rounds))
        ours, bare = map(float, output.split())
        name = f"ranks_all_reduce {size} MiB"
        print_row(name, format_time(ours), format_time(bare), f"{ours / bare:.2f}")
        figures[f"{size} MiB"] = {"meshrun_us": ours, "mpi_us": bare, "time": ours / bare}
    return figures


CASES: dict[str, Callable[[Path, Settings], dict[str, Any]]] = {
    "ranks_pipeline": measure_pipeline,
    "ranks_all_reduce": measure_all_reduce,
}


def measure_clusters(names: Sequence[str], settings: Settings) -> Figures:
    return measure_each(names, lambda name, folder: CASES[name](folder, settings))


SECTIONS = [Section("clusters", list(CASES), measure_clusters)]
