// Keys: unsigned integers that are ordered as the values they stand for, and give those back.
#ifndef MESHRUN_COMPILER_PASSES_SEQUENCES_KEYS_H
#define MESHRUN_COMPILER_PASSES_SEQUENCES_KEYS_H

#include "ir/builder.h"
#include "kernels/sequences/parameters.h"

typedef struct mr_key_code {
  mr_element_type element;
  bool is_descending;
  // Floats go from -NaN through -0 and +0 to +NaN. With this, the first go after the last.
  bool has_nans_together;
} mr_key_code;

// Whether every code suits the element: booleans, integers, and floats with IEEE's NaNs. Other
// floats of 4 or 8 bits with a sign have keys, but cannot have their NaNs together.
bool mr_has_keys(mr_element_type element);

// Keys have as many bits as the element, in the low bits of an MR_U32, or else of an MR_U64.
mr_value *mr_encode_keys(const mr_builder *builder, mr_key_code code, mr_value *values);
mr_value *mr_decode_keys(const mr_builder *builder, mr_key_code code, mr_value *keys);

// Between those and the signed integers of the same order that kernels take.
mr_value *mr_to_kernel_keys(const mr_builder *builder, mr_value *keys);
mr_value *mr_from_kernel_keys(const mr_builder *builder, mr_value *keys);

// The kernel keys of the two zeros and of all NaNs, for a code that has those together.
void mr_float_ties(mr_key_code code, mr_key_interval out_ties[2]);

// Applies a binary op to integers and a constant.
mr_value *mr_build_with_bits(const mr_builder *builder, mr_opcode opcode, mr_value *value,
                             uint64_t bits);

static inline uint64_t mr_low_bits(int count) {
  return count ? UINT64_MAX >> (64 - count) : 0;
}

#endif
