import os
import subprocess

import jax
import numpy as np
import pytest

MESHRUN = os.environ.get("MESHRUN", "build/meshrun")


@pytest.fixture
def run(tmp_path):
    """Runs a function on 1 and on 3 threads, checks its results exactly, and returns its plan."""

    def run_function(function, *arguments, expected=None, donate=()):
        jitted = jax.jit(lambda *a: jax.tree.leaves(function(*a)), donate_argnums=donate)
        (tmp_path / "f").write_bytes(jax.export.export(jitted)(*arguments).serialize())
        np.savez(tmp_path / "in.npz", *arguments)
        wanted = jitted(*arguments) if expected is None else expected
        for threads in "1", "3":
            files = [tmp_path / "f", tmp_path / "in.npz", "-o", tmp_path / "out.npz"]
            options = ["--threads", threads, "--no-cache", "--dump", tmp_path / "dump"]
            subprocess.run([MESHRUN, "run", *files, *options], check=True, capture_output=True)
            with np.load(tmp_path / "out.npz") as results:
                assert len(results) == len(wanted)
                for i, value in enumerate(wanted):
                    np.testing.assert_array_equal(results[f"arr_{i}"], value)
        return (tmp_path / "dump" / "native_plan.txt").read_text()

    return run_function
