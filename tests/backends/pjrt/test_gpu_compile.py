"""Compiling for GPUs that are not here. It needs the wheel jax-cuda13-pjrt, and runs nothing."""

import json
import os
import subprocess

import pytest

MESHRUN = os.environ["MESHRUN"]
GPUS = ["t4", "a100", "l4", "rtx4090", "h100", "b200"]

LAYER = """
func.func @main(%x: tensor<64x128xf32>, %w: tensor<128x256xf32>) -> tensor<64x256xf32> {
  %0 = stablehlo.dot_general %x, %w, contracting_dims = [1] x [0]
      : (tensor<64x128xf32>, tensor<128x256xf32>) -> tensor<64x256xf32>
  %1 = chlo.erf %0 : tensor<64x256xf32> -> tensor<64x256xf32>
  %2 = stablehlo.sine %1 : tensor<64x256xf32>
  return %2 : tensor<64x256xf32>
}"""

SUM_OVER_TWO = """
module attributes {mhlo.num_replicas = 2 : i32} {
func.func @main(%x: tensor<8xf32>) -> tensor<8xf32> {
  %0 = "stablehlo.all_reduce"(%x) ({
    ^bb0(%a: tensor<f32>, %b: tensor<f32>):
      %1 = stablehlo.add %a, %b : tensor<f32>
      stablehlo.return %1 : tensor<f32>
  }) {replica_groups = dense<[[0, 1]]> : tensor<1x2xi64>} : (tensor<8xf32>) -> tensor<8xf32>
  return %0 : tensor<8xf32>
}}"""


def meshrun(*arguments):
    return subprocess.run([MESHRUN, *arguments], capture_output=True, text=True, check=False)


def compile_for(folder, gpu, text):
    (folder / "program.mlir").write_text(text)
    saved = folder / "program.mrx"
    flags = ["--backend", "pjrt:cuda", "--cpu", gpu]
    outcome = meshrun("compile", folder / "program.mlir", "-o", saved, *flags)
    if "found no PJRT plugin" in outcome.stderr:
        pytest.skip("jax-cuda13-pjrt is not installed")
    return outcome, saved


@pytest.mark.parametrize("gpu", GPUS)
def test_a_layer_compiles(tmp_path, gpu):
    outcome, saved = compile_for(tmp_path, gpu, LAYER)
    assert outcome.returncode == 0, outcome.stderr
    facts = json.loads(meshrun("inspect", saved, "--json").stdout)
    assert facts["platform"] == "cuda"
    assert b"\x7fELF" in saved.read_bytes()
    refusal = meshrun("bench", saved, "--backend", "pjrt:cpu")
    assert refusal.returncode != 0
    assert "on the platform cuda" in refusal.stderr


def test_two_gpus_share_a_collective(tmp_path):
    outcome, saved = compile_for(tmp_path, "h100", SUM_OVER_TWO)
    assert outcome.returncode == 0, outcome.stderr
    assert b"all-reduce" in saved.read_bytes()


def test_an_unknown_gpu_is_told_the_known_ones(tmp_path):
    outcome, _ = compile_for(tmp_path, "abacus", LAYER)
    assert outcome.returncode != 0
    assert ", ".join(GPUS) in outcome.stderr
