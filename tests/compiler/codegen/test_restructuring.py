"""The passes that reorder work: tiles, narrowing, tables and packed weights. Sums are exact."""

import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax


def numbers(*shape, limit=3, dtype=np.float32):
    return np.random.default_rng(sum(shape)).integers(-limit, limit, shape).astype(dtype)


def arena_size(plan):
    return int(re.match(r"arena of (\d+)", plan)[1])


def attend(queries, keys, values):
    """Attention in whole numbers: the keys near the best one count."""
    visible = jnp.arange(keys.shape[-2]) <= jnp.arange(queries.shape[-2])[:, None]
    scores = jnp.where(visible, queries @ keys.swapaxes(-1, -2), -99)
    weights = jnp.maximum(scores - scores.max(-1, keepdims=True) + 3, 0)
    return weights @ values, weights.sum(-1), weights.argmax(-1)


@pytest.mark.parametrize("shape", [(1031,), (7, 300), (4, 768)])
def test_attention_never_holds_all_its_scores(run, shape):
    plan = run(attend, *(numbers(*shape, width) for width in (8, 8, 5)))
    assert "@tile" in plan
    assert arena_size(plan) < 2 * np.prod(shape) * shape[-1]


def test_sums_across_tiles_are_combined(run):
    def forces(x, y):
        gaps = jnp.abs(x[:, None] - y).sum(-1)
        near = jnp.maximum(gaps.min(1, keepdims=True) + 4 - gaps, 0)
        return near @ y, near.T @ x, near.sum(), near.max(0), (near > 3).sum(0)

    assert "@tile" in run(forces, numbers(1009, 3), numbers(1024, 3))


def test_tiles_pass_through_index_maps(run):
    def pool(x):
        if isinstance(x, np.ndarray):
            return np.maximum(np.maximum(x[:, :-2], x[:, 1:-1]), x[:, 2:])
        return lax.reduce_window(x, -np.inf, lax.max, (1, 3), (1, 1), "VALID")

    def mix(table, rows, weights, xp=jnp):
        picked = table[rows] @ weights
        moved = xp.pad(picked[:, ::-1], ((0, 0), (1, 3)))[:, 2:]
        pooled = pool(xp.concatenate([moved, picked + xp.arange(len(rows))[:, None] % 5], 1))
        grouped = (xp.cumsum(pooled, 1) % 4).reshape(-1, 4, pooled.shape[1])
        return (grouped @ xp.ones((pooled.shape[1], 9))).sum(1)

    # JAX 0.10 gives NaNs here, so NumPy is the oracle.
    arguments = numbers(5001, 8), np.abs(numbers(8000, limit=5000, dtype=np.int32)), numbers(8, 64)
    assert "@tile" in run(mix, *arguments, expected=[mix(*arguments, xp=np)])


def test_tiles_inside_a_loop_read_its_state(run):
    def refine(x, keys):
        return lax.fori_loop(0, 3, lambda _, x: attend(x, keys, keys)[0] % 3, x)

    plan = run(refine, numbers(1024, 8), numbers(1024, 8), donate=0)
    assert "@tile" in plan


@pytest.mark.parametrize("rows", [np.s_[-1], np.s_[3:40:5]])
def test_only_the_rows_that_are_used_are_computed(run, rows):
    def last(x, up, down):
        hidden = jnp.maximum(x @ up + jnp.arange(len(x))[:, None], 0)
        return ((hidden - hidden.max(1, keepdims=True)) @ down)[rows]

    assert "200x96" not in run(last, numbers(200, 16), numbers(16, 96), numbers(96, 16))


@pytest.mark.parametrize("edge_width", [0, 3])
def test_a_table_is_multiplied_before_its_rows_are_gathered(run, edge_width):
    def messages(nodes, senders, receivers, edges, weights):
        return jnp.concatenate([nodes[senders], edges, nodes[receivers]], -1) @ weights

    width = 32 + edge_width
    ends = (numbers(9, count, limit=60, dtype=np.int32)[:, :70] for count in (70, 71))
    plan = run(messages, numbers(50, 16), *ends, numbers(9, 70, edge_width), numbers(width, 24))
    assert f"9x70x{width}" not in plan


@pytest.mark.parametrize(
    ("shape", "batch", "dtype"),
    [((128, 192), (), np.float32), ((70, 300), (3,), np.float32), ((300, 10), (), np.int32)],
)
def test_a_loop_multiplies_by_packed_weights(run, shape, batch, dtype):
    def iterate(x, weights):
        def step(_, x):
            return (weights[1:] @ (x @ weights[1:] % 3).T % 5).T

        return lax.fori_loop(0, 20, step, x)

    x, weights = (
        numbers(*batch, shape[0], dtype=dtype),
        numbers(shape[0] + 1, shape[1], dtype=dtype),
    )
    assert "optimization_barrier" in run(iterate, x, weights)


