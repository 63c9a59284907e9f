"""Pipelines from stock JAX, through the command, against JAX on one device."""

import json
import os
import re
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import jax
import jax.numpy as jnp
import numpy as np
import pytest

EXAMPLE = Path(__file__).resolve().parents[4] / "examples/pipeline"
STAGES, MICROBATCHES, BATCH, WIDTH = 4, 6, 4, 8


def attempt(*arguments):
    command = [os.environ["MESHRUN"], *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False, timeout=120)


def meshrun(*arguments):
    process = attempt(*arguments)
    assert process.returncode == 0, process.stderr
    return process.stdout


class Program:
    def __init__(self, function, arguments, folder):
        self.arguments, self.folder = arguments, folder
        self.path, self.inputs = folder / "program.jaxexport", folder / "inputs.npz"
        self.path.write_bytes(jax.export.export(jax.jit(function))(*arguments).serialize())
        np.savez(self.inputs, *arguments)
        self.expected = jax.tree.leaves(jax.jit(function)(*arguments))

    def assert_results(self, results):
        for actual, expected in zip(results, self.expected, strict=True):
            np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-5)

    def check(self, *flags):
        """Runs it, and returns its plan."""
        meshrun("run", self.path, self.inputs, "-o", self.folder / "results.npz", *flags)
        with np.load(self.folder / "results.npz") as results:
            self.assert_results([results[f"arr_{i}"] for i in range(len(results))])
        return json.loads(meshrun("inspect", self.path, "--json", *flags))


def make_stage(index):
    def stage(weights, x):
        return jnp.tanh(x @ weights)

    stage.__name__ = f"stage{index}"
    return jax.jit(stage)


STAGE_FUNCTIONS = [make_stage(index) for index in range(STAGES)]


def gradients(batches, *weights):
    def loss(weights, x):
        for stage, own in zip(STAGE_FUNCTIONS, weights, strict=True):
            x = stage(own, x)
        return jnp.sum(x * x)

    def accumulate(totals, x):
        return jax.tree.map(jnp.add, totals, jax.grad(loss)(weights, x)), None

    return jax.lax.scan(accumulate, jax.tree.map(jnp.zeros_like, weights), batches)[0]


def random_arrays(*shapes):
    random = np.random.default_rng(0)
    return [random.normal(size=shape).astype(np.float32) / 2 for shape in shapes]


@pytest.fixture(scope="module")
def training(tmp_path_factory):
    arguments = random_arrays((MICROBATCHES, BATCH, WIDTH), *[(WIDTH, WIDTH)] * STAGES)
    return Program(gradients, arguments, tmp_path_factory.mktemp("training"))


def configure(folder, placement, sizes=(1, 1), **keys):
    """Returns the flag for a pipeline with stage i on the mesh `placement[i]`."""
    ends = np.cumsum(sizes).tolist()
    config = {
        "meshes": [
            {"name": f"m{i}", "axes": [{"name": "x", "size": n}], "devices": [*range(end - n, end)]}
            for i, (n, end) in enumerate(zip(sizes, ends, strict=True))
        ],
        "assignment": {f"stage{i}": {"mesh": f"m{m}", "stage": i} for i, m in enumerate(placement)},
    }
    (folder / "config.json").write_text(json.dumps(config | keys))
    return "--pipeline", folder / "config.json"


def directions(plan, mesh):
    """Such as "F0 B2", by stage."""
    named = [fragment for fragment in plan["fragments"][mesh] if fragment["origins"]]
    return " ".join(
        "FB"[fragment["origins"][0]["transpose_count"]] + str(fragment["stage"])
        for fragment in named
        if fragment["split"] != "drop_transferred"
    )


def test_gradients_under_1f1b(training, tmp_path):
    plan = training.check(*configure(tmp_path, range(4), sizes=[1] * 4, schedule="1F1B"))
    assert [mesh["live_activations"] for mesh in plan["meshes"]] == [4, 3, 2, 1]
    assert plan["input_meshes"] == ["m0", "m0", "m1", "m2", "m3"]
    assert plan["transfers"] == 2 * 3 * MICROBATCHES


