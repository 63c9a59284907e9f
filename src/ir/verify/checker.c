#include "ir/verify/checker.h"

#include "ir/geometry.h"

const char *mr_show_type(const mr_checker *check, const mr_type *type) {
  return mr_type_text(check->arena, type);
}

const char *mr_show_list(const mr_checker *check, mr_integers list) {
  mr_writer writer = {.arena = check->arena};
  mr_write_text(&writer, "[");
  for (int i = 0; i < list.count; i++) {
    if (i > 0) mr_write_text(&writer, ", ");
    if (list.items[i] == MR_DYNAMIC) {
      mr_write_text(&writer, "?");
    } else {
      mr_write_format(&writer, "%" PRId64, list.items[i]);
    }
  }
  mr_write_text(&writer, "]");
  return mr_writer_text(&writer);
}

bool mr_sizes_compatible(int64_t a, int64_t b) {
  return a == b || a == MR_DYNAMIC || b == MR_DYNAMIC;
}

bool mr_size_at_most(int64_t a, int64_t b) {
  return a <= b || b == MR_DYNAMIC;
}

bool mr_shapes_compatible(mr_integers a, mr_integers b) {
  if (a.count != b.count) return false;
  for (int i = 0; i < a.count; i++) {
    if (!mr_sizes_compatible(a.items[i], b.items[i])) return false;
  }
  return true;
}

bool mr_elements_compatible(const mr_type *a, const mr_type *b) {
  if (a->element != b->element) return false;
  if (!a->quantization || !b->quantization) return a->quantization == b->quantization;
  return a->quantization->expressed == b->quantization->expressed;
}

bool mr_types_compatible(const mr_type *a, const mr_type *b) {
  if (a->kind != b->kind || a->member_count != b->member_count) return false;
  if (a->kind == MR_TYPE_TENSOR) {
    return mr_elements_compatible(a, b) && mr_shapes_compatible(a->shape, b->shape);
  }
  for (int i = 0; i < a->member_count; i++) {
    if (!mr_types_compatible(a->members[i], b->members[i])) return false;
  }
  return a->kind == MR_TYPE_TUPLE || mr_type_equal(a, b);
}

mr_sizes mr_sizes_of(mr_integers shape) {
  mr_sizes sizes = {0};
  mr_append_other_sizes(&sizes, shape, MR_NO_INTEGERS, MR_NO_INTEGERS);
  return sizes;
}

mr_sizes mr_unknown_sizes(int rank) {
  mr_sizes sizes = {rank};
  for (int i = 0; i < rank; i++) sizes.items[i] = MR_DYNAMIC;
  return sizes;
}

mr_sizes mr_stated_sizes(const mr_checker *check, int operand, int count) {
  mr_sizes sizes = mr_unknown_sizes(count);
  const mr_attribute *stated = mr_value_constant(check->op->operands[operand]);
  if (!stated || mr_type_element_count(stated->type) != count) return sizes;
  for (int i = 0; i < count; i++) {
    int64_t size = mr_load_integer(stated->type->element, mr_dense_element(stated, i), 0);
    sizes.items[i] = mr_max(size, MR_DYNAMIC + 1);
  }
  return sizes;
}

void mr_append_other_sizes(mr_sizes *sizes, mr_integers shape, mr_integers first,
                           mr_integers second) {
  for (int axis = 0; axis < shape.count; axis++) {
    if (mr_integers_contain(first, axis) || mr_integers_contain(second, axis)) continue;
    sizes->items[sizes->count++] = shape.items[axis];
  }
}

mr_status mr_expect_count(const mr_checker *check, const char *what, int found, int64_t expected) {
  MR_REQUIRE(found == expected, "expected the number of %s to be %" PRId64 ", but found %d", what,
             expected, found);
  return MR_OK;
}

mr_status mr_expect_shape(const mr_checker *check, const char *what, const mr_type *found,
                          mr_integers expected) {
  MR_REQUIRE(found->kind == MR_TYPE_TENSOR && mr_shapes_compatible(found->shape, expected),
             "expected %s to have shape %s, but found %s", what, mr_show_list(check, expected),
             mr_show_type(check, found));
  return MR_OK;
}

