"""The derivative of each kind of op, against JAX's."""

import numpy as np
import pytest
from cases import CASES, TIES
from oracle import compare_with_jax, export, is_inexact, run, seeds_like

import meshrun


@pytest.mark.parametrize("name", CASES)
def test_both_modes_match_jax(name):
    compare_with_jax(*CASES[name])


SMOOTH_CASES = [name for name, case in CASES.items() if not any(a is TIES for a in case)]
SMOOTH_CASES.remove("eigenvalues")  # Their second derivatives would need those of the vectors.


@pytest.mark.parametrize("name", SMOOTH_CASES)
def test_second_derivatives_match_differences(name):
    """The reverse of the reverse, along one direction."""
    function, *arguments = CASES[name]
    program = export(function, *arguments)
    point = [*arguments, *seeds_like(run(program, *arguments))]
    first = meshrun.differentiate(program)
    executable = meshrun.compile(first)
    direction = seeds_like(point)

    def results_at(step):
        moves = iter(direction)
        results = executable(*(a + step * next(moves) if is_inexact(a) else a for a in point))
        return [np.asarray(result) for result in results]

    above, below = results_at(1e-6), results_at(-1e-6)
    weights = seeds_like(above)
    slopes = [(a - b) / 2e-6 for a, b in zip(above, below, strict=True) if is_inexact(a)]
    cotangents = run(meshrun.differentiate(first), *point, *weights)[len(above) :]
    assert pair(cotangents, direction) == pytest.approx(pair(weights, slopes), 1e-5)


def pair(cotangents, tangents):
    return sum((a * b).real.sum() for a, b in zip(cotangents, tangents, strict=True))
