#include "ir/attribute.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"

static const mr_attribute *keep(mr_arena *arena, mr_attribute attribute) {
  return mr_arena_copy(arena, &attribute, sizeof attribute);
}

const mr_attribute *mr_unit_attribute(void) {
  static const mr_attribute unit = {.kind = MR_ATTRIBUTE_UNIT};
  return &unit;
}

const mr_attribute *mr_bool_attribute(bool value) {
  static const mr_type bool_type = {.kind = MR_TYPE_SCALAR, .element = MR_BOOL};
  static const mr_attribute values[] = {
      {.kind = MR_ATTRIBUTE_INTEGER, .type = &bool_type, .integer = 0},
      {.kind = MR_ATTRIBUTE_INTEGER, .type = &bool_type, .integer = 1},
  };
  return &values[value];
}

const mr_attribute *mr_integer_attribute(mr_arena *arena, mr_element_type type, int64_t value) {
  const mr_type *scalar = mr_scalar_type(arena, type);
  return keep(arena, (mr_attribute){MR_ATTRIBUTE_INTEGER, .type = scalar, .integer = value});
}

const mr_attribute *mr_float_attribute(mr_arena *arena, mr_element_type type, double value) {
  const mr_type *scalar = mr_scalar_type(arena, type);
  return keep(arena, (mr_attribute){MR_ATTRIBUTE_FLOAT, .type = scalar, .real = value});
}

static mr_attribute with_text(mr_arena *arena, mr_attribute_kind kind, const char *text,
                              size_t size) {
  return (mr_attribute){kind, .text = mr_arena_copy_text(arena, text, size), .size = size};
}

const mr_attribute *mr_string_attribute(mr_arena *arena, const char *text) {
  return mr_bytes_attribute(arena, text, strlen(text));
}

const mr_attribute *mr_bytes_attribute(mr_arena *arena, const void *data, size_t size) {
  return keep(arena, with_text(arena, MR_ATTRIBUTE_STRING, data, size));
}

const mr_attribute *mr_symbol_attribute(mr_arena *arena, const char *text) {
  return keep(arena, with_text(arena, MR_ATTRIBUTE_SYMBOL, text, strlen(text)));
}

const mr_attribute *mr_opaque_attribute(mr_arena *arena, const char *text) {
  return keep(arena, with_text(arena, MR_ATTRIBUTE_OPAQUE, text, strlen(text)));
}

const mr_attribute *mr_enum_attribute(mr_arena *arena, const char *name, const char *text) {
  mr_attribute attribute = with_text(arena, MR_ATTRIBUTE_ENUM, text, strlen(text));
  attribute.name = name;
  return keep(arena, attribute);
}

const mr_attribute *mr_type_attribute(mr_arena *arena, const mr_type *type) {
  return keep(arena, (mr_attribute){MR_ATTRIBUTE_TYPE, .type = type});
}

const mr_attribute *mr_integers_attribute(mr_arena *arena, mr_integers values) {
  static const mr_type i64_type = {.kind = MR_TYPE_SCALAR, .element = MR_I64};
  values.items = mr_arena_copy(arena, values.items, (size_t)values.count * sizeof(int64_t));
  return keep(arena, (mr_attribute){MR_ATTRIBUTE_INTEGERS, .type = &i64_type, .integers = values});
}

const mr_attribute *mr_array_attribute(mr_arena *arena, int count,
                                       const mr_attribute *const *items) {
  mr_field *fields = MR_NEW_ARRAY(arena, mr_field, count);
  for (int i = 0; i < count; i++) fields[i].value = items[i];
  return keep(arena, (mr_attribute){MR_ATTRIBUTE_ARRAY, .fields = fields, .count = count});
}

static int compare_fields(const void *a, const void *b) {
  return strcmp(((const mr_field *)a)->name, ((const mr_field *)b)->name);
}

// Sorts `fields` and keeps them. Without a `name` the result is a dictionary.
static const mr_attribute *take_fields(mr_arena *arena, const char *name, int count,
                                       mr_field *fields) {
  qsort(fields, (size_t)count, sizeof *fields, compare_fields);
  mr_attribute_kind kind = name ? MR_ATTRIBUTE_STRUCT : MR_ATTRIBUTE_DICTIONARY;
  return keep(arena, (mr_attribute){kind, .name = name, .fields = fields, .count = count});
}

