"""Past each limit of docs/limits.md, the refusal comes under a cap on memory."""

import resource
import subprocess
from pathlib import Path

import numpy as np
import pytest
from test_command import MESHRUN, identity

MEBIBYTE = 1 << 20


@pytest.fixture(autouse=True)
def _workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def refusal(*arguments, mebibytes=64):
    """The cap counts the memory that is written, and so not a file's mapping."""

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (mebibytes * MEBIBYTE,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))

    done = subprocess.run([MESHRUN, *arguments], capture_output=True, text=True, preexec_fn=cap)
    assert done.returncode in (1, 2), done.stderr
    return done.stderr


def write_sparse(path, start, size):
    with open(path, "wb") as file:
        file.write(start)
        file.truncate(size)


def calls(depth, fan_out):
    functions = [
        f"func.func private @f{i}() {{\n" + f"call @f{i + 1}() : () -> ()\n" * fan_out + "return }"
        for i in range(depth)
    ]
    functions.append(f"func.func private @f{depth}() {{ return }}")
    return "\n".join([*functions, "func.func @main() { call @f0() : () -> ()\nreturn }"])


PROGRAMS = {
    "at most 32 dimensions": identity("1x" * 33 + "f32"),
    "at most 2^56 bytes": identity("4294967296x4294967296xf32"),
    "levels deep": "func.func @main() {" + '"a.b"() ({' * 100_000,
    "nest more than 400 deep": calls(2000, 1),
    "write the repeated calls as a loop": calls(60, 2),
    "from 1 to 65536 devices": (
        "module attributes {mhlo.num_partitions = 70000 : i32} {func.func @main() {return}}"
    ),
}


@pytest.mark.parametrize("message", PROGRAMS)
def test_a_program_past_a_limit_is_refused(message):
    Path("program").write_text(PROGRAMS[message])
    assert message in refusal("run", "program")


def test_too_many_ops_are_refused():
    ops = '"a.b"() : () -> ()\n' * 2_000_000
    Path("program").write_text(f"func.func @main() {{\n{ops}return }}")
    assert "at most 1,000,000 ops" in refusal("run", "program", mebibytes=800)


def test_huge_files_are_refused_without_being_read():
    write_sparse("huge", b"func.func", 17 << 30)
    write_sparse("blank", b"", 8 << 30)
    Path("small").write_text(identity("f32"))
    assert "at most 16 GiB" in refusal("run", "huge")
    assert "not StableHLO" in refusal("run", "blank")
    assert "not an .npy" in refusal("run", "small", "blank")
    assert "at most 64 MiB" in refusal("run", "small", "--pipeline", "blank")


def test_llvm_is_not_started_without_memory_to_spare():
    Path("program").write_text(identity("f32"))
    assert "out of memory" in refusal("run", "program", "1", "--threads", "1", mebibytes=32)


def test_a_header_cannot_claim_memory():
    Path("program").write_text(identity("10000000000xf32"))
    with open("x.npy", "wb") as file:
        header = {"descr": "<f4", "fortran_order": False, "shape": (10**10,)}
        np.lib.format.write_array_header_1_0(file, header)
    assert "truncated" in refusal("run", "program", "x.npy")
    assert "out of memory" in refusal("run", "program", "zeros")
