"""Reports the line coverage of src/ from the counts that a coverage build has left.

usage: report_coverage.py BUILD

A line counts once, however many objects hold it, and is covered if it ran in any of them. The lines
that never ran are listed in BUILD/uncovered.txt.
"""

import json
import os
import subprocess
import sys
from collections import Counter, defaultdict
from pathlib import Path

SOURCES = Path(__file__).resolve().parents[1] / "src"


def read_lines(build: Path) -> dict[tuple[Path, int], bool]:
    """For each line of code, whether it ran. An object that never ran has only its notes."""
    has_run: dict[tuple[Path, int], bool] = defaultdict(bool)
    for notes in build.rglob("*.gcno"):
        command = ["gcov", "--json-format", "--stdout", str(notes)]
        report = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
        for file in report["files"]:
            path = Path(os.path.normpath(build / file["file"]))
            for line in file["lines"] if path.is_relative_to(SOURCES) else ():
                has_run[path.relative_to(SOURCES), line["line_number"]] |= line["count"] > 0
    return has_run


def main() -> None:
    build = Path(sys.argv[1]).resolve()
    lines: Counter[str] = Counter()
    covered: Counter[str] = Counter()
    uncovered = []
    for (path, number), has_run in sorted(read_lines(build).items()):
        lines[path.parts[0]] += 1
        covered[path.parts[0]] += has_run
        if not has_run:
            uncovered.append(f"src/{path}:{number}\n")
    (build / "uncovered.txt").write_text("".join(uncovered))
    rows = [(f"src/{folder}", covered[folder], lines[folder]) for folder in lines]
    for name, count, total in [*rows, ("src", covered.total(), lines.total())]:
        print(f"{name:<20} {count:>6} of {total:>6} lines  {count / total:.1%}")


if __name__ == "__main__":
    main()
