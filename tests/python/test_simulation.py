"""The simulator, on programs whose time can be worked out by hand."""

import json
import subprocess

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import AbstractMesh, AxisType, NamedSharding, PartitionSpec
from programs import SPIN

import meshrun

WIDTH, MICROBATCHES = 64, 6
MATRIX = jax.ShapeDtypeStruct((WIDTH, WIDTH), np.float32)
MATRIX_BYTES = 4 * WIDTH**2
# A product of two such matrices takes a second, and memory takes no time.
DEVICE = {"flops_per_second": 2 * WIDTH**3, "bytes_per_second": 1e30}


def compile_for(device_count, function, *types, **options):
    client = meshrun.Client(topology=meshrun.Topology(device_count=device_count))
    return meshrun.compile(jax.export.export(jax.jit(function))(*types), client=client, **options)


@pytest.fixture(scope="module")
def two_stages():
    @jax.jit
    def front(w, x):
        return x @ w

    @jax.jit
    def back(w, x):
        return x @ w

    def forward(first, second, batches):
        return jax.lax.map(lambda x: back(second, front(first, x)), batches)

    batches = jax.ShapeDtypeStruct((MICROBATCHES, WIDTH, WIDTH), np.float32)
    pipeline = meshrun.Pipeline({"front": 1, "back": 1})
    return compile_for(2, forward, MATRIX, MATRIX, batches, pipeline=pipeline)


@pytest.mark.parametrize(
    ("cluster", "seconds"),
    [
        ({}, MICROBATCHES + 1),
        ({"link": meshrun.Link(2 * MATRIX_BYTES, 3)}, MICROBATCHES + 1 + 0.5 + 3),
        ({"link": meshrun.Link(MATRIX_BYTES / 2)}, 1 + 2 * MICROBATCHES + 1),
        (
            {"link": meshrun.Link(1, 9), "host_link": meshrun.Link(1e30, 1), "devices_per_host": 2},
            8,
        ),
    ],
)
def test_transfers_overlap_the_stages(two_stages, cluster, seconds):
    simulation = meshrun.simulate(two_stages, **DEVICE, **cluster)
    assert simulation.seconds == pytest.approx(seconds)
    assert simulation.utilization == pytest.approx(MICROBATCHES / seconds)
    front = simulation.meshes[0]
    assert front.sent_bytes == MICROBATCHES * MATRIX_BYTES
    assert front.idle_seconds == pytest.approx(seconds - MICROBATCHES)
    assert front.peak_bytes == two_stages.plan.meshes[0].peak_bytes


def test_collectives_count_at_each_step_of_a_loop():
    rows = NamedSharding(AbstractMesh((4,), ("x",), (AxisType.Auto,)), PartitionSpec("x"))

    def power(w, x):
        def step(_, x):
            return jax.lax.with_sharding_constraint(x @ w, rows.update(spec=PartitionSpec()))

        return jax.lax.fori_loop(0, 20, step, x)

    sharded = compile_for(4, power, MATRIX.update(sharding=rows), MATRIX)
    assert [collective.op for collective in sharded.collectives] == ["all_reduce"]
    (mesh,) = meshrun.simulate(sharded, **DEVICE, link=meshrun.Link(MATRIX_BYTES, 0.25)).meshes
    assert mesh.compute_seconds == pytest.approx(20 / 4)
    assert mesh.collective_seconds == pytest.approx(20 * (2 * 3 / 4 + 2 * 2 * 0.25))


def test_fused_ops_move_their_inputs_and_results_once():
    chain = compile_for(1, lambda x, y: jnp.tanh(x * y + x) - y, MATRIX, MATRIX)
    assert meshrun.simulate(chain, bytes_per_second=MATRIX_BYTES).seconds == pytest.approx(3)


def test_what_cannot_be_known_is_said():
    spin = meshrun.compile(SPIN)
    assert meshrun.simulate(spin).unknown_loop_count == 1
    with pytest.raises(meshrun.InvalidArgumentError, match="-1"):
        meshrun.simulate(spin, link=meshrun.Link(-1))
    symbolic = compile_for(1, jnp.sin, jax.ShapeDtypeStruct(jax.export.symbolic_shape("n"), "f4"))
    with pytest.raises(meshrun.Error, match="symbolic"):
        meshrun.simulate(symbolic)


def test_the_command_reads_a_saved_pipeline(two_stages, build, tmp_path):
    two_stages.save(tmp_path / "saved.mrx")
    flags = ["--flops", str(2 * WIDTH**3), "--memory-bandwidth", "1e17", "--latency", "2"]
    command = [build / "meshrun", "simulate", tmp_path / "saved.mrx", *flags]
    assert json.loads(subprocess.check_output([*command, "--json"]))["seconds"] == pytest.approx(9)
    assert "predicted: 9 s" in subprocess.check_output(command, text=True)
