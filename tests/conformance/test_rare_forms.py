"""What JAX never exports, written as text, and programs that must be refused."""

import inspect

import jax
import numpy as np
import pytest
from command import Refused, run_program


def tensor(array):
    names = {"float32": "f32", "int32": "i32", "bool": "i1", "complex64": "complex<f32>"}
    return f"tensor<{''.join(f'{size}x' for size in array.shape)}{names[array.dtype.name]}>"


def run_op(name, operands, result, attributes="", is_dynamic=False):
    def spell(array):
        return tensor(array).replace("<3x", "<?x") if is_dynamic else tensor(array)

    names = [f"%x{index}" for index in range(len(operands))]
    types = [spell(operand) for operand in operands]
    program = f"""
      func.func @main({", ".join(map(": ".join, zip(names, types, strict=True)))})
          -> {spell(result)} {{
        %r = "{name}"({", ".join(names)}) {{{attributes}}} : ({", ".join(types)}) -> {spell(result)}
        return %r : {spell(result)}
      }}"""
    return run_program(program.encode(), operands, [result.dtype])[0]


COLUMN = np.array([[1], [2], [5]], np.float32)
ROW = np.array([4, 2], np.float32)
LESS = "comparison_direction = #chlo<comparison_direction LT>"
BROADCASTS = {
    "subtract": ([COLUMN, ROW], COLUMN - ROW, ""),
    "complex": ([ROW, COLUMN], ROW + 1j * COLUMN, ""),
    "next_after": ([COLUMN, ROW], np.nextafter(COLUMN, ROW), ""),
    "compare": ([COLUMN, ROW], COLUMN < ROW, LESS),
    "select": ([COLUMN > 1, ROW, np.array(9, np.float32)], np.where(COLUMN > 1, ROW, 9), ""),
    "add": (
        [COLUMN * ROW, COLUMN[:, 0]],
        COLUMN * ROW + COLUMN,
        "broadcast_dimensions = array<i64: 0>",
    ),
}


@pytest.mark.parametrize("is_dynamic", [False, True])
@pytest.mark.parametrize("name", BROADCASTS)
def test_broadcasting_op(name, is_dynamic):
    operands, expected, attributes = BROADCASTS[name]
    actual = run_op(f"chlo.broadcast_{name}", operands, expected, attributes, is_dynamic)
    np.testing.assert_array_equal(actual, expected, strict=True)


@pytest.mark.parametrize(
    ("operands", "attributes", "message"),
    [
        ([COLUMN[:, 0], ROW], "", "do not broadcast"),
        ([COLUMN, ROW], "broadcast_dimensions = array<i64: 2>", "do not broadcast"),
        ([COLUMN, ROW.astype(np.int32)], "", "i32"),
        ([COLUMN, COLUMN], "", "3x2"),
    ],
)
def test_malformed_broadcasting_op(operands, attributes, message):
    with pytest.raises(Refused, match=f"(?s)exit status 2.*{message}"):
        run_op("chlo.broadcast_add", operands, COLUMN * ROW, attributes)


SORT_BY_HALVINGS = """
  func.func private @halvings(%x: tensor<i32>) -> tensor<i32> {
    %zero = stablehlo.constant dense<0> : tensor<i32>
    %one = stablehlo.constant dense<1> : tensor<i32>
    %r:2 = stablehlo.while(%rest = %x, %count = %zero) : tensor<i32>, tensor<i32>
    cond {
      %more = stablehlo.compare GT, %rest, %zero : (tensor<i32>, tensor<i32>) -> tensor<i1>
      stablehlo.return %more : tensor<i1>
    } do {
      %half = stablehlo.shift_right_logical %rest, %one : tensor<i32>
      %next = stablehlo.add %count, %one : tensor<i32>
      stablehlo.return %half, %next : tensor<i32>, tensor<i32>
    }
    return %r#1 : tensor<i32>
  }
  func.func @main(%x: TYPE) -> TYPE {
    %r = "stablehlo.sort"(%x) ({
    ^bb0(%a: tensor<i32>, %b: tensor<i32>):
      %left = func.call @halvings(%a) : (tensor<i32>) -> tensor<i32>
      %right = func.call @halvings(%b) : (tensor<i32>) -> tensor<i32>
      %less = stablehlo.compare LT, %left, %right : (tensor<i32>, tensor<i32>) -> tensor<i1>
      stablehlo.return %less : tensor<i1>
    }) {dimension = 0, is_stable = true} : (TYPE) -> TYPE
    return %r : TYPE
  }"""


@pytest.mark.parametrize("shape", [(2,), (5, 3), (16, 2), (301, 2)])
def test_sort_with_a_loop_in_its_comparator(shape):
    values = np.random.default_rng(0).integers(1, 200, shape, np.int32)
    program = SORT_BY_HALVINGS.replace("TYPE", tensor(values))
    (actual,) = run_program(program.encode(), [values], [values.dtype])
    order = np.argsort(np.frexp(values)[1], 0, kind="stable")
    np.testing.assert_array_equal(actual, np.take_along_axis(values, order, 0))


@pytest.mark.parametrize("shape", ["3", "n"])
def test_all_gaps_are_listed_with_their_source_lines(shape):
    def function(x):
        y = jax.ffi.ffi_call("first_gap", jax.typeof(x))(x)
        return jax.ffi.ffi_call("second_gap", jax.typeof(x))(y)

    checks = [jax.export.DisabledSafetyCheck.custom_call(f"{n}_gap") for n in ("first", "second")]
    spec = jax.ShapeDtypeStruct(jax.export.symbolic_shape(shape), np.float32)
    program = jax.export.export(jax.jit(function), disabled_checks=checks)(spec).serialize()
    line = inspect.getsourcelines(function)[1]
    gaps = (
        rf"(?s)exit status 2.*@first_gap.*forms\.py:{line + 1}.*@second_gap.*forms\.py:{line + 2}"
    )
    with pytest.raises(Refused, match=gaps):
        run_program(program, [COLUMN[:, 0]], [np.float32])
