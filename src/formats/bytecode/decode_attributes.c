// The attributes of the builtin dialect, with its locations, and those of VHLO.
#include <inttypes.h>

#include "formats/bytecode/decode.h"
#include "formats/bytecode/encoding.h"
#include "formats/common/canonical.h"
#include "formats/common/dense.h"
#include "formats/common/limits.h"
#include "formats/common/structs.h"

static const mr_attribute *keep(const mr_stream *stream, mr_attribute attribute) {
  return mr_arena_copy(stream->file->arena, &attribute, sizeof attribute);
}

static const mr_attribute *take_string(mr_stream *stream) {
  mr_bytes text = mr_take_string(stream);
  return keep(stream, (mr_attribute){MR_ATTRIBUTE_STRING, .data = text.data, .size = text.size});
}

static const mr_attribute *take_array(mr_stream *stream) {
  int count = mr_take_count(stream);
  mr_field *fields = MR_NEW_ARRAY(stream->file->arena, mr_field, count);
  for (int i = 0; i < count; i++) fields[i].value = mr_take_attribute(stream);
  return keep(stream, (mr_attribute){MR_ATTRIBUTE_ARRAY, .fields = fields, .count = count});
}

static const mr_attribute *take_dictionary(mr_stream *stream) {
  mr_field_list fields = {0};
  for (int count = mr_take_count(stream); count > 0; count--) {
    const char *name = mr_take_string_attribute(stream);
    MR_PUSH(stream->file->scratch, &fields, (mr_field){name, mr_take_attribute(stream)});
  }
  const mr_attribute *result =
      mr_dictionary_attribute(stream->file->arena, fields.count, fields.items);
  const char *repeated = mr_repeated_field(result);
  if (repeated) mr_stream_fail(stream, "the attribute '%s' is given twice", repeated);
  return result;
}

static const mr_attribute *take_number(mr_stream *stream) {
  const mr_type *type = mr_take_type(stream);
  mr_element_type element = type->element;
  if (type->kind != MR_TYPE_SCALAR || mr_is_complex(element)) {
    mr_stream_fail(stream, "a number needs an integer or floating-point type");
  }
  int width = mr_traits(element)->bits;
  uint64_t bits = width <= 8 ? mr_take_byte(stream) : (uint64_t)mr_take_signed(stream);
  uint64_t cell = 0;
  mr_store_bits(element, &cell, 0, bits & UINT64_MAX >> (64 - width));
  if (mr_is_float(element)) {
    double real = mr_load_real(element, &cell, 0);
    return keep(stream, (mr_attribute){MR_ATTRIBUTE_FLOAT, .type = type, .real = real});
  }
  int64_t integer = mr_load_integer(element, &cell, 0);
  return keep(stream, (mr_attribute){MR_ATTRIBUTE_INTEGER, .type = type, .integer = integer});
}

static const mr_attribute *take_dense_of(mr_stream *stream, const mr_type *type) {
  if (!mr_type_can_be_dense(type)) {
    mr_stream_fail(stream, "a constant needs a tensor type with a static shape");
  }
  mr_arena *arena = stream->file->arena;
  uint64_t size = mr_take_unsigned(stream);
  void *raw = mr_arena_copy(arena, mr_take_bytes(stream, size).cursor, size);
  const mr_attribute *dense = mr_dense_from_raw(arena, type, raw, size);
  if (dense) return dense;
  mr_stream_fail(stream, "%" PRIu64 " bytes cannot be the data of a %s", size,
                 mr_type_text(arena, type));
}

static const mr_attribute *take_dense_array(mr_stream *stream) {
  mr_arena *arena = stream->file->arena;
  mr_element_type element = mr_take_type(stream)->element;
  int count = mr_take_count(stream);
  uint64_t size = mr_take_unsigned(stream);
  bool is_whole = element == MR_BOOL || mr_is_integer(element);
  if (!is_whole || size != (uint64_t)count * mr_element_type_size(element)) {
    mr_stream_fail(stream, "expected an array of integers");
  }
  const void *raw = mr_arena_copy(stream->file->scratch, mr_take_bytes(stream, size).cursor, size);
  int64_t *values = MR_NEW_ARRAY(stream->file->scratch, int64_t, count);
  for (int i = 0; i < count; i++) values[i] = mr_load_integer(element, raw, i);
  return mr_typed_integers_attribute(arena, element, (mr_integers){values, count});
}

