"""The command line, as a user drives it."""

import json
import os
import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest

MESHRUN = Path(os.environ.get("MESHRUN", "build/meshrun")).resolve()

AFFINE = """
func.func @main(%w: tensor<2xf32> loc("params['scale']"), %x: tensor<2xf32> loc("x"),
                %n: tensor<i8> loc("count")) -> (tensor<2xf32>, tensor<i8>) {
  %0 = stablehlo.multiply %w, %x : tensor<2xf32>
  %1 = stablehlo.negate %n : tensor<i8>
  return %0, %1 : tensor<2xf32>, tensor<i8>
}
"""
AFFINE_OUTPUT = "arr_0: f32[2] = [3, -0.5]\narr_1: i8[] = 7\n"

SYMBOLIC = """
func.func @main(%x: tensor<?xf32> {jax.symbolic_shape = ["2*b"]}) -> tensor<?xf32> {
  %0 = stablehlo.negate %x : tensor<?xf32>
  return %0 : tensor<?xf32>
}
"""

ENDLESS = """
func.func @main(%x: tensor<f32>) -> tensor<f32> {
  %0 = stablehlo.while(%v = %x) : tensor<f32>
  cond {
    %1 = stablehlo.compare EQ, %v, %v : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %1 : tensor<i1>
  } do {
    %1 = stablehlo.negate %v : tensor<f32>
    stablehlo.return %1 : tensor<f32>
  }
  return %0 : tensor<f32>
}
"""


def identity(tensor_type, attributes=""):
    return (
        f"func.func @main(%x: tensor<{tensor_type}> {attributes}) -> tensor<{tensor_type}> {{\n"
        f"  return %x : tensor<{tensor_type}>\n}}\n"
    )


def meshrun(*arguments, status=0, stdin=""):
    done = subprocess.run(
        [MESHRUN, *arguments], input=stdin, capture_output=True, text=True, timeout=60, check=False
    )
    assert done.returncode == status, done.stderr
    return done


def floats(*values):
    return np.array(values, np.float32)


@pytest.fixture(autouse=True)
def _workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MESHRUN_CACHE", str(tmp_path / "cache"))
    Path("affine.mlir").write_text(AFFINE)
    Path("symbolic.mlir").write_text(SYMBOLIC)
    np.savez("in.npz", floats(1.5, 2), floats(2, -0.25), np.int8(-7))


def test_inputs_bind_by_position_and_by_name():
    np.save("x.npy", floats(2, -0.25))
    np.savez("named.npz", x=floats(2, -0.25), **{"params/scale": floats(1.5, 2)})
    header = json.dumps({"scale": {"dtype": "F32", "shape": [2], "data_offsets": [0, 8]}}).encode()
    weights = struct.pack("<Q", len(header)) + header + floats(1.5, 2).tobytes()
    Path("my weights.safetensors").write_bytes(weights)
    for inputs in (
        ["in.npz"],
        ["[1.5, 2]", "x.npy", "-7"],
        ["count=-7", "x=x.npy", "[1.5,2]"],
        ["named.npz", "-7"],
        ["x.npy", "my weights.safetensors", "-7"],
    ):
        assert meshrun("run", "affine.mlir", *inputs).stdout == AFFINE_OUTPUT


def test_positional_entries_go_in_numeric_order():
    arguments = ", ".join(f"%a{i}: tensor<i32>" for i in range(12))
    program = f"func.func @main({arguments}) -> tensor<i32> {{ return %a10 : tensor<i32> }}"
    np.savez(
        "many.npz", **{name: np.int32(name[4:]) for name in sorted(f"arr_{i}" for i in range(12))}
    )
    assert meshrun("run", "-", "many.npz", stdin=program).stdout == "arr_0: i32[] = 10\n"


