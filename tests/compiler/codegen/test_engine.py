"""What the engine fuses and does in place, on programs from JAX, with NumPy's or JAX's values."""

import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax


def whole_numbers(*shape, limit=8, dtype=np.float32):
    return np.random.default_rng(len(shape)).integers(0, limit, shape).astype(dtype)


def loop_body(plan):
    return plan[plan.index("{\n") : plan.rindex("}\n")]


def count_loops(plan):
    return len(re.findall(r"^  loops,", plan, re.MULTILINE))


@pytest.mark.parametrize("shape", [(5, 3), (40, 33), (512, 768)])
@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("shift", [1, -2])
@pytest.mark.parametrize("donate", [(), (0,)])
def test_an_overlapping_shift_reads_the_old_values(run, shape, axis, shift, donate):
    later, earlier = slice(abs(shift), None), slice(None, -abs(shift))
    target, source = ((slice(None),) * axis + (s,) for s in (later, earlier)[:: np.sign(shift)])

    def age(frames):
        faded = 0.5 * frames
        return faded.at[target].set(faded[source])

    frames = whole_numbers(*shape, limit=1000)
    expected = 0.5 * frames
    expected[target] = 0.5 * frames[source]
    run(age, frames, expected=[expected], donate=donate)


def test_a_short_overlapping_update_in_a_loop_reads_the_old_values(run):
    def step(i, x):
        return lax.dynamic_update_slice(x, lax.dynamic_slice(x, (i,), (100,)), (i + 3,))

    x = np.arange(1000, dtype=np.float32)
    expected = x.copy()
    for i in range(50):
        expected[i + 3 : i + 103] = expected[i : i + 100].copy()
    plan = run(lambda x: lax.fori_loop(0, 50, step, x), x, expected=[expected])
    assert "copy" not in loop_body(plan)


@pytest.mark.parametrize("steps", [20, 21])
def test_a_stencil_swaps_two_buffers(run, steps):
    def step(_, u):
        return u.at[1:-1, 1:-1].set((u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:]) % 7)

    plan = run(lambda u: lax.fori_loop(0, steps, step, u), whole_numbers(70, 90, dtype=np.int32))
    assert "with 1 swaps" in plan
    assert "copy" not in loop_body(plan)
    assert count_loops(loop_body(plan)) == 1


def test_exchanging_two_elements_copies_nothing(run):
    def step(i, x):
        j = (7 * i) % 500
        return x.at[i].set(x[j]).at[j].set(x[i])

    plan = run(lambda x: lax.fori_loop(0, 100, step, x), np.arange(500, dtype=np.int32))
    assert "copy" not in loop_body(plan)


@pytest.mark.parametrize("updates_if", [True, False])
def test_a_branch_updates_the_loop_state_in_place(run, updates_if):
    def step(i, x):
        branches = (lambda x: x.at[i].add(1)), (lambda x: x)
        return lax.cond(i % 3 == 0, *branches[:: 1 if updates_if else -1], x)

    plan = run(lambda x: lax.fori_loop(0, 100, step, x), whole_numbers(100, 40))
    assert "copy" not in loop_body(plan)


def test_a_batched_loop_writes_only_its_rows(run):
    def record(length):
        def step(state):
            return state[0] + 1, state[1].at[state[0]].set(state[0] + 1)

        start = jnp.int32(0), jnp.zeros((300, 5), jnp.int32)
        return lax.while_loop(lambda state: state[0] < length, step, start)[1]

    plan = run(jax.vmap(record), whole_numbers(6, limit=300, dtype=np.int32))
    assert "copy" not in loop_body(plan)
    assert count_loops(loop_body(plan)) == 0


def test_a_scan_reads_stacked_weights_where_they_are(run):
    def layers(weights, x):
        return lax.scan(lambda x, w: ((x @ w) % 3, None), x, weights)[0]

    plan = run(layers, whole_numbers(12, 96, 96), whole_numbers(64, 96))
    assert "dynamic_slice @" not in plan
    assert "copy" not in loop_body(plan)


@pytest.mark.parametrize("length", [70, 71])
def test_a_scan_keeps_the_rows_that_it_does_not_write(run, length):
    def fill(x):
        return lax.fori_loop(0, 70, lambda i, y: y.at[i].set(x[i]), jnp.full((length, 4), 9.0))

    run(fill, whole_numbers(70, 4))


