"""Every use of JAX's private names. Where one is gone, its feature is lost with a warning."""

import warnings
from collections.abc import Callable
from importlib import import_module
from typing import Any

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


def use_lapack(platform: str) -> None:
    """meshrun implements the LAPACK calls that JAX emits for the CPU."""
    rules = internal("interpreters.mlir")._platform_specific_lowerings
    rules[platform].update(
        {
            primitive: rule
            for primitive, rule in rules["cpu"].items()
            if primitive.name in LINEAR_ALGEBRA
        }
    )


FEATURES: dict[str, Callable[[str], None]] = {
    "a quiet start": accept_as_stable,
    "donation": allow_donation,
    "the persistent cache": allow_persistent_cache,
    "linear algebra": use_lapack,
}


def register(platform: str, library_path: str, options: dict[str, int]) -> None:
    for name, enable in FEATURES.items():
        try:
            enable(platform)
        except (AttributeError, ImportError, KeyError, TypeError) as error:
            warnings.warn(f"meshrun goes without {name} in this JAX: {error}", stacklevel=2)
    internal("xla_bridge").register_plugin(platform, library_path=library_path, options=options)
