#include "base/element_type.h"

#include <math.h>
#include <string.h>

static const mr_element_traits traits_table[MR_ELEMENT_TYPE_COUNT] = {
    [MR_INVALID_ELEMENT] = {"invalid", MR_KIND_NONE, 0, 0},
    [MR_BOOL] = {"i1", MR_KIND_BOOL, 1, 1},
    [MR_I2] = {"i2", MR_KIND_SIGNED, 2, 1},
    [MR_I4] = {"i4", MR_KIND_SIGNED, 4, 1},
    [MR_I8] = {"i8", MR_KIND_SIGNED, 8, 1},
    [MR_I16] = {"i16", MR_KIND_SIGNED, 16, 2},
    [MR_I32] = {"i32", MR_KIND_SIGNED, 32, 4},
    [MR_I64] = {"i64", MR_KIND_SIGNED, 64, 8},
    [MR_U2] = {"ui2", MR_KIND_UNSIGNED, 2, 1},
    [MR_U4] = {"ui4", MR_KIND_UNSIGNED, 4, 1},
    [MR_U8] = {"ui8", MR_KIND_UNSIGNED, 8, 1},
    [MR_U16] = {"ui16", MR_KIND_UNSIGNED, 16, 2},
    [MR_U32] = {"ui32", MR_KIND_UNSIGNED, 32, 4},
    [MR_U64] = {"ui64", MR_KIND_UNSIGNED, 64, 8},
    [MR_F16] = {"f16", MR_KIND_FLOAT, 16, 2, 5, 10, 15, MR_SPECIALS_IEEE},
    [MR_BF16] = {"bf16", MR_KIND_FLOAT, 16, 2, 8, 7, 127, MR_SPECIALS_IEEE},
    [MR_F32] = {"f32", MR_KIND_FLOAT, 32, 4, 8, 23, 127, MR_SPECIALS_IEEE},
    [MR_F64] = {"f64", MR_KIND_FLOAT, 64, 8, 11, 52, 1023, MR_SPECIALS_IEEE},
    [MR_C64] = {"complex<f32>", MR_KIND_COMPLEX, 64, 8},
    [MR_C128] = {"complex<f64>", MR_KIND_COMPLEX, 128, 16},
    [MR_F4E2M1FN] = {"f4E2M1FN", MR_KIND_FLOAT, 4, 1, 2, 1, 1, MR_SPECIALS_NONE},
    [MR_F6E2M3FN] = {"f6E2M3FN", MR_KIND_FLOAT, 6, 1, 2, 3, 1, MR_SPECIALS_NONE},
    [MR_F6E3M2FN] = {"f6E3M2FN", MR_KIND_FLOAT, 6, 1, 3, 2, 3, MR_SPECIALS_NONE},
    [MR_F8E3M4] = {"f8E3M4", MR_KIND_FLOAT, 8, 1, 3, 4, 3, MR_SPECIALS_IEEE},
    [MR_F8E4M3] = {"f8E4M3", MR_KIND_FLOAT, 8, 1, 4, 3, 7, MR_SPECIALS_IEEE},
    [MR_F8E4M3FN] = {"f8E4M3FN", MR_KIND_FLOAT, 8, 1, 4, 3, 7, MR_SPECIALS_NAN_ALL_ONES},
    [MR_F8E4M3FNUZ] = {"f8E4M3FNUZ", MR_KIND_FLOAT, 8, 1, 4, 3, 8, MR_SPECIALS_NAN_MINUS_ZERO},
    [MR_F8E4M3B11FNUZ] = {"f8E4M3B11FNUZ", MR_KIND_FLOAT, 8, 1, 4, 3, 11,
                          MR_SPECIALS_NAN_MINUS_ZERO},
    [MR_F8E5M2] = {"f8E5M2", MR_KIND_FLOAT, 8, 1, 5, 2, 15, MR_SPECIALS_IEEE},
    [MR_F8E5M2FNUZ] = {"f8E5M2FNUZ", MR_KIND_FLOAT, 8, 1, 5, 2, 16, MR_SPECIALS_NAN_MINUS_ZERO},
    [MR_F8E8M0FNU] = {"f8E8M0FNU", MR_KIND_FLOAT, 8, 1, 8, 0, 127, MR_SPECIALS_NAN_ALL_ONES},
    [MR_TOKEN] = {"token", MR_KIND_NONE, 0, 0},
};

