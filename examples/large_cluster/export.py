"""Writes the training step of a transformer of 52 billion weights, for 1,024 devices.

usage: export.py FOLDER

There are 8 stages of 8 blocks. Each has a mesh of 16 x 8 devices, which splits the batch and the
weights. Only shapes are exported, so this needs neither the devices nor the memory.
"""

import json
import sys
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
from jax.sharding import AbstractMesh, AxisType, NamedSharding, PartitionSpec

Tree = Any

STAGES, BLOCKS, WIDTH, HEADS = 8, 8, 8192, 64
MICROBATCHES, BATCH, LENGTH = 64, 16, 2048
AXES = {"data": 16, "model": 8}
MESH = AbstractMesh(tuple(AXES.values()), tuple(AXES), (AxisType.Auto, AxisType.Auto))


def normalize(x: jax.Array) -> jax.Array:
    return x * jax.lax.rsqrt(jnp.mean(x * x, -1, keepdims=True) + 1e-6)


def block(weights: Tree, x: jax.Array) -> jax.Array:
    query, key, value = jnp.einsum("blw,wthd->tbhld", normalize(x), weights["attend"])
    attention = jax.nn.softmax(query @ key.swapaxes(2, 3) * (WIDTH / HEADS) ** -0.5)
    x = x + jnp.einsum("bhld,hdw->blw", attention @ value, weights["mix"])
    result: jax.Array = x + jax.nn.gelu(normalize(x) @ weights["up"]) @ weights["down"]
    return result


def make_stage(index: int) -> Any:
    def stage(blocks: Tree, x: jax.Array) -> jax.Array:
        for weights in blocks:
            x = block(weights, x)
        return x

    stage.__name__ = f"stage{index}"
    return jax.jit(stage)


def loss(weights: Tree, x: jax.Array) -> jax.Array:
    for index, blocks in enumerate(weights):
        x = make_stage(index)(blocks, x)
    return jnp.mean(x * x)


def train_step(weights: Tree, batches: jax.Array) -> Tree:
    def accumulate(totals: Tree, x: jax.Array) -> tuple[Tree, None]:
        return jax.tree.map(jnp.add, totals, jax.grad(loss)(weights, x)), None

    gradients, _ = jax.lax.scan(accumulate, jax.tree.map(jnp.zeros_like, weights), batches)
    return jax.tree.map(lambda w, g: w - 1e-3 * g, weights, gradients)


def sharded(shape: tuple[int, ...], *axes: str | None) -> jax.ShapeDtypeStruct:
    sharding = NamedSharding(MESH, PartitionSpec(*axes))
    return jax.ShapeDtypeStruct(shape, jnp.bfloat16, sharding=sharding)


def main(folder: Path) -> None:
    weights = {
        "attend": sharded((WIDTH, 3, HEADS, WIDTH // HEADS), None, None, "model"),
        "mix": sharded((HEADS, WIDTH // HEADS, WIDTH), "model"),
        "up": sharded((WIDTH, 4 * WIDTH), None, "model"),
        "down": sharded((4 * WIDTH, WIDTH), "model"),
    }
    batches = sharded((MICROBATCHES, BATCH, LENGTH, WIDTH), None, "data")
    exporter = jax.export.export(jax.jit(train_step, donate_argnums=0), platforms=["cpu"])
    exported = exporter([[weights] * BLOCKS] * STAGES, batches)
    axes = [{"name": name, "size": size} for name, size in AXES.items()]
    pipeline = {
        "meshes": [{"name": f"m{i}", "axes": axes} for i in range(STAGES)],
        "assignment": {f"stage{i}": f"m{i}" for i in range(STAGES)},
        "schedule": "1F1B",
        "options": {"assume_homogeneous_devices": True},
    }
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "step.jaxexport").write_bytes(exported.serialize())
    (folder / "pipeline.json").write_text(json.dumps(pipeline))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
