"""Checkpoints, to which each rank writes its own shards."""

import os
from collections.abc import Iterator, Mapping
from typing import Any

from meshrun import _core
from meshrun._array import Array, Placement, device_put, resolve
from meshrun._client import Client, Memory, Path, default_client
from meshrun._elements import DType, dtype_of
from meshrun._errors import NotFoundError


def save_checkpoint(
    folder: Path, arrays: Mapping[str, Any], *, client: Client | None = None
) -> None:
    """Takes the place of the folder's last checkpoint in one step. Every rank must call it."""
    clients = [value.client for value in arrays.values() if isinstance(value, Array)]
    client = client or max(clients, key=lambda each: len(each.devices), default=default_client())
    items = tuple(
        (name, value if is_on(value, client) else device_put(value, client=client))
        for name, value in arrays.items()
    )
    _core.checkpoint_save(client._handle, os.fsencode(folder), items)


def is_on(value: Any, client: Client) -> bool:
    return isinstance(value, Array) and value.client is client


class Checkpoint:
    """A folder's last complete checkpoint, or NotFoundError. It iterates over the names."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._handle, self._types = _core.checkpoint_open(os.fsencode(folder))

    def __iter__(self) -> Iterator[str]:
        return iter(self._types)

    def __len__(self) -> int:
        return len(self._types)

    def _type(self, name: str) -> tuple[int, tuple[int, ...]]:
        if name not in self._types:
            raise NotFoundError(f"{self.folder}: the checkpoint has no array '{name}'")
        return self._types[name]

    def shape(self, name: str) -> tuple[int, ...]:
        return self._type(name)[1]

    def dtype(self, name: str) -> DType:
        return dtype_of(self._type(name)[0])

    def restore(
        self, name: str, placement: Placement = None, *, client: Client | None = None
    ) -> Array:
        """Reads only the saved shards that overlap this rank's own under `placement`."""
        client, place = resolve(placement, len(self.shape(name)), client)
        sharding = None if isinstance(place, Memory) else place._handle
        array = _core.checkpoint_restore(self._handle, name, client, client._handle, sharding)
        return array if sharding else device_put(array, place, donate=True)
