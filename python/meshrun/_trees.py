"""JAX's pytrees and leaves, for meshrun.jit. Importing this imports JAX."""

import contextlib
from typing import Any

import jax
import numpy as np

from meshrun import _core
from meshrun._array import Array, to_dense
from meshrun._elements import ELEMENTS
from meshrun._errors import ArgumentError
from meshrun._sharding import Sharding


def is_key(value: Any) -> bool:
    return bool(jax.numpy.issubdtype(getattr(value, "dtype", bool), jax.dtypes.prng_key))


def convert_leaf(value: Any) -> tuple[Any, object] | None:
    """For a leaf that the fast path does not know, an array and the rest of its signature."""
    if isinstance(value, jax.core.Tracer | np.ma.MaskedArray):
        return None
    if isinstance(value, jax.Array):
        signature = jax.typeof(value), value.sharding
        return jax.random.key_data(value) if is_key(value) else value, signature
    if isinstance(value, np.ndarray | np.generic | int | float | complex):
        array = to_dense(value)
        return (array, type(value)) if array.dtype in ELEMENTS else None
    return None


def public_settings() -> Any:
    names = ("enable_x64", "default_matmul_precision", "numpy_dtype_promotion", "default_prng_impl")
    return *(getattr(jax.config, f"jax_{name}") for name in names), jax.sharding.get_abstract_mesh()


try:
    # All that jax.jit's own cache goes by, and faster than asking for a few settings.
    from jax._src.array import ArrayImpl as JaxArray
    from jax._src.config import trace_context
except ImportError:
    trace_context = public_settings
    JaxArray = type(jax.numpy.zeros(()))  # type: ignore[misc,assignment]

# With these, JAX's own functions take a meshrun.Array as they do NumPy's arrays.
with contextlib.suppress(ImportError):
    from jax._src.core import pytype_aval_mappings
    from jax._src.dtypes import canonicalize_value, register_canonicalize_value_handler

    pytype_aval_mappings[Array] = lambda array: jax.typeof(array._to_host_value())
    register_canonicalize_value_handler(Array, lambda a: canonicalize_value(a._to_host_value()))

current_settings = trace_context
_core.set_jax_hooks(
    JaxArray,
    JaxArray.is_deleted,
    jax.tree_util.default_registry.flatten,
    convert_leaf,
    current_settings,
)


def list_leaf_order(tree: Any, start: int = 0) -> list[int]:
    """JAX's index of each leaf, in the order in which the fast path meets them."""
    if type(tree) not in (dict, list, tuple):
        return list(range(start, start + len(jax.tree.leaves(tree))))
    keys = range(len(tree))
    if isinstance(tree, dict):
        keys = jax.tree.leaves({key: index for index, key in enumerate(tree)})  # type: ignore
        tree = list(tree.values())
    children = {}
    for key in keys:
        children[key] = list_leaf_order(tree[key], start)
        start += len(children[key])
    return [index for key in range(len(tree)) for index in children[key]]


def find_sharding(value: Any) -> Sharding | None:
    """That of an array on several devices."""
    sharding = value.placement if isinstance(value, Array) else getattr(value, "sharding", None)
    if isinstance(sharding, jax.sharding.NamedSharding) and sharding.num_devices > 1:
        return Sharding.from_jax(sharding, value.ndim)
    return sharding if isinstance(sharding, Sharding) and len(sharding.device_ids) > 1 else None


def to_jax_sharding(sharding: Sharding, like: Any) -> Any:
    """`like` is a mesh of JAX's whose types of axes to take, if it has the same axes."""
    axes = sharding.mesh.axes
    if any(axis not in axes for dimension in sharding.dimensions for axis in dimension):
        return None  # JAX cannot name a part of an axis.
    if like is None or dict(like.shape) != axes:
        like = jax.sharding.AbstractMesh(tuple(axes.values()), tuple(axes))
    specification = jax.sharding.PartitionSpec(*(axes or None for axes in sharding.dimensions))
    return jax.sharding.NamedSharding(like, specification)


def describe_leaf(name: str, value: Any, keeps_sharding: bool, mesh: Any) -> jax.ShapeDtypeStruct:
    """What JAX is to trace in the place of a leaf."""
    if isinstance(value, jax.ShapeDtypeStruct):
        return value
    if isinstance(value, Array):
        ours = find_sharding(value) if keeps_sharding else None
        sharding = to_jax_sharding(ours, mesh) if ours else None
        dtype = jax.dtypes.canonicalize_dtype(value.dtype)
        return jax.ShapeDtypeStruct(
            value.shape, dtype, sharding=sharding, weak_type=value.weak_type
        )
    if convert_leaf(value) is None:
        raise ArgumentError(
            f"argument {name}: expected an array or a number, got {describe_stranger(value)}; "
            "if it is a setting, name it in static_argnums or static_argnames"
        )
    try:
        found = jax.typeof(to_dense(value) if isinstance(value, np.ndarray) else value)
    except (OverflowError, TypeError, ValueError) as error:
        raise ArgumentError(f"argument {name}: {error}") from None
    sharding = value.sharding if keeps_sharding and find_sharding(value) else None
    is_weak = getattr(found, "weak_type", False)
    return jax.ShapeDtypeStruct(found.shape, found.dtype, sharding=sharding, weak_type=is_weak)


def describe_stranger(value: Any) -> str:
    if type(value) is np.ndarray:
        return f"an array of {value.dtype}"
    return f"a {type(value).__name__}"


def to_jax_leaf(value: Any) -> Any:
    return value.__jax_array__() if isinstance(value, Array) else value
