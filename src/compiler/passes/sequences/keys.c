#include "compiler/passes/sequences/keys.h"

bool mr_has_keys(mr_element_type element) {
  if (mr_is_float(element)) return mr_traits(element)->specials == MR_SPECIALS_IEEE;
  return element == MR_BOOL || mr_is_integer(element);
}

static mr_value *build_bits(const mr_builder *builder, const mr_value *model, uint64_t bits) {
  return mr_build_integer(builder, model->type->element, mr_shape(model), (int64_t)bits);
}

mr_value *mr_build_with_bits(const mr_builder *builder, mr_opcode opcode, mr_value *value,
                             uint64_t bits) {
  return mr_build_binary(builder, opcode, value, build_bits(builder, value, bits));
}

static int key_width(mr_element_type element) {
  return mr_traits(element)->bits <= 32 ? 32 : 64;
}

static uint64_t sign_bit(mr_element_type element) {
  return (uint64_t)1 << (mr_traits(element)->bits - 1);
}

static uint64_t all_bits(mr_element_type element) {
  return mr_low_bits(mr_traits(element)->bits);
}

static uint64_t nans_of_one_sign(mr_element_type element) {
  return mr_low_bits(mr_traits(element)->mantissa_bits);
}

// Adds within the element's width.
static mr_value *add_wrapping(const mr_builder *builder, mr_element_type element, mr_value *keys,
                              uint64_t amount) {
  keys = mr_build_with_bits(builder, MR_OP_ADD, keys, amount & all_bits(element));
  if (mr_traits(element)->bits == key_width(element)) return keys;
  return mr_build_with_bits(builder, MR_OP_AND, keys, all_bits(element));
}

// Flips some bits where the top one is set, and others elsewhere.
static mr_value *flip_by_sign(const mr_builder *builder, mr_element_type element, mr_value *bits,
                              uint64_t if_set, uint64_t if_clear) {
  mr_value *is_set =
      mr_build_compare(builder, "GE", bits, build_bits(builder, bits, sign_bit(element)));
  mr_value *flips = mr_build_select(builder, is_set, build_bits(builder, bits, if_set),
                                    build_bits(builder, bits, if_clear));
  return mr_build_binary(builder, MR_OP_XOR, bits, flips);
}

mr_value *mr_encode_keys(const mr_builder *builder, mr_key_code code, mr_value *values) {
  mr_element_type element = code.element;
  mr_value *keys = values;
  if (mr_is_float(element) || mr_is_signed(element)) {
    int bits = mr_traits(element)->bits;
    keys = mr_build_bitcast(builder, keys, mr_element_type_of(MR_KIND_UNSIGNED, bits));
  }
  keys = mr_build_convert(builder, keys, mr_element_type_of(MR_KIND_UNSIGNED, key_width(element)));
  if (mr_is_signed(element)) keys = mr_build_with_bits(builder, MR_OP_XOR, keys, sign_bit(element));
  if (mr_is_float(element)) {
    keys = flip_by_sign(builder, element, keys, all_bits(element), sign_bit(element));
  }
  if (code.has_nans_together)
    keys = add_wrapping(builder, element, keys, -nans_of_one_sign(element));
  if (code.is_descending) keys = mr_build_with_bits(builder, MR_OP_XOR, keys, all_bits(element));
  return keys;
}

mr_value *mr_decode_keys(const mr_builder *builder, mr_key_code code, mr_value *keys) {
  mr_element_type element = code.element;
  if (code.is_descending) keys = mr_build_with_bits(builder, MR_OP_XOR, keys, all_bits(element));
  if (code.has_nans_together)
    keys = add_wrapping(builder, element, keys, nans_of_one_sign(element));
  if (mr_is_float(element)) {
    keys = flip_by_sign(builder, element, keys, sign_bit(element), all_bits(element));
  } else if (mr_is_signed(element)) {
    keys = mr_build_with_bits(builder, MR_OP_XOR, keys, sign_bit(element));
  } else {
    return mr_build_convert(builder, keys, element);
  }
  mr_element_type narrow = mr_element_type_of(MR_KIND_UNSIGNED, mr_traits(element)->bits);
  return mr_build_bitcast(builder, mr_build_convert(builder, keys, narrow), element);
}

mr_value *mr_to_kernel_keys(const mr_builder *builder, mr_value *keys) {
  mr_element_type element = keys->type->element;
  keys = mr_build_with_bits(builder, MR_OP_XOR, keys, sign_bit(element));
  return mr_build_bitcast(builder, keys, element == MR_U32 ? MR_I32 : MR_I64);
}

mr_value *mr_from_kernel_keys(const mr_builder *builder, mr_value *keys) {
  keys = mr_build_bitcast(builder, keys, keys->type->element == MR_I32 ? MR_U32 : MR_U64);
  return mr_build_with_bits(builder, MR_OP_XOR, keys, sign_bit(keys->type->element));
}

static mr_key_interval kernel_interval(mr_key_code code, uint64_t first, uint64_t last) {
  uint64_t flips = code.is_descending ? all_bits(code.element) : 0;
  uint64_t bias = (uint64_t)1 << (key_width(code.element) - 1);
  int64_t a = (int64_t)((first ^ flips) - bias);
  int64_t b = (int64_t)((last ^ flips) - bias);
  return (mr_key_interval){mr_min(a, b), mr_max(a, b)};
}

void mr_float_ties(mr_key_code code, mr_key_interval out_ties[2]) {
  uint64_t nans = nans_of_one_sign(code.element);
  uint64_t plus_zero = sign_bit(code.element) - nans;
  out_ties[0] = kernel_interval(code, plus_zero - 1, plus_zero);
  out_ties[1] =
      kernel_interval(code, all_bits(code.element) - 2 * nans + 1, all_bits(code.element));
}
