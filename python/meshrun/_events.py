"""Events and cancellations."""

import math
import threading
from collections.abc import Callable, Generator
from typing import Any, Self

from meshrun import _core
from meshrun._errors import Error


class Event:
    """Work that ends once, well or with an error. It can be awaited under asyncio.

    `Event()` stands for the caller's own work, and the caller must complete it.
    """

    def __init__(self, _handle: _core.Handle | None = None) -> None:
        self._handle = _handle or _core.event_create()
        # Dropping a stream waits for its calls, and so might wait for this event for ever.
        self._held_up: set[object] = set()

    def complete(self, error: BaseException | None = None) -> None:
        """Only the first completion counts."""
        code = 0 if error is None else (error if isinstance(error, Error) else Error).code
        _core.event_complete(self._handle, code, str(error))

    def is_ready(self) -> bool:
        return _core.event_wait(self._handle, 0)

    def wait(self, timeout: float | None = None) -> bool:
        """Says whether the work ended within `timeout` seconds, and raises its error."""
        if not _core.event_wait(self._handle, math.inf if timeout is None else timeout):
            return False
        _core.event_await(self._handle)
        return True

    def add_done_callback(self, callback: Callable[[Self], object]) -> None:
        """Calls at once if the event is ready, and otherwise later, on another thread."""

        def wait_and_call() -> None:
            _core.event_wait(self._handle, math.inf)
            callback(self)

        if self.is_ready():
            callback(self)
        else:
            threading.Thread(target=wait_and_call, daemon=True).start()

    def __await__(self) -> Generator[Any, None, None]:
        import asyncio
        import concurrent.futures

        ended: concurrent.futures.Future[None] = concurrent.futures.Future()
        ended.set_running_or_notify_cancel()  # Cancelling the waiter leaves the work alone.
        self.add_done_callback(lambda _: ended.set_result(None))
        yield from asyncio.wrap_future(ended).__await__()
        self.wait()


class Cancellation:
    """Ends the calls that are given it with CancelledError, even inside an endless loop."""

    def __init__(self) -> None:
        self._handle = _core.cancellation_create()

    def cancel(self) -> None:
        """It holds for later calls too."""
        _core.cancel(self._handle)
