"""The API on three ranks. Each function is a check, and all of them run in one job."""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import meshrun
from meshrun import Mesh, Sharding

FOLDER = Path(sys.argv[1])
SUM = Path(__file__).with_name("sum.mlir")
ONES = np.ones((6, 4), np.float32)
GRID = Mesh({"x": 2, "y": 3})

cluster = meshrun.default_cluster()
client = meshrun.Client(device_count=6)

STAGES = """
sdy.mesh @mesh = <["x"=2]>
func.func public @main(%x: tensor<6x4xTYPE> {sdy.sharding = #sdy.sharding<@mesh, [{"x"}, {}]>})
    -> tensor<6x4xTYPE> {
  %0 = mpmd.named_computation<"first"> (%x) (%a: tensor<6x4xTYPE>) {
    %r = stablehlo.reverse %a, dims = [1] : tensor<6x4xTYPE>
    mpmd.return %r : tensor<6x4xTYPE>
  } : (tensor<6x4xTYPE>) -> tensor<6x4xTYPE>
  %1 = mpmd.named_computation<"second"> (%0) (%a: tensor<6x4xTYPE>) {
    %s = sdy.sharding_constraint %a <@mesh, [{"x"}, {}]> : tensor<6x4xTYPE>
    %r = stablehlo.reverse %s, dims = [0] : tensor<6x4xTYPE>
    mpmd.return %r : tensor<6x4xTYPE>
  } : (tensor<6x4xTYPE>) -> tensor<6x4xTYPE>
  return %1 : tensor<6x4xTYPE>
}
"""

MESSAGES = """
module attributes {mhlo.num_partitions = 6 : i32} {
  sdy.mesh @mesh = <["x"=6]>
  func.func public @main(%x: tensor<6xi32>) -> tensor<6xi32> {
    %0 = sdy.manual_computation(%x) in_shardings=[<@mesh, [{"x"}]>]
        out_shardings=[<@mesh, [{"x"}]>] manual_axes={"x"} (%own: tensor<1xi32>) {
      %token = stablehlo.after_all : !stablehlo.token
      %sent = "stablehlo.send"(%own, %token) {PAIRS}
          : (tensor<1xi32>, !stablehlo.token) -> !stablehlo.token
      %got:2 = "stablehlo.recv"(%sent) {PAIRS}
          : (!stablehlo.token) -> (tensor<1xi32>, !stablehlo.token)
      sdy.return %got#0 : tensor<1xi32>
    } : (tensor<6xi32>) -> tensor<6xi32>
    return %0 : tensor<6xi32>
  }
}
""".replace(
    "PAIRS",
    "source_target_pairs = dense<[[0, 1], [1, 2], [2, 5], [5, 0]]> : tensor<4x2xi64>, "
    "channel_handle = #stablehlo.channel_handle<handle = 7, type = 1>",
)


def compile_stages(first, second, element="f32"):
    meshes = {"first": Mesh({"x": len(first)}, first), "second": Mesh({"x": len(second)}, second)}
    text = STAGES.replace("TYPE", element).encode()
    return meshrun.compile(text, client=client, pipeline=meshrun.Pipeline(meshes))


def check_each_rank_addresses_its_own_devices():
    assert [device.process_index for device in client.devices] == [0, 0, 1, 1, 2, 2]
    own = [device.id for device in client.addressable_devices]
    assert own == [2 * cluster.rank, 2 * cluster.rank + 1]
    assert len(meshrun.Client().devices) == 3
    assert meshrun.Client(local=True).topology.process_count == 1
    assert client.all_gather(b"x" * cluster.rank) == [b"", b"x", b"xx"]


def check_arrays_move_between_any_shardings():
    values = np.arange(7 * 5, dtype=np.int16).reshape(7, 5)
    shardings = [
        Sharding(GRID, "x", "y"),
        Sharding(GRID, ("y", "x"), None),
        Sharding(GRID),
        Sharding(Mesh({"x": 2}, [5, 0]), None, "x"),
        Sharding(Mesh({"x": 2}, [1, 2])),
    ]
    for source in shardings:
        array = meshrun.device_put(values, source, client=client)
        for target in [*shardings, Sharding(Mesh({}, [3])), client.addressable_devices[1]]:
            assert_array_equal(meshrun.device_put(array, target), values)
        gathered = array.gather(2)
        assert np.array_equal(gathered, values) if cluster.rank == 2 else gathered is None


