"""The readers and writers against JAX and jaxlib.mlir."""

import os
import re
import subprocess
from pathlib import Path

import jax
import jax.numpy as jnp
import pytest
from jax._src import core, effects
from jax._src.interpreters import mlir
from jax.sharding import AbstractMesh, AxisType, NamedSharding, PartitionSpec
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

BUILD = Path(os.environ.get("MESHRUN", "build/meshrun")).parent
CONVERTER = BUILD / "tests" / "formats_bytecode_test"
# JAX does not load the dialect of quantized types.
FORMS = re.sub(".*!quant.*", "", (Path(__file__).parent / "data" / "forms.mlir").read_text())
MESH = AbstractMesh((2, 2), ("x", "y"), (AxisType.Auto, AxisType.Auto))
MATRIX = jax.ShapeDtypeStruct((4, 4), jnp.float32)


@pytest.fixture(autouse=True)
def context():
    with mlir.make_ir_context() as made:
        yield made


def convert(program, output="text", platform="cpu"):
    contents = program.encode() if isinstance(program, str) else bytes(program)
    command = [CONVERTER, "-", platform, output]
    done = subprocess.run(command, input=contents, capture_output=True, check=False)
    if done.returncode:
        raise ValueError(done.stderr.decode())
    return done.stdout.decode() if output == "text" else done.stdout


def without_locations(program):
    return re.sub(r" loc\([#\w]+\)|#loc\d+ = .*\n", "", convert(program))


def source_ranges(program):
    return set(re.findall(r'"[^"]+\.py":[\d: to]+', convert(program)))


def entry_of(exported, platform="cpu"):
    """The module as jaxlib reads and verifies our text of it, and its entry function."""
    module = ir.Module.parse(convert(exported.serialize(), platform=platform))
    return module, ir.SymbolTable(module.operation)["main"]


def export(function, *arguments, platforms=("cpu",), **options):
    return jax.export.export(jax.jit(function, **options), platforms=platforms)(*arguments)


def test_jaxlib_agrees_on_every_form():
    ours = without_locations(FORMS)
    module = ir.Module.parse(FORMS)
    assert without_locations(str(module)) == ours
    assert without_locations(module.operation.get_asm(print_generic_op_form=True)) == ours
    assert without_locations(str(ir.Module.parse(convert(FORMS)))) == ours


@pytest.mark.parametrize("version", ["1.11.0", "1.13.3", stablehlo.get_current_version()])
def test_bytecode_goes_both_ways(version, context):
    ours = without_locations(FORMS)
    theirs = stablehlo.serialize_portable_artifact(ir.Module.parse(FORMS), version, True)
    assert without_locations(theirs) == ours
    module = stablehlo.deserialize_portable_artifact(context, convert(FORMS, version))
    assert without_locations(str(module)) == ours


def training_step(w, x):
    def loss(w):
        y = jax.lax.conv(x[None, None], w[None, None], (1, 1), "SAME")[0, 0]
        y = jax.lax.reduce_window(y, -jnp.inf, jax.lax.max, (2, 2), (1, 1), "SAME")
        return jnp.sort(y @ w)[jnp.argmax(x, 0)].cumsum().sum()

    return w - jax.grad(loss)(w)


def solvers(a, b):
    return (
        jnp.linalg.solve(a, b),
        jnp.linalg.eigh(a),
        jax.lax.top_k(b, 2),
        jnp.fft.fft(b),
    )


def sharded(a, b):
    spec = PartitionSpec("x", "y")
    total = jax.shard_map(lambda v: jax.lax.psum(v, "y"), mesh=MESH, in_specs=spec, out_specs=spec)
    narrow = total(a).astype(jnp.float8_e4m3fn)
    return jax.lax.with_sharding_constraint(narrow, NamedSharding(MESH, spec)), b


@pytest.mark.parametrize("function", [training_step, solvers, sharded])
def test_exported_bytecode_equals_its_text(function, context):
    bytecode = export(function, MATRIX, MATRIX).mlir_module_serialized
    module = stablehlo.deserialize_portable_artifact(context, bytecode)
    text = module.operation.get_asm(enable_debug_info=True)
    assert without_locations(bytecode) == without_locations(text)
    assert source_ranges(bytecode) == source_ranges(text) != set()


