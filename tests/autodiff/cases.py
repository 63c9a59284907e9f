"""JAX functions whose derivatives are compared with JAX's own, by family."""

import jax
import jax.numpy as jnp
import jax.scipy as jsp
import numpy as np
from jax import lax

jax.config.update("jax_enable_x64", True)

generator = np.random.default_rng(0)


def normal(*shape):
    return generator.standard_normal(shape)


def positive(*shape):
    return generator.uniform(0.1, 0.9, shape)


def wave(*shape):
    return normal(*shape) + 1j * normal(*shape)


def hermitian(matrix):
    return matrix @ matrix.conj().swapaxes(-1, -2) + np.eye(matrix.shape[-2])


def each(*functions):
    return lambda *arguments: [function(*arguments) for function in functions]


TIES = np.array([[0.0, 1, 1, -1, 6], [2, 2, 2, 0, 0], [1, 0, 3, 3, -1]])
ROWS = np.array([2, 0, 2, 1, 2])

# The functions that take complex numbers too.
SMOOTH = each(
    *(jnp.exp, jnp.expm1, jnp.log, jnp.log1p, jnp.sqrt, lax.rsqrt, jnp.sin, jnp.cos, jnp.tan),
    *(jnp.tanh, jnp.sinh, jnp.cosh, jnp.arcsin, jnp.arccos, jnp.arctan, jnp.arcsinh, jnp.arctanh),
    *(lambda x: jnp.arccosh(x + 4), jnp.square, jnp.reciprocal, jax.nn.sigmoid, jnp.abs),
    *(jnp.exp2, jnp.log2, lambda x: x**-3, lambda x: x**x, lambda x: 2.0**x),
)

ELEMENTWISE = {
    "smooth": (SMOOTH, positive(5)),
    "smooth_complex": (SMOOTH, wave(5)),
    "special": (
        each(
            *(jnp.cbrt, lax.erf, lax.erfc, lax.erf_inv, lax.lgamma, lax.digamma, jnp.sinc),
            *(jsp.special.ndtr, jsp.special.ndtri, jsp.special.log_ndtr, jsp.special.logit),
            *(lambda x: jsp.special.polygamma(2, x), jsp.special.entr, jsp.special.gamma),
        ),
        positive(5),
    ),
    "special_points": (
        each(
            jnp.sinc,
            jsp.special.log_ndtr,
            lambda x: lax.lgamma(x + 2),
            lambda x: jnp.ldexp(x + 2, 3),
        ),
        TIES,
    ),
    "bessel": (each(lax.bessel_i1e, lax.bessel_i0e), np.array([-30, -3, 0.1, 7, 19.9, 21, 300])),
    "binary": (
        each(jnp.arctan2, lax.rem, jnp.mod, jnp.hypot, jnp.divide, jnp.logaddexp, jnp.copysign),
        normal(7) * 5,
        normal(7),
    ),
    "complex_parts": (
        lambda z, x: [z.real * z.imag, z.conj() * x, lax.complex(x, x * x) / z, jnp.angle(z)],
        wave(4),
        normal(4),
    ),
    "kinks": (
        each(
            *(jnp.abs, jax.nn.relu, jax.nn.relu6, jax.nn.softplus, jax.nn.log_sigmoid, jax.nn.elu),
            *(jax.nn.leaky_relu, jax.nn.hard_tanh, jax.nn.gelu, jax.nn.mish, jnp.floor, jnp.sign),
            *(lambda x: jnp.maximum(x, x[::-1]), lambda x: jnp.clip(x, 0, 2)),
            *(
                lambda x: lax.clamp(jnp.minimum(x[::-1], 1) - 1, x, x**2 / 4 + 1),
                lambda x: jnp.logaddexp2(x, x[::-1]),
            ),
        ),
        TIES,
    ),
    "saturated": (
        each(jax.nn.sigmoid, jax.nn.silu, jax.nn.softplus, jnp.tanh, jax.nn.log_softmax),
        np.array([-1000.0, -30, 30, 1000]),
    ),
    "narrow": (lambda x: (x.astype("float32") * 3).astype("float64") + x.astype(int), TIES),
}

