// What is known about each element type, and reading and writing single elements.
#ifndef MESHRUN_BASE_ELEMENT_TYPE_H
#define MESHRUN_BASE_ELEMENT_TYPE_H

#include <stdbool.h>
#include <stdint.h>

#include "meshrun/element_type.h"

#define MR_ELEMENT_TYPE_COUNT (MR_TOKEN + 1)

typedef enum mr_element_kind {
  MR_KIND_NONE,
  MR_KIND_BOOL,
  MR_KIND_SIGNED,
  MR_KIND_UNSIGNED,
  MR_KIND_FLOAT,
  MR_KIND_COMPLEX,
} mr_element_kind;

// How a floating-point format spends its extreme encodings.
typedef enum mr_float_specials {
  MR_SPECIALS_IEEE,            // Infinities and NaNs under the top exponent.
  MR_SPECIALS_NAN_ALL_ONES,    // No infinities; NaN has all bits set, whatever its sign.
  MR_SPECIALS_NAN_MINUS_ZERO,  // No infinities; the one NaN takes the place of -0.
  MR_SPECIALS_NONE,            // Every encoding is finite.
} mr_float_specials;

typedef struct mr_element_traits {
  const char *name;
  mr_element_kind kind;
  int bits;
  int size;
  // For floats. A format with no mantissa bits has neither a sign nor a zero.
  int exponent_bits;
  int mantissa_bits;
  int exponent_bias;
  mr_float_specials specials;
} mr_element_traits;

// A number that is no element type gets the traits of MR_INVALID_ELEMENT.
const mr_element_traits *mr_traits(mr_element_type type);

// By StableHLO's spelling. MR_INVALID_ELEMENT if there is none.
mr_element_type mr_element_type_find(const char *name, size_t length);

// The type of this kind and width (IEEE for floats), or MR_INVALID_ELEMENT.
mr_element_type mr_element_type_of(mr_element_kind kind, int bits);

// The type of a complex number's parts. Any other type is its own.
mr_element_type mr_real_type(mr_element_type type);

static inline bool mr_is_float(mr_element_type type) {
  return mr_traits(type)->kind == MR_KIND_FLOAT;
}

static inline bool mr_is_complex(mr_element_type type) {
  return mr_traits(type)->kind == MR_KIND_COMPLEX;
}

static inline bool mr_is_signed(mr_element_type type) {
  return mr_traits(type)->kind == MR_KIND_SIGNED;
}

static inline bool mr_is_unsigned(mr_element_type type) {
  return mr_traits(type)->kind == MR_KIND_UNSIGNED;
}

static inline bool mr_is_integer(mr_element_type type) {
  return mr_is_signed(type) || mr_is_unsigned(type);
}

// Between a float's encoding and its value. Encoding rounds to nearest even; what is too large
// becomes infinity, or else NaN, or else the largest finite value.
double mr_float_decode(mr_element_type type, uint64_t bits);
uint64_t mr_float_encode(mr_element_type type, double value);

// Element `index` of an array of any type but complex: treat those as twice as many reals.
uint64_t mr_load_bits(mr_element_type type, const void *data, int64_t index);
void mr_store_bits(mr_element_type type, void *data, int64_t index, uint64_t bits);

// For integers and booleans. A ui64 comes back in two's complement.
int64_t mr_load_integer(mr_element_type type, const void *data, int64_t index);

// For integers, booleans and floats.
double mr_load_real(mr_element_type type, const void *data, int64_t index);

#endif
