"""Runs a program through the command."""

import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np

MESHRUN = os.environ.get("MESHRUN", "build/meshrun")


class Refused(Exception):
    pass


def meshrun(*arguments):
    process = subprocess.run([MESHRUN, *map(str, arguments)], capture_output=True, text=True)
    if process.returncode != 0:
        raise Refused(f"exit status {process.returncode}: {process.stderr.strip()}")
    return process.stdout


def storable(array):
    """NumPy can read the types of ml_dtypes back only as bare bytes."""
    is_standard = array.dtype.type.__module__ == "numpy"
    return array if is_standard else array.view(f"V{array.dtype.itemsize}")


def run_program(program, inputs, result_types, flags=()):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "program").write_bytes(program)
        np.savez(folder / "in.npz", *map(storable, inputs))
        files = [folder / "program", folder / "in.npz", "-o", folder / "out.npz"]
        meshrun("run", *files, "--no-cache", "--timeout", 60, *flags)
        with np.load(folder / "out.npz") as stored:
            results = [stored[f"arr_{index}"] for index in range(len(stored))]
    return [
        result.view(dtype) if result.dtype.kind == "V" else result
        for result, dtype in zip(results, result_types, strict=True)
    ]
