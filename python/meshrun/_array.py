"""Arrays on devices."""

import math
import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from meshrun import _core
from meshrun._client import Client, Device, Memory, default_client
from meshrun._elements import NAMES, DType, dtype_of, element_of, spell_type
from meshrun._errors import ArgumentError, Error
from meshrun._events import Event
from meshrun._sharding import Sharding

# Or a NamedSharding of JAX's.
Placement = Device | Memory | Sharding | Any
COPY_ALWAYS, COPY_REUSE, COPY_DONATE = range(3)
DLPACK_CPU = (1, 0)


@dataclass(frozen=True)
class Shard:
    index: tuple[slice, ...]
    data: "Array"


class Array(_core.Array, np.lib.mixins.NDArrayOperatorsMixin):
    """An immutable array on a device, or sharded over several.

    It reads as a NumPy array: operators, indexing and methods such as `sum` work on a view of it,
    and give NumPy's arrays.
    """

    __slots__ = ()

    @property
    def shape(self) -> tuple[int, ...]:
        return self._type[1]

    @property
    def dtype(self) -> DType:
        return dtype_of(self._type[0])

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    @property
    def memory(self) -> Memory:
        """That of the first addressable shard, as is `device`, or else of the first shard."""
        if self._memory_id is None:
            sharding = self.placement
            return self.client.device(sharding.device_ids[0]).memory(sharding.memory_kind)
        return self.client._memories[self._memory_id]

    @property
    def device(self) -> Device:
        return self.memory.device

    @property
    def placement(self) -> Sharding:
        """Its sharding. JAX would take an attribute called `sharding` for one of its own."""
        return Sharding._wrap(_core.array_sharding(self))

    @property
    def addressable_shards(self) -> list[Shard]:
        index = self.placement.index
        return [Shard(index(self.shape, at), data) for at, data in _core.array_shards(self)]

    def ready_event(self) -> Event:
        return Event(_core.array_ready_event(self))

    def is_ready(self) -> bool:
        return self.ready_event().is_ready()

    def numpy(self) -> NDArray[Any]:
        """A read-only view if the array is in one piece on the host, and otherwise a copy."""
        if self._is_shareable:
            # The view's base is an array of its own, which no donation or deletion can reach.
            base: Any = _core.array_copy(self.block_until_ready(), self.memory._handle, COPY_REUSE)
            return np.ndarray(self.shape, self.dtype, base)
        copy = np.empty(self.shape, self.dtype)
        _core.array_read(self, copy)
        return copy

    def read_into(self, out: NDArray[Any]) -> Event:
        """Starts a copy into a row-major NumPy array, which holds it once the event is ready."""
        check_output(out, self.dtype, self.shape)
        return Event(_core.array_read_later(self, out.reshape(-1).view(np.uint8)))

    def gather(self, rank: int = 0) -> NDArray[Any] | None:
        """A copy on one rank, and None on the others. All of them must call it."""
        is_receiver = rank == self.client.process_index
        copy = np.empty(self.shape if is_receiver else 0, self.dtype)
        _core.array_gather(self, rank, copy)
        return copy if is_receiver else None

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False and not self._is_shareable:
            raise ValueError("the array is not in one piece on the host, so it must be copied")
        return np.array(self.numpy(), dtype, copy=copy)

    def _to_host_value(self) -> Any:
        return self.item() if self.weak_type and not self.shape else self.numpy()

    def __jax_array__(self) -> Any:
        import jax.numpy

        return jax.numpy.asarray(self._to_host_value())

    def __dlpack__(
        self,
        *,
        stream: object = None,
        max_version: object = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        if dl_device is not None and tuple(dl_device) != DLPACK_CPU:
            raise BufferError("meshrun shares arrays only on the host")
        if copy or (copy is None and not self._is_shareable):
            return _core.dlpack_export(device_put(self.numpy(), client=Client(local=True)))
        return _core.dlpack_export(self)

    def __dlpack_device__(self) -> tuple[int, int]:
        return DLPACK_CPU

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        if any(isinstance(target, Array) for target in options.get("out", ())):
            raise ValueError("a meshrun.Array is read-only")
        if isinstance(options.get("where"), Array):
            options["where"] = options["where"].numpy()
        views = (value.numpy() if isinstance(value, Array) else value for value in inputs)
        return getattr(ufunc, method)(*views, **options)

    def __getattr__(self, name: str) -> Any:
        if name == "at":
            return self.__jax_array__().at
        if name.startswith("_") or not hasattr(np.ndarray, name):
            hint = "; see `placement`" if name == "sharding" else ""
            raise AttributeError(f"a meshrun.Array has no attribute {name!r}{hint}")
        return getattr(self.numpy(), name)

    def __getitem__(self, index: Any) -> Any:
        return self.numpy()[index]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.numpy())

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a scalar has no length")
        return self.shape[0]

    def __bool__(self) -> bool:
        return bool(self.numpy())

    def __int__(self) -> int:
        return int(self.numpy())

    def __index__(self) -> int:
        return operator.index(self.numpy())

    def __float__(self) -> float:
        return float(self.numpy())

    def __complex__(self) -> complex:
        return complex(self.numpy())

    def __format__(self, specification: str) -> str:
        return format(self.numpy(), specification)

    def __str__(self) -> str:
        return str(self.numpy())

    def __repr__(self) -> str:
        if self.is_joint:  # One rank alone, as in a debugger, cannot read it.
            return f"Array({spell_type(NAMES[self._type[0] - 1], self.shape)}, across ranks)"
        try:
            values = np.array2string(self.numpy(), separator=", ", prefix="Array(")
        except Error as error:
            return f"Array({spell_type(NAMES[self._type[0] - 1], self.shape)}: {error})"
        return f"Array({values}, dtype={self.dtype})"

    def __reduce__(self) -> tuple[Any, ...]:
        return device_put, (np.array(self),)


