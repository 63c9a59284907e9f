"""Solves the Lotka-Volterra equations with adaptive steps, and differentiates a fit's loss."""

import os

# By default Diffrax reports errors through a Python callback, which JAX refuses to export.
os.environ["EQX_ON_ERROR"] = "nan"

import diffrax
import jax
import jax.numpy as jnp

from examples.libraries.exporting import export

TIMES = jnp.linspace(0.0, 10.0, 50)


def growth(_time: jax.Array, populations: jax.Array, rates: jax.Array) -> jax.Array:
    prey, predators = populations
    birth, predation, death, feeding = rates
    return jnp.stack([prey * (birth - predation * predators), predators * (feeding * prey - death)])


def loss(rates: jax.Array, observed: jax.Array) -> tuple[jax.Array, jax.Array]:
    solution = diffrax.diffeqsolve(
        diffrax.ODETerm(growth),
        diffrax.Tsit5(),
        t0=0.0,
        t1=10.0,
        dt0=0.1,
        y0=observed[0],
        args=rates,
        saveat=diffrax.SaveAt(ts=TIMES),
        stepsize_controller=diffrax.PIDController(rtol=1e-6, atol=1e-6),
    )
    return jnp.mean((solution.ys - observed) ** 2), solution.ys


if __name__ == "__main__":
    observed = jnp.stack([3 + 2 * jnp.sin(2 * TIMES), 2 - jnp.cos(2 * TIMES)], axis=1)
    export(jax.value_and_grad(loss, has_aux=True), jnp.array([1.5, 1.0, 3.0, 1.0]), observed)
