// Sums of products: the dots, einsums and convolutions.
#include <string.h>

#include "eval/ops/arithmetic.h"
#include "eval/ops/ops.h"
#include "ir/builder.h"
#include "ir/geometry.h"

typedef struct summation {
  mr_arena *scratch;
  const mr_tensor *result;
  mr_element_kind kind;
  const mr_number *factors[2];  // Both operands, as numbers of the result's kind.
  uint64_t integer;
  mr_wide sum;
} summation;

static summation create_summation(const mr_step *step) {
  static const mr_number one = {1, 1, 0};
  mr_element_type type = step->out->type->element;
  summation state = {mr_arena_create_child(step->evaluation->arena),
                     step->out,
                     mr_traits(type)->kind,
                     {&one, &one}};
  for (int side = 0; side < mr_min(step->op->operand_count, 2); side++) {
    const mr_tensor *operand = &step->in[side];
    mr_number *numbers = MR_NEW_ARRAY(state.scratch, mr_number, operand->count);
    for (int64_t i = 0; i < operand->count; i++) {
      numbers[i] = mr_number_convert(mr_tensor_get(operand, i), operand->type->element, type);
    }
    state.factors[side] = numbers;
  }
  return state;
}

static void add_product(summation *state, int64_t left, int64_t right) {
  const mr_number *a = &state->factors[0][left];
  const mr_number *b = &state->factors[1][right];
  if (state->kind == MR_KIND_FLOAT) {
    state->sum += (long double)a->real * b->real;
  } else if (state->kind == MR_KIND_COMPLEX) {
    state->sum += mr_wide_multiply(__builtin_complex(a->real, a->imaginary),
                                   __builtin_complex(b->real, b->imaginary));
  } else if (state->kind == MR_KIND_BOOL) {
    state->integer |= a->integer && b->integer;
  } else {
    state->integer += (uint64_t)a->integer * (uint64_t)b->integer;
  }
}

static void store_sum(summation *state, int64_t index) {
  mr_number sum = {(int64_t)state->integer, (double)creall(state->sum), (double)cimagl(state->sum)};
  mr_tensor_set(state->result, index, sum);
  state->integer = 0;
  state->sum = 0;
}

// The tensors that a loop steps through. The last is a ragged dot's group sizes.
enum { LEFT, RIGHT, GROUPS, TENSOR_COUNT };

typedef struct loop_nest {
  int count;
  int64_t sizes[2 * MR_MAX_RANK];
  int64_t strides[TENSOR_COUNT][2 * MR_MAX_RANK];
  int64_t index[2 * MR_MAX_RANK];
} loop_nest;

typedef struct contraction {
  loop_nest outer;  // The result's axes.
  loop_nest inner;
  // For a ragged dot: the ragged loop's index, and the step between the right operand's groups.
  const int64_t *ragged_index;
  bool is_ragged_inside;
  int64_t group_stride;
} contraction;

static int64_t stride_of(const mr_tensor *tensor, int64_t axis) {
  int64_t strides[MR_MAX_RANK];
  mr_row_major_strides(tensor->type->shape, strides);
  return strides[axis];
}

// An axis of -1 says that the loop does not move along that operand.
static void add_loop(loop_nest *nest, const mr_step *step, int64_t left, int64_t right) {
  int64_t axes[] = {left, right};
  for (int side = LEFT; side <= RIGHT; side++) {
    if (axes[side] < 0) continue;
    nest->sizes[nest->count] = step->in[side].type->shape.items[axes[side]];
    nest->strides[side][nest->count] = stride_of(&step->in[side], axes[side]);
  }
  nest->count++;
}

static int64_t offset_in(const loop_nest *nest, int tensor) {
  int64_t offset = 0;
  for (int i = 0; i < nest->count; i++) offset += nest->index[i] * nest->strides[tensor][i];
  return offset;
}

static bool advance(loop_nest *nest) {
  return mr_next_index((mr_integers){nest->sizes, nest->count}, nest->index);
}

// The group that holds the current ragged index, or -1.
static int64_t current_group(const mr_step *step, const contraction *loops) {
  const mr_tensor *sizes = &step->in[GROUPS];
  int64_t first = offset_in(&loops->outer, GROUPS) + offset_in(&loops->inner, GROUPS);
  int64_t remaining = *loops->ragged_index;
  for (int64_t group = 0; group < sizes->type->shape.items[sizes->type->shape.count - 1]; group++) {
    remaining -= mr_max(mr_tensor_get_index(sizes, first + group), 0);
    if (remaining < 0) return group;
  }
  return -1;
}

