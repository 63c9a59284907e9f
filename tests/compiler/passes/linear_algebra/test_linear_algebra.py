"""Every CPU custom call of JAX's linear algebra, in every precision, against JAX itself."""

import os
import subprocess

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import export, lax
from jax.experimental import sparse

jax.config.update("jax_platforms", "cpu")

MESHRUN = os.environ.get("MESHRUN", "build/meshrun")
PRECISIONS = [np.float32, np.float64, np.complex64, np.complex128]
every_precision = pytest.mark.parametrize("dtype", PRECISIONS, ids=lambda d: d.__name__)
linalg = lax.linalg
QUICK_COMPILATION = {"xla_backend_optimization_level": 0}


def normal(dtype, *shape):
    values = np.random.default_rng(shape).normal(size=(2, *shape))
    return (values[0] + 1j * values[1] if np.iscomplexobj(dtype(0)) else values[0]).astype(dtype)


def adjoint(a):
    return a.conj().swapaxes(-1, -2)


def definite(dtype, *shape):
    a = normal(dtype, *shape, shape[-1])
    return (a @ adjoint(a) / max(shape[-1], 1) + np.eye(shape[-1])).astype(dtype)


@pytest.fixture(autouse=True)
def wide_types():
    with jax.enable_x64(True):
        yield


@pytest.fixture
def run(tmp_path):
    """Runs `function` on each tuple of arguments, all in one program. Gives the flat results."""

    def run_program(function, cases, environment=None):
        jitted = jax.jit(lambda cases: [function(*case) for case in cases], keep_unused=True)
        targets = ["cpu_csr_sparse_dense_ffi", "tridiagonal_solve_perturbed_ffi"]
        for family in ["geqp3", "gesvd", "ormqr", "unmqr"]:
            targets += [f"lapack_{letter}{family}_ffi" for letter in "sdcz"]
        unchecked = [export.DisabledSafetyCheck.custom_call(target) for target in targets]
        exported = export.export(jitted, disabled_checks=unchecked)(cases)
        program, inputs, outputs = (tmp_path / name for name in ["f.jaxexport", "i.npz", "o.npz"])
        program.write_bytes(exported.serialize())
        np.savez(inputs, *jax.tree.leaves(cases))
        process = subprocess.run(
            [MESHRUN, "run", program, inputs, "-o", outputs],
            capture_output=True,
            text=True,
            timeout=120,
            env={**os.environ, **(environment or {})},
            check=False,
        )
        if process.returncode != 0:
            raise RuntimeError(process.stderr)
        assert "illegal value" not in process.stdout + process.stderr
        with np.load(outputs) as results:
            actual = [results[f"arr_{i}"] for i in range(len(results))]
        oracle = jitted.lower(cases).compile(QUICK_COMPILATION)
        return actual, [np.asarray(leaf) for leaf in jax.tree.leaves(oracle(cases))]

    return run_program


@pytest.fixture
def compare(run):
    def compare_with_jax(function, cases):
        cases = [case if isinstance(case, tuple) else (case,) for case in cases]
        for i, (actual, expected) in enumerate(zip(*run(function, cases), strict=True)):
            assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
            if not np.issubdtype(expected.dtype, np.inexact):
                np.testing.assert_array_equal(actual, expected, err_msg=f"result {i}")
                continue
            scale = np.abs(expected[np.isfinite(expected)]).max(initial=1)
            tolerance = 1000 * np.finfo(expected.dtype).eps * scale
            np.testing.assert_allclose(actual, expected, 0, tolerance, err_msg=f"result {i}")

    return compare_with_jax


@every_precision
def test_cholesky(compare, dtype):
    cases = [definite(dtype, *shape) for shape in [(1,), (4,), (2, 3, 3), (5, 12), (170,), (0, 9)]]
    for order in [3, 20]:
        failing = definite(dtype, 3, order)
        failing[0, 1, 1] = -1
        failing[1, -1, 1] = np.nan
        cases.append(failing)
    compare(lambda a: linalg.cholesky(a, symmetrize_input=False), cases)


