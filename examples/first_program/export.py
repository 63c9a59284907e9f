"""Writes fit_line.jaxexport, which fits a line to four points by gradient descent."""

from pathlib import Path

import jax
import jax.numpy as jnp


def fit_line(x: jax.Array, y: jax.Array) -> jax.Array:
    """Returns the slope and the intercept."""

    def loss(line: jax.Array) -> jax.Array:
        return jnp.mean((line[0] * x + line[1] - y) ** 2)

    def descend(_: int, line: jax.Array) -> jax.Array:
        gradient: jax.Array = jax.grad(loss)(line)
        return line - 0.1 * gradient

    line: jax.Array = jax.lax.fori_loop(0, 1000, descend, jnp.zeros(2))
    return line


if __name__ == "__main__":
    # An export records where each op came from. Keep the names of the files, without their folders.
    jax.config.update("jax_hlo_source_file_canonicalization_regex", ".*/")
    points = jax.ShapeDtypeStruct((4,), jnp.float32)
    exported = jax.export.export(jax.jit(fit_line), platforms=["cpu"])(points, points)
    Path(__file__).with_name("fit_line.jaxexport").write_bytes(exported.serialize())
