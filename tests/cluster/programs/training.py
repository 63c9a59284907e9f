"""Fits tanh(x @ w) with a device on each rank, saves after every step, and resumes if it can."""

import sys

import numpy as np

import meshrun

STEP = """
!weights = tensor<24x12xf32>
!inputs = tensor<48x24xf32>
!outputs = tensor<48x12xf32>
module attributes {mhlo.num_partitions = RANKS : i32} {
sdy.mesh @mesh = <["x"=RANKS]>
func.func public @main(%w: !weights {sdy.sharding = #sdy.sharding<@mesh, [{"x"}, {}]>},
                       %x: !inputs {sdy.sharding = #sdy.sharding<@mesh, [{"x"}, {}]>}, %y: !outputs)
    -> (!weights {sdy.sharding = #sdy.sharding<@mesh, [{"x"}, {}]>}, tensor<f32>) {
  %linear = stablehlo.dot_general %x, %w, contracting_dims = [1] x [0]
      : (!inputs, !weights) -> !outputs
  %guess = stablehlo.tanh %linear : !outputs
  %miss = stablehlo.subtract %guess, %y : !outputs
  %slope = stablehlo.dot_general %x, %miss, contracting_dims = [0] x [0]
      : (!inputs, !outputs) -> !weights
  %rate = stablehlo.constant dense<0.002> : !weights
  %change = stablehlo.multiply %rate, %slope : !weights
  %next = stablehlo.subtract %w, %change : !weights
  %loss = stablehlo.dot_general %miss, %miss, contracting_dims = [0, 1] x [0, 1]
      : (!outputs, !outputs) -> tensor<f32>
  return %next, %loss : !weights, tensor<f32>
}
}
"""

folder, step_count = sys.argv[1], int(sys.argv[2])
client = meshrun.default_client()
step = meshrun.compile(STEP.replace("RANKS", str(len(client.devices))).encode())
try:
    checkpoint = meshrun.Checkpoint(folder)
    first = int(checkpoint.restore("step"))
    weights = checkpoint.restore("weights", step.argument_shardings[0])
except meshrun.NotFoundError:
    first, weights = 0, np.zeros((24, 12), np.float32)

truth = np.random.default_rng(0).normal(0, 0.3, (24, 12))
for index in range(first, step_count):
    x = np.random.default_rng(index + 1).normal(size=(48, 24))
    weights, loss = step(weights, x.astype(np.float32), np.tanh(x @ truth).astype(np.float32))
    meshrun.save_checkpoint(folder, {"weights": weights, "step": index + 1})
last = float(loss) / (48 * 12)
if client.process_index == 0:
    print(first, last)
