"""Lowerings whose meaning JAX defines, run through the command and compared with JAX."""

import os
import subprocess

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import export, lax

MESHRUN = os.environ.get("MESHRUN", "build/meshrun")


def run(folder, exported, arguments):
    program, inputs, outputs = folder / "f.jaxexport", folder / "in.npz", folder / "out.npz"
    program.write_bytes(exported.serialize())
    np.savez(inputs, *arguments)
    command = [MESHRUN, "run", program, inputs, "-o", outputs]
    return subprocess.run(command, capture_output=True, text=True, check=False), outputs


def assert_matches_jax(folder, function, arguments, specs=None):
    exported = export.export(jax.jit(function))(*(specs or arguments))
    process, outputs = run(folder, exported, arguments)
    assert process.returncode == 0, process.stderr
    with np.load(outputs) as found:
        for index, expected in enumerate(jax.tree.leaves(jax.jit(function)(*arguments))):
            actual = found[f"arr_{index}"]
            assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
            if jnp.issubdtype(expected.dtype, jnp.inexact):
                np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-4)
            else:
                np.testing.assert_array_equal(actual, expected)


def matrix(rows, columns):
    return np.random.default_rng(rows).normal(size=(rows, columns)).astype(np.float32)


@pytest.mark.parametrize("algorithm", list(lax.RandomAlgorithm), ids=lambda value: value.name)
def test_random_bits_equal_xla(tmp_path, algorithm):
    def draw(key):
        results = []
        for shape, dtype in [
            ((), np.uint32),
            ((3, 5, 3), np.uint32),
            ((3, 4, 6), np.uint32),
            ((7,), np.uint64),
            ((3, 5), np.uint16),
            ((2, 9), np.uint8),
        ]:
            key, bits = lax.rng_bit_generator(key, shape, dtype, algorithm)
            results.append(bits)
        return key, results

    # The counter is about to carry into its upper word.
    key = np.array([7, 0x9E3779B9, 0xFFFFFFF8, 0xFFFFFFFF], np.uint32)
    with jax.enable_x64():
        assert_matches_jax(tmp_path, draw, [key])


def max_pool(x):
    return lax.reduce_window(x, -jnp.inf, lax.max, (3, 2), (2, 2), "SAME")


STATIC = {
    "approximate_top_k": lambda x: (lax.approx_max_k(x, 3), lax.approx_min_k(x, 2, 0)),
    "cumulative": lambda x: (lax.cumlogsumexp(x, 1, reverse=True), lax.cummax(x), x.cumprod(1)),
    "pool_gradient": jax.grad(lambda x: (max_pool(x) ** 2).sum()),
    "single_updates": lambda x: (x.at[2, 1:4].mul(3), x.at[x.argmax()].set(1, mode="drop")),
    "bitcasts": lambda x: lax.bitcast_convert_type(lax.bitcast_convert_type(x, np.uint8), np.int32),
    "rolled_threefry": lambda x: jax.random.bits(jax.random.key(x.argmax()), (300,)),
    "empty": lambda x: (x[:0].sum(0), x[:, :0] @ x[:0], jnp.pad(x[:0], 1), lax.empty((2,), float)),
}


@pytest.mark.parametrize("name", STATIC)
def test_static_program(tmp_path, name):
    assert_matches_jax(tmp_path, STATIC[name], [matrix(7, 6)])


def test_loops_in_combiners(tmp_path):
    def climb(value):
        return lax.while_loop(lambda y: y < 100, lambda y: y + 7, value)

    def function(x):
        return lax.reduce(x, 0, jnp.gcd, (1,)), x.at[jnp.array([1, 9])].apply(climb)

    # XLA's CPU engine crashes on this program, so the values are written out.
    argument = np.array([[12, 18, 30], [35, 21, 99]], np.int32)
    process, outputs = run(tmp_path, export.export(jax.jit(function))(argument), [argument])
    assert process.returncode == 0, process.stderr
    with np.load(outputs) as found:
        np.testing.assert_array_equal(found["arr_0"], [6, 1])
        np.testing.assert_array_equal(found["arr_1"], [[12, 18, 30], [105, 105, 106]])


def random_bits(x):
    return lax.rng_bit_generator(jnp.arange(4, dtype=np.uint32), x.shape)


SYMBOLIC = {
    "layers": lambda x: jax.nn.softmax(jnp.tanh(x @ x.T).mean(0) + jnp.arange(x.shape[0])),
    "moves": lambda x: (jnp.concatenate([x, x[1:]]).reshape(-1), jnp.pad(x, x.shape[0])[::2]),
    "window_at_run_time": lambda x: lax.dynamic_slice(x, (x.argmax() % 3, 1), (x.shape[0] - 1, 2)),
    "gather_and_scatter": lambda x: x.at[jnp.array([0, 2])].add(x[x[:2, 0].argsort()]),
    "loop": lambda x: lax.scan(lambda total, row: (total + row, total @ row), x[0], x),
    "branch": lambda x: lax.cond(x.sum() > 0, jnp.sin, lambda y: y * y.shape[0], x),
    "top_k": lambda x: (lax.top_k(x, 2), lax.top_k(x.T, x.shape[0] - 1)),
    "approximate_top_k": lambda x: lax.approx_max_k(x, x.shape[0] - 1, 0),
    "windows": lambda x: (x.cumsum(0), max_pool(x)),
    "convolution": lambda x: lax.conv(x[None, None], x[None, None, :2, :3], (2, 1), "SAME"),
    "random_bits": random_bits,
    "special": lambda x: (jax.scipy.special.erf(x), jnp.fft.rfft(x[:, :3]).real),
    "gamma": lambda x: (lax.lgamma(abs(x)), lax.digamma(abs(x))),
    "cholesky": lambda x: jnp.linalg.cholesky(x @ x.T + jnp.eye(x.shape[0])),
    "solve": lambda x: jnp.linalg.solve(x @ x.T + jnp.eye(x.shape[0]), x),
}


def symbolic_matrix():
    return jax.ShapeDtypeStruct(export.symbolic_shape("2*b + 1, n + 3"), np.float32)


@pytest.mark.parametrize("name", SYMBOLIC)
def test_symbolic_program(tmp_path, name):
    assert_matches_jax(tmp_path, SYMBOLIC[name], [matrix(7, 6)], [symbolic_matrix()])


def test_violated_constraint_gives_the_message_of_jax(tmp_path):
    exported = export.export(jax.jit(jnp.sin))(symbolic_matrix())
    argument = matrix(8, 6)
    process, _ = run(tmp_path, exported, [argument])
    with pytest.raises(ValueError, match="Division had remainder 1") as refusal:
        exported.call(argument)
    assert process.returncode == 2
    assert str(refusal.value).strip() in process.stderr
