import re
import subprocess
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import meshrun

RANDOM = np.random.default_rng(0)
WEIGHTS = {name: RANDOM.normal(size=(4, 4)).astype(np.float32) for name in ("front", "back")}
BATCHES = RANDOM.normal(size=(4, 2, 4)).astype(np.float32)
STAGES = {"front": 1, "back": 1}


@jax.jit
def front(w, x):
    return jnp.tanh(x @ w)


@jax.jit
def back(w, x):
    return jnp.mean((x @ w) ** 2)


def loss(weights, x):
    return back(weights["back"], front(weights["front"], x))


def step(weights, batches):
    def add(total, x):
        return jax.tree.map(jnp.add, total, jax.grad(loss)(weights, x)), None

    total, _ = jax.lax.scan(add, jax.tree.map(jnp.zeros_like, weights), batches)
    return jax.tree.map(lambda w, g: w - 0.1 * g, weights, total)


def assert_close(actual, expected):
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, 1e-4, 1e-5), actual, expected)


@pytest.mark.parametrize("meshes", [STAGES, {"front": {"x": 2}, "back": {"x": 2}}])
def test_weights_stay_on_their_meshes(meshes, tmp_path):
    pipeline = meshrun.Pipeline(meshes, schedule="1F1B")
    ours = meshrun.jit(step, pipeline=pipeline, donate_argnums=0)
    first = ours(WEIGHTS, BATCHES)
    executable = ours.executable
    second = ours(first, BATCHES)
    assert_close(second, step(step(WEIGHTS, BATCHES), BATCHES))
    assert ours.executable is executable and first["back"].is_deleted()
    assert (second["front"].device.id, second["back"].device.id) == (0, pipeline.device_count // 2)
    assert executable.plan.meshes[0].most_live_activations == 2
    ours.save(tmp_path / "step.mrx")
    results = meshrun.load(tmp_path / "step.mrx")(WEIGHTS["back"], WEIGHTS["front"], BATCHES)
    assert_close(list(results), jax.tree.leaves(step(WEIGHTS, BATCHES)))


def test_a_program_without_marks_is_cut():
    def chain(weights, x):
        return jnp.tanh(x @ weights["front"]) @ weights["back"]

    ours = meshrun.jit(chain, pipeline="auto:2")
    assert_close(ours(WEIGHTS, BATCHES), chain(WEIGHTS, BATCHES))
    assert len(ours.executable.plan.meshes) == 2


def test_listed_fragments_serve_in_rules():
    program = meshrun.Program(jax.export.export(jax.jit(step))(WEIGHTS, BATCHES))
    fragments = program.cut(meshrun.Pipeline(STAGES), until="import").fragments()
    forward = [f for f in fragments if f.origins == (meshrun.Origin("front"),)]
    assert [fragment.call_counter for fragment in forward] == [0, 1, 2, 3]
    pipeline = meshrun.Pipeline(STAGES, schedule="None", schedule_rules=[forward[::-1]])
    planned = meshrun.compile(program, pipeline=pipeline).plan.meshes[0].fragments
    assert [f.info for f in planned if f.info in forward] == forward[::-1]


def test_overrides_are_set_for_a_mesh_or_a_fragment():
    program = meshrun.Program(jax.export.export(jax.jit(step))(WEIGHTS, BATCHES))
    backward = meshrun.Fragment("front", (meshrun.Origin("front", 1),))
    keeps = {"keep_subnormals": True}
    scopes = {"back": keeps, backward: keeps}
    pipeline = meshrun.Pipeline(STAGES)
    plan = meshrun.compile(program, pipeline=pipeline, scoped_overrides=scopes).plan
    for fragment in plan.meshes[0].fragments + plan.meshes[1].fragments:
        is_scoped = fragment.info.mesh == "back" or fragment.info.origins == backward.origins
        assert fragment.program.overrides == (keeps if is_scoped else {})
        assert fragment.program in plan.programs and "func.func" in fragment.program.text
    listing = program.cut(pipeline).listing()
    assert [port.mesh for port in listing.outputs] == ["back", "front"]
    assert plan.result_meshes == [1, 0]
    assert plan.meshes[0].transfers_to == [0, 4] and listing.transfer_count == 8


def test_a_function_runs_the_executable_that_is_bound_to_it():
    @jax.jit
    def activation(x):
        return jnp.tanh(x)

    @jax.jit
    def front(x):
        return activation(x) + 1

    x = BATCHES[0]
    program = jax.export.export(jax.jit(lambda w, x: back(w, front(x))))(WEIGHTS["back"], x)
    bindings = {"activation": meshrun.jit(jnp.sin).compile(x)}
    bound = meshrun.compile(program, pipeline=meshrun.Pipeline(STAGES), bindings=bindings)
    assert_close(bound(WEIGHTS["back"], x), back(WEIGHTS["back"], np.sin(x) + 1))


def test_a_bad_configuration_is_refused():
    with pytest.raises(meshrun.Error, match="Sideways"):
        meshrun.jit(step, pipeline=meshrun.Pipeline(STAGES, schedule="Sideways"))(WEIGHTS, BATCHES)


def test_the_example_learns(tmp_path):
    example = Path(__file__).parents[2] / "examples/python/train_pipeline.py"
    printed = subprocess.check_output([sys.executable, example], cwd=tmp_path, text=True)
    losses = [float(number) for number in re.findall(r"loss (\S+)", printed)]
    assert losses[-1] < losses[0] / 2
