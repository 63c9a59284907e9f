// A sort finds positions and gathers its operands by them, unless its one result can be rebuilt
// from the sorted keys. Rows are along the last axis, to which the sorted one is moved.
#include <math.h>

#include "compiler/passes/match.h"
#include "compiler/passes/sequences/comparator.h"
#include "compiler/passes/sequences/keys.h"
#include "compiler/passes/sequences/rows.h"
#include "compiler/passes/sequences/rules.h"
#include "compiler/passes/sequences/sort_in_loop.h"

// Keys in order of significance, joined into as few words as will hold them.
typedef struct key_words {
  mr_arena *arena;
  MR_LIST(mr_value *) words;
  int last_bits;  // In use in the last word.
} key_words;

static mr_value *join_bits(const mr_builder *builder, mr_value *high, mr_value *low, int low_bits,
                           int total_bits) {
  mr_element_type element = total_bits <= 32 ? MR_U32 : MR_U64;
  high = mr_build_convert(builder, high, element);
  high = mr_build_with_bits(builder, MR_OP_SHIFT_LEFT, high, (uint64_t)low_bits);
  return mr_build_binary(builder, MR_OP_OR, high, mr_build_convert(builder, low, element));
}

static mr_value *merge_specials(const mr_builder *builder, mr_value *values) {
  mr_value *zero = mr_build_like(builder, values, 0);
  mr_value *is_zero = mr_build_compare(builder, "EQ", values, zero);
  mr_value *is_nan = mr_build_compare(builder, "NE", values, values);
  values = mr_build_select(builder, is_zero, zero, values);
  return mr_build_select(builder, is_nan, mr_build_like(builder, values, NAN), values);
}

static void add_key(const mr_builder *builder, key_words *keys, mr_value *values,
                    const mr_criterion *criterion) {
  // Such floats have no sign bit, or no integer type of their width.
  const mr_element_traits *traits = mr_traits(values->type->element);
  if (traits->kind == MR_KIND_FLOAT && (traits->mantissa_bits == 0 || traits->bits == 6)) {
    values = mr_build_convert(builder, values, MR_F32);
  }
  if (criterion->merges_specials) values = merge_specials(builder, values);
  mr_key_code code = {values->type->element, criterion->is_descending};
  mr_value *key = mr_encode_keys(builder, code, values);
  int bits = mr_traits(code.element)->bits;
  if (keys->words.count == 0 || keys->last_bits + bits > 64) {
    MR_PUSH(keys->arena, &keys->words, key);
    keys->last_bits = bits;
    return;
  }
  keys->last_bits += bits;
  mr_value **last = &keys->words.items[keys->words.count - 1];
  *last = join_bits(builder, *last, key, bits, keys->last_bits);
}

// `ties` is NULL, or the code of floats whose zeros and NaNs are each equal.
static mr_value *sort_keys(const mr_builder *builder, mr_value *keys, const mr_key_code *ties) {
  keys = mr_to_kernel_keys(builder, keys);
  mr_sort_parameters parameters = {.row_count = mr_row_count(keys),
                                   .length = mr_row_length(keys),
                                   .key_size = mr_traits(keys->type->element)->size,
                                   .tie_count = ties ? 2 : 0};
  if (ties) mr_float_ties(*ties, parameters.ties);
  mr_op *call =
      mr_build_kernel_call(builder, "mr_sort_keys", (mr_bytes){&parameters, sizeof parameters}, 1,
                           &keys, 1, &keys->type);
  return mr_from_kernel_keys(builder, call->results[0]);
}

static mr_op *call_order_kernel(const mr_builder *builder, const char *kernel, int operand_count,
                                mr_value *const *operands, int64_t kept) {
  mr_order_parameters parameters = {mr_row_count(operands[0]), mr_row_length(operands[0]), kept,
                                    operand_count, mr_traits(operands[0]->type->element)->size};
  const mr_type *type = mr_rows_type(builder, operands[0], MR_I64, kept);
  return mr_build_kernel_call(builder, kernel, (mr_bytes){&parameters, sizeof parameters},
                              operand_count, operands, 1, &type);
}

static bool is_worth_selecting(int64_t kept, int64_t length) {
  return length >= 8 && kept <= length / (kept <= 8 ? 4 : 8);
}

