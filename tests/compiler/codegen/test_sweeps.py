"""Loops of stencils that do several steps on each band of the grid. Sums are exact."""

import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax


def grid(*shape):
    return np.random.default_rng(sum(shape)).integers(0, 1000, shape, dtype=np.int32)


def interior(u):
    return u.at[1:-1, 1:-1].add(u[2:, 1:-1] + 3 * u[:-2, 1:-1] + 5 * u[1:-1, 2:] - u[1:-1, :-2])


def periodic(u):
    return u + sum(
        (3 + shift) * jnp.roll(u, shift, axis) for shift in (2, -1) for axis in range(u.ndim)
    )


def padded(u):
    wide = jnp.pad(u, 1, constant_values=7)
    return wide[2:, 1:-1] + 3 * wide[:-2, 2:] - wide[1:-1, :-2]


def two_passes(u):
    slope = (u[1:] - jnp.roll(u[:-1], 1, 1)) // 3
    return u.at[2:-2].add(slope[3:] - 5 * slope[:-3] + slope[1:-2])


@pytest.mark.parametrize(
    ("stencil", "shape", "steps"),
    [
        (interior, (613, 517), 23),
        (periodic, (613, 517), 20),
        (periodic, (300_007,), 41),
        (padded, (1000, 300), 12),
        (two_passes, (1000, 300), 13),
    ],
)
def test_a_stencil_sweeps(run, stencil, shape, steps):
    plan = run(lambda u: lax.fori_loop(0, steps, lambda _, u: stencil(u), u), grid(*shape))
    assert " bands" in plan


def test_two_fields_change_places(run):
    def advance(past, present, speed):
        def step(_, fields):
            return fields[1], speed * interior(fields[1]) - fields[0]

        return lax.fori_loop(0, 15, step, (past, present))

    assert " bands" in run(advance, grid(800, 256), grid(800, 256) // 3, grid(256))


@pytest.mark.parametrize(
    "step",
    [
        lambda _, u: u + u[::-1, ::-1] * 3,
        lambda _, u: u + jnp.roll(u, (200, 1), (0, 1)),
        lambda _, u: u + u[5, ::-1] * 3,
        lambda number, u: interior(u) + number,
    ],
)
def test_other_loops_over_a_grid_keep_their_values(run, step):
    run(lambda u: lax.fori_loop(0, 9, step, u), grid(600, 600))
