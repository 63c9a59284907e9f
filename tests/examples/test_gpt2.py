"""The GPT-2 example on the real weights, against JAX and Hugging Face's tokenizer."""

import json
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import jax
import numpy as np
import pytest
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from examples.gpt2 import export


@pytest.fixture(scope="module")
def source():
    try:
        hf_hub_download(export.DEFAULT_MODEL, "tokenizer.json")
        return export.download(export.DEFAULT_MODEL)
    except Exception as error:  # Its class depends on the HTTP client under huggingface_hub.
        pytest.skip(f"{export.DEFAULT_MODEL} could not be downloaded: {error}")


@pytest.fixture(scope="module")
def folder(source):
    with tempfile.TemporaryDirectory() as folder:
        export.export(source, Path(folder))
        yield Path(folder)


@pytest.fixture(scope="module")
def tokenizer(source):
    return Tokenizer.from_file(str(source / "tokenizer.json")).compile()


@pytest.fixture
def gpt2(build, folder):
    def run(*arguments, check=True):
        command = [build / "examples/gpt2", folder, *arguments]
        return subprocess.run(command, capture_output=True, text=True, check=check)

    return run


def generate_with_jax(source, prompt, count):
    config, weights = export.load(source)
    weights = jax.device_put(weights)
    decode = jax.jit(partial(export.decode, config))
    logits, cache = jax.jit(partial(export.prefill, config))(weights, np.int32(prompt))
    tokens = [*prompt, int(logits.argmax())]
    for _ in range(count - 1):
        logits, cache = decode(weights, np.int32(tokens[-1:]), len(tokens) - 1, cache)
        tokens.append(int(logits.argmax()))
    return tokens


def test_greedy_tokens_equal_those_of_jax(gpt2, source, tokenizer):
    prompt = "The best way to learn a new language is"
    expected = generate_with_jax(source, tokenizer.encode(prompt).ids, 24)
    assert [int(token) for token in gpt2(prompt, "24", "--ids").stdout.split()] == expected
    assert gpt2(prompt, "24").stdout == tokenizer.decode(expected) + "\n"


def test_the_model_knows_english(gpt2):
    """JAX and meshrun would agree on a wrongly written model too."""
    assert gpt2("The president of the United", "1").stdout.endswith("United States\n")


def test_the_tokenizer(gpt2, tokenizer):
    text = "I've 12345 apples,  they're   ripe!\n\n\tNaïve 東京 🙂 ½\u00a0WE'LL aaaaaaa ...!? \n "
    text += Path("LICENSE").read_text()[:2000]
    assert list(map(int, gpt2(text, "0", "--ids").stdout.split())) == tokenizer.encode(text).ids


def test_the_cache_is_donated(build, folder):
    command = [build / "meshrun", "inspect", folder / "decode.jaxexport", "--json"]
    memory = json.loads(subprocess.check_output(command))["memory"]
    cache_bytes = 6 * 2 * 1024 * 768 * 4
    assert memory["aliased_bytes"] == cache_bytes
    assert memory["temporary_bytes"] < cache_bytes / 12


@pytest.mark.parametrize(
    ("prompt", "message"),
    [(b"\xff", "not UTF-8"), (" a" * 1024, "fewer than 1024")],
    ids=["bytes", "length"],
)
def test_bad_prompts_are_refused(gpt2, prompt, message):
    process = gpt2(prompt, check=False)
    assert process.returncode == 1
    assert message in process.stderr
