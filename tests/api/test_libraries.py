"""The libraries as a user links them."""

import os
import subprocess
from pathlib import Path

import pytest

MESHRUN = Path(os.environ.get("MESHRUN", "build/meshrun")).resolve()
BUILD = MESHRUN.parent
INCLUDE = Path(__file__).resolve().parents[2] / "include"

PROGRAM = """
func.func @main(%x: tensor<?xf32> {jax.symbolic_shape = ["n"]}) -> tensor<?xf32> {
  %0 = stablehlo.sqrt %x : tensor<?xf32>
  return %0 : tensor<?xf32>
}
"""

USER = r"""
#include <meshrun/meshrun.h>
#include <stdio.h>

int main(int count, char **arguments) {
  mr_client *client = NULL;
  mr_executable *roots = NULL;
  float x[2] = {4, 9}, y[2];
  const void *inputs[] = {x};
  void *outputs[] = {y};
  mr_status status = mr_client_create(NULL, &client);
  if (!status) status = mr_executable_open(client, arguments[count - 1], NULL, &roots);
  if (!status) status = mr_execute_on_host(roots, inputs, outputs);
  if (status) puts(mr_status_message(status));
  else printf("%g %g\n", y[0], y[1]);
  mr_status_destroy(status);
  mr_executable_destroy(roots);
  mr_client_destroy(client);
  return 0;
}
"""


def output(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def is_sanitized():
    return "san_" in output("nm", "-D", "--undefined-only", BUILD / "libmeshrun_rt.so")


@pytest.mark.parametrize(
    "flags",
    [
        ["-std=c99", "-pedantic", f"-L{BUILD}", f"-Wl,-rpath,{BUILD}", "-lmeshrun_rt"],
        ["-static", BUILD / "libmeshrun_rt.a", "-lm"],
    ],
    ids=["shared", "static"],
)
def test_the_runtime_runs_saved_executables(flags, tmp_path, monkeypatch):
    if is_sanitized():
        pytest.skip("the libraries need a sanitizer's runtime")
    monkeypatch.chdir(tmp_path)
    Path("roots.mlir").write_text(PROGRAM)
    Path("user.c").write_text(USER)
    output(MESHRUN, "compile", "roots.mlir", "-o", "two.mrx", "--shapes", "n=2", "--no-cache")
    output(MESHRUN, "compile", "roots.mlir", "-o", "any.mrx")
    output("cc", "-Wall", "-Werror", f"-I{INCLUDE}", "user.c", "-o", "user", *flags)
    assert output("./user", "two.mrx") == "2 3\n"
    assert "meshrun compile --shapes" in output("./user", "any.mrx")


@pytest.mark.parametrize("library", ["libmeshrun.so", "libmeshrun_rt.so"])
def test_only_the_api_is_exported_and_llvm_is_not_linked(library):
    names = output("nm", "-D", "--defined-only", "--just-symbols", BUILD / library).split()
    headers = "".join(header.read_text() for header in INCLUDE.glob("meshrun/*.h"))
    assert "mr_execute" in names
    assert [name for name in names if f"{name}(" not in headers and "san" not in name] == []
    assert "LLVM" not in output("readelf", "--dynamic", BUILD / library)


def test_the_runtime_is_small(tmp_path):
    if is_sanitized():
        pytest.skip("sanitizers enlarge the code")
    output("strip", "-o", tmp_path / "stripped.so", BUILD / "libmeshrun_rt.so")
    assert (tmp_path / "stripped.so").stat().st_size <= 1_500_000
