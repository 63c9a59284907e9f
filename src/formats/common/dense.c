#include "formats/common/dense.h"

bool mr_type_can_be_dense(const mr_type *type) {
  return type->kind == MR_TYPE_TENSOR && type->element != MR_TOKEN && mr_type_is_static(type);
}

static const mr_attribute *unpack_bits(mr_arena *arena, const mr_type *type, const uint8_t *raw) {
  int64_t count = mr_type_element_count(type);
  uint8_t *values = MR_NEW_ARRAY(arena, uint8_t, count);
  for (int64_t i = 0; i < count; i++) values[i] = raw[i / 8] >> (i % 8) & 1;
  return mr_dense_attribute(arena, type, values);
}

const mr_attribute *mr_dense_from_raw(mr_arena *arena, const mr_type *type, void *raw,
                                      size_t size) {
  const mr_element_traits *traits = mr_traits(type->element);
  int64_t count = mr_type_element_count(type);
  if (type->element == MR_BOOL && count > 1 && (int64_t)size == mr_divide_up(count, 8)) {
    return unpack_bits(arena, type, raw);
  }
  bool is_whole = (int64_t)size == mr_type_byte_size(type);
  if (!is_whole && size != (size_t)traits->size) return NULL;
  if (traits->bits < 8) {
    for (size_t i = 0; i < size; i++) ((uint8_t *)raw)[i] &= (1U << traits->bits) - 1;
  }
  return is_whole ? mr_dense_attribute(arena, type, raw) : mr_splat_attribute(arena, type, raw);
}

const mr_attribute *mr_dense_from_integers(mr_arena *arena, mr_element_type element,
                                           mr_integers shape, const int64_t *values) {
  int64_t count = mr_integers_product(shape);
  void *data = mr_arena_allocate(arena, (size_t)count, mr_element_type_size(element));
  for (int64_t i = 0; i < count; i++) mr_store_bits(element, data, i, (uint64_t)values[i]);
  return mr_dense_attribute(arena, mr_tensor_type(arena, element, shape), data);
}
