"""Turns a workload into files for the command, and judges results against its oracle."""

import os
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax
import numpy as np

from bench.reports import CASES, REFERENCES
from bench.workloads import WORKLOADS

MESHRUN = Path(os.environ.get("MESHRUN", "build/meshrun")).resolve()
SUITE = WORKLOADS | CASES


class CaseError(Exception):
    """meshrun failed on a case, or gave wrong values."""


@dataclass
class Case:
    function: Any  # Under jax.jit.
    arguments: Sequence[Any]  # On their devices.
    program: Path
    inputs: Path
    expected: list[np.ndarray]
    flags: Sequence[str] = ()  # For the command, such as --pipeline and its file.


def export_case(
    function: Any,
    arguments: Sequence[Any],
    folder: Path,
    reference: Callable[..., list[np.ndarray]] | None = None,
) -> Case:
    """Writes a jitted function on flat arguments to `folder`. JAX is the default oracle."""
    program, inputs = folder / "program.jaxexport", folder / "inputs.npz"
    placed = jax.block_until_ready(jax.device_put(list(arguments)))
    program.write_bytes(jax.export.export(function)(*placed).serialize())
    np.savez(inputs, *arguments)
    results = reference(*arguments) if reference else jax.tree.leaves(function(*placed))
    return Case(function, placed, program, inputs, [np.asarray(result) for result in results])


def export_workload(name: str, folder: Path, scale: int = 1) -> Case:
    function, arguments = SUITE[name](scale)
    return export_case(jax.jit(function), arguments, folder, REFERENCES.get(name))


def call(*command: str | Path, stdin: bytes = b"", timeout: float | None = None) -> bytes:
    """Runs a program to its end, and returns its output."""
    process = subprocess.run(
        command, input=stdin, capture_output=True, check=False, timeout=timeout
    )
    if process.returncode != 0:
        message = process.stderr.decode(errors="replace").strip()
        raise CaseError(f"{Path(command[0]).name} ended with {process.returncode}: {message}")
    return process.stdout


def run_case(case: Case, *flags: str) -> list[np.ndarray]:
    """Returns the results of `meshrun run`."""
    path = case.program.with_name("results.npz")
    call(MESHRUN, "run", case.program, case.inputs, "-o", path, "--no-cache", *case.flags, *flags)
    with np.load(path) as results:
        return [results[f"arr_{index}"] for index in range(len(results))]


def pack_arguments(case: Case) -> bytes:
    """The input of examples/run_saved."""
    return b"".join(np.asarray(argument).tobytes() for argument in case.arguments)


def unpack_results(case: Case, output: bytes) -> list[np.ndarray]:
    """Reads the output of examples/run_saved."""
    ends = np.cumsum([expected.nbytes for expected in case.expected])
    if len(output) != ends[-1]:
        raise CaseError(f"{len(output)} bytes of results, but expected {ends[-1]}")
    return [
        np.frombuffer(output[end - like.nbytes : end], like.dtype).reshape(like.shape)
        for like, end in zip(case.expected, ends, strict=True)
    ]


def describe_difference(actual: np.ndarray, expected: np.ndarray) -> str | None:
    """Integers must be equal; f32 within 1e-3 and f64 within 1e-6 of the largest magnitude."""
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return f"is {actual.dtype}{actual.shape}, but expected {expected.dtype}{expected.shape}"
    if np.issubdtype(expected.dtype, np.inexact):
        share = 1e-6 if np.finfo(expected.dtype).bits == 64 else 1e-3
        limit = share * np.abs(expected[np.isfinite(expected)]).max(initial=0)
        is_right = np.isclose(actual, expected, rtol=0, atol=limit, equal_nan=True)
    else:
        is_right = actual == expected
    if is_right.all():
        return None
    first = int(np.argmin(is_right))
    return (
        f"is wrong in {np.count_nonzero(~is_right)} of {expected.size} elements: "
        f"number {first} is {actual.flat[first]}, but expected {expected.flat[first]}"
    )


def check_results(case: Case, results: Sequence[np.ndarray]) -> None:
    if len(results) != len(case.expected):
        raise CaseError(f"{len(results)} results, but expected {len(case.expected)}")
    for index, (actual, expected) in enumerate(zip(results, case.expected, strict=True)):
        if difference := describe_difference(actual, expected):
            raise CaseError(f"result {index} {difference}")