MOVEMENT = {
    "views": (
        each(
            lambda x: x.transpose(2, 0, 1).reshape(5, 12)[::-2, 1:11:3],
            lambda x: lax.broadcast_in_dim(x[:, :1], (3, 2, 6, 5), (0, 2, 3)),
            lambda x: lax.pad(x, x[0, 0, 0], [(1, -1, 2), (-2, 3, 0), (-1, -2, 1)]),
            lambda x: jnp.concatenate([x, x[:, :0], 2 * x], 1),
            lambda x: jnp.pad(x, 2, "reflect"),
            lambda x: lax.optimization_barrier(x) * jnp.roll(x, 1),
        ),
        normal(3, 4, 5),
    ),
    "windows": (
        lambda x, i: lax.dynamic_update_slice(
            x, lax.dynamic_slice(x, (i, 9), (2, 3)) ** 2, (i - 1, i)
        ),
        normal(4, 5),
        np.int64(1),
    ),
    "gathers": (
        each(
            lambda x, i: x[i] * x[:, i][:1],
            lambda x, i: x[i, i[::-1]],
            lambda x, i: jnp.take(x, 2 * i, axis=0, fill_value=0),
            lambda x, i: jnp.take(x, 3 * i - 1, axis=1, mode="clip"),
            lambda x, i: jnp.take_along_axis(x, i[:3, None], 1),
            lambda x, i: jax.vmap(lambda j: lax.dynamic_slice(x, (j, j), (2, 3)))(i),
        ),
        normal(3, 5),
        ROWS,
    ),
    "scatters": (
        each(
            lambda x, u, i: x.at[2 * i].add(u),
            lambda x, u, i: x.at[i].subtract(u),
            lambda x, u, i: x.at[2 * i].set(u),
            lambda x, u, i: x.at[i].max(u.round()),
            lambda x, u, i: x.at[i].min(x[i[::-1]]),
            lambda x, u, i: x.at[i[1:4]].multiply(u[:3], unique_indices=True),
            lambda x, u, i: x.at[i].multiply(2.0),
            lambda x, u, i: x.at[1:, ::2].set(u[:2, :3]),
            lambda x, u, i: jax.vmap(lambda row, j: lax.dynamic_update_slice(row, u[0, :2], (j,)))(
                x, i[:3]
            ),
        ),
        TIES,
        normal(5, 5),
        ROWS,
    ),
    "sorts": (
        each(
            *(jnp.sort, lambda x: jnp.sort(x, 0, descending=True), jnp.median),
            *(lambda x: lax.top_k(x, 3), lambda x: lax.sort_key_val(x, x**2, 0)),
        ),
        TIES,
    ),
    "approximate_top_k": (lambda x: lax.approx_max_k(x, 2), normal(3, 9)),
}


def pool(initial, combiner, *geometry):
    return lambda x: lax.reduce_window(x, initial, combiner, *geometry)


def pool_gradient(x):
    return jax.grad(lambda y: (pool(-np.inf, lax.max, (2, 2), (1, 2), "SAME")(y) ** 2).sum())(x)


