"""A small call through `meshrun serve`, against a bare nng round trip. Both are on loopback."""

import json
import os
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from bench.cases import MESHRUN, CaseError, call, check_results, export_workload, run_case
from bench.section import Figures, Section, format_time, measure_each, print_row
from bench.timing import Settings, time_meshrun, wait_until_idle


@contextmanager
def listening(*command: str | Path) -> Iterator[str]:
    """Runs a server for the length of the block, and gives the first line that it prints."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            if not process.stdout or not (line := process.stdout.readline()):
                raise CaseError(f"{Path(command[0]).name} did not start to listen")
            yield line.strip()
        finally:
            process.terminate()


def measure_call(folder: Path, settings: Settings) -> dict[str, Any]:
    case = export_workload("controller", folder)
    bare = folder / "round_trip"
    source = Path(__file__).with_name("round_trip.c")
    call(os.environ.get("CC", "cc"), "-O2", source, "-o", bare, "-lnng")
    os.environ["MESHRUN_TOKEN"] = os.urandom(16).hex()
    ours, theirs = [], []
    with listening(MESHRUN, "serve", "--json") as server, listening(bare, "reply") as echo:
        case.flags = ["--backend", f"remote:{json.loads(server)['address']}"]
        check_results(case, run_case(case))
        for _ in range(settings.rounds):
            ours.append(time_meshrun(case, settings).median_us)
            wait_until_idle()
            theirs.append(json.loads(call(bare, echo, str(settings.seconds)))["median_us"])
    ratio = min(ours) / min(theirs)
    print_row("remote_call", format_time(min(ours)), format_time(min(theirs)), f"{ratio:.2f}")
    return {"meshrun_us": min(ours), "nng_us": min(theirs), "ratio": ratio}


def measure(names: Sequence[str], settings: Settings) -> Figures:
    print_row("", "meshrun", "bare nng", "over nng's")
    return measure_each(names, lambda _, folder: measure_call(folder, settings))


SECTIONS = [Section("remote", ["remote_call"], measure)]
