"""The library's element types as NumPy's dtypes."""

import contextlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from meshrun._errors import ArgumentError, UnimplementedError

with contextlib.suppress(ImportError):
    import ml_dtypes  # noqa: F401  It teaches NumPy the names of the narrow types.

DType = np.dtype[Any]

# In the order of mr_element_type, from 1.
NAMES = (
    *("bool", "int2", "int4", "int8", "int16", "int32", "int64"),
    *("uint2", "uint4", "uint8", "uint16", "uint32", "uint64"),
    *("float16", "bfloat16", "float32", "float64", "complex64", "complex128"),
    *("float4_e2m1fn", "float6_e2m3fn", "float6_e3m2fn", "float8_e3m4", "float8_e4m3"),
    *("float8_e4m3fn", "float8_e4m3fnuz", "float8_e4m3b11fnuz", "float8_e5m2", "float8_e5m2fnuz"),
    *("float8_e8m0fnu", "token"),
)
DTYPES: dict[int, DType] = {
    element: np.dtype(name) for element, name in enumerate(NAMES, 1) if name in np.sctypeDict
}
ELEMENTS = {dtype: element for element, dtype in DTYPES.items()}


def dtype_of(element: int) -> DType:
    if element not in DTYPES:
        name = NAMES[element - 1]
        cure = "" if name == "token" else "; install ml_dtypes"
        raise UnimplementedError(f"NumPy has no type {name}{cure}")
    return DTYPES[element]


def element_of(dtype: DTypeLike) -> int:
    if np.dtype(dtype) not in ELEMENTS:
        raise ArgumentError(f"meshrun has no arrays of type {np.dtype(dtype)}")
    return ELEMENTS[np.dtype(dtype)]


def spell_type(name: object, shape: Sequence[object]) -> str:
    return f"{name}[{','.join(map(str, shape))}]"
