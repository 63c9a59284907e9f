// Rules for the ops that run a region over scalars, and for the scans and top-k.
#include "ir/geometry.h"
#include "ir/verify/checker.h"

static mr_status expect_result_shapes(const mr_checker *check, const mr_sizes *shape) {
  for (int i = 0; i < check->op->result_count; i++) {
    MR_TRY(mr_expect_shape(check, "the result", check->out[i], mr_sizes_list(shape)));
  }
  return MR_OK;
}

// The operands are inputs of one shape and then an initial value for each.
static mr_status verify_folded_inputs(const mr_checker *check, mr_sizes *out_shape) {
  int count = check->op->result_count;
  MR_TRY(mr_expect_count(check, "operands", check->op->operand_count, 2 * count));
  MR_TRY(mr_expect_one_shape(check, "all inputs", count, check->in, out_shape));
  for (int i = 0; i < count; i++) {
    MR_TRY(mr_expect_shape(check, "the initial value", check->in[count + i], MR_NO_INTEGERS));
    MR_TRY(mr_expect_element(check, "the initial value", check->in[count + i], check->in[i]));
  }
  return mr_expect_combiner(check, check->op->regions[0], count, check->in);
}

static mr_status verify_reduce(const mr_checker *check) {
  mr_sizes input;
  MR_TRY(verify_folded_inputs(check, &input));
  mr_integers axes = mr_checked_list(check, "dimensions");
  MR_TRY(mr_expect_axes(check, "dimensions", axes, input.count));
  mr_sizes shape = {0};
  mr_append_other_sizes(&shape, mr_sizes_list(&input), axes, MR_NO_INTEGERS);
  return expect_result_shapes(check, &shape);
}

// Turns an input's shape into the number of windows along each axis.
static mr_status verify_windows(const mr_checker *check, mr_sizes *shape) {
  static const char *const lists[] = {"window_dimensions", "window_strides", "base_dilations",
                                      "window_dilations"};
  for (size_t i = 0; i < MR_COUNT_OF(lists); i++) {
    MR_TRY(mr_expect_list(check, lists[i], shape->count, 1));
  }
  MR_TRY(mr_expect_padding(check, shape->count));
  for (int i = 0; i < shape->count; i++) {
    MR_TRY(mr_count_windows(check, i, shape->items[i], &shape->items[i]));
  }
  return MR_OK;
}

static mr_status verify_reduce_window(const mr_checker *check) {
  mr_sizes shape;
  MR_TRY(verify_folded_inputs(check, &shape));
  MR_TRY(verify_windows(check, &shape));
  return expect_result_shapes(check, &shape);
}

static mr_status verify_select_and_scatter(const mr_checker *check) {
  mr_sizes shape = mr_sizes_of(check->in[0]->shape);
  MR_TRY(expect_result_shapes(check, &shape));
  MR_TRY(mr_expect_count(check, "window_dimensions",
                         mr_checked_list(check, "window_dimensions").count, shape.count));
  MR_TRY(verify_windows(check, &shape));
  MR_TRY(mr_expect_shape(check, "the source", check->in[1], mr_sizes_list(&shape)));
  MR_TRY(mr_expect_element(check, "the source", check->in[1], check->in[0]));
  MR_TRY(mr_expect_shape(check, "the initial value", check->in[2], MR_NO_INTEGERS));
  MR_TRY(mr_expect_element(check, "the initial value", check->in[2], check->in[0]));
  MR_TRY(mr_expect_comparator(check, check->op->regions[0], 1, check->in));
  return mr_expect_combiner(check, check->op->regions[1], 1, check->in);
}

// The inputs have one shape, and there is a result of the type of each.
static mr_status verify_like_results(const mr_checker *check) {
  const mr_op *op = check->op;
  mr_sizes shape;
  MR_TRY(mr_expect_one_shape(check, "all inputs", op->operand_count, check->in, &shape));
  return mr_expect_values(check, "results", op->result_count, op->results, op->operand_count,
                          check->in);
}

static mr_status verify_scan(const mr_checker *check) {
  MR_TRY(verify_like_results(check));
  MR_TRY(mr_expect_axis(check, "dimension", mr_checked_integer(check, "dimension"),
                        check->in[0]->shape.count));
  return mr_expect_combiner(check, check->op->regions[0], check->op->operand_count, check->in);
}

static mr_status verify_sort(const mr_checker *check) {
  MR_TRY(verify_like_results(check));
  int rank = check->in[0]->shape.count;
  int64_t axis = mr_get_integer(check->op->attributes, "dimension", -1);
  MR_REQUIRE(axis >= -rank && axis < rank,
             "expected dimension to be in [%d, %d), but found %" PRId64, -rank, rank, axis);
  return mr_expect_comparator(check, check->op->regions[0], check->op->operand_count, check->in);
}

static mr_status verify_top_k(const mr_checker *check) {
  mr_sizes shape = mr_sizes_of(check->in[0]->shape);
  int64_t k = mr_checked_integer(check, "k");
  MR_REQUIRE(shape.count > 0 && k >= 0 && mr_size_at_most(k, shape.items[shape.count - 1]),
             "expected k to fit the last axis of %s, but found %" PRId64,
             mr_show_type(check, check->in[0]), k);
  MR_REQUIRE(!mr_is_complex(check->in[0]->element), "expected ordered elements, but found %s",
             mr_show_type(check, check->in[0]));
  shape.items[shape.count - 1] = k;
  MR_TRY(mr_expect_element(check, "the values", check->out[0], check->in[0]));
  MR_TRY(
      mr_expect_element(check, "the indices", check->out[1], &(mr_type){MR_TYPE_TENSOR, MR_I32}));
  return expect_result_shapes(check, &shape);
}

