"""The examples that need no Python."""

import re
import struct
import subprocess
from pathlib import Path

EXPORT = Path("examples/first_program/fit_line.jaxexport")
LINE = "y = 2.000 x + 1.000\n"


def output(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, check=True, **options).stdout


def test_the_first_program(build):
    assert output(build / "examples/first_program", EXPORT) == LINE


def test_a_module_is_built_linked_and_differentiated(build):
    expected = "4 ops give 7.000, with slopes 0.286 0.429 0.857\n"
    assert output(build / "examples/build_and_link") == expected


def test_the_export_names_no_folder():
    assert b"export.py" in EXPORT.read_bytes()
    assert b"/export.py" not in EXPORT.read_bytes()


def test_the_embedded_program_needs_no_file(build, tmp_path):
    program = build / "examples/embedded"
    assert output(program, cwd=tmp_path, env={}) == LINE
    needed = re.findall(r"\[(lib\w+)\.so", output("readelf", "--dynamic", program))
    assert "libc" in needed
    assert set(needed) <= {"libc", "libm"}


def test_run_saved_checks_the_size_of_its_input(build):
    command = [build / "examples/run_saved", build / "examples/fit_line.mrx"]
    points = struct.pack("8f", 0, 1, 2, 3, 4, 3, 2, 1)
    line = subprocess.run(command, input=points, capture_output=True, check=True).stdout
    assert [round(value, 3) for value in struct.unpack("2f", line)] == [-1, 4]
    for data, message in [(points[:-1], b"ends within argument 1"), (points + b"0", b"goes on")]:
        process = subprocess.run(command, input=data, capture_output=True)
        assert (process.returncode, process.stdout) == (1, b"")
        assert message in process.stderr
