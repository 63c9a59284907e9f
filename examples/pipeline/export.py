"""Writes train_step.jaxexport: one step of a small transformer on bytes, in two stages.

This is stock JAX. A stage is an inner `jax.jit`, whose name pipeline.json assigns to a mesh, and
the scan around the stages is the loop over microbatches.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp

Tree = Any

LEARNING_RATE = 4e-3
LARGEST_GRADIENT_NORM = 1.0


@dataclass(frozen=True)
class Sizes:
    vocabulary: int = 128
    width: int = 64
    heads: int = 4
    blocks_a_stage: int = 1
    length: int = 32
    batch: int = 2
    microbatches: int = 8


def normalize(x: jax.Array) -> jax.Array:
    return x * jax.lax.rsqrt(jnp.mean(x * x, -1, keepdims=True) + 1e-6)


def block(weights: Tree, x: jax.Array, heads: int) -> jax.Array:
    batch, length, width = x.shape
    projected = (normalize(x) @ weights["attend"]).reshape(batch, length, 3 * heads, -1)
    query, key, value = jnp.split(projected.swapaxes(1, 2), 3, axis=1)
    scores = query @ key.swapaxes(2, 3) * (width / heads) ** -0.5
    attention = jax.nn.softmax(jnp.where(jnp.tri(length, dtype=bool), scores, -1e9))
    x = x + (attention @ value).swapaxes(1, 2).reshape(x.shape) @ weights["mix"]
    result: jax.Array = x + jax.nn.gelu(normalize(x) @ weights["up"]) @ weights["down"]
    return result


def make_loss(sizes: Sizes) -> Callable[[Tree, jax.Array], jax.Array]:
    @jax.jit
    def front(embedding: jax.Array, weights: Tree, tokens: jax.Array) -> jax.Array:
        x: jax.Array = embedding[tokens[:, :-1]] + weights["positions"]
        for layer in weights["blocks"]:
            x = block(layer, x, sizes.heads)
        return x

    @jax.jit
    def back(embedding: jax.Array, weights: Tree, x: jax.Array, tokens: jax.Array) -> jax.Array:
        for layer in weights["blocks"]:
            x = block(layer, x, sizes.heads)
        chances = jax.nn.log_softmax(normalize(x) @ embedding.T)
        chosen = chances * jax.nn.one_hot(tokens[:, 1:], sizes.vocabulary)
        return -jnp.sum(chosen) / (sizes.microbatches * sizes.batch * sizes.length)

    def loss(weights: Tree, tokens: jax.Array) -> jax.Array:
        # Both stages use the embedding, so its gradient is a sum over both meshes.
        x = front(weights["embedding"], weights["front"], tokens)
        result: jax.Array = back(weights["embedding"], weights["back"], x, tokens)
        return result

    return loss


def adam(state: Tree, gradients: Tree) -> Tree:
    norm = jnp.sqrt(sum(jnp.sum(g * g) for g in jax.tree.leaves(gradients)))
    clip = jnp.minimum(1.0, LARGEST_GRADIENT_NORM / (norm + 1e-6))
    step = state["step"] + 1
    mean = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * clip * g, state["mean"], gradients)
    square = jax.tree.map(
        lambda s, g: 0.99 * s + 0.01 * (clip * g) ** 2, state["square"], gradients
    )
    rate = LEARNING_RATE * jnp.sqrt(1 - 0.99**step) / (1 - 0.9**step)
    weights = jax.tree.map(
        lambda w, m, s: w - rate * m / (jnp.sqrt(s) + 1e-6), state["weights"], mean, square
    )
    return {"weights": weights, "mean": mean, "square": square, "step": step}


def make_train_step(sizes: Sizes) -> Any:
    loss_and_gradients = jax.value_and_grad(make_loss(sizes))

    def train_step(state: Tree, tokens: jax.Array) -> tuple[Tree, jax.Array]:
        def accumulate(totals: Tree, microbatch: jax.Array) -> tuple[Tree, None]:
            parts = loss_and_gradients(state["weights"], microbatch)
            return jax.tree.map(jnp.add, totals, parts), None

        zeros = jnp.zeros(()), jax.tree.map(jnp.zeros_like, state["weights"])
        (loss, gradients), _ = jax.lax.scan(accumulate, zeros, tokens)
        return adam(state, gradients), loss

    return jax.jit(train_step, donate_argnums=0)


def argument_types(sizes: Sizes) -> tuple[Tree, jax.ShapeDtypeStruct]:
    def floats(*shape: int) -> jax.ShapeDtypeStruct:
        return jax.ShapeDtypeStruct(shape, jnp.float32)

    width = sizes.width
    layer = {
        "attend": floats(width, 3 * width),
        "mix": floats(width, width),
        "up": floats(width, 4 * width),
        "down": floats(4 * width, width),
    }
    weights = {
        "embedding": floats(sizes.vocabulary, width),
        "front": {
            "positions": floats(sizes.length, width),
            "blocks": [layer] * sizes.blocks_a_stage,
        },
        "back": {"blocks": [layer] * sizes.blocks_a_stage},
    }
    state = {"weights": weights, "mean": weights, "square": weights, "step": floats()}
    tokens = jax.ShapeDtypeStruct((sizes.microbatches, sizes.batch, sizes.length + 1), jnp.int32)
    return state, tokens


if __name__ == "__main__":
    # The locations name the stages, so they stay. Keep the files' names, without their folders.
    jax.config.update("jax_hlo_source_file_canonicalization_regex", ".*/")
    exporter = jax.export.export(make_train_step(Sizes()), platforms=["cpu"])
    exported = exporter(*argument_types(Sizes()))
    Path(__file__).with_name("train_step.jaxexport").write_bytes(exported.serialize())
