"""Whether a harness's results agree with JAX's. Every tolerance here is one of JAX's own."""

import numpy as np
from jax._src.internal_test_util.lax_test_util import lax_ops
from jax._src.public_test_util import default_tolerance

# What JAX's tests allow beyond the default of a type: its tests of the elementwise ops, and those
# that run the harnesses from an export.
TOLERANCES = {record.op: record.tol for record in lax_ops() if isinstance(record.tol, dict)} | {
    "conv_general_dilated": {np.float32: 1e-4},
    "fft": dict.fromkeys([np.float32, np.float64, np.complex64, np.complex128], 1e-5),
}

# The backward error that JAX's tests allow a decomposition, in epsilons of the matrix's norm.
RESIDUAL_EPSILONS = 80


def widened(array):
    return array.astype(np.complex128 if array.dtype.kind == "c" else np.float64)


def adjoint(matrices):
    return matrices.conj().swapaxes(-1, -2)


def assert_close(actual, expected, tolerance=0):
    default = default_tolerance()[expected.dtype]
    if default == 0:
        np.testing.assert_array_equal(actual, expected)
        return
    tolerance = max(default, tolerance)
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(widened(actual), widened(expected), tolerance, tolerance)


def assert_small(residual, matrices, dtype):
    norms = [np.linalg.norm(x, axis=(-2, -1)) for x in (residual, widened(matrices))]
    assert np.all(norms[0] <= RESIDUAL_EPSILONS * np.finfo(dtype).eps * norms[1]), "the residual"


def assert_orthonormal(columns):
    identity = np.eye(columns.shape[-1])
    assert_small(adjoint(widened(columns)) @ columns - identity, identity, columns.dtype)


def assert_same_spectrum(actual, expected, matrices):
    assert_small((actual - expected)[..., None], matrices, expected.dtype)


def assert_eigenvectors(matrices, values, vectors):
    residual = widened(matrices) @ vectors - values[..., None, :] * widened(vectors)
    assert_small(residual, matrices, vectors.dtype)
    lengths = np.linalg.norm(widened(vectors), axis=-2, keepdims=True)
    assert_small(lengths - 1, lengths, vectors.dtype)


def judge_eig(case, results):
    (matrices,), (values, *vectors) = case.inputs, results
    # In any order: each value is near one of the other list.
    distances = abs(values[..., None] - case.expected[0][..., None, :])
    for axis in (-1, -2):
        assert_same_spectrum(distances.min(axis, initial=np.inf), 0 * values.real, matrices)
    if case.options["compute_left_eigenvectors"]:
        assert_eigenvectors(adjoint(matrices), values.conj(), vectors[0])
    if case.options["compute_right_eigenvectors"]:
        assert_eigenvectors(matrices, values, vectors[-1])


def judge_eigh(case, results):
    (matrices,), (vectors, values) = case.inputs, results
    hermitian = (matrices + adjoint(matrices)) / 2
    assert_same_spectrum(values, case.expected[1], hermitian)
    assert_eigenvectors(hermitian, values, vectors)
    assert_orthonormal(vectors)


def judge_svd(case, results):
    (matrices,), (values, *vectors) = case.inputs, results
    assert_same_spectrum(values, case.expected[0], matrices)
    if vectors:
        left, right = vectors
        count = values.shape[-1]
        product = (widened(left[..., :count]) * values[..., None, :]) @ right[..., :count, :]
        assert_small(product - matrices, matrices, values.dtype)
        assert_orthonormal(left)
        assert_orthonormal(adjoint(right))


def judge_qr(case, results):
    (matrices,), (q, r) = case.inputs, results
    assert_small(widened(q) @ r - matrices, matrices, q.dtype)
    assert_orthonormal(q)
    np.testing.assert_array_equal(r, np.triu(r))


def judge_sort(case, results):
    """An unstable sort may put the entries of equal keys in any order."""

    def with_ties_broken(arrays):
        axis = case.options["dimension"]
        order = np.lexsort([widened(array) for array in reversed(arrays)], axis)
        return [np.take_along_axis(array, order, axis) for array in arrays]

    exact_count = len(results) if case.options["is_stable"] else case.options["num_keys"]
    judge_values(case, results[:exact_count], case.expected[:exact_count])
    judge_values(case, with_ties_broken(results), with_ties_broken(case.expected))


def judge_approximate_top_k(case, results):
    """Equal values may be found at any of their indices."""
    (operand,), (values, indices) = case.inputs, results
    assert_close(values, case.expected[0])
    assert_close(np.take_along_axis(operand, indices, -1), values)
    assert np.diff(np.sort(indices)).all(), "an index repeats"


def judge_values(case, results, expected):
    for actual, wanted in zip(results, expected, strict=True):
        assert_close(actual, wanted, TOLERANCES.get(case.group, {}).get(wanted.dtype.type, 0))


JUDGES_OF_FREE_RESULTS = {
    "approx_top_k": judge_approximate_top_k,
    "eig": judge_eig,
    "eigh": judge_eigh,
    "qr": judge_qr,
    "sort": judge_sort,
    "svd": judge_svd,
}


def judge(case, results):
    """Raises an AssertionError unless they agree."""
    types = [[(x.dtype, x.shape) for x in arrays] for arrays in (results, case.expected)]
    assert types[0] == types[1], "the types differ"
    if case.group in JUDGES_OF_FREE_RESULTS:
        JUDGES_OF_FREE_RESULTS[case.group](case, results)
    else:
        judge_values(case, results, case.expected)
