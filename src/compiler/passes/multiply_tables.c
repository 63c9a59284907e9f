// Rows that are gathered from a table and then multiplied by weights, as the edges of a graph
// network are, repeat the work for each time that a row is picked. This multiplies the table.
#include "compiler/passes/build.h"
#include "compiler/passes/match.h"
#include "compiler/passes/rewrite.h"
#include "compiler/passes/transforms.h"

enum { FEWEST_REPEATS = 2, LEAST_DEPTH = 8 };

// The gather, if `value` is whole rows of a matrix, each of which it picks often enough.
static const mr_op *match_repeated_rows(const mr_value *value) {
  const mr_op *gather = mr_match(value, MR_OP_GATHER);
  if (!gather || mr_rank(gather->operands[0]) != 2) return NULL;
  const mr_value *table = gather->operands[0];
  mr_indexing_layout layout = mr_op_indexing_layout(gather);
  int last = mr_rank(value) - 1;
  bool picks_rows = mr_integers_equal(layout.window, MR_INTEGERS(last)) &&
                    mr_integers_equal(layout.collapsed, MR_INTEGERS(0)) &&
                    mr_integers_equal(layout.index_map, MR_INTEGERS(0)) &&
                    mr_dimension(value, last) == mr_dimension(table, 1);
  bool repeats = mr_element_count(value) >= FEWEST_REPEATS * mr_element_count(table);
  return picks_rows && repeats && mr_dimension(table, 1) >= LEAST_DEPTH ? gather : NULL;
}

static mr_value *multiply_rows(const mr_builder *builder, mr_value *rows, mr_value *weights,
                               int64_t weight_axis) {
  mr_dot_axes axes = {.left_contracting = MR_INTEGERS(mr_rank(rows) - 1),
                      .right_contracting = MR_INTEGERS(weight_axis)};
  const mr_op *gather = match_repeated_rows(rows);
  if (!gather) return mr_build_dot(builder, rows, weights, axes, rows->type->element);
  mr_value *table = multiply_rows(builder, gather->operands[0], weights, weight_axis);
  mr_axes shape = mr_axes_from(mr_shape(rows));
  shape.items[shape.count - 1] = mr_dimension(table, 1);
  return mr_build_gather(builder, table, gather->operands[1], mr_op_indexing_layout(gather),
                         MR_INTEGERS(1, mr_dimension(table, 1)), mr_axes_list(&shape));
}

// For rows that are joined from pieces, the sum of each piece's product. NULL if most of the depth
// is not gathered.
static mr_value *multiply_pieces(const mr_builder *builder, int count, mr_value *const *pieces,
                                 mr_value *weights, int weight_axis) {
  int last = mr_rank(pieces[0]) - 1;
  int64_t gathered_depth = 0;
  for (int i = 0; i < count; i++) {
    if (match_repeated_rows(pieces[i])) gathered_depth += mr_dimension(pieces[i], last);
  }
  if (2 * gathered_depth < mr_dimension(weights, weight_axis)) return NULL;
  mr_value *total = NULL;
  int64_t begin = 0;
  for (int i = 0; i < count; i++) {
    int64_t end = begin + mr_dimension(pieces[i], last);
    mr_value *share = mr_build_slice_axis(builder, weights, weight_axis, begin, end);
    mr_value *product = multiply_rows(builder, pieces[i], share, weight_axis);
    total = total ? mr_build_binary(builder, MR_OP_ADD, total, product) : product;
    begin = end;
  }
  return total;
}

static mr_status multiply_table(const mr_builder *builder, mr_op *dot) {
  mr_value *rows = dot->operands[0];
  mr_value *weights = dot->operands[1];
  mr_dot_axes axes = mr_op_dot_axes(dot);
  int last = mr_rank(rows) - 1;
  if (!mr_op_is_plain(dot) || axes.left_batch.count || mr_rank(weights) != 2) return MR_OK;
  if (!mr_integers_equal(axes.left_contracting, MR_INTEGERS(last))) return MR_OK;
  // A narrower type would round the parts of a sum.
  mr_element_type type = dot->results[0]->type->element;
  if (type != MR_F32 && type != MR_F64) return MR_OK;
  if (rows->type->element != type || weights->type->element != type) return MR_OK;
  const mr_op *joint = mr_match(rows, MR_OP_CONCATENATE);
  bool is_joined = joint && mr_get_integer(joint->attributes, "dimension", 0) == last;
  return mr_replace_with(dot, multiply_pieces(builder, is_joined ? joint->operand_count : 1,
                                              is_joined ? joint->operands : &rows, weights,
                                              (int)axes.right_contracting.items[0]));
}

mr_status mr_multiply_tables(mr_module *module) {
  static const mr_rule rule = {"multiply-table", MR_OP_DOT_GENERAL, multiply_table};
  return mr_apply_rules(module, &rule, 1);
}
