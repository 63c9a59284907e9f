"""The kinds of call beside the plain one, and what an executable tells about itself."""

import gc
import weakref

import numpy as np
import pytest
from programs import AXPY, DOUBLE_IN_PLACE, SPIN

import meshrun

X = np.arange(3, dtype=np.float32)

SHARDED_SUMS = """
module attributes {mhlo.num_partitions = 2 : i32} {
  sdy.mesh @mesh = <["x"=2]>
  func.func @main(%x: tensor<4xf32> {sdy.sharding = #sdy.sharding<@mesh, [{"x"}]>})
      -> (tensor<f32>, tensor<4xf32>) {
    %zero = stablehlo.constant dense<0.0> : tensor<f32>
    %sum = stablehlo.reduce(%x init: %zero) applies stablehlo.add across dimensions = [0]
        : (tensor<4xf32>, tensor<f32>) -> tensor<f32>
    %twice = stablehlo.add %x, %x : tensor<4xf32>
    return %sum, %twice : tensor<f32>, tensor<4xf32>
  }
}"""


def test_results_are_taken_device_by_device():
    sums = meshrun.compile(SHARDED_SUMS)
    halves = np.float32([[1, 2], [3, 4]])
    arguments = [[meshrun.device_put(*pair)] for pair in zip(halves, sums.devices, strict=True)]
    execution = sums.execute_per_device(arguments, launch_id=7)
    assert execution.launch_id == 7
    assert execution.event.wait(60) and [e.is_ready() for e in execution.device_events] == [1, 1]
    assert [float(total) for (total,) in execution.take_results(1)] == [10, 10]
    assert [twice.tolist() for (twice,) in execution.take_results()] == [[2, 4], [6, 8]]
    with pytest.raises(meshrun.Error, match="0 of the 2 are left"):
        execution.take_results(1)
    with pytest.raises(meshrun.Error, match="2 "):
        sums.execute_per_device(arguments[:1])
    assert [(c.op, c.group_size, c.bytes) for c in sums.collectives] == [("all_reduce", 2, 4)]
    assert sums.gathered_ops == []


def test_the_error_of_a_call_by_devices_comes_through_its_event():
    spin = meshrun.compile(SPIN)
    execution = spin.execute_per_device([[meshrun.device_put(X[1])]], timeout=0.01)
    with pytest.raises(TimeoutError):
        execution.event.wait()


@pytest.mark.parametrize("backend", ["cpu", "pjrt:cpu"])
def test_results_are_written_into_numpy_arrays(backend):
    client = meshrun.Client(backend)
    out = np.zeros(3, np.float32)
    axpy = meshrun.compile(AXPY, client=client)
    axpy.execute_into([2, X], [out])
    assert out.tolist() == [0, 3, 6]
    axpy.execute_into([1, out], [out])
    meshrun.compile(DOUBLE_IN_PLACE, client=client).execute_into([out], [out])
    assert out.tolist() == [0, 12, 24]
    for wrong in np.zeros(3), np.zeros(6, np.float32)[::2], meshrun.zeros(3):
        with pytest.raises(meshrun.ArgumentError, match="output"):
            axpy.execute_into([2, X], [wrong])


def test_a_download_returns_an_event():
    start = meshrun.Event()
    (result,) = meshrun.compile(AXPY).execute([2, X], stream=meshrun.Stream(), after=start)
    out = np.zeros(3, np.float32)
    done = result.read_into(out)
    assert not done.is_ready()
    start.complete()
    assert done.wait(60) and out.tolist() == [0, 3, 6]


def test_an_executable_keeps_objects_alive_and_tells_its_room():
    axpy = meshrun.compile(AXPY, client=meshrun.Client(memory_limit=1 << 20))
    assert axpy.least_free_bytes() == (1 << 20) - axpy.memory.peak_bytes
    assert meshrun.compile(AXPY).least_free_bytes() is None
    assert meshrun.format_version(axpy.serialize()) == 1
    assert meshrun.format_version(b"text") is None
    kept = meshrun.Cancellation()
    axpy.keep_alive(kept)
    kept = weakref.ref(kept)
    assert kept()
    del axpy
    gc.collect()
    assert not kept()


def test_a_plugins_objects_are_handed_out_and_adopted():
    client = meshrun.Client("pjrt:cpu")
    adopted = meshrun.pjrt.adopt_client(*meshrun.pjrt.client_addresses(client), owner=client)
    addresses = [meshrun.pjrt.device_address(c.local_device(0)) for c in (client, adopted)]
    assert addresses[0] == addresses[1]
    del client
    axpy = meshrun.compile(AXPY, client=adopted)
    result = axpy(2, X)
    assert result.tolist() == [0, 3, 6]
    assert meshrun.pjrt.buffer_address(result) != meshrun.pjrt.executable_address(axpy)
    with pytest.raises(meshrun.Error, match="PJRT"):
        meshrun.pjrt.client_addresses(meshrun.Client())
    with pytest.raises(ValueError, match="null"):
        meshrun.pjrt.adopt_buffer(adopted, 0)
