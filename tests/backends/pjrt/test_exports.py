"""JAX's exports give JAX's values on the CPU plugin, on one device and on several."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

from bench.cases import CaseError, check_results, export_case, export_workload, run_case

jax.config.update("jax_num_cpu_devices", 6)
ON_THE_PLUGIN = ("--backend", "pjrt:cpu")


@pytest.mark.parametrize("name", ["controller", "nucleus_filter", "scalar_while_walk"])
def test_workloads(tmp_path, name):
    case = export_workload(name, tmp_path)
    check_results(case, run_case(case, *ON_THE_PLUGIN))


def test_lapack_is_refused_by_name(tmp_path):
    case = export_case(jax.jit(jnp.linalg.cholesky), (np.eye(3, dtype=np.float32),), tmp_path)
    with pytest.raises(CaseError, match="the plugin has no handler for @lapack_spotrf_ffi"):
        run_case(case, *ON_THE_PLUGIN)


def test_a_partitioned_program(tmp_path):
    mesh = Mesh(np.reshape(jax.devices(), (2, 3)), ("a", "b"))

    def layer(x, w):
        return jax.nn.softmax(jax.scipy.special.erf(x @ w), axis=0).T

    function = jax.jit(
        layer,
        in_shardings=(NamedSharding(mesh, P("a", "b")), NamedSharding(mesh, P("b"))),
        out_shardings=NamedSharding(mesh, P("a", "b")),
    )
    random = np.random.default_rng(0)
    arguments = tuple(random.normal(size=shape).astype(np.float32) for shape in [(6, 9), (9, 4)])
    case = export_case(function, arguments, tmp_path)
    check_results(case, run_case(case, *ON_THE_PLUGIN))


def test_explicit_collectives(tmp_path):
    mesh = Mesh(np.reshape(jax.devices(), (2, 3)), ("a", "b"))

    def exchange(x):
        x = x + jax.lax.axis_index("b")
        return (
            jax.lax.psum(x, "a"),
            jax.lax.all_gather(x, "b", tiled=True),
            jax.lax.psum_scatter(x, "b", tiled=True),
            jax.lax.all_to_all(x, "b", 0, 1, tiled=True),
            jax.lax.ppermute(x, "b", [(0, 1), (1, 2)]),
        )

    tiles = P("a", "b")
    function = jax.shard_map(exchange, mesh=mesh, in_specs=tiles, out_specs=tiles, check_vma=False)
    x = np.arange(36, dtype=np.float32).reshape(6, 6)
    case = export_case(jax.jit(function), (x,), tmp_path)
    check_results(case, run_case(case, *ON_THE_PLUGIN))