static int take_small(mr_stream *stream) {
  uint64_t value = mr_take_unsigned(stream);
  return value > INT32_MAX ? INT32_MAX : (int)value;
}

// Of the line, the column, the last line and the last column, a range in one line omits the third.
static mr_location take_file_location(mr_stream *stream, bool is_range) {
  mr_location location = {MR_LOCATION_FILE, .text = mr_take_string_attribute(stream)};
  int count = is_range ? mr_take_count(stream) : 2;
  if (count >= 1) location.line = take_small(stream);
  if (count >= 2) location.column = take_small(stream);
  if (count >= 3) {
    location.end_line = count == 3 ? location.line : take_small(stream);
    location.end_column = take_small(stream);
  }
  return location;
}

static mr_location take_children(mr_stream *stream, mr_location_kind kind, const char *text,
                                 int count) {
  const mr_location **children = MR_NEW_ARRAY(stream->file->scratch, const mr_location *, count);
  for (int i = 0; i < count; i++) children[i] = mr_take_location(stream);
  return (mr_location){kind, text, .child_count = count, .children = children};
}

static mr_location take_location(mr_stream *stream, uint64_t code) {
  switch (code) {
    case MR_BUILTIN_CALL_SITE:
      return take_children(stream, MR_LOCATION_CALL_SITE, NULL, 2);
    case MR_BUILTIN_FILE_POINT:
    case MR_BUILTIN_FILE_RANGE:
      return take_file_location(stream, code == MR_BUILTIN_FILE_RANGE);
    case MR_BUILTIN_FUSED:
    case MR_BUILTIN_FUSED_WITH_METADATA:
      return take_children(stream, MR_LOCATION_FUSED, NULL, mr_take_count(stream));
    case MR_BUILTIN_NAME:
      return take_children(stream, MR_LOCATION_NAME, mr_take_string_attribute(stream), 1);
    case MR_BUILTIN_UNKNOWN_LOCATION:
      return (mr_location){MR_LOCATION_FUSED};
    default:
      mr_stream_unknown(stream, "builtin attribute", code);
  }
}

// NULL for any other code.
static const mr_attribute *take_builtin(mr_stream *stream, uint64_t code) {
  switch (code) {
    case MR_BUILTIN_ARRAY:
      return take_array(stream);
    case MR_BUILTIN_DICTIONARY:
      return take_dictionary(stream);
    case MR_BUILTIN_STRING:
    case MR_BUILTIN_TYPED_STRING:
      return take_string(stream);
    case MR_BUILTIN_SYMBOL:
      return mr_symbol_attribute(stream->file->arena, mr_take_string_attribute(stream));
    case MR_BUILTIN_TYPE:
      return mr_type_attribute(stream->file->arena, mr_take_type(stream));
    case MR_BUILTIN_UNIT:
      return mr_unit_attribute();
    case MR_BUILTIN_INTEGER:
    case MR_BUILTIN_FLOAT:
      return take_number(stream);
    case MR_BUILTIN_DENSE_ARRAY:
      return take_dense_array(stream);
    case MR_BUILTIN_DENSE:
      return take_dense_of(stream, mr_take_type(stream));
    default:
      return NULL;
  }
}

void mr_decode_builtin_attribute(mr_stream *stream, mr_entry *entry) {
  uint64_t code = mr_take_unsigned(stream);
  entry->attribute = take_builtin(stream, code);
  if (entry->attribute) return;
  entry->is_location = true;
  entry->location = mr_location_create(stream->file->arena, take_location(stream, code));
}