static void contract(const mr_step *step, contraction *loops) {
  summation state = create_summation(step);
  bool has_terms = !mr_integers_contain((mr_integers){loops->inner.sizes, loops->inner.count}, 0);
  for (int64_t flat = 0; flat < step->out->count; flat++, advance(&loops->outer)) {
    int64_t left = offset_in(&loops->outer, LEFT);
    int64_t right = offset_in(&loops->outer, RIGHT);
    for (bool more = has_terms; more; more = advance(&loops->inner)) {
      int64_t group = loops->ragged_index ? current_group(step, loops) : 0;
      if (group < 0 || (loops->is_ragged_inside && group != loops->outer.index[0])) continue;
      add_product(&state, left + offset_in(&loops->inner, LEFT),
                  right + offset_in(&loops->inner, RIGHT) + group * loops->group_stride);
    }
    store_sum(&state, flat);
  }
  mr_arena_destroy(state.scratch);
}

static bool is_free(int axis, mr_integers batch, mr_integers contracting) {
  return !mr_integers_contain(batch, axis) && !mr_integers_contain(contracting, axis);
}

static void add_dot_loops(contraction *loops, const mr_step *step, mr_dot_axes axes,
                          int64_t group_axis) {
  for (int i = 0; i < axes.left_batch.count; i++) {
    add_loop(&loops->outer, step, axes.left_batch.items[i], axes.right_batch.items[i]);
  }
  for (int axis = 0; axis < step->in[LEFT].type->shape.count; axis++) {
    if (!is_free(axis, axes.left_batch, axes.left_contracting)) continue;
    add_loop(&loops->outer, step, axis, -1);
  }
  for (int axis = 0; axis < step->in[RIGHT].type->shape.count; axis++) {
    if (axis == group_axis || !is_free(axis, axes.right_batch, axes.right_contracting)) continue;
    add_loop(&loops->outer, step, -1, axis);
  }
  for (int i = 0; i < axes.left_contracting.count; i++) {
    add_loop(&loops->inner, step, axes.left_contracting.items[i], axes.right_contracting.items[i]);
  }
}

static void evaluate_dot_general(const mr_step *step) {
  contraction loops = {0};
  add_dot_loops(&loops, step, mr_op_dot_axes(step->op), -1);
  contract(step, &loops);
}

static void evaluate_dot(const mr_step *step) {
  contraction loops = {0};
  mr_dot_axes axes = {.left_contracting = MR_INTEGERS(step->in->type->shape.count - 1),
                      .right_contracting = MR_INTEGERS(0)};
  add_dot_loops(&loops, step, axes, -1);
  contract(step, &loops);
}

// Group sizes of a higher rank vary with the batch axes, and then with those before the ragged one.
static void add_group_strides(contraction *loops, const mr_tensor *sizes, int batch_rank) {
  for (int axis = 0; axis < sizes->type->shape.count - 1; axis++) {
    int64_t stride = stride_of(sizes, axis);
    if (loops->is_ragged_inside && axis >= batch_rank) {
      loops->inner.strides[GROUPS][axis - batch_rank] = stride;
    } else {
      loops->outer.strides[GROUPS][axis + loops->is_ragged_inside] = stride;
    }
  }
}

static void evaluate_ragged_dot(const mr_step *step) {
  const mr_attribute *numbers = mr_get(step->op->attributes, "ragged_dot_dimension_numbers");
  mr_dot_axes axes = mr_dot_axes_from(numbers);
  int64_t ragged = mr_get_integers(numbers, "lhs_ragged_dimensions").items[0];
  int64_t group_axis = mr_integers_at(mr_get_integers(numbers, "rhs_group_dimensions"), 0, -1);
  contraction loops = {.is_ragged_inside = mr_integers_contain(axes.left_contracting, ragged)};
  if (loops.is_ragged_inside) {
    loops.outer.sizes[loops.outer.count++] = step->out->type->shape.items[0];
    loops.ragged_index = &loops.inner.index[mr_integers_find(axes.left_contracting, ragged)];
  } else if (group_axis >= 0) {
    int loop = axes.left_batch.count;
    for (int i = 0; i < ragged; i++) loop += is_free(i, axes.left_batch, axes.left_contracting);
    loops.ragged_index = &loops.outer.index[loop];
    loops.group_stride = stride_of(&step->in[RIGHT], group_axis);
  }
  add_dot_loops(&loops, step, axes, group_axis);
  add_group_strides(&loops, &step->in[GROUPS], axes.left_batch.count);
  contract(step, &loops);
}

// A label that an operand repeats walks its diagonal.
static void add_label_loop(loop_nest *nest, const mr_step *step, const mr_einsum_labels *labels,
                           int label) {
  bool is_used = false;
  for (int side = 0; side < step->op->operand_count; side++) {
    for (int axis = 0; axis < labels->count[side]; axis++) {
      if (labels->text[side][axis] != label) continue;
      nest->sizes[nest->count] = step->in[side].type->shape.items[axis];
      nest->strides[side][nest->count] += stride_of(&step->in[side], axis);
      is_used = true;
    }
  }
  nest->count += is_used;
}

