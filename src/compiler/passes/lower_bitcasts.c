// Bitcasts that change the width, or read or make complex numbers. The low bits come first.
#include "compiler/passes/build.h"
#include "compiler/passes/match.h"
#include "compiler/passes/rewrite.h"
#include "compiler/passes/transforms.h"

static int bits_of(mr_element_type type) {
  return type == MR_BOOL ? 1 : mr_traits(type)->bits;
}

static mr_element_type word_type(mr_element_type type) {
  return type == MR_BOOL ? MR_BOOL : mr_element_type_of(MR_KIND_UNSIGNED, bits_of(type));
}

// The shift of each column of a [count, ratio] matrix.
static mr_value *build_shifts(const mr_builder *builder, mr_element_type type, mr_integers shape,
                              int step) {
  return mr_build_with_integer(builder, MR_OP_MULTIPLY, mr_build_iota(builder, type, shape, 1),
                               step);
}

static mr_value *split_words(const mr_builder *builder, mr_value *words, mr_element_type narrow) {
  mr_element_type wide = words->type->element;
  mr_integers shape = MR_INTEGERS(mr_element_count(words), bits_of(wide) / bits_of(narrow));
  mr_value *flat = mr_build_reshape(builder, words, (mr_integers){shape.items, 1});
  mr_value *repeated = mr_build_broadcast(builder, flat, shape, MR_INTEGERS(0));
  mr_value *shifted = mr_build_binary(builder, MR_OP_SHIFT_RIGHT_LOGICAL, repeated,
                                      build_shifts(builder, wide, shape, bits_of(narrow)));
  int64_t mask = (INT64_C(1) << bits_of(narrow)) - 1;
  return mr_build_convert(builder, mr_build_with_integer(builder, MR_OP_AND, shifted, mask),
                          narrow);
}

static mr_value *join_words(const mr_builder *builder, mr_value *words, mr_element_type wide) {
  int step = bits_of(words->type->element);
  int ratio = bits_of(wide) / step;
  mr_integers shape = MR_INTEGERS(mr_element_count(words) / ratio, ratio);
  mr_value *parts = mr_build_convert(builder, mr_build_reshape(builder, words, shape), wide);
  mr_value *shifted =
      mr_build_binary(builder, MR_OP_SHIFT_LEFT, parts, build_shifts(builder, wide, shape, step));
  mr_value *zero = mr_build_integer(builder, wide, MR_NO_INTEGERS, 0);
  return mr_build_reduce(builder, MR_OP_OR, shifted, zero, MR_INTEGERS(1));
}

static mr_value *to_parts(const mr_builder *builder, mr_value *complex) {
  mr_value *column = mr_build_reshape(builder, complex, MR_INTEGERS(mr_element_count(complex), 1));
  mr_value *parts[] = {mr_build_unary(builder, MR_OP_REAL, column),
                       mr_build_unary(builder, MR_OP_IMAG, column)};
  return mr_build_concatenate(builder, 2, parts, 1);
}

static mr_value *from_parts(const mr_builder *builder, mr_value *parts) {
  mr_value *pairs = mr_build_reshape(builder, parts, MR_INTEGERS(mr_element_count(parts) / 2, 2));
  mr_value *real = mr_build_slice_axis(builder, pairs, 1, 0, 1);
  mr_value *imaginary = mr_build_slice_axis(builder, pairs, 1, 1, 2);
  return mr_build_binary(builder, MR_OP_COMPLEX, real, imaginary);
}

static mr_status lower(const mr_builder *builder, mr_op *op) {
  mr_value *value = op->operands[0];
  mr_element_type source = value->type->element;
  mr_element_type target = op->results[0]->type->element;
  if (!mr_op_is_plain(op)) return MR_OK;
  if (source == target) return mr_replace_with(op, value);
  mr_element_type from = mr_real_type(source);
  mr_element_type to = mr_real_type(target);
  bool keeps_width = bits_of(from) == bits_of(to);
  if (keeps_width && from == source && to == target) return MR_OK;
  if (!word_type(from) || !word_type(to)) return MR_OK;  // The 6-bit floats have no integer twin.

  if (from != source) value = to_parts(builder, value);
  if (!keeps_width) {
    value = mr_build_bitcast(builder, value, word_type(from));
    value = bits_of(from) > bits_of(to) ? split_words(builder, value, word_type(to))
                                        : join_words(builder, value, word_type(to));
  }
  value = mr_build_bitcast(builder, value, to);
  if (to != target) value = from_parts(builder, value);
  return mr_replace_with(op, mr_build_reshape(builder, value, mr_shape(op->results[0])));
}

mr_status mr_lower_bitcasts(mr_module *module) {
  static const mr_rule rule = {"bitcast", MR_OP_BITCAST_CONVERT, lower};
  return mr_apply_rules(module, &rule, 1);
}