static mr_value *as_positions(const mr_builder *builder, mr_value *integers, int64_t length) {
  return mr_build_convert(builder, integers, length <= INT32_MAX ? MR_I32 : MR_I64);
}

// The positions of each row's first `kept` elements in stable order.
static mr_value *order_by_words(const mr_builder *builder, const key_words *keys, int64_t kept) {
  mr_value **words = keys->words.items;
  int64_t length = mr_row_length(words[0]);
  int position_bits = 64 - __builtin_clzll((uint64_t)(length - 1) | 1);
  int total_bits = keys->last_bits + position_bits;
  bool selects = is_worth_selecting(kept, length);
  mr_value *positions = NULL;
  if (keys->words.count == 1 && total_bits <= 64 && !selects) {
    mr_value *iota = mr_build_iota(builder, total_bits <= 32 ? MR_U32 : MR_U64, mr_shape(words[0]),
                                   mr_rank(words[0]) - 1);
    mr_value *joined = join_bits(builder, words[0], iota, position_bits, total_bits);
    positions = mr_build_with_bits(builder, MR_OP_AND, sort_keys(builder, joined, NULL),
                                   mr_low_bits(position_bits));
  } else {
    for (int i = 0; i < keys->words.count; i++) {
      if (keys->words.count > 1) words[i] = mr_build_convert(builder, words[i], MR_U64);
      words[i] = mr_to_kernel_keys(builder, words[i]);
    }
    positions = call_order_kernel(builder, "mr_order_by_keys", keys->words.count, words,
                                  selects ? kept : length)
                    ->results[0];
  }
  return as_positions(builder, mr_slice_rows(builder, positions, 0, kept), length);
}

typedef struct sort {
  const mr_builder *builder;
  mr_arena *scratch;
  mr_op *op;
  int axis;
  int64_t length;
  int64_t kept;     // No user looks further along the axis.
  mr_value **rows;  // The operands.
  mr_criteria criteria;
} sort;

static int64_t used_length(const mr_op *op, int axis) {
  int64_t kept = 1;
  for (int i = 0; i < op->result_count; i++) {
    MR_FOR_EACH_USE (use, op->results[i]) {
      if (use->op->opcode != MR_OP_SLICE) return mr_dimension(op->results[0], axis);
      kept = mr_max(kept, mr_get_integers(use->op->attributes, "limit_indices").items[axis]);
    }
  }
  return kept;
}

// Whether the operand holds each element's position along the sorted axis.
static bool is_positions(const sort *sort, int operand) {
  const mr_value *value = sort->op->operands[operand];
  const mr_op *iota = mr_value_made_by(value, MR_OP_IOTA);
  mr_element_type element = value->type->element;
  return iota && mr_get_integer(iota->attributes, "iota_dimension", 0) == sort->axis &&
         mr_is_integer(element) &&
         (uint64_t)sort->length - 1 <= mr_low_bits(mr_traits(element)->bits - 1);
}

// Our sorts are stable, so breaking ties by position adds nothing.
static void drop_position_criteria(sort *sort) {
  for (int i = 1; i < sort->criteria.count; i++) {
    const mr_criterion *criterion = &sort->criteria.items[i];
    int operand = mr_criterion_operand(sort->op->regions[0], criterion);
    if (operand >= 0 && is_positions(sort, operand) && !criterion->is_descending) {
      sort->criteria.count = i;
    }
  }
}

// The operand whose keys alone need sorting, or -1.
static int find_lone_operand(const sort *sort) {
  // Keys alone sort so quickly that selecting pays only in long rows.
  bool selects = sort->length > 128 && is_worth_selecting(sort->kept, sort->length);
  if (sort->criteria.count != 1 || selects) return -1;
  int operand = mr_criterion_operand(sort->op->regions[0], &sort->criteria.items[0]);
  if (operand < 0 || !mr_has_keys(sort->rows[operand]->type->element)) return -1;
  for (int i = 0; i < sort->op->result_count; i++) {
    if (i != operand && sort->op->results[i]->uses) return -1;
  }
  return operand;
}

static mr_value *sort_values(const mr_builder *builder, mr_value *values,
                             const mr_criterion *criterion) {
  mr_key_code code = {values->type->element, criterion->is_descending, criterion->merges_specials};
  mr_value *keys = mr_encode_keys(builder, code, values);
  keys = sort_keys(builder, keys, criterion->merges_specials ? &code : NULL);
  return mr_decode_keys(builder, code, keys);
}

