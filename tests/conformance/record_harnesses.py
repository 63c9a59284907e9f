"""Exports JAX's primitive harnesses, and stores each with its inputs and JAX's results.

It is a program of its own because the harnesses read the 64-bit mode when they are imported.
"""

import argparse
import collections
import os
import random
import sys
import warnings
import zlib
from pathlib import Path

import numpy as np
from cases import Case, case_path, save_case, save_index

WIDE_TYPES = ("int64", "float64", "complex128")


def load_harnesses(wide):
    """Gives the harnesses that JAX implements on a CPU, by a name that no two share."""
    os.environ["JAX_PLATFORMS"] = "cpu"
    os.environ["JAX_ENABLE_X64"] = str(int(wide))
    # Compiling is most of the time, and the programs are too small to gain from optimising.
    os.environ["XLA_FLAGS"] = (
        "--xla_backend_optimization_level=0 --xla_cpu_parallel_codegen_split_count=1"
    )
    del sys.argv[1:]  # The import parses them as its own.
    np.random.seed(0)  # A few harnesses draw their inputs as they are imported.
    from jax._src.internal_test_util import test_harnesses

    seen = collections.Counter()
    named = {}
    for harness in test_harnesses.all_harnesses:
        name = harness.fullname
        # The others are the same in both modes.
        is_wide = any(type_name in name for type_name in WIDE_TYPES)
        if harness.filter("cpu") and (is_wide or not wide):
            seen[name] += 1
            named[name if seen[name] == 1 else f"{name}#{seen[name]}"] = harness
    return named


def host_arrays(tree):
    import jax

    def is_key(leaf):
        return jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key)

    leaves = jax.tree.leaves(jax.device_put(tree))
    return [np.asarray(jax.random.key_data(leaf) if is_key(leaf) else leaf) for leaf in leaves]


def record(name, harness):
    import jax

    options = {k: v for k, v in harness.params.items() if type(v) in (bool, int, float, str)}
    case = Case(name, harness.group_name, options)
    try:
        arguments = harness.dyn_args_maker(np.random.RandomState(zlib.crc32(name.encode())))
        function = jax.jit(harness.dyn_fun)
        case.program = bytes(jax.export.export(function, platforms=["cpu"])(*arguments).serialize())
        case.inputs = host_arrays(arguments)
        case.expected = host_arrays(function(*arguments))
    except Exception as error:  # JAX raises many kinds.
        case.refusal = f"{type(error).__name__}: {error}".splitlines()[0]
    return case


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--bits", type=int, choices=(32, 64), default=32)
    parser.add_argument("--sample", type=int, help="only so many, chosen with a fixed seed")
    parser.add_argument("--share", type=int, nargs=2, default=(0, 1), metavar=("INDEX", "COUNT"))
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    harnesses = load_harnesses(options.bits == 64)
    names = sorted(harnesses)
    random.Random(0).shuffle(names)
    options.folder.mkdir(parents=True, exist_ok=True)
    save_index(options.folder, names)

    import jax

    index, count = options.share
    for done, name in enumerate(names[: options.sample][index::count], 1):
        if not case_path(options.folder, name).exists():
            save_case(options.folder, record(name, harnesses[name]))
        if done % 500 == 0:
            jax.clear_caches()  # Each executable holds memory mappings, of which there is a limit.


if __name__ == "__main__":
    main()
