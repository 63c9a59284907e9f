"""Products and convolutions as JAX writes them, through the engine with its real epilogues."""

import os
import subprocess

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

MESHRUN = os.environ.get("MESHRUN", "build/meshrun")
NHWC = ("NHWC", "HWIO", "NHWC")
NCHW = ("NCHW", "OIHW", "NCHW")


def layer(numbers, stride=1, groups=1):
    def apply(x, w):
        y = lax.conv_general_dilated(
            x, w, (stride, stride), "SAME", dimension_numbers=numbers, feature_group_count=groups
        )
        return jnp.tanh(0.05 * y)

    return apply


def with_gradients(function):
    def run(*arguments):
        result, pull_back = jax.vjp(function, *arguments)
        return result, *pull_back(result)

    return run


def attention(q, k, v):
    weights = jax.nn.softmax(jnp.einsum("bqhd,bkhd->bhqk", q, k) / 6)
    return jnp.einsum("bhqk,bkhd->bqhd", weights, v) + q


def scanned_layers(x, weights):
    return lax.scan(lambda h, w: (jnp.tanh(h @ w / 8), None), x, weights)[0]


def narrow_weights(x, w):
    return x @ w.astype(jnp.bfloat16).astype(jnp.float32).T


def narrow_operands(a, b):
    a, b = a.astype(jnp.bfloat16), b.astype(jnp.bfloat16)
    return jnp.einsum("bqhd,bkhd->bhqk", a, b, preferred_element_type=jnp.float32) + 1


def bytes_by_bytes(a, b):
    a, b = (jnp.round(50 * x).clip(-128, 127).astype(jnp.int8) for x in (a, b))
    return jnp.einsum("bmk,bkn->bmn", a, b, preferred_element_type=jnp.int32)


def scaled_weights(x, w, scales):
    return jnp.einsum("emk,enk->emn", x, jnp.round(20 * w).astype(jnp.int8) * scales)


def causal_scores(q, k):
    is_visible = jnp.arange(k.shape[1]) <= jnp.arange(q.shape[1])[:, None]
    return jnp.where(is_visible, jnp.einsum("hqd,hkd->hqk", q, k) / 8, -1)


def covariances(x):
    return jnp.einsum("bki,bkj->bij", x, x) / x.shape[1]


def complex_product(a, b):
    return (a + 1j * a[::-1]) @ (b - 1j * b[::-1]).T


CASES = {
    "many Winograd tiles": (layer(NHWC), [(2, 70, 66, 32), (3, 3, 32, 48)]),
    "strided layer": (with_gradients(layer(NHWC, 2)), [(4, 30, 31, 12), (3, 3, 12, 24)]),
    "channels first": (with_gradients(layer(NCHW)), [(4, 32, 14, 14), (32, 32, 3, 3)]),
    "pointwise": (with_gradients(layer(NCHW)), [(3, 24, 14, 14), (40, 24, 1, 1)]),
    "depthwise": (with_gradients(layer(NHWC, groups=44)), [(2, 20, 20, 44), (3, 3, 1, 44)]),
    "one channel": (with_gradients(layer(NCHW)), [(1, 1, 90, 100), (1, 1, 5, 7)]),
    "attention": (with_gradients(attention), [(2, 50, 3, 32)] * 3),
    "scanned layers": (with_gradients(scanned_layers), [(20, 72), (9, 72, 72)]),
    "narrow weights": (narrow_weights, [(1, 500), (333, 500)]),
    "narrow operands": (narrow_operands, [(2, 70, 2, 64), (2, 200, 2, 64)]),
    "bytes by bytes": (bytes_by_bytes, [(2, 50, 3000), (2, 3000, 300)]),
    "scaled weights": (scaled_weights, [(3, 2, 200), (3, 150, 200), (3, 150, 1)]),
    "causal scores": (causal_scores, [(2, 300, 64), (2, 280, 64)]),
    "covariances": (covariances, [(2, 600, 450)]),
    "complex": (complex_product, [(30, 41), (27, 41)]),
}


@pytest.mark.parametrize("name", CASES)
def test_matches_jax_on_any_thread_count(name, tmp_path):
    function, shapes = CASES[name]
    rng = np.random.default_rng(0)
    arguments = [rng.standard_normal(shape, np.float32) for shape in shapes]
    compiled = jax.jit(function)
    program, inputs = tmp_path / "program.mlir", tmp_path / "inputs.npz"
    program.write_text(compiled.lower(*arguments).as_text())
    np.savez(inputs, *arguments)
    for threads in "13":
        command = [MESHRUN, "run", program, inputs, "--threads", threads]
        subprocess.run([*command, "-o", tmp_path / f"{threads}.npz"], check=True)
    with np.load(tmp_path / "1.npz") as serial, np.load(tmp_path / "3.npz") as parallel:
        for index, expected in enumerate(jax.tree.leaves(compiled(*arguments))):
            key = f"arr_{index}"
            np.testing.assert_array_equal(serial[key], parallel[key])
            np.testing.assert_allclose(serial[key], expected, atol=1e-4 * np.abs(expected).max())
