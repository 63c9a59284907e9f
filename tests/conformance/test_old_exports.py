"""The records of earlier exports that JAX ships give the values that were stored with them."""

import importlib
import pkgutil

import numpy as np
import pytest
from command import run_program
from jax._src.internal_test_util import export_back_compat_test_data as package
from judge import adjoint, assert_eigenvectors, assert_orthonormal, assert_small

# The relative and absolute tolerances of JAX's tests of these records, by the type of a real part.
TOLERANCES = {"float32": (1e-3, 1e-4), "float64": (1e-5, 1e-12)}


def find_records(name, value):
    if isinstance(value, dict) and "testdata_version" in value:
        if value["platform"] == "cpu":
            yield name, value
    elif isinstance(value, dict):
        for key, inner in value.items():
            yield from find_records(f"{name}.{key}", inner)


def load_records():
    for module in pkgutil.iter_modules(package.__path__):
        contents = vars(importlib.import_module(f"{package.__name__}.{module.name}"))
        data = {key: value for key, value in contents.items() if key.startswith("data")}
        yield from find_records(module.name, data)


RECORDS = dict(load_records())


def assert_close(actual, expected):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    np.testing.assert_allclose(actual, expected, *TOLERANCES.get(expected.real.dtype.name, (0, 0)))


def counting_matrix(size):
    """The input that the programs of eigenvalues make for themselves."""
    return np.arange(size * size, dtype=np.float64).reshape(size, size)


def check_eig(record, values, left, right):
    assert_close(np.sort(values), np.sort(record["expected_outputs"][0]))
    matrix = counting_matrix(len(values))
    assert_eigenvectors(adjoint(matrix), values.conj(), left)
    assert_eigenvectors(matrix, values, right)


def check_eigh(record, vectors, values):
    assert_close(values, record["expected_outputs"][1])
    matrix = counting_matrix(len(values))
    assert_eigenvectors((matrix + matrix.T) / 2, values, vectors)
    assert_orthonormal(vectors)


def check_schur(record, triangle, vectors):
    (matrix,) = record["inputs"]
    assert_small(vectors @ triangle @ adjoint(vectors) - matrix, matrix, matrix.dtype)
    assert_orthonormal(vectors)
    assert not np.tril(triangle, -2).any()


def check_values(record, *results):
    for actual, expected in zip(results, record["expected_outputs"], strict=True):
        assert_close(actual, expected)


# Their vectors depend on the build of LAPACK.
CHECKS = {"eig": check_eig, "eigh": check_eigh, "schur": check_schur}


def test_records_are_found():
    assert len(RECORDS) >= 48


@pytest.mark.parametrize("name", RECORDS)
def test_record(name):
    record = RECORDS[name]
    types = [array.dtype for array in record["expected_outputs"]]
    results = run_program(record["mlir_module_serialized"], record["inputs"], types)
    CHECKS.get(name.split("_")[1], check_values)(record, *results)
