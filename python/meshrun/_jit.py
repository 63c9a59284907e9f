"""meshrun.jit. The calls that hit its cache never come here: see extension/dispatcher.c."""

import functools
import inspect
import os
import re
import threading
import types
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import jax
import numpy as np

from meshrun import _core, _trees
from meshrun._array import Array, has_devices
from meshrun._client import Client, Path, default_client
from meshrun._compile import CompileOptions, compile
from meshrun._errors import ArgumentError, FailedPreconditionError, InvalidArgumentError
from meshrun._executable import Executable
from meshrun._pipeline import Pipeline
from meshrun._program import Program
from meshrun._sharding import jax_device_ids

Arguments = tuple[Any, ...]
Keywords = dict[str, Any]
JAX_PLATFORMS = ("cuda", "rocm", "tpu")


@dataclass(frozen=True)
class Compiled:
    executable: Executable
    rebuild: Callable[[list[Array]], Any] | None
    weak_results: list[bool]


@dataclass(frozen=True)
class Call:
    """The arguments that are not static, flattened by JAX."""

    static: dict[int | str, Any]
    dynamic: dict[int | str, Any]  # By position or keyword.
    names: list[str]
    leaves: list[Any]
    structure: Any


class CapturedTracerError(ArgumentError):
    """The function closes over a value that JAX is tracing."""


def to_tuple(value: Any) -> tuple[Any, ...]:
    return () if value is None else (value,) if isinstance(value, int | str) else tuple(value)


def list_positional_names(function: Callable[..., Any]) -> list[str]:
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return []
    return [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]


def export(function: Any, platform: str, arguments: Arguments, keywords: Keywords) -> Any:
    """JAX refuses custom calls that may change between its releases. Here they are used at once."""
    try:
        return jax.export.export(function, platforms=[platform])(*arguments, **keywords)
    except NotImplementedError as error:
        if "host_callbacks" in str(error):
            error.add_note("Use meshrun.callback in place of jax.debug.print and JAX's callbacks.")
        raise
    except ValueError as error:
        if "no compatibility guarantees" not in str(error):
            raise
        targets = set(re.findall(r'custom_call @"?([^"(]+)', str(error)))
    checks = [jax.export.DisabledSafetyCheck.custom_call(target) for target in sorted(targets)]
    exporter = jax.export.export(function, platforms=[platform], disabled_checks=checks)
    return exporter(*arguments, **keywords)


def read_export(exported: Any) -> Program:
    """JAX's container cannot hold most custom pytrees. Only it tells which tokens to hide."""
    if not exported.ordered_effects:
        return Program(exported.mlir_module_serialized, name=exported.fun_name)
    in_tree = jax.tree.structure(((0,) * len(exported.in_avals), {}))
    out_tree = jax.tree.structure((0,) * len(exported.out_avals))
    return Program(replace(exported, in_tree=in_tree, out_tree=out_tree), name=exported.fun_name)


def make_rebuild(exported: Any) -> Callable[[list[Array]], Any] | None:
    tree = exported.out_tree
    keys = {i: aval.dtype for i, aval in enumerate(exported.out_avals) if _trees.is_key(aval)}

    def wrap_keys(results: list[Any]) -> Any:
        for index, dtype in keys.items():
            results[index] = jax.random.wrap_key_data(results[index].numpy(), dtype=dtype)
        return tree.unflatten(results)

    if keys:
        return wrap_keys
    for kind in list, tuple:
        if tree == jax.tree.structure(kind(range(tree.num_leaves))):
            return kind
    return None if tree.num_nodes == tree.num_leaves == 1 else tree.unflatten


def canonicalize(executable: Executable, index: int, value: Any) -> Any:
    """JAX narrows 64-bit arguments unless it is told otherwise."""
    dtype = executable.signature.arguments[index].dtype
    return value if isinstance(value, Array) and value.dtype == dtype else np.asarray(value, dtype)


