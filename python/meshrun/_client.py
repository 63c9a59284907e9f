"""Clients, with their devices, memories and streams."""

import logging
import math
import os
import time
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from meshrun import _core
from meshrun._cluster import Cluster
from meshrun._coordination import Coordination
from meshrun._elements import element_of
from meshrun._errors import DeadlineExceededError, InvalidArgumentError, NotFoundError
from meshrun._records import AllocatorStatistics, Topology, present

if TYPE_CHECKING:
    from meshrun._array import Array

SIGNAL_POLL_SECONDS = 0.05
Path = str | os.PathLike[str]
Settings = Mapping[str, str | bool | int | float]
LogLevel = Literal["off", "error", "warning", "info", "debug"]
LOG_LEVELS = ("off", "error", "warning", "info", "debug")


def log(level: int, module: str, message: bytes) -> None:
    logger = logging.getLogger(f"meshrun.{module}")
    getattr(logger, LOG_LEVELS[level])("%s", message.decode(errors="replace"))


@dataclass(frozen=True, eq=False)
class Memory:
    _handle: _core.Handle = field(repr=False)
    id: int
    kind: str
    is_on_host: bool
    device: "Device"

    def statistics(self) -> AllocatorStatistics:
        figures = _core.memory_statistics(self._handle)
        return AllocatorStatistics(**{name: present(value) for name, value in figures.items()})

    def trim(self) -> None:
        """Gives pooled memory back to the system."""
        _core.memory_trim(self._handle)


class Device:
    def __init__(self, client: "Client", facts: Any) -> None:
        handle, identity, local_id, hardware_id, process_index, kind, memories = facts
        self._handle: _core.Handle = handle
        self.client = client
        self.id: int = identity
        self.local_id = present(local_id)
        self.hardware_id = present(hardware_id)
        self.process_index: int = process_index
        self.kind: str = kind
        self.is_addressable = self.local_id is not None
        self.memories = tuple(Memory(a, b, c, d, self) for a, b, c, d in memories)

    def memory(self, kind: str | None = None) -> Memory:
        """The memory of this kind, such as "pinned_host", or the default one."""
        for memory in self.memories:
            if not kind or memory.kind == kind:
                return memory
        kinds = ", ".join(memory.kind for memory in self.memories)
        raise NotFoundError(f"device {self.id} has no memory of kind '{kind}', only {kinds}")

    def infeed(self, *values: ArrayLike) -> None:
        """Queues copies for the `infeed` ops of programs on this device."""
        for value in values:
            array = np.asarray(value, order="C")
            data = array.reshape(-1).view(np.uint8)
            _core.device_infeed(self._handle, (element_of(array.dtype), array.shape), data)

    def end_infeed(self) -> None:
        """From now on, a program that finds the infeed empty raises OutOfRangeError."""
        _core.device_end_infeed(self._handle)

    def outfeed(self, timeout: float = math.inf) -> "Array":
        """Takes the oldest array of the outfeed, and waits for one if there is none."""
        deadline = time.monotonic() + timeout
        while True:
            seconds = min(deadline - time.monotonic(), SIGNAL_POLL_SECONDS)
            if (array := _core.device_outfeed(self.client, self._handle, seconds)) is not None:
                return array
            if seconds <= 0:
                raise DeadlineExceededError(f"the outfeed of device {self.id} is empty")

    def reset_feeds(self) -> None:
        """Empties both queues, and undoes `end_infeed`."""
        _core.device_reset_feeds(self._handle)

    def __repr__(self) -> str:
        return f"Device(id={self.id}, kind={self.kind!r})"


