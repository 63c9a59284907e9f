"""Profiles of JAX's programs, from Python, and JAX's profiler as the reader and as the host."""

import inspect
import json
import subprocess
import threading
from collections import Counter

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.profiler import ProfileData
from jax.sharding import AbstractMesh, AxisType, NamedSharding, PartitionSpec

import meshrun

X = np.random.default_rng(0).normal(size=(128, 128)).astype(np.float32)


def model(x):
    with jax.named_scope("dense"):
        y = jnp.tanh(x @ x)
    first = jnp.sort(y)
    return first, jnp.sort(x)


def line_of(text):
    lines, start = inspect.getsourcelines(model)
    return f"{__file__}:{start + next(i for i, line in enumerate(lines) if text in line)}"


@pytest.fixture(scope="module")
def executable():
    return meshrun.compile(jax.export.export(jax.jit(model))(X).serialize())


@pytest.fixture(scope="module")
def profile(executable):
    with meshrun.profile() as recorded, meshrun.activity("step"):
        results = executable(X)
    np.testing.assert_allclose(results[0], model(X)[0], atol=1e-4)
    return recorded


def test_kernels_have_the_users_lines_and_scopes(profile):
    kernels = [event for event in profile.events if event.category == "kernel"]
    (product,) = (event for event in kernels if event.name.startswith("dot_general"))
    assert product.source == line_of("x @ x")
    assert product.scope == "jit(model)/dense/dot_general"
    # Both calls share one function, whose own ops have no line.
    assert {event.source for event in kernels if event.name == "sort"} == {
        line_of("sort(y)"),
        line_of("sort(x)"),
    }
    assert {line.source: line.flops for line in profile.lines}[product.source] >= 2 * 128**3


def test_jax_reads_the_xspace_in_tensorboards_layout(profile, executable, tmp_path):
    path = profile.save(tmp_path / "logs")
    assert [path] == list(tmp_path.glob("logs/plugins/profile/*/*.xplane.pb"))
    assert executable.profile_path == path
    theirs = Counter(
        (plane.name, line.name, e.name, e.start_ns, e.duration_ns, dict(e.stats).get("source", ""))
        for plane in ProfileData.from_file(str(path)).planes
        for line in plane.lines
        for e in line.events
    )
    ours = Counter(
        (e.place, e.track, e.name, e.start, e.duration, e.source) for e in profile.events
    )
    assert theirs == ours and len(ours) > 5
    assert meshrun.load_profile(path).lines == profile.lines


def test_perfettos_json_has_every_event(profile):
    events = json.loads(profile.serialize("perfetto"))["traceEvents"]
    slices = [(e["name"], e["ts"], e["dur"]) for e in events if e["ph"] == "X"]
    spans = [event for event in profile.events if event.category != "memory"]
    assert slices == [(e.name, e.start / 1000, e.duration / 1000) for e in spans]
    samples = [e["args"]["bytes"] for e in events if e["ph"] == "C"]
    assert samples == [event.bytes for event in profile.events if event.category == "memory"]
    assert max(samples) >= 2 * X.nbytes


def test_a_lone_process_gathers_its_own_profile(profile):
    assert [(event.place, event.name, event.start) for event in profile.gather().events] == [
        (f"{event.place} [rank 0]", event.name, event.start) for event in profile.events
    ]


def test_an_activity_decorates_and_an_exception_still_saves(tmp_path):
    @meshrun.activity("fail")
    def fail():
        raise KeyError

    with pytest.raises(KeyError), meshrun.profile(tmp_path / "a.pb", host_level="brief") as running:
        with pytest.raises(meshrun.FailedPreconditionError, match="still recording"):
            _ = running.events
        with meshrun.activity("outer"):
            fail()
    events = meshrun.load_profile(tmp_path / "a.pb").events
    assert [(event.name, event.depth) for event in events] == [("outer", 0), ("fail", 1)]
    with pytest.raises(meshrun.InvalidArgumentError, match="off, brief, full"):
        meshrun.profile(device_level="all")


def test_each_device_has_its_collectives():
    rows = NamedSharding(AbstractMesh((2,), ("x",), (AxisType.Auto,)), PartitionSpec("x"))
    function = jax.jit(lambda x: x.T @ x)
    exported = jax.export.export(function)(jax.ShapeDtypeStruct(X.shape, X.dtype, sharding=rows))
    sharded = meshrun.compile(exported.serialize(), client=meshrun.Client(device_count=2))
    with meshrun.profile() as recorded:
        sharded(X)
    assert sorted((e.place, e.name) for e in recorded.events if e.category == "collective") == [
        ("/device:CUSTOM:cpu:0", "all_reduce"),
        ("/device:CUSTOM:cpu:1", "all_reduce"),
    ]


def test_the_command_captures_from_a_running_process(executable, build, tmp_path):
    is_done = threading.Event()

    def work():
        while not is_done.wait(0.001):
            executable(X)

    worker = threading.Thread(target=work)
    worker.start()
    try:
        with meshrun.ProfileServer() as server:
            command = [build / "meshrun", "profile", server.address, "--seconds", "0.5"]
            command += ["-o", tmp_path / "a.html"]
            printed = subprocess.check_output(command, env={"MESHRUN_TOKEN": server.token})
            with pytest.raises(meshrun.UnauthenticatedError):
                meshrun.capture_profile(server.address, token="a guess")
            brief = meshrun.capture_profile(
                server.address, 0.02, token=server.token, device_level="brief"
            )
    finally:
        is_done.set()
        worker.join()
    assert line_of("x @ x") in printed.decode()
    assert line_of("x @ x") in (tmp_path / "a.html").read_text()
    assert not brief.lines


def test_jaxs_profiler_gets_the_plugins_events(run_under_plugin, tmp_path):
    script = f"""
import jax, jax.numpy as jnp
function, x = jax.jit(lambda x: x @ x), jnp.ones((128, 128))
options = jax.profiler.ProfileOptions()
options.python_tracer_level = 0
with jax.profiler.trace({str(tmp_path)!r}, profiler_options=options):
    with jax.profiler.TraceAnnotation("step"):
        function(x).block_until_ready()
"""
    run_under_plugin("-c", script)
    (path,) = tmp_path.glob("plugins/profile/*/*.xplane.pb")
    events = {event.name: event for event in meshrun.load_profile(path).events}
    step, product = events["step"], events["dot_general"]
    assert (product.category, product.source) == ("kernel", "<string>:3")
    assert step.start < product.start < step.start + step.duration
