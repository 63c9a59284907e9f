// Ops that run a region over scalars.
#include "eval/ops/ops.h"
#include "ir/geometry.h"

// Folds elements of the operands, which come first, into the first arguments of the region.
typedef struct accumulator {
  const mr_step *step;
  const mr_routine *combiner;
  int count;
  // A plain sum of floats is kept wide, so that a folded sum is as accurate as a computed one.
  bool is_sum;
  mr_wide sum;
} accumulator;

static bool is_float_sum(const mr_step *step) {
  const mr_block *body = step->op->regions[0];
  const mr_op *add = body->first;
  if (step->op->result_count != 1 || add->opcode != MR_OP_ADD || add->next != body->last) {
    return false;
  }
  return mr_is_float(mr_real_type(step->in->type->element)) && add->operands[0]->block == body &&
         add->operands[1]->block == body && add->operands[0] != add->operands[1] &&
         body->last->operands[0] == add->results[0];
}

static accumulator create_accumulator(const mr_step *step) {
  return (accumulator){step, step->regions[0], step->op->result_count, is_float_sum(step)};
}

static void start(accumulator *state, const mr_tensor *sources, int64_t index) {
  if (state->is_sum) state->sum = mr_tensor_get_wide(sources, index);
  for (int i = 0; i < state->count; i++) {
    mr_tensor_move(&state->combiner->arguments[i], 0, &sources[i], index);
  }
}

// The running values pass through element `target` of the results, because the region may return
// its own arguments in another order.
static void accumulate(accumulator *state, int64_t source, int64_t target) {
  const mr_step *step = state->step;
  if (state->is_sum) {
    state->sum += mr_tensor_get_wide(step->in, source);
    return;
  }
  for (int i = 0; i < state->count; i++) {
    mr_tensor_move(&state->combiner->arguments[state->count + i], 0, &step->in[i], source);
  }
  mr_routine_run(state->combiner);
  for (int i = 0; i < state->count; i++) {
    mr_tensor_move(&step->out[i], target, &state->combiner->results[i], 0);
  }
  start(state, step->out, target);
}

static void finish(const accumulator *state, int64_t target) {
  if (state->is_sum) {
    mr_tensor_set_wide(state->step->out, target, state->sum);
    return;
  }
  for (int i = 0; i < state->count; i++) {
    mr_tensor_move(&state->step->out[i], target, &state->combiner->arguments[i], 0);
  }
}

static void evaluate_reduce(const mr_step *step) {
  mr_integers shape = step->in->type->shape;
  mr_integers axes = mr_step_integers(step, "dimensions");
  int64_t kept[MR_MAX_RANK];
  int64_t reduced[MR_MAX_RANK];
  for (int i = 0; i < shape.count; i++) {
    kept[i] = mr_integers_contain(axes, i) ? 1 : shape.items[i];
    reduced[i] = mr_integers_contain(axes, i) ? shape.items[i] : 1;
  }
  accumulator state = create_accumulator(step);
  int64_t outer[MR_MAX_RANK] = {0};
  int64_t inner[MR_MAX_RANK] = {0};
  for (int64_t target = 0; target < step->out->count; target++) {
    start(&state, &step->in[state.count], 0);
    int64_t base = mr_flat_index(shape, outer);
    for (bool more = step->in->count > 0; more;) {
      accumulate(&state, base + mr_flat_index(shape, inner), target);
      more = mr_next_index((mr_integers){reduced, shape.count}, inner);
    }
    finish(&state, target);
    mr_next_index((mr_integers){kept, shape.count}, outer);
  }
}

typedef struct window {
  mr_integers input_shape;
  mr_window_axis axes[MR_MAX_RANK];
  int64_t sizes[MR_MAX_RANK];
  int64_t offset[MR_MAX_RANK];
} window;

static window create_window(const mr_step *step) {
  window created = {step->in->type->shape};
  for (int i = 0; i < created.input_shape.count; i++) {
    created.axes[i] = mr_op_window_axis(step->op, i);
    created.sizes[i] = created.axes[i].size;
  }
  return created;
}

