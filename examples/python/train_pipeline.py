"""Trains a network in two stages on two devices, with eight microbatches a step."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

import meshrun


@jax.jit  # A stage is an inner jax.jit, which goes by its name.
def front(weights: Any, x: jax.Array) -> jax.Array:
    return jnp.tanh(jnp.tanh(x @ weights[0]) @ weights[1])


@jax.jit
def back(weights: Any, hidden: jax.Array, y: jax.Array) -> jax.Array:
    return jnp.mean((jnp.tanh(hidden @ weights[0]) @ weights[1] - y) ** 2)


@meshrun.jit(pipeline=meshrun.Pipeline({"front": 1, "back": 1}, schedule="1F1B"), donate_argnums=0)
def step(weights: Any, xs: jax.Array, ys: jax.Array) -> Any:
    def add_microbatch(total: Any, batch: Any) -> Any:
        gradient = jax.value_and_grad(lambda w: back(w[2:], front(w[:2], batch[0]), batch[1]))
        return jax.tree.map(jnp.add, total, gradient(weights)), None

    zero = jax.tree.map(jnp.zeros_like, (0.0, weights))
    (loss, gradients), _ = jax.lax.scan(add_microbatch, zero, (xs, ys))
    return [w - 0.2 * g for w, g in zip(weights, gradients, strict=True)], loss / len(xs)


random = np.random.default_rng(0)
weights = [random.normal(0, 1 / 8, (64, 64)) for _ in range(4)]
xs = random.normal(size=(8, 32, 64))
for index in range(201):
    weights, loss = step(weights, xs, np.sin(xs))
    if index % 50 == 0:
        print(f"step {index:3}: loss {loss:.4f}")
step.save("step.mrx")  # `meshrun inspect step.mrx` draws its schedule.