mr_status mr_expect_element(const mr_checker *check, const char *what, const mr_type *found,
                            const mr_type *model) {
  MR_REQUIRE(mr_elements_compatible(found, model),
             "expected %s to have the element type of %s, but found %s", what,
             mr_show_type(check, model), mr_show_type(check, found));
  return MR_OK;
}

mr_status mr_expect_type(const mr_checker *check, const char *what, const mr_type *found,
                         const mr_type *expected) {
  MR_REQUIRE(mr_types_compatible(found, expected), "expected %s to be %s, but found %s", what,
             mr_show_type(check, expected), mr_show_type(check, found));
  return MR_OK;
}

mr_status mr_expect_scalar(const mr_checker *check, const char *what, const mr_type *found,
                           mr_element_type element) {
  return mr_expect_type(check, what, found, &(mr_type){MR_TYPE_TENSOR, element});
}

mr_status mr_expect_axis(const mr_checker *check, const char *what, int64_t axis, int rank) {
  MR_REQUIRE(axis >= 0 && axis < rank, "expected %s to be in [0, %d), but found %" PRId64, what,
             rank, axis);
  return MR_OK;
}

mr_status mr_expect_axes(const mr_checker *check, const char *what, mr_integers axes, int rank) {
  for (int i = 0; i < axes.count; i++) {
    MR_TRY(mr_expect_axis(check, what, axes.items[i], rank));
    MR_REQUIRE(mr_integers_find(axes, axes.items[i]) == i,
               "expected no repeats in %s, but found %s", what, mr_show_list(check, axes));
  }
  return MR_OK;
}

mr_status mr_expect_disjoint(const mr_checker *check, const char *what, mr_integers first,
                             mr_integers second) {
  for (int i = 0; i < first.count; i++) {
    MR_REQUIRE(!mr_integers_contain(second, first.items[i]),
               "expected %s to share no axis, but found %s and %s", what,
               mr_show_list(check, first), mr_show_list(check, second));
  }
  return MR_OK;
}

mr_status mr_expect_list(const mr_checker *check, const char *name, int count, int64_t least) {
  if (!mr_get(check->op->attributes, name)) return MR_OK;
  mr_integers list = mr_checked_list(check, name);
  MR_REQUIRE(list.count == count, "expected %s to have length %d, but found %s", name, count,
             mr_show_list(check, list));
  for (int i = 0; i < count; i++) {
    MR_REQUIRE(list.items[i] >= least && list.items[i] <= MR_LARGEST_EXTENT,
               "expected %s to be from %" PRId64 " to 2^56, but found %" PRId64, name, least,
               list.items[i]);
  }
  return MR_OK;
}

// Moving stored integers keeps their meaning only under the same scale and zero point.
static bool is_quantized_alike(const mr_quantization *a, const mr_quantization *b) {
  if ((a->dimension < 0) != (b->dimension < 0) || (a->count != b->count && a->count != 1)) {
    return false;
  }
  for (int i = 0; i < b->count; i++) {
    if (a->scales[i % a->count] != b->scales[i]) return false;
    if (a->zero_points[i % a->count] != b->zero_points[i]) return false;
  }
  return true;
}

mr_status mr_expect_moved(const mr_checker *check, mr_integers shape) {
  const mr_type *operand = check->in[0];
  const mr_type *result = check->out[0];
  MR_TRY(mr_expect_element(check, "the result", result, operand));
  MR_REQUIRE(
      !result->quantization || is_quantized_alike(operand->quantization, result->quantization),
      "expected the result to be quantized as %s is, but found %s", mr_show_type(check, operand),
      mr_show_type(check, result));
  return mr_expect_shape(check, "the result", result, shape);
}

mr_status mr_expect_one_shape(const mr_checker *check, const char *what, int count,
                              const mr_type *const *types, mr_sizes *out_shape) {
  *out_shape = mr_sizes_of(types[0]->shape);
  for (int i = 1; i < count; i++) {
    MR_TRY(mr_expect_shape(check, what, types[i], mr_sizes_list(out_shape)));
    for (int axis = 0; axis < out_shape->count; axis++) {
      out_shape->items[axis] = mr_max(out_shape->items[axis], types[i]->shape.items[axis]);
    }
  }
  return MR_OK;
}