@pytest.mark.parametrize(
    ("schedule", "placement", "start"),
    [
        ("Interleaved1F1B", [0, 1, 0, 1], "F0 F0 F2 F2 F0 B2 F0 B2 F2 B0"),
        ("ZB-V", [0, 1, 1, 0], "F0 F0 F0 F3 B3 F3 B3 F0 B0 F3 B3"),
        ("DualPipeV", [0, 1, 1, 0], "F0 F0 F0 F3 B3 F3 F0 B3 F3 B0"),
    ],
)
def test_the_added_schedules(training, tmp_path, schedule, placement, start):
    plan = training.check(*configure(tmp_path, placement, schedule=schedule))
    assert directions(plan, "m0").startswith(start)


@pytest.mark.parametrize("schedule", ["1F1B", "ZeroBubbleH1"])
def test_cheap_residuals_are_computed_again(tmp_path, schedule):
    @jax.jit
    def stage0(weights, x):
        return jax.nn.gelu(x @ weights)

    def step(batches, *weights):
        def loss(weights, x):
            return jnp.sum(STAGE_FUNCTIONS[1](weights[1], stage0(weights[0], x)))

        def accumulate(totals, x):
            return jax.tree.map(jnp.add, totals, jax.grad(loss)(weights, x)), None

        return jax.lax.scan(accumulate, jax.tree.map(jnp.zeros_like, weights), batches)[0]

    arguments = random_arrays((MICROBATCHES, BATCH, WIDTH), *[(WIDTH, WIDTH)] * 2)
    plan = Program(step, arguments, tmp_path).check(*configure(tmp_path, [0, 1], schedule=schedule))
    forward = next(p for p in plan["programs"] if p["name"].startswith("stage0"))
    # The result, the input, the product and its tanh. JAX's residuals are two more.
    assert forward["memory"]["result_bytes"] == 4 * arguments[0][0].nbytes


def test_a_program_without_marks_is_cut(tmp_path):
    def forward(x, *weights):
        for own in weights:
            x = jnp.tanh(x @ own)
        return x

    program = Program(forward, random_arrays((BATCH, WIDTH), *[(WIDTH, WIDTH)] * 6), tmp_path)
    plan = program.check("--pipeline", "auto:3")
    assert (len(plan["meshes"]), plan["transfers"]) == (3, 2)


UNEQUAL = """
sdy.mesh @mesh = <["x"=2]>
func.func public @main(%x: tensor<6x4xf32> {sdy.sharding = #sdy.sharding<@mesh, [{"x"}, {}]>})
    -> tensor<6x4xf32> {
  %0 = mpmd.named_computation<"stage0"> (%x) (%a: tensor<6x4xf32>) {
    %r = stablehlo.multiply %a, %a : tensor<6x4xf32>
    mpmd.return %r : tensor<6x4xf32>
  } : (tensor<6x4xf32>) -> tensor<6x4xf32>
  %1 = mpmd.named_computation<"stage1"> (%0) (%a: tensor<6x4xf32>) {
    %s = sdy.sharding_constraint %a <@mesh, [{"x"}, {}]> : tensor<6x4xf32>
    %r = stablehlo.reverse %s, dims = [0] : tensor<6x4xf32>
    mpmd.return %r : tensor<6x4xf32>
  } : (tensor<6x4xf32>) -> tensor<6x4xf32>
  return %1 : tensor<6x4xf32>
}
"""


@pytest.mark.parametrize("sizes", [(2, 3), (2, 1), (1, 2)])
def test_transfers_reshard_between_unequal_meshes(tmp_path, sizes):
    (tmp_path / "program.mlir").write_text(UNEQUAL)
    (x,) = random_arrays((6, 4))
    np.save(tmp_path / "x.npy", x)
    flags = configure(tmp_path, [0, 1], sizes)
    meshrun("run", tmp_path / "program.mlir", tmp_path / "x.npy", "-o", tmp_path / "y.npz", *flags)
    with np.load(tmp_path / "y.npz") as results:
        np.testing.assert_array_equal(results["arr_0"], (x * x)[::-1])
    assert " = reshard " in meshrun("inspect", tmp_path / "program.mlir", "--plan", *flags)


