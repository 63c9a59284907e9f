"""What the command shows on a terminal, and nowhere else."""

import contextlib
import os
import pty
import subprocess
from pathlib import Path

import pytest
from test_command import ENDLESS, MESHRUN

STORED = Path(__file__).resolve().parents[1] / "stored"


@contextlib.contextmanager
def on_terminal(*arguments, **variables):
    """Starts the command, and gives the other end of its terminal."""
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "NO_COLOR": ""} | variables
    with subprocess.Popen(
        [MESHRUN, *arguments], stdout=theirs, stderr=theirs, env=environment
    ) as process:
        os.close(theirs)
        try:
            yield ours
        finally:
            process.kill()
            os.close(ours)


def read(terminal, until=None):
    shown = b""
    with contextlib.suppress(OSError):  # The command has ended.
        while not (until and until in shown):
            shown += os.read(terminal, 4096)
    return shown


def test_a_long_run_shows_progress_on_a_terminal_alone(tmp_path):
    program = tmp_path / "endless.mlir"
    program.write_text(ENDLESS)
    command = ["run", program, "1", "--timeout"]
    with (
        subprocess.Popen([MESHRUN, *command, "1.5"], stderr=subprocess.PIPE) as piped,
        on_terminal(*command, "30") as terminal,
    ):
        assert b"running" in read(terminal, until=b"running")
        assert b"\r" not in piped.stderr.read()


@pytest.mark.parametrize(
    ("variables", "has_colors"), [({}, True), ({"NO_COLOR": "1"}, False), ({"TERM": "dumb"}, False)]
)
def test_colours_can_be_refused(variables, has_colors):
    for program in (STORED / "format_1/pipelined.mrx", "missing.mlir"):
        with on_terminal("inspect", program, **variables) as terminal:
            assert (b"\033[0m" in read(terminal)) == has_colors
