// Ops that the public test files leave out, with values worked out from their definitions.

func.func @scan_from_the_end() {
  %a = stablehlo.constant dense<[1, 2, 3]> : tensor<3xi32>
  %r = "meshrun.scan"(%a) ({
  ^bb0(%x: tensor<i32>, %y: tensor<i32>):
    %s = stablehlo.add %x, %y : tensor<i32>
    stablehlo.return %s : tensor<i32>
  }) {dimension = 0 : i64, reverse = true} : (tensor<3xi32>) -> (tensor<3xi32>)
  check.expect_eq_const %r, dense<[6, 5, 3]> : tensor<3xi32>
  return
}

func.func @scan_with_a_carry() {
  %a = stablehlo.constant dense<[1, 2, 3]> : tensor<3xi32>
  %b = stablehlo.constant dense<10> : tensor<i32>
  %r:2 = "chlo.scan"(%a, %b) ({
  ^bb0(%x: tensor<i32>, %y: tensor<i32>):
    %s = stablehlo.add %x, %y : tensor<i32>
    stablehlo.return %s, %s : tensor<i32>, tensor<i32>
  }) {dimension = 0 : i64, operandSegmentSizes = array<i32: 1, 1>, resultSegmentSizes = array<i32: 1, 1>}
    : (tensor<3xi32>, tensor<i32>) -> (tensor<3xi32>, tensor<i32>)
  check.expect_eq_const %r#0, dense<[11, 13, 16]> : tensor<3xi32>
  check.expect_eq_const %r#1, dense<16> : tensor<i32>
  return
}

func.func @scatter_drops_a_window_that_sticks_out() {
  %a = stablehlo.constant dense<0> : tensor<3xi32>
  %b = stablehlo.constant dense<[[2], [0]]> : tensor<2x1xi32>
  %c = stablehlo.constant dense<[[1, 2], [3, 4]]> : tensor<2x2xi32>
  %r = "stablehlo.scatter"(%a, %b, %c) ({
  ^bb0(%x: tensor<i32>, %y: tensor<i32>):
    %s = stablehlo.add %x, %y : tensor<i32>
    stablehlo.return %s : tensor<i32>
  }) {scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [1], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}
    : (tensor<3xi32>, tensor<2x1xi32>, tensor<2x2xi32>) -> (tensor<3xi32>)
  check.expect_eq_const %r, dense<[3, 4, 0]> : tensor<3xi32>
  return
}

