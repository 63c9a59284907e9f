"""Prints the tables of docs/speed.md, and draws its chart, from the figures of `--json`.

usage: python -m bench.present FIGURES.json CHART.svg
"""

import json
import math
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from bench.section import MEAN, Figures, format_time

CHARTED = {"workloads": "Workloads", "reports": "Reports", "libraries": "Library examples"}
UNCHARTED = {"sharded": "Sharded", "gpt2": "GPT-2"}
LARGER_SUFFIX = "_x10"

# The chart, in pixels. Bars start at XLA's speed, on a scale of powers of two.
ROW_HEIGHT = 18
LABEL_WIDTH = 170
DOUBLING_WIDTH = 56
TOP = 52
BAR_COLOR, MEAN_COLOR = "#5b9bd5", "#1f4e79"


def print_table(title: str, header: list[str], rows: Iterable[list[str]]) -> None:
    print(f"### {title}\n\n| {' | '.join(header)} |\n|---|{'--:|' * (len(header) - 1)}")
    for cells in rows:
        print(f"| {' | '.join(cells)} |")
    print()


def microseconds(value: float) -> str:
    return format_time(value).replace("us", "µs")


def time_cell(row: dict[str, Any], side: str, key: str = "median_us") -> str:
    return microseconds(row[side][key]) if side in row else ""


def ratio_cell(row: dict[str, Any], key: str) -> str:
    return f"{row[key]:.2f}" if key in row else ""


def print_section(title: str, figures: Figures, sections: dict[str, Figures]) -> None:
    """Beside each case stand its figures at ten times the size, and against IREE."""
    extras = {
        "speed at 10 times": ("larger", LARGER_SUFFIX, "run"),
        "memory growth": ("larger", LARGER_SUFFIX, "growth"),
        "speed over IREE's": ("iree", "_iree", "run"),
    }
    columns = {
        "case": ["mean" if name == MEAN else f"`{name}`" for name in figures],
        "meshrun": [time_cell(row, "meshrun") for row in figures.values()],
        "XLA": [time_cell(row, "xla") for row in figures.values()],
    }
    for label, key in {"speed": "run", "compile time": "compile", "memory": "memory"}.items():
        columns[label] = [ratio_cell(row, key) for row in figures.values()]
    for label, (section, suffix, key) in extras.items():
        rows = [sections.get(section, {}).get(name + suffix, {}) for name in figures]
        columns[label] = [ratio_cell(row, key) for row in rows]
    columns = {label: cells for label, cells in columns.items() if any(cells)}
    print_table(title, list(columns), map(list, zip(*columns.values(), strict=True)))


def print_call(row: dict[str, Any]) -> None:
    rows = [
        [label, *(time_cell(row, side, key) for side in ("meshrun", "c", "xla"))]
        for label, key in {"median": "median_us", "99.9th percentile": "p999_us"}.items()
    ]
    print_table("A call", ["`controller`", "meshrun", "plain C", "XLA"], rows)


def print_sequences(figures: Figures) -> None:
    rows = [
        [f"`{name}`", microseconds(row["meshrun_us"]), microseconds(row["peer_us"])]
        + [ratio_cell(row, "run")]
        for name, row in figures.items()
    ]
    print_table("Sequences", ["case", "meshrun", "NumPy or SciPy", "speed"], rows)


def print_products(figures: Figures) -> None:
    rows = [
        [f"`{name}`", *(f"{row[f'{side}_gflops']:.0f}" for side in ("meshrun", "openblas"))]
        + [ratio_cell(row, "run")]
        for name, row in figures.items()
    ]
    print_table("Matrix products", ["GFLOP/s", "meshrun", "OpenBLAS", "speed"], rows)


def print_limits(figures: Figures) -> None:
    rows = [
        [f"`{name}`", microseconds(row["meshrun_us"]), microseconds(row["limit_us"])]
        + [ratio_cell(row, "over_limit")]
        for name, row in figures.items()
    ]
    print_table("The machine's limits", ["case", "meshrun", "limit", "over the limit"], rows)


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}"{style}>{words}</text>'


def position(speed: float) -> float:
    return LABEL_WIDTH + DOUBLING_WIDTH * (math.log2(max(speed, 0.5)) + 1)


def draw_bar(name: str, speed: float, y: int) -> Iterator[str]:
    left, right = sorted([position(1), position(speed)])
    color = MEAN_COLOR if name == MEAN else BAR_COLOR
    yield text(LABEL_WIDTH - 8, y, name, ' text-anchor="end"')
    box = f'x="{left:.0f}" y="{y - 11}" width="{right - left:.0f}" height="13"'
    yield f'<rect {box} fill="{color}"/>'
    yield text(right + 5, y, f"{speed:.1f}")


def draw_chart(charted: dict[str, Figures]) -> str:
    marks, y = [], TOP
    for title, figures in charted.items():
        y += ROW_HEIGHT + 8
        marks.append(text(8, y, title, ' font-weight="bold"'))
        for name, row in figures.items():
            y += ROW_HEIGHT
            marks += draw_bar(name, row["run"], y)
    fastest = max(row["run"] for figures in charted.values() for row in figures.values())
    ticks = [2**power for power in range(math.ceil(math.log2(max(fastest, 2))) + 1)]
    width, height = position(ticks[-1]) + 50, y + ROW_HEIGHT
    frame = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0f}" height="{height}"'
        ' font-family="sans-serif" font-size="12" fill="#222">',
        '<rect width="100%" height="100%" fill="white"/>',
        text(position(1), 20, "meshrun's speed over XLA's (log scale)", ' font-size="14"'),
    ]
    for tick in ticks:
        frame.append(f'<path d="M{position(tick):.0f} {TOP}V{y + 6}" stroke="#ddd"/>')
        frame.append(text(position(tick), TOP - 6, str(tick), ' text-anchor="middle"'))
    return "\n".join([*frame, *marks, "</svg>\n"])


def main() -> int:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    report = json.loads(Path(sys.argv[1]).read_text())
    sections = report["sections"]
    charted = {title: sections[name] for name, title in CHARTED.items() if sections.get(name)}
    if not charted or any("error" in row for rows in sections.values() for row in rows.values()):
        sys.exit(f"{sys.argv[1]} has a failed case, or none of the sections {', '.join(CHARTED)}")
    print(f"{report['machine']}\n")
    for title, figures in charted.items():
        print_section(title, figures, sections)
    for name, title in UNCHARTED.items():
        if sections.get(name):
            print_section(title, sections[name], sections)
    if "limits" in sections:
        print_limits(sections["limits"])
    if "gemm" in sections:
        print_products(sections["gemm"])
    if "sequences" in sections:
        print_sequences(sections["sequences"])
    if "call" in sections:
        print_call(sections["call"]["controller"])
    Path(sys.argv[2]).write_text(draw_chart(charted))
    return 0


if __name__ == "__main__":
    sys.exit(main())