const mr_attribute *mr_struct_attribute(mr_arena *arena, const char *name, int count,
                                        const mr_field *fields) {
  mr_field *copy = mr_arena_copy(arena, fields, (size_t)count * sizeof *fields);
  return take_fields(arena, name, count, copy);
}

const mr_attribute *mr_dictionary_attribute(mr_arena *arena, int count, const mr_field *fields) {
  return mr_struct_attribute(arena, NULL, count, fields);
}

const mr_attribute *mr_dense_attribute(mr_arena *arena, const mr_type *type, const void *data) {
  size_t size = (size_t)mr_type_byte_size(type);
  size_t element_size = mr_element_type_size(type->element);
  if (size && memcmp(data, (const char *)data + element_size, size - element_size) == 0) {
    return mr_splat_attribute(arena, type, data);
  }
  return keep(arena, (mr_attribute){MR_ATTRIBUTE_DENSE, .type = type, .data = data, .size = size});
}

const mr_attribute *mr_splat_attribute(mr_arena *arena, const mr_type *type, const void *element) {
  bool is_empty = mr_integers_contain(type->shape, 0);
  size_t size = is_empty ? 0 : mr_element_type_size(type->element);
  return keep(arena, (mr_attribute){MR_ATTRIBUTE_DENSE, .is_splat = !is_empty, .type = type,
                                    .data = element, .size = size});
}

const void *mr_dense_element(const mr_attribute *dense, int64_t index) {
  if (dense->is_splat) return dense->data;
  return (const char *)dense->data + index * mr_traits(dense->type->element)->size;
}

void mr_dense_expand(const mr_attribute *dense, void *out_data) {
  size_t total = (size_t)mr_type_byte_size(dense->type);
  for (size_t offset = 0; offset < total; offset += dense->size) {
    memcpy((char *)out_data + offset, dense->data, dense->size);
  }
}

const mr_attribute *mr_attribute_with(mr_arena *arena, const mr_attribute *owner, const char *name,
                                      const mr_attribute *value) {
  int old_count = owner ? owner->count : 0;
  mr_field *fields = MR_NEW_ARRAY(arena, mr_field, old_count + 1);
  int count = 0;
  for (int i = 0; i < old_count; i++) {
    if (strcmp(owner->fields[i].name, name) != 0) fields[count++] = owner->fields[i];
  }
  if (value) fields[count++] = (mr_field){name, value};
  return take_fields(arena, owner ? owner->name : NULL, count, fields);
}

const mr_attribute *mr_get(const mr_attribute *owner, const char *name) {
  if (!owner || owner->kind == MR_ATTRIBUTE_ARRAY) return NULL;
  for (int i = 0; i < owner->count; i++) {
    if (strcmp(owner->fields[i].name, name) == 0) return owner->fields[i].value;
  }
  return NULL;
}

static const mr_attribute *get_kind(const mr_attribute *owner, const char *name,
                                    mr_attribute_kind kind) {
  const mr_attribute *field = mr_get(owner, name);
  return field && field->kind == kind ? field : NULL;
}

int64_t mr_get_integer(const mr_attribute *owner, const char *name, int64_t fallback) {
  const mr_attribute *field = get_kind(owner, name, MR_ATTRIBUTE_INTEGER);
  return field ? field->integer : fallback;
}

double mr_get_real(const mr_attribute *owner, const char *name, double fallback) {
  const mr_attribute *field = get_kind(owner, name, MR_ATTRIBUTE_FLOAT);
  return field ? field->real : fallback;
}

mr_integers mr_get_integers(const mr_attribute *owner, const char *name) {
  const mr_attribute *field = get_kind(owner, name, MR_ATTRIBUTE_INTEGERS);
  return field ? field->integers : MR_NO_INTEGERS;
}

const char *mr_get_text(const mr_attribute *owner, const char *name, const char *fallback) {
  const mr_attribute *field = mr_get(owner, name);
  return field && field->kind != MR_ATTRIBUTE_DENSE && field->text ? field->text : fallback;
}

