// Rules for the ops that make tensors or move their elements, and for their dynamic forms.
#include "ir/verify/checker.h"

static int operand_rank(const mr_checker *check) {
  return check->in[0]->shape.count;
}

// The operands from `first` on are lists of `length` integers of one type.
static mr_status expect_list_operands(const mr_checker *check, int first, int length) {
  for (int i = first; i < check->op->operand_count; i++) {
    MR_TRY(mr_expect_shape(check, "the lists of sizes", check->in[i], MR_INTEGERS(length)));
    MR_TRY(mr_expect_element(check, "the lists of sizes", check->in[i], check->in[first]));
  }
  return MR_OK;
}

// A dynamic form states the result's shape in operand `index`, which must agree if it is constant.
static mr_status verify_stated_shape(const mr_checker *check, int index) {
  if (index >= check->op->operand_count) {
    MR_REQUIRE(mr_type_is_static(check->out[0]), "expected a static result, but found %s",
               mr_show_type(check, check->out[0]));
    return MR_OK;
  }
  MR_TRY(expect_list_operands(check, index, check->out[0]->shape.count));
  mr_sizes shape = mr_stated_sizes(check, index, check->out[0]->shape.count);
  return mr_expect_shape(check, "the result", check->out[0], mr_sizes_list(&shape));
}

static mr_status verify_constant(const mr_checker *check) {
  const mr_attribute *value = mr_get(check->op->attributes, "value");
  const mr_type *type = check->out[0];
  MR_REQUIRE(value && value->kind == MR_ATTRIBUTE_DENSE,
             "expected value to be a dense<...> tensor");
  MR_REQUIRE(value->type->element == type->element && mr_type_is_static(type) &&
                 mr_integers_equal(value->type->shape, type->shape),
             "expected the result to be the static %s, but found %s",
             mr_show_type(check, value->type), mr_show_type(check, type));
  int64_t size = value->is_splat ? mr_traits(type->element)->size : mr_type_byte_size(type);
  MR_REQUIRE((int64_t)value->size == size, "expected %" PRId64 " bytes of data, but found %zu",
             size, value->size);
  return MR_OK;
}

static mr_status verify_constant_like(const mr_checker *check) {
  const mr_attribute *value = mr_get(check->op->attributes, "value");
  MR_REQUIRE(value, "expected the attribute value, but found none");
  if (value->type) MR_TRY(mr_expect_element(check, "the result", check->out[0], value->type));
  MR_REQUIRE(value->kind != MR_ATTRIBUTE_DENSE || value->is_splat,
             "expected value to be one number");
  return mr_expect_shape(check, "the result", check->out[0], check->in[0]->shape);
}

static mr_status verify_iota(const mr_checker *check) {
  MR_TRY(mr_expect_axis(check, "iota_dimension", mr_checked_integer(check, "iota_dimension"),
                        check->out[0]->shape.count));
  return verify_stated_shape(check, 0);
}

// Where the operand is quantized per axis, `axes` says which axis of the result that becomes.
static mr_status expect_quantized_axis(const mr_checker *check, const mr_type *from,
                                       const mr_type *to, mr_integers axes) {
  if (!from->quantization || from->quantization->dimension < 0) return MR_OK;
  int64_t expected = axes.items[from->quantization->dimension];
  MR_REQUIRE(to->quantization->dimension == expected,
             "expected %s to be quantized along axis %" PRId64, mr_show_type(check, to), expected);
  return MR_OK;
}

