"""Shares a PJRT plugin's own objects with other code, as addresses.

An address cannot be checked, so a wrong one crashes the process, as it would under ctypes.
include/meshrun/pjrt.h says how long each is valid.
"""

from collections.abc import Sequence
from typing import Any

from meshrun import _core
from meshrun._array import Array
from meshrun._client import Client, Device
from meshrun._executable import Executable, describe_types


def client_addresses(client: Client) -> tuple[int, int]:
    """Those of its PJRT_Api and its PJRT_Client."""
    return _core.pjrt_get_client(client._handle)


def device_address(device: Device) -> int:
    return _core.pjrt_get_device(device._handle)


def executable_address(executable: Executable) -> int:
    return _core.pjrt_get_executable(executable._handle)


def buffer_address(array: Array, shard: int = 0) -> int:
    """Waits for the array."""
    return _core.pjrt_get_buffer(array, shard)


def adopt_client(api: int, address: int, owner: object, *, asynchronous: bool = False) -> Client:
    """Works on a PJRT_Client that stays `owner`'s, and keeps `owner` alive meanwhile."""
    client = Client.__new__(Client)
    client._adopt(_core.pjrt_adopt_client(api, address, owner, asynchronous), "pjrt", asynchronous)
    return client


def adopt_buffer(client: Client, address: int) -> Array:
    """Takes a PJRT_Buffer that the client's own PJRT_Client made."""
    return _core.pjrt_adopt_buffer(client, client._handle, address)


def adopt_executable(client: Client, address: int, arguments: Sequence[Any]) -> Executable:
    """Takes a PJRT_LoadedExecutable. `arguments` have the shapes and dtypes of one device's."""
    options = {"argument_types": describe_types(arguments)}
    return Executable(client, _core.pjrt_adopt_executable(client._handle, address, options))
