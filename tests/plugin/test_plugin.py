"""meshrun as JAX's back end."""


def test_unchanged_jax_code(run_under_plugin):
    run_under_plugin(
        "-m", "pytest", "-q", "--noconftest", "tests/plugin/on_meshrun.py", platforms="meshrun,cpu"
    )


def test_the_default_back_end_stays_unless_meshrun_is_named(run_under_plugin):
    script = "import jax; print(jax.default_backend())"
    assert run_under_plugin("-c", script, platforms="").stdout == "cpu\n"


def test_a_missing_private_name_costs_only_its_feature(run_under_plugin):
    script = """
import jax
from jax._src import compilation_cache as cache
kept = cache._is_cache_enabled
del cache._is_cache_enabled
jax.devices()
cache._is_cache_enabled = kept
print(jax.numpy.arange(4).sum(), jax.default_backend())
"""
    done = run_under_plugin("-c", script, platforms="meshrun")
    assert done.stdout == "6 meshrun\n"
    assert "goes without the persistent cache" in done.stderr
