"""Runs a JAX function on meshrun, and saves it for C."""

import jax
import jax.numpy as jnp

import meshrun


@meshrun.jit
def predict(weights: jax.Array, x: jax.Array) -> jax.Array:
    return jnp.tanh(x @ weights)


print(predict(jnp.eye(2), jnp.array([[1.0, 2.0]])))
predict.save("predict.mrx")