const mr_element_traits *mr_traits(mr_element_type type) {
  return &traits_table[(unsigned)type < MR_ELEMENT_TYPE_COUNT ? type : MR_INVALID_ELEMENT];
}

const char *mr_element_type_name(mr_element_type type) {
  return mr_traits(type)->name;
}

size_t mr_element_type_size(mr_element_type type) {
  return (size_t)mr_traits(type)->size;
}

mr_element_type mr_element_type_find(const char *name, size_t length) {
  for (mr_element_type type = MR_BOOL; type < MR_ELEMENT_TYPE_COUNT; type++) {
    const char *candidate = traits_table[type].name;
    if (strlen(candidate) == length && memcmp(candidate, name, length) == 0) return type;
  }
  return MR_INVALID_ELEMENT;
}

mr_element_type mr_element_type_of(mr_element_kind kind, int bits) {
  for (mr_element_type type = MR_BOOL; type <= MR_C128; type++) {
    if (traits_table[type].kind == kind && traits_table[type].bits == bits) return type;
  }
  return MR_INVALID_ELEMENT;
}

mr_element_type mr_real_type(mr_element_type type) {
  if (type == MR_C64) return MR_F32;
  return type == MR_C128 ? MR_F64 : type;
}

static uint64_t low_bits(int count) {
  return count >= 64 ? UINT64_MAX : ((uint64_t)1 << count) - 1;
}

// A format that is all exponent holds the powers of two, and NaN.
static double decode_power(const mr_element_traits *format, uint64_t bits) {
  return bits == low_bits(format->bits) ? NAN : ldexp(1, (int)bits - format->exponent_bias);
}

static uint64_t encode_power(const mr_element_traits *format, double value) {
  uint64_t nan = low_bits(format->bits);
  if (!(value > 0) || isinf(value)) return nan;
  int exponent = 0;
  double fraction = frexp(value, &exponent);
  int biased = exponent - (fraction < 0.75) + format->exponent_bias;
  if (biased < 0) return 0;
  return (uint64_t)biased < nan ? (uint64_t)biased : nan;
}

static double decode_magnitude(const mr_element_traits *format, uint64_t magnitude) {
  uint64_t exponent = magnitude >> format->mantissa_bits;
  uint64_t mantissa = magnitude & low_bits(format->mantissa_bits);
  if (format->specials == MR_SPECIALS_IEEE && exponent == low_bits(format->exponent_bits)) {
    return mantissa ? NAN : INFINITY;
  }
  if (format->specials == MR_SPECIALS_NAN_ALL_ONES && magnitude == low_bits(format->bits - 1)) {
    return NAN;
  }
  if (exponent) mantissa |= (uint64_t)1 << format->mantissa_bits;
  int scale = (exponent ? (int)exponent : 1) - format->exponent_bias - format->mantissa_bits;
  return ldexp((double)mantissa, scale);
}

double mr_float_decode(mr_element_type type, uint64_t bits) {
  if (type == MR_F64) {
    double value = 0;
    memcpy(&value, &bits, sizeof value);
    return value;
  }
  if (type == MR_F32) {
    float value = 0;
    memcpy(&value, &(uint32_t){(uint32_t)bits}, sizeof value);
    return value;
  }
  const mr_element_traits *format = mr_traits(type);
  bits &= low_bits(format->bits);
  if (format->mantissa_bits == 0) return decode_power(format, bits);
  uint64_t magnitude = bits & low_bits(format->bits - 1);
  bool negative = bits != magnitude;
  if (format->specials == MR_SPECIALS_NAN_MINUS_ZERO && negative && !magnitude) return NAN;
  return copysign(decode_magnitude(format, magnitude), negative ? -1 : 1);
}

