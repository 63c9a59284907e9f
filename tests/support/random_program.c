// A random program's outline: its steps, loops, branches and results.
#include <math.h>

#include "support/random_ops.h"

enum { MOST_CARRIES = 5, MOST_RESULTS = 8, DEEPEST_NESTING = 2 };

static void add_steps(mr_generator *state, int64_t count);

// Values that cross the edge of a region stay within this, so that any may stand for another.
static double passed_bound(const mr_type *type) {
  return fmin(mr_exact_limit(type->element), 100);
}

static mr_value *make_passable(mr_generator *state, mr_value *value) {
  return mr_tame(state, value, passed_bound(value->type));
}

static mr_value *obtain_like(mr_generator *state, const mr_value *model) {
  return mr_obtain(state, model->type->element, mr_shape(model));
}

typedef struct scope {
  mr_builder builder;
  int visible_count;
} scope;

static scope enter_region(mr_generator *state, mr_op *op, int count, const mr_type *const *types) {
  scope outer = {state->builder, state->visible.count};
  state->builder = mr_builder_in_new_region(&state->builder, op, count, types);
  state->depth++;
  return outer;
}

static void leave_region(mr_generator *state, scope outer, int count, mr_value *const *results) {
  mr_build_return(&state->builder, count, results);
  state->builder = outer.builder;
  state->visible.count = outer.visible_count;
  state->depth--;
}

// The first of `carries` is the counter.
static mr_value *next_carry(mr_generator *state, mr_value *const *carries, int count, int index) {
  mr_value *own = carries[index];
  switch (mr_draw(state, 0, 5)) {
    case 0:
      return own;
    case 1:
    case 2:
      return mr_random_update(state, own, carries[0]);
    case 3:
      for (int i = 1; i < count; i++) {
        if (i != index && mr_type_equal(carries[i]->type, own->type)) return carries[i];
      }
      return obtain_like(state, own);
    default:
      mr_offer(state, own, 0);
      add_steps(state, mr_draw(state, 1, 2));
      return obtain_like(state, own);
  }
}

static void add_loop(mr_generator *state) {
  int count = (int)mr_draw(state, 2, MOST_CARRIES);
  mr_value *values[MOST_CARRIES] = {mr_build_integer(&state->builder, MR_I32, MR_NO_INTEGERS, 0)};
  const mr_type *types[MOST_CARRIES] = {values[0]->type};
  for (int i = 1; i < count; i++) {
    bool is_twin = i > 1 && mr_one_in(state, 2);
    values[i] =
        make_passable(state, is_twin ? obtain_like(state, values[i - 1]) : mr_pick(state, 0));
    types[i] = values[i]->type;
  }
  mr_value *trips = mr_build_like(&state->builder, values[0], (double)mr_draw(state, 0, 4));
  if (mr_one_in(state, 3)) {
    mr_value *mask = mr_build_like(&state->builder, trips, 3);
    trips = mr_build_binary(&state->builder, MR_OP_AND, obtain_like(state, trips), mask);
  }
  mr_op *loop = mr_build_op(&state->builder, MR_OP_WHILE, count, values, count, types);
  scope outer = enter_region(state, loop, count, types);
  mr_value *continues =
      mr_build_compare(&state->builder, "LT", state->builder.block->arguments.items[0], trips);
  leave_region(state, outer, 1, &continues);

  outer = enter_region(state, loop, count, types);
  mr_value **carries = state->builder.block->arguments.items;
  for (int i = 0; i < count; i++)
    mr_offer(state, mr_bounded(state, carries[i], passed_bound(types[i])), 0);
  if (mr_one_in(state, 2)) mr_add_slice_at(state, carries[0]);
  add_steps(state, mr_draw(state, 0, 3));
  for (int i = 1; i < count; i++)
    values[i] = make_passable(state, next_carry(state, carries, count, i));
  values[0] = mr_build_binary(&state->builder, MR_OP_ADD, carries[0],
                              mr_build_like(&state->builder, trips, 1));
  leave_region(state, outer, count, values);
  for (int i = 0; i < count; i++) mr_offer(state, loop->results[i], passed_bound(types[i]));
}

