// The expected bits are those that XLA gives on a CPU.

func.func @threefry_odd_axes() {
  %a = stablehlo.constant dense<[8589934593, 18446744069414584323]> : tensor<2xui64>
  %r:2 = "stablehlo.rng_bit_generator"(%a) {rng_algorithm = #stablehlo<rng_algorithm THREE_FRY>}
    : (tensor<2xui64>) -> (tensor<2xui64>, tensor<3x3xui32>)
  check.expect_eq_const %r#0, dense<[8589934593, 18446744069414584329]> : tensor<2xui64>
  check.expect_eq_const %r#1, dense<[[665031929, 2383143248, 4010023384], [4005799607, 3451619135, 2927220196], [786306152, 1297005964, 1660653394]]> : tensor<3x3xui32>
  return
}

func.func @threefry_bytes() {
  %a = stablehlo.constant dense<[8589934593, 18446744069414584323]> : tensor<2xui64>
  %r:2 = "stablehlo.rng_bit_generator"(%a) {rng_algorithm = #stablehlo<rng_algorithm THREE_FRY>}
    : (tensor<2xui64>) -> (tensor<2xui64>, tensor<3x2xui8>)
  check.expect_eq_const %r#0, dense<[8589934593, 18446744069414584326]> : tensor<2xui64>
  check.expect_eq_const %r#1, dense<[[249, 183], [80, 63], [216, 228]]> : tensor<3x2xui8>
  return
}

func.func @threefry_words() {
  %a = stablehlo.constant dense<[8589934593, 18446744069414584323]> : tensor<2xui64>
  %r:2 = "stablehlo.rng_bit_generator"(%a) {rng_algorithm = #stablehlo<rng_algorithm THREE_FRY>}
    : (tensor<2xui64>) -> (tensor<2xui64>, tensor<3xui64>)
  check.expect_eq_const %r#0, dense<[8589934593, 18446744069414584326]> : tensor<2xui64>
  check.expect_eq_const %r#1, dense<[17204778307059684601, 14824591305455952208, 12572315014020733400]> : tensor<3xui64>
  return
}

func.func @threefry_scalar() {
  %a = stablehlo.constant dense<[8589934593, 18446744069414584323]> : tensor<2xui64>
  %r:2 = "stablehlo.rng_bit_generator"(%a) {rng_algorithm = #stablehlo<rng_algorithm THREE_FRY>}
    : (tensor<2xui64>) -> (tensor<2xui64>, tensor<ui16>)
  check.expect_eq_const %r#0, dense<[8589934593, 18446744069414584324]> : tensor<2xui64>
  check.expect_eq_const %r#1, dense<38137> : tensor<ui16>
  return
}

func.func @philox() {
  %a = stablehlo.constant dense<[8589934593, 18446744069414584323]> : tensor<2xui64>
  %r:2 = "stablehlo.rng_bit_generator"(%a) {rng_algorithm = #stablehlo<rng_algorithm PHILOX>}
    : (tensor<2xui64>) -> (tensor<2xui64>, tensor<3x3xui32>)
  check.expect_eq_const %r#0, dense<[8589934593, 18446744069414584326]> : tensor<2xui64>
  check.expect_eq_const %r#1, dense<[[833611909, 2250259005, 99736742], [335996814, 625095999, 1794698660], [2680667545, 1791706508, 837794521]]> : tensor<3x3xui32>
  return
}

func.func @default_words() {
  %a = stablehlo.constant dense<[8589934593, 18446744069414584323]> : tensor<2xui64>
  %r:2 = "stablehlo.rng_bit_generator"(%a) {rng_algorithm = #stablehlo<rng_algorithm DEFAULT>}
    : (tensor<2xui64>) -> (tensor<2xui64>, tensor<3xui64>)
  check.expect_eq_const %r#0, dense<[8589934593, 18446744069414584325]> : tensor<2xui64>
  check.expect_eq_const %r#1, dense<[9664788834838112389, 1443095327789931686, 7708172051500119359]> : tensor<3xui64>
  return
}
