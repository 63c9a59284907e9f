#include "results.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "inputs.h"

enum { LARGEST_SHOWN_WHOLE = 1000, EDGE_ITEMS = 3 };

static mr_array_type type_of(const mr_host_tensor *tensor) {
  return (mr_array_type){tensor->type, tensor->rank, tensor->dimensions};
}

static size_t element_count(mr_array_type type) {
  return mr_array_type_size(type) / mr_element_type_size(type.element);
}

// With the fewest digits that read back as the same number.
static void print_real(FILE *stream, mr_element_type element, double value, bool with_sign) {
  char text[40];
  for (int digits = 6; digits <= 17; digits++) {
    snprintf(text, sizeof text, with_sign ? "%+.*g" : "%.*g", digits, isnan(value) ? NAN : value);
    double stored = 0;
    mr_element_set_real(element, &stored, 0, strtod(text, NULL));
    if (isnan(value) || mr_element_get_real(element, &stored, 0) == value) break;
  }
  fputs(text, stream);
}

static void print_element(FILE *stream, mr_element_type element, const void *data, size_t index) {
  if (mr_element_type_is_complex(element)) {
    print_real(stream, element, mr_element_get_real(element, data, 2 * index), false);
    print_real(stream, element, mr_element_get_real(element, data, 2 * index + 1), true);
    fputc('j', stream);
  } else if (mr_element_type_is_inexact(element)) {
    print_real(stream, element, mr_element_get_real(element, data, index), false);
  } else if (element == MR_BOOL) {
    fputs(mr_element_get_integer(element, data, index) ? "true" : "false", stream);
  } else if (element == MR_U64) {
    fprintf(stream, "%" PRIu64, (uint64_t)mr_element_get_integer(element, data, index));
  } else {
    fprintf(stream, "%" PRId64, mr_element_get_integer(element, data, index));
  }
}

// `block` counts the parts of the tensor that have as many axes as this one.
static void print_block(const mr_host_tensor *tensor, int axis, size_t block, bool abridges) {
  if (axis == tensor->rank) {
    print_element(stdout, tensor->type, tensor->data, block);
    return;
  }
  size_t length = (size_t)tensor->dimensions[axis];
  putchar('[');
  for (size_t i = 0; i < length; i++) {
    if (i && axis + 1 == tensor->rank) fputs(", ", stdout);
    if (i && axis + 1 < tensor->rank) printf(",\n%*s", axis + 1, "");
    if (abridges && i == EDGE_ITEMS && length > 2 * EDGE_ITEMS) {
      fputs("...", stdout);
      i = length - EDGE_ITEMS - 1;
    } else {
      print_block(tensor, axis + 1, block * length + i, abridges);
    }
  }
  putchar(']');
}

void print_result(const mr_host_tensor *result) {
  size_t count = element_count(type_of(result));
  printf("%s: %s =%c", result->name, TYPE_TEXT(type_of(result)),
         result->rank > 1 && count ? '\n' : ' ');
  if (count) print_block(result, 0, 0, count > LARGEST_SHOWN_WHOLE);
  puts(count ? "" : "[]");
}

static double default_tolerance(mr_element_type element) {
  if (element == MR_F64 || element == MR_C128) return 1e-6;
  if (element == MR_F32 || element == MR_C64) return 1e-3;
  return mr_element_type_epsilon(element) * (mr_element_type_size(element) == 2 ? 4 : 1);
}

typedef struct difference {
  size_t count;
  size_t worst_index;
  double worst_error;
  double allowed_error;
} difference;

// A NaN or an infinity matches only its like.
static double distance(mr_element_type element, const void *actual, const void *expected,
                       size_t index) {
  if (!mr_element_type_is_inexact(element)) {
    return mr_element_get_integer(element, actual, index) !=
           mr_element_get_integer(element, expected, index);
  }
  size_t parts = mr_element_type_is_complex(element) ? 2 : 1;
  double error = 0;
  for (size_t i = index * parts; i < (index + 1) * parts; i++) {
    double a = mr_element_get_real(element, actual, i);
    double b = mr_element_get_real(element, expected, i);
    if (a == b || (isnan(a) && isnan(b))) continue;
    error = fmax(error, isfinite(a) && isfinite(b) ? fabs(a - b) : INFINITY);
  }
  return error;
}

static difference measure(mr_array_type type, const void *actual, const void *expected,
                          double tolerance) {
  size_t count = element_count(type);
  size_t real_count = count * (mr_element_type_is_complex(type.element) ? 2 : 1);
  double magnitude = 0;
  for (size_t i = 0; mr_element_type_is_inexact(type.element) && i < real_count; i++) {
    double value = fabs(mr_element_get_real(type.element, expected, i));
    if (isfinite(value) && value > magnitude) magnitude = value;
  }
  difference found = {.allowed_error = tolerance * magnitude};
  for (size_t i = 0; i < count; i++) {
    double error = distance(type.element, actual, expected, i);
    found.count += error > found.allowed_error;
    if (error <= found.worst_error) continue;
    found.worst_error = error;
    found.worst_index = i;
  }
  return found;
}

static void print_index(FILE *stream, mr_array_type type, size_t index) {
  size_t stride = element_count(type);
  fputc('[', stream);
  for (int axis = 0; axis < type.rank; axis++) {
    stride /= (size_t)type.dimensions[axis];
    fprintf(stream, "%s%zu", axis ? "," : "", index / stride);
    index %= stride;
  }
  fputc(']', stream);
}

static bool matches(const mr_host_tensor *result, const mr_host_tensor *expected,
                    double tolerance) {
  mr_array_type type = type_of(result);
  mr_array_type expected_type = tensor_type(expected, result->type);
  if (!mr_array_type_equal(type, expected_type)) {
    fprintf(stderr, "%s: expected %s, got %s\n", result->name, TYPE_TEXT(expected_type),
            TYPE_TEXT(type));
    return false;
  }
  difference found = measure(type, result->data, expected->data,
                             tolerance ? tolerance : default_tolerance(type.element));
  if (found.count == 0) return true;
  fprintf(stderr, "%s: %zu of %zu elements differ by more than %.3g; at ", result->name,
          found.count, element_count(type), found.allowed_error);
  print_index(stderr, type, found.worst_index);
  fputs(" expected ", stderr);
  print_element(stderr, type.element, expected->data, found.worst_index);
  fputs(", got ", stderr);
  print_element(stderr, type.element, result->data, found.worst_index);
  fputc('\n', stderr);
  return false;
}

mr_status compare_results(const mr_host_tensor *results, size_t count,
                          const mr_tensor_file *expected, const char *path, double tolerance) {
  size_t expected_count = 0;
  const mr_host_tensor **tensors = positional_tensors(expected, &expected_count);
  size_t failures = 0;
  for (size_t i = 0; count == expected_count && i < count; i++) {
    failures += !matches(&results[i], tensors[i], tolerance);
  }
  free((void *)tensors);
  if (count != expected_count) {
    return FAILURE("%s: it has %zu arrays called arr_N, but the program has %zu results", path,
                   expected_count, count);
  }
  return failures ? FAILURE("%s: %zu of %zu results differ", path, failures, count) : MR_OK;
}