def test_donated_state_is_updated_where_it_is(run):
    def step(weights, momentum, gradient):
        momentum = 2 * momentum + gradient
        return weights - momentum, momentum

    plan = run(step, *(whole_numbers(300, 200) for _ in range(3)), donate=(0, 1))
    assert plan.startswith("arena of 0 bytes")
    assert count_loops(plan) == 1


def test_row_statistics_are_computed_inside_the_rows(run):
    plan = run(
        lambda x: (x - x.max(1, keepdims=True)) * x.sum(1, keepdims=True), whole_numbers(99, 300)
    )
    assert count_loops(plan) == 1


@pytest.mark.parametrize("dtype", [np.uint8, np.float16, np.float32, np.complex64])
@pytest.mark.parametrize("shape", [(17, 9), (131, 203), (3, 70, 160)])
def test_transposes(run, dtype, shape):
    run(lambda x: x.T + x.T, whole_numbers(*shape, limit=100, dtype=dtype))


@pytest.mark.parametrize("sizes", [(9, 12, 12), (13, 5, 23), (6, 7, 90)])
def test_small_products(run, sizes):
    m, k, n = sizes
    run(lambda a, b: a @ b + 1, whole_numbers(11, m, k), whole_numbers(11, k, n))


def test_threads_share_a_scatter_of_rows_in_order(run):
    def last_wins(indices, rows):
        return jnp.zeros((50, 32)).at[indices].set(rows, mode="drop")

    indices = whole_numbers(20000, limit=60, dtype=np.int32)
    rows = whole_numbers(20000, 32, limit=1000)
    expected = np.zeros((60, 32), np.float32)
    expected[indices] = rows
    run(last_wins, indices, rows, expected=[expected[:50]])