@pytest.mark.parametrize("steps", [6, 7])
def test_a_leapfrog_copies_no_state(run, steps):
    def advance(past, present):
        def step(number, states):
            past, present = states
            return present, (jnp.roll(present, 1, 0) + jnp.roll(present, -1, 1) - past + number) % 7

        return lax.fori_loop(0, steps, step, (past, present))

    plan = run(advance, numbers(90, 70), numbers(90, 70, limit=5))
    assert "copy" not in plan[plan.index("{\n") : plan.rindex("}\n")]


@pytest.mark.parametrize(("window", "strides"), [((2, 3), (2, 3)), ((3, 3), (2, 3))])
def test_the_gradient_of_pooling(run, window, strides):
    def loss(x, weights):
        pooled = lax.reduce_window(x, 0.0, lax.add, (1, *window, 1), (1, *strides, 1), "VALID")
        return (pooled * weights[:, : pooled.shape[1]]).sum()

    plan = run(jax.grad(loss), numbers(2, 12, 9, 5), numbers(2, 6, 3, 5))
    assert ("reduce" in plan) == (window != strides)


@pytest.mark.parametrize("edges", [(6437,), (70, 99)])
def test_rows_of_large_tables_are_gathered_and_summed(run, edges):
    def spread(nodes, senders, receivers):
        return jnp.zeros_like(nodes).at[receivers].add(nodes[senders] * 2), nodes[receivers]

    ends = (numbers(*edges, limit=limit, dtype=np.int32) for limit in (9000, 9100))
    run(spread, numbers(9000, 40), *ends)


@pytest.mark.parametrize("batch", [(), (4,)])
def test_products_that_a_loop_only_sums_are_one_product(run, batch):
    def accumulate(first, second, inputs):
        def step(carries, x):
            state, first, second = carries
            state = (state + x[..., :40] + 1) % 4
            product = jnp.tensordot(x, state, axes)
            return (state, first + product, second + jnp.tensordot(x + 1, state, axes).T), None

        return lax.scan(step, (jnp.ones((*batch, 40)), first, second), inputs, reverse=True)[0]

    axes = (0, 0) if batch else 0
    plan = run(accumulate, numbers(48, 40), numbers(40, 48), numbers(9, *batch, 48))
    assert not re.search("48x40|40x48", plan[plan.index("{\n") : plan.rindex("}\n")])


@pytest.mark.parametrize(("batch", "width"), [(1000, 3), (6, 700)])
def test_a_batch_of_loops_runs_in_tiles(run, batch, width):
    def simulate(state, inputs, table):
        def step(state, numbered):
            number, x = numbered
            state = lax.fori_loop(0, number % 3, lambda _, s: s * 3 + s.sum(), state)
            state = lax.cond(number % 2, lambda: state + table[x], lambda: jnp.roll(state, 1)) % 11
            return state.at[x].add(1).at[1].set(state[x]), state.max()

        return lax.scan(step, state, (jnp.arange(len(inputs)), inputs))

    shapes = (batch, width), (batch, 20), (5, width)
    plan = run(jax.vmap(simulate, (0, 0, None)), *(numbers(*s, dtype=np.int32) for s in shapes))
    assert "@tile" in plan


def test_a_loop_that_mixes_its_batch_is_left_whole(run):
    def step(_, x):
        return (x * 3 + x.sum(0) + x.max(1, keepdims=True)) % 11

    assert "@tile" not in run(lambda x: lax.fori_loop(0, 20, step, x), numbers(1000, 16))


def test_layers_that_differ_in_a_constant_are_compiled_once(run):
    def deepen(x):
        for layer in range(130):
            x = x + np.float32(layer + 0.5)
            x = abs(x[::-1] - x.max(0))
        return x

    plan = run(deepen, numbers(90, 80), expected=[deepen(numbers(90, 80))])
    assert int(re.match(r".*, (\d+) routines", plan)[1]) < 40


def test_the_gradient_of_several_reads_fills_one_table(run):
    def gradient(table, rows):
        return jax.grad(lambda t: (t[rows[0]] * t[rows[1]] + t[rows[2]] * t[rows[3]]).sum())(table)

    table = numbers(5000, 8)
    plan = run(gradient, table, numbers(4, 300, limit=200, dtype=np.int32))
    assert arena_size(plan) < table.nbytes / 2


def test_scatters_that_are_used_again_or_do_not_add_stay_apart(run):
    def sums(rows, updates):
        first, second, third = (jnp.zeros(1000).at[rows + i].add(updates) for i in range(3))
        return first + second, first, third + jnp.zeros(1000).at[rows].max(updates)

    run(sums, np.abs(numbers(200, limit=9, dtype=np.int32)), numbers(200))


def test_small_updates_are_summed_before_they_meet_a_large_value(run):
    def total(rows):
        return jnp.full(1000, 2.0**24).at[rows].add(0.0) + jnp.zeros(1000).at[rows].add(1.0)

    # XLA adds the ones to the large value one by one, and loses them all.
    run(total, np.zeros(200, np.int32), expected=[2.0**24 + 200 * (np.arange(1000) == 0)])
