// Two microbatches through two stages: (w * x)^2 + (w * w)^2.
!T = tensor<4xf32>

func.func @main(%w: !T, %x: !T) -> !T {
  %0 = mpmd.call @step(%w, %x) {call_counter = 0 : ui32} : (!T, !T) -> !T
  %1 = mpmd.call @step(%w, %w) {call_counter = 1 : ui32} : (!T, !T) -> !T
  %2 = stablehlo.add %0, %1 : !T
  return %2 : !T
}

func.func private @step(%w: !T, %x: !T) -> !T {
  %0 = mpmd.named_computation<"front"> (%w, %x) (%a: !T, %b: !T) {
    %r = stablehlo.multiply %a, %b : !T
    mpmd.return %r : !T
  } : (!T, !T) -> !T
  %1 = mpmd.named_computation<"back"> (%0) (%a: !T) {
    %r = stablehlo.multiply %a, %a : !T
    mpmd.return %r : !T
  } : (!T) -> !T
  return %1 : !T
}
