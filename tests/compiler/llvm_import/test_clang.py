"""C functions as a part of an executable, and as a library."""

import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import meshrun

CLANG = shutil.which("clang-14") or shutil.which("clang")
EXAMPLE = Path("examples/extending").resolve()
INCLUDE = Path("include").resolve()

pytestmark = pytest.mark.skipif(not CLANG, reason="no clang")

SOURCE = r"""
#include <complex.h>
#include <math.h>
#include <meshrun/custom_call.h>
#include <stdio.h>

static float (*functions[])(float) = {tanhf, exp2f};
static FILE **streams[] = {&stdout, &stderr};
static int count;

mr_status meshrun_call_apply(void *state, const mr_call *call) {
  double which;
  mr_status status = mr_call_get_number(call, "which", &which);
  if (status) return status;
  const float *x = call->arguments[0].data;
  float *y = call->results[0].data;
  for (int i = 0; i < call->results[0].type.dimensions[0]; i++) {
    y[i] = crealf((functions[(int)which](x[i]) + I) * (1 + x[0] * I));
  }
  fprintf(*streams[(int)which], "call %d\n", ++count);
  fprintf(stderr, "done\n");
  return MR_OK;
}
"""

PROGRAM = """
func.func @main() {
  %t = stablehlo.after_all : !stablehlo.token
  %in:2 = "stablehlo.infeed"(%t) : (!stablehlo.token) -> (tensor<3xf32>, !stablehlo.token)
  %y = stablehlo.custom_call @apply(%in#0) {api_version = 4 : i32, backend_config = {which = 1}}
      : (tensor<3xf32>) -> tensor<3xf32>
  %u = "stablehlo.outfeed"(%y, %in#1) : (tensor<3xf32>, !stablehlo.token) -> !stablehlo.token
  return
}
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*command, **options):
    return subprocess.run(command, capture_output=True, **options)


def check(*command, **options):
    done = run(*command, **options)
    assert done.returncode == 0, done.stderr
    return done


def test_the_example_runs_from_a_saved_file_without_the_compiler(build):
    check(CLANG, "-O2", "-emit-llvm", "-c", EXAMPLE / "collatz.c")
    program = EXAMPLE / "collatz.mlir"
    check(build / "meshrun", "compile", program, "--llvm-ir", "collatz.bc", "-o", "first.mrx")
    Path("collatz.bc").unlink()
    check(
        build / "meshrun", "compile", "first.mrx", "--llvm-option", "-unroll-count=2", "-o", "again"
    )
    for saved in "first.mrx", "again":
        command = build / "examples/run_saved", saved
        steps = check(*command, input=np.int32([1, 6, 7, 27]).tobytes()).stdout
        assert np.frombuffer(steps, np.int32).tolist() == [0, 8, 16, 111]
    failed = run(*command, input=bytes(16))
    assert b"collatz.mlir:3:12: the custom call @collatz: the function returned 1" in failed.stderr


def test_from_python_as_text():
    text = check(CLANG, "-emit-llvm", "-S", "-o-", EXAMPLE / "collatz.c", text=True).stdout
    executable = meshrun.compile(EXAMPLE / "collatz.mlir", llvm_ir=[text])
    assert meshrun.load(executable.serialize())([1, 2, 3, 4]).tolist() == [0, 1, 7, 2]


@pytest.mark.parametrize(
    ("flag", "options"),
    [
        ("--llvm-ir", ["-emit-llvm", "-c"]),
        ("--llvm-ir", ["-emit-llvm", "-c", "-O2", "-g", "-fno-pic", "-fstack-protector-all"]),
        ("--load", ["-shared", "-fPIC", "-lm"]),
    ],
)
def test_a_plain_function_with_variables_and_the_c_library(flag, options):
    Path("apply.c").write_text(SOURCE)
    Path("main.mlir").write_text(PROGRAM)
    np.save("in.npy", np.float32([1, 2, 3]))
    check(CLANG, f"-I{INCLUDE}", "apply.c", "-o", "code", *options)
    command = os.environ["MESHRUN"], "run", "main.mlir", flag, "code"
    done = check(*command, "--infeed", "in.npy", "--outfeed", "out.npz")
    assert done.stderr == b"call 1\ndone\n"
    assert np.load("out.npz")["arr_0"].tolist() == [1, 3, 7]
    assert b"main.mlir:4:11: stablehlo.infeed: the infeed has ended" in run(*command).stderr


def test_a_profiled_call_has_the_same_variables():
    source = b"static int count; int next(int *out) { *out = ++count; return 0; }"
    module = check(CLANG, "-O2", "-emit-llvm", "-c", "-x", "c", "-", "-o", "-", input=source).stdout
    program = b"""func.func @main() -> tensor<i32> {
      %0 = stablehlo.custom_call @next() {has_side_effect = true} : () -> tensor<i32>
      return %0 : tensor<i32>
    }"""
    counter = meshrun.compile(program, llvm_ir=[module])
    first = counter()
    with meshrun.profile() as profile:
        second = counter()
    assert [np.asarray(count).item() for count in (first, second, counter())] == [1, 2, 3]
    assert [event.name for event in profile.events if event.category == "kernel"] == ["next"]


def test_code_that_llvm_cannot_emit_is_an_error_and_compiling_goes_on():
    for_a_gpu = """
      declare i32 @llvm.amdgcn.workitem.id.x()
      define i32 @collatz(ptr %in, i32 %count, ptr %out) {
        %id = call i32 @llvm.amdgcn.workitem.id.x()
        ret i32 %id
      }"""
    for _ in range(3):
        with pytest.raises(meshrun.InvalidArgumentError, match=r"Cannot select.*amdgcn"):
            meshrun.compile(EXAMPLE / "collatz.mlir", llvm_ir=[for_a_gpu])
    test_from_python_as_text()