static mr_status verify_broadcast_in_dim(const mr_checker *check) {
  mr_integers shape = check->out[0]->shape;
  mr_integers axes = mr_checked_list(check, "broadcast_dimensions");
  MR_TRY(mr_expect_count(check, "broadcast_dimensions", axes.count, operand_rank(check)));
  MR_TRY(mr_expect_axes(check, "broadcast_dimensions", axes, shape.count));
  for (int i = 0; i < axes.count; i++) {
    int64_t size = check->in[0]->shape.items[i];
    MR_REQUIRE(size == 1 || mr_sizes_compatible(size, shape.items[axes.items[i]]),
               "expected axis %d of the operand to have size 1 or %" PRId64 ", but found %" PRId64,
               i, shape.items[axes.items[i]], size);
  }
  mr_integers expanding = mr_checked_list(check, "known_expanding_dimensions");
  mr_integers kept = mr_checked_list(check, "known_nonexpanding_dimensions");
  MR_TRY(mr_expect_axes(check, "known_expanding_dimensions", expanding, axes.count));
  MR_TRY(mr_expect_axes(check, "known_nonexpanding_dimensions", kept, axes.count));
  MR_TRY(mr_expect_disjoint(check, "the expanding and other dimensions", expanding, kept));
  MR_TRY(mr_expect_moved(check, shape));
  MR_TRY(expect_quantized_axis(check, check->in[0], check->out[0], axes));
  bool is_bounded = check->op->operand_count == 1 && check->out[0]->encoding;
  return is_bounded ? MR_OK : verify_stated_shape(check, 1);
}

static mr_status verify_broadcast(const mr_checker *check) {
  mr_integers added = mr_checked_list(check, "broadcast_sizes");
  int added_count = (int)mr_max(check->out[0]->shape.count - operand_rank(check), 0);
  MR_TRY(mr_expect_list(check, "broadcast_sizes", added_count, 0));
  mr_sizes shape = mr_sizes_of(added);
  mr_append_other_sizes(&shape, check->in[0]->shape, MR_NO_INTEGERS, MR_NO_INTEGERS);
  return mr_expect_moved(check, mr_sizes_list(&shape));
}

static int64_t elements_before_quantized_axis(const mr_type *type) {
  return mr_integers_product((mr_integers){type->shape.items, type->quantization->dimension});
}

static mr_status verify_reshape(const mr_checker *check) {
  const mr_type *from = check->in[0];
  const mr_type *to = check->out[0];
  MR_TRY(mr_expect_moved(check, to->shape));
  if (mr_type_is_static(from) && mr_type_is_static(to)) {
    MR_REQUIRE(mr_type_element_count(from) == mr_type_element_count(to),
               "expected the result to have %" PRId64 " elements, but found %s",
               mr_type_element_count(from), mr_show_type(check, to));
    bool is_per_axis = from->quantization && from->quantization->dimension >= 0;
    MR_REQUIRE(!is_per_axis ||
                   (elements_before_quantized_axis(from) == elements_before_quantized_axis(to) &&
                    from->quantization->count == to->quantization->count),
               "expected the quantized axis of %s to be kept, but found %s",
               mr_show_type(check, from), mr_show_type(check, to));
  }
  return check->op->operand_count == 1 && to->encoding ? MR_OK : verify_stated_shape(check, 1);
}

static mr_status verify_transpose(const mr_checker *check) {
  mr_integers permutation = mr_checked_list(check, "permutation");
  mr_sizes shape = {operand_rank(check)};
  MR_TRY(mr_expect_list(check, "permutation", shape.count, 0));
  MR_TRY(mr_expect_axes(check, "permutation", permutation, shape.count));
  for (int i = 0; i < shape.count; i++) {
    shape.items[i] = check->in[0]->shape.items[permutation.items[i]];
  }
  MR_TRY(mr_expect_moved(check, mr_sizes_list(&shape)));
  return expect_quantized_axis(check, check->out[0], check->in[0], permutation);
}

static mr_status verify_reverse(const mr_checker *check) {
  MR_TRY(mr_expect_axes(check, "dimensions", mr_checked_list(check, "dimensions"),
                        operand_rank(check)));
  return mr_expect_moved(check, check->in[0]->shape);
}

static mr_status verify_slice(const mr_checker *check) {
  mr_sizes shape = {operand_rank(check)};
  MR_TRY(mr_expect_list(check, "start_indices", shape.count, 0));
  MR_TRY(mr_expect_list(check, "limit_indices", shape.count, 0));
  MR_TRY(mr_expect_list(check, "strides", shape.count, 1));
  for (int i = 0; i < shape.count; i++) {
    int64_t start = mr_checked_list(check, "start_indices").items[i];
    int64_t limit = mr_checked_list(check, "limit_indices").items[i];
    MR_REQUIRE(start <= limit && mr_size_at_most(limit, check->in[0]->shape.items[i]),
               "expected a range within axis %d of %s, but found %" PRId64 ":%" PRId64, i,
               mr_show_type(check, check->in[0]), start, limit);
    shape.items[i] = mr_divide_up(limit - start, mr_checked_list(check, "strides").items[i]);
  }
  return mr_expect_moved(check, mr_sizes_list(&shape));
}

