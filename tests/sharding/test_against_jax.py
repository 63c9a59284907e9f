"""Conversions and index domains of random shardings, through the C API, with JAX as the oracle."""

import ctypes
import itertools
import math
import os
import random
from ctypes import POINTER, Structure, byref, c_char_p, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path

import jax
import numpy as np
import pytest
from jax._src.lib import xla_client
from jax.sharding import Mesh, NamedSharding, PartitionSpec

jax.config.update("jax_num_cpu_devices", 24)
HloSharding, OpSharding = xla_client.HloSharding, xla_client.OpSharding

LIBRARY = ctypes.CDLL(str(Path(os.environ["MESHRUN"]).with_name("libmeshrun_rt.so")))
LIBRARY.mr_status_message.restype = LIBRARY.mr_sharding_to_text.restype = c_char_p
LIBRARY.mr_sharding_equivalent.restype = LIBRARY.mr_sharding_equal.restype = ctypes.c_bool
LIBRARY.mr_sharding_is_replicated.restype = ctypes.c_bool


class MeshDescription(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("names", POINTER(c_char_p)),
        ("sizes", POINTER(c_int)),
        ("ids", POINTER(c_int)),
        ("count", c_size_t),
    )


class ArrayType(Structure):
    _fields_ = (("element", c_int), ("rank", c_int), ("dimensions", POINTER(c_int64)))


class Blob(Structure):
    _fields_ = (("data", c_void_p), ("size", c_size_t), ("allocator", c_void_p))


class RefusedError(Exception):
    pass


def call(name, *arguments):
    function = getattr(LIBRARY, name)
    function.restype = c_void_p
    if status := function(*arguments):
        raise RefusedError(LIBRARY.mr_status_message(c_void_p(status)).decode())


def make(name, *arguments):
    made = c_void_p()
    call(name, *arguments, byref(made))
    return made


def spell(name, xla):
    blob = Blob()
    call(name, None, xla, byref(blob))
    return ctypes.string_at(blob.data, blob.size)


def c_list(element, items):
    return (element * len(items))(*items)


def from_text(text):
    return make("mr_xla_sharding_from_text", None, text.encode())


def from_proto(data):
    return make("mr_xla_sharding_from_proto", None, data, c_size_t(len(data)))


def to_text(xla):
    return spell("mr_xla_sharding_to_text", xla).decode()


def to_jax(xla):
    proto = OpSharding()
    proto.ParseFromString(spell("mr_xla_sharding_to_proto", xla))
    return HloSharding.from_proto(proto)


def describe(mesh, with_ids):
    names = c_list(c_char_p, [name.encode() for name in mesh.axis_names])
    ids = c_list(c_int, mesh.device_ids.ravel().tolist()) if with_ids else None
    sizes = c_list(c_int, mesh.axis_sizes)
    return byref(MeshDescription(ctypes.sizeof(MeshDescription), names, sizes, ids, len(names)))


def random_named_sharding(rng):
    sizes = [rng.choice([1, 2, 2, 3, 4, 6]) for _ in range(rng.randint(1, 4))]
    if math.prod(sizes) > jax.device_count():
        return random_named_sharding(rng)
    devices = np.array(rng.sample(jax.devices(), math.prod(sizes))).reshape(sizes)
    mesh = Mesh(devices, tuple("wxyz"[: len(sizes)]))
    axes = [[] for _ in range(rng.randint(1, 4))]
    for name in rng.sample(mesh.axis_names, rng.randint(0, len(sizes))):
        rng.choice(axes).append(name)
    named = NamedSharding(mesh, PartitionSpec(*(tuple(names) or None for names in axes)))
    return named, axes


def create(named, axes, with_ids):
    entries = c_list(c_char_p, [",".join(names).encode() for names in axes])
    return make("mr_sharding_create", None, describe(named.mesh, with_ids), entries, len(axes))


def index_domains(sharding, shape):
    """By device id."""
    array_type = ArrayType(0, len(shape), c_list(c_int64, shape))
    domains = {}
    for position in range(LIBRARY.mr_sharding_device_count(sharding)):
        starts, sizes = c_list(c_int64, shape), c_list(c_int64, shape)
        call("mr_sharding_index_domain", sharding, array_type, position, starts, sizes)
        device = LIBRARY.mr_sharding_device_id(sharding, position)
        domains[device] = [range(a, a + n) for a, n in zip(starts, sizes, strict=True)]
    return domains


