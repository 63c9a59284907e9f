"""What all the Python tests share."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]

# Set before the test files are imported, since they and JAX read these as they load.
os.environ["MESHRUN"] = str(Path(os.environ.get("MESHRUN", ROOT / "build/meshrun")).resolve())
os.environ["MESHRUN_CACHE"] = ""  # Tests neither use nor fill the user's cache.
os.environ.setdefault("JAX_PLATFORMS", "cpu")


@pytest.fixture(scope="session")
def build():
    """The folder that holds the command, the libraries and the examples."""
    return Path(os.environ["MESHRUN"]).parent
