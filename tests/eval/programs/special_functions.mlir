// The expected values are those that SciPy gives.

func.func @bessel_i1e() {
  %a = stablehlo.constant dense<[0.5, -40.0]> : tensor<2xf64>
  %r = "chlo.bessel_i1e"(%a) : (tensor<2xf64>) -> (tensor<2xf64>)
  check.expect_almost_eq_const %r, dense<[0.15642080318487173, -0.06248222907444206]> : tensor<2xf64> {tolerance = 1.0e-14 : f64}
  return
}

func.func @digamma() {
  %a = stablehlo.constant dense<[0.25, -2.5]> : tensor<2xf64>
  %r = "chlo.digamma"(%a) : (tensor<2xf64>) -> (tensor<2xf64>)
  check.expect_almost_eq_const %r, dense<[-4.2274535333762655, 1.1031566406452433]> : tensor<2xf64> {tolerance = 1.0e-14 : f64}
  return
}

func.func @erf_inv() {
  %a = stablehlo.constant dense<[0.001, -0.999999]> : tensor<2xf64>
  %r = "chlo.erf_inv"(%a) : (tensor<2xf64>) -> (tensor<2xf64>)
  check.expect_almost_eq_const %r, dense<[0.000886227157466552, -3.458910737275499]> : tensor<2xf64> {tolerance = 1.0e-14 : f64}
  return
}

func.func @zeta() {
  %a = stablehlo.constant dense<[2.5, 3.0]> : tensor<2xf64>
  %b = stablehlo.constant dense<[0.5, -1.5]> : tensor<2xf64>
  %r = "chlo.zeta"(%a, %b) : (tensor<2xf64>, tensor<2xf64>) -> (tensor<2xf64>)
  check.expect_almost_eq_const %r, dense<[6.247110634568814, 0.11810202582086413]> : tensor<2xf64> {tolerance = 1.0e-14 : f64}
  return
}

func.func @polygamma() {
  %a = stablehlo.constant dense<[1.0, 2.0]> : tensor<2xf64>
  %b = stablehlo.constant dense<[0.5, 7.0]> : tensor<2xf64>
  %r = "chlo.polygamma"(%a, %b) : (tensor<2xf64>, tensor<2xf64>) -> (tensor<2xf64>)
  check.expect_almost_eq_const %r, dense<[4.93480220054468, -0.023530472985855234]> : tensor<2xf64> {tolerance = 1.0e-14 : f64}
  return
}