def test_index_domains_agree():
    rng = random.Random(1)
    for _ in range(2000):
        named, axes = random_named_sharding(rng)
        sharding = create(named, axes, with_ids=True)
        tiles = [math.prod(named.mesh.shape[name] for name in names) for names in axes]
        shape = [rng.choice([count * rng.randint(0, 3), rng.randint(1, 20)]) for count in tiles]
        # JAX knows only even shards. XLA pads an array up to those.
        padded = tuple(-(-size // count) * count for size, count in zip(shape, tiles, strict=True))
        expected = {
            device.id: [range(size)[part] for size, part in zip(shape, index, strict=True)]
            for device, index in named.devices_indices_map(padded).items()
        }
        assert index_domains(sharding, shape) == expected, named
        shard = c_list(c_int64, shape)
        array_type = ArrayType(0, len(shape), c_list(c_int64, shape))
        call("mr_sharding_shard_shape", sharding, array_type, shard)
        assert tuple(shard) == named.shard_shape(padded)
        assert LIBRARY.mr_sharding_is_replicated(sharding) == named.is_fully_replicated


def test_named_shardings_convert_both_ways():
    rng = random.Random(2)
    for _ in range(2000):
        named, axes = random_named_sharding(rng)
        sharding, mesh = create(named, axes, with_ids=False), describe(named.mesh, with_ids=False)
        expected = named._to_xla_hlo_sharding(len(axes))
        xla = make("mr_sharding_to_xla", sharding)
        assert to_text(xla) == str(expected), named
        assert spell("mr_xla_sharding_to_proto", xla) == expected.to_proto().SerializeToString()
        back = make("mr_sharding_from_text", None, str(expected).encode(), mesh)
        assert LIBRARY.mr_sharding_equivalent(back, sharding), named

        shuffled = create(named, axes, with_ids=True)
        text = LIBRARY.mr_sharding_to_text(shuffled)
        assert LIBRARY.mr_sharding_equal(make("mr_sharding_from_text", None, text, None), shuffled)
        if not named.is_fully_replicated:
            back = make("mr_sharding_from_xla", None, make("mr_sharding_to_xla", shuffled), None)
            assert LIBRARY.mr_sharding_equivalent(back, shuffled), named


def test_shardy_text_of_jax_is_read():
    rng = random.Random(3)
    for _ in range(40):
        named, axes = random_named_sharding(rng)
        argument = jax.ShapeDtypeStruct((24 * 9,) * len(axes), np.int8, sharding=named)
        module = jax.jit(lambda x: -x).lower(argument).compiler_ir()
        main = module.body.operations[len(module.body.operations) - 1]
        if "sdy.sharding" not in str(main):
            assert named.mesh.size == 1
            continue
        text = str(main.attributes["arg_attrs"][0]["sdy.sharding"]).encode()
        sharding = make("mr_sharding_from_text", None, text, describe(named.mesh, with_ids=True))
        assert LIBRARY.mr_sharding_equivalent(sharding, create(named, axes, with_ids=True)), text


def random_tiled_text(rng):
    factors = [rng.choice([2, 2, 3]) for _ in range(rng.randint(1, 5))]
    subgroups = rng.choice([[], [], ["replicated"], ["manual"], ["manual", "replicated"]])
    tiles = [1] * (rng.randint(1, 3) + len(subgroups))
    for factor in factors:
        tiles[rng.randrange(len(tiles))] *= factor

    def join(numbers):
        return ",".join(map(str, numbers))

    order = rng.sample(range(len(factors)), len(factors))
    listed = join(rng.sample(range(math.prod(tiles)), math.prod(tiles)))
    transposition = f"T({join(order)})" if len(order) > 1 else ""
    devices = rng.choice([listed, f"<=[{join(factors)}]{transposition}"])
    last = f" last_tile_dims={{{', '.join(subgroups)}}}" if subgroups else ""
    return f"devices=[{join(tiles)}]{devices}{last}"


def random_xla_text(rng, may_be_tuple=True):
    if may_be_tuple and rng.random() < 0.15:
        return f"{{{', '.join(random_xla_text(rng, False) for _ in range(rng.randint(1, 7)))}}}"
    plain = ["replicated", "manual", "unknown", f"maximal device={rng.randrange(300)}"]
    leaf = random_tiled_text(rng) if rng.random() < 0.8 else rng.choice(plain)
    group = rng.choice(["", "", "", f" shard_as {rng.randrange(9)}", " shard_like 300"])
    return f"{{{leaf}{group}}}"


def test_both_spellings_of_xla_agree():
    rng = random.Random(4)
    for _ in range(3000):
        text = random_xla_text(rng)
        expected = HloSharding.from_string(text)
        assert to_jax(from_text(text)) == expected, text
        printed = str(expected).replace("/*index=5*/", "")
        assert to_text(from_text(str(expected))) == printed
        assert to_text(from_proto(expected.to_proto().SerializeToString())) == printed


def test_tile_assignments_give_the_same_domains():
    rng = random.Random(5)
    for _ in range(1000):
        text = f"{{{random_tiled_text(rng)}}}"
        hlo = HloSharding.from_string(text)
        if not hlo.is_tiled():
            continue
        tiles = hlo.tile_assignment_dimensions()
        rank = len(tiles) - max(len(hlo.subgroup_types()), hlo.replicate_on_last_tile_dim())
        indices = itertools.product(*map(range, tiles))
        expected = {
            device: [range(i, i + 1) for i in index[:rank]]
            for device, index in zip(hlo.tile_assignment_devices(), indices, strict=True)
        }
        sharding = make("mr_sharding_from_text", None, text.encode(), None)
        assert index_domains(sharding, tiles[:rank]) == expected, text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{devices=[2,2]0,1,2}", "expected 4 devices, but found 3"),
        ("{devices=[2]1,1}", "device 1 twice"),
        ("{devices=[4]<=[2,2]T(1,1)}", "no permutation"),
        ("{devices=[0]<=[0]}", "do not make"),
        ("{devices=[2]<=[2] last_tile_dims={manual, manual}}", "cannot end in 2 subgroups"),
        ("{replicated}", "give a mesh"),
        ("{{replicated}, {manual}}", "is a tuple"),
        ("{tiled}", "column 2"),
        ("{" * 100, "nested too deeply"),
        ('<@mesh, [{"x"}]>', "mesh"),
    ],
)
def test_bad_text_is_refused(text, message):
    with pytest.raises(RefusedError, match=message):
        make("mr_sharding_from_text", None, text.encode(), None)


def test_damaged_protobufs_are_refused_or_read():
    rng = random.Random(6)
    refused = 0
    for _ in range(2000):
        data = bytearray(
            HloSharding.from_string(random_xla_text(rng)).to_proto().SerializeToString()
        )
        if data:
            data[rng.randrange(len(data))] = rng.randrange(256)
        try:
            xla = from_proto(bytes(data))
        except RefusedError:
            refused += 1
        else:
            assert to_text(from_proto(spell("mr_xla_sharding_to_proto", xla))) == to_text(xla)
    assert refused > 500
