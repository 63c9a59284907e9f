// Squares a matrix three times in a loop, in place, and sorts its rows' sums.
func.func @main(%x: tensor<2x2xf32> {tf.aliasing_output = 0 : i32} loc("x"))
    -> (tensor<2x2xf32>, tensor<2xf32>) {
  %first = stablehlo.constant dense<0> : tensor<i32>
  %loop:2 = stablehlo.while(%i = %first, %m = %x) : tensor<i32>, tensor<2x2xf32>
  cond {
    %count = stablehlo.constant dense<3> : tensor<i32>
    %more = stablehlo.compare LT, %i, %count : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %one = stablehlo.constant dense<1> : tensor<i32>
    %next = stablehlo.add %i, %one : tensor<i32>
    %square = stablehlo.dot_general %m, %m, contracting_dims = [1] x [0]
        : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
    stablehlo.return %next, %square : tensor<i32>, tensor<2x2xf32>
  }
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %sums = stablehlo.reduce(%loop#1 init: %zero) applies stablehlo.add across dimensions = [1]
      : (tensor<2x2xf32>, tensor<f32>) -> tensor<2xf32>
  %sorted = "stablehlo.sort"(%sums) ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %less = stablehlo.compare LT, %a, %b : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %less : tensor<i1>
  }) {dimension = 0 : i64} : (tensor<2xf32>) -> tensor<2xf32>
  return %loop#1, %sorted : tensor<2x2xf32>, tensor<2xf32>
}