// The operands from `first` on are one scalar for each axis, and `part` fits in the operand.
static mr_status expect_part(const mr_checker *check, int first, mr_integers part) {
  mr_integers shape = check->in[0]->shape;
  MR_TRY(mr_expect_count(check, "start indices", check->op->operand_count - first, shape.count));
  bool fits = part.count == shape.count;
  for (int i = 0; i < shape.count; i++) {
    MR_TRY(mr_expect_scalar(check, "each start index", check->in[first + i],
                            check->in[first]->element));
    fits = fits && mr_size_at_most(part.items[i], shape.items[i]);
  }
  MR_REQUIRE(fits, "expected a slice that fits in %s, but found %s",
             mr_show_type(check, check->in[0]), mr_show_list(check, part));
  return MR_OK;
}

static mr_status verify_dynamic_slice(const mr_checker *check) {
  MR_TRY(mr_expect_list(check, "slice_sizes", operand_rank(check), 0));
  MR_TRY(expect_part(check, 1, mr_checked_list(check, "slice_sizes")));
  return mr_expect_moved(check, mr_checked_list(check, "slice_sizes"));
}

static mr_status verify_dynamic_update_slice(const mr_checker *check) {
  MR_TRY(mr_expect_element(check, "the update", check->in[1], check->in[0]));
  MR_TRY(expect_part(check, 2, check->in[1]->shape));
  return mr_expect_moved(check, check->in[0]->shape);
}

static mr_status verify_real_dynamic_slice(const mr_checker *check) {
  MR_TRY(expect_list_operands(check, 1, operand_rank(check)));
  mr_sizes shape = mr_unknown_sizes(operand_rank(check));
  return mr_expect_moved(check, mr_sizes_list(&shape));
}

static mr_status verify_concatenate(const mr_checker *check) {
  mr_sizes shape = mr_sizes_of(check->in[0]->shape);
  int64_t axis = mr_checked_integer(check, "dimension");
  MR_TRY(mr_expect_axis(check, "dimension", axis, shape.count));
  int64_t total = 0;
  for (int i = 0; i < check->op->operand_count; i++) {
    mr_integers part = check->in[i]->shape;
    shape.items[axis] = MR_DYNAMIC;
    MR_TRY(mr_expect_element(check, "every operand", check->in[i], check->in[0]));
    MR_TRY(mr_expect_shape(check, "every operand", check->in[i], mr_sizes_list(&shape)));
    for (int k = 0; k < shape.count; k++) shape.items[k] = mr_max(shape.items[k], part.items[k]);
    bool is_dynamic = total == MR_DYNAMIC || part.items[axis] == MR_DYNAMIC;
    total = is_dynamic ? MR_DYNAMIC : mr_min(total + part.items[axis], 2 * MR_LARGEST_EXTENT);
  }
  shape.items[axis] = total;
  return mr_expect_moved(check, mr_sizes_list(&shape));
}

