// A recurrent loop multiplies each step's input by fixed weights, and reads all the weights to do
// it. This does those products as one, before the loop, which then only reads its row.
#include "compiler/passes/build.h"
#include "compiler/passes/counters.h"
#include "compiler/passes/match.h"
#include "compiler/passes/rewrite.h"
#include "compiler/passes/transforms.h"

// A step with more rows uses each weight often enough, and fewer weights stay in registers.
#define MAX_ROWS 16
#define MIN_WEIGHTS 1024
#define MAX_HELD_BYTES (16 << 20)

typedef struct projection {
  const mr_op *loop;
  mr_builder outside;
  const mr_builder *inside;
  const mr_op *dot;
  int side;        // Of the operand that changes.
  int input_axis;  // The contracted axes of that operand and of the weights.
  int weight_axis;
} projection;

// The dynamic_slice, if `value` is one of the rows of an outer tensor that has no more rows than
// the loop has steps.
static const mr_op *match_row(const mr_op *loop, const mr_value *value) {
  const mr_op *reshape = mr_match(value, MR_OP_RESHAPE);
  const mr_op *slice = mr_match(reshape ? reshape->operands[0] : value, MR_OP_DYNAMIC_SLICE);
  if (!slice || mr_rank(value) == MR_MAX_RANK) return NULL;
  const mr_value *rows = slice->operands[0];
  if (mr_rank(rows) == 0 || mr_is_defined_inside(rows, loop)) return NULL;
  int64_t row_count = mr_dimension(rows, 0);
  bool is_row = mr_dimension(slice->results[0], 0) == 1 &&
                mr_element_count(value) * row_count == mr_element_count(rows);
  return is_row && row_count <= mr_trip_count(loop) ? slice : NULL;
}

static bool is_worth_hoisting(const projection *projection, const mr_value *row,
                              const mr_op *slice) {
  if (!slice) return false;
  const mr_value *weights = projection->dot->operands[!projection->side];
  int64_t columns = mr_element_count(weights) / mr_dimension(weights, projection->weight_axis);
  int64_t depth = mr_dimension(row, projection->input_axis);
  double held_bytes = (double)mr_type_byte_size(projection->dot->results[0]->type) *
                      (double)mr_dimension(slice->operands[0], 0);
  return depth * columns >= MIN_WEIGHTS && mr_element_count(row) / depth <= MAX_ROWS &&
         held_bytes <= MAX_HELD_BYTES;
}

static mr_value *multiply(const projection *projection, const mr_builder *builder, mr_value *input,
                          int input_axis, mr_value *weights) {
  mr_dot_axes axes = {.left_contracting = MR_INTEGERS(input_axis),
                      .right_contracting = MR_INTEGERS(projection->weight_axis)};
  return mr_build_dot(builder, input, weights, axes, input->type->element);
}

// The input's free axes come first in the product, whichever side it was on.
static mr_value *project_row(const projection *projection, const mr_value *row, mr_value *weights) {
  const mr_op *slice = match_row(projection->loop, row);
  mr_axes shape = {{mr_dimension(slice->operands[0], 0)}, 1};
  for (int axis = 0; axis < mr_rank(row); axis++) mr_axes_add(&shape, mr_dimension(row, axis));
  const mr_builder *outside = &projection->outside;
  mr_value *rows = mr_build_reshape(outside, slice->operands[0], mr_axes_list(&shape));
  mr_value *all = multiply(projection, outside, rows, projection->input_axis + 1, weights);
  return mr_build_slice_at(projection->inside, all, 0, slice->operands[1]);
}

// For [row, state] W or [state, row] W. NULL if the input is neither.
static mr_value *project_part(const projection *projection, const mr_op *joint, mr_value *weights) {
  int axis = projection->input_axis;
  int count = joint->operand_count;
  if (count < 2 || mr_get_integer(joint->attributes, "dimension", 0) != axis) return NULL;
  for (int is_last = 0; is_last < 2; is_last++) {
    const mr_value *row = joint->operands[is_last ? count - 1 : 0];
    if (mr_element_count(row) == 0) continue;
    if (!is_worth_hoisting(projection, row, match_row(projection->loop, row))) continue;
    int64_t depth = mr_dimension(joint->results[0], axis);
    int64_t cut = is_last ? depth - mr_dimension(row, axis) : mr_dimension(row, axis);
    const mr_builder *inside = projection->inside;
    mr_value *halves[2];
    for (int i = 0; i < 2; i++) {
      halves[i] = mr_build_slice_axis(i == is_last ? &projection->outside : inside, weights,
                                      projection->weight_axis, i ? cut : 0, i ? depth : cut);
    }
    mr_value *state = mr_build_concatenate(inside, count - 1, joint->operands + !is_last, axis);
    mr_value *from_state = multiply(projection, inside, state, axis, halves[!is_last]);
    mr_value *from_row = project_row(projection, row, halves[is_last]);
    return mr_build_binary(inside, MR_OP_ADD, from_state, from_row);
  }
  return NULL;
}

static mr_value *project(const projection *projection) {
  mr_value *input = projection->dot->operands[projection->side];
  mr_value *weights = projection->dot->operands[!projection->side];
  if (mr_is_defined_inside(weights, projection->loop)) return NULL;
  const mr_op *joint = mr_match(input, MR_OP_CONCATENATE);
  mr_value *product = joint ? project_part(projection, joint, weights) : NULL;
  if (is_worth_hoisting(projection, input, match_row(projection->loop, input))) {
    product = project_row(projection, input, weights);
  }
  if (!product || projection->side == 0) return product;
  mr_axes order = {0};
  for (int axis = 0; axis < mr_rank(product); axis++) {
    mr_axes_add(&order, (axis + mr_rank(input) - 1) % mr_rank(product));
  }
  return mr_build_transpose(projection->inside, product, mr_axes_list(&order));
}

static mr_status hoist(const mr_builder *builder, mr_op *dot) {
  mr_op *loop = dot->block->parent;
  if (!loop || loop->opcode != MR_OP_WHILE || dot->block != loop->regions[1]) return MR_OK;
  mr_dot_axes axes = mr_op_dot_axes(dot);
  if (!mr_op_is_plain(dot) || axes.left_batch.count || axes.left_contracting.count != 1)
    return MR_OK;
  // A narrower type would round the two parts of a sum.
  mr_element_type type = dot->results[0]->type->element;
  if ((type != MR_F32 && type != MR_F64) || mr_rank(dot->results[0]) == MR_MAX_RANK) return MR_OK;
  for (int i = 0; i < 2; i++) {
    const mr_value *operand = dot->operands[i];
    if (operand->type->element != type || mr_element_count(operand) == 0) return MR_OK;
  }
  int contracted[] = {(int)axes.left_contracting.items[0], (int)axes.right_contracting.items[0]};
  for (int side = 0; side < 2 && dot->block; side++) {
    projection projection = {loop,
                             mr_builder_before(builder->module, loop),
                             builder,
                             dot,
                             side,
                             contracted[side],
                             contracted[!side]};
    MR_TRY(mr_replace_with(dot, project(&projection)));
  }
  return MR_OK;
}

mr_status mr_hoist_projections(mr_module *module) {
  static const mr_rule rule = {"hoist-projection", MR_OP_DOT_GENERAL, hoist};
  return mr_apply_rules(module, &rule, 1);
}
