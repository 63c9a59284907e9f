// Simplified index expressions have the values, and stay within the bounds, of what was asked for.
#include "compiler/loops/nest.h"
#include "support/test.h"

enum { VARIABLES = 2, POINTS = 12 * 20 };
static const int64_t extents[VARIABLES] = {12, 20};

// An expression, with its true value at every point.
typedef struct sample {
  mr_node *node;
  int64_t values[POINTS];
} sample;

static int64_t evaluate(const mr_node *node, const int64_t *point) {
  int64_t constant = (int64_t)node->bits;
  if (node->kind == MR_NODE_CONSTANT) return constant;
  if (node->kind == MR_NODE_VARIABLE) return point[node->bits];
  for (int i = 0; node->kind == MR_NODE_AFFINE && i < node->operand_count; i++) {
    constant += node->coefficients[i] * evaluate(node->operands[i], point);
  }
  if (node->kind == MR_NODE_AFFINE) return constant;
  int64_t operand = evaluate(node->operands[0], point);
  if (node->kind == MR_NODE_CLAMP) return mr_max(node->least, mr_min(operand, node->greatest));
  assert_true(operand >= 0);  // The emitter divides without a sign.
  return node->kind == MR_NODE_QUOTIENT ? operand / constant : operand % constant;
}

static sample combine(mr_graph *graph, const sample *a, const sample *b, uint64_t *seed) {
  static const int64_t factors[] = {2, 3, 4, 5, 6, 10, 12, 20, 60};
  int64_t factor = factors[mr_test_random(seed) % MR_COUNT_OF(factors)];
  int64_t small = mr_test_random_between(seed, -3, 3);
  uint64_t kind = mr_test_random(seed) % 5;
  mr_node *nodes[] = {
      mr_index_add(graph, a->node, b->node, factor), mr_index_affine(graph, a->node, small, factor),
      mr_index_quotient(graph, a->node, factor), mr_index_modulo(graph, a->node, factor),
      mr_index_clamp(graph, a->node, small, small + factor)};
  sample result = {nodes[kind]};
  for (int i = 0; i < POINTS; i++) {
    int64_t x = a->values[i];
    int64_t quotient = mr_floor_divide(x, factor);
    int64_t values[] = {x + factor * b->values[i], small * x + factor, quotient,
                        x - quotient * factor, mr_max(small, mr_min(x, small + factor))};
    result.values[i] = values[kind];
  }
  return result;
}

static void random_expressions_keep_their_values(mr_arena *arena) {
  enum { STEPS = 9 };
  for (uint64_t round = 0; round < 1000; round++) {
    uint64_t seed = round;
    mr_graph *graph = mr_graph_create(arena);
    sample samples[STEPS];
    for (int v = 0; v < VARIABLES; v++) {
      samples[v].node = mr_index_variable(graph, v, extents[v]);
      for (int i = 0; i < POINTS; i++) samples[v].values[i] = v ? i % extents[1] : i / extents[1];
    }
    for (int step = VARIABLES; step < STEPS; step++) {
      const sample *first = &samples[mr_test_random_between(&seed, step - 2, step - 1)];
      samples[step] =
          combine(graph, first, &samples[mr_test_random_between(&seed, 0, step - 1)], &seed);
      for (int i = 0; i < POINTS; i++) {
        int64_t value = evaluate(samples[step].node, (int64_t[]){i / extents[1], i % extents[1]});
        assert_int_equal(value, samples[step].values[i]);
        assert_true(value >= samples[step].node->least && value <= samples[step].node->greatest);
      }
    }
  }
}

static void reshapes_cancel(mr_arena *arena) {
  mr_graph *graph = mr_graph_create(arena);
  mr_node *flat = mr_index_variable(graph, 0, 2 * 3 * 5 * 7);
  mr_node *index[4];
  mr_index_unflatten(graph, MR_INTEGERS(2, 3, 5, 7), flat, index);
  assert_ptr_equal(mr_index_flatten(graph, MR_INTEGERS(2, 3, 5, 7), index), flat);
}

int main(void) {
  const struct CMUnitTest tests[] = {arena_test(random_expressions_keep_their_values),
                                     arena_test(reshapes_cancel)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