# `x += 1` makes a new array, as it does in JAX.
for _name in [
    "add",
    "sub",
    "mul",
    "matmul",
    "truediv",
    "floordiv",
    "mod",
    "pow",
    "lshift",
    "rshift",
    "and",
    "xor",
    "or",
]:
    setattr(Array, f"__i{_name}__", getattr(Array, f"__{_name}__"))


def check_output(out: Any, dtype: DType, shape: Sequence[int | None]) -> None:
    if not isinstance(out, np.ndarray) or not (out.flags.c_contiguous and out.flags.writeable):
        raise ArgumentError("an output must be a writable, row-major NumPy array")
    if out.dtype != dtype or not has_shape(out, shape):
        wanted, given = spell_type(dtype, shape), spell_type(out.dtype, out.shape)
        raise ArgumentError(f"expected an output of {wanted}, got {given}")


def has_shape(value: Any, shape: Sequence[int | None]) -> bool:
    """None stands for any size."""
    pairs = zip(shape, value.shape, strict=False)
    return len(shape) == len(value.shape) and all(wanted in (None, size) for wanted, size in pairs)


def to_dense(value: Any, dtype: DTypeLike | None = None) -> NDArray[Any]:
    array = np.asarray(value, dtype, order="C")
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))


def resolve(
    placement: Placement, rank: int, client: Client | None
) -> tuple[Client, Memory | Sharding]:
    if placement is None:
        client = client or default_client()
        return client, client.default_memory
    if isinstance(placement, Device):
        placement = placement.memory()
    if isinstance(placement, Memory):
        return placement.device.client, placement
    if not isinstance(placement, Sharding):
        placement = Sharding.from_jax(placement, rank)
    return client or default_client(max(placement.device_ids) + 1), placement


def create(
    client: Client,
    place: Memory | Sharding,
    array_type: tuple[int, tuple[int, ...]],
    data: NDArray[Any] | None,
    copy: bool = True,
) -> Array:
    if isinstance(place, Memory):
        return _core.array_create(client, place._handle, array_type, data, copy)
    return _core.array_create_sharded(client, client._handle, place._handle, array_type, data)


def device_put(
    value: Any,
    placement: Placement = None,
    *,
    client: Client | None = None,
    copy: bool = True,
    donate: bool = False,
) -> Array:
    """Puts an array on a device, in a memory, or over the mesh of a sharding.

    Without `copy` the data is shared where that is possible, and must then not be changed while a
    call uses it. `donate` deletes a meshrun.Array, and moves its data if it can.
    """
    if not isinstance(value, Array):
        data = to_dense(value)
        client, place = resolve(placement, data.ndim, client)
        return create(client, place, (element_of(data.dtype), data.shape), data, copy)
    if placement is None and client in (None, value.client):
        placement, client = value.placement, value.client
    target, place = resolve(placement, value.ndim, client)
    if not client and isinstance(place, Sharding) and has_devices(value.client, place.device_ids):
        target = value.client
    if target is not value.client:
        moved = create(target, place, value._type, value.numpy(), copy and not donate)
        if donate:
            value.delete()
        return moved
    mode = COPY_DONATE if donate else COPY_ALWAYS if copy else COPY_REUSE
    move = _core.array_copy if isinstance(place, Memory) else _core.array_reshard
    return move(value, place._handle, mode)


def has_devices(client: Client, device_ids: Sequence[int]) -> bool:
    return all(identity in client._devices for identity in device_ids)


def zeros(
    shape: int | Sequence[int],
    dtype: DTypeLike = np.float32,
    placement: Placement = None,
    *,
    client: Client | None = None,
) -> Array:
    shape = (shape,) if isinstance(shape, int) else tuple(shape)
    return create(*resolve(placement, len(shape), client), (element_of(dtype), shape), None)


def from_dlpack(value: Any, placement: Device | Memory | None = None) -> Array:
    """Shares the data of another library's tensor on the host, unless it is not row-major."""
    if isinstance(value, Array | np.ndarray):  # NumPy keeps read-only arrays from DLPack.
        return device_put(value, placement, copy=False)
    if not hasattr(value, "__dlpack__"):
        raise ArgumentError(f"a {type(value).__name__} has no __dlpack__")
    client, memory = resolve(placement, 0, None)
    array = _core.dlpack_import(client, memory._handle, value.__dlpack__())
    return device_put(np.from_dlpack(value), memory) if array is None else array


def assemble(shape: Sequence[int], sharding: Placement, shards: Sequence[Array]) -> Array:
    """Makes a global array that shares the data of one array on each addressable device."""
    if not shards or not all(isinstance(shard, Array) for shard in shards):
        raise ArgumentError("expected a meshrun.Array for each addressable device")
    client, place = resolve(sharding, len(shape), shards[0].client)
    array_type = shards[0]._type[0], tuple(shape)
    return _core.array_assemble(client, place._handle, array_type, tuple(shards))
