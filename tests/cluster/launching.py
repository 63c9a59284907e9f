"""Starting jobs with the MPI library's own launcher."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

MESHRUN = Path(os.environ["MESHRUN"])
PROGRAMS = Path(__file__).parent / "programs"
MPIRUN = shutil.which("mpirun.mpich") or shutil.which("mpirun")
HAS_MPI = bool(MPIRUN) and MESHRUN.with_name("libmeshrun_mpi.so").exists()

needs_mpi = pytest.mark.skipif(not HAS_MPI, reason="there is no mpirun, or no MPI module")


def start(*words, **variables):
    return subprocess.Popen(
        [MPIRUN, *map(str, words)],
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"} | variables,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def finish(job, seconds=240):
    """The launcher takes its ranks with it when it is told to end."""
    try:
        output, errors = job.communicate(timeout=seconds)
    except subprocess.TimeoutExpired:
        job.terminate()
        pytest.fail(f"the job hung: {job.communicate()}")
    return subprocess.CompletedProcess(job.args, job.returncode, output, errors)


def mpirun(count, *command, status=0, **variables):
    done = finish(start("-n", count, *command, **variables))
    assert done.returncode == status, done.stdout + done.stderr
    return done


def script(name, *arguments):
    return sys.executable, PROGRAMS / name, *arguments


def results_across_ranks(program, inputs):
    """Yields the results of `meshrun run` on 2 and on 4 ranks, or nothing without MPI.

    The program is compiled once, and left beside its source as an .mrx file.
    """
    saved, output = program.with_suffix(".mrx"), program.with_name("results_across_ranks.npz")
    subprocess.run([MESHRUN, "compile", program, "-o", saved], check=True)
    for count in (2, 4) if HAS_MPI else ():
        mpirun(count, MESHRUN, "run", saved, inputs, "-o", output)
        with np.load(output) as arrays:
            yield [arrays[f"arr_{index}"] for index in range(len(arrays))]
