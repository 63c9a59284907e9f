"""The corpus of pipeline cases, through the command."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

CORPUS = Path(os.environ.get("MESHRUN_CORPUS", "../shared")) / "pipelines"
CASES = sorted(path.parent for path in CORPUS.glob("*/reference.json"))
ACCEPTED = [case for case in CASES if not case.name.startswith("reject_")]

pytestmark = pytest.mark.skipif(not CASES, reason=f"there are no cases in {CORPUS}")


def meshrun(*arguments):
    process = subprocess.run(
        [os.environ["MESHRUN"], *arguments], capture_output=True, text=True, check=False
    )
    assert process.returncode == 0, process.stderr
    return process.stdout


def named_only(fragments):
    return {mesh: [each for each in items if each["origins"]] for mesh, items in fragments.items()}


@pytest.mark.parametrize("case", ACCEPTED, ids=lambda case: case.name)
def test_a_saved_case_has_the_references_values_and_order(case, tmp_path):
    saved, output = tmp_path / "case.mrx", tmp_path / "results.npz"
    meshrun("compile", case / "program.mlir", "--pipeline", case / "config.json", "-o", saved)
    meshrun("run", saved, case / "inputs.npz", "-o", output)
    with np.load(output) as actual, np.load(case / "expected.npz") as expected:
        assert sorted(actual) == sorted(expected)
        for name, values in expected.items():
            assert (actual[name].dtype, actual[name].shape) == (values.dtype, values.shape)
            if values.dtype.kind == "f":
                np.testing.assert_allclose(actual[name], values, rtol=1e-4, atol=1e-5)
            else:
                np.testing.assert_array_equal(actual[name], values)

    plan = json.loads(meshrun("inspect", saved, "--json"))
    reference = json.loads((case / "reference.json").read_text())
    assert named_only(plan["fragments"]) == named_only(reference["fragments"])
    assert plan["transfers"] <= reference["transfers"]
    assert plan["transfers"] == sum(route["count"] for route in plan["routes"])
    config = json.loads((case / "config.json").read_text())
    for key in ("input_meshes", "output_meshes"):
        for given, actual in zip(config[key], plan[key], strict=True):
            assert given in (None, actual)
