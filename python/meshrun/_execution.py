"""The options of a call, and a call that is made device by device."""

from collections.abc import Sequence
from typing import Any, TypedDict

from meshrun import _core
from meshrun._array import Array
from meshrun._client import Client, Device, Stream
from meshrun._events import Cancellation, Event


class ExecuteOptions(TypedDict, total=False):
    """As mr_execute_options in include/meshrun/execute.h."""

    device: Device | None  # For a portable executable.
    stream: Stream | None
    after: Event | None
    keep: bool | Sequence[int]  # The arguments that stay valid although the program donates them.
    cancellation: Cancellation | None
    timeout: float | None
    label: str | None  # Starts the message of an error.
    launch_id: int | None


def encode_execute_options(options: ExecuteOptions) -> dict[str, Any]:
    if (after := options.get("after")) and (stream := options.get("stream")):
        after._held_up.add(stream)
    encoded: dict[str, Any] = {k: getattr(v, "_handle", v) for k, v in options.items()}
    keep = encoded.pop("keep", False)
    encoded["keeps_all_arguments" if isinstance(keep, bool) else "kept_arguments"] = keep
    encoded["timeout_seconds"] = encoded.pop("timeout", None)
    return encoded


class Execution:
    """One call over all of an executable's devices. Its errors come through its events."""

    def __init__(self, client: Client, result_count: int, _handle: _core.Handle) -> None:
        launch_id, event, device_events = _core.execution_describe(_handle)
        self._handle = _handle
        self._client = client
        self._results_left = result_count
        self.launch_id = launch_id
        self.event = Event(event)
        self.device_events = tuple(map(Event, device_events))

    def take_results(self, count: int | None = None) -> list[tuple[Array, ...]]:
        """For each addressable device, its next `count` results, or all that are left."""
        count = self._results_left if count is None else count
        device_count = len(self.device_events)
        flat = _core.execution_take(self._client, self._handle, count, device_count)
        self._results_left -= count
        return [tuple(flat[i * count : (i + 1) * count]) for i in range(device_count)]
