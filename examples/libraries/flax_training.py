"""One AdamW step, with Optax, of a small Flax network of convolutions and attention."""

from typing import Any

import jax
import numpy as np
import optax
from flax import linen

from examples.libraries.exporting import export

CLASSES = 10


def classify(_module: Any, images: jax.Array) -> Any:
    hidden = images
    for width in (16, 32):
        hidden = linen.Conv(width, (3, 3), use_bias=False)(hidden)
        hidden = linen.BatchNorm(use_running_average=False)(hidden)
        hidden = linen.avg_pool(linen.gelu(hidden), (2, 2), (2, 2))
    tokens = hidden.reshape(len(hidden), -1, hidden.shape[-1])
    attention = linen.MultiHeadDotProductAttention(num_heads=4, use_bias=False)
    tokens += attention(linen.LayerNorm()(tokens))
    features = linen.Dropout(0.1, deterministic=False)(tokens.mean(axis=1))
    return linen.Dense(CLASSES)(features)


class Classifier(linen.Module):  # type: ignore[misc]
    __call__ = linen.compact(classify)


MODEL = Classifier()
OPTIMIZER = optax.chain(optax.clip_by_global_norm(1.0), optax.adamw(1e-3, eps=1e-5))


def train(variables: Any, state: Any, seed: jax.Array, images: jax.Array, labels: jax.Array) -> Any:
    def loss(weights: Any) -> Any:
        logits, statistics = MODEL.apply(
            {**variables, "params": weights},
            images,
            rngs={"dropout": jax.random.key(seed)},
            mutable="batch_stats",
        )
        return optax.softmax_cross_entropy_with_integer_labels(logits, labels).mean(), statistics

    (value, statistics), gradient = jax.value_and_grad(loss, has_aux=True)(variables["params"])
    updates, state = OPTIMIZER.update(gradient, state, variables["params"])
    return value, {"params": optax.apply_updates(variables["params"], updates), **statistics}, state


if __name__ == "__main__":
    random = np.random.default_rng(0)
    images = random.normal(size=(32, 28, 28, 1)).astype(np.float32)
    labels = random.integers(CLASSES, size=32)
    variables = jax.jit(MODEL.init)(jax.random.key(0), images)
    state = jax.jit(OPTIMIZER.init)(variables["params"])
    export(train, variables, state, np.uint32(1), images, labels)