static void add_branches(mr_generator *state) {
  mr_value *models[2] = {mr_pick(state, 0)};
  models[1] = mr_pick(state, 0);
  const mr_type *types[] = {models[0]->type, models[1]->type};
  int count = (int)mr_draw(state, 1, 2);
  bool is_if = mr_one_in(state, 3);
  int64_t branch_count = is_if ? 2 : mr_draw(state, 1, 3);
  mr_value *selector = is_if ? mr_obtain(state, MR_BOOL, MR_NO_INTEGERS)
                             : mr_obtain_indices(state, MR_I32, MR_NO_INTEGERS, branch_count - 1);
  mr_op *op =
      mr_build_op(&state->builder, is_if ? MR_OP_IF : MR_OP_CASE, 1, &selector, count, types);
  for (int branch = 0; branch < branch_count; branch++) {
    scope outer = enter_region(state, op, 0, NULL);
    add_steps(state, mr_draw(state, 0, 2));
    mr_value *results[2];
    for (int i = 0; i < count; i++) {
      results[i] = mr_one_in(state, 3) ? mr_random_update(state, models[i], NULL)
                                       : obtain_like(state, models[i]);
      results[i] = make_passable(state, mr_one_in(state, 4) ? models[i] : results[i]);
    }
    leave_region(state, outer, count, results);
  }
  for (int i = 0; i < count; i++) mr_offer(state, op->results[i], passed_bound(types[i]));
}

static void add_steps(mr_generator *state, int64_t count) {
  static const struct {
    void (*add)(mr_generator *state);
    int weight;
  } kinds[] = {{mr_add_elementwise, 30},
               {mr_add_index_map, 32},
               {mr_add_reduction, 12},
               {mr_add_gather, 4},
               {mr_add_scatter, 4},
               {mr_add_dot, 5},
               {mr_add_convolution, 2},
               {mr_add_sort, 2},
               {mr_add_select_and_scatter, 1},
               {add_loop, 5},
               {add_branches, 3}};
  enum { STRAIGHT_WEIGHT = 92, TOTAL_WEIGHT = 100 };
  for (int64_t step = 0; step < count; step++) {
    int64_t ticket =
        mr_draw(state, 1, state->depth < DEEPEST_NESTING ? TOTAL_WEIGHT : STRAIGHT_WEIGHT);
    int kind = 0;
    while ((ticket -= kinds[kind].weight) > 0) kind++;
    kinds[kind].add(state);
  }
}

static void donate_arguments(mr_generator *state, mr_value *const *results, int count) {
  const mr_block *body = state->function->body;
  int *aliases = state->program->result_aliases = MR_NEW_ARRAY(state->arena, int, count);
  bool *is_taken = MR_NEW_ARRAY(state->arena, bool, body->arguments.count);
  for (int i = 0; i < count; i++) {
    aliases[i] = -1;
    for (int k = 0; k < body->arguments.count && aliases[i] < 0; k++) {
      if (is_taken[k] || !mr_type_equal(body->arguments.items[k]->type, results[i]->type)) continue;
      is_taken[k] = mr_one_in(state, 2);
      if (is_taken[k]) aliases[i] = k;
    }
  }
}

// Returns what nothing else uses, and some values that are used, repeated or arguments.
static void add_results(mr_generator *state) {
  mr_value *results[MOST_RESULTS];
  int count = 0;
  for (int i = state->visible.count - 1; i >= 0 && count < MOST_RESULTS - 2; i--) {
    if (!state->visible.items[i]->uses) results[count++] = state->visible.items[i];
  }
  if (mr_one_in(state, 5)) results[count++] = mr_random_extreme(state);
  while (count == 0 || (count < MOST_RESULTS && mr_one_in(state, 3)))
    results[count++] = mr_pick(state, 0);
  mr_build_return(&state->builder, count, results);
  for (int i = 0; i < count; i++) {
    mr_function_add_result(state->program->module, state->function, results[i]->type, NULL);
  }
  donate_arguments(state, results, count);
}

mr_random_program mr_generate_program(mr_arena *arena, uint64_t seed) {
  static const mr_element_type favourites[] = {MR_F32, MR_F32,  MR_F32, MR_F32, MR_I32, MR_I32,
                                               MR_F64, MR_BF16, MR_U8,  MR_I64, MR_C64};
  static const int64_t small_sizes[] = {6, 16, 40, 100, 300, 1000, 4000};
  enum { PARALLEL_SIZE = 200000 };
  mr_random_program program = {mr_module_create_in(arena)};
  mr_generator state = {arena, mr_test_random(&seed), &program,
                        mr_module_add_function(program.module, "main")};
  state.function->is_public = true;
  state.builder = (mr_builder){program.module, state.function->body};
  state.favourite = MR_DRAW_FROM(&state, favourites);
  bool is_large = mr_one_in(&state, 16);
  state.most_elements = is_large ? PARALLEL_SIZE : MR_DRAW_FROM(&state, small_sizes);
  add_steps(&state, mr_draw(&state, 2, is_large ? 6 : 16));
  add_results(&state);
  return program;
}
