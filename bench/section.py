"""What a part of the benchmark is, and the table that most parts print."""

import multiprocessing
import statistics
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import jax

from bench.cases import Case, CaseError, check_results, run_case
from bench.timing import Settings, time_in_turn

# By case. A case that failed has the key "error".
Figures = dict[str, dict[str, Any]]
MEAN = "geometric mean"  # Follows the cases.


@dataclass(frozen=True)
class Section:
    name: str
    cases: Sequence[str]
    measure: Callable[[Sequence[str], Settings], Figures]  # Prints the chosen cases as it goes.
    device_count: int = 1  # XLA's CPU devices.


def measure_here(section: Section, names: Sequence[str], settings: Settings) -> Figures:
    jax.config.update("jax_num_cpu_devices", section.device_count)
    return section.measure(names, settings)


def measure_apart(section: Section, names: Sequence[str], settings: Settings) -> Figures:
    """In a new process, because JAX fixes its devices at their first use."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(measure_here, section, names, settings).result()


def has_environment(name: str) -> bool:
    """Whether scripts/make_environment.sh has made it. If not, this says so."""
    is_made = Path(f".venv/{name}/requirements.sum").exists()
    if not is_made:
        print(f"Left out: there is no .venv/{name}, which `make bench` makes with Python 3.12.")
    return is_made


def print_row(name: str, *cells: str) -> None:
    print(f"{name:<26}" + "".join(f"{cell:>13}" for cell in cells), flush=True)


def format_time(microseconds: float) -> str:
    if microseconds < 1000:
        return f"{microseconds:.{2 if microseconds < 100 else 0}f} us"
    return f"{microseconds / 1000:.{2 if microseconds < 100_000 else 0}f} ms"


def measure_each(names: Sequence[str], measure: Callable[[str, Path], dict[str, Any]]) -> Figures:
    """Gives each case a temporary folder, and goes on after one that fails."""
    figures: Figures = {}
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            try:
                figures[name] = measure(name, Path(folder))
            except CaseError as error:
                figures[name] = {"error": str(error)}
                print(f"{name:<26}FAILED: {error}", flush=True)
    return figures


def compare_with_xla(
    export: Callable[[str, Path], Case], names: Sequence[str], settings: Settings
) -> Figures:
    """Checks and times each case, and prints its ratios and their geometric means."""

    def measure(name: str, folder: Path) -> dict[str, Any]:
        case = export(name, folder)
        check_results(case, run_case(case, "--threads", str(settings.threads)))
        ours, xla = time_in_turn(case, settings)
        speed, compile_time = xla.median_us / ours.median_us, ours.compile_ms / xla.compile_ms
        runs = format_time(ours.median_us), format_time(xla.median_us), f"{speed:.2f}"
        compiles = f"{ours.compile_ms:.0f} ms", f"{xla.compile_ms:.0f} ms", f"{compile_time:.2f}"
        memory = ours.planned_bytes / xla.planned_bytes
        print_row(name, *runs, *compiles, f"{memory:.2f}")
        ratios = {"run": speed, "compile": compile_time, "memory": memory}
        return {"meshrun": asdict(ours), "xla": asdict(xla), **ratios}

    print_row("", "run", "", "speed", "compile", "", "time", "memory")
    print_row("", "meshrun", "XLA", "over XLA's", "meshrun", "XLA", "over XLA's", "over XLA's")
    figures = measure_each(names, measure)
    if len(figures) > 1 and not any("error" in row for row in figures.values()):
        figures[MEAN] = {
            key: statistics.geometric_mean(row[key] for row in figures.values())
            for key in ("run", "compile", "memory")
        }
        speed, compile_time, memory = (f"{mean:.2f}" for mean in figures[MEAN].values())
        print_row(MEAN, "", "", speed, "", "", compile_time, memory)
    return figures
