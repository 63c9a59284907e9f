"""What JAX's harnesses leave out: narrow types, typed keys, and functions built on primitives."""

import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest
from command import run_program
from jax import lax, random, scipy
from jax.experimental import ode, sparse
from record_harnesses import host_arrays

UNGUARANTEED = [jax.export.DisabledSafetyCheck.custom_call("ALL")]


def assert_matches_jax(function, *arguments, tolerance=0.0):
    flat = jax.jit(lambda *leaves: jax.tree.leaves(function(*leaves)))
    program = jax.export.export(flat, disabled_checks=UNGUARANTEED)(*arguments).serialize()
    expected = host_arrays(flat(*arguments))
    results = run_program(program, host_arrays(arguments), [array.dtype for array in expected])
    for actual, wanted in zip(results, expected, strict=True):
        assert (actual.dtype, actual.shape) == (wanted.dtype, wanted.shape)
        if not jnp.issubdtype(wanted.dtype, jnp.inexact):
            np.testing.assert_array_equal(actual, wanted)
        else:
            wide = [array.astype(np.complex128) for array in (actual, wanted)]
            np.testing.assert_allclose(*wide, rtol=tolerance, atol=tolerance)


def normal(*shape):
    return np.random.default_rng(0).normal(size=shape).astype(np.float32)


NARROW_TYPES = ["int4", "uint4", "float4_e2m1fn"]
NARROW_TYPES += [name for name in vars(jnp) if name.startswith("float8") and "e5m3" not in name]


@pytest.mark.parametrize("name", NARROW_TYPES)
def test_narrow_type(name):
    def function(x, y, rows):
        arithmetic = lax.add(x, y), lax.mul(x, y), lax.max(x, y), lax.lt(x, y)
        moves = x.T, jnp.concatenate([x, y]), x[rows], x.at[rows].set(y[0])
        return arithmetic, moves, lax.sort(x), x.argmax(1), x.astype(np.float32)

    values = 3 * normal(2, 6, 8)
    x, y = (abs(values) if name == "uint4" else values).astype(getattr(ml_dtypes, name))
    assert_matches_jax(function, x, y, np.array([4, 0, 2], np.int32))


@pytest.mark.parametrize("implementation", ["threefry2x32", "rbg", "unsafe_rbg"])
def test_typed_key(implementation):
    def function(key):
        keys = random.split(key, 4)
        return keys, random.fold_in(key, 5), jax.vmap(random.uniform)(keys)

    assert_matches_jax(function, random.key(3, impl=implementation))


DISTRIBUTIONS = {
    "beta": lambda key: random.beta(key, 2.0, 0.5, (9,)),
    "binomial": lambda key: random.binomial(key, jnp.array([5.0, 500.0]), 0.3),
    "choice": lambda key: random.choice(key, 50, (7,), False, jnp.arange(50.0)),
    "orthogonal": lambda key: random.orthogonal(key, 5),
    "permutation": lambda key: random.permutation(key, 3000),
    "poisson": lambda key: random.poisson(key, jnp.array([2.0, 50.0]), (4, 2)),
}


@pytest.mark.parametrize("name", DISTRIBUTIONS)
def test_distribution(name):
    assert_matches_jax(DISTRIBUTIONS[name], random.key(1), tolerance=1e-4)


EDGES = np.array([0, -0.0, 1, -1, -2, -2.5, 0.5, 1e-30, 1e30, np.inf, -np.inf, np.nan], np.float32)


@pytest.mark.parametrize("name", ["erfc", "erf_inv", "bessel_i0e", "bessel_i1e", "lgamma"])
def test_edges_of_special_function(name):
    assert_matches_jax(getattr(lax, name), EDGES, tolerance=1e-5)


def sparse_products(a):
    rows = sparse.BCSR.fromdense(a * (a > 0), nse=30)
    entries = sparse.BCOO.fromdense(a * (a > 0), nse=30)
    return rows @ a, rows @ a[0], entries @ a, (entries @ entries).todense()


def decay(a):
    return ode.odeint(lambda y, _: -0.1 * a @ y, a[0], jnp.arange(3.0), rtol=1e-6, atol=1e-6).sum()


def ragged_product(a):
    return (lax.ragged_dot(a, jnp.stack([a, a.T, 2 * a]), jnp.array([1, 3, 2])) ** 2).sum()


def attention(a):
    return jax.nn.dot_product_attention(*[a.reshape(1, 6, 2, 3)] * 3, is_causal=True).sum()


OF_A_MATRIX = {
    "attention": jax.grad(attention),
    "exponential": scipy.linalg.expm,
    "gmres": lambda a: scipy.sparse.linalg.gmres(a + 5 * jnp.eye(6), a[0])[0],
    "histogram": lambda a: jnp.histogram(a, 5),
    "least_squares": lambda a: jnp.linalg.lstsq(a[:, :4], a[:, 4:]),
    "not_positive": jnp.linalg.cholesky,
    "nuclear_norm": jax.grad(lambda a: jnp.linalg.norm(a, "nuc")),
    "ode": jax.grad(decay),
    "pivoted_qr": lambda a: lax.linalg.qr(a, pivoting=True),
    "ragged_product": jax.grad(ragged_product),
    "resize": lambda a: jax.image.resize(a, (9, 4), "cubic"),
    "signal": lambda a: (scipy.signal.fftconvolve(a, a[:3]), scipy.fft.dctn(a)),
    "sparse": sparse_products,
    "square_root": lambda a: scipy.linalg.sqrtm(a @ a.T + jnp.eye(6)),
    "svd_of_nan": lambda a: jnp.linalg.svd(a.at[0, 0].set(jnp.nan)),
    "unique": lambda a: jnp.unique(a.round(), size=9, return_counts=True, return_inverse=True),
}


@pytest.mark.parametrize("name", OF_A_MATRIX)
def test_function_of_a_matrix(name):
    assert_matches_jax(OF_A_MATRIX[name], normal(6, 6), tolerance=1e-3)
