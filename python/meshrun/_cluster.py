"""The ranks of an MPI job."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

from meshrun import _core
from meshrun._errors import ArgumentError


def address_of(communicator: Any) -> int:
    if communicator is None:
        return 0
    mpi = sys.modules.get("mpi4py.MPI")
    if not mpi or not isinstance(communicator, mpi.Intracomm):
        raise ArgumentError(f"expected a communicator of mpi4py's, got {communicator!r}")
    return int(mpi._addressof(communicator))


class Cluster:
    """Ranks for clients to span: those of an mpi4py `communicator`, or else all that were started.

    Under `mpirun` a client needs none. Making one is a joint call, as are `barrier` and `leave`,
    which the end of a `with` block calls.
    """

    def __init__(
        self,
        communicator: Any = None,
        *,
        timeout_seconds: float | None = None,
        heartbeat_seconds: float | None = None,
        heartbeat_tolerance: int | None = None,
        host: str | None = None,
    ) -> None:
        options = {
            "timeout_seconds": timeout_seconds,
            "heartbeat_seconds": heartbeat_seconds,
            "heartbeat_tolerance": heartbeat_tolerance,
            "host": host,
        }
        self._adopt(_core.cluster_join(options, address_of(communicator)))

    def _adopt(self, facts: tuple[_core.Handle, int, int]) -> Self:
        self._handle, self.rank, self.rank_count = facts
        return self

    def barrier(self, topic: str | None = None, *, error: object = None) -> None:
        """Raises on every rank if their topics differ, or if any gives an `error`."""
        _core.cluster_agree(self._handle, topic, None if error is None else str(error))

    def check(self) -> None:
        """Raises the error that has ended the joint calls, if any has."""
        _core.cluster_check(self._handle)

    @contextmanager
    def thread_guard(self) -> Iterator[None]:
        """Within the block, joint calls from any other thread are refused."""
        _core.cluster_guard_thread(self._handle, True)
        try:
            yield
        finally:
            _core.cluster_guard_thread(self._handle, False)

    def leave(self) -> None:
        _core.cluster_leave(self._handle)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *details: object) -> None:
        # A rank that has failed does not wait for the others.
        if kind is None:
            self.leave()

    def __repr__(self) -> str:
        return f"Cluster(rank={self.rank}, rank_count={self.rank_count})"


def default_cluster() -> Cluster | None:
    """The launcher's ranks, which the first call joins, or None without a launcher."""
    facts = _core.cluster_default()
    return Cluster.__new__(Cluster)._adopt(facts) if facts else None
