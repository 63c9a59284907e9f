"""Writes sharded.jaxexport, which mutation_test.c damages."""

from pathlib import Path

import jax
import jax.numpy as jnp
from jax.sharding import AbstractMesh, AxisType, NamedSharding, PartitionSpec

jax.config.update("jax_traceback_in_locations_limit", 0)
rows = NamedSharding(AbstractMesh((2,), ("x",), (AxisType.Auto,)), PartitionSpec("x"))


def step(params, x):
    y = jax.lax.with_sharding_constraint(x @ params["w"], rows)
    return jax.lax.fori_loop(0, 3, lambda _, v: jnp.tanh(v), y)


matrix = jax.ShapeDtypeStruct((4, 4), jnp.float32, sharding=rows)
export = jax.export.export(jax.jit(step), platforms=["cuda", "cpu"])
exported = export({"unused": matrix, "w": matrix}, matrix)
Path(__file__).with_name("sharded.jaxexport").write_bytes(exported.serialize())