static mr_status verify_pad(const mr_checker *check) {
  mr_sizes shape = mr_sizes_of(check->in[0]->shape);
  MR_TRY(mr_expect_shape(check, "the padding value", check->in[1], MR_NO_INTEGERS));
  MR_TRY(mr_expect_element(check, "the padding value", check->in[1], check->in[0]));
  static const char *const names[] = {"edge_padding_low", "edge_padding_high", "interior_padding"};
  bool is_dynamic = check->op->opcode == MR_OP_DYNAMIC_PAD;
  MR_TRY(expect_list_operands(check, 2, shape.count));
  mr_sizes amounts[MR_COUNT_OF(names)];
  for (int i = 0; i < (int)MR_COUNT_OF(names); i++) {
    if (!is_dynamic) MR_TRY(mr_expect_list(check, names[i], shape.count, -MR_LARGEST_EXTENT));
    amounts[i] = is_dynamic ? mr_stated_sizes(check, 2 + i, shape.count)
                            : mr_sizes_of(mr_checked_list(check, names[i]));
  }
  for (int i = 0; i < shape.count; i++) {
    int64_t low = amounts[0].items[i];
    int64_t high = amounts[1].items[i];
    int64_t interior = amounts[2].items[i];
    MR_REQUIRE(interior >= 0 || interior == MR_DYNAMIC,
               "expected interior_padding of at least 0, but found %" PRId64, interior);
    if (mr_integers_contain(MR_INTEGERS(shape.items[i], low, high, interior), MR_DYNAMIC)) {
      shape.items[i] = MR_DYNAMIC;
      continue;
    }
    __int128 size =
        (__int128)interior * mr_max(shape.items[i] - 1, 0) + shape.items[i] + low + high;
    MR_REQUIRE(size >= 0 && size <= MR_LARGEST_EXTENT,
               "expected the padded size of axis %d to be from 0 to 2^56, but found %.0f", i,
               (double)size);
    shape.items[i] = (int64_t)size;
  }
  return mr_expect_moved(check, mr_sizes_list(&shape));
}

static mr_status verify_dimension_size(const mr_checker *check) {
  int64_t axis = mr_checked_integer(check, "dimension");
  MR_TRY(mr_expect_axis(check, "dimension", axis, operand_rank(check)));
  // The size is the second operand or the only result, and so the second type either way.
  MR_TRY(mr_expect_scalar(check, "the size", check->in[1], MR_I32));
  if (check->op->opcode == MR_OP_GET_DIMENSION_SIZE) return MR_OK;
  mr_sizes shape = mr_sizes_of(check->in[0]->shape);
  shape.items[axis] = MR_DYNAMIC;
  return mr_expect_moved(check, mr_sizes_list(&shape));
}

const mr_op_rule mr_movement_rules[] = {
    {MR_OP_BROADCAST, "t", "t", verify_broadcast, "broadcast_sizes"},
    {MR_OP_BROADCAST_IN_DIM, "p", "p", verify_broadcast_in_dim, "broadcast_dimensions"},
    {MR_OP_CONCATENATE, "tt*", "t", verify_concatenate, "dimension"},
    {MR_OP_CONSTANT, "", "p", verify_constant},
    {MR_OP_CONSTANT_LIKE, "t", "t", verify_constant_like},
    {MR_OP_DYNAMIC_BROADCAST_IN_DIM, "pi", "p", verify_broadcast_in_dim,
     "broadcast_dimensions known_expanding_dimensions? known_nonexpanding_dimensions?"},
    {MR_OP_DYNAMIC_IOTA, "i", "N", verify_iota, "iota_dimension"},
    {MR_OP_DYNAMIC_PAD, "ttiii", "t", verify_pad},
    {MR_OP_DYNAMIC_RESHAPE, "pi", "p", verify_reshape},
    {MR_OP_DYNAMIC_SLICE, "ti*", "t", verify_dynamic_slice, "slice_sizes"},
    {MR_OP_DYNAMIC_UPDATE_SLICE, "tti*", "t", verify_dynamic_update_slice},
    {MR_OP_GET_DIMENSION_SIZE, "p", "i", verify_dimension_size, "dimension"},
    {MR_OP_IOTA, "", "N", verify_iota, "iota_dimension"},
    {MR_OP_PAD, "tt", "t", verify_pad, "edge_padding_low edge_padding_high interior_padding"},
    {MR_OP_REAL_DYNAMIC_SLICE, "tiii", "t", verify_real_dynamic_slice},
    {MR_OP_RESHAPE, "p", "p", verify_reshape},
    {MR_OP_REVERSE, "t", "t", verify_reverse, "dimensions"},
    {MR_OP_SET_DIMENSION_SIZE, "ti", "t", verify_dimension_size, "dimension"},
    {MR_OP_SLICE, "t", "t", verify_slice, "start_indices limit_indices strides"},
    {MR_OP_TRANSPOSE, "p", "p", verify_transpose, "permutation"},
    {0},
};
