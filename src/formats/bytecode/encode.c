#include "formats/bytecode/encode.h"

#include <stdlib.h>
#include <string.h>

#include "formats/bytecode/encoding.h"
#include "formats/common/dense.h"
#include "formats/common/structs.h"
#include "formats/text/parse.h"
#include "formats/text/print_attribute.h"

static uint64_t encode_attribute(mr_encoder *encoder, const mr_attribute *attribute);

void mr_encoder_require(mr_encoder *encoder, int since, const char *what) {
  if (encoder->target < since && !encoder->lacking) encoder->lacking = what;
}

static mr_writer start(const mr_encoder *encoder, int code) {
  mr_writer out = {.arena = encoder->tables.arena};
  mr_put_unsigned(&out, (uint64_t)code);
  return out;
}

static uint64_t add_attribute(mr_encoder *encoder, const char *dialect, const mr_writer *bytes) {
  return mr_add_entry(&encoder->tables, &encoder->tables.attributes, dialect, true, bytes);
}

static uint64_t add_type(mr_encoder *encoder, const mr_writer *bytes) {
  return mr_add_entry(&encoder->tables, &encoder->tables.types, "vhlo", true, bytes);
}

static void put_integers(mr_writer *out, mr_integers values) {
  mr_put_unsigned(out, (uint64_t)values.count);
  for (int i = 0; i < values.count; i++) mr_put_signed(out, values.items[i]);
}

static void put_double(mr_writer *out, double value) {
  mr_put_signed(out, (int64_t)mr_float_encode(MR_F64, value));
}

static bool starts_with(const char *text, const char *prefix) {
  return strncmp(text, prefix, strlen(prefix)) == 0;
}

static uint64_t encode_element(mr_encoder *encoder, mr_element_type element, const char *spelling) {
  if (mr_is_complex(element)) {
    mr_writer out = start(encoder, MR_VHLO_COMPLEX_TYPE);
    mr_put_unsigned(&out, encode_element(encoder, mr_real_type(element), NULL));
    return add_type(encoder, &out);
  }
  const char *name = spelling ? spelling : mr_element_type_name(element);
  for (const mr_vhlo_scalar *row = mr_vhlo_scalars; row->element; row++) {
    if (strcmp(row->spelling ? row->spelling : mr_element_type_name(row->element), name) != 0)
      continue;
    mr_encoder_require(encoder, row->since, name);
    mr_writer out = start(encoder, row->code);
    return add_type(encoder, &out);
  }
  mr_encoder_require(encoder, MR_VHLO_NEVER, name);
  return 0;
}

static uint64_t encode_scalar_type(mr_encoder *encoder, const mr_type *type) {
  const mr_quantization *quantization = type->quantization;
  if (!quantization) return encode_element(encoder, type->element, type->spelling);
  bool has_axis = quantization->dimension >= 0;
  mr_writer out = start(encoder, has_axis ? MR_VHLO_AXIS_QUANTIZED_TYPE : MR_VHLO_QUANTIZED_TYPE);
  mr_put_unsigned(&out, mr_is_signed(type->element));
  mr_element_type signless = mr_element_type_of(MR_KIND_SIGNED, mr_traits(type->element)->bits);
  mr_put_unsigned(&out, encode_element(encoder, signless, NULL));
  mr_put_unsigned(&out, encode_element(encoder, quantization->expressed, NULL));
  if (has_axis) {
    mr_encoder_require(encoder, MR_VHLO(0, 18), "quantization along an axis");
    mr_put_unsigned(&out, (uint64_t)quantization->dimension);
  } else {
    put_double(&out, quantization->scales[0]);
    mr_put_signed(&out, quantization->zero_points[0]);
  }
  mr_put_signed(&out, quantization->storage_min);
  mr_put_signed(&out, quantization->storage_max);
  if (has_axis) {
    mr_put_unsigned(&out, (uint64_t)quantization->count);
    for (int i = 0; i < quantization->count; i++) put_double(&out, quantization->scales[i]);
    put_integers(&out, (mr_integers){quantization->zero_points, quantization->count});
  }
  return add_type(encoder, &out);
}

