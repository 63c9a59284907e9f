// Integer arithmetic never traps, and conversions saturate or round once.

func.func @divide() {
  %a = stablehlo.constant dense<[5, -128, -7]> : tensor<3xi8>
  %b = stablehlo.constant dense<[0, -1, 2]> : tensor<3xi8>
  %r = "stablehlo.divide"(%a, %b) : (tensor<3xi8>, tensor<3xi8>) -> (tensor<3xi8>)
  check.expect_eq_const %r, dense<[-1, -128, -3]> : tensor<3xi8>
  return
}

func.func @remainder() {
  %a = stablehlo.constant dense<[5, -128, -7]> : tensor<3xi8>
  %b = stablehlo.constant dense<[0, -1, 2]> : tensor<3xi8>
  %r = "stablehlo.remainder"(%a, %b) : (tensor<3xi8>, tensor<3xi8>) -> (tensor<3xi8>)
  check.expect_eq_const %r, dense<[5, 0, -1]> : tensor<3xi8>
  return
}

func.func @power() {
  %a = stablehlo.constant dense<[2, -1, 3]> : tensor<3xi8>
  %b = stablehlo.constant dense<[-1, -3, 5]> : tensor<3xi8>
  %r = "stablehlo.power"(%a, %b) : (tensor<3xi8>, tensor<3xi8>) -> (tensor<3xi8>)
  check.expect_eq_const %r, dense<[0, -1, -13]> : tensor<3xi8>
  return
}

func.func @shift() {
  %a = stablehlo.constant dense<[-8, -8, 7]> : tensor<3xi4>
  %b = stablehlo.constant dense<[2, -1, 4]> : tensor<3xi4>
  %r = "stablehlo.shift_right_arithmetic"(%a, %b) : (tensor<3xi4>, tensor<3xi4>) -> (tensor<3xi4>)
  check.expect_eq_const %r, dense<[-2, -1, 0]> : tensor<3xi4>
  return
}

func.func @high_product() {
  %a = stablehlo.constant dense<[-128, 100, -1]> : tensor<3xi8>
  %b = stablehlo.constant dense<[-128, 100, 1]> : tensor<3xi8>
  %r = "chlo.mulhi"(%a, %b) : (tensor<3xi8>, tensor<3xi8>) -> (tensor<3xi8>)
  check.expect_eq_const %r, dense<[64, 39, -1]> : tensor<3xi8>
  return
}

func.func @saturate() {
  %a = stablehlo.constant dense<[300.0, -300.0, 0x7FC00000]> : tensor<3xf32>
  %r = "stablehlo.convert"(%a) : (tensor<3xf32>) -> (tensor<3xi8>)
  check.expect_eq_const %r, dense<[127, -128, 0]> : tensor<3xi8>
  return
}

func.func @round_once() {
  %a = stablehlo.constant dense<1152921573326323713> : tensor<i64>
  %r = "stablehlo.convert"(%a) : (tensor<i64>) -> (tensor<f32>)
  check.expect_eq_const %r, dense<0x5D800001> : tensor<f32>
  return
}

func.func @pack_nibbles() {
  %a = stablehlo.constant dense<[1, 15]> : tensor<2xui4>
  %r = "stablehlo.bitcast_convert"(%a) : (tensor<2xui4>) -> (tensor<ui8>)
  check.expect_eq_const %r, dense<241> : tensor<ui8>
  return
}