// The encoding of a finite magnitude, as if the exponent had no upper limit.
static uint64_t round_magnitude(const mr_element_traits *format, double magnitude) {
  int least_exponent = 1 - format->exponent_bias;
  int exponent = magnitude == 0 ? least_exponent : ilogb(magnitude);
  if (exponent < least_exponent) exponent = least_exponent;
  // A significand that rounds up to a power of two carries into the exponent by itself.
  uint64_t significand = (uint64_t)nearbyint(ldexp(magnitude, format->mantissa_bits - exponent));
  return ((uint64_t)(exponent - least_exponent) << format->mantissa_bits) + significand;
}

static uint64_t encode_narrow(const mr_element_traits *format, double value) {
  uint64_t all_ones = low_bits(format->bits - 1);
  uint64_t sign_bit = all_ones + 1;
  uint64_t sign = signbit(value) ? sign_bit : 0;
  uint64_t magnitude = isfinite(value) ? round_magnitude(format, fabs(value)) : UINT64_MAX;
  uint64_t infinity = low_bits(format->exponent_bits) << format->mantissa_bits;
  switch (format->specials) {
    case MR_SPECIALS_IEEE:
      if (isnan(value)) return sign | infinity | (uint64_t)1 << (format->mantissa_bits - 1);
      return sign | (magnitude < infinity ? magnitude : infinity);
    case MR_SPECIALS_NAN_MINUS_ZERO:
      if (magnitude > all_ones) return sign_bit;
      return magnitude ? sign | magnitude : 0;
    case MR_SPECIALS_NONE:
      if (isnan(value)) return sign ^ sign_bit;  // A zero, as in ml_dtypes.
      break;
    case MR_SPECIALS_NAN_ALL_ONES:
      break;
  }
  return sign | (magnitude < all_ones ? magnitude : all_ones);
}

uint64_t mr_float_encode(mr_element_type type, double value) {
  if (type == MR_F64) {
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    return bits;
  }
  if (type == MR_F32) {
    uint32_t bits = 0;
    memcpy(&bits, &(float){(float)value}, sizeof bits);
    return bits;
  }
  const mr_element_traits *format = mr_traits(type);
  return format->mantissa_bits ? encode_narrow(format, value) : encode_power(format, value);
}

// Every target is little-endian, so an element's bytes are the low bytes of a word.
uint64_t mr_load_bits(mr_element_type type, const void *data, int64_t index) {
  const mr_element_traits *traits = mr_traits(type);
  uint64_t bits = 0;
  memcpy(&bits, (const char *)data + index * traits->size, (size_t)traits->size);
  return type == MR_BOOL ? bits != 0 : bits & low_bits(traits->bits);
}

void mr_store_bits(mr_element_type type, void *data, int64_t index, uint64_t bits) {
  const mr_element_traits *traits = mr_traits(type);
  bits &= low_bits(traits->bits);
  memcpy((char *)data + index * traits->size, &bits, (size_t)traits->size);
}

int64_t mr_load_integer(mr_element_type type, const void *data, int64_t index) {
  uint64_t bits = mr_load_bits(type, data, index);
  if (!mr_is_signed(type)) return (int64_t)bits;
  uint64_t sign_bit = (uint64_t)1 << (mr_traits(type)->bits - 1);
  return (int64_t)((bits ^ sign_bit) - sign_bit);
}

double mr_load_real(mr_element_type type, const void *data, int64_t index) {
  if (mr_is_float(type)) return mr_float_decode(type, mr_load_bits(type, data, index));
  if (mr_is_signed(type)) return (double)mr_load_integer(type, data, index);
  return (double)mr_load_bits(type, data, index);
}
