import collections
import dataclasses
import gc
import re
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import NamedSharding
from jax.sharding import PartitionSpec as P

import meshrun

jax.config.update("jax_num_cpu_devices", 4)
X = np.arange(4, dtype=np.float32)
Pair = collections.namedtuple("Pair", "left right")


@jax.tree_util.register_dataclass
@dataclasses.dataclass
class Layer:
    weights: dict
    power: int = dataclasses.field(metadata={"static": True})


def assert_same(actual, expected):
    assert jax.tree.structure(actual) == jax.tree.structure(expected)
    for ours, theirs in zip(jax.tree.leaves(actual), jax.tree.leaves(expected), strict=True):
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        np.testing.assert_allclose(np.asarray(ours, complex), np.asarray(theirs, complex), 1e-5)


def with_a_loop(function):
    """A program with a loop takes the general path, and a small one without takes the brief one."""

    def looping(*arguments, **keywords):
        count = jax.lax.while_loop(
            lambda x: x < 9,
            lambda x: x * 2,
            jnp.abs(jnp.sum(jax.tree.leaves(arguments)[0])).astype(int) + 1,
        )
        return function(*arguments, **keywords), count

    return looping


LEAVES = {
    "numpy": X,
    "float64": X.astype(np.float64),
    "strided": np.arange(8, dtype=np.float32)[::2],
    "transposed": X.reshape(2, 2).T,
    "big-endian": X.astype(">f4"),
    "bfloat16": X.astype(jnp.bfloat16),
    "empty": X[:0],
    "numpy scalar": np.float32(3),
    "numpy double": np.float64(3),
    "float": 1.5,
    "int": 7,
    "bool": True,
    "complex": 1 + 2j,
    "jax": jnp.arange(4.0),
    "jax weak": jnp.asarray(2.0),
    "jax bfloat16": jnp.arange(4, dtype=jnp.bfloat16),
    "jax rank 7": jnp.ones((1,) * 7),
}


@pytest.mark.parametrize("wrap", [lambda f: f, with_a_loop], ids=["brief", "general"])
def test_every_kind_of_leaf_acts_as_under_jax(wrap):
    function = wrap(lambda x: (x * jnp.float16(2), x))
    ours = meshrun.jit(function)
    for name, leaf in [*LEAVES.items()] * 2:
        assert_same(ours(leaf), jax.jit(function)(X if name == "big-endian" else leaf))


def test_a_weak_result_stays_weak():
    weak = meshrun.jit(lambda x: x + 1)(1.0)
    assert meshrun.jit(lambda x: x * jnp.float16(2))(weak).dtype == np.float16


def test_trees_and_keywords_in_any_order():
    traces = []

    def function(tree, layer, *, up, down=None):
        traces.append(1)
        total = tree["b"][0] - tree["a"]["z"] * tree["a"]["y"].right + up / down
        return {"total": total, "rest": (None, Layer({"w": layer.weights["w"] ** layer.power}, 1))}

    ours = meshrun.jit(function)
    tree = {"b": [X, None], "a": {"z": X + 1, "y": Pair(X + 2, X + 3)}}
    other = {"a": {"y": Pair(X + 4, X + 5), "z": X + 6}, "b": [X + 7, None]}
    layer = Layer({"w": X, "unused": X}, 2)
    results = [ours(tree, layer, up=1.0, down=2.0), ours(other, layer, down=3.0, up=4.0)]
    assert len(traces) == 1
    assert_same(results[0], jax.jit(function)(tree, layer, up=1.0, down=2.0))
    assert_same(results[1], jax.jit(function)(other, layer, up=4.0, down=3.0))
    cubed = ours(tree, Layer(layer.weights, 3), up=1.0, down=2.0)
    assert cubed["rest"][1].weights["w"].tolist() == [0, 1, 8, 27]


def test_static_arguments_and_the_bound_of_the_cache():
    @meshrun.jit(static_argnames="n", cache_size=3)
    def scale(x, n):
        return x * n

    ones = np.ones(1, np.int32)
    assert [scale(ones, n).dtype for n in (1, 1.0)] == [np.int32, np.float32]
    assert [scale(ones, n=n).item() for n in (2, 3, 4, 2)] == [2, 3, 4, 2]
    assert scale.cache_size() == 3
    with pytest.raises(TypeError, match="static argument n"):
        scale(ones, [1])


def test_a_cached_call_runs_no_python_of_the_package():
    function, calls = meshrun.jit(lambda tree: {"y": tree["x"] + tree["z"]}), []
    tree = {"x": meshrun.device_put(X), "z": X}
    function(tree)
    sys.setprofile(lambda frame, event, _: event == "call" and calls.append(frame.f_code))
    function(tree)
    sys.setprofile(None)
    assert [code for code in calls if "/meshrun/_" in code.co_filename] == []


def test_the_settings_of_jax_are_part_of_the_signature():
    third = meshrun.jit(lambda x: x / 3)
    assert third(1.0).dtype == np.float32
    with jax.enable_x64(True):
        assert third(1.0).item() == 1 / 3
    assert third(1.0).dtype == np.float32


def test_donation_updates_in_place():
    step = meshrun.jit(lambda state, x: {"w": state["w"] + x}, donate_argnames="state")
    start = X.copy()
    first = step({"w": start}, X)
    assert step(first, X)["w"].tolist() == [0, 3, 6, 9]
    assert start.tolist() == X.tolist()
    with pytest.raises(meshrun.FailedPreconditionError, match=r"state\['w'\].*donated"):
        step(first, X)