bool mr_get_text_is(const mr_attribute *owner, const char *name, const char *expected) {
  const char *text = mr_get_text(owner, name, NULL);
  return text && strcmp(text, expected) == 0;
}

int64_t mr_get_dense_integer(const mr_attribute *owner, const char *name, int64_t index) {
  const mr_attribute *dense = get_kind(owner, name, MR_ATTRIBUTE_DENSE);
  return dense ? mr_load_integer(dense->type->element, mr_dense_element(dense, index), 0) : 0;
}

static const char *clone_name(mr_arena *arena, const char *name) {
  return name ? mr_arena_copy_text(arena, name, strlen(name)) : NULL;
}

const mr_attribute *mr_attribute_clone(mr_arena *arena, const mr_attribute *attribute) {
  if (!attribute) return NULL;
  mr_attribute copy = *attribute;
  copy.type = mr_type_clone(arena, copy.type);
  copy.name = clone_name(arena, copy.name);
  if (copy.text) copy.text = mr_arena_copy_text(arena, copy.text, copy.size);
  if (copy.integers.count) {
    size_t size = (size_t)copy.integers.count * sizeof(int64_t);
    copy.integers.items = mr_arena_copy(arena, copy.integers.items, size);
  }
  mr_field *fields = copy.count ? MR_NEW_ARRAY(arena, mr_field, copy.count) : NULL;
  for (int i = 0; i < copy.count; i++) {
    fields[i].name = clone_name(arena, attribute->fields[i].name);
    fields[i].value = mr_attribute_clone(arena, attribute->fields[i].value);
  }
  copy.fields = fields;
  return keep(arena, copy);
}

static bool names_equal(const char *a, const char *b) {
  return a && b ? strcmp(a, b) == 0 : a == b;
}

static bool is_empty_dictionary(const mr_attribute *attribute) {
  return !attribute || (attribute->kind == MR_ATTRIBUTE_DICTIONARY && attribute->count == 0);
}

bool mr_attribute_equal(const mr_attribute *a, const mr_attribute *b) {
  if (a == b) return true;
  if (!a || !b) return is_empty_dictionary(a) && is_empty_dictionary(b);
  if (a->kind != b->kind || a->integer != b->integer || a->count != b->count) return false;
  if (mr_float_encode(MR_F64, a->real) != mr_float_encode(MR_F64, b->real)) return false;
  if (a->size != b->size || (a->size && memcmp(a->data, b->data, a->size) != 0)) return false;
  if (!mr_type_equal(a->type, b->type) || !names_equal(a->name, b->name)) return false;
  for (int i = 0; i < a->count; i++) {
    if (!names_equal(a->fields[i].name, b->fields[i].name)) return false;
    if (!mr_attribute_equal(a->fields[i].value, b->fields[i].value)) return false;
  }
  return mr_integers_equal(a->integers, b->integers);
}

uint64_t mr_attribute_hash(const mr_attribute *attribute) {
  enum { HASHED_BYTES = 256 };  // Enough to tell weights apart without reading them all.
  if (is_empty_dictionary(attribute)) return 0;
  uint64_t hash = mr_hash_combine(attribute->kind, mr_type_hash(attribute->type));
  hash = mr_hash_combine(hash, (uint64_t)attribute->integer);
  hash = mr_hash_combine(hash, mr_float_encode(MR_F64, attribute->real));
  if (attribute->size) {
    size_t size = attribute->size < HASHED_BYTES ? attribute->size : HASHED_BYTES;
    hash = mr_hash_combine(hash, mr_hash_bytes(attribute->data, size));
  }
  for (int i = 0; i < attribute->integers.count; i++) {
    hash = mr_hash_combine(hash, (uint64_t)attribute->integers.items[i]);
  }
  for (int i = 0; i < attribute->count; i++) {
    const mr_field *field = &attribute->fields[i];
    if (field->name) hash = mr_hash_combine(hash, mr_hash_bytes(field->name, strlen(field->name)));
    hash = mr_hash_combine(hash, mr_attribute_hash(field->value));
  }
  return hash;
}
