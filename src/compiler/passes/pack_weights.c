// A loop that multiplies a few rows by the same matrix on every step reads it best from a copy
// that is made once: in panels that are read straight through, with the result's axis along the
// lanes, so that no sum crosses a vector.
#include "compiler/passes/build.h"
#include "compiler/passes/counters.h"
#include "compiler/passes/match.h"
#include "compiler/passes/rewrite.h"
#include "compiler/passes/transforms.h"

enum {
  FEWEST_STEPS = 8,
  MOST_ROWS = 8,
  FEWEST_WEIGHTS = 256,  // Fewer are unrolled, or near enough.
  MOST_BYTES = 1 << 20,  // A copy of more would come from no nearer cache.
  FIRST_CACHE_BYTES = 32 << 10,
  PANEL_BYTES = 256,
  SHORTEST_LANES = 16,
};

// The value behind any slices, transposes and reshapes.
static const mr_value *source_of(const mr_value *value) {
  for (;;) {
    const mr_op *op = value->producer;
    if (!op ||
        (op->opcode != MR_OP_SLICE && op->opcode != MR_OP_TRANSPOSE && op->opcode != MR_OP_RESHAPE))
      return value;
    value = op->operands[0];
  }
}

// The outermost loop around `op` that does not change `weights`, or NULL if that runs `op` seldom.
static mr_op *find_loop(const mr_op *op, const mr_value *weights) {
  const mr_value *source = source_of(weights);
  mr_op *loop = NULL;
  double steps = 1;
  for (mr_op *outer = op->block->parent; outer && !mr_is_defined_inside(source, outer);
       outer = outer->block->parent) {
    if (outer->opcode != MR_OP_WHILE) continue;
    loop = outer;
    int64_t trip_count = mr_trip_count(loop);
    steps *= trip_count < 0 ? FEWEST_STEPS : (double)trip_count;
  }
  return steps >= FEWEST_STEPS ? loop : NULL;
}

static mr_value *rebuild_view(const mr_builder *outside, mr_value *view) {
  if (view == source_of(view)) return view;
  mr_value *operand = rebuild_view(outside, view->producer->operands[0]);
  return mr_build_similar(outside, view->producer, &operand, mr_shape(view));
}

// The weights as [panels, depth, columns of a panel], or with the depth last where the columns
// are too few for a vector. NULL if they are as good as they are.
static mr_value *pack(const mr_builder *outside, mr_value *weights, int depth_axis,
                      int *out_depth_axis) {
  int64_t depth = mr_dimension(weights, depth_axis);
  int64_t columns = mr_dimension(weights, !depth_axis);
  int64_t panel = PANEL_BYTES / mr_traits(weights->type->element)->size;
  if (columns < 2 * panel || mr_type_byte_size(weights->type) <= FIRST_CACHE_BYTES) panel = columns;
  bool runs_along_depth = columns < SHORTEST_LANES && depth > columns && (columns & (columns - 1));
  runs_along_depth |= depth_axis == 1 && depth >= SHORTEST_LANES * columns;
  if (panel == columns && runs_along_depth == (depth_axis == 1)) return NULL;
  mr_value *matrix = rebuild_view(outside, weights);
  matrix = mr_build_transpose(outside, matrix, MR_INTEGERS(depth_axis, !depth_axis));
  int64_t panels = mr_divide_up(columns, panel);
  mr_value *zero = mr_build_integer(outside, matrix->type->element, MR_NO_INTEGERS, 0);
  matrix = mr_build_pad(outside, matrix, zero, (int64_t[]){0, 0},
                        (int64_t[]){0, panels * panel - columns}, NULL);
  matrix = mr_build_reshape(outside, matrix, MR_INTEGERS(depth, panels, panel));
  matrix = mr_build_transpose(outside, matrix,
                              runs_along_depth ? MR_INTEGERS(1, 2, 0) : MR_INTEGERS(1, 0, 2));
  *out_depth_axis = runs_along_depth ? 2 : 1;
  return mr_build_value(outside, MR_OP_OPTIMIZATION_BARRIER, 1, &matrix, matrix->type, NULL, NULL);
}

static mr_value *multiply_by_packed(const mr_builder *builder, const mr_op *dot, int side) {
  mr_value *weights = dot->operands[side];
  mr_value *input = dot->operands[!side];
  if (mr_rank(weights) != 2 || mr_element_count(weights) < FEWEST_WEIGHTS ||
      mr_type_byte_size(weights->type) > MOST_BYTES || mr_rank(input) > 2 ||
      mr_element_count(input) == 0)
    return NULL;
  mr_dot_axes axes = mr_op_dot_axes(dot);
  mr_integers contracting[] = {axes.left_contracting, axes.right_contracting};
  int depth_axis = (int)contracting[side].items[0];
  int64_t rows = mr_element_count(input) / mr_dimension(weights, depth_axis);
  mr_op *loop = rows <= MOST_ROWS || mr_is_small_product(dot) ? find_loop(dot, weights) : NULL;
  if (!loop) return NULL;
  mr_builder outside = mr_builder_before(builder->module, loop);
  int64_t columns = mr_dimension(weights, !depth_axis);
  mr_value *packed = pack(&outside, weights, depth_axis, &depth_axis);
  if (!packed) return NULL;
  axes.left_contracting = contracting[!side];
  axes.right_contracting = MR_INTEGERS(depth_axis);
  mr_value *product = mr_build_dot(builder, input, packed, axes, dot->results[0]->type->element);
  product = mr_build_reshape(builder, product, MR_INTEGERS(rows, mr_element_count(product) / rows));
  product = mr_build_slice_axis(builder, product, 1, 0, columns);
  product = mr_build_transpose(builder, product, MR_INTEGERS(!side, side));
  return mr_build_reshape(builder, product, mr_shape(dot->results[0]));
}

static mr_status pack_weights(const mr_builder *builder, mr_op *dot) {
  mr_dot_axes axes = mr_op_dot_axes(dot);
  if (!mr_op_is_plain(dot) || axes.left_batch.count || axes.left_contracting.count != 1)
    return MR_OK;
  int larger = mr_element_count(dot->operands[1]) >= mr_element_count(dot->operands[0]);
  return mr_replace_with(dot, multiply_by_packed(builder, dot, larger));
}

mr_status mr_pack_weights(mr_module *module) {
  static const mr_rule rule = {"pack-weights", MR_OP_DOT_GENERAL, pack_weights};
  return mr_apply_rules(module, &rule, 1);
}
