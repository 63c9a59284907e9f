"""A loop inside a pipeline's second stage reports each of its steps to the host."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

import meshrun


@meshrun.register_callback("report")
def report(microbatch: Any, step: Any, x: Any) -> None:
    print(f"microbatch {microbatch}, step {step}: {x:.4f}")


@jax.jit
def square(x: jax.Array) -> jax.Array:
    return x * x


@jax.jit
def root(microbatch: jax.Array, y: jax.Array) -> Any:
    def improve(step: jax.Array, x: jax.Array) -> jax.Array:
        x = (x + y / x) / 2
        meshrun.callback("report", None, microbatch, step, x, effect="ordered")
        return x

    return jax.lax.fori_loop(0, 3, improve, y)


@meshrun.jit(pipeline=meshrun.Pipeline({"square": 1, "root": 1}, schedule="GPipe"))
def there_and_back(xs: jax.Array) -> Any:
    return jax.lax.map(lambda item: root(item[0], square(item[1])), (jnp.arange(len(xs)), xs))


print(there_and_back(np.array([1, 2, 3], np.float32)))
