"""Profiles of this process, and of others through their profile servers."""

import os
import pathlib
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Self, TypedDict, Unpack

from meshrun import _core
from meshrun._client import Client, Path, default_client
from meshrun._errors import FailedPreconditionError, InvalidArgumentError
from meshrun._program import encode_path

TraceLevel = Literal["off", "brief", "full"]
TRACE_LEVELS = {"off": 1, "brief": 2, "full": 3}
FORMATS = {"xspace": 0, "perfetto": 1, "html": 2}


class ProfileOptions(TypedDict, total=False):
    host_level: TraceLevel
    device_level: TraceLevel
    event_limit: int


@dataclass(frozen=True, slots=True)
class ProfileEvent:
    """Times are in nanoseconds since the profile started."""

    name: str
    category: str
    place: str
    track: str
    source: str
    scope: str
    depth: int
    start: int
    duration: int
    bytes: int


@dataclass(frozen=True, slots=True)
class ProfileLine:
    """All that the CPU devices did for one line of source. The duration is in nanoseconds."""

    source: str
    count: int
    duration: int
    flops: float
    bytes: float


def choose(what: str, choices: dict[str, int], name: Any) -> int:
    if name not in choices:
        raise InvalidArgumentError(f"{what} is one of {', '.join(choices)}, not {name!r}")
    return choices[name]


def encode_options(options: ProfileOptions) -> dict[str, Any]:
    if unknown := options.keys() - ProfileOptions.__optional_keys__:
        raise TypeError(f"a profile has no option '{min(unknown)}'")
    return {
        name: value if name == "event_limit" else choose(name, TRACE_LEVELS, value)
        for name, value in options.items()
    }


def optional_path(path: Path | None) -> str | None:
    return None if path is None else os.fspath(path)


class Profile:
    """Where the time and the memory of a process went. It can be read once it has stopped."""

    def __init__(self, _handle: _core.Handle, _is_recording: bool = False) -> None:
        self._handle = _handle
        self._is_recording = _is_recording
        self._stopping = threading.Lock()
        self._destination: Path | None = None
        self.path: pathlib.Path | None = None  # Of the file that was last saved.

    def stop(self) -> None:
        """Saves it too, if `meshrun.profile` was given a path."""
        with self._stopping:
            if not self._is_recording:
                return
            try:
                _core.profile_stop(self._handle)
            finally:
                self._is_recording = False
        if self._destination is not None:
            self.save(self._destination)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    @property
    def _stopped(self) -> _core.Handle:
        if self._is_recording:
            raise FailedPreconditionError("the profile is still recording; stop it first")
        return self._handle

    @cached_property
    def events(self) -> list[ProfileEvent]:
        """In the order of their starts."""
        return [ProfileEvent(**record) for record in _core.profile_events(self._stopped)]

    @cached_property
    def lines(self) -> list[ProfileLine]:
        """The costliest first."""
        return [ProfileLine(**record) for record in _core.profile_lines(self._stopped)]

    @property
    def warnings(self) -> list[str]:
        """What it lacks, such as the events past its limit."""
        return _core.profile_warnings(self._stopped)

    def serialize(self, format: Literal["xspace", "perfetto", "html"] = "xspace") -> bytes:
        return _core.profile_serialize(self._stopped, choose("the format", FORMATS, format))

    def save(self, path: Path) -> pathlib.Path:
        """Writes .html, .json for Perfetto, .xplane.pb, or into a folder for TensorBoard."""
        self.path = pathlib.Path(os.fsdecode(_core.profile_save(self._stopped, encode_path(path))))
        return self.path

    def gather(self, client: Client | None = None) -> "Profile":
        """The profiles of all the client's ranks, on one clock. Every rank must call it."""
        return Profile(_core.profile_gather(self._stopped, (client or default_client())._handle))


def profile(path: Path | None = None, **options: Unpack[ProfileOptions]) -> Profile:
    """Records the whole process, until `stop` or the end of a `with` block."""
    if path is not None:
        _core.profile_check_path(encode_path(path))
    recording = Profile(_core.profile_start(encode_options(options)), _is_recording=True)
    recording._destination = path
    return recording


def load_profile(path: Path) -> Profile:
    """Reads an .xplane.pb, of meshrun's or of JAX's."""
    return Profile(_core.profile_open(encode_path(path)))


@contextmanager
def activity(name: str) -> Iterator[None]:
    """Shows a `with` block, or each call of a function that it decorates, in the profile."""
    start = _core.activity_begin()
    try:
        yield
    finally:
        if start:
            _core.activity_end(name.encode(errors="replace").replace(b"\0", b"?"), start)


class ProfileServer:
    """Lets `meshrun profile ADDRESS` record this process, until it is stopped or dropped.

    By default it listens on a free port of loopback, and its token is $MESHRUN_TOKEN or random.
    """

    def __init__(
        self,
        address: str | None = None,
        *,
        token: str | None = None,
        certificate_file: Path | None = None,
        key_file: Path | None = None,
    ) -> None:
        files = optional_path(certificate_file), optional_path(key_file)
        self._handle: _core.Handle | None
        self._handle, self.address, self.token = _core.profile_server_start(address, token, *files)

    def stop(self) -> None:
        self._handle = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()


def capture_profile(
    address: str,
    seconds: float = 1,
    *,
    token: str | None = None,
    certificate_file: Path | None = None,
    **options: Unpack[ProfileOptions],
) -> Profile:
    """Has the process whose profile server is at `address` record, and waits for it."""
    certificate = optional_path(certificate_file)
    return Profile(
        _core.profile_capture(address, seconds, token, certificate, encode_options(options))
    )