static mr_status verify_map(const mr_checker *check) {
  int count = check->op->operand_count;
  const mr_block *body = check->op->regions[0];
  mr_sizes shape;
  MR_TRY(mr_expect_one_shape(check, "all inputs and the result", count + 1, check->in, &shape));
  mr_integers axes = mr_checked_list(check, "dimensions");
  bool lists_all = axes.count == shape.count;
  for (int i = 0; i < axes.count; i++) lists_all &= axes.items[i] == i;
  MR_REQUIRE(lists_all, "expected dimensions to list all %d axes in order, but found %s",
             shape.count, mr_show_list(check, axes));
  MR_TRY(mr_expect_count(check, "the region's arguments", body->arguments.count, count));
  MR_TRY(mr_expect_count(check, "the region's results", body->last->operand_count, 1));
  for (int i = 0; i <= count; i++) {
    const mr_value *scalar = i < count ? body->arguments.items[i] : body->last->operands[0];
    const char *what = i < count ? "the region's argument" : "the region's result";
    MR_TRY(mr_expect_shape(check, what, scalar->type, MR_NO_INTEGERS));
    MR_TRY(mr_expect_element(check, what, scalar->type, check->in[i]));
  }
  return MR_OK;
}

// `slice` is `stacked` without its scanned axis, whose size must agree with *length.
static mr_status expect_stacked(const mr_checker *check, const char *what, const mr_type *stacked,
                                const mr_type *slice, int64_t *length) {
  int64_t axis = mr_checked_integer(check, "dimension");
  MR_TRY(mr_expect_axis(check, "dimension", axis, stacked->shape.count));
  MR_REQUIRE(mr_sizes_compatible(*length, stacked->shape.items[axis]),
             "expected a scanned axis of size %" PRId64 ", but found %s", *length,
             mr_show_type(check, stacked));
  *length = mr_max(*length, stacked->shape.items[axis]);
  mr_sizes shape = {0};
  mr_append_other_sizes(&shape, stacked->shape, MR_INTEGERS(axis), MR_NO_INTEGERS);
  MR_TRY(mr_expect_shape(check, what, slice, mr_sizes_list(&shape)));
  return mr_expect_element(check, what, slice, stacked);
}

static mr_status verify_chlo_scan(const mr_checker *check) {
  const mr_op *op = check->op;
  const mr_block *body = op->regions[0];
  int input_count = mr_op_scan_input_count(op);
  MR_TRY(mr_expect_axis(check, "the number of inputs", input_count, op->operand_count + 1));
  int carry_count = op->operand_count - input_count;
  int output_count = op->result_count - carry_count;
  MR_REQUIRE(output_count >= 0 && input_count + output_count > 0,
             "expected an input or an output, and a result for each of %d carries", carry_count);
  MR_TRY(mr_expect_count(check, "the body's arguments", body->arguments.count, op->operand_count));
  MR_TRY(mr_expect_count(check, "the body's results", body->last->operand_count, op->result_count));
  int64_t length = mr_get_integer(op->attributes, "scan_dim_size", MR_DYNAMIC);
  for (int i = 0; i < input_count; i++) {
    const mr_type *slice = body->arguments.items[i]->type;
    MR_TRY(expect_stacked(check, "the body's argument", check->in[i], slice, &length));
  }
  for (int i = 0; i < output_count; i++) {
    const mr_type *slice = body->last->operands[i]->type;
    MR_TRY(expect_stacked(check, "the body's result", check->out[i], slice, &length));
  }
  mr_value *const *carries[] = {body->arguments.items + input_count,
                                body->last->operands + output_count, op->results + output_count};
  for (size_t i = 0; i < MR_COUNT_OF(carries); i++) {
    MR_TRY(mr_expect_values(check, "carries", carry_count, carries[i], carry_count,
                            check->in + input_count));
  }
  return MR_OK;
}

const mr_op_rule mr_reduction_rules[] = {
    {MR_OP_CHLO_SCAN, "tt*", "t*", verify_chlo_scan,
     "dimension operandSegmentSizes scan_dim_size? is_reverse? is_associative?", 1},
    {MR_OP_MAP, "tt*", "t", verify_map, "dimensions", 1},
    {MR_OP_REDUCE, "t*", "tt*", verify_reduce, "dimensions", 1},
    {MR_OP_REDUCE_WINDOW, "t*", "tt*", verify_reduce_window,
     "window_dimensions window_strides? base_dilations? window_dilations? padding?", 1},
    {MR_OP_SCAN, "tt*", "t*", verify_scan, "dimension reverse?", 1},
    {MR_OP_SELECT_AND_SCATTER, "ttt", "t", verify_select_and_scatter,
     "window_dimensions? window_strides? padding?", 2},
    {MR_OP_SORT, "tt*", "t*", verify_sort, "dimension? is_stable?", 1},
    {MR_OP_TOP_K, "t", "ti", verify_top_k, "k"},
    {0},
};