def check_transfers_reshard_and_carry_any_element():
    values = np.arange(24).reshape(6, 4) % 7
    for first, second, element, kind in [
        ([0, 2], [1, 3, 5], "f32", np.float32),
        ([4], [0, 5], "i1", np.bool_),
        ([1, 2], [4], "i4", ml_dtypes.int4),
        ([0, 2], [1, 4], "complex<f64>", np.complex128),
        ([0, 1], [2, 3], "f8E5M2", ml_dtypes.float8_e5m2),
    ]:
        result = compile_stages(first, second, element)(values.astype(kind))
        assert_array_equal(result, values.astype(kind)[::-1, ::-1], strict=True)


def check_a_rank_compiles_only_its_fragments_but_saves_all():
    executable = compile_stages([0, 1], [2, 3])
    assert executable.text.count("func.func") == [1, 1, 0][cluster.rank]
    alone = meshrun.load(executable.serialize(), client=meshrun.Client(device_count=4, local=True))
    assert_array_equal(alone(ONES), ONES)


def check_programs_send_messages():
    result = meshrun.compile(MESSAGES.encode(), client=client)(np.arange(1, 7, dtype=np.int32))
    assert_array_equal(result, [6, 1, 2, 0, 0, 3])


def check_asynchronous_calls_keep_their_order():
    eager = meshrun.Client(asynchronous=True)
    executable = meshrun.compile(SUM, client=eager)
    streams = [meshrun.Stream(eager), None, meshrun.Stream(eager)]
    results = [executable.execute([ONES, i], stream=streams[i % 3]) for i in range(1, 9)]
    assert [float(result[0][0]) for result in results] == [6.0**i for i in range(1, 9)]


def check_the_thread_guard():
    executable = meshrun.compile(SUM)
    with ThreadPoolExecutor(1) as thread:
        with cluster.thread_guard():
            refusal = thread.submit(executable, ONES, 1).exception()
            assert "thread guard" in str(refusal)
            assert executable(ONES, 1)[0] == 6
        assert thread.submit(executable, ONES, 2).result()[0] == 36


def check_an_error_at_a_barrier_reaches_all_and_ends_nothing():
    with pytest.raises(meshrun.AbortedError, match="rank 1: no data"):
        cluster.barrier(error="no data" if cluster.rank else None)
    cluster.barrier()


def check_a_rank_saves_its_own_shards_and_reads_no_others():
    values = np.arange(60, dtype=np.float32).reshape(6, 10)
    rows = Sharding(Mesh({"x": 6}), "x", None)
    folder = FOLDER / "checkpoint"
    meshrun.save_checkpoint(folder, {"w": meshrun.device_put(values, rows, client=client), "n": 3})
    checkpoint = meshrun.Checkpoint(folder)
    assert int(checkpoint.restore("n")) == 3
    assert_array_equal(checkpoint.restore("w", Sharding(GRID, "x", "y"), client=client), values)

    (own,) = folder.glob(f"*/rank-{cluster.rank}.safetensors")
    tiles = {name for name in meshrun.load_tensors(own) if name != "n#0"}
    assert tiles == {f"w#{2 * cluster.rank}", f"w#{2 * cluster.rank + 1}"}
    del checkpoint
    if cluster.rank == 2:
        own.unlink()
    cluster.barrier()
    if cluster.rank < 2:
        meshrun.Checkpoint(folder).restore("w", rows, client=client)
    else:
        with pytest.raises(meshrun.DataLossError, match="rank-2"):
            meshrun.Checkpoint(folder).restore("w", rows, client=client)


def expect_on_fresh_ranks(pattern, action):
    """The error ends the cluster's joint calls, and so needs a cluster of its own."""
    fresh = meshrun.Cluster()
    executable = meshrun.compile(SUM, client=meshrun.Client(cluster=fresh))
    with pytest.raises(meshrun.Error, match=pattern):
        action(executable, fresh)
    with pytest.raises(meshrun.Error, match=pattern):
        executable(ONES, 1)
    with pytest.raises(meshrun.Error, match=pattern):
        fresh.leave()


def check_launch_ids_are_compared():
    expect_on_fresh_ranks(
        "rank 1 is calling main .*launch id 8.* but rank 0 .*launch id 7",
        lambda executable, _: executable.execute([ONES, 1], launch_id=7 + cluster.rank % 2),
    )


def check_a_rank_that_skips_a_call_is_named():
    expect_on_fresh_ranks(
        "rank 2 is at a barrier, but rank 0 is calling main",
        lambda executable, fresh: fresh.barrier() if cluster.rank == 2 else executable(ONES, 1),
    )


for name, check in list(globals().items()):
    if name.startswith("check_"):
        check()
        cluster.barrier(name)
# Only one rank waits for this call, and the others must see it through before they exit.
last = meshrun.compile(SUM, client=meshrun.Client(asynchronous=True))(ONES, 200)
if cluster.rank == 0:
    last.block_until_ready()
print(f"rank {cluster.rank} is done\n", end="")
