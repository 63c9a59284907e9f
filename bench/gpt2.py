"""The section that times the model of examples/gpt2 on its real weights, in f32 and bf16."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from bench.cases import Case, CaseError, check_results, export_case, run_case
from bench.section import Figures, Section, format_time, measure_each, print_row
from bench.timing import Settings, time_in_turn
from examples.gpt2 import export

TYPES = {"f32": jnp.float32, "bf16": jnp.bfloat16}
CASES = [f"gpt2_{step}_{dtype}" for dtype in TYPES for step in ("prefill", "decode")]
PROMPT_LENGTH, CACHE_LENGTH = 128, 256


def build_step(step: str, dtype: Any, source: Path) -> tuple[Any, list[Any]]:
    """Returns a function of flat arguments that gives the next token's logits and the cache."""
    config, stored = export.load(source)
    weights = {name: weight.astype(dtype) for name, weight in stored.items()}
    tokens = np.random.default_rng(0).integers(0, config["vocab_size"], PROMPT_LENGTH, np.int32)

    def prefill(weights: export.Weights, tokens: jax.Array) -> Any:
        cache = jax.tree.map(lambda x: x.astype(dtype), export.make_cache(config, CACHE_LENGTH))
        return export.decode(config, weights, tokens, 0, cache)

    def decode(*arguments: Any) -> Any:
        return export.decode(config, *arguments)

    arguments: tuple[Any, ...] = weights, tokens
    if step == "decode":
        arguments = weights, tokens[:1], np.int32(PROMPT_LENGTH), jax.jit(prefill)(*arguments)[1]
    leaves, tree = jax.tree.flatten(arguments)

    def main(*flat: Any) -> list[Any]:
        logits, cache = (decode if step == "decode" else prefill)(*jax.tree.unflatten(tree, flat))
        return [logits.astype(jnp.float32), *jax.tree.leaves(cache)]

    return jax.jit(main), [np.asarray(leaf) for leaf in leaves]


def check_narrow_logits(case: Case, exact: np.ndarray) -> None:
    """Each side rounds to bf16 in its own places, so both are held against the result in f32."""
    ours, xla = (np.abs(logits - exact).mean() for logits in (run_case(case)[0], case.expected[0]))
    if not ours <= 2 * xla:
        raise CaseError(f"the logits are off by {ours} in the mean, and XLA's by {xla}")


def measure_gpt2(names: Sequence[str], settings: Settings) -> Figures:
    try:
        source = export.download(export.DEFAULT_MODEL)
    except Exception as error:  # Its class depends on the HTTP client under huggingface_hub.
        print(f"Left out: {export.DEFAULT_MODEL} could not be downloaded: {error}")
        return {}

    def measure(name: str, folder: Path) -> dict[str, Any]:
        _, step, dtype = name.split("_")
        case = export_case(*build_step(step, TYPES[dtype], source), folder)
        if dtype == "f32":
            check_results(case, run_case(case))
        else:
            function, arguments = build_step(step, jnp.float32, source)
            check_narrow_logits(case, np.asarray(function(*arguments)[0]))
        ours, xla = time_in_turn(case, settings)
        speed = xla.median_us / ours.median_us
        print_row(name, format_time(ours.median_us), format_time(xla.median_us), f"{speed:.2f}")
        return {"meshrun": asdict(ours), "xla": asdict(xla), "run": speed}

    print_row("", "meshrun", "XLA", "speed")
    with jax.enable_x64(False):
        return measure_each(names, measure)


SECTIONS = [Section("gpt2", CASES, measure_gpt2)]
