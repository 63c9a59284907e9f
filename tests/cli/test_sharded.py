"""Programs that JAX exported for several devices, run and inspected by the command."""

import json
import os
import subprocess

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

from tests.cluster.launching import results_across_ranks

jax.config.update("jax_num_cpu_devices", 6)
jax.config.update("jax_enable_x64", True)

MESH = Mesh(np.array(jax.devices()).reshape(2, 3), ("x", "y"))


def meshrun(*arguments, status=0):
    process = subprocess.run(
        [os.environ["MESHRUN"], *map(str, arguments)], capture_output=True, text=True, check=False
    )
    assert process.returncode == status, process.stderr
    return process.stdout + process.stderr


def export(folder, function, *arguments):
    program = folder / "program.jaxexport"
    program.write_bytes(jax.export.export(function)(*arguments).serialize())
    np.savez(folder / "inputs.npz", *arguments)
    return program


def run(program, *flags):
    results = program.with_name("results.npz")
    meshrun("run", program, program.with_name("inputs.npz"), "-o", results, *flags)
    with np.load(results) as arrays:
        return [arrays[f"arr_{index}"] for index in range(len(arrays))]


def ring_loop(block):
    shift = [(i, (i + 1) % 3) for i in range(3)]

    def step(index, carry):
        carry = lax.ppermute(carry, "y", shift) + lax.axis_index("x")
        return lax.cond(index % 7 == 0, lambda c: lax.psum(c, "x") % 64, lambda c: c, carry)

    return lax.fori_loop(0, 200, step, block)


def all_collectives(block):
    narrow = [block.astype(kind) for kind in (jnp.int8, jnp.bfloat16, jnp.uint16)]
    wide = [block.astype(kind) for kind in (jnp.int32, jnp.int64, jnp.float64)]
    return [
        lax.psum(block, "y"),
        lax.psum(block * 2, ("y", "x")),
        *(total.astype(jnp.float32) for total in lax.psum(narrow, "y")),
        *lax.psum(wide, "x"),
        lax.psum(block * 1j + 1, "x"),
        lax.pmax(block, "y"),
        lax.pmin(wide[0], ("x", "y")),
        lax.all_gather(block, "y", axis=1, tiled=True),
        lax.all_gather(block > 3, ("y", "x"), axis=0, tiled=True),
        lax.psum_scatter(block, "y", scatter_dimension=1, tiled=True),
        lax.psum_scatter(narrow[0], "x", scatter_dimension=0, tiled=True),
        lax.all_to_all(block, "y", 1, 0, tiled=True),
        lax.all_to_all(block, "x", 0, 1, tiled=True),
        lax.ppermute(block, "y", [(0, 2), (1, 1)]),
        ring_loop(block),
    ]


def export_collectives(folder, shape):
    spec = P("x", "y")
    function = jax.jit(
        jax.shard_map(all_collectives, mesh=MESH, in_specs=spec, out_specs=spec, check_vma=False)
    )
    argument = np.random.default_rng(0).integers(0, 9, shape).astype(np.float32)
    return export(folder, function, argument), function(argument)


# The small blocks are staged, and the large ones are read in place.
@pytest.mark.parametrize("shape", [(4, 9), (140, 459)])
def test_collectives_agree_with_jax(tmp_path, shape):
    program, expected = export_collectives(tmp_path, shape)
    runs = [run(program, "--threads", threads) for threads in (1, 12)]
    for results in (*runs, *results_across_ranks(program, tmp_path / "inputs.npz")):
        for actual, wanted in zip(results, expected, strict=True):
            np.testing.assert_array_equal(actual, wanted)


def test_a_plugin_runs_the_same_collectives(tmp_path):
    probe = [os.environ["MESHRUN"], "devices", "--backend", "pjrt:cpu"]
    if subprocess.run(probe, capture_output=True, check=False).returncode:
        pytest.skip("there is no PJRT plugin for the CPU")
    program, expected = export_collectives(tmp_path, (4, 9))
    for actual, wanted in zip(run(program, "--backend", "pjrt:cpu"), expected, strict=True):
        np.testing.assert_array_equal(actual, wanted)


@pytest.fixture
def layer(tmp_path):
    def named(*axes):
        return NamedSharding(MESH, P(*axes))

    function = jax.jit(
        lambda x, w: (x @ w, jnp.linalg.cholesky(x @ x.T + 100 * jnp.eye(4, dtype=x.dtype))),
        in_shardings=(named("x", "y"), named("y", None)),
        out_shardings=(named("x", None), named()),
    )
    rng = np.random.default_rng(1)
    arguments = (
        rng.normal(size=(4, 6)).astype(np.float32),
        rng.normal(size=(6, 5)).astype(np.float32),
    )
    return export(tmp_path, function, *arguments), arguments, function(*arguments)


def test_sums_do_not_depend_on_the_threads(layer):
    program, _, expected = layer
    first = run(program, "--threads", 1)
    np.testing.assert_allclose(first[0], expected[0], rtol=1e-5, atol=1e-6)
    for threads in (2, 24):
        np.testing.assert_array_equal(run(program, "--threads", threads)[0], first[0])


def test_a_saved_program_runs_without_the_compiler(layer, build):
    program, arguments, expected = layer
    saved = program.with_suffix(".mrx")
    meshrun("compile", program, "-o", saved)
    data = b"".join(argument.tobytes() for argument in arguments)
    output = subprocess.run(
        [build / "examples/run_saved", saved], input=data, capture_output=True, check=True
    ).stdout
    flat = np.concatenate([np.ravel(result) for result in expected])
    np.testing.assert_allclose(np.frombuffer(output, np.float32), flat, rtol=1e-5, atol=1e-6)


def test_no_device_holds_a_whole_input(tmp_path):
    rows = NamedSharding(MESH, P(("x", "y")))
    argument = np.arange(6 << 16, dtype=np.float32)
    program = export(
        tmp_path, jax.jit(jnp.negative, in_shardings=rows, out_shardings=rows), argument
    )
    np.testing.assert_array_equal(
        run(program, "--memory-limit", argument.nbytes // 2)[0], -argument
    )


def test_too_few_devices_are_refused(layer):
    program = layer[0]
    message = meshrun("run", program, program.with_name("inputs.npz"), "--devices", 4, status=2)
    assert "needs 6 devices, but the client has 4" in message


def test_inspect_draws_the_layouts(layer):
    text = meshrun("inspect", layer[0])
    assert (
        "  argument 0: f32[4,6] in shards of f32[2,2]\n"
        "    +---+---+---+\n"
        "    | 0 | 1 | 2 |\n"
        "    +---+---+---+\n"
        "    | 3 | 4 | 5 |\n"
        "    +---+---+---+\n"
    ) in text
    assert "    | 0,3 |\n    +-----+\n    | 1,4 |\n" in text
    assert "ops that gather their operands" in text
    report = json.loads(meshrun("inspect", layer[0], "--json"))
    assert report["arguments"][1]["shard_shape"] == [2, 5]
    assert report["memory"]["argument_bytes"] == (4 + 10) * 4
    sums = [item for item in report["collectives"] if item["op"] == "all_reduce"]
    assert {item["group_size"] for item in sums} == {3}
    assert sum(item["bytes"] for item in sums) >= 2 * 5 * 4
