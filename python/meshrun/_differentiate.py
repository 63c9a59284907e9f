"""Automatic differentiation of programs."""

import struct
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from meshrun import _core
from meshrun._errors import InvalidArgumentError
from meshrun._program import Program

Activity = Literal["constant", "active", "duplicated", "dropped"]
ACTIVITIES = ("constant", "active", "duplicated", "dropped")
MODES = ("reverse", "forward")
GRADIENT = -1


@dataclass(frozen=True)
class DerivativeRule:
    """The derivative of the custom calls of `target`.

    Each direction is a program or its source, or "@name" for another custom call. It takes the
    call's operands and then the operands' tangents (forward) or the results' cotangents (reverse),
    and gives those of the other side. Only floating-point and complex values have any. A forward
    program alone serves both directions.
    """

    target: str
    forward: Any = None
    reverse: Any = None


def to_program(source: Any) -> Program:
    return source if isinstance(source, Program) else Program(source)


def encode_rule(rule: DerivativeRule) -> tuple[Any, ...]:
    sides = (rule.forward, rule.reverse)
    targets = [side[1:] if isinstance(side, str) and side[:1] == "@" else None for side in sides]
    programs = [
        None if side is None or target is not None else to_program(side)._handle
        for side, target in zip(sides, targets, strict=True)
    ]
    return (rule.target, *programs, *targets)


def encode_integers(values: Sequence[int]) -> bytes:
    try:
        return struct.pack(f"{len(values)}i", *values)
    except struct.error as error:
        raise InvalidArgumentError(f"{values!r} are not the positions of arguments") from error


def find_in(choices: Sequence[str], name: str, noun: str) -> int:
    if name not in choices:
        raise InvalidArgumentError(f"the {noun} {name!r} is none of {tuple(choices)}")
    return choices.index(name)


def encode_activities(names: Sequence[Activity] | None) -> bytes | None:
    if names is None:
        return None
    return encode_integers([find_in(ACTIVITIES, name, "activity") for name in names])


def derive(
    program: Program,
    mode: int,
    lists: tuple[bytes | None, bytes | None],
    rules: Iterable[DerivativeRule],
    shapes: str | dict[str, int] | None,
    loop_memory: int | None,
) -> Program:
    if isinstance(shapes, dict):
        shapes = ",".join(f"{name}={size}" for name, size in shapes.items())
    if loop_memory is not None and loop_memory < 1:
        raise InvalidArgumentError(f"loop_memory must be positive, not {loop_memory}")
    encoded = tuple(encode_rule(rule) for rule in rules)
    handle = _core.program_differentiate(
        program._handle, mode, *lists, encoded, shapes, loop_memory or 0
    )
    return Program._wrap(handle)


def grad(
    source: Any,
    wrt: int | str | Sequence[int | str] | None = None,
    *,
    rules: Iterable[DerivativeRule] = (),
    shapes: str | dict[str, int] | None = None,
    loop_memory: int | None = None,
) -> Program:
    """A program of the same arguments that returns the first result, a scalar, and its gradients.

    `wrt` has the positions or names of arguments: by default, all the floating-point and complex
    ones. `shapes` binds symbolic dimensions, and `loop_memory` is how many bytes a loop may keep
    before it uses checkpoints. An export holds no `custom_vjp` and no `stop_gradient`.
    """
    program = to_program(source)
    positions = None
    if wrt is not None:
        names = [argument.name for argument in program.signature.arguments]
        chosen = [wrt] if isinstance(wrt, int | str) else wrt
        positions = encode_integers(
            [find_in(names, item, "argument") if isinstance(item, str) else item for item in chosen]
        )
    return derive(program, GRADIENT, (positions, None), rules, shapes, loop_memory)


def differentiate(
    source: Any,
    mode: Literal["forward", "reverse"] = "reverse",
    *,
    arguments: Sequence[Activity] | None = None,
    results: Sequence[Activity] | None = None,
    rules: Iterable[DerivativeRule] = (),
    shapes: str | dict[str, int] | None = None,
    loop_memory: int | None = None,
) -> Program:
    """A program that returns the results and then derivatives, by an activity for each value.

    It takes the arguments, and then a shadow of each duplicated value. By default it is `jax.jvp`
    or `jax.vjp` over all the floating-point and complex values.
    """
    lists = encode_activities(arguments), encode_activities(results)
    return derive(
        to_program(source), find_in(MODES, mode, "mode"), lists, rules, shapes, loop_memory
    )
