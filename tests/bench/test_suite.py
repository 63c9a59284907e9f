"""Every case of the speed suite gives JAX's values through `meshrun run`."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from bench.cases import SUITE, check_results, describe_difference, export_workload, run_case


@pytest.mark.parametrize("name", SUITE)
def test_values(name):
    # Unlike tmp_path, this is deleted at once: some cases have hundreds of megabytes of inputs.
    with tempfile.TemporaryDirectory() as folder:
        case = export_workload(name, Path(folder))
        check_results(case, run_case(case))


@pytest.mark.parametrize(
    ("actual", "expected", "is_right"),
    [
        (np.float32([100, 0.09]), np.float32([100, 0]), True),
        (np.float32([100, 0.11]), np.float32([100, 0]), False),
        (np.complex128([100, 2e-4j]), np.complex128([100, 0]), False),
        (np.float64([np.nan]), np.float64([1]), False),
        (np.float64([np.inf, 2]), np.float64([np.inf, 1]), False),
        (np.int64([2**60 + 1]), np.int64([2**60]), False),
        (np.float32([1]), np.float64([1]), False),
        (np.float32([1]), np.float32(1), False),
    ],
)
def test_the_judge_of_values(actual, expected, is_right):
    assert (describe_difference(np.asarray(actual), np.asarray(expected)) is None) == is_right


def test_the_benchmark_reports_the_chosen_cases(tmp_path):
    report = tmp_path / "figures.json"
    names = ["controller", "overlapping_shift", "scalar_while_walk", "startup"]
    names.append("scalar_while_walk_x10")
    flags = ["--rounds", "1", "--seconds", "0.01", "--json", report]
    subprocess.run([sys.executable, "-m", "bench", *names, *flags], check=True)
    sections = json.loads(report.read_text())["sections"]
    assert {name for cases in sections.values() for name in cases} == {*names, "geometric mean"}
    *cases, mean = (row["run"] for row in sections["reports"].values())
    assert mean == pytest.approx(np.sqrt(cases[0] * cases[1]))
    assert sections["startup"]["startup"]["meshrun"]["peak_mb"] < 10
    assert sections["larger"]["scalar_while_walk_x10"]["growth"] == pytest.approx(10, rel=0.01)

    chart = tmp_path / "chart.svg"
    tables = subprocess.check_output([sys.executable, "-m", "bench.present", report, chart])
    assert f"| mean |  |  | {mean:.2f} |" in tables.decode()
    assert f"{mean:.1f}" in ElementTree.parse(chart).getroot().itertext()
