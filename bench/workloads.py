"""The speed suite: what people run with JAX on a CPU, from microseconds to most of a second.

WORKLOADS maps a name to a builder. A builder returns (function, arguments); the arguments are a
flat tuple of seeded NumPy arrays, so weights are inputs and not constants. A builder takes a
scale, 1 by default, by which the size of the case's data grows.
"""

import math
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

jax.config.update("jax_enable_x64", True)

Array = jax.Array
Arrays = tuple[Array, ...]
Built = tuple[Callable[..., Any], tuple[Any, ...]]
Workload = tuple[Callable[..., Any], tuple[np.ndarray, ...]]
WORKLOADS: dict[str, Callable[..., Workload]] = {}


def workload(build: Callable[["Random"], Built]) -> None:
    """Registers a builder whose arguments and results may be nested, and flattens both."""

    def flat_build(scale: int = 1) -> Workload:
        function, arguments = build(Random(scale))
        leaves, tree = jax.tree.flatten(arguments)

        def main(*flat: Any) -> list[Any]:
            return jax.tree.leaves(function(*jax.tree.unflatten(tree, flat)))

        return main, tuple(np.asarray(leaf) for leaf in leaves)

    WORKLOADS[build.__name__] = flat_build


class Random:
    def __init__(self, scale: int = 1) -> None:
        self.rng = np.random.default_rng(0)
        self.scale = scale

    def side(self, length: int) -> int:
        """The side of a square whose area grows by the scale."""
        return round(length * math.sqrt(self.scale))

    def normal(self, *shape: int, scale: float = 1.0, dtype: Any = np.float32) -> np.ndarray:
        return (self.rng.standard_normal(shape, np.float32) * scale).astype(dtype)

    def weight(self, *shape: int) -> np.ndarray:
        return self.normal(*shape, scale=float(np.prod(shape[:-1])) ** -0.5)

    def index(self, limit: int, *shape: int) -> np.ndarray:
        return self.rng.integers(0, limit, shape, dtype=np.int32)


# Small: the cost of a call and of a loop step decides.


@workload
def controller(r: Random) -> Built:
    sizes = [24, 64, 64, 8]
    layers = [(r.weight(i, o), r.normal(o)) for i, o in pairwise(sizes)]

    def act(layers: Any, x: Array) -> Any:
        for w, b in layers:
            x = jnp.tanh(x @ w + b)
        return x

    return act, (layers, r.normal(24))


@workload
def kalman(r: Random) -> Built:
    move = np.eye(6) + 0.1 * np.eye(6, k=3)
    sense = np.eye(3, 6)

    def run(move: Array, sense: Array, readings: Array) -> Any:
        def step(state: Arrays, reading: Array) -> Any:
            mean, cov = state
            mean, cov = move @ mean, move @ cov @ move.T + 0.01 * jnp.eye(6)
            gain = jnp.linalg.solve(sense @ cov @ sense.T + jnp.eye(3), sense @ cov).T
            mean = mean + gain @ (reading - sense @ mean)
            return (mean, cov - gain @ sense @ cov), mean

        return lax.scan(step, (jnp.zeros(6), jnp.eye(6)), readings)[1]

    return run, (move, sense, r.normal(1000 * r.scale, 3, dtype=np.float64))


@workload
def ode_gradient(r: Random) -> Built:
    from jax.experimental.ode import odeint

    def field(y: Array, _: Any, p: Array) -> Any:
        return jnp.stack([p[0] * y[0] - p[1] * y[0] * y[1], p[2] * y[0] * y[1] - p[3] * y[1]])

    def loss(p: Array, times: Array) -> Any:
        return jnp.sum(odeint(field, jnp.array([10.0, 5.0]), times, p) ** 2)

    times = np.linspace(0, 30, 100 * r.scale)
    return jax.value_and_grad(loss), (np.array([1.1, 0.4, 0.1, 0.4]), times)


@workload
def langevin(r: Random) -> Built:
    def sample(key: Array, x: Array, y: Array) -> Any:
        def log_density(w: Array) -> Any:
            return jnp.sum(jax.nn.log_sigmoid(y * (x @ w))) - 0.5 * w @ w

        def step(w: Array, key: Array) -> Any:
            noise = jax.random.normal(key, w.shape, w.dtype)
            w = w + 1e-3 * jax.grad(log_density)(w) + 0.0447 * noise
            return w, w

        return lax.scan(step, jnp.zeros(16, x.dtype), jax.random.split(key, 2000))[1]

    count = 200 * r.scale
    return sample, (np.array([0, 7], np.uint32), r.normal(count, 16), np.sign(r.normal(count)))


