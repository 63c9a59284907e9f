// A bitonic network, one comparison a step. Each of its stages pairs place `i` with `i ^ mask` and
// puts the lesser element first, so it sorts any length by leaving out the pairs past the end.
#include "compiler/passes/sequences/sort_in_loop.h"

#include "compiler/passes/build.h"
#include "compiler/passes/sequences/rows.h"

static mr_value *build_masks(const mr_builder *builder, int64_t length) {
  mr_arena *arena = builder->module->arena;
  MR_LIST(int64_t) masks = {0};
  for (int64_t run = 1; run < length; run *= 2) {
    MR_PUSH(arena, &masks, 2 * run - 1);
    for (int64_t distance = run / 2; distance > 0; distance /= 2) MR_PUSH(arena, &masks, distance);
  }
  const mr_type *type = mr_tensor_type(arena, MR_I64, MR_INTEGERS(masks.count));
  return mr_build_constant(builder, mr_dense_attribute(arena, type, masks.items));
}

// `left` and `right` count through all the rows.
static mr_value *is_before(const mr_builder *body, const mr_block *comparator,
                           mr_value *const *rows, mr_value *left, mr_value *right) {
  int count = comparator->arguments.count;
  mr_value **arguments = MR_NEW_ARRAY(body->module->arena, mr_value *, count);
  for (int i = 0; i < count; i++) {
    mr_value *values = rows[i / 2];
    values = mr_build_reshape(body, values, MR_INTEGERS(mr_type_element_count(values->type)));
    arguments[i] = mr_build_slice_at(body, values, 0, i % 2 ? right : left);
  }
  mr_value *result = NULL;
  mr_build_inlined(body, comparator, arguments, &result);
  return result;
}

// Puts the entries at two places of `order` in order. Equal elements keep their first order.
static mr_value *order_pair(const mr_builder *body, const mr_block *comparator,
                            mr_value *const *rows, mr_value *order, mr_value *const places[2]) {
  mr_value *first = mr_build_slice_at(body, order, 0, places[0]);
  mr_value *second = mr_build_slice_at(body, order, 0, places[1]);
  mr_value *earlier = mr_build_binary(body, MR_OP_MINIMUM, first, second);
  mr_value *later = mr_build_binary(body, MR_OP_MAXIMUM, first, second);
  mr_value *swaps = is_before(body, comparator, rows, later, earlier);
  order =
      mr_build_update_at(body, order, 0, places[0], mr_build_select(body, swaps, later, earlier));
  return mr_build_update_at(body, order, 0, places[1],
                            mr_build_select(body, swaps, earlier, later));
}

mr_value *mr_order_in_loop(const mr_builder *builder, const mr_block *comparator,
                           mr_value *const *rows) {
  int64_t length = mr_row_length(rows[0]);
  int64_t total = mr_type_element_count(rows[0]->type);
  mr_value *masks = build_masks(builder, length);
  mr_value *order = mr_build_iota(builder, MR_I64, MR_INTEGERS(total), 0);
  mr_builder stage;
  mr_op *stages = mr_build_counted_loop(builder, mr_dimension(masks, 0), 1, &order, &stage);
  mr_value *mask = mr_build_slice_at(&stage, masks, 0, stage.block->arguments.items[0]);
  mr_builder body;
  mr_op *steps = mr_build_counted_loop(&stage, total, 1, &stage.block->arguments.items[1], &body);

  // A place that has no partner after it is paired with itself.
  mr_value *place = body.block->arguments.items[0];
  mr_value *column = mr_build_with_integer(&body, MR_OP_REMAINDER, place, length);
  mr_value *partner = mr_build_binary(&body, MR_OP_XOR, column, mask);
  mr_value *end = mr_build_integer(&body, MR_I64, MR_NO_INTEGERS, length);
  partner = mr_build_select(&body, mr_build_compare(&body, "LT", partner, end), partner, column);
  mr_value *distance = mr_build_binary(&body, MR_OP_SUBTRACT, partner, column);
  distance = mr_build_with_integer(&body, MR_OP_MAXIMUM, distance, 0);
  mr_value *places[] = {place, mr_build_binary(&body, MR_OP_ADD, place, distance)};
  order = order_pair(&body, comparator, rows, body.block->arguments.items[1], places);
  mr_finish_counted_loop(&body, &order);
  mr_finish_counted_loop(&stage, &steps->results[1]);

  order = mr_build_with_integer(builder, MR_OP_REMAINDER, stages->results[1], length);
  return mr_build_reshape(builder, order, mr_shape(rows[0]));
}
