"""meshrun.callback as a primitive of JAX. Effects have no public API, so this uses private names.

An export gets the custom call @meshrun.callback. Any other lowering gets one of JAX's own
callbacks, so that the same function runs under jax.jit too.
"""

from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.extend import source_info_util
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from meshrun import _callbacks
from meshrun._errors import ArgumentError, InvalidArgumentError

TARGET = "meshrun.callback"
NAME_ATTRIBUTE = "callback"

effects: Any = import_module("jax._src.effects")
host: Any = import_module("jax._src.callback")
import_module("jax._src.export._export")._CUSTOM_CALL_TARGETS_GUARANTEED_STABLE.add(TARGET)

# An op's source line is then the user's.
source_info_util.register_exclusion(__file__)
source_info_util.register_exclusion(str(Path(__file__).with_name("_traced_callback.py")))


class HostEffect(effects.Effect):  # type: ignore[misc]
    """An export needs all instances to be equal."""

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self)

    def __hash__(self) -> int:
        return hash(type(self))


class UnorderedEffect(HostEffect):
    pass


class OrderedEffect(HostEffect):
    pass


EFFECTS = {"unordered": UnorderedEffect(), "ordered": OrderedEffect(), "pure": None}
for kind in UnorderedEffect, OrderedEffect:
    effects.lowerable_effects.add_type(kind)
    effects.control_flow_allowed_effects.add_type(kind)
    effects.custom_derivatives_allowed_effects.add_type(kind)
    effects.remat_allowed_effects.add_type(kind)
effects.ordered_effects.add_type(OrderedEffect)
effects.shardable_ordered_effects.add_type(OrderedEffect)

primitive = Primitive("meshrun_callback")
primitive.multiple_results = True


def freeze(value: Any) -> Any:
    """JAX hashes a primitive's parameters."""
    if isinstance(value, dict):
        return dict, tuple((name, freeze(entry)) for name, entry in sorted(value.items()))
    if isinstance(value, str):
        return str, value
    array = np.asarray(value)
    if array.ndim > 1 or array.dtype.kind not in "biuf":
        raise ArgumentError(
            f"an attribute is a number, a string, a vector or a dict, not {value!r}"
        )
    return np.ndarray, (array.dtype, array.shape, array.tobytes())


def thaw(frozen: Any, keeps_types: bool) -> Any:
    kind, value = frozen
    if kind is dict:
        return {name: thaw(entry, keeps_types) for name, entry in value}
    if kind is str:
        return value
    array = np.frombuffer(value[2], value[0]).reshape(value[1])
    return array if array.ndim else array[()] if keeps_types else array.item()


def bind(name: str, results: Any, arguments: Any, effect: str, attributes: dict[str, Any]) -> Any:
    if effect not in EFFECTS:
        raise InvalidArgumentError(f"the effect {effect!r} is none of {tuple(EFFECTS)}")
    if NAME_ATTRIBUTE in attributes:
        raise ArgumentError(f"the attribute '{NAME_ATTRIBUTE}' is taken for the function's name")
    leaves, tree = jax.tree.flatten(results)
    types = tuple((jax.dtypes.canonicalize_dtype(leaf.dtype), tuple(leaf.shape)) for leaf in leaves)
    outputs = primitive.bind(
        *jax.tree.leaves(arguments),
        name=name,
        types=types,
        effect=effect,
        attributes=freeze(attributes),
    )
    if axes := jax.sharding.get_abstract_mesh().manual_axes:  # Each device has its own results.
        outputs = jax.lax.pcast(outputs, axes, to="varying")
    return jax.tree.unflatten(tree, outputs)


def call_on_host(arguments: Sequence[Any], name: str, types: Any, attributes: Any) -> list[Any]:
    arrays = [np.array(argument) for argument in arguments]
    return _callbacks.call(name, arrays, types, thaw(attributes, False))


def run(*arguments: Any, name: str, types: Any, effect: str, attributes: Any) -> list[Any]:
    arrays = [jax.numpy.asarray(argument) for argument in arguments]
    return [jax.numpy.asarray(result) for result in call_on_host(arrays, name, types, attributes)]


def describe(*arguments: Any, types: Any, effect: str, **_: Any) -> Any:
    avals = [jax.core.ShapedArray(shape, dtype) for dtype, shape in types]
    return avals, {EFFECTS[effect]} - {None}


def emit_custom_call(
    context: Any, token: Any, operands: Any, config: dict[str, Any], has_effect: bool
) -> Any:
    fields = {key: mlir.ir_attribute(value) for key, value in config.items()}
    rule = jax.ffi.build_ffi_lowering_function(
        TARGET, has_side_effect=has_effect, backend_config=fields
    )
    if token is None:
        return rule(context, *operands).results, None
    abstract = import_module("jax._src.core").abstract_token
    context = context.replace(
        avals_in=[abstract, *context.avals_in], avals_out=[abstract, *context.avals_out]
    )
    token, *results = rule(context, token, *operands).results
    return results, token


def lower(context: Any, *operands: Any, name: str, types: Any, effect: str, attributes: Any) -> Any:
    module = context.module_context
    token = context.tokens_in.get(EFFECTS[effect]) if effect == "ordered" else None
    # It refuses a shard_map that leaves some axes automatic.
    sharding = host._callback_op_sharding(module.axis_context, None, context.avals_out)
    if module.lowering_parameters.for_export:
        config = {**thaw(attributes, True), NAME_ATTRIBUTE: name}
        results, token = emit_custom_call(context, token, operands, config, effect != "pure")
    else:
        results, token, _ = host.emit_python_callback(
            context,
            lambda *arguments: tuple(call_on_host(arguments, name, types, attributes)),
            token,
            list(operands),
            context.avals_in,
            context.avals_out,
            has_side_effect=effect != "pure",
            returns_token=effect != "pure",
            sharding=sharding,
        )
    if effect == "ordered":
        tokens = type(context.tokens_in)({EFFECTS[effect]: token})
        context.set_tokens_out(context.tokens_in.update_tokens(tokens))
    return results


def differentiate(primals: Any, tangents: Any, **parameters: Any) -> Any:
    if parameters["types"]:
        raise InvalidArgumentError(
            f"the callback '{parameters['name']}' has results and no derivative; wrap it in "
            "jax.custom_jvp, or its arguments in jax.lax.stop_gradient"
        )
    return primitive.bind(*primals, **parameters), []


def batch(arguments: Any, axes: Any, **parameters: Any) -> Any:
    """One call for each element, in order."""
    pairs = list(zip(arguments, axes, strict=True))
    mapped = [None if axis is None else jax.numpy.moveaxis(value, axis, 0) for value, axis in pairs]

    def call_once(items: Any) -> Any:
        chosen = (a if item is None else item for a, item in zip(arguments, items, strict=True))
        return primitive.bind(*chosen, **parameters)

    results = jax.lax.map(call_once, mapped)
    return results, [0] * len(results)


primitive.def_impl(run)
primitive.def_effectful_abstract_eval(describe)
mlir.register_lowering(primitive, lower, cacheable=False)
ad.primitive_jvps[primitive] = differentiate
batching.primitive_batchers[primitive] = batch
