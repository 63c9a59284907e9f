"""Offering a back end to other processes and machines."""

import threading
from collections.abc import Iterable
from typing import Any, Self

from meshrun import _core
from meshrun._client import Client, Path
from meshrun._coordination import optional_path


class Server:
    """Serves from the moment that it is made until `stop`, or the end of its `with` block.

    Each remote client gets a CPU client of its own, unless there is a `client` for all to share.
    The limits hold for each remote client.
    """

    def __init__(
        self,
        address: str | None = None,
        *,
        client: Client | None = None,
        token: str | None = None,
        certificate: Path | None = None,
        key: Path | None = None,
        cache_directory: Path | None = None,
        device_limit: int | None = None,
        thread_limit: int | None = None,
        message_limit: int | None = None,
        memory_limit: int | None = None,
        run_seconds: float | None = None,
        custom_calls: Iterable[str] = (),
        client_limit: int | None = None,
        heartbeat_seconds: float | None = None,
        heartbeat_tolerance: int | None = None,
        log_levels: str | None = None,
    ) -> None:
        options = {
            "address": address,
            "client": client._handle if client else None,
            "token": token,
            "certificate_file": optional_path(certificate),
            "key_file": optional_path(key),
            "cache_directory": optional_path(cache_directory),
            "device_limit": device_limit,
            "thread_limit": thread_limit,
            "message_limit": message_limit,
            "memory_limit": memory_limit,
            "run_seconds": run_seconds,
            "custom_calls": custom_calls
            if isinstance(custom_calls, str)
            else ",".join(custom_calls),
            "client_limit": client_limit,
            "heartbeat_seconds": heartbeat_seconds,
            "heartbeat_tolerance": heartbeat_tolerance,
            "log_levels": log_levels,
        }
        self._handle, self.address, self.token = _core.server_start(options)
        self._stopped = threading.Event()

    @property
    def client_count(self) -> int:
        return _core.server_usage(self._handle)[0]

    @property
    def bytes_in_use(self) -> int:
        """What counts against the clients' limits."""
        return _core.server_usage(self._handle)[1]

    def connect(self, **options: Any) -> Client:
        """A remote client of this server. It takes the options of `Client`."""
        settings = {"token": self.token, **options.pop("backend_options", {})}
        return Client(f"remote:{self.address}", backend_options=settings, **options)

    def wait(self, timeout: float | None = None) -> bool:
        """Says whether the server was stopped within `timeout` seconds."""
        return self._stopped.wait(timeout)

    def stop(self) -> None:
        """Drops the clients, ends their calls and frees what they held."""
        _core.server_stop(self._handle)
        self._stopped.set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def __repr__(self) -> str:
        return f"Server({self.address!r})"
