// One all-reduce over three devices in each of `count` rounds. Ones give 6 to the power of `count`.
module attributes {mhlo.num_partitions = 3 : i32} {
  sdy.mesh @mesh = <["x"=3]>
  func.func public @main(%x: tensor<6x4xf32> {sdy.sharding = #sdy.sharding<@mesh, [{"x"}, {}]>},
                         %count: tensor<i32>) -> tensor<4xf32> {
    %zero = stablehlo.constant dense<0> : tensor<i32>
    %start = stablehlo.constant dense<0.0> : tensor<4xf32>
    %loop:2 = stablehlo.while(%i = %zero, %total = %start) : tensor<i32>, tensor<4xf32> cond {
      %goes_on = stablehlo.compare LT, %i, %count : (tensor<i32>, tensor<i32>) -> tensor<i1>
      stablehlo.return %goes_on : tensor<i1>
    } do {
      %one = stablehlo.constant dense<1> : tensor<i32>
      %next = stablehlo.add %i, %one : tensor<i32>
      %rows = stablehlo.broadcast_in_dim %total, dims = [1] : (tensor<4xf32>) -> tensor<6x4xf32>
      %terms = stablehlo.maximum %x, %rows : tensor<6x4xf32>
      %nothing = stablehlo.constant dense<0.0> : tensor<f32>
      %sum = stablehlo.reduce(%terms init: %nothing) applies stablehlo.add across dimensions = [0]
          : (tensor<6x4xf32>, tensor<f32>) -> tensor<4xf32>
      stablehlo.return %next, %sum : tensor<i32>, tensor<4xf32>
    }
    return %loop#1 : tensor<4xf32>
  }
}
