"""Downloads a GPT-2 model, and writes the folder that the C program reads.

usage: export.py FOLDER [MODEL]

MODEL is a name on huggingface.co, by default distilbert/distilgpt2. The weights are arguments of
the exports, named as in the model's file, so the exports themselves are small.
"""

import json
import shutil
import sys
from functools import partial
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

DEFAULT_MODEL = "distilbert/distilgpt2"

Config = dict[str, Any]
Weights = dict[str, Any]
Cache = list[tuple[jax.Array, jax.Array]]  # Keys and values by layer: [head, position, feature].


def normalize(config: Config, weights: Weights, name: str, x: jax.Array) -> jax.Array:
    scale = jax.lax.rsqrt(x.var(-1, keepdims=True) + config["layer_norm_epsilon"])
    centred = x - x.mean(-1, keepdims=True)
    return jnp.add(centred * scale * weights[f"{name}.weight"], weights[f"{name}.bias"])


def project(weights: Weights, name: str, x: jax.Array) -> jax.Array:
    return jnp.add(x @ weights[f"{name}.weight"], weights[f"{name}.bias"])


def attend(queries: jax.Array, keys: jax.Array, values: jax.Array, start: Any) -> jax.Array:
    scores = jnp.einsum("hqd,hkd->hqk", queries, keys) / queries.shape[-1] ** 0.5
    is_visible = jnp.arange(keys.shape[1]) <= start + jnp.arange(queries.shape[1])[:, None]
    shares = jax.nn.softmax(jnp.where(is_visible, scores, -jnp.inf))
    return jnp.einsum("hqk,hkd->qhd", shares, values)


def decode(
    config: Config, weights: Weights, tokens: jax.Array, position: Any, cache: Cache
) -> tuple[jax.Array, Cache]:
    """Adds `tokens` to the cache at `position`, and returns the logits of the token after them."""
    weights = {name.removeprefix("transformer."): value for name, value in weights.items()}
    count = tokens.shape[0]
    x = weights["wte.weight"][tokens] + weights["wpe.weight"][position + jnp.arange(count)]
    new_cache = []
    for index, (keys, values) in enumerate(cache):
        layer = f"h.{index}"
        normal = normalize(config, weights, f"{layer}.ln_1", x)
        heads = project(weights, f"{layer}.attn.c_attn", normal)
        query, key, value = heads.reshape(count, 3, config["n_head"], -1).transpose(1, 2, 0, 3)
        keys = jax.lax.dynamic_update_slice_in_dim(keys, key, position, 1)
        values = jax.lax.dynamic_update_slice_in_dim(values, value, position, 1)
        new_cache.append((keys, values))
        attended = attend(query, keys, values, position).reshape(x.shape)
        x += project(weights, f"{layer}.attn.c_proj", attended)
        normal = normalize(config, weights, f"{layer}.ln_2", x)
        hidden = jax.nn.gelu(project(weights, f"{layer}.mlp.c_fc", normal))
        x += project(weights, f"{layer}.mlp.c_proj", hidden)
    return weights["wte.weight"] @ normalize(config, weights, "ln_f", x[-1]), new_cache


def make_cache(config: Config, length: Any) -> Cache:
    zeros = jnp.zeros((config["n_head"], length, config["n_embd"] // config["n_head"]))
    return [(zeros, zeros)] * int(config["n_layer"])


def prefill(config: Config, weights: Weights, tokens: jax.Array) -> tuple[jax.Array, Cache]:
    """Reads a prompt, and returns the next token's logits and a cache of full length."""
    logits, cache = decode(config, weights, tokens, 0, make_cache(config, tokens.shape[0]))
    padding = (0, 0), (0, config["n_positions"] - tokens.shape[0]), (0, 0)
    return logits, jax.tree.map(lambda part: jnp.pad(part, padding), cache)


def copy_aligned(source: Path, target: Path) -> None:
    """Pads the header of a safetensors file. Older files lack that, and so cannot be mapped."""
    with source.open("rb") as old, target.open("wb") as new:
        header = old.read(int.from_bytes(old.read(8), "little"))
        header += b" " * (-(8 + len(header)) % 64)
        new.write(len(header).to_bytes(8, "little") + header)
        shutil.copyfileobj(old, new)


def download(model: str) -> Path:
    """Returns the folder of the model's files in Hugging Face's cache."""
    names = "config.json", "vocab.json", "model.safetensors"
    paths = [Path(hf_hub_download(model, name)) for name in names]
    return paths[0].parent


def load(source: Path) -> tuple[Config, Weights]:
    weights = load_file(source / "model.safetensors")
    # attn.bias is a stored causal mask.
    used = {name: value for name, value in weights.items() if not name.endswith(".attn.bias")}
    return json.loads((source / "config.json").read_text()), used


def export(source: Path, folder: Path) -> None:
    config, weights = load(source)
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source / "vocab.json", folder / "vocab.json")
    copy_aligned(source / "model.safetensors", folder / "model.safetensors")

    # The prompt's length is symbolic: meshrun compiles for the one that it is called with.
    shape = jax.export.symbolic_shape("n", constraints=[f"n <= {config['n_positions']}"])
    prompt = jax.ShapeDtypeStruct(shape, jnp.int32)
    exported = jax.export.export(jax.jit(partial(prefill, config)))(weights, prompt)
    (folder / "prefill.jaxexport").write_bytes(exported.serialize())

    token, position = jax.ShapeDtypeStruct((1,), jnp.int32), jax.ShapeDtypeStruct((), jnp.int32)
    cache = jax.eval_shape(lambda: make_cache(config, config["n_positions"]))
    step = jax.jit(partial(decode, config), donate_argnames="cache")
    exported = jax.export.export(step)(weights, token, position, cache)
    (folder / "decode.jaxexport").write_bytes(exported.serialize())


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    export(download(sys.argv[2] if sys.argv[2:] else DEFAULT_MODEL), Path(sys.argv[1]))
