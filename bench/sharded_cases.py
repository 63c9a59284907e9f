"""Workloads of the speed suite, sharded over several devices in the usual ways."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from bench.cases import Case, export_case
from bench.workloads import WORKLOADS

Specs = tuple[list[PartitionSpec], list[PartitionSpec]]  # For the arguments and the results.


def training_specs(data: str | None, model: str | None, stored: str | None) -> Specs:
    """Weights are used split along `model`, and kept split along `stored` too."""
    by_columns, by_rows = PartitionSpec(stored, model), PartitionSpec(model, stored)
    weights = [by_rows, *[by_columns, by_rows, by_columns, by_rows] * 4]
    return [*weights, *weights, PartitionSpec(data)], [PartitionSpec(), *weights, *weights]


@dataclass(frozen=True)
class ShardedCase:
    workload: str
    mesh_shape: Callable[[int], dict[str, int]]  # From the number of devices at hand.
    specs: Specs


SHARDED_CASES = {
    "gpt_data_parallel": ShardedCase(
        "gpt_train_step", lambda count: {"data": count}, training_specs("data", None, None)
    ),
    "gpt_tensor_parallel": ShardedCase(
        "gpt_train_step", lambda count: {"model": count}, training_specs(None, "model", None)
    ),
    "gpt_fully_sharded": ShardedCase(
        "gpt_train_step", lambda count: {"data": count}, training_specs("data", None, "data")
    ),
    "gpt_2x2": ShardedCase(
        "gpt_train_step", lambda _: {"data": 2, "model": 2}, training_specs("data", "model", None)
    ),
    "heat_by_rows": ShardedCase(
        "heat", lambda count: {"rows": count}, ([PartitionSpec("rows")], [PartitionSpec("rows")])
    ),
}


@cache
def run_on_one_device(workload: str) -> list[np.ndarray]:
    function, arguments = WORKLOADS[workload]()
    return [np.asarray(result) for result in jax.jit(function)(*arguments)]


def export_sharded(name: str, device_count: int, folder: Path) -> Case:
    """Writes a case for 2 or 4 of JAX's devices. Its expected values are those of one device."""
    sharded = SHARDED_CASES[name]
    function, arguments = WORKLOADS[sharded.workload]()
    shape = sharded.mesh_shape(device_count)
    devices = np.array(jax.devices()[: math.prod(shape.values())])
    mesh = Mesh(devices.reshape(tuple(shape.values())), tuple(shape))
    inputs, outputs = ([NamedSharding(mesh, spec) for spec in specs] for specs in sharded.specs)
    jitted = jax.jit(function, in_shardings=inputs, out_shardings=outputs)
    placed = jax.device_put(list(arguments), inputs)
    return export_case(jitted, placed, folder, lambda *_: run_on_one_device(sharded.workload))


COLLECTIVE = re.compile(
    r" = (.+?) (?:all-reduce|all-gather|all-to-all|reduce-scatter|collective-permute)\("
)


def count_xla_bytes(case: Case) -> int:
    """The bytes of one device's results of all the collectives in XLA's compiled program."""
    total = 0
    for types in COLLECTIVE.findall(case.function.lower(*case.arguments).compile().as_text()):
        for bits, sizes in re.findall(r"[a-z]+(\d*)\[([\d,]*)\]", types):
            total += int(bits or 8) // 8 * math.prod(int(size) for size in sizes.split(",") if size)
    return total
