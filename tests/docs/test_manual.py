"""Runs the manual's snippets, and checks its names and links.

A page's Python and its `meshrun` commands run in order, in a folder of sample files. A whole C
program runs too, and a fragment of C is compiled. A snippet that needs more than this machine has a
line `<!-- Not run: WHY -->` before it, and only its syntax and its flags are checked.
"""

import ast
import contextlib
import functools
import re
import shutil
import subprocess
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import meshrun

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
SNIPPET = re.compile(r"^(<!-- Not run: .+? -->\n+)?```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"(?:build/)?meshrun +(\w+)(.*)")
REACHES_OUT = re.compile(
    r"tcp://|\d+\.\d+\.\d+\.\d+|remote:|localhost|cuda|tpu\b|srun|meshrun serve"
)
X = np.float32([1, 2, 3])

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")

    def export(name, function, *arguments):
        exported = jax.export.export(jax.jit(function))(*arguments)
        (folder / f"{name}.jaxexport").write_bytes(exported.serialize())
        (folder / f"{name}.mlir").write_text(exported.mlir_module())

    def staged(x):
        first, second = (lambda x: x * x), (lambda x: x + 1)
        first.__name__, second.__name__ = "first", "second"
        return jax.jit(second)(jax.jit(first)(x))

    export("model", jnp.tanh, X)
    export("loss", lambda w, x: jnp.sum(w * x), X, X)
    export("layer", jnp.square, np.ones(8, np.float32))
    for name in "step", "train":
        export(name, staged, X)
    pipeline = meshrun.Pipeline({"first": 1, "second": 1})
    for name in "pipeline", "stages":
        (folder / f"{name}.json").write_text(pipeline.text)
    np.savez(folder / "inputs.npz", X)
    for name in "w", "x":
        np.save(folder / f"{name}.npy", X)
    return folder


def given_names():
    """What the manual's fragments of Python take for granted."""
    weights = np.ones((2, 3), np.float32)
    return {
        **{"jax": jax, "jnp": jnp, "np": np, "meshrun": meshrun},
        **{"w": X, "x": X, "weights": weights, "batch": weights, "batches": [X]},
        "initial_weights": lambda: weights,
        "step": meshrun.jit(lambda weights, batch: (weights - batch, batch.sum())),
        "train_step": meshrun.jit(jnp.subtract),
    }


def run(command, folder, **options):
    done = subprocess.run(
        command, cwd=folder, capture_output=True, text=True, timeout=120, **options
    )
    assert done.returncode == 0, f"{command}\n{done.stderr}"
    return done.stdout


@functools.cache
def help_of(build, command):
    return run([build / "meshrun", command, "--help"], build)


def check_shell(text, is_run, folder, build):
    for line in text.replace("\\\n", " ").splitlines():
        if not (found := COMMAND.search(line)):
            continue
        for flag in re.findall(r"(?<= )--[a-z-]+", found[2].split(" # ")[0]):
            assert f"{flag} " in help_of(build, found[1]), line
        if is_run and found.start() == 0:
            run(f"'{build}/meshrun' {found[1]} {found[2]}", folder, shell=True)


def check_c(text, is_run, folder, build):
    compiler = ["cc", "-Werror", f"-I{ROOT}/include", "-x", "c", "-"]
    if "int main(" in text:
        run([*compiler, f"-L{build}", f"-Wl,-rpath,{build}", "-lmeshrun"], folder, input=text)
        assert not is_run or run(["./a.out"], folder)
        return
    # A function in the fragment becomes a nested one, which cannot be static.
    body = re.sub(r"^static ", "", text, flags=re.MULTILINE)
    context = Path(__file__).with_name("context.h")
    source = f"mr_status fragment(void) {{\n{body}\nreturn MR_OK;\n}}"
    run([*compiler, "-fsyntax-only", "-include", context], folder, input=source)


@each_page
def test_snippets(page, samples, build, tmp_path):
    folder = shutil.copytree(samples, tmp_path / "samples")
    names = given_names()
    for excuse, language, text in SNIPPET.findall(page.read_text()):
        if language in ("sh", "python"):
            assert excuse or not REACHES_OUT.search(text), f"mark this as not run:\n{text}"
        if language == "sh":
            check_shell(text, not excuse, folder, build)
        elif language == "c":
            check_c(text, not excuse, folder, build)
        elif language == "json":
            meshrun.Pipeline.from_text(text)
        elif language == "python" and excuse:
            ast.parse(text)
        elif language == "python":
            with contextlib.chdir(folder):
                exec(text, names)
    meshrun.set_default_client(None)


@functools.cache
def words_of_the_code():
    files = (path for top in ("include", "src", "tests") for path in (ROOT / top).rglob("*.[ch]"))
    return {word for path in files for word in re.findall(r"\w+", path.read_text())}


@each_page
def test_the_names_exist(page):
    text = page.read_text()
    assert {*re.findall(r"\b(?:mr|MR)_\w*[a-zA-Z0-9]\b", text)} - words_of_the_code() == set()
    in_python = {*re.findall(r"(?<![\w/\"])meshrun\.(\w+)", text)} - {"h", "so", "pc"}
    assert {name for name in in_python if not hasattr(meshrun, name)} == set()


@each_page
def test_the_links_lead_somewhere(page):
    prose = re.sub(r"`[^`]*`", "code", SNIPPET.sub("", page.read_text()))
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else []
        anchors = {
            re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
        }
        assert not anchor or anchor in anchors, f"{path}#{anchor}"