static uint64_t encode_bounds(mr_encoder *encoder, const char *text) {
  if (!starts_with(text, "#stablehlo.bounds<")) mr_encoder_require(encoder, MR_VHLO_NEVER, text);
  MR_LIST(int64_t) bounds = {0};
  for (const char *next = text; (next = strpbrk(next, "<,"));) {
    next += strspn(next, "<, ");
    MR_PUSH(encoder->tables.arena, &bounds, *next == '?' ? MR_DYNAMIC : strtoll(next, NULL, 10));
  }
  mr_writer out = start(encoder, MR_VHLO_BOUNDS);
  put_integers(&out, (mr_integers){bounds.items, bounds.count});
  return add_attribute(encoder, "vhlo", &out);
}

static void put_members(mr_encoder *encoder, mr_writer *out, const mr_type *type, int begin,
                        int end) {
  mr_put_unsigned(out, (uint64_t)(end - begin));
  for (int i = begin; i < end; i++)
    mr_put_unsigned(out, mr_encode_vhlo_type(encoder, type->members[i]));
}

static uint64_t encode_shaped(mr_encoder *encoder, int code, const mr_type *type) {
  mr_writer out = start(encoder, code);
  if (code == MR_VHLO_ENCODED_TENSOR_TYPE)
    mr_put_unsigned(&out, encode_bounds(encoder, type->encoding));
  put_integers(&out, type->shape);
  mr_put_unsigned(&out, encode_scalar_type(encoder, type));
  return add_type(encoder, &out);
}

static uint64_t encode_members(mr_encoder *encoder, int code, const mr_type *type) {
  mr_writer out = start(encoder, code);
  if (code == MR_VHLO_FUNCTION_TYPE) put_members(encoder, &out, type, 0, type->argument_count);
  put_members(encoder, &out, type, type->argument_count, type->member_count);
  return add_type(encoder, &out);
}

// The type spelled as `text` is, but with `model` for its name. NULL if there is none.
static const mr_type *respelled(mr_arena *arena, const char *text, const char *name,
                                const char *model) {
  if (!starts_with(text, name) || text[strlen(name)] != '<') return NULL;
  const char *changed = mr_arena_format(arena, "%s%s", model, text + strlen(name));
  const mr_attribute *parsed = NULL;
  mr_status status = mr_parse_attribute_text(arena, (mr_bytes){changed, strlen(changed)}, &parsed);
  mr_status_destroy(status);
  return status || parsed->type->kind == MR_TYPE_OPAQUE ? NULL : parsed->type;
}

static uint64_t encode_opaque_type(mr_encoder *encoder, const char *text) {
  const mr_type *future = respelled(encoder->tables.arena, text, "!stablehlo.future", "tuple");
  const mr_type *buffer = respelled(encoder->tables.arena, text, "memref", "tensor");
  if (future || buffer) {
    mr_encoder_require(encoder, future ? MR_VHLO(1, 15) : MR_VHLO(1, 13), text);
    return future ? encode_members(encoder, MR_VHLO_FUTURE_TYPE, future)
                  : encode_shaped(encoder, MR_VHLO_BUFFER_TYPE, buffer);
  }
  mr_encoder_require(encoder, strcmp(text, "none") == 0 ? MR_VHLO(1, 6) : MR_VHLO_NEVER, text);
  mr_writer out = start(encoder, MR_VHLO_NONE_TYPE);
  return add_type(encoder, &out);
}