static const mr_attribute *take_struct_value(mr_stream *stream, mr_field_kind kind, uint64_t code) {
  mr_arena *arena = stream->file->arena;
  switch (kind) {
    case MR_FIELD_INTEGER:
      return mr_integer_attribute(arena, MR_I64, mr_take_signed(stream));
    case MR_FIELD_LIST:
      return mr_integers_attribute(arena, mr_take_integers(stream));
    case MR_FIELD_REAL:
      return mr_float_attribute(arena, MR_F64,
                                mr_float_decode(MR_F64, (uint64_t)mr_take_signed(stream)));
    case MR_FIELD_OPTIONAL_ANY:
      if (code == MR_VHLO_MESH) return mr_take_optional_attribute(stream);
      return mr_take_unsigned(stream) ? mr_take_attribute(stream) : NULL;
    default:
      return mr_take_attribute(stream);
  }
}

static const mr_attribute *take_struct(mr_stream *stream, uint64_t code) {
  const mr_vhlo_struct *row = mr_vhlo_structs;
  while (row->name && (uint64_t)row->code != code) row++;
  if (!row->name) mr_stream_unknown(stream, "VHLO attribute", code);
  const mr_struct_schema *schema = mr_struct_schema_find(row->name);
  const mr_attribute *values[MR_MAX_STRUCT_FIELDS] = {0};
  for (int i = 0; schema->fields[i].name; i++) {
    values[i] = take_struct_value(stream, schema->fields[i].kind, code);
  }
  if (code == MR_VHLO_GROUP_AXES && values[0] && values[0]->kind == MR_ATTRIBUTE_STRING) {
    values[0] = mr_symbol_attribute(stream->file->arena, values[0]->text);
  }
  const mr_attribute *result = mr_struct_from_values(stream->file->arena, schema, values);
  if (!result) mr_stream_fail(stream, "a field of #%s is of the wrong kind", row->name);
  return result;
}

static const mr_attribute *take_enum(mr_stream *stream, const mr_vhlo_enum *row) {
  uint64_t value = mr_take_unsigned(stream);
  if (value >= MR_COUNT_OF(row->cases) || !row->cases[value]) {
    mr_stream_unknown(stream, row->name, value);
  }
  return mr_enum_attribute(stream->file->arena, row->name, row->cases[value]);
}

static const mr_attribute *take_bounds(mr_stream *stream) {
  mr_integers bounds = mr_take_integers(stream);
  mr_writer writer = {.arena = stream->file->scratch};
  mr_write_text(&writer, "#stablehlo.bounds<");
  for (int i = 0; i < bounds.count; i++) {
    if (i) mr_write_text(&writer, ", ");
    if (bounds.items[i] == MR_DYNAMIC) {
      mr_write_text(&writer, "?");
    } else {
      mr_write_format(&writer, "%" PRId64, bounds.items[i]);
    }
  }
  mr_write_text(&writer, ">");
  return mr_opaque_attribute(stream->file->arena, writer.data);
}

static const mr_attribute *take_vhlo(mr_stream *stream, uint64_t code) {
  for (const mr_vhlo_enum *row = mr_vhlo_enums; row->name; row++) {
    if ((uint64_t)row->code == code) return take_enum(stream, row);
  }
  switch (code) {
    case MR_VHLO_ARRAY:
      return take_array(stream);
    case MR_VHLO_BOOLEAN:
      return mr_bool_attribute(mr_take_unsigned(stream) != 0);
    case MR_VHLO_API_VERSION:
      return mr_integer_attribute(stream->file->arena, MR_I32, take_small(stream));
    case MR_VHLO_DICTIONARY:
      return take_dictionary(stream);
    case MR_VHLO_FLOAT:
    case MR_VHLO_INTEGER:
      return take_number(stream);
    case MR_VHLO_STRING:
      return take_string(stream);
    case MR_VHLO_TENSOR:
      return take_dense_of(stream, mr_take_type(stream));
    case MR_VHLO_TYPE:
      return mr_type_attribute(stream->file->arena, mr_take_type(stream));
    case MR_VHLO_BOUNDS:
      return take_bounds(stream);
    default:
      return take_struct(stream, code);
  }
}

void mr_decode_vhlo_attribute(mr_stream *stream, mr_entry *entry) {
  entry->attribute = take_vhlo(stream, mr_take_unsigned(stream));
}
