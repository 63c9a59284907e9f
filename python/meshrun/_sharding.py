"""Meshes and shardings."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

from meshrun import _core
from meshrun._elements import element_of
from meshrun._errors import ArgumentError, InvalidArgumentError
from meshrun._records import present

Axes = str | Sequence[str] | None
OTHER_AXES = {"replicated": -1, "unreduced": -2, "manual": -3}


class Mesh:
    """Devices on a grid with named axes, in row-major order. By default they are the first ones."""

    def __init__(self, axes: Mapping[str, int], device_ids: Iterable[int] | None = None) -> None:
        self.axes = dict(axes)
        count = math.prod(self.axes.values())
        self.device_ids = tuple(range(count) if device_ids is None else device_ids)
        if len(self.device_ids) != count:
            given = len(self.device_ids)
            raise InvalidArgumentError(f"the mesh {self.axes} needs {count} devices, got {given}")

    def _describe(self) -> dict[str, Any]:
        names, sizes = self.axes.keys(), self.axes.values()
        return {"axis_names": names, "axis_sizes": sizes, "device_ids": self.device_ids}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Mesh) and repr(self) == repr(other)

    def __hash__(self) -> int:
        return hash(repr(self))

    def __repr__(self) -> str:
        return f"Mesh({self.axes}, {self.device_ids})"


class Sharding:
    """How an array is laid out over a mesh.

    As in JAX's PartitionSpec, each dimension is given the axis or axes that cut it, or None:
    `Sharding(mesh, "data", None)`. With no dimensions it replicates any array.
    """

    def __init__(self, mesh: Mesh, *dimensions: Axes, memory_kind: str | None = None) -> None:
        texts = [a if a is None or isinstance(a, str) else ",".join(a) for a in dimensions]
        handle = _core.sharding_create({**mesh._describe(), "dimensions": texts}, None)
        self._adopt(_core.sharding_with_memory_kind(handle, memory_kind))

    def _adopt(self, handle: _core.Handle) -> None:
        text, memory_kind, is_replicated, mesh, ids, parts = _core.sharding_describe(handle)
        names = mesh["axis_names"]
        self._handle = handle
        self._text: str = text
        self.memory_kind: str | None = memory_kind or None
        self.is_replicated: bool = is_replicated
        self.mesh = Mesh(dict(zip(names, mesh["axis_sizes"], strict=True)), ids)
        self.device_ids = self.mesh.device_ids
        self.dimensions = tuple(map(self._spell_parts, parts))

    def _spell_parts(self, parts: Iterable[tuple[int, int, int]]) -> tuple[str, ...]:
        names = list(self.mesh.axes)
        return tuple(self._spell_part(names[axis], before, size) for axis, before, size in parts)

    def _spell_part(self, name: str, before: int, size: int) -> str:
        return name if size == self.mesh.axes[name] else f"{name}:({before}){size}"

    @classmethod
    def _wrap(cls, handle: _core.Handle) -> "Sharding":
        sharding = cls.__new__(cls)
        sharding._adopt(handle)
        return sharding

    @classmethod
    def single_device(cls, device_id: int) -> "Sharding":
        return cls._wrap(_core.sharding_on_device(device_id))

    @classmethod
    def from_text(cls, text: str, mesh: Mesh | None = None) -> "Sharding":
        """Reads Shardy's spelling or XLA's. `mesh` is the one that the text refers to."""
        return cls._wrap(_core.sharding_create(mesh._describe() if mesh else {}, text))

    @classmethod
    def from_jax(cls, sharding: Any, rank: int) -> "Sharding":
        """Converts a NamedSharding, for an array of this rank. Devices correspond by their ids."""
        if not hasattr(sharding, "spec"):
            raise ArgumentError(f"expected a NamedSharding, got {type(sharding).__name__}")
        mesh = Mesh(sharding.mesh.shape, jax_device_ids(sharding))
        kind = sharding.memory_kind if sharding.memory_kind == "pinned_host" else None
        return cls(mesh, *sharding.spec, *[None] * (rank - len(sharding.spec)), memory_kind=kind)

    @property
    def is_single_device(self) -> bool:
        return len(self.device_ids) == 1

    def other_axes(self, kind: Literal["replicated", "unreduced", "manual"]) -> tuple[str, ...]:
        """The axes that it states to be so, and that cut no dimension."""
        parts, _, _ = _core.sharding_axes(self._handle, OTHER_AXES[kind])
        return self._spell_parts(parts)

    def is_open(self, dimension: int) -> bool:
        """Whether propagation may add axes to the dimension."""
        return _core.sharding_axes(self._handle, dimension)[1]

    def priority(self, dimension: int) -> int | None:
        return present(_core.sharding_axes(self._handle, dimension)[2])

    def with_devices(self, device_ids: Iterable[int]) -> "Sharding":
        return self._wrap(_core.sharding_with_devices(self._handle, {"device_ids": device_ids}))

    def to_xla(self) -> str:
        return _core.sharding_to_xla(self._handle).decode()

    def with_memory_kind(self, kind: str | None) -> "Sharding":
        return self._wrap(_core.sharding_with_memory_kind(self._handle, kind))

    def is_equivalent_to(self, other: "Sharding") -> bool:
        """Whether each device holds the same part of an array under both."""
        return _core.sharding_equivalent(self._handle, other._handle)

    def _box(self, shape: Sequence[int], position: int) -> list[tuple[int, ...]]:
        types = _core.sharding_box(self._handle, (element_of("uint8"), tuple(shape)), position)
        return [numbers for _, numbers in types]

    def shard_shape(self, shape: Sequence[int]) -> tuple[int, ...]:
        """Rounded up, where the mesh does not divide a dimension."""
        return self._box(shape, 0)[0]

    def index(self, shape: Sequence[int], position: int) -> tuple[slice, ...]:
        """The part of an array that the device at this position of the mesh holds."""
        _, starts, sizes = self._box(shape, position)
        return tuple(slice(start, start + size) for start, size in zip(starts, sizes, strict=True))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sharding) and repr(self) == repr(other)

    def __hash__(self) -> int:
        return hash(repr(self))

    def __str__(self) -> str:
        return self._text

    def __repr__(self) -> str:
        kind = f", memory_kind={self.memory_kind!r}" if self.memory_kind else ""
        return f"Sharding({self._text}{kind})"


def jax_device_ids(sharding: Any) -> tuple[int, ...] | None:
    """None unless it is a NamedSharding whose mesh has devices, which an abstract one has not."""
    mesh = getattr(sharding, "mesh", None)
    if mesh is None or type(mesh).__name__ == "AbstractMesh":
        return None
    return tuple(device.id for device in mesh.devices.flat)
