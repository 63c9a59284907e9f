"""The speed suite gives XLA's values with meshrun as JAX's back end."""


def test_the_speed_suite(run_under_plugin):
    script = """
import jax, numpy as np
from bench.cases import REFERENCES, SUITE, describe_difference
for name, build in SUITE.items():
    function, arguments = build()
    results = jax.jit(function)(*arguments)
    assert {device.platform for device in results[0].devices()} == {"meshrun"}
    with jax.default_device(jax.devices("cpu")[0]):
        expected = REFERENCES.get(name, jax.jit(function))(*arguments)
    for result, value in zip(results, expected, strict=True):
        difference = describe_difference(np.asarray(result), np.asarray(value))
        assert not difference, f"{name} {difference}"
"""
    run_under_plugin("-c", script, platforms="meshrun,cpu")
