"""meshrun.callback, and the feeds."""

import re
import runpy
import signal
import threading
import time

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

import meshrun

jax.config.update("jax_num_cpu_devices", 2)

X = np.arange(4, dtype=np.float32)
ECHO = """
func.func @main() {
  %t = stablehlo.after_all : !stablehlo.token
  %in:2 = "stablehlo.infeed"(%t) : (!stablehlo.token) -> (tensor<2xi32>, !stablehlo.token)
  %u = "stablehlo.outfeed"(%in#0, %in#1) : (tensor<2xi32>, !stablehlo.token) -> !stablehlo.token
  return
}
"""


@pytest.fixture
def log():
    entries = []
    meshrun.register_callback("log", lambda *arrays: entries.append([a.tolist() for a in arrays]))
    return entries


def note(*values, effect="ordered"):
    meshrun.callback("log", None, *values, effect=effect)


def test_an_export_calls_what_the_host_registers():
    def function(x):
        results = {"sum": jax.ShapeDtypeStruct((), np.int32), "scaled": x.astype(jnp.bfloat16)}
        return meshrun.callback("both", results, {"x": x}, factor=2.5, tags={"unit": "m"})

    executable = meshrun.compile(jax.export.export(jax.jit(function))(X))

    @meshrun.register_callback("both")
    def both(x, factor, tags):
        assert tags == {"unit": "m"}
        return {"sum": int(x.sum()), "scaled": x * factor}

    scaled, total = executable(X)
    assert (scaled.tolist(), total.item()) == ([0, 2.5, 5, 7.5], 6)
    for run in function, jax.jit(function):
        assert run(jnp.asarray(X))["scaled"].tolist() == scaled.tolist()


@pytest.mark.parametrize("backend", ["cpu", "pjrt:cpu"])
def test_effects_keep_their_order_through_loops_and_branches(log, backend):
    def step(index, x):
        note(index)
        jax.lax.cond(index == 1, lambda: note(x, -x), lambda: None)
        return x + 10

    def function(x):
        note()
        return jax.lax.fori_loop(0, 3, step, x)

    assert meshrun.jit(function, client=meshrun.Client(backend))(1).item() == 31
    assert log == [[], [0], [1], [11, -11], [2]]


def test_only_a_pure_callback_may_be_dropped(log):
    meshrun.jit(lambda x: [note(x, effect="pure"), note(-x, effect="unordered")])(1)
    assert log == [[-1]]


def test_a_loop_that_never_runs_calls_nothing():
    def function(count, x):
        def step(_, total):
            return total + meshrun.callback("unregistered", x, x, effect="pure")

        return jax.lax.fori_loop(0, count, step, x)

    assert meshrun.jit(function)(0, 1.0).item() == 1


def test_under_vmap_and_grad(log):
    def function(x):
        note(x)
        return x * x

    assert meshrun.jit(jax.vmap(jax.grad(function)))(X).tolist() == [0, 2, 4, 6]
    assert log == [[0], [1], [2], [3]]


@pytest.mark.parametrize("effect", ["ordered", "unordered", "pure"])
def test_sharded_programs(effect):
    shapes = []

    @meshrun.register_callback("accumulate")
    def accumulate(x):
        shapes.append(x.shape)
        return np.cumsum(x)

    def function(x):
        return meshrun.callback("accumulate", x, x, effect=effect) + 1

    mesh = Mesh(np.array(jax.devices()), ("x",))
    whole = meshrun.jit(function, in_shardings=NamedSharding(mesh, P("x")))
    assert whole(X).tolist() == [1, 2, 4, 7]
    each = jax.shard_map(function, mesh=mesh, in_specs=P("x"), out_specs=P("x"))
    assert meshrun.jit(each, in_shardings=NamedSharding(mesh, P("x")))(X).tolist() == [1, 2, 3, 6]
    assert shapes == [(4,), (2,), (2,)]


def test_the_pipeline_example_reports_in_order(capsys):
    runpy.run_path("examples/extending/pipeline_callback.py")
    output = capsys.readouterr().out
    reports = re.findall(r"microbatch (\d), step (\d): (\S+)", output)
    assert [report[:2] for report in reports] == [(m, s) for m in "012" for s in "012"]
    assert [report[2] for report in reports[3:6]] == ["2.5000", "2.0500", "2.0006"]


@pytest.mark.parametrize("backend", ["cpu", "pjrt:cpu"])
def test_a_token_holds_a_stage_back_for_a_slow_one(log, backend):
    meshrun.register_callback("slow", lambda x: (time.sleep(0.01), log.append(x.item())))

    @jax.jit
    def first(x):
        note(x)
        return -x

    @jax.jit
    def second(x):
        meshrun.callback("slow", None, x, effect="ordered")
        return x

    pipeline = meshrun.Pipeline({"first": 1, "second": 2}, schedule="GPipe")
    client = meshrun.Client(backend, device_count=3)
    function = meshrun.jit(
        lambda xs: jax.lax.map(lambda x: second(first(x)), xs), pipeline=pipeline, client=client
    )
    function(X[1:]).block_until_ready()
    assert log == [[1], -1, [2], -2, [3], -3]


@pytest.mark.parametrize("asynchronous", [False, True])
def test_an_exception_becomes_an_error_with_the_line(asynchronous):
    @meshrun.register_callback("invert")
    def invert(x):
        return 1 / x.item() if x >= 0 else "text"

    client = meshrun.Client(asynchronous=asynchronous)
    function = meshrun.jit(lambda x: meshrun.callback("invert", x, x), client=client)
    place = r"test_callbacks.py:\d+:\d+: the callback 'invert': "
    with pytest.raises(meshrun.Error, match=place + "ZeroDivisionError") as caught:
        function(0.0).block_until_ready()
    assert isinstance(caught.value.__cause__, ZeroDivisionError)
    with pytest.raises(meshrun.Error, match=place + r"TypeError: result 0 must be float32\[\]"):
        function(-1.0).block_until_ready()
    assert function(4.0).item() == 0.25


def test_an_interrupt_in_a_callback_reaches_the_caller():
    @meshrun.register_callback("interrupt")
    def interrupt():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        meshrun.jit(lambda: meshrun.callback("interrupt", None))()


def test_a_callback_may_call_a_program_and_ctrl_c_still_works():
    inner = meshrun.jit(lambda x: jax.lax.while_loop(lambda x: x < 5, lambda x: x + 2, x))
    meshrun.register_callback("inner", inner)
    assert meshrun.jit(lambda x: meshrun.callback("inner", x, x))(0).item() == 6
    with pytest.raises(KeyboardInterrupt):
        signal.raise_signal(signal.SIGINT)


def test_feeds():
    client = meshrun.Client()
    device = client.devices[0]
    echo = meshrun.compile(ECHO, client=client)
    waiting = threading.Thread(target=echo)
    waiting.start()
    device.infeed(np.int32([1, 2]))
    assert device.outfeed().tolist() == [1, 2]
    waiting.join()
    with pytest.raises(TimeoutError):
        device.outfeed(timeout=0)
    device.end_infeed()
    with pytest.raises(meshrun.OutOfRangeError, match="infeed has ended"):
        echo()
