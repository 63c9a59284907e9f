"""Checks the speed suite and times it against XLA. docs/speed.md gives the method."""

import argparse
import json
import os
import re
import sys
from pathlib import Path

import jax

from bench import (
    call,
    clusters,
    eager,
    gemm,
    gpt2,
    gradients,
    iree_peer,
    libraries,
    limits,
    pipeline,
    profiling,
    python_calls,
    remote,
    scaling,
    sequences,
    sharded,
    single_device,
    startup,
)
from bench.section import Figures, Section, measure_apart
from bench.timing import Settings

SECTIONS: list[Section] = [
    *single_device.SECTIONS,
    *libraries.SECTIONS,
    *call.SECTIONS,
    *iree_peer.SECTIONS,
    *gemm.SECTIONS,
    *limits.SECTIONS,
    *sequences.SECTIONS,
    *gpt2.SECTIONS,
    *gradients.SECTIONS,
    *sharded.SECTIONS,
    *pipeline.SECTIONS,
    *remote.SECTIONS,
    *clusters.SECTIONS,
    *startup.SECTIONS,
    *scaling.SECTIONS,
    *python_calls.SECTIONS,
    *eager.SECTIONS,
    *profiling.SECTIONS,
]


def parse_command_line() -> argparse.Namespace:
    listing = "\n".join(f"  {section.name}: {' '.join(section.cases)}" for section in SECTIONS)
    parser = argparse.ArgumentParser(
        prog="python -m bench",
        description=__doc__,
        epilog=f"sections and their cases:\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    cpu_count = len(os.sched_getaffinity(0))
    parser.add_argument("names", nargs="*", help="sections or cases; by default all")
    parser.add_argument("--threads", type=int, default=cpu_count, help="CPUs for both sides")
    parser.add_argument("--rounds", type=int, default=3, help="turns that each side takes")
    parser.add_argument("--seconds", type=float, default=0.5, help="of calls in each turn")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the figures here")
    options = parser.parse_args()
    known = {name for section in SECTIONS for name in (section.name, *section.cases)}
    if unknown := set(options.names) - known:
        parser.error(f"no section or case is called {min(unknown)}. There are:\n{listing}")
    if not 1 <= options.threads <= cpu_count or options.rounds < 1 or options.seconds <= 0:
        parser.error(f"--threads must be 1 to {cpu_count}, and --rounds and --seconds positive")
    return options


def describe_machine(settings: Settings) -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return (
        f"{model[1] if model else os.uname().machine}; threads: {settings.threads}; "
        f"JAX {jax.__version__}; load average {os.getloadavg()[0]:.1f}"
    )


def main() -> int:
    options = parse_command_line()
    settings = Settings(options.threads, options.rounds, options.seconds)
    # XLA and its BLAS size their pools by the affinity, which every child process inherits.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: settings.threads])
    os.environ["JAX_PLATFORMS"] = "cpu"
    os.environ["JAX_ENABLE_COMPILATION_CACHE"] = "false"
    machine = describe_machine(settings)
    print(machine, flush=True)
    figures: dict[str, Figures] = {}
    for section in SECTIONS:
        is_whole = not options.names or section.name in options.names
        if names := [name for name in section.cases if is_whole or name in options.names]:
            print(f"\n{section.name}", flush=True)
            figures[section.name] = measure_apart(section, names, settings)
    if options.json:
        options.json.write_text(json.dumps({"machine": machine, "sections": figures}, indent=2))
    return int(any("error" in row for rows in figures.values() for row in rows.values()))


if __name__ == "__main__":
    sys.exit(main())
