"""The entry to meshrun.jit, which imports JAX only when it is used."""

import functools
import importlib.util
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, TypedDict, Unpack, overload

from meshrun._client import Client
from meshrun._compile import CompileOptions
from meshrun._pipeline import PipelineLike, to_pipeline

if TYPE_CHECKING:
    from meshrun._jit import Jitted


class JitOptions(TypedDict, total=False):
    static_argnums: int | Iterable[int] | None
    static_argnames: str | Iterable[str] | None
    donate_argnums: int | Iterable[int] | None
    donate_argnames: str | Iterable[str] | None
    in_shardings: Any
    out_shardings: Any
    pipeline: PipelineLike | None
    client: Client | None
    compile_options: CompileOptions
    cache_size: int


@overload
def jit(function: Callable[..., Any], /, **options: Unpack[JitOptions]) -> "Jitted": ...
@overload
def jit(**options: Unpack[JitOptions]) -> Callable[[Callable[..., Any]], "Jitted"]: ...
def jit(function: Callable[..., Any] | None = None, /, **options: Unpack[JitOptions]) -> Any:
    """As jax.jit, but meshrun compiles and runs the function, and the results are its arrays.

    Static and donated arguments and shardings are given as to jax.jit. `pipeline` cuts the
    function into stages, and `cache_size` bounds the signatures that are kept.
    """
    if unknown := options.keys() - JitOptions.__annotations__.keys():
        raise TypeError(f"meshrun.jit has no option '{min(unknown)}'")
    if function is None:
        return functools.partial(jit, **options)
    if not importlib.util.find_spec("jax"):
        raise ModuleNotFoundError("meshrun.jit needs JAX: pip install jax", name="jax")
    from meshrun._jit import Jitted

    pipeline = to_pipeline(options.pop("pipeline", None))
    client = options.pop("client", None)
    compile_options = options.pop("compile_options", {})
    cache_size = options.pop("cache_size", 256)
    jax_options = {name: value for name, value in options.items() if value is not None}
    return Jitted(function, jax_options, pipeline, client, compile_options, cache_size)
