"""Warms up and runs a NUTS chain on a logistic regression, all in one program."""

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as distributions
from numpyro.infer import NUTS

from examples.libraries.exporting import export

WARMUP_STEPS = 20
DRAWS = 100


def model(features: jax.Array, labels: jax.Array) -> None:
    weights = numpyro.sample("weights", distributions.Normal(jnp.zeros(features.shape[1]), 2.0))
    bias = numpyro.sample("bias", distributions.Normal(0.0, 2.0))
    numpyro.sample("labels", distributions.Bernoulli(logits=features @ weights + bias), obs=labels)


def sample(seed: jax.Array, features: jax.Array, labels: jax.Array) -> list[jax.Array]:
    kernel = NUTS(model)
    data = (features, labels)
    start = kernel.init(jax.random.key(seed), WARMUP_STEPS, model_args=data, model_kwargs={})

    def step(state, _):  # type: ignore[no-untyped-def]
        state = kernel.sample(state, data, {})
        return state, [state.z["weights"], state.z["bias"], state.num_steps]

    _, draws = jax.lax.scan(step, start, length=WARMUP_STEPS + DRAWS)
    return [values[WARMUP_STEPS:] for values in draws]


if __name__ == "__main__":
    # A chain magnifies rounding errors, so two engines agree draw for draw only in 64 bits.
    jax.config.update("jax_enable_x64", True)
    random = np.random.default_rng(0)
    features = random.normal(size=(200, 5))
    labels = features @ random.normal(size=5) + random.logistic(size=200) > 0
    export(sample, np.uint32(0), features, labels.astype(np.int32))
