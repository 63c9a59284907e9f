"""Unchanged JAX code, with meshrun as the default back end and XLA's CPU as the oracle.

test_plugin.py runs this file in a process of its own, since JAX chooses its back ends only once.
"""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental import io_callback
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

X = np.random.default_rng(0).standard_normal((8, 8), np.float32)


def assert_as_on_xla(function, *arguments, tolerance=1e-4):
    results = jax.tree.leaves(function(*arguments))
    with jax.default_device(jax.devices("cpu")[0]):
        expected = jax.tree.leaves(function(*arguments))
    for result, value in zip(results, expected, strict=True):
        assert {device.platform for device in result.devices()} == {"meshrun"}
        np.testing.assert_allclose(result, value, rtol=tolerance, atol=tolerance)


def mesh():
    return Mesh(np.array(jax.devices()).reshape(2, 2), ("x", "y"))


def test_it_is_the_default_back_end():
    assert jax.default_backend() == "meshrun"
    assert len(jax.devices()) == 4


def test_eager_ops():
    assert_as_on_xla(lambda x: jnp.sort(jnp.tanh(jnp.asarray(x) @ x)[1:, ::2]).cumsum(0), X)


def test_jit_grad_and_random_numbers():
    def loss(w, key):
        noise = jax.random.normal(key, w.shape)
        return jax.lax.scan(lambda h, row: (jnp.sin(h @ w + row), None), w[0], noise)[0].sum()

    assert_as_on_xla(lambda w: jax.jit(jax.value_and_grad(loss))(w, jax.random.key(3)), X)


@pytest.mark.parametrize(
    "dtype", ["bool", "int4", "uint8", "bfloat16", "float8_e4m3fn", "complex64"]
)
@pytest.mark.parametrize("view", [np.s_[:], np.s_[::2, ::-1], np.s_[:0], np.s_[1, 2]])
def test_arrays_come_back_as_they_went(dtype, view):
    host = np.asarray(np.abs(3 * X).astype(jnp.dtype(dtype)).T[view])
    np.testing.assert_array_equal(jnp.asarray(host), host)
    np.testing.assert_array_equal(jax.jit(jnp.transpose)(host), host.T)


@pytest.mark.parametrize(
    "function",
    [
        lambda a: jnp.linalg.solve(a, a[0] + 1),
        lambda a: jnp.linalg.cholesky(a @ a.T + jnp.eye(8)),
        lambda a: jnp.linalg.eigvalsh(a + a.T),
        lambda a: jnp.linalg.svd(a, compute_uv=False),
        lambda a: jnp.sort(jnp.abs(jnp.linalg.eigvals(a))),
        lambda a: jnp.abs(jnp.linalg.qr(a)[1]),
    ],
)
def test_linear_algebra(function):
    assert_as_on_xla(jax.jit(function), X, tolerance=1e-3)


def test_donation_reuses_the_buffer():
    x = jnp.arange(1000.0)
    address = x.unsafe_buffer_pointer()
    y = jax.jit(lambda x: x + 1, donate_argnums=0)(x)
    assert x.is_deleted()
    assert y.unsafe_buffer_pointer() == address
    assert y[-1] == 1000


def test_a_numpy_view_outlives_donation():
    x = jnp.arange(1000.0)
    view = np.asarray(x)
    jax.jit(lambda x: x + 1, donate_argnums=0)(x)
    np.testing.assert_array_equal(view, np.arange(1000.0))


def test_work_follows_its_arguments_to_a_device():
    device = jax.devices()[2]
    assert (jax.device_put(jnp.ones(3), device) * 2).devices() == {device}


@pytest.mark.parametrize("spec", [P("x"), P("x", "y"), P(None, ("y", "x")), P()])
def test_sharded_arrays(spec):
    x = jax.device_put(X, NamedSharding(mesh(), spec))
    doubled, total = jax.jit(lambda x: (2 * x, (x @ x.T).sum(0)))(x)
    assert doubled.sharding.is_equivalent_to(x.sharding, 2)
    np.testing.assert_array_equal(doubled, 2 * X)
    np.testing.assert_allclose(total, (X @ X.T).sum(0), rtol=1e-4, atol=1e-4)
    np.testing.assert_array_equal(-x, -X)


def test_shard_map():
    @functools.partial(jax.shard_map, mesh=mesh(), in_specs=P("x", "y"), out_specs=P("x"))
    def add_halves(block):
        return jax.lax.psum(block, "y")

    np.testing.assert_allclose(jax.jit(add_halves)(X), X[:, :4] + X[:, 4:], rtol=1e-6)


def test_statistics():
    device = jax.devices()[1]
    before = device.memory_stats()["bytes_in_use"]
    kept = jax.device_put(np.zeros(1 << 20, np.uint8), device)
    assert device.memory_stats()["bytes_in_use"] >= before + kept.nbytes
    compiled = jax.jit(jnp.dot).lower(X, X).compile()
    assert compiled.cost_analysis()["flops"] == 2 * 8**3
    assert compiled.memory_analysis().output_size_in_bytes == X.nbytes


def test_the_persistent_cache(tmp_path):
    events = []
    jax.monitoring.register_event_listener(lambda name, **_: events.append(name))
    jax.config.update("jax_compilation_cache_dir", str(tmp_path))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    from jax.experimental.compilation_cache import compilation_cache

    compilation_cache.reset_cache()
    x = jax.device_put(X, jax.devices()[3])
    for _ in range(2):
        jax.clear_caches()
        np.testing.assert_array_equal(jax.jit(jnp.flip)(x), np.flip(X))
    assert "/jax/compilation_cache/cache_hits" in events


def test_an_unknown_call_is_an_error_and_the_client_goes_on():
    with pytest.raises(Exception, match="no_such_target"):
        jax.ffi.ffi_call("no_such_target", jax.ShapeDtypeStruct((), np.float32))(X)
    assert jnp.sum(jnp.ones(5)) == 5


def test_prints_keep_their_order(capsys):
    def step(index, x):
        jax.debug.print("{} {}", index, x, ordered=True)
        return x * 2

    assert jax.jit(lambda x: jax.lax.fori_loop(0, 3, step, x))(1) == 8
    jax.effects_barrier()
    assert capsys.readouterr().out == "0 1\n1 2\n2 4\n"


def test_callbacks_on_whole_arrays_and_on_shards():
    shapes = []

    def accumulate(x):
        shapes.append(x.shape)
        return np.cumsum(x, 0)

    def function(x):
        y = jax.pure_callback(accumulate, x, x * 2)
        return io_callback(accumulate, x, y) + 1

    assert_as_on_xla(jax.jit(function), X)
    shapes.clear()
    split = jax.device_put(X, NamedSharding(mesh(), P("x", "y")))
    np.testing.assert_allclose(jax.jit(function)(split), function(X), 1e-5)
    each = jax.shard_map(function, mesh=mesh(), in_specs=P("x", "y"), out_specs=P("x", "y"))
    np.testing.assert_allclose(jax.jit(each)(split)[4:, 4:], function(X[4:, 4:]), 1e-5)
    assert shapes == [(8, 8)] * 4 + [(4, 4)] * 10


def test_a_failed_callback_names_its_line():
    divide = jax.jit(lambda x: jax.pure_callback(lambda x: np.float32(1 / x.item()), x, x))
    with pytest.raises(jax.errors.JaxRuntimeError, match=r"(?s)on_meshrun.py:\d+.*ZeroDivision"):
        divide(0.0).block_until_ready()
    assert divide(4.0) == 0.25
