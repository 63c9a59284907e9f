#include "compiler/check/judge.h"

#include <inttypes.h>
#include <math.h>

static int part_count(const mr_attribute *dense) {
  return mr_is_complex(dense->type->element) ? 2 : 1;
}

static uint64_t part_bits(const mr_attribute *dense, int64_t index, int part) {
  return mr_load_bits(mr_real_type(dense->type->element), mr_dense_element(dense, index), part);
}

static double part_value(const mr_attribute *dense, int64_t index, int part) {
  return mr_load_real(mr_real_type(dense->type->element), mr_dense_element(dense, index), part);
}

// UINT64_MAX between different values of which one is not a finite float.
static uint64_t ulp_distance(mr_element_type type, uint64_t a, uint64_t b) {
  if (a == b) return 0;
  if (!mr_is_float(type)) return UINT64_MAX;
  double x = mr_float_decode(type, a);
  double y = mr_float_decode(type, b);
  if (isnan(x) && isnan(y)) return 0;
  if (!isfinite(x) || !isfinite(y)) return UINT64_MAX;
  a = mr_float_encode(type, fabs(x));
  b = mr_float_encode(type, fabs(y));
  if (!signbit(x) != !signbit(y)) return a + b;
  return a > b ? a - b : b - a;
}

static void write_element(mr_writer *writer, const mr_attribute *dense, int64_t index) {
  mr_element_type type = dense->type->element;
  int digits = mr_real_type(type) == MR_F64 ? 17 : 9;
  if (mr_is_signed(type)) {
    mr_write_format(writer, "%" PRId64, mr_load_integer(type, mr_dense_element(dense, index), 0));
  } else if (!mr_is_float(mr_real_type(type))) {
    mr_write_format(writer, "%" PRIu64, part_bits(dense, index, 0));
  } else {
    mr_write_format(writer, "%.*g", digits, part_value(dense, index, 0));
  }
  if (mr_is_complex(type)) mr_write_format(writer, "%+.*gi", digits, part_value(dense, index, 1));
}

static const char *describe(mr_arena *arena, const mr_attribute *actual,
                            const mr_attribute *expected, int64_t index, uint64_t distance) {
  mr_writer writer = {.arena = arena};
  mr_write_format(&writer, "expected element %" PRId64 " of %s to be ", index,
                  mr_type_text(arena, expected->type));
  write_element(&writer, expected, index);
  mr_write_text(&writer, ", but found ");
  write_element(&writer, actual, index);
  if (distance != UINT64_MAX) mr_write_format(&writer, " (%" PRIu64 " ULP away)", distance);
  return mr_writer_text(&writer);
}

const char *mr_find_mismatch(mr_arena *arena, const mr_attribute *actual,
                             const mr_attribute *expected, mr_tolerance tolerance) {
  if (actual->type->element != expected->type->element ||
      !mr_integers_equal(actual->type->shape, expected->type->shape)) {
    return mr_arena_format(arena, "expected %s, but found %s", mr_type_text(arena, expected->type),
                           mr_type_text(arena, actual->type));
  }
  mr_element_type type = mr_real_type(expected->type->element);
  int64_t count = actual->is_splat && expected->is_splat ? 1 : mr_type_element_count(actual->type);
  uint64_t greatest = 0;
  for (int64_t i = 0; expected->size && i < count; i++) {
    for (int part = 0; part < part_count(expected); part++) {
      uint64_t distance =
          ulp_distance(type, part_bits(actual, i, part), part_bits(expected, i, part));
      if (distance > greatest) greatest = distance;
      if (distance <= tolerance.most_ulps) continue;
      double difference = fabs(part_value(actual, i, part) - part_value(expected, i, part));
      if (distance != UINT64_MAX && difference <= tolerance.absolute) continue;
      return describe(arena, actual, expected, i, distance);
    }
  }
  if (greatest >= tolerance.least_ulps) return NULL;
  return mr_arena_format(arena,
                         "expected a distance of at least %" PRIu64 " ULP, but found %" PRIu64,
                         tolerance.least_ulps, greatest);
}

double mr_ulp_of_largest(const mr_attribute *dense) {
  mr_element_type type = mr_real_type(dense->type->element);
  if (!mr_is_float(type)) return 0;
  double largest = ldexp(1, 1 - mr_traits(type)->exponent_bias);
  int64_t count = dense->is_splat ? 1 : mr_type_element_count(dense->type);
  for (int64_t i = 0; i < count; i++) {
    double imaginary = part_count(dense) == 2 ? part_value(dense, i, 1) : 0;
    double magnitude = hypot(part_value(dense, i, 0), imaginary);
    if (isfinite(magnitude)) largest = fmax(largest, magnitude);
  }
  return ldexp(1, ilogb(largest) - mr_traits(type)->mantissa_bits);
}
