"""Registers meshrun as a JAX back end. JAX calls `initialize` when it first looks for devices.

Nothing happens unless `JAX_PLATFORMS` (or the option `jax_platforms`) names meshrun. This package
stands apart from `meshrun`, so that other JAX programs do not pay for importing that.
"""

import importlib.util
import os
from pathlib import Path

PLATFORM = "meshrun"
LIBRARY = "libmeshrun_pjrt.so"


def library_path() -> Path:
    """The plugin: that of `MESHRUN_PLUGIN`, or else the one in the `meshrun` package."""
    if chosen := os.environ.get("MESHRUN_PLUGIN"):
        return Path(chosen)
    package = importlib.util.find_spec("meshrun")
    for folder in (package and package.submodule_search_locations) or ():
        for path in Path(folder).rglob(LIBRARY):
            return path
    raise FileNotFoundError(f"the meshrun package has no {LIBRARY}; set MESHRUN_PLUGIN to its path")


def client_options() -> dict[str, int]:
    import jax

    devices = os.environ.get("MESHRUN_DEVICES") or max(jax.config.values["jax_num_cpu_devices"], 1)
    return {"device_count": int(devices), "thread_count": int(os.environ.get("MESHRUN_THREADS", 0))}


def initialize() -> None:
    import jax

    from meshrun_jax import private

    if PLATFORM in (jax.config.values["jax_platforms"] or "").split(","):
        private.register(PLATFORM, str(library_path()), client_options())
