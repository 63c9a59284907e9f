"""What all the Python tests share."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]

# Set before the test files are imported, since they and JAX read these as they load.
os.environ["MESHRUN"] = str(Path(os.environ.get("MESHRUN", ROOT / "build/meshrun")).resolve())
os.environ["MESHRUN_CACHE"] = ""  # Tests neither use nor fill the user's cache.
os.environ.setdefault("JAX_PLATFORMS", "cpu")

# The package that the build laid out, for the tests and for the programs that they start.
PACKAGES = str(Path(os.environ["MESHRUN"]).parent / "python")
sys.path.insert(0, PACKAGES)
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [PACKAGES, os.environ.get("PYTHONPATH")]))


@pytest.fixture(scope="session")
def build():
    """The folder that holds the command, the libraries and the examples."""
    return Path(os.environ["MESHRUN"]).parent


@pytest.fixture
def run_under_plugin(build):
    """Runs Python with meshrun as JAX's back end, on four devices."""
    plugin = build / "libmeshrun_pjrt.so"
    if not plugin.exists():
        pytest.skip("the plugin was not built")

    def run(*arguments, platforms="meshrun"):
        environment = os.environ | {
            "JAX_PLATFORMS": platforms,
            "MESHRUN_PLUGIN": str(plugin),
            "MESHRUN_DEVICES": "4",
            "PYTHONPATH": os.pathsep.join(
                str(ROOT / name) for name in ("python", "tests/plugin/discovery", ".")
            ),
        }
        command = [sys.executable, *arguments]
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done

    return run