REDUCTIONS = {
    "reductions": (
        each(
            *(jnp.sum, jnp.max, lambda x: x.min(1), lambda x: x.prod(0), jnp.prod, jnp.std),
            *(
                lambda x: jax.nn.softmax(x, 0),
                jax.nn.logsumexp,
                lambda x: x.max(0, initial=1.5),
                jnp.linalg.norm,
            ),
        ),
        TIES,
    ),
    "shared_exponentials": (
        lambda x: [(powers := jnp.exp(x - x.max(1)[:, None])) / powers.sum(1)[:, None], powers],
        normal(3, 3),
    ),
    "general_reduction": (
        lambda x, y: lax.reduce((x, y), (0.0, 1.0), lambda a, b: (a[0] + b[0], a[1] * b[1]), (1,)),
        normal(2, 7),
        normal(2, 7),
    ),
    "cumulative": (
        each(
            *(jnp.cumsum, lambda x: jnp.cumprod(x, 1), lambda x: lax.cummax(x, 1)),
            *(lambda x: lax.cummin(x, 0, True), lambda x: lax.cumlogsumexp(x, 1, True)),
            lambda x: lax.cumsum(x, 1, True),
        ),
        TIES,
    ),
    "pools": (
        each(
            pool(0.0, lax.add, (2, 3), (1, 2), "SAME"),
            pool(0.0, lax.add, (2, 2), (2, 3), [(3, 0), (1, 2)], (2, 1), (1, 2)),
            pool(-np.inf, lax.max, (2, 3), (1, 2), "SAME"),
            pool(np.inf, lax.min, (2, 2), (2, 1), "VALID"),
            pool_gradient,
        ),
        TIES,
    ),
}


def convolution(strides, padding, **options):
    return lambda x, w: lax.conv_general_dilated(x, w, strides, padding, **options)


PRODUCTS = {
    "dots": (
        each(
            lambda a, b: jnp.einsum("bij,bjk->bik", a, b),
            lambda a, b: lax.dot_general(a, b, (((2, 0), (1, 0)), ((), ()))),
            lambda a, b: lax.dot_general(a, b, (((0,), (0,)), ((2,), (1,)))),
            lambda a, b: jnp.outer(a[0, 0], b[0, 0]) @ b[1, 1],
        ),
        wave(2, 3, 4),
        normal(2, 4, 5),
    ),
    "ragged_dot": (lax.ragged_dot, normal(6, 3), normal(2, 3, 4), np.array([2, 4], "int32")),
    "convolutions": (
        each(
            convolution((2, 1), "SAME"),
            convolution((3, 2), [(2, -1), (0, 3)], lhs_dilation=(2, 3), rhs_dilation=(1, 2)),
            lambda x, w: convolution((1, 2), "VALID", feature_group_count=2)(x, w[:, :2]),
            convolution((1, 1), "VALID", batch_group_count=2),
            convolution((1, 1), "SAME", dimension_numbers=("HCNW", "WIHO", "CWHN")),
        ),
        normal(4, 4, 7, 6),
        normal(6, 4, 3, 2),
    ),
    "transforms": (
        each(
            *(jnp.fft.fft2, jnp.fft.ifft, lambda z: jnp.fft.rfft2(z.real), jnp.fft.irfft2),
            *(lambda z: jnp.fft.rfft(z.imag, 7), lambda z: jnp.fft.irfftn(z, (2, 4, 9))),
        ),
        wave(2, 4, 6),
    ),
}


def triangular_solves(a, b):
    solve = lax.linalg.triangular_solve
    return [
        solve(a, b, left_side=True, lower=True),
        solve(a, b, left_side=True, transpose_a=True, unit_diagonal=True),
        solve(a, b.swapaxes(1, 2), lower=True, transpose_a=True, conjugate_a=True),
    ]


def solves(a, b):
    factors = jsp.linalg.lu_factor(a[0])
    turned = [jsp.linalg.lu_solve(factors, b[0], trans) for trans in (1, 2)]
    return (
        jnp.linalg.solve(a, b),
        jnp.linalg.inv(a),
        jnp.linalg.det(a),
        jnp.linalg.slogdet(a),
        turned,
    )


def spectra(a):
    values, vectors = jnp.linalg.eigh(hermitian(a))
    return values, (vectors * jnp.log(values)[..., None, :]) @ vectors.conj().swapaxes(-1, -2)


