"""Compares the derivatives of an exported function with those that JAX takes of the function."""

import jax
import numpy as np
from jax.extend.mlir import ir
from jax.interpreters import mlir

import meshrun


def export(function, *arguments):
    flat = jax.jit(lambda *values: jax.tree.leaves(function(*values)))
    return meshrun.Program(jax.export.export(flat)(*arguments))


def run(program, *arguments, client=None):
    results = meshrun.compile(program, client=client)(*arguments)
    return [np.asarray(result) for result in jax.tree.leaves(results)]


def is_inexact(value):
    return np.issubdtype(value.dtype, np.inexact)


def seeds_like(values):
    generator = np.random.default_rng(1)

    def seed(value):
        real, imaginary = generator.standard_normal((2, *value.shape))
        return np.asarray(real + 1j * imaginary if value.dtype.kind == "c" else real, value.dtype)

    return [seed(value) for value in values if is_inexact(value)]


def on_inexact(function, arguments):
    """The function from the inexact arguments to the inexact results."""

    def restricted(*varied):
        rest = iter(varied)
        results = function(*(next(rest) if is_inexact(a) else a for a in arguments))
        return [result for result in jax.tree.leaves(results) if is_inexact(result)]

    return restricted


def assert_close(actual, expected, what):
    assert len(actual) == len(expected)
    for index, (ours, theirs) in enumerate(zip(actual, expected, strict=True)):
        limit = 1e-9 * max(1, np.abs(theirs).max(initial=0))
        np.testing.assert_allclose(ours, theirs, 0, limit, False, f"{what} {index}", strict=True)


def assert_valid(program):
    """By MLIR's own verifier."""
    with mlir.make_ir_context():
        assert ir.Module.parse(program.text()).operation.verify()


def compare_with_jax(function, *arguments, client=None):
    """In both modes, on random seeds."""
    program = export(function, *arguments)
    varied = [argument for argument in arguments if is_inexact(argument)]
    restricted = on_inexact(function, arguments)
    results = run(program, *arguments, client=client)
    tangents, cotangents = seeds_like(varied), seeds_like(results)

    @jax.jit
    def differentiate(point, tangents, cotangents):
        pull_back = jax.vjp(restricted, *point)[1]
        return jax.jvp(restricted, point, tangents)[1], pull_back(cotangents)

    seeds_by_mode = {"forward": tangents, "reverse": cotangents}
    by_jax = differentiate(varied, tangents, cotangents)
    for (mode, seeds), expected in zip(seeds_by_mode.items(), by_jax, strict=True):
        derivative = meshrun.differentiate(program, mode)
        assert_valid(derivative)
        actual = run(derivative, *arguments, *seeds, client=client)
        assert_close(actual[: len(results)], results, f"{mode} result")
        assert_close(actual[len(results) :], expected, f"{mode} derivative")
