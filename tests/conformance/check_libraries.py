"""The examples on real libraries give JAX's results. `make conformance` installs the libraries."""

import subprocess
import sys
from pathlib import Path

import pytest
from command import meshrun

ROOT = Path(__file__).resolve().parents[2]


@pytest.mark.parametrize("name", ["diffrax_solve", "flax_training", "mjx_step", "numpyro_chain"])
def test_example(name, tmp_path):
    stem = tmp_path / name
    subprocess.run([sys.executable, "-m", f"examples.libraries.{name}", stem], cwd=ROOT, check=True)
    report = meshrun("run", f"{stem}.jaxexport", f"{stem}.in.npz", "--expect", f"{stem}.out.npz")
    assert "as expected" in report