@workload
def lstm(r: Random) -> Built:
    def run(w: Array, b: Array, xs: Array) -> Any:
        def step(state: Arrays, x: Array) -> Any:
            h, c = state
            i, f, g, o = jnp.split(jnp.concatenate([x, h]) @ w + b, 4)
            c = jax.nn.sigmoid(f) * c + jax.nn.sigmoid(i) * jnp.tanh(g)
            h = jax.nn.sigmoid(o) * jnp.tanh(c)
            return (h, c), h

        return lax.scan(step, (jnp.zeros(96, xs.dtype),) * 2, xs)[1]

    return run, (r.weight(128, 384), r.normal(384), r.normal(500 * r.scale, 32))


# Medium: fusion, indexing and library kernels decide.


@workload
def heat(r: Random) -> Built:
    def run(u: Array) -> Any:
        def step(_: Any, u: Array) -> Any:
            around = u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2]
            return u.at[1:-1, 1:-1].add(0.2 * (around - 4 * u[1:-1, 1:-1]))

        return lax.fori_loop(0, 50, step, u)

    return run, (r.normal(r.side(512), r.side(512), dtype=np.float64),)


@workload
def pair_forces(r: Random) -> Built:
    count = 8000 * r.scale
    cells = np.unravel_index(np.arange(count) % 8000, (20, 20, 20))
    grid = np.stack(cells, -1).astype(np.float32)
    neighbours = (np.arange(count, dtype=np.int32)[:, None] + 1 + r.index(900, count, 48)) % count

    def energy(x: Array, neighbours: Array) -> Any:
        d = x[neighbours] - x[:, None]
        d -= 22.0 * jnp.round(d / 22.0)
        inverse6 = jnp.sum(d * d, -1) ** -3
        return jnp.sum(2 * inverse6 * (inverse6 - 1))

    return jax.value_and_grad(energy), (1.1 * grid + r.normal(count, 3, scale=0.02), neighbours)


@workload
def graph_net(r: Random) -> Built:
    def run(layers: Any, h: Array, senders: Array, receivers: Array) -> Any:
        for message, update in layers:
            m = jax.nn.silu(jnp.concatenate([h[senders], h[receivers]], -1) @ message)
            h = h + jnp.tanh(0.1 * jax.ops.segment_sum(m, receivers, h.shape[0]) @ update)
        return h

    layers = [(r.weight(64, 32), r.weight(32, 32)) for _ in range(3)]
    nodes, edges = 5000 * r.scale, 60000 * r.scale
    return run, (layers, r.normal(nodes, 32), r.index(nodes, edges), r.index(nodes, edges))


@workload
def spectral_flow(r: Random) -> Built:
    n = r.side(256)

    def run(vorticity: Array) -> Any:
        kx, ky = jnp.fft.fftfreq(n, 1 / n)[:, None], jnp.fft.rfftfreq(n, 1 / n)
        k2 = kx**2 + ky**2

        def step(_: Any, w: Array) -> Any:
            psi = w / jnp.maximum(k2, 1)
            u, v, wx, wy = map(
                jnp.fft.irfft2, (1j * ky * psi, -1j * kx * psi, 1j * kx * w, 1j * ky * w)
            )
            return (w - 1e-3 * jnp.fft.rfft2(u * wx + v * wy)) * jnp.exp(-1e-5 * k2)

        return jnp.fft.irfft2(lax.fori_loop(0, 10, step, jnp.fft.rfft2(vorticity)))

    return run, (r.normal(n, n, dtype=np.float64),)


@workload
def gaussian_process(r: Random) -> Built:
    def likelihood(p: Array, x: Array, y: Array) -> Any:
        gram = p[0] * jnp.exp(-jnp.sum((x[:, None] - x) ** 2, -1) / p[1]) + p[2] * jnp.eye(len(x))
        root = jnp.linalg.cholesky(gram)
        z = jax.scipy.linalg.solve_triangular(root, y, lower=True)
        return 0.5 * z @ z + jnp.sum(jnp.log(jnp.diag(root)))

    data = r.normal(r.side(600), 4, dtype=np.float64), r.normal(r.side(600), dtype=np.float64)
    return jax.value_and_grad(likelihood), (np.array([1.0, 2.0, 0.3]), *data)


@workload
def nucleus_filter(r: Random) -> Built:
    def run(logits: Array) -> Any:
        ranked = -jnp.sort(-logits, -1)
        mass = jnp.cumsum(jax.nn.softmax(ranked), -1)
        return mass, jnp.argmax(logits, -1), lax.top_k(logits, 40)[0]

    return run, (r.normal(8 * r.scale, 50257, scale=3),)


