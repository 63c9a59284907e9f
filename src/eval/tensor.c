#include "eval/tensor.h"

#include <math.h>
#include <string.h>

mr_tensor mr_tensor_view(const mr_type *type, const void *data) {
  return (mr_tensor){type, (char *)data, mr_type_element_count(type),
                     mr_element_type_size(type->element)};
}

mr_tensor mr_tensor_create(mr_arena *arena, const mr_type *type) {
  mr_tensor tensor = mr_tensor_view(type, NULL);
  tensor.data = mr_arena_allocate(arena, (size_t)tensor.count, tensor.element_size);
  if (type->member_count) tensor.members = MR_NEW_ARRAY(arena, mr_tensor, type->member_count);
  for (int i = 0; i < type->member_count; i++) {
    tensor.members[i] = mr_tensor_create(arena, type->members[i]);
  }
  return tensor;
}

void mr_tensor_copy(const mr_tensor *target, const mr_tensor *source) {
  size_t size = (size_t)target->count * target->element_size;
  if (size) memmove(target->data, source->data, size);
  for (int i = 0; i < target->type->member_count; i++) {
    mr_tensor_copy(&target->members[i], &source->members[i]);
  }
}

static double load_float(mr_element_type type, const char *data, int64_t index) {
  if (type != MR_F32) return mr_load_real(type, data, index);
  float value = 0;
  memcpy(&value, data + index * sizeof value, sizeof value);
  return value;
}

static void store_float(mr_element_type type, char *data, int64_t index, double value) {
  if (type == MR_F32) {
    memcpy(data + index * sizeof(float), &(float){(float)value}, sizeof(float));
  } else {
    mr_store_bits(type, data, index, mr_float_encode(type, value));
  }
}

mr_number mr_tensor_get(const mr_tensor *tensor, int64_t index) {
  mr_element_type type = tensor->type->element;
  switch (mr_traits(type)->kind) {
    case MR_KIND_FLOAT:
      return (mr_number){.real = load_float(type, tensor->data, index)};
    case MR_KIND_COMPLEX:
      return (mr_number){.real = load_float(mr_real_type(type), tensor->data, 2 * index),
                         .imaginary = load_float(mr_real_type(type), tensor->data, 2 * index + 1)};
    default:
      return (mr_number){.integer = mr_load_integer(type, tensor->data, index)};
  }
}

void mr_tensor_set(const mr_tensor *tensor, int64_t index, mr_number value) {
  mr_element_type type = tensor->type->element;
  switch (mr_traits(type)->kind) {
    case MR_KIND_FLOAT:
      store_float(type, tensor->data, index, value.real);
      break;
    case MR_KIND_COMPLEX:
      store_float(mr_real_type(type), tensor->data, 2 * index, value.real);
      store_float(mr_real_type(type), tensor->data, 2 * index + 1, value.imaginary);
      break;
    case MR_KIND_BOOL:
      tensor->data[index] = (char)(value.integer != 0);
      break;
    default:
      mr_store_bits(type, tensor->data, index, (uint64_t)value.integer);
  }
}

mr_wide mr_tensor_get_wide(const mr_tensor *tensor, int64_t index) {
  mr_number value = mr_tensor_get(tensor, index);
  return __builtin_complex((long double)value.real, (long double)value.imaginary);
}

void mr_tensor_set_wide(const mr_tensor *tensor, int64_t index, mr_wide value) {
  mr_number number = {.real = (double)creall(value), .imaginary = (double)cimagl(value)};
  mr_tensor_set(tensor, index, number);
}

int64_t mr_tensor_get_index(const mr_tensor *tensor, int64_t index) {
  const int64_t limit = INT64_MAX / 2;
  int64_t value = mr_load_integer(tensor->type->element, tensor->data, index);
  if (value < 0 && !mr_is_signed(tensor->type->element)) return limit;
  return mr_max(-limit, mr_min(value, limit));
}

// For a narrower float it rounds to odd, so that the rounding that follows is the only one seen.
static double integer_to_real(int64_t value, mr_element_type from, mr_element_type to) {
  bool is_negative = mr_is_signed(from) && value < 0;
  uint64_t magnitude = is_negative ? -(uint64_t)value : (uint64_t)value;
  const uint64_t lost_bits = 0x7ff;
  if (mr_real_type(to) != MR_F64 && magnitude >> 53 && (magnitude & lost_bits)) {
    magnitude = (magnitude & ~lost_bits) | (lost_bits + 1);
  }
  return is_negative ? -(double)magnitude : (double)magnitude;
}

