"""Runs each pipeline case across the ranks, and on one of them alone."""

import sys
from pathlib import Path

import numpy as np

import meshrun


def run(case, **options):
    pipeline = meshrun.Pipeline.from_file(case / "config.json")
    client = meshrun.Client(device_count=pipeline.device_count, **options)
    executable = meshrun.compile(case / "program.mlir", client=client, pipeline=pipeline)
    with np.load(case / "inputs.npz") as inputs:
        results = executable(*(inputs[f"arr_{index}"] for index in range(len(inputs))))
    return [np.asarray(result) for result in (results if type(results) is tuple else [results])]


cluster = meshrun.default_cluster()
cases = [Path(name) for name in sys.argv[1:]]
own = {case: run(case, local=True) for case in cases[cluster.rank :: cluster.rank_count]}
for case in cases:
    results = run(case)
    if case not in own:
        continue
    with np.load(case / "expected.npz") as expected:
        for index, (actual, alone) in enumerate(zip(results, own[case], strict=True)):
            np.testing.assert_allclose(actual, alone, 1e-6, 1e-7, err_msg=case.name, strict=True)
            np.testing.assert_allclose(actual, expected[f"arr_{index}"], 1e-4, 1e-5)
    print(f"{case.name} agrees\n", end="", flush=True)
