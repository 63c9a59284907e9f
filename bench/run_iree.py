"""Runs a module that IREE compiled, saves its results, and prints the median call's microseconds.

usage: run_iree.py MODULE.vmfb INPUTS.npz RESULTS.npz SECONDS
"""

import statistics
import sys
import time

import numpy as np
from iree import runtime

LEAST_CALLS = 3

if __name__ == "__main__":
    module_path, inputs_path, results_path, seconds = sys.argv[1:]
    module = runtime.load_vm_flatbuffer_file(module_path, driver="local-task")
    device = runtime.get_device("local-task")
    arguments = [runtime.asdevicearray(device, array) for array in np.load(inputs_path).values()]
    main = module.main
    results = main(*arguments)
    np.savez(results_path, *map(np.asarray, results if isinstance(results, tuple) else [results]))
    times: list[float] = []
    end = time.perf_counter() + float(seconds)
    while time.perf_counter() < end or len(times) < LEAST_CALLS:
        start = time.perf_counter()
        main(*arguments)
        times.append(time.perf_counter() - start)
    print(statistics.median(times) * 1e6)
