"""Programs compiled for other CPUs give JAX's values on libmeshrun_rt.

QEMU plays a CPU with just the target's instructions, so that a stray newer one, in generated code
or in a kernel, ends the run.
"""

import platform
import re
import shutil
import struct
import subprocess

import pytest

from bench.cases import (
    MESHRUN,
    SUITE,
    CaseError,
    call,
    check_results,
    export_workload,
    pack_arguments,
    unpack_results,
)

# The large cases would take minutes each under emulation.
NAMES = [name for name in SUITE if not name.startswith(("gpt_", "resnet"))]
EMULATED_CPUS = {"x86-64": "qemu64", "x86-64-v2": "Nehalem"}

needs_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86-64 build")


def require(*programs):
    for program in programs:
        if not shutil.which(program):
            pytest.skip(f"{program} is not installed")


@pytest.fixture(scope="module", params=NAMES)
def case(request, tmp_path_factory):
    return export_workload(request.param, tmp_path_factory.mktemp(request.param))


@pytest.fixture(scope="session")
def aarch64_runner(build):
    require("aarch64-linux-gnu-gcc", "qemu-aarch64")
    folder = build / "aarch64"
    options = ["-DMESHRUN_RUNTIME_ONLY=ON", "-DMESHRUN_TENSOR_FILES=OFF", "-DMESHRUN_WERROR=ON"]
    call("cmake", "-B", folder, "-G", "Ninja", "--toolchain", "cmake/aarch64.cmake", *options, ".")
    call("cmake", "--build", folder, "--target", "run_saved")
    return ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", folder / "examples/run_saved"]


def compile_for(case, triple, cpu):
    saved = case.program.with_name(f"{cpu}.mrx")
    call(MESHRUN, "compile", case.program, "-o", saved, "--target", triple, "--cpu", cpu)
    return saved


def check_run(case, *command):
    check_results(case, unpack_results(case, call(*command, stdin=pack_arguments(case))))


def test_aarch64(case, aarch64_runner):
    check_run(case, *aarch64_runner, compile_for(case, "aarch64-linux-gnu", "generic"))


@needs_x86
@pytest.mark.parametrize("cpu", EMULATED_CPUS)
def test_older_x86_levels(case, cpu, build):
    require("qemu-x86_64")
    saved = compile_for(case, "x86_64-linux-gnu", cpu)
    check_run(case, "qemu-x86_64", "-cpu", EMULATED_CPUS[cpu], build / "examples/run_saved", saved)


@needs_x86
@pytest.mark.parametrize("cpu", ["x86-64-v3", "x86-64-v4"])
def test_newer_x86_levels_run_or_are_refused(case, cpu, build):
    """QEMU is very slow at AVX2 and has no AVX-512, so these go to this machine's own CPU."""
    command = build / "examples/run_saved", compile_for(case, "x86_64-linux-gnu", cpu)
    own_level = re.search(r"x86-64(-v\d)?", call(MESHRUN, "devices").decode())[0]
    if cpu <= own_level:
        check_run(case, *command)
    else:
        with pytest.raises(CaseError, match="ended with 1: .*lacks"):
            check_run(case, *command)


@needs_x86
def test_imported_llvm_ir_on_aarch64(aarch64_runner, build, tmp_path):
    require("clang-14")
    source, code, saved = tmp_path / "table.c", tmp_path / "table.bc", tmp_path / "table.mrx"
    source.write_text(
        "int abs(int), toupper(int), count;\n"
        "int (*functions[])(int) = {abs, toupper};\n"
        "void collatz(const int *x, int n, int *y) {\n"
        "  while (n--) y[n] = functions[n % 2](x[n]) + count++;\n"
        "}\n"
    )
    call("clang-14", "--target=aarch64-linux-gnu", "-emit-llvm", "-c", source, "-o", code)
    options = "--target", "aarch64-linux-gnu", "--llvm-ir", code, "-o", saved
    call(build / "meshrun", "compile", "examples/extending/collatz.mlir", *options)
    given = struct.pack("4i", -10, 97, -20, 98)
    output = subprocess.run([*aarch64_runner, saved], input=given, capture_output=True).stdout
    assert struct.unpack("4i", output) == (13, 67, 21, 66)