@pytest.mark.parametrize(
    ("tensor_type", "literal", "shown"),
    [
        ("2x2xi1", "[[true, 0], [1, False]]", "[[true, false],\n [true, false]]"),
        ("ui64", "18446744073709551615", "18446744073709551615"),
        ("2xi4", "[-8, 7]", "[-8, 7]"),
        ("3xbf16", "[-inf, nan, 0.5]", "[-inf, nan, 0.5]"),
        ("f64", "0.1", "0.1"),
        ("2xcomplex<f32>", "[1-2j, 3j]", "[1-2j, 0+3j]"),
        ("0xf32", "[]", "[]"),
        ("2000xi32", "ones", "[1, 1, 1, ..., 1, 1, 1]"),
    ],
)
def test_literals_take_their_arguments_type(tensor_type, literal, shown):
    output = meshrun("run", "-", literal, stdin=identity(tensor_type)).stdout
    assert output.split("=")[1].strip() == shown


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (
            "run affine.mlir ones",
            "expected 3 inputs, got 1; the first one missing is argument 1, x",
        ),
        ("run affine.mlir in.npz 1", "expected 3 inputs, got 4"),
        ("run affine.mlir [1,2,3] ones 1", "expected f32[2], got f32[3]"),
        (
            "run affine.mlir wide.npy ones 1",
            "wide.npy: argument 0 ('params['scale']'): expected f32",
        ),
        ("run affine.mlir wide.npy ones 1", "astype('float32')"),
        ("run affine.mlir ones ones 128", "'128' is not a value of type i8"),
        ("run affine.mlir ones ones 1.5", "'1.5' is not a value of type i8"),
        ("run affine.mlir [[1],2] ones 1", "different depths"),
        ("run affine.mlir ones ones cont=1", "did you mean 'count'?"),
        ("run affine.mlir ones x=ones x=ones", "given twice"),
        ("run affine.mlir absent.npz", "absent.npz"),
        ("run absent.mlir", "absent.mlir: cannot open it"),
        ("run in.npz affine.mlir", "the program comes before its inputs"),
        ("run affine.mlir in.npz --thread 2", "did you mean '--threads'?"),
        ("run affine.mlir in.npz --threads 0", "positive integer"),
        ("run affine.mlir in.npz -o", "needs a value"),
        ("run affine.mlir in.npz -o absent/out.npz", "absent/out.npz"),
        ("run affine.mlir in.npz --backend gpu", "unknown back end 'gpu'"),
        ("run symbolic.mlir [1,2] --shapes b=2", "expected f32[4], got f32[2]"),
        ("bench symbolic.mlir", "--shapes"),
        ("compile affine.mlir", "-o FILE.mrx"),
        ("compile affine.mlir -o a.mrx --cpu z80", "unknown CPU 'z80'"),
        ("opt affine.mlir --passes polish", "unknown pass 'polish'"),
        ("inspect", "usage: meshrun inspect PROGRAM"),
        ("rum", "did you mean 'run'?"),
    ],
)
def test_bad_input_is_explained(arguments, message):
    np.save("wide.npy", np.ones(2))
    assert message in meshrun(*arguments.split(), status=2).stderr


def test_results_are_written_and_compared():
    assert meshrun("run", "affine.mlir", "in.npz", "-o", "out.npz").stdout == ""
    with np.load("out.npz") as results:
        assert results["arr_0"].tolist() == [3, -0.5]
        assert results["arr_1"] == np.int8(7)
    for expected, status, message in [
        ((floats(3.002, -0.5), np.int8(7)), 0, ""),
        ((floats(3, -0.51), np.int8(7)), 1, "at [1] expected -0.51, got -0.5"),
        ((floats(3, np.nan), np.int8(7)), 1, "expected nan"),
        ((floats(np.inf, -0.5), np.int8(7)), 1, "expected inf"),
        ((floats(3, -0.5), np.int8(8)), 1, "arr_1: 1 of 1 elements differ"),
        ((floats(3, -0.5), np.int32(7)), 1, "expected i32[], got i8[]"),
        ((floats(3, -0.5),), 1, "the program has 2 results"),
    ]:
        np.savez("expected.npz", *expected)
        done = meshrun("run", "affine.mlir", "in.npz", "--expect", "expected.npz", status=status)
        assert message in done.stderr


def test_a_failed_run_keeps_the_old_output():
    Path("out.npz").write_text("precious")
    done = meshrun("run", "-", "1", "--timeout", "0.05", "-o", "out.npz", stdin=ENDLESS, status=1)
    assert "deadline" in done.stderr
    assert Path("out.npz").read_text() == "precious"


def test_bench_reports_times_and_skips_the_cache():
    program = identity("8xf32", "{tf.aliasing_output = 0 : i32}")
    times = json.loads(meshrun("bench", "-", "--seconds", "0.01", "--json", stdin=program).stdout)
    assert times["compile_ms"] > 0
    assert 0 <= times["min_us"] <= times["median_us"] <= times["p999_us"]
    assert not Path("cache").exists()