@every_precision
def test_lu(compare, dtype):
    shapes = [
        (1, 1),
        (3, 3),
        (2, 2, 4),
        (6, 4, 2),
        (5, 11, 11),
        (40, 27),
        (27, 40),
        (0, 3),
    ]
    cases = [normal(dtype, *shape) for shape in shapes]
    for order in [4, 12]:
        cases.append(normal(dtype, order, order))
        cases[-1][:, 1] = 0
    compare(linalg.lu, cases)


@every_precision
def test_triangular_solve(compare, dtype):
    def solve_every_way(a, b):
        return [
            linalg.triangular_solve(
                a,
                b if form & 1 else adjoint(b),
                left_side=bool(form & 1),
                lower=bool(form & 2),
                transpose_a=bool(form & 4),
                conjugate_a=form % 3 == 1,
                unit_diagonal=form % 3 == 2,
            )
            for form in range(8)
        ]

    shapes = [(3, 2), (5, 2, 1), (2, 30, 7), (4, 0)]
    cases = [(definite(dtype, *shape[:-1]), normal(dtype, *shape)) for shape in shapes]
    compare(solve_every_way, cases)


@every_precision
def test_solve_and_its_gradient(compare, dtype):
    def loss(a, b):
        return jnp.sum(abs(jnp.linalg.solve(a, b)) ** 2) + jnp.linalg.slogdet(a)[1]

    cases = [(definite(dtype, order), normal(dtype, order, 2)) for order in [3, 40]]
    compare(jax.value_and_grad(loss), cases)


@every_precision
def test_qr(compare, dtype):
    def factor(a):
        return linalg.qr(a), linalg.qr(a, full_matrices=False, pivoting=True)

    compare(
        factor,
        [normal(dtype, *shape) for shape in [(1, 1), (3, 7, 4), (4, 9), (50, 40)]],
    )


@every_precision
def test_products_with_reflectors(compare, dtype):
    def multiply(a, scales, c):
        products = [linalg.householder_product(a, scales)]
        for transpose in [False, True]:
            products.append(linalg.ormqr(a, scales, c, left=True, transpose=transpose))
            products.append(linalg.ormqr(a, scales, adjoint(c), left=False, transpose=transpose))
        return products

    cases = []
    for *batch, rows, columns in [(5, 3), (3, 6, 6)]:
        a, scales = np.linalg.qr(normal(dtype, *batch, rows, columns), mode="raw")
        cases.append((a.swapaxes(-1, -2).copy(), scales, normal(dtype, *batch, rows, 2)))
    compare(multiply, cases)


def projectors(vectors):
    """Rids unit column vectors of their free phases."""
    return vectors * vectors[..., :1, :].conj()


def with_one_bad_matrix(a, value):
    a = a.copy()
    a[0, -1, 0] = a[0, 0, -1] = value
    return a


@every_precision
def test_hermitian_eigenproblem(compare, dtype):
    def decompose(a):
        results = []
        for lower in [True, False]:
            vectors, values = linalg.eigh(a, lower=lower, symmetrize_input=False)
            results += [values, (vectors * values[..., None, :]) @ adjoint(vectors)]
        return results

    cases = [normal(dtype, *shape) for shape in [(1, 1), (2, 3, 5, 5), (40, 40), (0, 0)]]
    compare(decompose, cases)


def test_nan_spoils_only_its_own_eigenproblem(run):
    # JAX leaves some meaningless numbers among the NaNs here.
    a = with_one_bad_matrix(normal(np.float64, 2, 30, 30), np.nan)
    (actual,), (expected,) = run(jnp.linalg.eigvalsh, [(a,)])
    assert np.isnan(actual[0]).all()
    np.testing.assert_allclose(actual[1], expected[1], atol=1e-12)


@every_precision
def test_general_eigenproblem(compare, dtype):
    def decompose(a):
        values, left, right = linalg.eig(a)
        alone = linalg.eig(a, compute_left_eigenvectors=False, compute_right_eigenvectors=False)[0]
        order = jnp.argsort(values.real + values.imag / 7)
        vectors = [
            jnp.take_along_axis(projectors(v), order[..., None, :], -1) for v in (left, right)
        ]
        return jnp.take_along_axis(values, order, -1), jnp.sort(abs(alone)), vectors

    cases = [normal(dtype, *shape) for shape in [(1, 1), (3, 4, 4), (9, 9)]]
    compare(decompose, [*cases, with_one_bad_matrix(normal(dtype, 2, 3, 3), np.inf)])


