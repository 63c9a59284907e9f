"""The section that times the programs of examples/libraries. Both sides run the same export."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import jax
import numpy as np

from bench.cases import MESHRUN, Case, call
from bench.section import Figures, Section, compare_with_xla, has_environment
from bench.timing import Settings

EXAMPLES = ["diffrax_solve", "numpyro_chain", "mjx_step", "flax_training"]
PYTHON = Path(".venv/libraries/bin/python")


def export_once(name: str) -> Path:
    """Tracing takes longer than timing, so an export is kept until what made it changes."""
    sources = [f"examples/libraries/{name}.py", "examples/libraries/exporting.py"]
    sources.append("requirements/python/libraries.txt")
    digest = hashlib.sha256(b"".join(Path(source).read_bytes() for source in sources))
    stem = MESHRUN.parent / "library_exports" / f"{name}-{digest.hexdigest()[:12]}"
    if not stem.with_suffix(".out.npz").exists():
        call(PYTHON, "-m", f"examples.libraries.{name}", stem)
    return stem


def load_example(name: str, folder: Path) -> Case:
    stem = export_once(name)
    program, inputs = folder / "program.jaxexport", stem.with_suffix(".in.npz")
    program.write_bytes(stem.with_suffix(".jaxexport").read_bytes())
    function = jax.jit(jax.export.deserialize(bytearray(program.read_bytes())).call)
    with np.load(inputs) as given, np.load(stem.with_suffix(".out.npz")) as expected:
        arguments = jax.device_put(list(given.values()))
        return Case(function, arguments, program, inputs, list(expected.values()))


def measure_libraries(names: Sequence[str], settings: Settings) -> Figures:
    if not has_environment("libraries"):
        return {}
    return compare_with_xla(load_example, names, settings)


SECTIONS = [Section("libraries", EXAMPLES, measure_libraries)]
