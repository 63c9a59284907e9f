"""Ops and forms that JAX does not write, against finite differences."""

import numpy as np
import pytest

import meshrun

MATRIX = "tensor<4x4xf64>"
ROW = "tensor<4xf64>"
SCALAR = "tensor<f64>"
HALF = "tensor<2x4xf64>"

# Each makes %y from %x, and may use its first row and its first element.
BODIES = {
    "cholesky": f"""
        %diagonal = stablehlo.constant dense<{(9 * np.eye(4)).tolist()}> : {MATRIX}
        %a = stablehlo.add %x, %diagonal : {MATRIX}
        %upper = stablehlo.cholesky %a, lower = false : {MATRIX}
        %lower = stablehlo.cholesky %a, lower = true : {MATRIX}
        %y = stablehlo.add %upper, %lower : {MATRIX}""",
    "batch_norm": f"""
        %y, %mean, %variance = "stablehlo.batch_norm_training"(%x, %row, %row)
            {{epsilon = 0.1 : f32, feature_index = 1}}
            : ({MATRIX}, {ROW}, {ROW}) -> ({MATRIX}, {ROW}, {ROW})""",
    "map_with_a_capture": f"""
        %y = "stablehlo.map"(%x) ({{ ^bb0(%a: {SCALAR}):
          %b = stablehlo.atan2 %a, %first : {SCALAR}
          stablehlo.return %b : {SCALAR}
        }}) {{dimensions = array<i64: 0, 1>}} : ({MATRIX}) -> {MATRIX}""",
    "window_of_products": f"""
        %one = stablehlo.constant dense<1.0> : {SCALAR}
        %y = "stablehlo.reduce_window"(%x, %one) ({{ ^bb0(%a: {SCALAR}, %b: {SCALAR}):
          %c = stablehlo.multiply %a, %b : {SCALAR}
          stablehlo.return %c : {SCALAR}
        }}) {{window_dimensions = array<i64: 2, 3>,
             padding = dense<[[1, 0], [1, 1]]> : tensor<2x2xi64>}}
            : ({MATRIX}, {SCALAR}) -> {MATRIX}""",
    "scalar_bound": f"""
        %high = stablehlo.constant dense<1.0> : {SCALAR}
        %twice = stablehlo.add %x, %x : {MATRIX}
        %y = stablehlo.clamp %first, %twice, %high : ({SCALAR}, {MATRIX}, {SCALAR}) -> {MATRIX}""",
    "special_functions": f"""
        %two = stablehlo.constant dense<2.0> : {MATRIX}
        %thirty = stablehlo.constant dense<30.0> : {MATRIX}
        %wide = stablehlo.multiply %x, %thirty : {MATRIX}
        %bessel = chlo.bessel_i1e %wide : {MATRIX} -> {MATRIX}
        %inverse = chlo.erf_inv %bessel : {MATRIX} -> {MATRIX}
        %shifted = chlo.erfc %inverse : {MATRIX} -> {MATRIX}
        %y = chlo.zeta %two, %shifted : {MATRIX}, {MATRIX} -> {MATRIX}""",
    "broadcast_from_a_device": f"""
        %y = sdy.manual_computation(%x) in_shardings=[<@mesh, [{{"a"}}, {{}}]>]
            out_shardings=[<@mesh, [{{"a"}}, {{}}]>] manual_axes={{"a"}} (%part: {HALF}) {{
          %root = "stablehlo.collective_broadcast"(%part) {{
            replica_groups = dense<[[1, 0]]> : tensor<1x2xi64>,
            channel_handle = #stablehlo.channel_handle<handle = 1, type = 0>}} : ({HALF}) -> {HALF}
          %product = stablehlo.multiply %root, %part : {HALF}
          sdy.return %product : {HALF}
        }} : ({MATRIX}) -> {MATRIX}""",
}


def program_of(body):
    return f"""
    module attributes {{mhlo.num_partitions = {2 if "@mesh" in body else 1} : i32}} {{
      {'sdy.mesh @mesh = <["a"=2]>' if "@mesh" in body else ""}
      func.func @main(%x: {MATRIX}) -> {MATRIX} {{
        %top = stablehlo.slice %x [0:1, 0:4] : ({MATRIX}) -> tensor<1x4xf64>
        %row = stablehlo.reshape %top : (tensor<1x4xf64>) -> {ROW}
        %corner = stablehlo.slice %row [0:1] : ({ROW}) -> tensor<1xf64>
        %first = stablehlo.reshape %corner : (tensor<1xf64>) -> {SCALAR}
        {body}
        return %y : {MATRIX}
      }}
    }}"""


@pytest.mark.parametrize("name", BODIES)
def test_both_modes_match_differences(name):
    text = program_of(BODIES[name])
    x, direction, weights = np.random.default_rng(0).standard_normal((3, 4, 4))
    function = meshrun.compile(text)
    above, below = (np.asarray(function(x + step * direction)) for step in (1e-6, -1e-6))
    slope = (above - below) / 2e-6
    tangent = meshrun.compile(meshrun.differentiate(text, "forward"))(x, direction)[1]
    np.testing.assert_allclose(tangent, slope, 1e-5, 1e-7)
    cotangent = meshrun.compile(meshrun.differentiate(text, "reverse"))(x, weights)[1]
    assert np.vdot(cotangent, direction) == pytest.approx(np.vdot(weights, slope), 1e-5)


def test_an_effect_is_not_repeated_with_its_step():
    text = program_of(f"""
        %y = stablehlo.while(%z = %x) : {MATRIX} cond {{
          %on = stablehlo.custom_call @goes_on(%z) : ({MATRIX}) -> tensor<i1>
          stablehlo.return %on : tensor<i1>
        }} do {{
          %seen = stablehlo.custom_call @show(%z) {{has_side_effect = true}}
              : ({MATRIX}) -> tensor<i1>
          %next = stablehlo.sine %z : {MATRIX}
          stablehlo.return %next : {MATRIX}
        }}""")
    derivative = meshrun.differentiate(text).text()
    assert derivative.count("stablehlo.sine") > 1
    assert derivative.count("@show") == 1
    selecting = f"stablehlo.select %seen, %z, %x :  tensor<i1>, {MATRIX}"
    text = text.replace("%next = stablehlo.sine %z", f"%w = {selecting}\n%next = stablehlo.sine %w")
    with pytest.raises(meshrun.UnimplementedError, match="it has an effect and a result"):
        meshrun.differentiate(text)
