#include "meshrun/element.h"

#include <math.h>

#include "base/element_type.h"

bool mr_element_type_is_inexact(mr_element_type type) {
  return mr_is_float(type) || mr_is_complex(type);
}

bool mr_element_type_is_complex(mr_element_type type) {
  return mr_is_complex(type);
}

bool mr_element_type_is_signed_integer(mr_element_type type) {
  return mr_is_signed(type);
}

double mr_element_type_epsilon(mr_element_type type) {
  return ldexp(1, -mr_traits(mr_real_type(type))->mantissa_bits);
}

double mr_element_get_real(mr_element_type type, const void *data, size_t index) {
  return mr_load_real(mr_real_type(type), data, (int64_t)index);
}

void mr_element_set_real(mr_element_type type, void *data, size_t index, double value) {
  mr_element_type real = mr_real_type(type);
  mr_store_bits(real, data, (int64_t)index, mr_float_encode(real, value));
}

int64_t mr_element_get_integer(mr_element_type type, const void *data, size_t index) {
  return mr_load_integer(type, data, (int64_t)index);
}

void mr_element_set_integer(mr_element_type type, void *data, size_t index, int64_t value) {
  mr_store_bits(type, data, (int64_t)index, (uint64_t)value);
}