static mr_value *find_positions(const sort *sort) {
  const mr_builder *builder = sort->builder;
  mr_block *comparator = sort->op->regions[0];
  if (sort->criteria.count == 0) {
    if (!mr_region_is_scalar(comparator)) return mr_order_in_loop(builder, comparator, sort->rows);
    mr_op *call = call_order_kernel(builder, "mr_order_by_comparator", sort->op->operand_count,
                                    sort->rows, sort->length);
    mr_op_add_region(builder->module, call, comparator);
    return as_positions(builder, call->results[0], sort->length);
  }
  key_words keys = {.arena = sort->scratch};
  for (int i = 0; i < sort->criteria.count; i++) {
    const mr_criterion *criterion = &sort->criteria.items[i];
    mr_value *values =
        mr_build_criterion(builder, sort->scratch, comparator, criterion, sort->rows);
    add_key(builder, &keys, values, criterion);
  }
  return order_by_words(builder, &keys, sort->kept);
}

// Results that nothing uses are left as the operands.
static void build_sorted_rows(sort *sort) {
  const mr_builder *builder = sort->builder;
  if (!mr_find_criteria(sort->scratch, sort->op->regions[0], &sort->criteria)) {
    sort->criteria.count = 0;
  }
  drop_position_criteria(sort);
  int lone = find_lone_operand(sort);
  if (lone >= 0) {
    sort->rows[lone] = sort_values(builder, sort->rows[lone], &sort->criteria.items[0]);
    return;
  }
  mr_value *positions = find_positions(sort);
  for (int i = 0; i < sort->op->result_count; i++) {
    if (!sort->op->results[i]->uses) continue;
    mr_value *rows = sort->rows[i];
    rows = is_positions(sort, i) ? mr_build_convert(builder, positions, rows->type->element)
                                 : mr_gather_rows(builder, rows, positions);
    sort->rows[i] = mr_extend_rows(builder, rows, sort->length);
  }
}

mr_status mr_lower_sort(const mr_builder *builder, mr_op *op) {
  int rank = mr_rank(op->operands[0]);
  int axis = (int)((mr_get_integer(op->attributes, "dimension", -1) + rank) % rank);
  int64_t length = mr_dimension(op->operands[0], axis);
  mr_arena *scratch = mr_arena_create_child(builder->module->arena);
  mr_value **values = mr_arena_copy(scratch, op->operands, op->operand_count * sizeof *values);
  if (length > 1 && mr_type_element_count(values[0]->type) > 0) {
    for (int i = 0; i < op->operand_count; i++) {
      values[i] = mr_move_axis(builder, values[i], axis, rank - 1);
    }
    build_sorted_rows(&(sort){builder, scratch, op, axis, length, used_length(op, axis), values});
    for (int i = 0; i < op->operand_count; i++) {
      values[i] = mr_move_axis(builder, values[i], rank - 1, axis);
    }
  }
  mr_op_replace(op, values);
  mr_arena_destroy(scratch);
  return MR_OK;
}

mr_status mr_lower_top_k(const mr_builder *builder, mr_op *op) {
  mr_value *values = op->operands[0];
  mr_element_type element = values->type->element;
  const mr_type *index_type = op->results[1]->type;
  if (mr_type_element_count(index_type) == 0) {
    mr_op_replace(op, (mr_value *[]){mr_build_like(builder, op->results[0], 0),
                                     mr_build_like(builder, op->results[1], 0)});
    return MR_OK;
  }
  key_words keys = {.arena = builder->module->arena};
  const mr_criterion greatest_first = {.is_descending = true};
  if (mr_is_complex(element)) {
    add_key(builder, &keys, mr_build_unary(builder, MR_OP_REAL, values), &greatest_first);
    add_key(builder, &keys, mr_build_unary(builder, MR_OP_IMAG, values), &greatest_first);
  } else {
    add_key(builder, &keys, values, &greatest_first);
  }
  mr_value *positions = order_by_words(builder, &keys, mr_row_length(op->results[0]));
  mr_op_replace(op, (mr_value *[]){mr_gather_rows(builder, values, positions),
                                   mr_build_convert(builder, positions, index_type->element)});
  return MR_OK;
}
