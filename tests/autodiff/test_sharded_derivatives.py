"""Derivatives of collectives and of sharded programs, against JAX's on four devices."""

import jax
import jax.numpy as jnp
import pytest
from cases import normal
from jax import lax
from jax.sharding import AxisType, NamedSharding
from jax.sharding import PartitionSpec as P
from oracle import compare_with_jax

import meshrun

jax.config.update("jax_num_cpu_devices", 4)
MESH = jax.make_mesh((2, 2), ("a", "b"), axis_types=(AxisType.Auto,) * 2)


def collectives(x, w):
    def body(x, w):
        y = jnp.tanh(x @ w)
        ring = lax.scan(lambda y, _: (lax.ppermute(y * y, "b", [(0, 1)]) + x, None), y, length=3)[0]
        shift = lax.pmax(lax.stop_gradient(y), "a")
        return (
            jnp.log(lax.psum(jnp.exp(y - shift), "a")) + shift,
            lax.all_gather(y, "a", axis=1, tiled=True) ** 2,
            lax.psum_scatter(ring, "b", scatter_dimension=1, tiled=True),
            lax.all_to_all(y, ("a", "b"), 1, 0, tiled=True),
            jnp.sin(w),
        )

    both = P(("a", "b"))
    results = P("b"), both, both, both, P()
    return jax.shard_map(body, mesh=MESH, in_specs=(both, P()), out_specs=results)(x, w)


def partly_manual(x, w):
    x = lax.with_sharding_constraint(jnp.cos(x), NamedSharding(MESH, P("a", "b")))
    return jax.shard_map(
        lambda x, w: lax.pmean(jnp.exp(x @ w), "a"),
        mesh=MESH,
        in_specs=(P("a"), P()),
        out_specs=P(),
        axis_names={"a"},
    )(x, w)


@pytest.mark.parametrize("function", [collectives, partly_manual])
def test_both_modes_match_jax(function):
    client = meshrun.Client(device_count=4)
    compare_with_jax(function, normal(8, 4), normal(4, 4), client=client)
