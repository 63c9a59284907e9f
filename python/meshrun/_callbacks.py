"""Python functions that programs call."""

import atexit
import traceback
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, overload

import numpy as np
from numpy.typing import NDArray

from meshrun import _core, _errors
from meshrun._elements import dtype_of, spell_type
from meshrun._errors import ArgumentError, NotFoundError

Function = TypeVar("Function", bound=Callable[..., Any])
Type = tuple[int, tuple[int, ...]]

functions: dict[str, Callable[..., Any]] = {}


def read_array(type: Type, data: bytearray) -> NDArray[Any]:
    return np.frombuffer(data, dtype_of(type[0])).reshape(type[1])


def read_attribute(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: read_attribute(entry) for name, entry in value.items()}
    if isinstance(value, bytes):
        return value.decode(errors="surrogateescape")
    array = read_array(*value)
    return array if array.ndim else array.item()


def list_leaves(tree: Any) -> list[Any]:
    """In JAX's order, without needing JAX."""
    if isinstance(tree, dict):
        tree = [tree[key] for key in sorted(tree)]
    if isinstance(tree, tuple | list):
        return [leaf for branch in tree for leaf in list_leaves(branch)]
    return [] if tree is None else [tree]


def convert_result(index: int, value: Any, dtype: Any, shape: tuple[int, ...]) -> NDArray[Any]:
    """A float may be of another width, as NumPy's arithmetic often leaves it."""
    array = np.asarray(value)
    is_inexact = "float" in dtype.name and "float" in array.dtype.name
    if array.shape != shape or not (is_inexact or np.can_cast(array.dtype, dtype, "same_kind")):
        expected, found = spell_type(dtype, shape), spell_type(array.dtype, array.shape)
        raise TypeError(f"result {index} must be {expected}, not {found}")
    converted = np.asarray(array, dtype, order="C")
    if dtype.kind in "iu" and not np.array_equal(converted, array):
        raise OverflowError(f"result {index} does not fit {dtype}")
    return converted


def call(
    name: str, arguments: Sequence[Any], types: Sequence[Any], attributes: dict[str, Any]
) -> list[NDArray[Any]]:
    """Gives an array for each of `types`, which are pairs of a dtype and a shape."""
    if name not in functions:
        raise NotFoundError(f"no Python function is registered as '{name}'")
    returned = functions[name](*arguments, **attributes)
    leaves = list_leaves(returned) if types else []
    if len(leaves) != len(types):
        raise TypeError(f"expected {len(types)} results, got {len(leaves)}")
    return [convert_result(index, leaves[index], *type) for index, type in enumerate(types)]


def dispatch(
    name: str, arguments: list[tuple[Type, bytearray]], results: list[Type], attributes: Any
) -> list[NDArray[np.uint8]] | bytes:
    """What the library calls, on any thread. An exception becomes its text."""
    try:
        arrays = [read_array(*argument) for argument in arguments]
        types = [(dtype_of(element), shape) for element, shape in results]
        returned = call(name, arrays, types, read_attribute(attributes))
        return [array.reshape(-1).view(np.uint8) for array in returned]
    except (Exception, SystemExit) as error:
        text = traceback.format_exception_only(error)[0].strip().encode(errors="replace")
        _errors.causes.append((text, error))
        return text


@overload
def register_callback(name: str) -> Callable[[Function], Function]: ...
@overload
def register_callback(name: str, function: Function) -> Function: ...
def register_callback(name: str, function: Function | None = None) -> Any:
    """Has `function` serve the callbacks and custom calls of this name. It is a decorator too.

    It gets NumPy arrays, and the attributes as keywords, and may be called from any thread.
    """
    if function is None:
        return lambda decorated: register_callback(name, decorated)
    if not callable(function):
        raise ArgumentError(f"a {type(function).__name__} cannot be called")
    _core.register_callback(name, dispatch)
    functions[name] = function
    return function


atexit.register(_core.close_callbacks)