uint64_t mr_encode_vhlo_type(mr_encoder *encoder, const mr_type *type) {
  switch (type->kind) {
    case MR_TYPE_TENSOR:
      return encode_shaped(
          encoder, type->encoding ? MR_VHLO_ENCODED_TENSOR_TYPE : MR_VHLO_TENSOR_TYPE, type);
    case MR_TYPE_TUPLE:
      return encode_members(encoder, MR_VHLO_TUPLE_TYPE, type);
    case MR_TYPE_FUNCTION:
      return encode_members(encoder, MR_VHLO_FUNCTION_TYPE, type);
    case MR_TYPE_SCALAR:
      return encode_scalar_type(encoder, type);
    case MR_TYPE_OPAQUE:
      return encode_opaque_type(encoder, type->spelling);
    default: {
      mr_writer out = start(encoder, MR_VHLO_TOKEN_TYPE);
      return add_type(encoder, &out);
    }
  }
}

uint64_t mr_encode_plain_type(mr_encoder *encoder, const mr_type *type) {
  mr_writer text = {.arena = encoder->tables.arena};
  mr_type_print(&text, type);
  return mr_add_entry(&encoder->tables, &encoder->tables.types, "builtin", false, &text);
}

uint64_t mr_encode_plain_attribute(mr_encoder *encoder, const mr_attribute *attribute) {
  mr_writer text = {.arena = encoder->tables.arena};
  mr_print_attribute(&text, attribute);
  return mr_add_entry(&encoder->tables, &encoder->tables.attributes, "builtin", false, &text);
}

static uint64_t encode_string(mr_encoder *encoder, bool is_vhlo, const char *text, size_t size) {
  mr_writer out = start(encoder, is_vhlo ? MR_VHLO_STRING : MR_BUILTIN_STRING);
  mr_put_unsigned(&out, mr_add_string(&encoder->tables, (mr_bytes){text, size}));
  return add_attribute(encoder, is_vhlo ? "vhlo" : "builtin", &out);
}

static mr_writer number_bytes(mr_encoder *encoder, const mr_attribute *number) {
  mr_element_type element = number->type->element;
  bool is_float = number->kind == MR_ATTRIBUTE_FLOAT;
  if (element == MR_BOOL) {
    mr_writer out = start(encoder, MR_VHLO_BOOLEAN);
    mr_put_unsigned(&out, number->integer != 0);
    return out;
  }
  int width = mr_traits(element)->bits;
  uint64_t bits = is_float ? mr_float_encode(element, number->real) : (uint64_t)number->integer;
  bits &= UINT64_MAX >> (64 - width);
  mr_writer out = start(encoder, is_float ? MR_VHLO_FLOAT : MR_VHLO_INTEGER);
  mr_put_unsigned(&out, encode_scalar_type(encoder, number->type));
  if (width <= 8) {
    mr_put_byte(&out, (unsigned)bits);
  } else {
    mr_put_signed(&out, (int64_t)bits);
  }
  return out;
}

// Booleans are stored as bits, and a splat of them as a byte of equal bits.
static mr_bytes packed_data(mr_arena *arena, const mr_attribute *dense) {
  if (dense->type->element != MR_BOOL || !dense->size) return (mr_bytes){dense->data, dense->size};
  const uint8_t *values = dense->data;
  size_t size = (dense->size + 7) / 8;
  uint8_t *bits = MR_NEW_ARRAY(arena, uint8_t, size);
  for (size_t i = 0; i < dense->size; i++) bits[i / 8] |= (values[i] & 1) << (i % 8);
  if (dense->is_splat && bits[0]) bits[0] = 0xFF;
  return (mr_bytes){bits, size};
}

static mr_writer tensor_bytes(mr_encoder *encoder, const mr_attribute *tensor) {
  if (tensor->kind == MR_ATTRIBUTE_INTEGERS) {
    tensor = mr_dense_from_integers(encoder->tables.arena, tensor->type->element,
                                    MR_INTEGERS(tensor->integers.count), tensor->integers.items);
  }
  mr_bytes data = packed_data(encoder->tables.arena, tensor);
  mr_writer out = start(encoder, MR_VHLO_TENSOR);
  mr_put_unsigned(&out, mr_encode_vhlo_type(encoder, tensor->type));
  mr_put_unsigned(&out, data.size);
  if (data.size) mr_write(&out, data.data, data.size);
  return out;
}

