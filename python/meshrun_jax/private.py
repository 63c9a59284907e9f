"""Every use of JAX's private names. Where one is gone, its feature is lost with a warning."""

import warnings
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

from meshrun_jax import custom_calls

LINEAR_ALGEBRA = [
    "cholesky",
    "eig",
    "eigh",
    "geqp3",
    "geqrf",
    "hessenberg",
    "householder_product",
    "lu",
    "ormqr",
    "schur",
    "svd",
    "triangular_solve",
    "tridiagonal",
    "tridiagonal_solve",
]


def internal(module: str) -> Any:
    return import_module(f"jax._src.{module}")


def accept_as_stable(platform: str) -> None:
    internal("xla_bridge")._nonexperimental_plugins.add(platform)


def allow_donation(platform: str) -> None:
    internal("interpreters.mlir")._platforms_with_donation.append(platform)


def allow_persistent_cache(platform: str) -> None:
    cache = internal("compilation_cache")
    is_cache_used, is_cache_enabled = cache.is_cache_used, cache._is_cache_enabled

    def is_used_here_too(backend: Any) -> Any:
        return is_cache_enabled() if backend.platform == platform else is_cache_used(backend)

    cache.is_cache_used = is_used_here_too


def borrow_rules(platform: str, owner: str, names: list[str]) -> None:
    rules = internal("interpreters.mlir")._platform_specific_lowerings
    rules[platform].update(
        {primitive: rule for primitive, rule in rules[owner].items() if primitive.name in names}
    )


def use_lapack(platform: str) -> None:
    """meshrun implements the LAPACK calls that JAX emits for the CPU."""
    borrow_rules(platform, "cpu", LINEAR_ALGEBRA)


class SeenAsTpu:
    """A module's lowering context, but for its platform."""

    platforms = ("tpu",)

    def __init__(self, context: Any) -> None:
        self._context = context

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)


def allow_callbacks(platform: str) -> None:
    """As on a TPU, a callback is a send to the host and a receive from it."""
    callback = internal("callback")
    emit = callback.emit_python_callback

    def emit_here_too(context: Any, *arguments: Any, **options: Any) -> Any:
        if tuple(context.module_context.platforms) == (platform,):
            context = context.replace(module_context=SeenAsTpu(context.module_context))
            options["partitioned"] = False
        return emit(context, *arguments, **options)

    callback.emit_python_callback = emit_here_too
    borrow_rules(platform, "tpu", ["debug_callback", "debug_print"])
    # JAX puts a callback's arguments on its own CPU device.
    config = import_module("jax").config
    if "cpu" not in (platforms := config.values["jax_platforms"]).split(","):
        config.update("jax_platforms", f"{platforms},cpu")


def share_custom_calls(own_platform: str, library_path: str) -> None:
    """The plugin gets each target that is registered for the CPU, now or later."""
    client: Any = import_module("jaxlib.xla_client")
    extension = custom_calls.find_extension(library_path)
    register_with_xla = client.register_custom_call_target

    def register_here_too(
        name: str, fn: Any, platform: str = "cpu", api_version: int = 0, *rest: Any, **options: Any
    ) -> None:
        register_with_xla(name, fn, platform, api_version, *rest, **options)
        if platform in ("cpu", "Host", own_platform):
            custom_calls.register(extension, name, fn, api_version == 1)

    # Until JAX has made its back ends, the targets wait here.
    for platform in "Host", own_platform:
        for name, target, version, *_ in client._custom_callback.get(platform, ()):
            custom_calls.register(extension, name, target, version == 1)
    client.register_custom_call_target = register_here_too


FEATURES: dict[str, Callable[[str], None]] = {
    "a quiet start": accept_as_stable,
    "donation": allow_donation,
    "the persistent cache": allow_persistent_cache,
    "linear algebra": use_lapack,
    "callbacks": allow_callbacks,
}


def register(platform: str, library_path: str, options: dict[str, int]) -> None:
    features: dict[str, Callable[[str], None]] = {
        **FEATURES,
        "custom calls": partial(share_custom_calls, library_path=library_path),
    }
    for name, enable in features.items():
        try:
            enable(platform)
        except (AttributeError, ImportError, KeyError, OSError, TypeError) as error:
            warnings.warn(f"meshrun goes without {name} in this JAX: {error}", stacklevel=2)
    internal("xla_bridge").register_plugin(platform, library_path=library_path, options=options)
