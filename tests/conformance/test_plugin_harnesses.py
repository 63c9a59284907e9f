"""The same harnesses, lowered and run by JAX itself on meshrun's plugin."""

import json

from cases import load_index
from test_harnesses import HERE, SAMPLE, listed_failures, record


def test_only_the_listed_harnesses_fail(run_under_plugin):
    folder = record(32)
    count = SAMPLE or len(load_index(folder))
    # One harness names XLA's CPU device.
    run = run_under_plugin(HERE / "run_on_plugin.py", folder, str(count), platforms="meshrun,cpu")
    faults = json.loads(run.stdout)
    failed = {name: fault for name, fault in faults.items() if fault}
    print(f"{len(faults) - len(failed)} of {len(faults)} pass on the plugin")
    unlisted = [f"{name}: {failed[name]}" for name in failed.keys() - listed_failures(32)]
    assert not unlisted, "\n".join(unlisted)
