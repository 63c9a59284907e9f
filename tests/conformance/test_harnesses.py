"""JAX's harnesses of its primitives: a seeded sample, or all with MESHRUN_HARNESSES=all."""

import os
import subprocess
import sys
import tomllib
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jax
import pytest
from cases import case_path, load_case, load_index
from command import MESHRUN, Refused, run_program
from judge import judge

import meshrun

HERE = Path(__file__).parent
RECORDER = HERE / "record_harnesses.py"
SAMPLE = None if os.environ.get("MESHRUN_HARNESSES") == "all" else 100
JOBS = min(os.cpu_count(), 8)


def is_recorded(folder):
    names = load_index(folder)[:SAMPLE]
    return names and all(case_path(folder, name).exists() for name in names)


def record(bits):
    """Gives the folder of cases, which lasts until JAX or the way of recording changes."""
    root = os.environ.get("MESHRUN_HARNESS_CACHE", Path(MESHRUN).parent / "harnesses")
    folder = Path(root, f"jax-{jax.__version__}-{bits}-{zlib.crc32(RECORDER.read_bytes()):08x}")
    if not is_recorded(folder):
        command = [sys.executable, RECORDER, folder, f"--bits={bits}"]
        command += [f"--sample={SAMPLE}"] if SAMPLE else []
        count = 1 if SAMPLE else JOBS
        shares = [subprocess.Popen([*command, "--share", str(i), str(count)]) for i in range(count)]
        assert [share.wait() for share in shares] == [0] * count
    return folder


def find_fault(case):
    try:
        types = [array.dtype for array in case.expected]
        judge(case, run_program(case.program, case.inputs, types))
    except (AssertionError, Refused) as error:
        return f"{type(error).__name__}: {error}"
    return None


def listed_failures(bits):
    causes = tomllib.loads((HERE / "known_failures.toml").read_text())["causes"]
    cpu = meshrun.Client().topology.cpu
    return {
        name
        for cause in causes
        if jax.__version__ in cause.get("jax", [jax.__version__])
        and cpu in cause.get("cpus", [cpu])
        and cause.get("bits", 32) == bits
        for name in cause["harnesses"]
    }


@pytest.mark.parametrize("bits", [32] if SAMPLE else [32, 64])
def test_only_the_listed_harnesses_fail(bits):
    folder = record(bits)
    names = load_index(folder)
    cases = [case for name in names[:SAMPLE] if not (case := load_case(folder, name)).refusal]
    with ThreadPoolExecutor(JOBS) as pool:
        verdicts = zip(cases, pool.map(find_fault, cases), strict=True)
        faults = {case.name: fault for case, fault in verdicts if fault}
    print(f"{len(cases) - len(faults)} of {len(cases)} pass in {bits} bits, on {jax.__version__}")

    listed = listed_failures(bits)
    unlisted = [f"{name}: {fault}" for name, fault in faults.items() if name not in listed]
    untried = set(names[SAMPLE:]) if SAMPLE else set()
    stale = [f"{name}: it passes, so take it off the list" for name in listed - untried - {*faults}]
    assert not unlisted + stale, "\n".join(unlisted + stale)
    assert len(cases) >= 0.95 * len(names[:SAMPLE]), "JAX exported too few"
    # The target is for JAX's default mode. The 64-bit run has only the harnesses of wide types.
    if not SAMPLE and bits == 32:
        assert len(faults) <= 0.005 * len(cases)
