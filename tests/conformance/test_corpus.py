"""StableHLO's own test files, as native code. tests/formats round-trips those without values."""

import os
import re
from pathlib import Path

import pytest
from command import meshrun

CORPUS = Path(os.environ.get("MESHRUN_CORPUS", "../shared"), "stablehlo")
EXCUSE = re.compile(r"needs the interpreter's \w+$")

pytestmark = pytest.mark.skipif(not CORPUS.is_dir(), reason=f"no {CORPUS}; set MESHRUN_CORPUS")


def check(files):
    """Gives the number of cases that passed, and the lines of the skipped and the second rule."""
    lines = meshrun("check", "--no-cache", "--timeout", 60, *files).splitlines()
    passed = int(re.fullmatch(r"(\d+) passed, 0 failed", lines[-1])[1])
    skipped = [line for line in lines if line.startswith("skipped: ")]
    return passed, skipped, [line for line in lines if line.startswith("second rule: ")]


def test_programs_from_jax_and_math_functions():
    programs = [*CORPUS.glob("testdata/*.mlir"), *CORPUS.glob("testdata/quantized/*.mlir")]
    functions = [*CORPUS.glob("math/*.mlir")]
    assert (len(programs), len(functions)) == (2451, 47)
    passed, skipped, by_second_rule = check(programs + functions)
    assert passed >= len(programs) + len(functions)
    assert skipped == []
    assert len(by_second_rule) <= 60


def test_cases_of_the_reference_interpreter():
    passed, skipped, by_second_rule = check(CORPUS.glob("interpret/*.mlir"))
    assert passed >= 499
    assert [line for line in skipped if not EXCUSE.search(line)] == []
    assert by_second_rule == []
