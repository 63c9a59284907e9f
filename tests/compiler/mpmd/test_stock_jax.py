"""Plain JAX exports, whose stages are inner jits, become the expected fragments and values."""

import json
import os
import subprocess

import jax
import jax.numpy as jnp
import numpy as np
import pytest

MICROBATCHES = 4
random = np.random.default_rng(0)
WEIGHTS = tuple(random.normal(size=(8, 8)).astype(np.float32) / 3 for _ in range(2))
BATCH = random.normal(size=(MICROBATCHES, 2, 8)).astype(np.float32)
CONFIG = {
    "meshes": [{"name": "m0"}, {"name": "m1"}],
    "assignment": {"first": {"mesh": "m0"}, "second": {"mesh": "m1"}},
    "schedule": "1F1B",
}
ONE_FORWARD_ONE_BACKWARD = "F0 F1 B0 F2 B1 F3 B2 B3"


@jax.jit
def first(w, x):
    return jnp.tanh(x @ w)


@jax.jit
def second(w, x):
    return jnp.sin(x @ w)


def loss(weights, x):
    return jnp.sum(second(weights[1], first(weights[0], x)) ** 2)


def checkpointed(weights, x):
    return jnp.sum(jax.checkpoint(second)(weights[1], jax.checkpoint(first)(weights[0], x)) ** 2)


def mapped(weights, x):
    return jnp.sum(jax.vmap(lambda row: second(weights[1], first(weights[0], row)))(x) ** 2)


def tied(weights, x):
    return loss((weights[0], weights[0].T), x)


def grad_in_scan(function):
    def step(weights, batch):
        def body(total, x):
            value, gradient = jax.value_and_grad(function)(weights, x)
            return jax.tree.map(jnp.add, total, gradient), value

        return jax.lax.scan(body, jax.tree.map(jnp.zeros_like, weights), batch)

    return step


def grad_of_scan(function):
    def total(weights, batch):
        return jnp.mean(jax.lax.map(lambda x: function(weights, x), batch))

    return jax.value_and_grad(total, argnums=(0, 1))


def clipped_update(weights, batch):
    gradient, _ = grad_in_scan(loss)(weights, batch)
    norm = jnp.sqrt(sum(jnp.sum(g * g) for g in gradient))
    return [w - g * jnp.minimum(1.0, 1.0 / norm) for w, g in zip(weights, gradient, strict=True)]


def recurrent(weights, batch):
    def total(weights):
        def body(state, x):
            return second(weights[1], first(weights[0], x + state)), None

        return jnp.sum(jax.lax.scan(body, jnp.zeros_like(batch[0]), batch)[0])

    return jax.grad(total)(weights)


def meshrun(*arguments):
    command = [os.environ["MESHRUN"], *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


def save(folder, function, config=CONFIG):
    exported = jax.export.export(jax.jit(function))(WEIGHTS, BATCH)
    (folder / "program.mlir").write_text(exported.mlir_module())
    (folder / "config.json").write_text(json.dumps(config))
    return folder / "program.mlir", "--pipeline", folder / "config.json"


def run(folder, function, config=CONFIG):
    """Checks the values against JAX's, and returns the plan."""
    program = save(folder, lambda *given: (function(*given), given), config)
    np.savez(folder / "inputs.npz", *WEIGHTS, BATCH)
    done = meshrun("run", *program, folder / "inputs.npz", "-o", folder / "results.npz")
    assert done.returncode == 0, done.stderr
    results = np.load(folder / "results.npz")
    for index, expected in enumerate(jax.tree.leaves(jax.jit(function)(WEIGHTS, BATCH))):
        np.testing.assert_allclose(results[f"arr_{index}"], expected, rtol=1e-4, atol=1e-5)
    return json.loads(meshrun("inspect", *program, "--json").stdout)


def order(plan, mesh):
    return " ".join(
        "FB"[fragment["origins"][0]["transpose_count"]] + str(fragment["call_counter"])
        for fragment in plan["fragments"][mesh]
        if fragment["origins"]
    )


@pytest.mark.parametrize("function", [loss, checkpointed, mapped])
@pytest.mark.parametrize("differentiate", [grad_in_scan, grad_of_scan])
def test_a_scan_is_the_loop_over_microbatches(tmp_path, differentiate, function):
    plan = run(tmp_path, differentiate(function))
    assert order(plan, "m0") == ONE_FORWARD_ONE_BACKWARD
    assert order(plan, "m1") == "F0 B0 F1 B1 F2 B2 F3 B3"
    assert plan["transfers"] == 2 * MICROBATCHES
    assert plan["input_meshes"] == ["m0", "m1", "m0"]


@pytest.mark.parametrize("differentiate", [grad_in_scan, grad_of_scan])
def test_a_tied_weight_crosses_once_each_way(tmp_path, differentiate):
    plan = run(tmp_path, differentiate(tied))
    assert order(plan, "m0") == ONE_FORWARD_ONE_BACKWARD
    assert plan["transfers"] == 2 * MICROBATCHES + 2


def test_clipping_sends_only_scalars_and_weights_stay(tmp_path):
    plan = run(tmp_path, clipped_update)
    assert plan["transfers"] == 2 * MICROBATCHES + 2
    assert plan["output_meshes"][:2] == plan["input_meshes"][:2]


def test_data_wins_over_the_schedule(tmp_path):
    assert order(run(tmp_path, recurrent), "m0") == "F0 F1 F2 F3 B3 B2 B1 B0"


def test_a_checkpoint_around_several_stages(tmp_path):
    run(tmp_path, grad_in_scan(jax.checkpoint(loss)))


def test_automatic_stages(tmp_path):
    def forward(weights, batch):
        for layer in range(6):
            batch = first(weights[layer // 3], batch)
        return batch

    plan = run(tmp_path, forward, {"auto": 2})
    assert plan["transfers"] == 1
    assert plan["input_meshes"] == ["m0", "m1", "m0"]


def test_a_loop_of_unknown_length_around_stages_is_refused(tmp_path):
    def until_small(weights, batch):
        def body(x):
            return second(weights[1], first(weights[0], x))

        return jax.lax.while_loop(lambda x: jnp.sum(x) > 1, body, batch)

    done = meshrun("inspect", *save(tmp_path, until_small))
    assert done.returncode == 2
    assert "its length is not known" in done.stderr


def test_missing_stages_are_explained(tmp_path):
    program = save(tmp_path, loss, CONFIG | {"assignment": {"frist": {"mesh": "m0"}}})
    assert "first, second" in meshrun("inspect", *program).stderr
    program[0].write_text(jax.jit(loss).lower(WEIGHTS, BATCH).as_text())
    assert "debug_info=True" in meshrun("inspect", *program).stderr