def test_the_cache_serves_the_second_run(monkeypatch):
    monkeypatch.setenv("MESHRUN_LOG", "cache=info")
    assert "miss" in meshrun("run", "affine.mlir", "in.npz").stderr
    second = meshrun("run", "affine.mlir", "in.npz")
    assert "hit" in second.stderr
    assert second.stdout == AFFINE_OUTPUT
    assert meshrun("run", "affine.mlir", "in.npz", "--no-cache").stderr == ""


def test_saved_executables_are_reproducible_and_checked():
    meshrun("compile", "affine.mlir", "-o", "first.mrx")
    meshrun("compile", "affine.mlir", "-o", "cached.mrx")
    meshrun("compile", "first.mrx", "-o", "again.mrx", "--no-cache", "--threads", "1")
    saved = Path("first.mrx").read_bytes()
    assert saved == Path("cached.mrx").read_bytes() == Path("again.mrx").read_bytes()
    assert meshrun("run", "first.mrx", "in.npz").stdout == AFFINE_OUTPUT
    Path("short.mrx").write_bytes(saved[:-1])
    assert "short.mrx: the executable is truncated" in meshrun("run", "short.mrx", status=2).stderr


def test_other_machines_are_compiled_for_and_inspected():
    own = json.loads(meshrun("devices", "--devices", "3", "--json").stdout)
    assert len(own["devices"]) == 3
    other = "aarch64" if own["target"].startswith("x86") else "x86_64"
    meshrun("compile", "affine.mlir", "-o", "other.mrx", "--target", f"{other}-linux-gnu")
    facts = json.loads(meshrun("inspect", "other.mrx", "--json").stdout)
    assert facts["target"].startswith(other)
    assert [argument["shape"] for argument in facts["arguments"]] == [[2], [2], []]
    assert facts["cost"]["flops"] == 3
    assert facts["memory"]["argument_bytes"] == 17
    assert "but this machine is" in meshrun("run", "other.mrx", "in.npz", status=2).stderr


def test_symbolic_shapes_are_bound_by_inputs_or_by_name():
    assert "f32[2*b]" in meshrun("inspect", "symbolic.mlir").stdout
    assert "--shapes" in meshrun("compile", "symbolic.mlir", "-o", "any.mrx").stderr
    meshrun("compile", "symbolic.mlir", "-o", "named.mrx", "--shapes", "b=1")
    meshrun("compile", "symbolic.mlir", "[0, 0]", "-o", "shown.mrx")
    for program in ("symbolic.mlir", "any.mrx", "named.mrx", "shown.mrx"):
        assert meshrun("run", program, "[1, 2]").stdout == "arr_0: f32[2] = [-1, -2]\n"
    assert "expected f32[2]" in meshrun("run", "shown.mrx", "[1, 2, 3, 4]", status=2).stderr


def test_opt_prints_what_run_reads_and_stages_are_dumped():
    meshrun("opt", "affine.mlir", "--passes", "canonicalize", "-o", "simple.mlir")
    assert meshrun("run", "simple.mlir", "in.npz", "--dump", "stages/a").stdout == AFFINE_OUTPUT
    assert "multiply" in Path("stages/a/01-canonical.mlir").read_text()
    assert "canonicalize" in meshrun("opt", "--list").stdout


def test_check_counts_cases():
    def case(expected):
        return f"""func.func @negates() {{
          %0 = stablehlo.constant dense<[1, 2]> : tensor<2xi32>
          %1 = stablehlo.negate %0 : tensor<2xi32>
          check.expect_eq_const %1, dense<{expected}> : tensor<2xi32>
          func.return
        }}\n"""

    Path("good.mlir").write_text(case([-1, -2]) + "// -----\n" + case([-1, -2]))
    Path("wrong.mlir").write_text(case([-1, 2]))
    assert meshrun("check", "good.mlir").stdout == "2 passed, 0 failed\n"
    lines = meshrun("check", "wrong.mlir", "good.mlir", status=1).stdout.splitlines()
    assert lines[0].startswith("FAILED: wrong.mlir")
    assert lines[-1] == "2 passed, 1 failed"
    assert "absent.mlir" in meshrun("check", "absent.mlir", "good.mlir", status=2).stderr


def test_every_command_has_help_with_examples():
    for command in ("run", "bench", "compile", "inspect", "check", "opt", "devices"):
        assert f"  {command} " in meshrun("--help").stdout
        assert f"examples:\n  meshrun {command}" in meshrun(command, "--help").stdout