@pytest.mark.parametrize("length", [30, 1000, 50000])
def test_argmax_finds_the_first_of_equals_and_of_nans(run, length):
    x = whole_numbers(3, length, limit=3)
    x[1, [length // 3, length // 3 + 5, length - 1]] = np.nan
    run(lambda x: (x.argmax(1), x.argmin(1)), x, expected=[x.argmax(1), x.argmin(1)])


def test_negative_and_distant_indices_in_a_scalar_loop(run):
    def walk(table, indices):
        return lax.scan(lambda total, i: (total + table[i], total), jnp.float32(0), indices)

    indices = np.array([0, 5, -1, -100, -101, 99, 100, 2**31 - 1, -(2**31)] * 3, np.int32)
    run(walk, np.arange(100, dtype=np.float32), indices)


def test_a_long_loop_body_is_cut_into_several_functions(run):
    def step(_, x):
        for i in range(150):
            x = (x[::-1] + x.T + i) % 11
        return x

    plan = run(lambda x: lax.fori_loop(0, 3, step, x), whole_numbers(3, 3, dtype=np.int32))
    assert "@segment" in loop_body(plan)


def test_several_updates_under_nested_masks_work_in_place(run):
    def record(length):
        def step(state):
            i, history = state
            previous = history[i - 1]
            history = history.at[i].set(previous + 1)
            history = lax.cond(i % 3 == 0, lambda h: h.at[i + 1].add(i), lambda h: h, history)
            return i + 2, history.at[i // 2].add(1)

        start = jnp.int32(0), jnp.zeros((300, 5), jnp.int32)
        return lax.while_loop(lambda state: state[0] < length, step, start)[1]

    plan = run(jax.vmap(record), whole_numbers(6, limit=290, dtype=np.int32))
    assert "copy" not in loop_body(plan)
    assert count_loops(loop_body(plan)) == 0


@pytest.mark.parametrize("divisor", [2, 8, 6, -4])
def test_floored_division(run, divisor):
    x = np.array([*range(-20, 20), -(2**31), 2**31 - 1], np.int32)
    run(lambda x: (x // divisor, x % divisor), x, expected=[x // divisor, x % divisor])


@pytest.mark.parametrize("exponent", [0.5, -0.5, 1.5, -1.5])
def test_half_powers_keep_the_special_cases_of_pow(run, exponent):
    x = np.array([0.0, -0.0, 4, 0.25, -4, np.inf, -np.inf, np.nan], np.float32)
    with np.errstate(all="ignore"):
        expected = np.power(x, np.full_like(x, exponent))
    run(lambda x: lax.pow(x, jnp.float32(exponent)), x, expected=[expected])


@pytest.mark.parametrize("shape", [(30001,), (3, 9000), (9001, 3)])
@pytest.mark.parametrize("window", [(), (3,)])
def test_threads_share_a_histogram(run, shape, window):
    def count(table, rows, columns, weights):
        return table.at[rows, columns].add(weights, mode="drop")

    indices = (whole_numbers(*shape, limit=limit, dtype=np.int32) for limit in (11, 6))
    plan = run(count, whole_numbers(10, 7, *window), *indices, whole_numbers(*shape, *window))
    assert re.search(r"scatter @.*\n  loops, .* up to [2-8] tasks", plan)


def test_random_numbers_are_drawn_before_the_loop(run):
    def walk(key, scales):
        def step(place, inputs):
            number, scale = inputs
            noise = jax.random.randint(jax.random.fold_in(key, number), (3,), 0, 9)
            return (place * 3 + noise * scale) % 1001, place

        return lax.scan(step, jnp.zeros(3, jnp.int32), (jnp.arange(100), scales))

    plan = run(walk, np.array([1, 2], np.uint32), whole_numbers(100, dtype=np.int32))
    assert loop_body(plan).count(" makes ") < 6


def test_a_batched_loop_that_reads_its_own_updates_works_in_place(run):
    def record(length):
        def step(state):
            i, total, history = state
            history = history.at[jnp.stack([i, i, i + 295])].add(i + 1, mode="drop")
            total += history[i].sum() + history[i - 1].sum()
            return i + 1, total, history.at[0].add(1)

        start = jnp.int32(0), jnp.int32(0), jnp.ones((300, 5), jnp.int32)
        return lax.while_loop(lambda state: state[0] < length, step, start)

    plan = run(jax.vmap(record), whole_numbers(6, limit=290, dtype=np.int32))
    assert "copy" not in loop_body(plan)
    assert "6x300x5xi1" not in plan


def test_reads_see_an_update_that_a_mask_then_drops(run):
    def update(x, keeps, i):
        updated = lax.dynamic_update_slice(x, jnp.full((2, 3), -1.0), (i, i))
        return updated[i], jnp.where(keeps, updated, x)

    run(update, whole_numbers(40, 30), whole_numbers(40, 30, limit=2, dtype=bool), np.int32(29))


def test_zeros_between_the_elements_of_a_carry(run):
    """On Zen 4 and 5, LLVM 19 cannot select the shuffle that it makes of this."""

    def spread(x, floor, steps):
        x = lax.fori_loop(0, steps, lambda _, x: jnp.maximum(x, floor) * 2, x)
        return lax.reduce_window(x, 0.0, lax.add, (2,), (1,), "VALID", base_dilation=(2,))[:25]

    x = np.arange(20, dtype=np.float32)
    run(spread, x, x[::-1], np.int32(2))


@pytest.mark.parametrize("dtype", [np.float32, np.int32, np.int16, np.int8])
@pytest.mark.parametrize("width", [16, 48, 75])
def test_conditions_of_several_comparisons(run, dtype, width):
    def choose(x, y, flags):
        inside = (x > -2) & (x < y[:, None]) | flags ^ (x == 1)
        picked = jnp.where(inside, x, y[:, None])
        return picked.sum(0), inside.astype(dtype), picked.argmax(0), jnp.maximum(x, y[:, None])

    random = np.random.default_rng(width)
    x, y = (random.integers(-4, 4, shape).astype(dtype) for shape in [(40, width), 40])
    run(choose, x, y, random.random(width) < 0.5)


@pytest.mark.parametrize("dtype", [np.float32, np.int16, np.uint8, np.bool_])
@pytest.mark.parametrize("shape", [(5, 7), (130, 300)])
def test_reductions_of_flags(run, dtype, shape):
    def flags(x, start):
        found = x > x.dtype.type(0)
        parity = lax.reduce(found, False, lax.bitwise_xor, [1])
        near = lax.reduce_window(found, False, lax.bitwise_or, (3, 3), (1, 1), "SAME")
        seeded = lax.reduce(found, start, lax.bitwise_or, [0])
        return found.any(0), found.any(1), (~found).all(1), found.all(), parity, near, seeded

    rare = np.random.default_rng(0).random(shape) < 1 / shape[1]
    for start in False, True:
        run(flags, rare.astype(dtype), np.bool_(start))


def test_a_product_of_flags_is_true_for_any_count_of_matches(run):
    random = np.random.default_rng(0)
    left, right = random.random((40, 512)) < 0.04, random.random((512, 50)) < 0.04
    left[0], right[:, 0], right[:, 1] = True, True, np.arange(512) < 256
    assert "mr_contraction_kernel" in run(jnp.matmul, left, right)
