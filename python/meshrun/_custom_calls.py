"""Native functions that programs call."""

import ctypes
import sys
from collections.abc import Mapping
from typing import Any, Literal

from meshrun import _callbacks, _core
from meshrun._client import Path
from meshrun._errors import ArgumentError, InvalidArgumentError
from meshrun._program import encode_path

CONVENTIONS = ("plain", "legacy", "ffi")
STAGES = ("instantiate", "prepare", "initialize", "execute")
# meshrun has its own of jaxlib's kernels, and XLA's handlers need XLA's insides.
XLA_PREFIXES = ("lapack_", "cpu_csr_", "cpu_digamma_", "cpu_lgamma_", "xla_", "__")

# Loaded executables may call these at any time.
_kept: list[Any] = []
_adopted: set[tuple[str, str]] = set()


def to_address(function: Any) -> Any:
    if function is None or isinstance(function, _core.Handle):
        return function
    if isinstance(function, ctypes._CFuncPtr):  # type: ignore[attr-defined]
        return ctypes.cast(function, ctypes.c_void_p).value
    raise ArgumentError(
        f"expected a capsule or a ctypes function, not a {type(function).__name__}; "
        "meshrun.register_callback takes Python functions"
    )


def list_stages(target: Any) -> tuple[Any, ...]:
    stages = target if isinstance(target, Mapping) else {"execute": target}
    if "execute" not in stages:
        raise ArgumentError("a handler with stages needs the stage 'execute'")
    return tuple(to_address(stages.get(stage)) for stage in STAGES)


def register_custom_call(
    name: str,
    target: Any,
    *,
    platform: str = "cpu",
    convention: Literal["plain", "legacy", "ffi"] = "ffi",
) -> None:
    """Registers a capsule or a ctypes function, or a dict of them by stage. None removes it."""
    if convention not in CONVENTIONS:
        raise InvalidArgumentError(f"the convention {convention!r} is none of {CONVENTIONS}")
    _core.register_custom_call(name, platform, CONVENTIONS.index(convention), list_stages(target))
    _kept.append(target)
    _adopted.discard((name, platform))
    if platform == "cpu":
        _callbacks.functions.pop(name, None)


def register_ffi_type(name: str, registration: Mapping[str, Any]) -> None:
    """As jax.ffi.register_ffi_type: the capsules "type_id" and "type_info" of a handler's state."""
    _core.register_ffi_type(name, registration["type_id"], registration.get("type_info"))


def load_library(path: Path, symbols: Mapping[str, str] | None = None) -> None:
    """Opens a library of custom calls. `symbols` maps targets to symbols of other names."""
    _core.load_library(encode_path(path), None, None)
    for name, symbol in (symbols or {}).items():
        _core.load_library(encode_path(path), symbol, name)


def set_llvm_option(option: str) -> None:
    """Passes one of LLVM's own options, for the rest of the process."""
    _core.set_llvm_option(option)


def list_jax_targets() -> dict[str, tuple[Any, bool]]:
    """Each with whether it is typed. Until JAX has a CPU client, they wait in its private lists."""
    client: Any = sys.modules.get("jaxlib.xla_client")
    if not hasattr(client, "custom_call_targets"):
        return {}
    known = client.custom_call_targets("Host")
    targets = {name: (target, isinstance(target, Mapping)) for name, target in known.items()}
    for name, target, version, *_ in getattr(client, "_custom_callback", {}).get("Host", ()):
        targets[name] = target, version == 1
    for name, registration in getattr(client, "_custom_type_id", {}).get("Host", ()):
        register_ffi_type(name, registration)
    return targets


def adopt_jax_targets() -> None:
    """What jax.ffi.register_ffi_target was given serves here too, unless the name is taken."""
    for name, (target, is_typed) in list_jax_targets().items():
        is_free = (name, "cpu") in _adopted or not _core.has_custom_call(name, "cpu")
        if is_free and name not in _callbacks.functions and not name.startswith(XLA_PREFIXES):
            convention = CONVENTIONS.index("ffi" if is_typed else "legacy")
            _core.register_custom_call(name, "cpu", convention, list_stages(target))
            _adopted.add((name, "cpu"))
