"""Programs that JAX exports with shardings give JAX's values through the command."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.extend.backend import clear_backends
from jax.sharding import AxisType, Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

from bench.cases import check_results, export_case, run_case
from tests.cluster.launching import results_across_ranks


@pytest.fixture(scope="module", autouse=True)
def eight_devices():
    before = jax.config.jax_num_cpu_devices
    clear_backends()
    jax.config.update("jax_num_cpu_devices", 8)
    yield
    clear_backends()
    jax.config.update("jax_num_cpu_devices", before)


def make_mesh(order=range(8), shape=(4, 2), kind=AxisType.Auto):
    devices = np.array(jax.devices())[list(order)].reshape(shape)
    return Mesh(devices, ("x", "y"), axis_types=(kind, kind))


def normal(*shape):
    return np.random.default_rng(sum(shape)).normal(size=shape).astype(np.float32)


def export_on(mesh, function, arguments, folder):
    """Each argument is an array and its PartitionSpec."""
    placed = [jax.device_put(array, NamedSharding(mesh, spec)) for array, spec in arguments]
    return export_case(jax.jit(function), placed, folder)


def assert_matches_jax(folder, mesh, function, *arguments):
    case = export_on(mesh, function, arguments, folder)
    check_results(case, run_case(case))
    return case


def assert_matches_across_ranks(case):
    for results in results_across_ranks(case.program, case.inputs):
        check_results(case, results)


def convolve(image, kernel):
    features = lax.conv(image, kernel, (1, 1), "SAME")
    pooled = lax.reduce_window(features, -np.inf, lax.max, (1, 1, 3, 3), (1, 1, 2, 2), "SAME")
    return jnp.sum(pooled**2)


def recur(weights, state):
    def layer(state, weight):
        state = lax.cond(weight[0, 0] > 0, jnp.tanh, jnp.sin, state @ weight)
        return state, state.mean(0)

    return lax.scan(layer, state, weights)


def factorise(matrices):
    positive = matrices @ matrices.mT + jnp.eye(4, dtype=matrices.dtype)
    return jnp.linalg.cholesky(positive), jnp.linalg.solve(positive, matrices)


def draw(x):
    return x + jax.random.normal(jax.random.key(1), x.shape, x.dtype)


def order(x):
    return jnp.sort(x, 0), jnp.argmax(x, 1), lax.top_k(x, 3), jnp.cumsum(x, 0), jnp.fft.rfft(x)


AUTOMATIC = {
    "convolution": (
        jax.value_and_grad(convolve, (0, 1)),
        (normal(2, 3, 16, 12), P(None, None, "x", "y")),
        (normal(4, 3, 3, 3), P("y")),
    ),
    "scan": (recur, (normal(5, 8, 8), P(None, "x", "y")), (normal(16, 8), P("x"))),
    "linear_algebra": (factorise, (normal(8, 4, 4), P("x", "y"))),
    "random": (draw, (normal(8, 6), P("x", "y"))),
    "order": (order, (normal(12, 10), P("x", "y"))),
    "shifts": (
        lambda x: (jnp.roll(x, 5, 0), x[::-1, 1::3], jnp.pad(x, 3, "reflect"), x.reshape(10, 12)),
        (normal(12, 10), P("x", "y")),
    ),
    "embedding": (
        jax.value_and_grad(lambda table, tokens: jnp.sum(table[tokens] ** 2)),
        (normal(16, 6), P("x")),
        (np.arange(40, dtype=np.int32).reshape(4, 10) * 7 % 16, P("y")),
    ),
}


@pytest.mark.parametrize("name", AUTOMATIC)
def test_named_shardings(tmp_path, name):
    assert_matches_jax(tmp_path, make_mesh(), *AUTOMATIC[name])


@pytest.mark.parametrize("devices", [range(8), [5, 2, 7, 0, 1, 6, 3, 4]], ids=["plain", "shuffled"])
def test_shard_map(tmp_path, devices):
    mesh = make_mesh(devices)

    def talk(block):
        ring = [(i, (i + 1) % 4) for i in range(4)]
        block = lax.ppermute(block, "x", ring) * lax.axis_index(("y", "x"))
        block = lax.all_to_all(block, "y", 0, 1, tiled=True) + lax.pmax(block.max(), "x")
        return lax.psum_scatter(lax.all_gather(block, "x", tiled=True), "y", tiled=True)

    def function(x):
        spec = P("x", "y")
        return jax.shard_map(talk, mesh=mesh, in_specs=spec, out_specs=spec)(x.T) + 1

    case = assert_matches_jax(tmp_path, mesh, function, (normal(8, 16), P("x", "y")))
    assert_matches_across_ranks(case)


def test_partly_manual_and_nested(tmp_path):
    mesh = make_mesh()

    def outer(block, weights):
        inner = jax.shard_map(
            lambda part: part - lax.pmean(part, "y"),
            in_specs=P(None, "y"),
            out_specs=P(None, "y"),
            axis_names={"y"},
        )
        return lax.psum(inner(block @ weights) ** 2, "x")

    def function(x, weights):
        mapped = jax.shard_map(
            outer, mesh=mesh, in_specs=(P("x"), P()), out_specs=P(), axis_names={"x"}
        )
        return mapped(x, weights)

    arguments = (normal(8, 6), P("x", "y")), (normal(6, 4), P("y"))
    assert_matches_jax(tmp_path, mesh, function, *arguments)


def test_explicit_axes_with_unreduced_sums(tmp_path):
    mesh = make_mesh(kind=AxisType.Explicit)

    def function(a, b):
        partial = P("x", None, unreduced={"y"})
        first = jnp.einsum("ik,kj->ij", a, b, out_sharding=partial)
        second = jnp.einsum("ik,kj->ij", jnp.sin(a), b, out_sharding=partial)
        return jax.sharding.reshard(first + second, P("x", "y"))

    with jax.set_mesh(mesh):
        assert_matches_jax(
            tmp_path, mesh, function, (normal(8, 6), P("x", "y")), (normal(6, 4), P("y"))
        )


def test_the_older_annotations(tmp_path):
    mesh = make_mesh()

    def function(x):
        x = lax.with_sharding_constraint(x @ x.T, NamedSharding(mesh, P("y", P.UNCONSTRAINED)))
        mapped = jax.shard_map(
            lambda block: lax.psum(block * lax.axis_index("y"), "x"),
            mesh=mesh,
            in_specs=P("y", "x"),
            out_specs=P("y"),
        )
        return jnp.cos(mapped(x))

    case = export_on(mesh, function, [(normal(8, 6), P("x", "y"))], tmp_path)
    jax.config.update("jax_use_shardy_partitioner", False)
    try:
        text = jax.jit(function).lower(*case.arguments).as_text()
    finally:
        jax.config.update("jax_use_shardy_partitioner", True)
    if "sdy." in text:
        pytest.skip("this JAX lowers only to Shardy")
    case.program.write_text(text)
    check_results(case, run_case(case))
