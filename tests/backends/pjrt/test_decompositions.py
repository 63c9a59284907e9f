"""Ops that the plugin's StableHLO lacks give the values that the CPU engine gives."""

import os
import subprocess

import numpy as np
import pytest

MESHRUN = os.environ["MESHRUN"]
FLOATS = {"f16": np.float16, "f32": np.float32, "f64": np.float64}
UNARY = [
    "chlo.acos",
    "chlo.acosh",
    "chlo.asin",
    "chlo.asinh",
    "chlo.atan",
    "chlo.atanh",
    "chlo.bessel_i1e",
    "chlo.cosh",
    "chlo.digamma",
    "chlo.erf",
    "chlo.erf_inv",
    "chlo.erfc",
    "chlo.lgamma",
    "chlo.sinh",
    "chlo.square",
    "chlo.tan",
    "stablehlo.exp2",
    "stablehlo.log2",
]
SPECIAL = [0.0, -0.0, 1.0, -1.0, 2.0, -3.0, np.inf, -np.inf, np.nan]


def run_on_both(folder, text, inputs):
    (folder / "program.mlir").write_text(text)
    np.savez(folder / "in.npz", *inputs)
    results = []
    for backend in ("pjrt:cpu", "cpu"):
        command = [MESHRUN, "run", "program.mlir", "in.npz", "-o", "out.npz", "--backend", backend]
        subprocess.run(command, cwd=folder, check=True)
        with np.load(folder / "out.npz") as file:
            results.append([file[f"arr_{i}"] for i in range(len(file))])
    return zip(*results, strict=True)


def elementwise_program(element, length, calls):
    """Each call is an op's name and the positions of its operands among three arguments."""
    tensor = f"tensor<{length}x{element}>"
    results = ", ".join([tensor] * len(calls))
    lines = [f"func.func @main(%a0: {tensor}, %a1: {tensor}, %a2: {tensor}) -> ({results}) {{"]
    for i, (name, positions) in enumerate(calls):
        operands = ", ".join(f"%a{position}" for position in positions)
        types = ", ".join([tensor] * len(positions))
        lines.append(f'%r{i} = "{name}"({operands}) : ({types}) -> {tensor}')
    lines.append(f"return {', '.join(f'%r{i}' for i in range(len(calls)))} : {results}\n}}")
    return "\n".join(lines)


@pytest.mark.parametrize("element", FLOATS)
def test_real_functions(tmp_path, element):
    dtype = FLOATS[element]
    random = np.random.default_rng(0)
    x = np.concatenate([SPECIAL, random.uniform(-1, 1, 200), random.uniform(-9, 9, 200)])
    y = random.permutation(x)
    calls = [(name, [0]) for name in UNARY]
    calls += [("chlo.next_after", [0, 1]), ("stablehlo.fma", [0, 1, 2])]
    calls += [(f"stablehlo.{name}", [i, 1 - i]) for name in ("maximum", "minimum") for i in (0, 1)]
    # The third cancels the product, which shows whether that was rounded.
    with np.errstate(invalid="ignore"):
        inputs = [x.astype(dtype), y.astype(dtype), -(x * y).astype(dtype)]
    results = run_on_both(tmp_path, elementwise_program(element, len(x), calls), inputs)
    limits = np.finfo(dtype)
    for (name, _), (actual, expected) in zip(calls, results, strict=True):
        # These have roots, near which the engine itself has only an absolute bound.
        floor = 16 * limits.eps if "gamma" in name else limits.tiny
        tolerance = 0 if name == "chlo.next_after" else 8 * limits.eps
        np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=floor, err_msg=name)


@pytest.mark.parametrize("element", ["f32", "f64"])
def test_zeta_and_polygamma(tmp_path, element):
    dtype = FLOATS[element]
    order, x = np.meshgrid([0, 1, 2, 3, 6, 2.5, -1], [0.1, 1, 4.5, 30, 900, 0, -2, -0.25, -6.75])
    inputs = [array.ravel().astype(dtype) for array in (order, x, x)]
    calls = [("chlo.zeta", [0, 1]), ("chlo.polygamma", [0, 1])]
    text = elementwise_program(element, x.size, calls)
    for actual, expected in run_on_both(tmp_path, text, inputs):
        np.testing.assert_allclose(actual, expected, rtol=32 * np.finfo(dtype).eps)


def test_complex_functions(tmp_path):
    random = np.random.default_rng(1)
    z = (random.normal(size=64) + 1j * random.normal(size=64)).astype(np.complex64)
    names = ["acos", "acosh", "asin", "asinh", "atan", "atanh", "conj", "cosh", "sinh", "square"]
    calls = [(f"chlo.{name}", [0]) for name in names]
    calls += [("stablehlo.cbrt", [0]), ("stablehlo.maximum", [0, 1]), ("stablehlo.minimum", [0, 1])]
    text = elementwise_program("complex<f32>", 64, calls)
    for actual, expected in run_on_both(tmp_path, text, [z, z.conj(), z]):
        np.testing.assert_allclose(actual, expected, rtol=8 * np.finfo(np.float32).eps)


@pytest.mark.parametrize(
    ("element", "dtype"),
    [("i8", np.int8), ("ui32", np.uint32), ("i64", np.int64), ("ui64", np.uint64)],
)
def test_high_products(tmp_path, element, dtype):
    limits = np.iinfo(dtype)
    x, y = np.random.default_rng(2).integers(limits.min, limits.max, (2, 99), dtype, endpoint=True)
    text = elementwise_program(element, 99, [("chlo.mulhi", [0, 1])])
    [(actual, _)] = run_on_both(tmp_path, text, [x, y, y])
    assert actual.tolist() == [int(a) * int(b) >> limits.bits for a, b in zip(x, y, strict=True)]


def test_top_k_is_stable(tmp_path):
    text = """func.func @main(%x: tensor<2x5xf32>) -> (tensor<2x3xf32>, tensor<2x3xi32>) {
      %0:2 = chlo.top_k(%x, k = 3) : tensor<2x5xf32> -> (tensor<2x3xf32>, tensor<2x3xi32>)
      return %0#0, %0#1 : tensor<2x3xf32>, tensor<2x3xi32>
    }"""
    x = np.array([[1, 7, 7, 2, 7], [-0.0, np.nan, 0, -1, -np.inf]], np.float32)
    for actual, expected in run_on_both(tmp_path, text, [x]):
        np.testing.assert_array_equal(actual, expected)


def test_booleans_are_bitcast(tmp_path):
    text = """func.func @main(%x: tensor<8xi1>) -> tensor<ui8> {
      %0 = stablehlo.bitcast_convert %x : (tensor<8xi1>) -> tensor<ui8>
      return %0 : tensor<ui8>
    }"""
    [(actual, _)] = run_on_both(tmp_path, text, [np.array([1, 0, 1, 0, 0, 0, 0, 1], bool)])
    assert actual == 0b10000101
