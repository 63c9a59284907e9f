"""Gives the plugin the targets that jax.ffi.register_ffi_target has for the CPU.

jaxlib has no way to do that for a plugin of others, so this calls PJRT's extension by itself.
"""

import ctypes
from collections.abc import Mapping
from typing import Any

CUSTOM_CALL_EXTENSION = 0
STAGES = ("instantiate", "prepare", "initialize", "execute")
# The plugin has its own LAPACK, and XLA's handlers need XLA's insides.
SKIPPED_PREFIXES = ("lapack_", "xla_", "__")


class Api(ctypes.Structure):
    _fields_ = (("size", ctypes.c_size_t), ("extensions", ctypes.c_void_p))


class Request(ctypes.Structure):
    _fields_ = (
        ("size", ctypes.c_size_t),
        ("name", ctypes.c_char_p),
        ("name_size", ctypes.c_size_t),
        ("is_typed", ctypes.c_int),
        ("stages", ctypes.c_void_p * len(STAGES)),
    )


class Extension(ctypes.Structure):
    _fields_ = (
        ("size", ctypes.c_size_t),
        ("kind", ctypes.c_int),
        ("next", ctypes.c_void_p),
        ("register", ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.POINTER(Request))),
    )


def find_extension(library_path: str) -> Extension:
    get_api = ctypes.CFUNCTYPE(ctypes.POINTER(Api))(("GetPjrtApi", ctypes.CDLL(library_path)))
    address = get_api().contents.extensions
    while address and Extension.from_address(address).kind != CUSTOM_CALL_EXTENSION:
        address = Extension.from_address(address).next
    if not address:
        raise KeyError(f"{library_path} takes no custom calls")
    return Extension.from_address(address)


def address_of(capsule: Any) -> Any:
    if capsule is None:
        return None
    get_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)
    get_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    name = get_name(("PyCapsule_GetName", ctypes.pythonapi))(capsule)
    return get_pointer(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, name)


def register(extension: Extension, name: str, target: Any, is_typed: bool) -> None:
    """The target is a capsule, or a dict of them by stage."""
    if name.startswith(SKIPPED_PREFIXES):
        return
    stages = target if isinstance(target, Mapping) else {"execute": target}
    request = Request(ctypes.sizeof(Request), name.encode(), len(name.encode()), is_typed)
    request.stages[:] = [address_of(stages.get(stage)) for stage in STAGES]
    if extension.register(request):
        raise RuntimeError(f"meshrun's plugin refused the custom call '{name}'")
