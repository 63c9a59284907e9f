"""Programs before they are compiled."""

import os
import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from meshrun import _core
from meshrun._client import Client, Path, default_client
from meshrun._errors import ArgumentError, InvalidArgumentError
from meshrun._pipeline import Fragment, Listing, PipelineLike, read_listing, to_pipeline
from meshrun._records import Cost, Signature, read_signature

Bytes = bytes | bytearray | memoryview
PHASES = ("import", "optimize", "partition", "lower")
VERDICTS = ("passed", "passed by second rule", "skipped", "failed", "malformed")


def is_program_text(text: str) -> bool:
    return "\n" in text or bool(re.search(r"\b(module|func\.func)\b.*[{(]", text))


def encode_path(path: Path) -> bytes:
    encoded = os.fsencode(path)
    if b"\0" in encoded:
        raise InvalidArgumentError(f"the path {path!r} has a null byte")
    return encoded


class Program:
    """A verified StableHLO program.

    The source is a path, StableHLO text, the bytes of any file that the `meshrun` command reads,
    or a `jax.export.Exported` or `jax.stages.Lowered`.
    """

    def __init__(
        self,
        source: Any,
        *,
        name: str | None = None,
        entry: str | None = None,
        platform: str | None = None,
    ) -> None:
        if hasattr(source, "mlir_module_serialized"):
            source = source.serialize()
        elif hasattr(source, "as_text"):
            source = source.as_text(debug_info=True)
        if isinstance(source, str) and is_program_text(source):
            source = source.encode()
        is_path = isinstance(source, str | os.PathLike)
        if not is_path and not isinstance(source, Bytes):
            raise ArgumentError(f"a {type(source).__name__} is not a program")
        data = encode_path(source) if is_path else source
        self._handle = _core.program_read(data, is_path, name, entry, platform)

    @classmethod
    def _wrap(cls, handle: _core.Handle) -> "Program":
        program = cls.__new__(cls)
        program._handle = handle
        return program

    @cached_property
    def signature(self) -> Signature:
        return read_signature(_core.program_signature(self._handle))

    @cached_property
    def cost(self) -> Cost:
        return Cost(**_core.program_cost(self._handle))

    def text(self, *, locations: bool = False) -> str:
        return _core.program_print(self._handle, locations).decode(errors="replace")

    def save(self, path: Path, *, locations: bool = False) -> None:
        """Writes it as text."""
        _core.program_save(self._handle, locations, encode_path(path))

    def run_passes(self, *names: str) -> "Program":
        """`meshrun.passes()` lists them."""
        return self._wrap(_core.program_run_passes(self._handle, ",".join(names)))

    def cut(
        self,
        pipeline: PipelineLike | None = None,
        until: Literal["import", "optimize", "partition", "lower"] = "partition",
    ) -> "Program":
        """Takes it through the phases of a pipeline, from where it stands up to `until`."""
        if until not in PHASES:
            raise InvalidArgumentError(f"the phase {until!r} is none of {PHASES}")
        config = to_pipeline(pipeline)
        handle = config._handle if config else None
        return self._wrap(_core.pipeline_run_phase(self._handle, handle, PHASES.index(until)))

    def listing(self) -> Listing:
        """The fragments, inputs and outputs of a program that `cut` made."""
        return read_listing(_core.pipeline_list(self._handle))

    def fragments(self) -> list[Fragment]:
        """Rules name fragments as they are after the import."""
        return self.listing().fragments

    def __str__(self) -> str:
        return self.text()


def passes() -> dict[str, str]:
    """The compiler's passes, and what each does."""
    return _core.list_passes()


@dataclass(frozen=True)
class Verdict:
    name: str
    outcome: str
    detail: str | None

    @property
    def passed(self) -> bool:
        return self.outcome.startswith("passed")


def check(path: Path, *, client: Client | None = None, timeout: float = 0) -> list[Verdict]:
    """Runs each case of a self-checking StableHLO file."""
    cases = _core.check_file((client or default_client())._handle, encode_path(path), timeout)
    return [Verdict(name, VERDICTS[verdict], detail) for name, verdict, detail in cases]