static void evaluate_einsum(const mr_step *step) {
  mr_einsum_labels labels;
  mr_op_einsum_labels(step->op, &labels);
  contraction loops = {0};
  for (int i = 0; i < labels.count[2]; i++) {
    add_label_loop(&loops.outer, step, &labels, labels.text[2][i]);
  }
  for (int label = 'A'; label <= 'z'; label++) {
    if (!strchr(labels.text[2], label)) add_label_loop(&loops.inner, step, &labels, label);
  }
  contract(step, &loops);
}

typedef struct convolution {
  mr_convolution_layout layout;
  mr_window_axis windows[MR_MAX_RANK];
  int64_t window_sizes[MR_MAX_RANK];
} convolution;

static void convolve_at(const mr_step *step, const convolution *form, const int64_t *position,
                        summation *state) {
  const mr_convolution_layout *layout = &form->layout;
  mr_integers input_shape = step->in[LEFT].type->shape;
  mr_integers kernel_shape = step->in[RIGHT].type->shape;
  int64_t feature = position[layout->output_feature];
  int64_t feature_count = kernel_shape.items[layout->kernel_output_feature];
  int64_t depth = kernel_shape.items[layout->kernel_input_feature];
  int64_t batch_size = step->out->type->shape.items[layout->output_batch];
  int64_t input[MR_MAX_RANK] = {0};
  int64_t kernel[MR_MAX_RANK] = {0};
  input[layout->input_batch] = position[layout->output_batch] +
                               feature / (feature_count / layout->batch_groups) * batch_size;
  input[layout->input_feature] = feature / (feature_count / layout->feature_groups) * depth;
  kernel[layout->kernel_output_feature] = feature;
  int64_t input_stride = stride_of(&step->in[LEFT], layout->input_feature);
  int64_t kernel_stride = stride_of(&step->in[RIGHT], layout->kernel_input_feature);
  int64_t offset[MR_MAX_RANK] = {0};
  do {
    bool is_inside = true;
    for (int i = 0; i < layout->input_spatial.count; i++) {
      const mr_window_axis *window = &form->windows[i];
      int64_t axis = layout->input_spatial.items[i];
      input[axis] = mr_window_input_index(window, input_shape.items[axis],
                                          position[layout->output_spatial.items[i]], offset[i]);
      is_inside &= input[axis] >= 0;
      kernel[layout->kernel_spatial.items[i]] =
          window->is_reversed ? window->size - 1 - offset[i] : offset[i];
    }
    int64_t left = mr_flat_index(input_shape, input);
    int64_t right = mr_flat_index(kernel_shape, kernel);
    for (int64_t k = 0; is_inside && k < depth; k++) {
      add_product(state, left + k * input_stride, right + k * kernel_stride);
    }
  } while (mr_next_index((mr_integers){form->window_sizes, layout->input_spatial.count}, offset));
}

static void evaluate_convolution(const mr_step *step) {
  convolution form = {mr_op_convolution_layout(step->op)};
  for (int i = 0; i < form.layout.input_spatial.count; i++) {
    form.windows[i] = mr_op_window_axis(step->op, i);
    form.window_sizes[i] = form.windows[i].size;
    if (step->op->opcode != MR_OP_DYNAMIC_CONV) continue;
    form.windows[i].low = mr_tensor_get_index(&step->in[2], 2 * i);
    form.windows[i].high = mr_tensor_get_index(&step->in[2], 2 * i + 1);
    int64_t size = step->in->type->shape.items[form.layout.input_spatial.items[i]];
    int64_t expected = step->out->type->shape.items[form.layout.output_spatial.items[i]];
    if (mr_window_count(&form.windows[i], size) != expected) {
      mr_step_fail(step, MR_INVALID_ARGUMENT, "its padding does not give the result's shape");
      return;
    }
  }
  summation state = create_summation(step);
  MR_FOR_EACH_INDEX (position, flat, step->out) {
    if (step->in[RIGHT].count) convolve_at(step, &form, position, &state);
    store_sum(&state, flat);
  }
  mr_arena_destroy(state.scratch);
}

mr_step_function mr_product_step(const mr_op *op) {
  switch (op->opcode) {
    case MR_OP_CONVOLUTION:
    case MR_OP_DYNAMIC_CONV:
      return evaluate_convolution;
    case MR_OP_DOT:
      return evaluate_dot;
    case MR_OP_DOT_GENERAL:
      return evaluate_dot_general;
    case MR_OP_EINSUM:
    case MR_OP_UNARY_EINSUM:
      return evaluate_einsum;
    case MR_OP_RAGGED_DOT:
      return evaluate_ragged_dot;
    default:
      return NULL;
  }
}
