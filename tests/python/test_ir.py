"""meshrun.ir: building, reading, linking and passes."""

import gc
import os
import subprocess

import numpy as np
import pytest

import meshrun
from meshrun import ir

VECTOR = "tensor<3xf32>"
X = np.array([1, 2, 3], np.float32)
LIBRARY = """
func.func public @main(%x: tensor<3xf32>) -> tensor<3xf32> {
  %0 = call @helper(%x) : (tensor<3xf32>) -> tensor<3xf32>
  return %0 : tensor<3xf32>
}
func.func private @helper(%x: tensor<3xf32>) -> tensor<3xf32> {
  %0 = stablehlo.multiply %x, %x : tensor<3xf32>
  return %0 : tensor<3xf32>
}
"""


def run(program, *arguments):
    return np.asarray(meshrun.compile(program)(*arguments))


def test_a_module_is_built_and_linked():
    module = ir.Module()
    helper = module.add_function("helper", [VECTOR], [VECTOR], public=False).body
    helper.end.return_(
        helper.end.parse(f"stablehlo.negate %arg0 : {VECTOR}", *helper.arguments).result
    )
    scalar = module.tensor_type((), np.float32)
    main = module.add_function("main", [VECTOR], [scalar])
    square = module.link(LIBRARY)
    assert (square.name, square.is_public) == ("main_1", False)

    main.result_attributes(0)["jax.result_info"] = "total"
    build = main.body.end
    value = build.call(module.function("helper"), *build.call(square, *main.body.arguments))[0]
    total = build.op(
        "stablehlo.reduce", [value, build.constant(np.float32(20))], [scalar], {"dimensions": (0,)}
    )
    region = total.add_region(scalar, scalar)
    region.end.return_(region.end.op("stablehlo.add", region.arguments, [scalar]).result)
    build.return_(total.result)

    assert region.ops[0].function == main
    assert (region.owner, value.users, value.type.shape) == (total, [total], (3,))
    assert str(region.ops[0]).startswith("%0 = stablehlo.add %v")
    program = module.clone().program()
    assert program.signature.results[0].name == "total"
    assert run(program, X) == 6


def test_attributes_come_back_as_they_went_in():
    module = ir.Module()
    values = {
        "flag": True,
        "count": -3,
        "rate": 0.5,
        "name": "a\nb",
        "axes": (1, 2),
        "more": [{}, 1],
    }
    module.attributes.update({f"my.{name}": value for name, value in values.items()})
    module.attributes["my.table"] = np.array([[1j, 2], [3, 4]], np.complex64)
    module.attributes["my.number"] = 1 - 2j
    assert str(module.attributes["my.number"]).startswith("#complex.number<:f64 1")
    read = ir.Module(module.text()).attributes
    np.testing.assert_array_equal(read.pop("my.table").value, [[1j, 2], [3, 4]])
    assert read.pop("my.number").value == 1 - 2j
    assert {name[3:]: attribute.value for name, attribute in read.items()} == values


def test_a_pass_in_python():
    lent = []

    def double_in_place_of_squaring(module):
        lent.append(module)
        for op in module.walk():
            if op.name == "stablehlo.multiply":
                total = op.before.op("stablehlo.add", op.operands, [op.result.type])
                op.result.replace_uses(total.result)
                op.erase()

    ir.register_pass("double", double_in_place_of_squaring, "add in place of multiplying")
    ir.register_pass("fail", lambda module: 1 / 0)
    try:
        assert meshrun.passes()["double"] == "add in place of multiplying"
        program = meshrun.Program(LIBRARY)
        np.testing.assert_array_equal(run(program.run_passes("inline", "double"), X), 2 * X)
        with pytest.raises(meshrun.Error, match="the pass 'fail': ZeroDivisionError"):
            program.run_passes("fail")
        with pytest.raises(meshrun.FailedPreconditionError, match="has ended"):
            lent[0].walk()
    finally:
        ir.unregister_pass("double")
        ir.unregister_pass("fail")
    assert "double" not in meshrun.passes()


def test_misuse_raises():
    op = ir.Module(LIBRARY).function("helper").body.ops[0]
    gc.collect()
    with pytest.raises(meshrun.FailedPreconditionError, match="while a func.return uses it"):
        op.erase()
    with pytest.raises(meshrun.ArgumentError, match="a Value of this module"):
        op.set_operand(0, ir.Module(LIBRARY).function().body.arguments[0])
    with pytest.raises(meshrun.ArgumentError, match="a Value of this module"):
        op.set_operand(0, op)
    op.module.run_passes("inline")
    with pytest.raises(meshrun.InvalidArgumentError, match="passes have run"):
        op.erase()


def test_the_command_links(tmp_path):
    (tmp_path / "library.mlir").write_text(LIBRARY)
    (tmp_path / "user.mlir").write_text(
        LIBRARY.split("func.func private")[0] + f"func.func private @helper({VECTOR}) -> {VECTOR}"
    )
    command = [os.environ["MESHRUN"], "opt", "user.mlir", "--link", "library.mlir"]
    linked = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    np.testing.assert_array_equal(run(linked.stdout, X), X * X)


PASS_LIBRARY = """
#include <meshrun/meshrun.h>

static mr_status sign(mr_ir_module *module, void *name) {
  mr_ir_set_module_attribute(module, name, mr_ir_integer_attribute(module, MR_I32, 7));
  return MR_OK;
}

__attribute__((constructor)) static void start(void) {
  mr_status_destroy(mr_pass_register("sign", "leave a mark", sign, "my.mark"));
}
"""


def test_the_command_loads_a_pass(tmp_path):
    library = tmp_path / "passes.so"
    compiler = ["cc", "-shared", "-fPIC", f"-I{meshrun.include_directory()}", "-xc", "-"]
    subprocess.run([*compiler, "-o", library], input=PASS_LIBRARY, text=True, check=True)
    command = [os.environ["MESHRUN"], "opt", "-", "--load", library, "--passes", "inline,sign"]
    done = subprocess.run(command, input=LIBRARY, capture_output=True, text=True, check=True)
    assert done.stdout.startswith("module attributes {my.mark = 7 : i32}")
