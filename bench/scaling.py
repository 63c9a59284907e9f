"""How the time and the memory of compiling grow with the size of a program."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from bench.cases import MESHRUN, call
from bench.section import Figures, Section, measure_each, print_row
from bench.timing import Settings

OP_COUNTS = (2_000, 8_000, 32_000)


def function(arguments: dict[str, str], lines: list[str], results: dict[str, str]) -> str:
    declared = ", ".join(f"{name}: {kind}" for name, kind in arguments.items())
    kinds = ", ".join(results.values())
    ending = f"return {', '.join(results)} : {kinds}"
    return "\n".join([f"func.func @main({declared}) -> ({kinds}) {{", *lines, ending, "}"])


def layers(op_count: int) -> str:
    """Products and normalisations with long skips. No two layers have the same constant."""
    matrix, column, scalar = "tensor<64x64xf32>", "tensor<64xf32>", "tensor<f32>"
    count = op_count // 8
    lines = [f"%zero = stablehlo.constant dense<0.0> : {scalar}"]
    for i in range(count):
        lines += [
            f"%a{i} = stablehlo.dot %x{i}, %w : ({matrix}, {matrix}) -> {matrix}",
            f"%b{i} = stablehlo.constant dense<{1 + i / count}> : {matrix}",
            f"%c{i} = stablehlo.multiply %a{i}, %b{i} : {matrix}",
            f"%d{i} = stablehlo.tanh %c{i} : {matrix}",
            f"%e{i} = stablehlo.reduce(%d{i} init: %zero) applies stablehlo.add"
            f" across dimensions = [1] : ({matrix}, {scalar}) -> {column}",
            f"%f{i} = stablehlo.broadcast_in_dim %e{i}, dims = [0] : ({column}) -> {matrix}",
            f"%g{i} = stablehlo.subtract %d{i}, %f{i} : {matrix}",
            f"%x{i + 1} = stablehlo.add %g{i}, %x{i // 2} : {matrix}",
        ]
    return function({"%x0": matrix, "%w": matrix}, lines, {f"%x{count}": matrix})


def terms(op_count: int) -> str:
    """One elementwise expression, whose terms are shared."""
    vector = "tensor<1000xf32>"
    names = ["add", "multiply", "subtract", "maximum"]
    lines = [
        f"%x{i + 1} = stablehlo.{names[i % 4]} %x{i}, %x{max(0, i - 1 - i * 2 % 13)} : {vector}"
        for i in range(op_count)
    ]
    return function({"%x0": vector}, lines, {f"%x{op_count}": vector})


def updates(op_count: int) -> str:
    """Small reads and writes of one state, as in a simulation."""
    state, part, index = "tensor<4096xf32>", "tensor<3xf32>", "tensor<i32>"
    count = op_count // 5
    lines = []
    for i in range(count):
        start = i * 37 % 4000
        lines += [
            f"%a{i} = stablehlo.slice %x{i} [{start}:{start + 3}] : ({state}) -> {part}",
            f"%b{i} = stablehlo.multiply %a{i}, %a{i} : {part}",
            f"%c{i} = stablehlo.add %b{i}, %a{i} : {part}",
            f"%d{i} = stablehlo.constant dense<{start + 38}> : {index}",
            f"%x{i + 1} = stablehlo.dynamic_update_slice %x{i}, %c{i}, %d{i}"
            f" : ({state}, {part}, {index}) -> {state}",
        ]
    return function({"%x0": state}, lines, {f"%x{count}": state})


def parameters(op_count: int) -> str:
    """Many arguments and results, as in an optimiser's step."""
    kinds = [f"tensor<{1000 + i % 50}xf32>" for i in range(op_count // 10)]
    names = ["multiply", "add"]
    lines = [
        f"%x{i}_{step + 1} = stablehlo.{names[step % 2]} %x{i}_{step}, %x{i}_0 : {kind}"
        for i, kind in enumerate(kinds)
        for step in range(10)
    ]
    arguments = {f"%x{i}_0": kind for i, kind in enumerate(kinds)}
    return function(arguments, lines, {f"%x{i}_10": kind for i, kind in enumerate(kinds)})


PROGRAMS: dict[str, Callable[[int], str]] = {
    f"many_{make.__name__}": make for make in (layers, terms, updates, parameters)
}


def measure_compile(text: str, folder: Path) -> dict[str, float]:
    program, report = folder / "program.mlir", folder / "usage.txt"
    program.write_text(text)
    flags = ["-o", str(folder / "program.mrx"), "--no-cache", "--threads", "1"]
    call("time", "--format=%U %S %M", "--output", report, MESHRUN, "compile", program, *flags)
    user, system, kilobytes = map(float, report.read_text().split())
    return {"cpu_seconds": user + system, "peak_mb": kilobytes * 1024 / 1e6}


def measure_scaling(names: Sequence[str], _settings: Settings) -> Figures:
    def measure(name: str, folder: Path) -> dict[str, Any]:
        row = {str(count): measure_compile(PROGRAMS[name](count), folder) for count in OP_COUNTS}
        print_row(name, *(f"{usage['cpu_seconds']:.2f} s" for usage in row.values()))
        print_row("", *(f"{usage['peak_mb']:.0f} MB" for usage in row.values()))
        return row

    print_row("", *(f"{count} ops" for count in OP_COUNTS))
    return measure_each(names, measure)


SECTIONS = [Section("scaling", list(PROGRAMS), measure_scaling)]
