func.func @main(%starts: tensor<4xi32>) -> tensor<4xi32> {
  %count = stablehlo.constant dense<4> : tensor<i32>
  %steps = stablehlo.custom_call @collatz(%starts, %count)
      : (tensor<4xi32>, tensor<i32>) -> tensor<4xi32>
  return %steps : tensor<4xi32>
}
