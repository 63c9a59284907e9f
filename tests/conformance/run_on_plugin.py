"""Runs recorded harnesses with meshrun as JAX's back end, and prints their faults as JSON."""

import json
import sys
import warnings
import zlib
from pathlib import Path

import jax
import numpy as np
from cases import load_case, load_index
from judge import judge
from record_harnesses import host_arrays, load_harnesses


def recorded_arguments(harness, case):
    """The recorded inputs in the harness's own tree. Typed keys are made again, from the seed."""
    made = harness.dyn_args_maker(np.random.RandomState(zlib.crc32(case.name.encode())))
    leaves, tree = jax.tree.flatten(made)
    pairs = zip(leaves, case.inputs, strict=True)
    return tree.unflatten(kept if isinstance(leaf, np.ndarray) else leaf for leaf, kept in pairs)


def find_fault(harness, case):
    try:
        arguments = recorded_arguments(harness, case)
        judge(case, host_arrays(jax.jit(harness.dyn_fun)(*arguments)))
    except Exception as error:  # JAX raises many kinds.
        return f"{type(error).__name__}: {error}"
    return None


def main():
    folder, count = Path(sys.argv[1]), int(sys.argv[2])
    warnings.simplefilter("ignore")
    assert jax.default_backend() == "meshrun"
    harnesses = load_harnesses(wide=False)
    faults = {}
    for done, name in enumerate(load_index(folder)[:count], 1):
        if not (case := load_case(folder, name)).refusal:
            faults[name] = find_fault(harnesses[name], case)
        if done % 500 == 0:
            jax.clear_caches()
    print(json.dumps(faults))


if __name__ == "__main__":
    main()
