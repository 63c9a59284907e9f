"""Small programs, and a way to run Python apart."""

import subprocess
import sys
import textwrap
from pathlib import Path

AXPY = """
func.func @main(%a: tensor<f32> loc("a"), %x: tensor<3xf32> loc("x")) -> tensor<3xf32> {
  %0 = stablehlo.broadcast_in_dim %a, dims = [] : (tensor<f32>) -> tensor<3xf32>
  %1 = stablehlo.multiply %0, %x : tensor<3xf32>
  %2 = stablehlo.add %1, %x : tensor<3xf32>
  return %2 : tensor<3xf32>
}
"""

DOUBLE_IN_PLACE = """
func.func @main(%x: tensor<3xf32> {tf.aliasing_output = 0 : i32}) -> tensor<3xf32> {
  %0 = stablehlo.add %x, %x : tensor<3xf32>
  return %0 : tensor<3xf32>
}
"""

# Endless unless its argument is zero.
SPIN = """
func.func @main(%x: tensor<f32>) -> tensor<f32> {
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %0 = stablehlo.while(%y = %x) : tensor<f32> cond {
    %1 = stablehlo.compare NE, %y, %zero : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %1 : tensor<i1>
  } do {
    %1 = stablehlo.cosine %y : tensor<f32>
    stablehlo.return %1 : tensor<f32>
  }
  return %0 : tensor<f32>
}
"""


def run_apart(code):
    """Returns what the code prints."""
    prelude = "import os, signal, threading, meshrun, numpy as np\nfrom programs import *\n"
    command = [sys.executable, "-c", prelude + textwrap.dedent(code)]
    process = subprocess.run(
        command, cwd=Path(__file__).parent, capture_output=True, text=True, timeout=120
    )
    assert process.returncode == 0, process.stderr
    return process.stdout
