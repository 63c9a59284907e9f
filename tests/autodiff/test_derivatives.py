"""Loops, orders, activities, rules and errors, in Python and on the command line."""

import os
import subprocess

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from cases import CASES, normal, recurrence
from jax import lax
from oracle import assert_close, assert_valid, compare_with_jax, export, run

import meshrun


# check_ops.py has all the cases.
@pytest.mark.parametrize("name", ["kinks", "saturated", "positive_solve"])
def test_both_modes_match_jax(name):
    compare_with_jax(*CASES[name])


def loss(w, xs, scale):
    return scale * recurrence(w, xs)[1].sum(), xs


POINT = normal(3, 3), normal(30, 3) / 20, np.int32(3)


@pytest.fixture(scope="module")
def gradient():
    (value, _), gradients = jax.jit(jax.value_and_grad(loss, (0, 1), has_aux=True))(*POINT)
    return [value, *gradients]


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    path = tmp_path_factory.mktemp("grad") / "loss.jaxexport"
    path.write_bytes(jax.export.export(jax.jit(loss, donate_argnums=1))(*POINT).serialize())
    return path


def command(*arguments):
    line = [os.environ["MESHRUN"], "grad", *map(str, arguments)]
    return subprocess.run(line, capture_output=True, text=True, check=False)


def test_the_command_writes_stablehlo_with_the_same_arguments(exported, gradient):
    output = exported.with_name("gradient.mlir")
    assert command(exported, "-o", output).returncode == 0
    program = meshrun.Program(output)
    assert [argument.name for argument in program.signature.arguments] == ["w", "xs", "scale"]
    assert_close(run(program, *POINT), gradient, "result")
    assert_valid(program)
    assert command(exported, "--wrt", "1,w", "-o", output).returncode == 0
    assert_close(run(output, *POINT), [gradient[0], gradient[2], gradient[1]], "result")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--wrt", "2"], "argument 2: it is i32[], and only floating-point"),
        (["--wrt", "3"], "there is no argument 3"),
        (["--wrt", "0,,1"], "--wrt takes the positions or names"),
        (["--mode", "sideways"], "--mode is forward or reverse"),
        (["--mode", "forward", "--arguments", "active"], "it has 3 arguments, but 1 activities"),
        (["--mode", "forward", "--results", "active,idle"], "not 'idle'"),
        (["--reverse-rules", "cube"], "a rule is TARGET=FILE"),
    ],
)
def test_bad_usage_writes_nothing(exported, tmp_path, flags, message):
    done = command(exported, *flags, "-o", tmp_path / "gradient.mlir")
    assert (done.returncode, list(tmp_path.iterdir())) == (2, [])
    assert message in done.stderr


def test_checkpoints_give_the_same_gradient(exported, gradient):
    for memory in (1, 700):
        assert_close(run(meshrun.grad(exported, loop_memory=memory), *POINT), gradient, "result")


def test_checkpoints_bound_the_memory():
    def long_loop(x):
        return lax.fori_loop(0, 2000, lambda _, y: jnp.sin(y), x).sum()

    program = export(long_loop, np.ones(1000))
    sizes = [
        meshrun.compile(meshrun.grad(program, loop_memory=memory)).memory.temporary_bytes
        for memory in (None, 1 << 20)
    ]
    assert sizes[0] > 16_000_000 > 10 * sizes[1]


def turn(x, rate):
    return x + rate * jnp.array([x[1], -jnp.sin(x[0])])


def swing(x, rate, end):
    state = lax.while_loop(
        lambda state: state[0] < end, lambda state: (state[0] + 1, turn(state[1], rate)), (0.0, x)
    )
    return state[1] @ state[1]


@pytest.mark.parametrize("memory", [None, 1])
def test_a_loop_that_depends_on_the_data(memory):
    """JAX can only take this derivative forward."""
    point = np.array([1.0, 0.2]), np.float64(1e-3)
    program = meshrun.grad(export(swing, *point, 1.0), (0, 1), loop_memory=memory)
    assert_valid(program)
    ours, theirs = meshrun.compile(program), jax.jit(jax.jacfwd(swing, (0, 1)))
    for end in (0, 1, 2, 255, 256, 257, 20_000):
        found = [np.asarray(result) for result in ours(*point, np.float64(end))]
        assert_close(found[1:], theirs(*point, float(end)), f"after {end} steps, gradient")


def test_derivatives_of_higher_order():
    def power(x):
        return lax.while_loop(lambda y: y < 30, lambda y: y * x, x)

    program = export(power, 2.0)
    for order, expected in enumerate([5 * 2**4, 20 * 2**3, 60 * 2**2]):
        mode = "forward" if order == 1 else "reverse"
        results = ["dropped", "active"][-len(program.signature.results) :]
        program = meshrun.differentiate(program, mode, arguments=["active"], results=results)
        assert run(program, np.float64(2))[1] == pytest.approx(expected)


