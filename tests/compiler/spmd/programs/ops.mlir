// Each function is run by itself under many random shardings.

func.func @identity(%a: tensor<5x8x7xf32>, %b: tensor<12x8xi32>, %c: tensor<3xi1>) -> (tensor<5x8x7xf32>, tensor<12x8xi32>, tensor<3xi1>) {
  return %a, %b, %c : tensor<5x8x7xf32>, tensor<12x8xi32>, tensor<3xi1>
}

func.func @products(%a: tensor<3x6x7xf32>, %b: tensor<3x7x4xf32>, %c: tensor<3x7x4xf32>) -> tensor<3x6x4xf32> {
  %0 = stablehlo.dot_general %a, %b, batching_dims = [0] x [0], contracting_dims = [2] x [1] : (tensor<3x6x7xf32>, tensor<3x7x4xf32>) -> tensor<3x6x4xf32>
  %1 = stablehlo.dot_general %a, %c, batching_dims = [0] x [0], contracting_dims = [2] x [1] : (tensor<3x6x7xf32>, tensor<3x7x4xf32>) -> tensor<3x6x4xf32>
  %2 = stablehlo.subtract %0, %1 : tensor<3x6x4xf32>
  return %2 : tensor<3x6x4xf32>
}

func.func @reshapes(%a: tensor<6x4x5xf32>) -> (tensor<4x30xf32>, tensor<2x3x20xf32>, tensor<24x1x5xf32>) {
  %0 = stablehlo.reshape %a : (tensor<6x4x5xf32>) -> tensor<4x30xf32>
  %1 = stablehlo.reshape %a : (tensor<6x4x5xf32>) -> tensor<2x3x20xf32>
  %2 = stablehlo.reshape %a : (tensor<6x4x5xf32>) -> tensor<24x1x5xf32>
  return %0, %1, %2 : tensor<4x30xf32>, tensor<2x3x20xf32>, tensor<24x1x5xf32>
}

func.func @movements(%a: tensor<37x9xf32>, %b: tensor<6x9xf32>, %fill: tensor<f32>) -> (tensor<11x7xf32>, tensor<108x12xf32>, tensor<37x9xf32>, tensor<49x9xf32>) {
  %0 = stablehlo.slice %a [3:35:3, 1:8] : (tensor<37x9xf32>) -> tensor<11x7xf32>
  %1 = stablehlo.pad %a, %fill, low = [-4, 5], high = [3, -2], interior = [2, 0] : (tensor<37x9xf32>, tensor<f32>) -> tensor<108x12xf32>
  %2 = stablehlo.reverse %a, dims = [0, 1] : tensor<37x9xf32>
  %3 = stablehlo.concatenate %b, %a, %b, dim = 0 : (tensor<6x9xf32>, tensor<37x9xf32>, tensor<6x9xf32>) -> tensor<49x9xf32>
  return %0, %1, %2, %3 : tensor<11x7xf32>, tensor<108x12xf32>, tensor<37x9xf32>, tensor<49x9xf32>
}

func.func @updates(%a: tensor<17x9xf32>, %b: tensor<6x7xf32>, %i: tensor<i32>, %j: tensor<i32>) -> (tensor<17x9xf32>, tensor<17x9xf32>) {
  %far = stablehlo.constant dense<13> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %0 = stablehlo.dynamic_update_slice %a, %b, %i, %j : (tensor<17x9xf32>, tensor<6x7xf32>, tensor<i32>, tensor<i32>) -> tensor<17x9xf32>
  %1 = stablehlo.dynamic_update_slice %a, %b, %far, %one : (tensor<17x9xf32>, tensor<6x7xf32>, tensor<i32>, tensor<i32>) -> tensor<17x9xf32>
  return %0, %1 : tensor<17x9xf32>, tensor<17x9xf32>
}

