"""A transfer, a read and an all-reduce of over 2 GiB each, on two ranks."""

import numpy as np

import meshrun

COUNT = (1 << 29) + 12345

TRANSFER = f"""
!words = tensor<{COUNT}xui32>
func.func public @main(%step: tensor<ui32>) -> !words {{
  %0 = mpmd.named_computation<"first"> (%step) (%a: tensor<ui32>) {{
    %counting = stablehlo.iota dim = 0 : !words
    %steps = stablehlo.broadcast_in_dim %a, dims = [] : (tensor<ui32>) -> !words
    %r = stablehlo.multiply %counting, %steps : !words
    mpmd.return %r : !words
  }} : (tensor<ui32>) -> !words
  %1 = mpmd.named_computation<"second"> (%0) (%a: !words) {{
    %r = stablehlo.not %a : !words
    mpmd.return %r : !words
  }} : (!words) -> !words
  return %1 : !words
}}
"""

SUM = f"""
!words = tensor<{COUNT}xui32>
module attributes {{mhlo.num_replicas = 2 : i32}} {{
  func.func public @main() -> !words {{
    %counting = stablehlo.iota dim = 0 : !words
    %sum = "stablehlo.all_reduce"(%counting) ({{
    ^bb0(%a: tensor<ui32>, %b: tensor<ui32>):
      %c = stablehlo.add %a, %b : tensor<ui32>
      stablehlo.return %c : tensor<ui32>
    }}) {{replica_groups = dense<[[0, 1]]> : tensor<1x2xi64>}} : (!words) -> !words
    return %sum : !words
  }}
}}
"""


def assert_counts(words, step, flip=0):
    assert words.nbytes > 1 << 31
    for start in range(0, COUNT, 1 << 24):
        part = words[start : start + (1 << 24)]
        assert np.array_equal(part ^ flip, np.arange(start, start + len(part), dtype="u4") * step)


def transfer():
    pipeline = meshrun.Pipeline({"first": 1, "second": 1})
    result = meshrun.compile(TRANSFER.encode(), pipeline=pipeline)(np.uint32(3))
    meshrun.default_client().default_memory.trim()
    words = result.gather(0)
    if words is not None:
        assert_counts(words, 3, 2**32 - 1)


def all_reduce():
    ((words,),) = meshrun.compile(SUM.encode()).execute_per_device([[]]).take_results()
    assert_counts(words.numpy(), 2)


for check in (transfer, all_reduce):
    check()
    for memory in meshrun.default_client().addressable_devices[0].memories:
        memory.trim()
print("done\n", end="")