mr_status mr_expect_values(const mr_checker *check, const char *what, int count,
                           mr_value *const *values, int expected_count,
                           const mr_type *const *expected) {
  MR_TRY(mr_expect_count(check, what, count, expected_count));
  for (int i = 0; i < count; i++) {
    MR_REQUIRE(mr_types_compatible(values[i]->type, expected[i]),
               "expected number %d of the %s to be %s, but found %s", i, what,
               mr_show_type(check, expected[i]), mr_show_type(check, values[i]->type));
  }
  return MR_OK;
}

static bool is_promotable(const mr_type *from, const mr_type *to) {
  if (!from->quantization != !to->quantization) return false;
  if (from->quantization && from->quantization->expressed != to->quantization->expressed) {
    return false;
  }
  bool is_same_kind = mr_traits(from->element)->kind == mr_traits(to->element)->kind ||
                      (mr_is_integer(from->element) && mr_is_integer(to->element));
  return is_same_kind && mr_traits(from->element)->bits <= mr_traits(to->element)->bits;
}

mr_status mr_expect_combiner(const mr_checker *check, const mr_block *region, int count,
                             const mr_type *const *inputs) {
  MR_TRY(mr_expect_count(check, "the region's arguments", region->arguments.count, 2 * count));
  MR_TRY(mr_expect_count(check, "the region's results", region->last->operand_count, count));
  for (int i = 0; i < count; i++) {
    const mr_type *scalar = region->last->operands[i]->type;
    MR_TRY(mr_expect_shape(check, "the region's results", scalar, MR_NO_INTEGERS));
    for (int k = i; k < 2 * count; k += count) {
      MR_TRY(
          mr_expect_type(check, "the region's argument", region->arguments.items[k]->type, scalar));
    }
    MR_REQUIRE(is_promotable(inputs[i], scalar),
               "expected the region to work on the elements of %s or wider ones, but found %s",
               mr_show_type(check, inputs[i]), mr_show_type(check, scalar));
    MR_TRY(mr_expect_element(check, "the result", check->out[i], scalar));
  }
  return MR_OK;
}

mr_status mr_expect_comparator(const mr_checker *check, const mr_block *region, int count,
                               const mr_type *const *inputs) {
  MR_TRY(mr_expect_count(check, "the comparator's arguments", region->arguments.count, 2 * count));
  for (int i = 0; i < 2 * count; i++) {
    const mr_type *argument = region->arguments.items[i]->type;
    MR_TRY(mr_expect_shape(check, "the comparator's arguments", argument, MR_NO_INTEGERS));
    MR_TRY(mr_expect_element(check, "the comparator's argument", argument, inputs[i / 2]));
  }
  MR_TRY(mr_expect_count(check, "the comparator's results", region->last->operand_count, 1));
  return mr_expect_scalar(check, "the comparator's result", region->last->operands[0]->type,
                          MR_BOOL);
}

mr_status mr_expect_padding(const mr_checker *check, int rank) {
  const mr_attribute *padding = mr_get(check->op->attributes, "padding");
  if (!padding) return MR_OK;
  MR_TRY(mr_expect_shape(check, "padding", padding->type, MR_INTEGERS(rank, 2)));
  for (int i = 0; i < 2 * rank; i++) {
    int64_t amount = mr_get_dense_integer(check->op->attributes, "padding", i);
    MR_REQUIRE(amount >= -MR_LARGEST_EXTENT && amount <= MR_LARGEST_EXTENT,
               "expected padding within 2^56, but found %" PRId64, amount);
  }
  return MR_OK;
}

mr_status mr_count_windows(const mr_checker *check, int axis, int64_t input_size,
                           int64_t *out_count) {
  mr_window_axis window = mr_op_window_axis(check->op, axis);
  *out_count = mr_window_count(&window, input_size);
  MR_REQUIRE(*out_count != -1, "the dilation of window axis %d is too large", axis);
  return MR_OK;
}
