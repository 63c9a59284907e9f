"""Compiling and loading executables."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict, Unpack

from meshrun import _core
from meshrun._client import Client, Path, Settings, default_client
from meshrun._custom_calls import adopt_jax_targets
from meshrun._errors import ArgumentError, InvalidArgumentError, find_caller
from meshrun._executable import Executable, describe_types
from meshrun._pipeline import Fragment, PipelineLike, encode_scope, to_pipeline
from meshrun._program import Bytes, Program, encode_path

PARTITIONERS = ("shardy", "gspmd")


class CompileOptions(TypedDict, total=False):
    """As mr_compile_options in include/meshrun/compile.h."""

    device_ids: Sequence[int] | None
    replica_count: int
    partition_count: int
    partitioner: Literal["shardy", "gspmd"]
    propagate_to_arguments: Sequence[bool]
    propagate_to_results: Sequence[bool]
    donated_arguments: Sequence[int]
    is_portable: bool
    skips_cache: bool
    shapes: str | dict[str, int]
    argument_types: Sequence[Any]
    cuda_directory: Path
    overrides: Settings
    dump_directory: Path
    origin: str
    pipeline: PipelineLike | None
    scoped_overrides: Mapping[str | Fragment, Settings]  # For a mesh by its name, or a fragment.
    bindings: Mapping[str, Executable]  # What the calls of a function run.
    llvm_ir: Sequence[Path | Bytes]


def encode_options(options: CompileOptions) -> dict[str, Any]:
    encoded: dict[str, Any] = {"origin": find_caller(), **options}
    partitioner = options.get("partitioner", "shardy")
    if partitioner not in PARTITIONERS:
        raise InvalidArgumentError(f"the partitioner {partitioner!r} is none of {PARTITIONERS}")
    encoded["partitioner"] = PARTITIONERS.index(partitioner)
    encoded["overrides"] = options.get("overrides", {}).items()
    scopes = options.get("scoped_overrides", {}).items()
    encoded["scoped_overrides"] = [encode_scope(*scope) for scope in scopes]
    bindings = options.get("bindings", {}).items()
    encoded["bindings"] = [{"function": name, "executable": to._handle} for name, to in bindings]
    encoded["argument_types"] = describe_types(options.get("argument_types", ()))
    if isinstance(shapes := options.get("shapes"), dict):
        encoded["shapes"] = ",".join(f"{name}={size}" for name, size in shapes.items())
    return {k: os.fspath(v) if isinstance(v, os.PathLike) else v for k, v in encoded.items()}


def read_llvm_module(source: Path | Bytes) -> tuple[str, bytes]:
    """From a path, the text of a module, or the bytes of either kind of file."""
    if isinstance(source, str) and "\n" in source:
        source = source.encode()
    if isinstance(source, Bytes):
        return "", bytes(source)
    with open(source, "rb") as file:
        return os.path.basename(source), file.read()


def compile(
    program: Program | Path | Bytes | Any,
    *,
    client: Client | None = None,
    **options: Unpack[CompileOptions],
) -> Executable:
    """Compiles a Program, or anything that one can be made from."""
    if not isinstance(program, Program):
        program = Program(program)
    pipeline = to_pipeline(options.pop("pipeline", None))
    if not client:
        replicas = options.get("replica_count") or program.signature.replica_count
        partitions = options.get("partition_count") or program.signature.partition_count
        config = pipeline._handle if pipeline else None
        needed = _core.pipeline_count_devices(program._handle, config) or replicas * partitions
        client = default_client(max([needed, *(i + 1 for i in options.get("device_ids") or ())]))
    sources = options.pop("llvm_ir", ())
    if isinstance(sources, str | os.PathLike | Bytes):
        raise ArgumentError("llvm_ir takes a list of modules")
    modules = tuple(map(read_llvm_module, sources))
    adopt_jax_targets()
    encoded = {**encode_options(options), "pipeline": pipeline._handle if pipeline else None}
    return Executable(client, _core.compile(client._handle, program._handle, encoded, modules))


def load(
    source: Executable | Path | Bytes,
    *,
    client: Client | None = None,
    device_ids: Sequence[int] | None = None,
) -> Executable:
    """Loads a saved executable, or another client's. Its native code must be trusted."""
    options = {"device_ids": device_ids}
    if isinstance(source, Executable):
        handle = source._handle
    elif isinstance(source, str | os.PathLike):
        handle = _core.load(None, encode_path(source), True, {})
    else:
        handle = _core.load(None, source, False, {})
    if not client:
        facts = _core.executable_describe(handle)
        needed = device_ids or facts["options"]["device_ids"] or range(facts["device_count"])
        client = default_client(max(needed) + 1)
    adopt_jax_targets()
    return Executable(client, _core.load(client._handle, handle, False, options))


def format_version(data: Bytes) -> int | None:
    """That of a saved executable, from its first 64 bytes. None if they are not of one."""
    return _core.executable_format_version(data) or None