@every_precision
def test_schur(compare, dtype):
    def decompose(a):
        form, vectors = linalg.schur(a)
        (alone,) = linalg.schur(a, compute_schur_vectors=False)
        diagonal = jnp.sort(jnp.diagonal(alone, 0, -2, -1).real)
        return vectors @ form @ adjoint(vectors), jnp.tril(form, -2), diagonal

    compare(decompose, [normal(dtype, *shape) for shape in [(1, 1), (3, 4, 4), (12, 12)]])


@every_precision
@pytest.mark.parametrize("algorithm", [linalg.SvdAlgorithm.DEFAULT, linalg.SvdAlgorithm.QR])
def test_singular_values(compare, dtype, algorithm):
    def decompose(a):
        results = [linalg.svd(a, compute_uv=False, algorithm=algorithm)]
        for full in [True, False]:
            u, s, vt = linalg.svd(a, full_matrices=full, algorithm=algorithm)
            rank = s.shape[-1]
            product = (u[..., :rank] * s[..., None, :]) @ vt[..., :rank, :]
            results += [s, product, adjoint(u) @ u, vt @ adjoint(vt)]
        return results

    compare(decompose, [normal(dtype, *shape) for shape in [(1, 1), (3, 6, 4), (30, 45)]])


@every_precision
def test_hessenberg_and_tridiagonal_forms(compare, dtype):
    def reduce(a):
        return (
            linalg.hessenberg(a),
            linalg.tridiagonal(a),
            linalg.tridiagonal(a, lower=False),
        )

    compare(reduce, [normal(dtype, *shape) for shape in [(1, 1), (3, 4, 4), (10, 10)]])


@every_precision
@pytest.mark.parametrize("perturb", [False, True])
def test_tridiagonal_solve(compare, dtype, perturb):
    cases = []
    for shape in [(1, 1), (2, 3), (3, 9, 2), (20, 1)]:
        below, diagonal, above = normal(dtype, 3, *shape[:-1])
        below[..., 0] = above[..., -1] = 0
        cases.append((below, diagonal + 1, above, normal(dtype, *shape)))
    singular = np.array([[0, 1], [1, 1], [1, 0]], dtype)
    cases.append((*singular, normal(dtype, 2, 1)))
    compare(
        lambda *system: linalg.tridiagonal_solve(*system, perturb_singular=perturb),
        cases,
    )


@pytest.mark.parametrize("dtype", [np.int32, np.int64, *PRECISIONS], ids=lambda d: d.__name__)
def test_sparse_product(compare, dtype):
    def multiply(entries, columns, starts, dense):
        matrix = sparse.BCSR((entries, columns, starts), shape=(len(starts) - 1, len(dense)))
        return matrix @ dense

    cases = []
    for index_type, shape in [(np.int32, (30,)), (np.int64, (30, 23))]:
        columns = np.random.default_rng(0).integers(30, size=100).astype(index_type)
        starts = np.array([0, 0, 7, 8, 8, 60, 100], index_type)
        cases.append((normal(dtype, 100), columns, starts, normal(dtype, *shape)))
    compare(multiply, cases)


def test_missing_openblas_is_named(run, tmp_path):
    environment = {"MESHRUN_OPENBLAS": str(tmp_path / "absent.so")}
    with pytest.raises(RuntimeError, match="dgeqrf.*libopenblas0-pthread"):
        run(linalg.qr, [(normal(np.float64, 20, 20),)], environment)
    (actual,), (expected,) = run(linalg.cholesky, [(definite(np.float64, 20),)], environment)
    np.testing.assert_allclose(actual, expected, atol=1e-13)


@every_precision
def test_values_whose_vectors_are_dropped(compare, dtype):
    def values(a):
        singular = [linalg.svd(a[..., 1:], full_matrices=is_full)[1] for is_full in (False, True)]
        return jnp.linalg.eigvalsh(a), singular

    compare(values, [definite(dtype, 3, 4), definite(dtype, 40)])