@pytest.mark.parametrize("schedule", ["1F1B", "ZeroBubbleH1"])
def test_gradients_of_a_split_batch_are_reduced_once(tmp_path, schedule):
    arguments = random_arrays((MICROBATCHES, BATCH, WIDTH), *[(WIDTH, WIDTH)] * STAGES)
    program = Program(gradients, arguments, tmp_path)
    mesh = jax.sharding.AbstractMesh((2,), ("x",), (jax.sharding.AxisType.Auto,))
    specs = [jax.P(None, "x"), *[jax.P()] * STAGES]
    types = [
        jax.ShapeDtypeStruct(array.shape, array.dtype, sharding=jax.NamedSharding(mesh, spec))
        for array, spec in zip(arguments, specs, strict=True)
    ]

    def descend(batches, *weights):
        return [w - g for w, g in zip(weights, gradients(batches, *weights), strict=True)]

    program.path.write_bytes(jax.export.export(jax.jit(descend))(*types).serialize())
    program.expected = descend(*arguments)
    flags = configure(tmp_path, range(4), sizes=[2] * 4, schedule=schedule)
    program.check(*flags)
    first = json.loads(meshrun("simulate", program.path, "--json", *flags))["meshes"][0]
    assert first["sent_bytes"] == arguments[0].nbytes / 2 + arguments[1].nbytes


def test_gradients_on_unequal_meshes(training, tmp_path):
    training.check(*configure(tmp_path, [0, 1, 0, 1], sizes=(2, 1), schedule="Circular"))


def test_weights_and_gradients_in_host_memory(training, tmp_path):
    flags = configure(
        tmp_path,
        [0, 0, 1, 1],
        input_meshes=[None, None, None, "m1#pinned_host", None],
        output_meshes=["m0#pinned_host", None, None, None],
    )
    first, second = training.check(*flags)["meshes"]
    assert first["host_result_bytes"] == second["host_argument_bytes"] == 4 * WIDTH * WIDTH


def test_the_pjrt_back_end(training, tmp_path):
    if attempt("devices", "--backend", "pjrt:cpu").returncode != 0:
        pytest.skip("there is no PJRT plugin")
    flags = configure(tmp_path, [0, 1, 0, 1], sizes=(2, 1), schedule="Interleaved1F1B")
    training.check(*flags, "--backend", "pjrt:cpu")


def test_a_saved_pipeline_runs_on_the_runtime_alone(training, tmp_path, build):
    saved = tmp_path / "training.mrx"
    meshrun("compile", training.path, "-o", saved, *configure(tmp_path, [0, 1, 0, 1]))
    raw = b"".join(argument.tobytes() for argument in training.arguments)
    command = [build / "examples/run_saved", saved]
    output = subprocess.run(command, input=raw, capture_output=True, check=True).stdout
    training.assert_results(np.frombuffer(output, np.float32).reshape(STAGES, WIDTH, WIDTH))


def test_the_timelines(training, tmp_path):
    flags = configure(tmp_path, range(4), sizes=[1] * 4, schedule="1F1B")
    text = meshrun("inspect", training.path, "--svg", tmp_path / "schedule.svg", *flags)
    rows = re.findall(r"^  m\d +([.FBU][-.FBU\d]+)$", text, re.MULTILINE)
    assert len(rows) == 4
    assert re.sub("[^FB]", "", rows[3]) == "FB" * MICROBATCHES
    assert rows[3].startswith("..")
    titles = ElementTree.parse(tmp_path / "schedule.svg").findall(".//{*}title")
    assert sum(title.text.startswith("stage") for title in titles) == 2 * 4 * MICROBATCHES


def test_bench_feeds_a_donated_state_back():
    flags = "--pipeline", EXAMPLE / "pipeline.json", "--seconds", "0.05", "--json"
    assert json.loads(meshrun("bench", EXAMPLE / "train_step.jaxexport", *flags))["calls"] >= 3


def test_bad_pipelines_are_refused_before_they_run(training, tmp_path):
    flags = configure(tmp_path, [0, 1, 0, 1])
    refusal = attempt("run", training.path, training.inputs, *flags, "--memory-limit", "3K")
    assert refusal.returncode != 0
    assert re.search(r"over its memory limit.* fragment stage.*\.py:\d+", refusal.stderr)
    refusal = attempt("run", training.path, training.inputs, *flags, "--devices", "1")
    assert refusal.returncode == 2
    assert "needs 2 devices" in refusal.stderr


def test_the_example_learns(build):
    files = [EXAMPLE / name for name in ("train_step.jaxexport", "pipeline.json", "gettysburg.txt")]
    command = [build / "examples/pipeline", *files, "40"]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    losses = [float(loss) for loss in re.findall(r"loss (\S+)", output)]
    assert losses[0] > 4.5
    assert losses[-1] < 2.8