def test_random_keys_go_in_and_out():
    def draw(key):
        key, used = jax.random.split(key)
        return key, jax.random.uniform(used, (3,))

    ours, theirs = meshrun.jit(draw), jax.jit(draw)
    key = jax.random.key(1)
    assert_same(ours(ours(key)[0])[1], theirs(theirs(key)[0])[1])


def test_bad_leaves_are_named_by_their_path():
    function = meshrun.jit(lambda params: params["a"][1] + 1)
    function({"a": [1, 2]})
    gone = jnp.arange(2)
    function({"a": [1, gone]})
    gone.delete()
    for leaf in "text", np.array(["a"]), np.ma.array([1], mask=True), 1 << 40, gone:
        with pytest.raises(meshrun.ArgumentError, match=re.escape("params['a'][1]")):
            function({"a": [1, leaf]})


def test_it_composes_with_jax():
    square = meshrun.jit(lambda x: jnp.sum(x * x))
    assert_same(jax.grad(square)(X), 2 * X)
    assert jax.grad(lambda y: meshrun.jit(lambda x: x * y)(2.0))(3.0) == 2
    assert meshrun.jit(lambda x: square(x) + 1)(X).item() == 15
    assert jnp.sin(square(X)) == jax.jit(jnp.sin)(square(X)) == jnp.sin(14.0)
    result = meshrun.jit(lambda x: x + 1)(X)
    assert_same(jax.grad(square)(result), 2 * (X + 1))
    assert_same(jnp.ones(4) * result + jax.nn.relu(result), 2 * (X + 1))
    assert_same(jax.jit(lambda x: x + result)(result.at[0].set(1)), 2 * (X + 1))
    assert_same(jax.device_put(result), X + 1)
    array = jnp.arange(64.0)
    assert meshrun.from_dlpack(array).numpy().ctypes.data == array.unsafe_buffer_pointer()
    assert_same(jnp.from_dlpack(meshrun.device_put(X)), X)


def test_custom_calls_that_jax_does_not_export_by_default():
    matrix = np.random.default_rng(0).normal(size=(5, 3)).astype(np.float32)
    q, r, order = meshrun.jit(lambda a: jax.scipy.linalg.qr(a, pivoting=True))(matrix)
    np.testing.assert_allclose(q @ r, matrix[:, order], atol=1e-5)


def test_threads_share_a_function():
    function = meshrun.jit(lambda x, k: x.sum() * k, cache_size=2)

    def work(seed):
        return all(
            function(X[: 2 + i % 3], seed).item() == seed * sum(range(2 + i % 3)) for i in range(12)
        )

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, range(4)))


def test_nothing_is_kept_alive():
    function = meshrun.jit(with_a_loop(lambda x, y: x + y))
    arguments = [X.copy(), jnp.arange(4.0)]
    function(*arguments)
    references = [*map(weakref.ref, arguments), weakref.ref(function.executable)]
    del function, arguments
    gc.collect()
    assert [reference() for reference in references] == [None] * 3


def test_what_is_saved_runs_from_the_command(tmp_path, build):
    function = meshrun.jit(lambda params, x: params["w"] * x)
    with pytest.raises(meshrun.FailedPreconditionError):
        function.save(tmp_path / "f.mrx")
    function({"w": X}, 2.0)
    function.save(tmp_path / "f.mrx")
    np.savez(tmp_path / "in.npz", **{"params['w']": X, "x": np.float32(3)})
    subprocess.check_call(
        [build / "meshrun", "run", "f.mrx", "in.npz", "-o", "out.npz"], cwd=tmp_path
    )
    assert np.load(tmp_path / "out.npz")["arr_0"].tolist() == [0, 3, 6, 9]


def test_symbolic_shapes():
    any_length = jax.ShapeDtypeStruct(jax.export.symbolic_shape("n"), np.float32)
    exported = jax.export.export(jax.jit(jnp.sum))(any_length)
    for total in meshrun.jit(jnp.sum).compile(any_length), meshrun.compile(exported):
        assert [total(X[:n]).item() for n in (2, 4)] == [1, 6]
        assert total.specialize(X).signature.arguments[0].shape == (4,)


@pytest.fixture
def mesh():
    return jax.sharding.Mesh(np.array(jax.devices())[::-1].reshape(2, 2), ("x", "y"))


def test_shardings_are_given_as_to_jax(mesh):
    rows, columns = NamedSharding(mesh, P("x", None)), NamedSharding(mesh, P(None, "y"))
    square = meshrun.jit(lambda a: a @ a, in_shardings=rows, out_shardings=columns)
    matrix = np.arange(16, dtype=np.float32).reshape(4, 4)
    result = square(square(matrix))
    assert_same(result, np.linalg.matrix_power(matrix, 4))
    assert result.placement.is_equivalent_to(meshrun.Sharding.from_jax(columns, 2))


def test_shardings_follow_the_arguments(mesh):
    double = meshrun.jit(lambda a: 2 * a)
    for spec in P("x"), P(("x", "y")):
        sharding = NamedSharding(mesh, spec)
        for put in jax.device_put, meshrun.device_put:
            result = double(double(put(X, sharding)))
            assert_same(result, 4 * X)
            assert result.placement.is_equivalent_to(meshrun.Sharding.from_jax(sharding, 1))
    assert len(double(X).addressable_shards) == 1


def test_shard_map(mesh):
    total = jax.shard_map(lambda a: jax.lax.psum(a, "x"), mesh=mesh, in_specs=P("x"), out_specs=P())
    assert meshrun.jit(total)(X).tolist() == [2, 4]
