import gc
import pickle
import weakref

import ml_dtypes
import numpy as np
import pytest
from programs import DOUBLE_IN_PLACE

import meshrun

DTYPES = [bool, "i1", "u2", "i4", "i8", "f2", "f4", "f8", "c8", "c16"]


def address(value):
    return np.asarray(value).ctypes.data


@pytest.mark.parametrize("shape", [(), (0, 2), (2, 3)])
@pytest.mark.parametrize("dtype", [*DTYPES, ml_dtypes.bfloat16, ml_dtypes.float8_e5m2])
def test_values_come_back(shape, dtype):
    value = np.arange(np.prod(shape)).reshape(shape).astype(dtype)
    array = meshrun.device_put(value)
    assert (array.shape, array.dtype, array.nbytes) == (shape, value.dtype, value.nbytes)
    np.testing.assert_array_equal(np.asarray(array), value, strict=True)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(array)).numpy(), value, strict=True)


@pytest.mark.parametrize("dtype", DTYPES)
def test_buffers_and_dlpack_share_the_data(dtype):
    value = np.arange(6).reshape(2, 3).astype(dtype)
    array = meshrun.device_put(value, copy=False)
    for shared in np.from_dlpack(array), np.asarray(memoryview(array)), array.numpy():
        assert address(shared) == address(value)
        np.testing.assert_array_equal(shared, value, strict=True)
    assert address(meshrun.device_put(value)) != address(value)
    assert address(np.from_dlpack(array, copy=True)) != address(value)


class Foreign:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def test_a_foreign_tensor_is_held_for_as_long_as_it_is_shared():
    value = np.arange(6.0)
    alive = weakref.ref(value)
    array = meshrun.from_dlpack(Foreign(value))
    assert address(array) == address(value)
    del value
    gc.collect()
    assert alive() is not None
    del array
    assert alive() is None


def test_other_layouts_are_copied():
    value = np.arange(6.0).reshape(2, 3)
    np.testing.assert_array_equal(meshrun.from_dlpack(Foreign(value.T)), value.T)
    np.testing.assert_array_equal(meshrun.device_put(value[:, ::2], copy=False), value[:, ::2])
    np.testing.assert_array_equal(meshrun.device_put(value.astype(">f8")), value)


def test_a_view_outlives_donation_and_deletion():
    double = meshrun.compile(DOUBLE_IN_PLACE)
    array = meshrun.device_put(np.ones(3, np.float32))
    view = np.asarray(array)
    assert not view.flags.writeable
    result = double(array)
    assert array.is_deleted()
    shared = np.from_dlpack(result)
    result.delete()
    meshrun.zeros(3)
    assert (view.tolist(), shared.tolist()) == ([1, 1, 1], [2, 2, 2])
    with pytest.raises(meshrun.FailedPreconditionError, match="donated"):
        np.asarray(array)
    assert "deleted" in repr(result)


def test_it_reads_as_numpy():
    array = original = meshrun.device_put(np.arange(3.0))
    assert (2 * array + array).tolist() == [0, 3, 6]
    assert (array[1], len(array), array.sum(), np.max(array)) == (1, 3, 3, 2)
    assert f"{meshrun.device_put(0.5):.2f}" == "0.50"
    array += 1
    assert (array.tolist(), original.tolist()) == ([1, 2, 3], [0, 1, 2])


def test_arrays_move_and_are_counted():
    client = meshrun.Client(device_count=2, memory_limit=1 << 20)
    array = meshrun.device_put(np.arange(1000.0), client=client)
    moved = meshrun.device_put(array, client.devices[1], donate=True)
    assert moved.device is client.devices[1] and array.is_deleted()
    assert moved[-1] == 999
    assert moved.memory.statistics().bytes_in_use >= 8000
    assert client.default_memory.statistics().bytes_in_use == 0
    with pytest.raises(MemoryError):
        meshrun.zeros(1 << 20, client=client)
    with pytest.raises(meshrun.ArgumentError, match="<U1"):
        meshrun.device_put(["a"])


@pytest.mark.parametrize("name", ["a.npz", "a.safetensors"])
def test_tensor_files(tmp_path, name):
    tensors = {"w": np.arange(6.0).reshape(2, 3).T, "b": np.ones(2, ml_dtypes.bfloat16)}
    meshrun.save_tensors(tmp_path / name, tensors)
    loaded = meshrun.load_tensors(tmp_path / name, untyped=ml_dtypes.bfloat16)
    for key, value in tensors.items():
        np.testing.assert_array_equal(loaded[key].numpy(), value, strict=True)


def test_sharded_arrays():
    mesh = meshrun.Mesh({"x": 2, "y": 2})
    value = np.arange(24.0).reshape(4, 6)
    rows = meshrun.Sharding(mesh, ("x", "y"), None)
    array = meshrun.device_put(value, rows)
    assert array.placement == rows == meshrun.Sharding.from_text(str(rows))
    assert rows.shard_shape(value.shape) == (1, 6)
    assert meshrun.Sharding.from_text(rows.to_xla(), mesh).is_equivalent_to(rows)
    tiles = meshrun.device_put(array, meshrun.Sharding(mesh, "y", "x"))
    assert [shard.data.device.id for shard in tiles.addressable_shards] == [0, 1, 2, 3]
    for shard in tiles.addressable_shards:
        np.testing.assert_array_equal(shard.data, value[shard.index])
    whole = meshrun.assemble((4, 6), tiles.placement, [s.data for s in tiles.addressable_shards])
    np.testing.assert_array_equal(whole, value)
    with pytest.raises(BufferError):
        memoryview(whole)
    with pytest.raises(ValueError, match="z"):
        meshrun.Sharding(mesh, "z")


def test_the_fields_of_a_sharding():
    mesh = meshrun.Mesh({"x": 2, "y": 2, "z": 1})
    text = '#sdy.sharding<@mesh, [{"x", ?}p1, {}], replicated={"y"}>'
    sharding = meshrun.Sharding.from_text(text, mesh)
    assert [sharding.is_open(0), sharding.is_open(1)] == [True, False]
    assert [sharding.priority(0), sharding.priority(1)] == [1, None]
    assert (sharding.other_axes("replicated"), sharding.other_axes("manual")) == (("y",), ())
    assert sharding.with_devices([7, 6, 5, 4]).device_ids == (7, 6, 5, 4)
    assert not sharding.is_single_device
    assert meshrun.Sharding.single_device(3).device_ids == (3,)


def test_shardings_in_the_form_of_xla():
    sharding = meshrun.Sharding(meshrun.Mesh({"x": 2, "y": 2}), "y")
    xla = meshrun.XlaSharding(meshrun.XlaSharding.from_sharding(sharding).to_proto())
    assert (xla.kind, xla.tile_dimensions, xla.devices) == ("tiled", (2, 2), (0, 2, 1, 3))
    assert xla.to_sharding(sharding.mesh) == sharding
    pair = meshrun.XlaSharding("{{replicated}, {maximal device=1}}")
    assert [element.kind for element in pair.elements] == ["replicated", "maximal"]


def test_tensors_are_read_from_memory(tmp_path):
    meshrun.save_tensors(tmp_path / "x.safetensors", {"x": np.arange(3)})
    tensors = meshrun.load_tensors((tmp_path / "x.safetensors").read_bytes())
    assert tensors["x"].tolist() == [0, 1, 2]