// Saturates, and takes NaN to zero.
static int64_t real_to_integer(double value, mr_element_type to) {
  if (isnan(value)) return 0;
  int value_bits = mr_traits(to)->bits - mr_is_signed(to);
  uint64_t greatest = UINT64_MAX >> (64 - value_bits);
  double limit = ldexp(1, value_bits);
  if (value >= limit) return (int64_t)greatest;
  if (!mr_is_signed(to)) return value > 0 ? (int64_t)(uint64_t)value : 0;
  return value <= -limit ? (int64_t)~greatest : (int64_t)value;
}

mr_number mr_number_convert(mr_number value, mr_element_type from, mr_element_type to) {
  bool from_float = mr_is_float(mr_real_type(from));
  bool to_float = mr_is_float(mr_real_type(to));
  if (from_float == to_float) return value;
  if (to_float) return (mr_number){.real = integer_to_real(value.integer, from, to)};
  return (mr_number){.integer = to == MR_BOOL ? value.real != 0 : real_to_integer(value.real, to)};
}

static double round_to(mr_element_type type, double value) {
  return mr_float_decode(type, mr_float_encode(type, value));
}

// Which of a quantized type's scales and zero points applies to an element.
static int64_t parameter_index(const mr_type *type, int64_t index) {
  int axis = type->quantization->dimension;
  if (axis < 0) return 0;
  for (int i = type->shape.count - 1; i > axis; i--) index /= type->shape.items[i];
  return index % type->shape.items[axis];
}

static double dequantize(const mr_type *type, int64_t index, int64_t stored) {
  const mr_quantization *quantization = type->quantization;
  mr_element_type real = quantization->expressed;
  int64_t parameter = parameter_index(type, index);
  double steps = round_to(real, (double)stored - (double)quantization->zero_points[parameter]);
  return round_to(real, steps * round_to(real, quantization->scales[parameter]));
}

static int64_t quantize(const mr_type *type, int64_t index, double value) {
  const mr_quantization *quantization = type->quantization;
  mr_element_type real = quantization->expressed;
  int64_t parameter = parameter_index(type, index);
  double scale = round_to(real, quantization->scales[parameter]);
  double zero_point = round_to(real, (double)quantization->zero_points[parameter]);
  double steps = round_to(real, round_to(real, value) / scale);
  int64_t stored = real_to_integer(nearbyint(round_to(real, steps + zero_point)), MR_I64);
  return mr_max(quantization->storage_min, mr_min(stored, quantization->storage_max));
}

static bool is_stored_alike(const mr_type *a, const mr_type *b) {
  if (a->element != b->element) return false;
  const mr_quantization *first = a->quantization;
  const mr_quantization *second = b->quantization;
  if (!first || !second) return first == second;
  return first->dimension < 0 && second->dimension < 0 && first->scales[0] == second->scales[0] &&
         first->zero_points[0] == second->zero_points[0] &&
         first->storage_min == second->storage_min && first->storage_max == second->storage_max;
}

void mr_tensor_move(const mr_tensor *target, int64_t target_index, const mr_tensor *source,
                    int64_t source_index) {
  if (is_stored_alike(target->type, source->type)) {
    size_t size = target->element_size;
    memmove(target->data + target_index * size, source->data + source_index * size, size);
    return;
  }
  mr_number value = mr_tensor_get(source, source_index);
  mr_element_type from = source->type->element;
  if (source->type->quantization) {
    value = (mr_number){.real = dequantize(source->type, source_index, value.integer)};
    from = source->type->quantization->expressed;
  }
  if (target->type->quantization) {
    value = mr_number_convert(value, from, target->type->quantization->expressed);
    value.integer = quantize(target->type, target_index, value.real);
  } else {
    value = mr_number_convert(value, from, target->type->element);
  }
  mr_tensor_set(target, target_index, value);
}

int64_t mr_flat_index(mr_integers shape, const int64_t *index) {
  int64_t flat = 0;
  for (int i = 0; i < shape.count; i++) flat = flat * shape.items[i] + index[i];
  return flat;
}
