import os
import subprocess

import pytest


@pytest.fixture(autouse=True, scope="session")
def needs_the_back_end():
    command = [os.environ["MESHRUN"], "devices", "--backend", "pjrt:"]
    probe = subprocess.run(command, capture_output=True, text=True, check=False)
    if "this build has no PJRT" in probe.stderr:
        pytest.skip("the build has no PJRT back end")