class Client:
    """One back end with its devices, threads and memory.

    `backend` is "cpu", "pjrt:PATH" or "remote:URL". On an `asynchronous` client, calls return
    before they have run. With a `topology` it only compiles, for those machines. A CPU
    client spans the ranks of `cluster`, or of the MPI launcher unless it is `local`.
    """

    def __init__(
        self,
        backend: str = "cpu",
        *,
        device_count: int | None = None,
        thread_count: int | None = None,
        asynchronous: bool = False,
        memory_limit: int | None = None,
        log_levels: str | None = None,
        cache_directory: Path | None = None,
        cache_limit: int | None = None,
        topology: Topology | None = None,
        backend_options: Settings | None = None,
        coordination: Coordination | None = None,
        cluster: Cluster | None = None,
        local: bool = False,
    ) -> None:
        options = {
            "backend": backend,
            "device_count": device_count,
            "thread_count": thread_count,
            "is_asynchronous": asynchronous,
            "memory_limit": memory_limit,
            "log_levels": log_levels,
            "cache_directory": os.fspath(cache_directory) if cache_directory else None,
            "cache_limit": cache_limit,
            "coordination": coordination._handle if coordination else None,
            "is_local": local,
            "cluster": cluster._handle if cluster else None,
            "backend_options": (backend_options or {}).items(),
        }
        handle = _core.client_create(options, asdict(topology) if topology else None)
        self._adopt(handle, backend, asynchronous, is_compile_only=topology is not None)

    def _adopt(
        self, handle: _core.Handle, backend: str, asynchronous: bool, is_compile_only: bool = False
    ) -> None:
        self._handle = handle
        platform, version, process, threads, target, attributes, devices = _core.client_describe(
            self._handle
        )
        self.backend = backend
        self.is_asynchronous = asynchronous
        self.is_compile_only = is_compile_only
        self.platform: str = platform
        self.platform_version: str = version
        self.process_index: int = process
        self.thread_count: int = threads
        self.topology = Topology(**target)
        self.attributes: Settings = dict(attributes)
        self.devices = tuple(Device(self, facts) for facts in devices)
        self.addressable_devices = tuple(d for d in self.devices if d.is_addressable)
        self.default_memory = (self.addressable_devices or self.devices)[0].memory()
        self._devices = {device.id: device for device in self.devices}
        self._memories = {m.id: m for device in self.devices for m in device.memories}

    def device(self, id: int) -> Device:
        if id not in self._devices:
            count = len(self.devices)
            raise NotFoundError(f"there is no device {id} among the client's {count}")
        return self._devices[id]

    def local_device(self, local_id: int) -> Device:
        for device in self.addressable_devices:
            if device.local_id == local_id:
                return device
        raise NotFoundError(f"this process has no device with the local id {local_id}")

    def all_gather(self, data: bytes) -> list[bytes]:
        """Gives every process the bytes of each. All of them must call it."""
        return _core.client_all_gather(self._handle, bytes(data))

    def set_log_level(self, level: LogLevel, module: str | None = None) -> None:
        """Sets what reaches the `logging` module, under the name "meshrun.MODULE"."""
        if level not in LOG_LEVELS:
            raise InvalidArgumentError(f"the log level {level!r} is none of {LOG_LEVELS}")
        _core.client_set_log_level(self._handle, module, LOG_LEVELS.index(level))

    def prepare_compiler(self) -> None:
        """Opens the libraries that the first compile would otherwise open."""
        _core.client_prepare_compiler(self._handle)

    def __repr__(self) -> str:
        return f"Client({self.backend!r}, device_count={len(self.devices)})"


class Stream:
    """Calls on one stream run asynchronously and in order, and those on several side by side."""

    def __init__(self, client: Client | None = None) -> None:
        self.client = client or default_client()
        self._handle = _core.stream_create(self.client._handle)


_chosen: Client | None = None
_automatic: Client | None = None


def default_client(device_count: int = 1) -> Client:
    """The client for whatever names none: the one that was set, or else one on the CPU.

    The latter is made at its first use, and again whenever more devices are needed.
    """
    global _automatic
    if _chosen:
        return _chosen
    if not _automatic or len(_automatic.devices) < device_count:
        cache = os.environ.get("MESHRUN_CACHE")
        _automatic = Client(device_count=device_count, cache_directory=cache)
    return _automatic


def set_default_client(client: Client | None) -> None:
    """What has been compiled already stays on its client."""
    global _chosen
    _chosen = client