static mr_writer list_bytes(mr_encoder *encoder, const mr_attribute *list) {
  bool has_names = list->kind == MR_ATTRIBUTE_DICTIONARY;
  mr_writer out = start(encoder, has_names ? MR_VHLO_DICTIONARY : MR_VHLO_ARRAY);
  mr_put_unsigned(&out, (uint64_t)list->count);
  for (int i = 0; i < list->count; i++) {
    const char *name = list->fields[i].name;
    if (has_names) mr_put_unsigned(&out, encode_string(encoder, true, name, strlen(name)));
    mr_put_unsigned(&out, encode_attribute(encoder, list->fields[i].value));
  }
  return out;
}

static mr_writer lacking_bytes(mr_encoder *encoder, const mr_attribute *attribute) {
  mr_writer text = {.arena = encoder->tables.arena};
  mr_print_attribute(&text, attribute);
  mr_encoder_require(encoder, MR_VHLO_NEVER, text.data);
  return text;
}

static mr_writer enum_bytes(mr_encoder *encoder, const mr_attribute *value) {
  for (const mr_vhlo_enum *row = mr_vhlo_enums; row->name; row++) {
    for (uint64_t i = 0; strcmp(row->name, value->name) == 0 && row->cases[i]; i++) {
      if (strcmp(row->cases[i], value->text) != 0) continue;
      mr_writer out = start(encoder, row->code);
      mr_put_unsigned(&out, i);
      return out;
    }
  }
  return lacking_bytes(encoder, value);
}

static mr_writer struct_bytes(mr_encoder *encoder, const mr_attribute *owner) {
  const mr_vhlo_struct *row = mr_vhlo_structs;
  while (row->name && strcmp(row->name, owner->name) != 0) row++;
  if (!row->name) return lacking_bytes(encoder, owner);
  mr_encoder_require(encoder, row->since, row->name);
  mr_writer out = start(encoder, row->code);
  for (const mr_struct_field *field = mr_struct_schema_find(row->name)->fields; field->name;
       field++) {
    const mr_attribute *value = mr_get(owner, field->name);
    if (field->kind == MR_FIELD_INTEGER) {
      mr_put_signed(&out, mr_get_integer(owner, field->name, 0));
    } else if (field->kind == MR_FIELD_LIST) {
      put_integers(&out, mr_get_integers(owner, field->name));
    } else if (field->kind == MR_FIELD_REAL) {
      put_double(&out, mr_get_real(owner, field->name, 0));
    } else if (!value) {
      mr_put_unsigned(&out, 0);
    } else if (field->kind == MR_FIELD_OPTIONAL_ANY && row->code == MR_VHLO_MESH) {
      mr_put_unsigned(&out, encode_attribute(encoder, value) << 1 | 1);
    } else {
      if (field->kind == MR_FIELD_OPTIONAL_ANY) mr_put_unsigned(&out, 1);
      mr_put_unsigned(&out, encode_attribute(encoder, value));
    }
  }
  return out;
}