// The input's element under the window's current offset, or -1.
static int64_t element_under(const window *cursor, const int64_t *position) {
  int64_t flat = 0;
  for (int i = 0; i < cursor->input_shape.count; i++) {
    int64_t size = cursor->input_shape.items[i];
    int64_t index = mr_window_input_index(&cursor->axes[i], size, position[i], cursor->offset[i]);
    if (index < 0) return -1;
    flat = flat * size + index;
  }
  return flat;
}

static bool next_offset(window *cursor) {
  return mr_next_index((mr_integers){cursor->sizes, cursor->input_shape.count}, cursor->offset);
}

// Padding is skipped, as in XLA. That equals padding with the initial value if it is an identity.
static void evaluate_reduce_window(const mr_step *step) {
  window cursor = create_window(step);
  accumulator state = create_accumulator(step);
  MR_FOR_EACH_INDEX (position, target, step->out) {
    start(&state, &step->in[state.count], 0);
    do {
      int64_t source = element_under(&cursor, position);
      if (source >= 0) accumulate(&state, source, target);
    } while (next_offset(&cursor));
    finish(&state, target);
  }
}

static void run_on_pair(const mr_routine *routine, const mr_tensor *left, int64_t left_index,
                        const mr_tensor *right, int64_t right_index) {
  mr_tensor_move(&routine->arguments[0], 0, left, left_index);
  mr_tensor_move(&routine->arguments[1], 0, right, right_index);
  mr_routine_run(routine);
}

static void evaluate_select_and_scatter(const mr_step *step) {
  window cursor = create_window(step);
  for (int64_t i = 0; i < step->out->count; i++) mr_tensor_move(step->out, i, &step->in[2], 0);
  MR_FOR_EACH_INDEX (position, source, &step->in[1]) {
    int64_t selected = -1;
    do {
      int64_t candidate = element_under(&cursor, position);
      if (candidate < 0) continue;
      if (selected >= 0) run_on_pair(step->regions[0], step->in, selected, step->in, candidate);
      if (selected < 0 || !mr_routine_holds(step->regions[0])) selected = candidate;
    } while (next_offset(&cursor));
    if (selected < 0) continue;
    run_on_pair(step->regions[1], step->out, selected, &step->in[1], source);
    mr_tensor_move(step->out, selected, step->regions[1]->results, 0);
  }
}

static void evaluate_scan(const mr_step *step) {
  mr_integers shape = step->in->type->shape;
  int64_t axis = mr_step_integer(step, "dimension");
  int64_t length = shape.items[axis];
  bool is_reverse = mr_step_integer(step, "reverse");
  int64_t strides[MR_MAX_RANK];
  mr_row_major_strides(shape, strides);
  int64_t stride = is_reverse ? -strides[axis] : strides[axis];
  accumulator state = create_accumulator(step);
  MR_FOR_EACH_INDEX (index, first, step->in) {
    if (index[axis] != (is_reverse ? length - 1 : 0)) continue;
    start(&state, step->in, first);
    for (int64_t k = 0; k < length; k++) {
      if (k > 0) accumulate(&state, first + k * stride, first + k * stride);
      finish(&state, first + k * stride);
    }
  }
}

static void evaluate_map(const mr_step *step) {
  const mr_routine *body = step->regions[0];
  for (int64_t flat = 0; flat < step->out->count; flat++) {
    for (int i = 0; i < step->op->operand_count; i++) {
      mr_tensor_move(&body->arguments[i], 0, &step->in[i], flat);
    }
    mr_routine_run(body);
    mr_tensor_move(step->out, flat, body->results, 0);
  }
}

mr_step_function mr_reduction_step(const mr_op *op) {
  switch (op->opcode) {
    case MR_OP_MAP:
      return evaluate_map;
    case MR_OP_REDUCE:
      return evaluate_reduce;
    case MR_OP_REDUCE_WINDOW:
      return evaluate_reduce_window;
    case MR_OP_SCAN:
      return evaluate_scan;
    case MR_OP_SELECT_AND_SCATTER:
      return evaluate_select_and_scatter;
    default:
      return NULL;
  }
}