class Jitted(_core.Dispatcher):
    """A function that is compiled at its first call with each signature."""

    def __init__(
        self,
        function: Callable[..., Any],
        jax_options: Keywords,
        pipeline: Pipeline | None,
        client: Client | None,
        options: CompileOptions,
        cache_size: int,
    ) -> None:
        if cache_size < 1:
            raise InvalidArgumentError(f"cache_size must be at least 1, not {cache_size}")
        functools.update_wrapper(self, function, updated=())
        self._jax_function: Any = jax.jit(function, keep_unused=True, **jax_options)
        self._positional_names = list_positional_names(function)
        self._static_positions, self._static_names = self._find_static(jax_options)
        self._fixes_shardings = "in_shardings" in jax_options or pipeline is not None
        shardings = [jax_options.get(name) for name in ("in_shardings", "out_shardings")]
        self._shardings = [s for s in jax.tree.leaves(shardings) if hasattr(s, "mesh")]
        self._pipeline, self._client, self._options = pipeline, client, options
        # Calls that differ only in how their arguments are held share what the entries keep alive.
        self._compiled: weakref.WeakValueDictionary[Any, Compiled]
        self._compiled = weakref.WeakValueDictionary()
        self._locks: dict[int, threading.RLock] = {}  # By process, as a fork may leave one taken.
        super().__init__(self._static_positions, self._static_names, cache_size)

    def _find_static(self, jax_options: Keywords) -> tuple[tuple[int, ...], tuple[str, ...]]:
        """As in JAX, one kind that is given alone implies the other."""
        positions = to_tuple(jax_options.get("static_argnums"))
        names = to_tuple(jax_options.get("static_argnames"))
        known = self._positional_names
        if "static_argnames" not in jax_options:
            names = tuple(name for index, name in enumerate(known) if index in positions)
        elif "static_argnums" not in jax_options:
            positions = tuple(index for index, name in enumerate(known) if name in names)
        return positions, names

    def _name(self, key: int | str) -> str:
        if isinstance(key, str):
            return key
        return self._positional_names[key] if key < len(self._positional_names) else f"args[{key}]"

    def _split(self, arguments: Arguments, keywords: Keywords) -> Call:
        count = len(arguments)
        marked = {*self._static_names, *(i + count if i < 0 else i for i in self._static_positions)}
        given: dict[int | str, Any] = dict((*enumerate(arguments), *sorted(keywords.items())))
        static = {key: value for key, value in given.items() if key in marked}
        dynamic = {key: value for key, value in given.items() if key not in marked}
        for key, value in static.items():
            try:
                hash(value)
            except TypeError as error:
                name = self._name(key)
                raise ArgumentError(f"the static argument {name} has no hash: {error}") from None
        pairs, structure = jax.tree.flatten_with_path(list(dynamic.values()))
        roots = [self._name(key) for key in dynamic]
        names = [roots[path[0].idx] + jax.tree_util.keystr(path[1:]) for path, _ in pairs]
        return Call(static, dynamic, names, [leaf for _, leaf in pairs], structure)

    def _find_mesh(self, call: Call) -> Any:
        shardings = [*self._shardings, *(getattr(leaf, "sharding", None) for leaf in call.leaves)]
        meshes = (s.mesh for s in shardings if isinstance(s, jax.sharding.NamedSharding))
        context = jax.sharding.get_abstract_mesh()
        return next(meshes, None if context.empty else context)

    def _find_device_ids(self, call: Call) -> tuple[int, ...] | None:
        if self._pipeline or "device_ids" in self._options:
            return tuple(self._options.get("device_ids") or ()) or None
        ours = (_trees.find_sharding(leaf) for leaf in call.leaves)
        candidates = [
            *map(jax_device_ids, self._shardings),
            *(sharding.device_ids for sharding in ours if sharding),
            *((leaf.device.id,) for leaf in call.leaves if isinstance(leaf, Array)),
        ]
        return next(filter(None, candidates), None)

    def _choose_client(self, call: Call, device_ids: Sequence[int]) -> Client:
        """That of the arguments, if it has the devices."""
        clients = (leaf.client for leaf in call.leaves if isinstance(leaf, Array))
        fitting = (client for client in clients if has_devices(client, device_ids))
        return self._client or next(fitting, None) or default_client(max(device_ids) + 1)

    def _compile(self, call: Call, types: list[Any], device_ids: Sequence[int] | None) -> Compiled:
        trees = dict(zip(call.dynamic, call.structure.unflatten(types), strict=True)) | call.static
        count = sum(isinstance(key, int) for key in trees)
        keywords = {key: tree for key, tree in trees.items() if isinstance(key, str)}
        platform = self._choose_client(call, [0]).platform
        platform = platform if platform in JAX_PLATFORMS else "cpu"
        arguments = tuple(trees[index] for index in range(count))
        traced = self._jax_function.trace(*arguments, **keywords).jaxpr
        is_open = len(traced.in_avals) > len(types)
        if is_open or any(isinstance(value, jax.core.Tracer) for value in traced.consts):
            raise CapturedTracerError("the function uses a value that JAX is still tracing")
        exported = export(self._jax_function, platform, arguments, keywords)

        options = self._options.copy()
        if self._pipeline:
            options["pipeline"], device_ids = self._pipeline, range(self._pipeline.device_count)
        elif "device_ids" not in options:
            if not device_ids or len(device_ids) != exported.nr_devices:
                device_ids = range(exported.nr_devices)
            options["device_ids"] = device_ids
        program = read_export(exported)
        executable = compile(
            program, client=self._choose_client(call, device_ids or [0]), **options
        )
        weak_results = [getattr(aval, "weak_type", False) for aval in exported.out_avals]
        return Compiled(executable, make_rebuild(exported), weak_results)

    def _find_or_compile(self, call: Call) -> Compiled:
        mesh = self._find_mesh(call)
        types = [
            _trees.describe_leaf(name, leaf, not self._fixes_shardings, mesh)
            for name, leaf in zip(call.names, call.leaves, strict=True)
        ]
        device_ids = self._find_device_ids(call)
        static = tuple((key, type(value), value) for key, value in call.static.items())
        needed = range(self._pipeline.device_count) if self._pipeline else device_ids or [0]
        place = self._choose_client(call, needed), device_ids or (0,)
        shape = tuple(call.dynamic), call.structure, tuple(types)
        key = static, shape, place, _trees.current_settings()
        with self._locks.setdefault(os.getpid(), threading.RLock()):
            compiled = self._compiled.get(key) or self._compile(call, types, device_ids)
            self._compiled[key] = compiled
        return compiled

    def _bind(self, arguments: Arguments, keywords: Keywords) -> tuple[Any, Compiled] | None:
        call = self._split(arguments, keywords)
        try:
            compiled = self._find_or_compile(call)
        except CapturedTracerError:
            return None
        # JAX takes keywords and the keys of dicts in sorted order, and the fast path as they come.
        positional = [tree for key, tree in call.dynamic.items() if isinstance(key, int)]
        named = {key: tree for key, tree in keywords.items() if key in call.dynamic}
        order = _trees.list_leaf_order((positional, named))
        binding = compiled.executable._bind(
            call.names,
            functools.partial(canonicalize, compiled.executable),
            sorted(range(len(order)), key=order.__getitem__),
            compiled.rebuild,
            compiled.weak_results,
        )
        return binding, compiled

    def _call_slowly(self, arguments: Arguments, keywords: Keywords) -> Any:
        """Inside a transformation of JAX's, the function becomes a part of what is being traced."""
        call = self._split(arguments, keywords)
        for name, leaf in zip(call.names, call.leaves, strict=True):
            if isinstance(leaf, jax.ShapeDtypeStruct):
                raise ArgumentError(f"argument {name} has no data; it can be given to .compile")
            if not isinstance(leaf, jax.core.Tracer):
                _trees.describe_leaf(name, leaf, False, None)

        def convert(key: int | str, tree: Any) -> Any:
            return tree if key in call.static else jax.tree.map(_trees.to_jax_leaf, tree)

        return self._jax_function(
            *(convert(index, tree) for index, tree in enumerate(arguments)),
            **{name: convert(name, tree) for name, tree in keywords.items()},
        )

    def compile(self, /, *arguments: Any, **keywords: Any) -> Executable:
        """The executable for these arguments, which may be `jax.ShapeDtypeStruct`s.

        It takes and gives the leaves, in JAX's order.
        """
        self._precompiled = self._find_or_compile(self._split(arguments, keywords))
        return self._precompiled.executable

    @property
    def executable(self) -> Executable:
        """That of the latest call or, before any call, of the latest `compile`."""
        owners = self._list_owners() or [getattr(self, "_precompiled", None)]
        if not isinstance(owners[0], Compiled):
            raise FailedPreconditionError(
                "the function has not been compiled yet; call it first, or give example arguments"
            )
        return owners[0].executable

    def save(self, path: Path, /, *arguments: Any, **keywords: Any) -> None:
        """Writes the executable for these arguments, or else for those of the latest call."""
        is_given = arguments or keywords
        (self.compile(*arguments, **keywords) if is_given else self.executable).save(path)

    def cache_size(self) -> int:
        """The signatures that the cache holds now."""
        return len(self._list_owners())

    def clear_cache(self) -> None:
        self._clear_entries()
        self._compiled.clear()
        self._jax_function.clear_cache()

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __repr__(self) -> str:
        return f"meshrun.jit({inspect.unwrap(self)!r})"