func.func @embeddings(%table: tensor<7x5x6xf32>, %indices: tensor<9x2xi32>, %rows: tensor<9x6xf32>) -> (tensor<9x6xf32>, tensor<7x5x6xf32>) {
  %0 = "stablehlo.gather"(%table, %indices) {dimension_numbers = #stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [0, 1], start_index_map = [1, 0], index_vector_dim = 1>, slice_sizes = array<i64: 1, 1, 6>} : (tensor<7x5x6xf32>, tensor<9x2xi32>) -> tensor<9x6xf32>
  %1 = "stablehlo.scatter"(%table, %indices, %rows) ({
  ^bb0(%x: tensor<f32>, %y: tensor<f32>):
    %sum = stablehlo.add %x, %y : tensor<f32>
    stablehlo.return %sum : tensor<f32>
  }) {scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [1], inserted_window_dims = [0, 1], scatter_dims_to_operand_dims = [1, 0], index_vector_dim = 1>} : (tensor<7x5x6xf32>, tensor<9x2xi32>, tensor<9x6xf32>) -> tensor<7x5x6xf32>
  return %0, %1 : tensor<9x6xf32>, tensor<7x5x6xf32>
}

func.func @convolution(%a: tensor<2x13x3xf32>, %k: tensor<3x3x2xf32>) -> (tensor<2x6x2xf32>, tensor<2x37x2xf32>) {
  %0 = stablehlo.convolution(%a, %k) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], window = {stride = [2], pad = [[2, 1]], rhs_dilate = [2], reverse = [true]} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<2x13x3xf32>, tensor<3x3x2xf32>) -> tensor<2x6x2xf32>
  %1 = stablehlo.convolution(%a, %k) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], window = {pad = [[-1, 3]], lhs_dilate = [3]} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<2x13x3xf32>, tensor<3x3x2xf32>) -> tensor<2x37x2xf32>
  return %0, %1 : tensor<2x6x2xf32>, tensor<2x37x2xf32>
}

func.func @filter_gradient(%a: tensor<2x24x2xf32>, %k: tensor<12x2x2xf32>) -> tensor<2x4x2xf32> {
  %0 = stablehlo.convolution(%a, %k) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], window = {pad = [[1, 1]], rhs_dilate = [2]} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<2x24x2xf32>, tensor<12x2x2xf32>) -> tensor<2x4x2xf32>
  return %0 : tensor<2x4x2xf32>
}

func.func @groups(%a: tensor<4x3x8xf32>, %k: tensor<1x2x8xf32>, %l: tensor<1x8x4xf32>) -> (tensor<4x3x8xf32>, tensor<2x3x4xf32>) {
  %0 = stablehlo.convolution(%a, %k) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], window = {} {batch_group_count = 1 : i64, feature_group_count = 4 : i64} : (tensor<4x3x8xf32>, tensor<1x2x8xf32>) -> tensor<4x3x8xf32>
  %1 = stablehlo.convolution(%a, %l) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], window = {} {batch_group_count = 2 : i64, feature_group_count = 1 : i64} : (tensor<4x3x8xf32>, tensor<1x8x4xf32>) -> tensor<2x3x4xf32>
  return %0, %1 : tensor<4x3x8xf32>, tensor<2x3x4xf32>
}

func.func @pooling(%a: tensor<13x10xf32>) -> tensor<7x18xf32> {
  %least = stablehlo.constant dense<0xFF800000> : tensor<f32>
  %0 = "stablehlo.reduce_window"(%a, %least) ({
  ^bb0(%x: tensor<f32>, %y: tensor<f32>):
    %most = stablehlo.maximum %x, %y : tensor<f32>
    stablehlo.return %most : tensor<f32>
  }) {window_dimensions = array<i64: 3, 2>, window_strides = array<i64: 2, 1>, base_dilations = array<i64: 1, 2>, padding = dense<[[1, 1], [0, 0]]> : tensor<2x2xi64>} : (tensor<13x10xf32>, tensor<f32>) -> tensor<7x18xf32>
  return %0 : tensor<7x18xf32>
}

func.func @reductions(%a: tensor<7x9xi32>, %initial: tensor<i32>) -> (tensor<i32>, tensor<7xi32>, tensor<7xi32>) {
  %0 = stablehlo.reduce(%a init: %initial) applies stablehlo.add across dimensions = [0, 1] : (tensor<7x9xi32>, tensor<i32>) -> tensor<i32>
  %least = stablehlo.constant dense<-2147483648> : tensor<i32>
  %places = stablehlo.iota dim = 1 : tensor<7x9xi32>
  %1:2 = "stablehlo.reduce"(%a, %places, %least, %least) ({
  ^bb0(%x: tensor<i32>, %i: tensor<i32>, %y: tensor<i32>, %j: tensor<i32>):
    %keeps = stablehlo.compare GE, %x, %y : (tensor<i32>, tensor<i32>) -> tensor<i1>
    %most = stablehlo.maximum %x, %y : tensor<i32>
    %place = stablehlo.select %keeps, %i, %j : tensor<i1>, tensor<i32>
    stablehlo.return %most, %place : tensor<i32>, tensor<i32>
  }) {dimensions = array<i64: 1>} : (tensor<7x9xi32>, tensor<7x9xi32>, tensor<i32>, tensor<i32>) -> (tensor<7xi32>, tensor<7xi32>)
  return %0, %1#0, %1#1 : tensor<i32>, tensor<7xi32>, tensor<7xi32>
}