@pytest.mark.parametrize("version", ["0.9.0", "0.10.0", "0.12.0", "0.14.0", "0.15.0", "1.5.0"])
def test_old_versions_go_both_ways(version, context):
    text = jax.jit(lambda a: jnp.sort(a @ a).cumsum(0)[::2]).lower(MATRIX).as_text()
    theirs = stablehlo.serialize_portable_artifact(ir.Module.parse(text), version)
    assert without_locations(theirs) == without_locations(text)
    module = stablehlo.deserialize_portable_artifact(context, convert(text, version))
    assert without_locations(str(module)) == without_locations(text)


def test_dropped_arguments_come_back_in_order():
    def step(key, params, x):
        return params["w"] + x

    params = {"unused": jnp.zeros(3, jnp.int8), "w": MATRIX}
    module, entry = entry_of(export(step, jax.random.key(0), params, MATRIX, donate_argnums=2))
    types = ["tensor<2xui32>", "tensor<3xi8>", "tensor<4x4xf32>", "tensor<4x4xf32>"]
    assert [str(argument.type) for argument in entry.arguments] == types
    names = [argument.location.name_str for argument in list(entry.arguments)[1:]]
    assert names == ["params['unused']", "params['w']", "x"]
    assert entry.arg_attrs[3]["tf.aliasing_output"].value == 0
    assert module.operation.attributes["jax.function_name"].value == "step"


@pytest.mark.parametrize(("platform", "index"), [("tpu", 0), ("cpu", 1)])
def test_the_platform_index_is_bound(platform, index):
    def pick(x):
        return jax.lax.platform_dependent(x, cpu=jnp.sin, tpu=jnp.cos)

    _module, entry = entry_of(export(pick, MATRIX, platforms=("tpu", "cpu")), platform)
    assert len(entry.arguments) == 1
    assert f"dense<{index}> : tensor<i32>" in str(entry.entry_block.operations[0])


def test_an_export_for_another_platform_names_the_cure():
    exported = export(jnp.sin, MATRIX, platforms=("cuda",))
    with pytest.raises(ValueError, match=r"exported for cuda, not for cpu.*platforms=\['cpu'\]"):
        convert(exported.serialize())


def test_symbolic_shapes_keep_their_expressions():
    shape = jax.export.symbolic_shape("b, 2*n + 1, 4")
    _module, entry = entry_of(export(jnp.sin, jax.ShapeDtypeStruct(shape, jnp.float32)))
    assert str(entry.arg_attrs[0]["jax.symbolic_shape"]) == '["b", "2*n + 1", "4"]'


def test_shardings_are_kept():
    def laid_out(*axes):
        sharding = NamedSharding(MESH, PartitionSpec(*axes))
        return jax.ShapeDtypeStruct((4, 4), jnp.float32, sharding=sharding)

    module, entry = entry_of(export(jnp.add, laid_out(None, ("y", "x")), laid_out("x")))
    assert module.operation.attributes["jax.device_count"].value == 4
    assert '[{}, {"y", "x"}]' in str(entry.arg_attrs[0]["sdy.sharding"])
    assert '[{"x"}, {}]' in str(entry.arg_attrs[1]["sdy.sharding"])


class Ordered(effects.Effect):
    def __eq__(self, other):
        return isinstance(other, Ordered)

    def __hash__(self):
        return 0


def test_effect_tokens_stay_inside():
    def lower(ctx, x):
        ctx.set_tokens_out(ctx.tokens_in)
        return [x]

    effects.ordered_effects.add_type(Ordered)
    effects.lowerable_effects.add_type(Ordered)
    primitive = core.Primitive("ordered")
    primitive.def_effectful_abstract_eval(lambda x: (x, {Ordered()}))
    mlir.register_lowering(primitive, lower)
    exported = export(lambda x: primitive.bind(-x), MATRIX, donate_argnums=0)
    assert exported.ordered_effects
    _module, entry = entry_of(exported)
    assert str(entry.type) == "(tensor<4x4xf32>) -> tensor<4x4xf32>"
    assert entry.arg_attrs[0]["tf.aliasing_output"].value == 0


def test_memory_kinds_are_kept():
    on_host = NamedSharding(MESH, PartitionSpec("x"), memory_kind="pinned_host")
    _module, entry = entry_of(export(jnp.negative, MATRIX, in_shardings=on_host))
    assert entry.arg_attrs[0]["jax.memory_kind"].value == "pinned_host"


def test_records_of_older_releases():
    data = "jax._src.internal_test_util.export_back_compat_test_data"
    records = pytest.importorskip(f"{data}.export_with_specified_sharding").serializations
    assert records
    for record in records:
        text = convert(record["exported_serialized"])
        assert "jax.device_count = 2" in text
        assert "sdy.sharding" in text
