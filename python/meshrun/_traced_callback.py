"""meshrun.callback, which imports JAX only when it is used."""

from typing import Any, Literal


def callback(
    name: str,
    results: Any,
    /,
    *arguments: Any,
    effect: Literal["unordered", "ordered", "pure"] = "unordered",
    **attributes: Any,
) -> Any:
    """In code that JAX traces: calls the function that the host registers under `name`.

    `results` is None, or a tree of things with a shape and a dtype. The function gets the leaves of
    `arguments`, and `attributes` as constants. Unlike JAX's own callbacks, this can be exported.
    """
    from meshrun._callback_primitive import bind

    return bind(name, results, arguments, effect, attributes)
