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


HALVINGS = """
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
  }"""

SORT_BY_HALVINGS = """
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
    program = HALVINGS + SORT_BY_HALVINGS.replace("TYPE", tensor(values))
    (actual,) = run_program(program.encode(), [values], [values.dtype])
    order = np.argsort(np.frexp(values)[1], 0, kind="stable")
    np.testing.assert_array_equal(actual, np.take_along_axis(values, order, 0))


SELECT_BY_HALVINGS = """
  func.func @main(%x: tensor<7xi32>, %source: tensor<4xi32>) -> tensor<7xi32> {
    %zero = stablehlo.constant dense<0> : tensor<i32>
    %r = "stablehlo.select_and_scatter"(%x, %source, %zero) ({
    ^bb0(%a: tensor<i32>, %b: tensor<i32>):
      %left = func.call @halvings(%a) : (tensor<i32>) -> tensor<i32>
      %right = func.call @halvings(%b) : (tensor<i32>) -> tensor<i32>
      %keeps = stablehlo.compare GE, %left, %right : (tensor<i32>, tensor<i32>) -> tensor<i1>
      stablehlo.return %keeps : tensor<i1>
    }, {
    ^bb0(%a: tensor<i32>, %b: tensor<i32>):
      %pair = stablehlo.broadcast_in_dim %b, dims = [] : (tensor<i32>) -> tensor<2xi32>
      %squares = stablehlo.dot_general %pair, %pair, contracting_dims = [0] x [0]
          : (tensor<2xi32>, tensor<2xi32>) -> tensor<i32>
      %sum = stablehlo.add %a, %squares : tensor<i32>
      stablehlo.return %sum : tensor<i32>
    }) {window_dimensions = array<i64: 3>, window_strides = array<i64: 2>,
        padding = dense<1> : tensor<1x2xi64>}
        : (tensor<7xi32>, tensor<4xi32>, tensor<i32>) -> tensor<7xi32>
    return %r : tensor<7xi32>
  }"""


def test_select_and_scatter_with_a_loop_and_a_product_in_its_regions():
    inputs = [np.array([4, 7, 1, 9, 2, 8, 15], np.int32), np.array([1, 2, 3, 4], np.int32)]
    (actual,) = run_program((HALVINGS + SELECT_BY_HALVINGS).encode(), inputs, [np.dtype(np.int32)])
    np.testing.assert_array_equal(actual, [2, 0, 0, 8 + 18, 0, 32, 0])


@pytest.mark.parametrize("is_dynamic", [False, True])
def test_constant_like_of_a_complex_number(is_dynamic):
    expected = np.full(3, 1.5 - 2j, np.complex64)
    value = "value = #complex.number<:f32 1.5, -2.0> : complex<f32>"
    actual = run_op("chlo.constant_like", [COLUMN[:, 0]], expected, value, is_dynamic)
    np.testing.assert_array_equal(actual, expected, strict=True)


# Windows of 2 x 3 into each of two matrices, with the batch axes between the windows' own.
WINDOWED_SCATTER = """
  module ATTRIBUTES {
    func.func @main(%x: tensor<2x3x5xi32>, %at: tensor<6x2x2xi32>, %new: tensor<2x6x3x2xi32>)
        -> tensor<2x3x5xi32> {
      %r = "stablehlo.scatter"(%x, %at, %new) ({
      ^bb0(%a: tensor<i32>, %b: tensor<i32>):
        %sum = stablehlo.add %a, %b : tensor<i32>
        stablehlo.return %sum : tensor<i32>
      }) {scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [0, 2],
          input_batching_dims = [0], scatter_indices_batching_dims = [2],
          scatter_dims_to_operand_dims = [2, 1], index_vector_dim = 1>}
          : (tensor<2x3x5xi32>, tensor<6x2x2xi32>, tensor<2x6x3x2xi32>) -> tensor<2x3x5xi32>
      return %r : tensor<2x3x5xi32>
    }
  }"""


@pytest.mark.parametrize("is_for_xla", [False, True])
def test_scatter_of_windows_that_are_partly_out_of_range(is_for_xla):
    random = np.random.default_rng(0)
    starts = random.integers(-1, 4, (6, 2, 2), np.int32)
    updates = random.integers(1, 100, (2, 6, 3, 2), np.int32)
    operand = np.zeros((2, 3, 5), np.int32)
    expected = operand.copy()
    for (row, window, column, batch), update in np.ndenumerate(updates):
        left, top = starts[window, :, batch]
        is_inside = 0 <= top + row < 3 and 0 <= left + column < 5
        is_whole = 0 <= top <= 1 and 0 <= left <= 2
        if is_whole if is_for_xla else is_inside:
            expected[batch, top + row, left + column] += update
    attributes = "attributes {mhlo.num_replicas = 1 : i32}" if is_for_xla else ""
    program = WINDOWED_SCATTER.replace("ATTRIBUTES", attributes)
    (actual,) = run_program(program.encode(), [operand, starts, updates], [operand.dtype])
    assert expected.any()
    np.testing.assert_array_equal(actual, expected)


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