def test_activities():
    x, y, shadow, seed = normal(4, 3)
    program = export(lambda x, y: (x * y, jnp.sin(x), y**2), x, y)
    activities = {
        "arguments": ["duplicated", "active"],
        "results": ["active", "dropped", "duplicated"],
    }
    found = run(meshrun.differentiate(program, "reverse", **activities), x, y, shadow, seed)
    assert_close(found, [x * y, y**2, shadow + y, x + 2 * y * seed], "reverse")
    found = run(meshrun.differentiate(program, "forward", **activities), x, y, shadow)
    assert_close(found, [x * y, y**2, shadow * y + x, 2 * y], "forward")


def test_symbolic_shapes_must_be_bound():
    shape = jax.ShapeDtypeStruct(jax.export.symbolic_shape("n"), np.float64)
    exported = jax.export.export(jax.jit(lambda x: jax.nn.relu(x).mean()))(shape)
    with pytest.raises(meshrun.FailedPreconditionError, match="symbolic; bind them"):
        meshrun.grad(exported)
    found = run(meshrun.grad(exported, shapes={"n": 4}), np.array([-1.0, 0, 1, 3]))
    assert_close(found, [np.float64(1), np.array([0, 0, 0.25, 0.25])], "result")


def test_the_untaken_side_of_a_select_adds_nothing():
    """Here JAX gives NaN, as zero times the slope of the root."""
    x = np.array([-1.0, 0, 4])
    program = export(lambda x: jnp.where(x > 0, 2 * jnp.sqrt(x), x).sum(), x)
    assert_close(run(meshrun.grad(program), x)[1:], [np.array([1, 1, 0.5])], "gradient")


def test_a_gradient_needs_a_scalar():
    with pytest.raises(meshrun.InvalidArgumentError, match=r"scalar, but it is f64\[3\]"):
        meshrun.grad(export(jnp.sin, normal(3)))


def cube(x):
    return jax.ffi.ffi_call("cube", jax.ShapeDtypeStruct(x.shape, x.dtype))(x, np.int32(3))


@pytest.fixture(scope="module")
def with_custom_call():
    lowered = jax.jit(lambda x, y: (cube(x) * y).sum()).lower(normal(3), normal(3))
    return meshrun.Program(lowered)


def test_only_an_active_op_needs_a_derivative(with_custom_call):
    message = r"test_derivatives.py:\d+:\d+: .*@cube has no derivative"
    with pytest.raises(meshrun.UnimplementedError, match=message):
        meshrun.grad(with_custom_call)
    assert "@cube" in meshrun.grad(with_custom_call, 1).text()


def test_the_command_takes_rules(with_custom_call, tmp_path):
    source, rule = tmp_path / "source.mlir", tmp_path / "rule.mlir"
    with_custom_call.save(source)
    export(lambda x, _, seed: jnp.cosh(x) * seed, normal(3), np.int32(3), normal(3)).save(rule)
    rules = "--forward-rules", f"cube={rule}", "--reverse-rules", "cube=@backward"
    assert "@backward(" in command(source, *rules, "-o", "-").stdout
    assert "chlo.cosh" in command(source, *rules, "--mode", "forward", "-o", "-").stdout


def test_rules_for_a_custom_call(with_custom_call):
    x, y = normal(2, 3)
    vector = jax.ShapeDtypeStruct(jax.export.symbolic_shape("n"), np.float64)
    slope = jax.jit(lambda x, power, seed: power * x ** (power - 1) * seed)
    rule = jax.export.export(slope)(vector, np.int32(3), vector)
    for direction in ("forward", "reverse"):
        rules = [meshrun.DerivativeRule("cube", **{direction: rule})]
        program = meshrun.grad(with_custom_call, 0, rules=rules)
        # Without its first result, the gradient does not need the call itself.
        constant = ["constant"] * 2
        program = meshrun.differentiate(
            program, arguments=constant, results=["dropped", "constant"]
        )
        assert_close(run(program, x, y), [3 * x**2 * y], direction)

    rules = [meshrun.DerivativeRule("cube", reverse="@cube_backward")]
    assert "@cube_backward(%arg0, " in meshrun.grad(with_custom_call, rules=rules).text()
    with pytest.raises(meshrun.UnimplementedError, match="no derivative in forward mode"):
        meshrun.differentiate(with_custom_call, "forward", rules=rules)
    rules = [meshrun.DerivativeRule("cube", reverse=export(jnp.sin, x))]
    with pytest.raises(meshrun.InvalidArgumentError, match="it has 1 arguments, and needs 3"):
        meshrun.grad(with_custom_call, rules=rules)