# Large: matrix products, convolutions and memory bandwidth decide.


def normalize(x: Array) -> Any:
    return (x - x.mean(-1, keepdims=True)) * lax.rsqrt(x.var(-1, keepdims=True) + 1e-5)


def transformer_weights(r: Random, vocabulary: int, width: int, depth: int) -> Any:
    shapes = (width, 3 * width), (width, width), (width, 4 * width), (4 * width, width)
    return r.normal(vocabulary, width, scale=0.05), [
        [r.weight(*s) for s in shapes] for _ in range(depth)
    ]


def transformer(weights: Any, tokens: Array, caches: Any = None, position: Array | int = 0) -> Any:
    """Returns the last hidden states, and the key and value caches where some were given."""
    embedding, blocks = weights
    x, new_caches = embedding[tokens], []
    for layer, (qkv, out, up, down) in enumerate(blocks):
        q, k, v = (t.reshape(len(x), -1, 64) for t in jnp.split(normalize(x) @ qkv, 3, -1))
        if caches:
            k, v = (
                lax.dynamic_update_slice_in_dim(c, t, position, 0)
                for c, t in zip(caches[layer], (k, v), strict=True)
            )
            new_caches.append((k, v))
        visible = jnp.arange(len(k)) <= position + jnp.arange(len(q))[:, None]
        attention = jax.nn.softmax(jnp.where(visible, jnp.einsum("qhd,khd->hqk", q, k) / 8, -1e9))
        x += jnp.einsum("hqk,khd->qhd", attention, v).reshape(x.shape) @ out
        x += jax.nn.gelu(normalize(x) @ up) @ down
    return normalize(x), new_caches


@workload
def gpt_prefill(r: Random) -> Built:
    def run(weights: Any, tokens: Array) -> Any:
        return weights[0] @ transformer(weights, tokens)[0][-1]

    return run, (transformer_weights(r, 50257, 768, 6), r.index(50257, 256 * r.scale))


@workload
def gpt_decode(r: Random) -> Built:
    def run(weights: Any, token: Array, caches: Any, position: Array | int) -> Any:
        hidden, caches = transformer(weights, token, caches, position)
        return hidden @ weights[0].T, caches

    length = 256 * r.scale
    caches = [(r.normal(length, 12, 64), r.normal(length, 12, 64)) for _ in range(6)]
    position = np.int32(200 * r.scale)
    return run, (transformer_weights(r, 50257, 768, 6), r.index(50257, 1), caches, position)


@workload
def gpt_train_step(r: Random) -> Built:
    def loss(weights: Any, batch: Array) -> Any:
        hidden = jax.vmap(lambda tokens: transformer(weights, tokens)[0])(batch[:, :-1])
        log_p = jax.nn.log_softmax(hidden @ weights[0].T)
        return -jnp.take_along_axis(log_p, batch[:, 1:, None], -1).mean()

    def step(weights: Any, momentum: Any, batch: Array) -> Any:
        value, gradient = jax.value_and_grad(loss)(weights, batch)
        momentum = jax.tree.map(lambda m, g: 0.9 * m + g, momentum, gradient)
        return value, jax.tree.map(lambda w, m: w - 0.01 * m, weights, momentum), momentum

    weights = transformer_weights(r, 4096, 256, 4)
    return step, (weights, jax.tree.map(np.zeros_like, weights), r.index(4096, 4 * r.scale, 129))


@workload
def resnet18(r: Random) -> Built:
    def conv(x: Array, w: Array, stride: int = 1) -> Any:
        return lax.conv_general_dilated(
            x, w, (stride,) * 2, "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC")
        )

    def run(stem: Array, blocks: Any, head: Array, image: Array) -> Any:
        x = jax.nn.relu(conv(image, stem, 2))
        x = lax.reduce_window(x, -np.inf, lax.max, (1, 3, 3, 1), (1, 2, 2, 1), "SAME")
        for first, bias, second, *shortcut in blocks:
            y = conv(jax.nn.relu(conv(x, first, 2 if shortcut else 1) + bias), second)
            x = jax.nn.relu(y + (conv(x, shortcut[0], 2) if shortcut else x))
        return x.mean((1, 2)) @ head

    widths = [64, 64, 64, 128, 128, 256, 256, 512, 512]
    blocks = [
        [r.weight(3, 3, i, o), r.normal(o), r.weight(3, 3, o, o)]
        + ([r.weight(1, 1, i, o)] if i != o else [])
        for i, o in pairwise(widths)
    ]
    return run, (r.weight(7, 7, 3, 64), blocks, r.weight(512, 1000), r.normal(r.scale, 224, 224, 3))
