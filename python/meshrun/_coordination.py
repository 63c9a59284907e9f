"""Processes that join by address, id and count, with barriers and a store."""

import os
import threading
from collections.abc import Callable, Iterable
from typing import Any, Self, TypeVar

from meshrun import _core
from meshrun._errors import Error, FailedPreconditionError
from meshrun._records import present

Path = str | os.PathLike[str]
Result = TypeVar("Result")


def optional_path(path: Path | None) -> str | None:
    return os.fspath(path) if path else None


def interruptibly(wait: Callable[..., Result], *arguments: Any) -> Result:
    """Has another thread do the waiting, so that this one still hears Ctrl-C."""
    results: list[Result] = []
    errors: list[Exception] = []

    def run() -> None:
        try:
            results.append(wait(*arguments))
        except Exception as error:
            errors.append(error)

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    thread.join()
    if errors:
        raise errors.pop()
    return results[0]


class CoordinationService:
    """A service that runs apart from its processes, until `stop` or the end of its `with` block."""

    def __init__(
        self,
        process_count: int,
        address: str | None = None,
        *,
        token: str | None = None,
        certificate: Path | None = None,
        key: Path | None = None,
        heartbeat_seconds: float | None = None,
        heartbeat_tolerance: int | None = None,
    ) -> None:
        options = {
            "process_count": process_count,
            "address": address,
            "token": token,
            "certificate_file": optional_path(certificate),
            "key_file": optional_path(key),
            "heartbeat_seconds": heartbeat_seconds,
            "heartbeat_tolerance": heartbeat_tolerance,
        }
        self._handle: _core.Handle | None
        self._handle, self.address, self.token = _core.service_start(options)

    def stop(self) -> None:
        self._handle = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()


class Coordination:
    """One process of a job. Making it blocks until every process has joined.

    Process 0 runs the service at `address`, with the heartbeats given here, unless `runs_service`
    is false. A `with` block ends in `shut_down`, or tells the others of its exception.
    """

    def __init__(
        self,
        address: str,
        process_id: int,
        process_count: int,
        *,
        token: str | None = None,
        certificate: Path | None = None,
        connect_seconds: float | None = None,
        shutdown_seconds: float | None = None,
        runs_service: bool = True,
        heartbeat_seconds: float | None = None,
        heartbeat_tolerance: int | None = None,
    ) -> None:
        options = {
            "address": address,
            "process_id": process_id,
            "process_count": process_count,
            "token": token,
            "certificate_file": optional_path(certificate),
            "connect_seconds": connect_seconds,
            "shutdown_seconds": shutdown_seconds,
        }
        service = {
            "heartbeat_seconds": heartbeat_seconds,
            "heartbeat_tolerance": heartbeat_tolerance,
        }
        self.process_id = process_id
        self.process_count = process_count
        self._connection: _core.Handle | None = interruptibly(
            _core.coordination_connect, options, service if runs_service else None
        )

    @property
    def _handle(self) -> _core.Handle:
        if self._connection is None:
            raise FailedPreconditionError("this process has left its job")
        return self._connection

    @property
    def lost_process(self) -> int | None:
        """The first process that was lost, whose error every wait now raises."""
        return present(_core.coordination_lost_process(self._handle))

    def check(self) -> None:
        """Raises that error, if there is one."""
        _core.coordination_check(self._handle)

    def report(self, error: BaseException) -> None:
        """Has every process count this one as lost, for this reason."""
        code = (error if isinstance(error, Error) else Error).code
        _core.coordination_report(self._handle, code, f"{type(error).__name__}: {error}")

    def barrier(self, name: str, timeout: float, processes: Iterable[int] | None = None) -> None:
        """Waits for the given processes, or all. A time-out names those that did not come."""
        meeting = {"name": name, "seconds": timeout, "process_ids": list(processes or ())}
        interruptibly(_core.coordination_barrier, self._handle, meeting)

    def set(self, key: str, value: bytes | str, *, overwrite: bool = False) -> None:
        _core.store_set(self._handle, key, value, overwrite)

    def get(self, key: str, timeout: float = 0) -> bytes:
        """Waits for the key to be set. Without a `timeout`, an absent key is NotFoundError."""
        return interruptibly(_core.store_get, self._handle, key, timeout)

    def delete(self, key: str) -> None:
        """A key that ends in "/" stands for all that begin with it."""
        _core.store_delete(self._handle, key)

    def entries(self, prefix: str = "") -> dict[str, bytes]:
        return _core.store_list(self._handle, prefix)

    def shut_down(self) -> None:
        """Waits for every process to call it, and leaves the job."""
        handle, self._connection = self._handle, None
        interruptibly(_core.coordination_shut_down, handle)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if self._connection is None:
            return
        if error is None:
            self.shut_down()
            return
        if self.lost_process is None:
            self.report(error)
        self._connection = None
