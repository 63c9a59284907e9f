"""Runs the C tests, then the Python tests, and ends with one line that counts them all.

usage: run_tests.py BUILD [PYTHON...]

The first interpreter runs every Python test, and the others those that import JAX. Each file has
a process of its own, because JAX's settings, such as 64-bit mode and the devices, are global.
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

ROOT = Path(__file__).resolve().parents[1]
JOBS = 2
TIMEOUT_SECONDS = 1500
IMPORTS_JAX = re.compile(r"^\s*(import|from) (jax|bench)", re.MULTILINE)


def count_outcomes(report: Path, exit_status: int) -> Counter[str]:
    """Reads a JUnit report. A runner that fails without naming a test counts as one failure."""
    counts: Counter[str] = Counter()
    for case in ElementTree.parse(report).iter("testcase") if report.exists() else ():
        marks = {child.tag for child in case}
        if marks & {"failure", "error"}:
            counts["failed"] += 1
        else:
            counts["skipped" if "skipped" in marks else "passed"] += 1
    if exit_status != 0 and not counts["failed"]:
        counts["failed"] = 1
    return counts


def run_ctest(build: Path, report: Path) -> Counter[str]:
    command = ["ctest", "--test-dir", str(build), "--parallel", str(JOBS), "--output-on-failure"]
    command += ["--no-tests=error", "--timeout", str(TIMEOUT_SECONDS)]
    command += ["--output-junit", str(report)]
    return count_outcomes(report, subprocess.run(command, check=False).returncode)


def run_pytest(python: str, file: Path, report: Path) -> Counter[str]:
    command = ["timeout", "--foreground", "--verbose", str(TIMEOUT_SECONDS), python, "-m", "pytest"]
    command += ["--quiet", "-p", "no:cacheprovider", f"--junit-xml={report}", str(file)]
    start = time.monotonic()
    process = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace", check=False
    )
    seconds = time.monotonic() - start
    # Pytest exits with 5 when a whole file skips itself.
    counts = count_outcomes(report, 0 if process.returncode == 5 else process.returncode)
    outcome = "FAILED" if counts["failed"] else f"{counts['passed']} ok"
    line = f"{file} [{Path(python).parent.parent.name}]: {outcome} ({seconds:.0f} s)\n"
    is_notable = counts["failed"] or counts["skipped"]
    print(line + (process.stdout if is_notable else ""), end="", flush=True)
    return counts


def depends_on_jax_version(file: Path) -> bool:
    # The cross tests are slow, and are about machine code and not about what JAX writes.
    return not file.is_relative_to("tests/cross") and bool(IMPORTS_JAX.search(file.read_text()))


def list_pytest_runs(pythons: list[str]) -> list[tuple[str, Path]]:
    return [
        (python, file)
        for file in sorted(Path("tests").rglob("test_*.py"))
        for python in pythons
        if python == pythons[0] or depends_on_jax_version(file)
    ]


def main() -> int:
    build = Path(sys.argv[1]).resolve()
    pythons = [os.path.abspath(python) for python in sys.argv[2:]]
    os.chdir(ROOT)
    os.environ["MESHRUN"] = str(build / "meshrun")
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(JOBS) as pool:
        total = run_ctest(build, Path(folder, "ctest.xml"))
        runs = [
            pool.submit(run_pytest, python, file, Path(folder, f"{index}.xml"))
            for index, (python, file) in enumerate(list_pytest_runs(pythons))
        ]
        try:
            for run in runs:
                total += run.result()
        finally:
            pool.shutdown(cancel_futures=True)
    skipped = f", {total['skipped']} skipped" if total["skipped"] else ""
    print(f"{total['passed']} passed, {total['failed']} failed{skipped}")
    return 1 if total["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