func.func @ragged_rows() {
  %a = stablehlo.constant dense<[[1], [2], [3], [4]]> : tensor<4x1xi32>
  %b = stablehlo.constant dense<[[[10]], [[100]]]> : tensor<2x1x1xi32>
  %c = stablehlo.constant dense<[1, 2]> : tensor<2xi32>
  %r = "chlo.ragged_dot"(%a, %b, %c) {ragged_dot_dimension_numbers = #chlo.ragged_dot<lhs_contracting_dimensions = [1], rhs_contracting_dimensions = [1], lhs_ragged_dimensions = [0], rhs_group_dimensions = [0]>}
    : (tensor<4x1xi32>, tensor<2x1x1xi32>, tensor<2xi32>) -> (tensor<4x1xi32>)
  check.expect_eq_const %r, dense<[[10], [200], [300], [0]]> : tensor<4x1xi32>
  return
}

func.func @ragged_terms() {
  %a = stablehlo.constant dense<[[1, 2, 3]]> : tensor<1x3xi32>
  %b = stablehlo.constant dense<[[1], [10], [100]]> : tensor<3x1xi32>
  %c = stablehlo.constant dense<[2, 1]> : tensor<2xi32>
  %r = "chlo.ragged_dot"(%a, %b, %c) {ragged_dot_dimension_numbers = #chlo.ragged_dot<lhs_contracting_dimensions = [1], rhs_contracting_dimensions = [0], lhs_ragged_dimensions = [1]>}
    : (tensor<1x3xi32>, tensor<3x1xi32>, tensor<2xi32>) -> (tensor<2x1x1xi32>)
  check.expect_eq_const %r, dense<[[[21]], [[300]]]> : tensor<2x1x1xi32>
  return
}

func.func @einsum() {
  %a = stablehlo.constant dense<[[1, 2], [3, 4]]> : tensor<2x2xi32>
  %b = stablehlo.constant dense<[[1, 2], [3, 4]]> : tensor<2x2xi32>
  %r = "stablehlo.einsum"(%a, %b) {einsum_config = "ab,bc->ca"}
    : (tensor<2x2xi32>, tensor<2x2xi32>) -> (tensor<2x2xi32>)
  check.expect_eq_const %r, dense<[[7, 15], [10, 22]]> : tensor<2x2xi32>
  return
}

func.func @trace() {
  %a = stablehlo.constant dense<[[1, 2], [3, 4]]> : tensor<2x2xi32>
  %r = "stablehlo.unary_einsum"(%a) {einsum_config = "aa->"} : (tensor<2x2xi32>) -> (tensor<i32>)
  check.expect_eq_const %r, dense<5> : tensor<i32>
  return
}

func.func @dot() {
  %a = stablehlo.constant dense<[[1, 2], [3, 4]]> : tensor<2x2xi32>
  %b = stablehlo.constant dense<[1, 10]> : tensor<2xi32>
  %r = "stablehlo.dot"(%a, %b) : (tensor<2x2xi32>, tensor<2xi32>) -> (tensor<2xi32>)
  check.expect_eq_const %r, dense<[21, 43]> : tensor<2xi32>
  return
}

func.func @index_select() {
  %a = stablehlo.constant dense<[[1, 2], [3, 4]]> : tensor<2x2xi32>
  %b = stablehlo.constant dense<[1, 0]> : tensor<2xi32>
  %r = "stablehlo.torch_index_select"(%a, %b) {dim = 1 : i64, batch_dims = 1 : i64}
    : (tensor<2x2xi32>, tensor<2xi32>) -> (tensor<2xi32>)
  check.expect_eq_const %r, dense<[2, 3]> : tensor<2xi32>
  return
}

func.func @upper_cholesky() {
  %a = stablehlo.constant dense<[[4.0, 2.0], [99.0, 10.0]]> : tensor<2x2xf32>
  %r = "stablehlo.cholesky"(%a) : (tensor<2x2xf32>) -> (tensor<2x2xf32>)
  check.expect_eq_const %r, dense<[[2.0, 1.0], [0.0, 3.0]]> : tensor<2x2xf32>
  return
}

func.func @batch_norm_training() {
  %a = stablehlo.constant dense<[[1.0], [5.0]]> : tensor<2x1xf32>
  %b = stablehlo.constant dense<3.0> : tensor<1xf32>
  %c = stablehlo.constant dense<1.0> : tensor<1xf32>
  %r:3 = "stablehlo.batch_norm_training"(%a, %b, %c) {epsilon = 0.0 : f32, feature_index = 1 : i64}
    : (tensor<2x1xf32>, tensor<1xf32>, tensor<1xf32>) -> (tensor<2x1xf32>, tensor<1xf32>, tensor<1xf32>)
  check.expect_eq_const %r#0, dense<[[-2.0], [4.0]]> : tensor<2x1xf32>
  check.expect_eq_const %r#1, dense<3.0> : tensor<1xf32>
  check.expect_eq_const %r#2, dense<4.0> : tensor<1xf32>
  return
}

func.func @batch_norm_grad() {
  %a = stablehlo.constant dense<[[1.0], [1.0], [5.0], [5.0]]> : tensor<4x1xf32>
  %b = stablehlo.constant dense<2.0> : tensor<1xf32>
  %c = stablehlo.constant dense<3.0> : tensor<1xf32>
  %d = stablehlo.constant dense<4.0> : tensor<1xf32>
  %e = stablehlo.constant dense<[[4.0], [0.0], [0.0], [0.0]]> : tensor<4x1xf32>
  %r:3 = "stablehlo.batch_norm_grad"(%a, %b, %c, %d, %e) {epsilon = 0.0 : f32, feature_index = 1 : i64}
    : (tensor<4x1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<4x1xf32>) -> (tensor<4x1xf32>, tensor<1xf32>, tensor<1xf32>)
  check.expect_eq_const %r#0, dense<[[2.0], [-2.0], [0.0], [0.0]]> : tensor<4x1xf32>
  check.expect_eq_const %r#1, dense<-4.0> : tensor<1xf32>
  check.expect_eq_const %r#2, dense<4.0> : tensor<1xf32>
  return
}
