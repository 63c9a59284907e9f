"""The examples on real libraries give JAX's results. `make conformance` installs the libraries."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from command import meshrun

ROOT = Path(__file__).resolve().parents[2]


@pytest.mark.parametrize("name", ["diffrax_solve", "flax_training", "mjx_step", "numpyro_chain"])
def test_example(name, tmp_path, run_under_plugin):
    stem = tmp_path / name
    subprocess.run([sys.executable, "-m", f"examples.libraries.{name}", stem], cwd=ROOT, check=True)
    report = meshrun("run", f"{stem}.jaxexport", f"{stem}.in.npz", "--expect", f"{stem}.out.npz")
    assert "as expected" in report
    if name == "mjx_step":
        return  # MJX itself refuses the platforms that it does not know.

    # The same script, unchanged, with meshrun as JAX's back end.
    run_under_plugin("-m", f"examples.libraries.{name}", f"{stem}-plugin")
    with np.load(f"{stem}-plugin.out.npz") as ours, np.load(f"{stem}.out.npz") as xla:
        for key, expected in xla.items():
            limit = 1e-3 * np.abs(expected).max(initial=0)
            np.testing.assert_allclose(ours[key], expected, rtol=0, atol=limit)
