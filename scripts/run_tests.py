"""Runs the C tests, then the Python tests, and ends with one line that counts them all.

Each Python file has a process of its own, because JAX's settings, such as 64-bit mode and the
devices, are global.
"""

import argparse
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


def list_python_tests(options: argparse.Namespace) -> list[Path]:
    files: list[Path] = options.only or sorted(Path("tests").rglob("test_*.py"))
    if options.only_jax:
        return [file for file in files if IMPORTS_JAX.search(file.read_text())]
    return files if options.python else []


def parse_command_line() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("python", nargs="?", type=os.path.abspath, help="without it, only C tests")
    parser.add_argument("--only-jax", action="store_true", help="the files that import JAX")
    parser.add_argument("--only", nargs="+", type=Path, metavar="FILE", help="these Python files")
    return parser.parse_args()


def main() -> int:
    options = parse_command_line()
    build = options.build.resolve()
    os.chdir(ROOT)
    os.environ["MESHRUN"] = str(build / "meshrun")
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(JOBS) as pool:
        total: Counter[str] = Counter()
        if not options.only and not options.only_jax:
            total += run_ctest(build, Path(folder, "ctest.xml"))
        runs = [
            pool.submit(run_pytest, options.python, file, Path(folder, f"{index}.xml"))
            for index, file in enumerate(list_python_tests(options))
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