static uint64_t encode_attribute(mr_encoder *encoder, const mr_attribute *attribute) {
  mr_writer out;
  switch (attribute->kind) {
    case MR_ATTRIBUTE_STRING:
    case MR_ATTRIBUTE_SYMBOL:
      return encode_string(encoder, true, attribute->text, attribute->size);
    case MR_ATTRIBUTE_INTEGER:
    case MR_ATTRIBUTE_FLOAT:
      out = number_bytes(encoder, attribute);
      break;
    case MR_ATTRIBUTE_TYPE:
      out = start(encoder, MR_VHLO_TYPE);
      mr_put_unsigned(&out, mr_encode_vhlo_type(encoder, attribute->type));
      break;
    case MR_ATTRIBUTE_INTEGERS:
    case MR_ATTRIBUTE_DENSE:
      if (mr_is_complex_number(attribute)) {
        mr_encoder_require(encoder, MR_VHLO_MIXED, "#complex.number");
        return mr_encode_plain_attribute(encoder, attribute);
      }
      out = tensor_bytes(encoder, attribute);
      break;
    case MR_ATTRIBUTE_ARRAY:
    case MR_ATTRIBUTE_DICTIONARY:
      out = list_bytes(encoder, attribute);
      break;
    case MR_ATTRIBUTE_ENUM:
      out = enum_bytes(encoder, attribute);
      break;
    case MR_ATTRIBUTE_STRUCT:
      out = struct_bytes(encoder, attribute);
      break;
    default:
      if (attribute->text) mr_encoder_require(encoder, MR_VHLO_MIXED, attribute->text);
      return mr_encode_plain_attribute(encoder, attribute);
  }
  return add_attribute(encoder, "vhlo", &out);
}

static uint64_t encode_field(mr_encoder *encoder, mr_field field) {
  if (field.value->kind != MR_ATTRIBUTE_INTEGER || strcmp(field.name, "api_version") != 0) {
    return encode_attribute(encoder, field.value);
  }
  mr_writer out = start(encoder, MR_VHLO_API_VERSION);
  mr_put_unsigned(&out, (uint64_t)field.value->integer);
  return add_attribute(encoder, "vhlo", &out);
}

uint64_t mr_encode_vhlo_fields(mr_encoder *encoder, const mr_attribute *dictionary) {
  mr_writer out = start(encoder, MR_BUILTIN_DICTIONARY);
  mr_put_unsigned(&out, (uint64_t)dictionary->count);
  for (int i = 0; i < dictionary->count; i++) {
    mr_field field = dictionary->fields[i];
    mr_put_unsigned(&out, encode_string(encoder, false, field.name, strlen(field.name)));
    mr_put_unsigned(&out, encode_field(encoder, field));
  }
  return add_attribute(encoder, "builtin", &out);
}

// A range becomes its start, since older readers know no ranges.
static mr_writer location_bytes(mr_encoder *encoder, const mr_location *location) {
  static const int codes[] = {[MR_LOCATION_FILE] = MR_BUILTIN_FILE_POINT,
                              [MR_LOCATION_NAME] = MR_BUILTIN_NAME,
                              [MR_LOCATION_CALL_SITE] = MR_BUILTIN_CALL_SITE,
                              [MR_LOCATION_FUSED] = MR_BUILTIN_FUSED};
  if (!location) return start(encoder, MR_BUILTIN_UNKNOWN_LOCATION);
  mr_writer out = start(encoder, codes[location->kind]);
  int child_count = location->child_count;
  if (location->kind == MR_LOCATION_FILE || location->kind == MR_LOCATION_NAME) {
    mr_put_unsigned(&out, encode_string(encoder, false, location->text, strlen(location->text)));
  }
  if (location->kind == MR_LOCATION_FILE) {
    mr_put_unsigned(&out, (uint64_t)location->line);
    mr_put_unsigned(&out, (uint64_t)location->column);
  } else if (location->kind == MR_LOCATION_FUSED) {
    mr_put_unsigned(&out, (uint64_t)child_count);
  } else if (!child_count) {
    mr_put_unsigned(&out, mr_encode_location(encoder, NULL));
  }
  for (int i = 0; i < child_count; i++) {
    mr_put_unsigned(&out, mr_encode_location(encoder, location->children[i]));
  }
  return out;
}

uint64_t mr_encode_location(mr_encoder *encoder, const mr_location *location) {
  const uint64_t *known = mr_map_get(&encoder->locations, location);
  if (known) return *known;
  mr_arena *arena = encoder->tables.arena;
  mr_writer out = location_bytes(encoder, location);
  uint64_t index = add_attribute(encoder, "builtin", &out);
  mr_map_put(arena, &encoder->locations, location, mr_arena_copy(arena, &index, sizeof index));
  return index;
}