def singular(a):
    left, values, right = jnp.linalg.svd(a, full_matrices=False)
    return left @ right, values, jnp.linalg.svd(a, compute_uv=False), jnp.linalg.pinv(a)


def factorizations(a):
    cholesky = jnp.linalg.cholesky(hermitian(a))
    return cholesky, lax.linalg.lu(jnp.asarray(a))[0], jnp.linalg.qr(a), jnp.linalg.qr(a, "r")


LINEAR_ALGEBRA = {
    "triangular_solves": (triangular_solves, hermitian(wave(2, 5, 5)), wave(2, 5, 3)),
    "solves": (solves, normal(2, 7, 7), normal(2, 7, 2)),
    "solves_complex": (solves, wave(2, 5, 5), wave(2, 5, 2)),
    "factors_tall": (factorizations, wave(2, 6, 4)),
    "factors_wide": (factorizations, normal(3, 5)),
    "positive_solve": (
        lambda a, b: (jsp.linalg.solve(hermitian(a), b, assume_a="pos"), jnp.linalg.slogdet(a)[1]),
        normal(9, 9),
        normal(9),
    ),
    "spectra": (spectra, wave(2, 4, 4)),
    "eigenvalues": (lambda a: (jnp.linalg.eigvals(a), jnp.linalg.eigvals(a.real)), wave(2, 4, 4)),
    "singular_tall": (singular, wave(5, 3)),
    "singular_wide": (singular, normal(2, 3, 5)),
    "exponential": (jsp.linalg.expm, 3 * normal(4, 4)),
    "tridiagonal": (
        lambda d, b: lax.linalg.tridiagonal_solve(
            d[0].at[0].set(0), d[1] + 4, d[2].at[-1].set(0), b
        ),
        normal(3, 5),
        normal(5, 2),
    ),
}


def recurrence(w, xs, reverse=False):
    def step(state, x):
        hidden, count = state
        hidden = jnp.tanh(w @ hidden + x * count)
        return (hidden, count + 2), hidden**2

    return lax.scan(step, (xs[0], 1), xs, reverse=reverse)


def nested_loops(w, xs):
    def outer(hidden, x):
        hidden, rows = recurrence(w, xs * hidden)
        kept = lax.cond(x[0] > 0, lambda: jnp.sin(hidden[0] * x), lambda: jnp.exp(rows[1]) @ w)
        return kept, kept.sum()

    return lax.scan(outer, xs[1], xs)


def switches(x, y):
    branches = [lambda: (x, y), lambda: (jnp.exp(x * y), y * 0), lambda: (y, jnp.cos(jnp.sin(x)))]
    return lax.map(lambda index: lax.switch(index, branches), jnp.arange(4))


def exchange(x, y):
    """Both carries vary only after a few steps, and a row is written several times."""

    def step(i, state):
        a, b, c, rows = state
        return b * y, c, a + x, rows.at[i // 2].set(a)

    return lax.fori_loop(0, 7, step, (jnp.ones(3), jnp.ones(3), jnp.ones(3), jnp.zeros((4, 3))))


CONTROL = {
    "scan": (recurrence, normal(3, 3), normal(20, 3) / 9),
    "scan_backwards": (lambda w, xs: recurrence(w, xs, True), normal(3, 3), normal(20, 3) / 9),
    "no_steps": (lambda x: lax.fori_loop(0, 0, lambda _, y: jnp.sin(y), x), normal(3)),
    "nested_loops": (nested_loops, normal(3, 3) / 2, normal(5, 3) / 4),
    "switches": (switches, normal(3), normal(3)),
    "exchange": (exchange, normal(3), normal(3)),
    "rematerialized": (jax.checkpoint(jax.grad(lambda x: jnp.sin(x * x[0]).sum())), normal(3)),
}

CASES = ELEMENTWISE | MOVEMENT | REDUCTIONS | PRODUCTS | LINEAR_ALGEBRA | CONTROL
