#include "formats/text/parse_attribute.h"

#include <string.h>

#include "formats/common/limits.h"
#include "formats/common/structs.h"
#include "formats/text/aliases.h"
#include "formats/text/parse_dense.h"
#include "formats/text/parse_type.h"

typedef MR_LIST(const mr_attribute *) attribute_list;

const char *mr_parse_symbol(mr_scanner *scanner) {
  if (mr_scan_accept(scanner, "@\"")) {
    scanner->cursor--;
    return mr_scan_string(scanner).data;
  }
  return mr_word_copy(scanner, mr_scan_prefixed(scanner, '@')) + 1;
}

const mr_attribute *mr_parse_integer_list(mr_scanner *scanner) {
  if (mr_scan_sees(scanner, "array") || mr_scan_sees(scanner, "dense")) {
    return mr_dense_as_integers(scanner->arena, mr_parse_attribute(scanner));
  }
  MR_LIST(int64_t) values = {0};
  mr_scan_expect(scanner, "[");
  MR_SCAN_LIST(scanner, "]") MR_PUSH(scanner->scratch, &values, mr_scan_integer(scanner));
  return mr_integers_attribute(scanner->arena, (mr_integers){values.items, values.count});
}

const mr_attribute *mr_parse_enum_case(mr_scanner *scanner, const char *name) {
  mr_word word = mr_scan_word(scanner);
  if (!word.length) {
    mr_scan_expected(scanner, mr_arena_format(scanner->scratch, "a case of %s", name));
  }
  return mr_enum_attribute(scanner->arena, name, mr_word_copy(scanner, word));
}

// One operand's [...], where `letters` name its two other axes. Gives three fields.
static void parse_operand_layout(mr_scanner *scanner, const char *const letters[2],
                                 const mr_attribute **out_values) {
  const char *start = mr_scan_here(scanner);
  int64_t axes[MR_MAX_RANK + 2];  // The two named ones, then the spatial ones.
  uint64_t seen = 0;
  int rank = 0;
  mr_scan_expect(scanner, "[");
  MR_SCAN_LIST(scanner, "]") {
    int64_t role = 0;
    if (mr_scan_accept(scanner, letters[1])) {
      role = 1;
    } else if (!mr_scan_accept(scanner, letters[0])) {
      role = 2 + mr_min(mr_scan_digits(scanner), MR_MAX_RANK - 1);
    }
    if (rank == MR_MAX_RANK) mr_scan_fail(scanner, start, "this layout has too many dimensions");
    axes[role] = rank++;
    seen |= (uint64_t)1 << role;
  }
  if (rank < 2 || seen != ((uint64_t)1 << rank) - 1) {
    mr_scan_fail(scanner, start, "expected %s, %s and the spatial dimensions from 0, once each",
                 letters[0], letters[1]);
  }
  out_values[0] = mr_integer_attribute(scanner->arena, MR_I64, axes[0]);
  out_values[1] = mr_integer_attribute(scanner->arena, MR_I64, axes[1]);
  out_values[2] = mr_integers_attribute(scanner->arena, (mr_integers){axes + 2, rank - 2});
}

const mr_attribute *mr_parse_convolution_layout(mr_scanner *scanner) {
  const mr_attribute *values[MR_MAX_STRUCT_FIELDS];
  parse_operand_layout(scanner, (const char *[]){"b", "f"}, values);
  mr_scan_expect(scanner, "x");
  parse_operand_layout(scanner, (const char *[]){"i", "o"}, values + 3);
  mr_scan_expect(scanner, "->");
  parse_operand_layout(scanner, (const char *[]){"b", "f"}, values + 6);
  return mr_struct_from_values(scanner->arena, mr_struct_schema_find("stablehlo.conv"), values);
}

// (1)2
static const mr_attribute *parse_sub_axis(mr_scanner *scanner) {
  const mr_attribute *values[2];
  mr_scan_expect(scanner, "(");
  values[0] = mr_integer_attribute(scanner->arena, MR_I64, mr_scan_integer(scanner));
  mr_scan_expect(scanner, ")");
  values[1] = mr_integer_attribute(scanner->arena, MR_I64, mr_scan_integer(scanner));
  const mr_struct_schema *schema = mr_struct_schema_find("stablehlo.sub_axis_info");
  return mr_struct_from_values(scanner->arena, schema, values);
}

// In a mesh's list of axes, each may leave out its own name.
static const mr_attribute *parse_struct_list(mr_scanner *scanner) {
  attribute_list items = {0};
  mr_scan_expect(scanner, "[");
  MR_SCAN_LIST(scanner, "]") {
    bool is_bare = mr_scan_sees(scanner, "<");
    MR_PUSH(
        scanner->scratch, &items,
        is_bare ? mr_parse_struct(scanner, "stablehlo.mesh_axis") : mr_parse_attribute(scanner));
  }
  return mr_array_attribute(scanner->arena, items.count, items.items);
}

static const mr_attribute *parse_struct_value(mr_scanner *scanner, mr_field_kind kind) {
  switch (kind) {
    case MR_FIELD_INTEGER:
      return mr_integer_attribute(scanner->arena, MR_I64, mr_scan_integer(scanner));
    case MR_FIELD_LIST:
    case MR_FIELD_OPTIONAL_LIST:
      return mr_parse_integer_list(scanner);
    case MR_FIELD_REAL:
      return mr_float_attribute(scanner->arena, MR_F64,
                                mr_float_decode(MR_F64, mr_parse_element_bits(scanner, MR_F64)));
    case MR_FIELD_STRUCTS:
      return parse_struct_list(scanner);
    default:
      return mr_scan_sees(scanner, "(") ? parse_sub_axis(scanner) : mr_parse_attribute(scanner);
  }
}

const mr_attribute *mr_parse_struct(mr_scanner *scanner, const char *name) {
  const mr_struct_schema *schema = mr_struct_schema_find(name);
  const char *start = mr_scan_here(scanner);
  if (strcmp(name, "stablehlo.sub_axis_info") == 0) return parse_sub_axis(scanner);
  mr_scan_expect(scanner, "<");
  if (strcmp(name, "stablehlo.conv") == 0 && !mr_scan_accept(scanner, "raw")) {
    const mr_attribute *layout = mr_parse_convolution_layout(scanner);
    mr_scan_expect(scanner, ">");
    return layout;
  }
  const mr_attribute *values[MR_MAX_STRUCT_FIELDS] = {0};
  MR_SCAN_LIST(scanner, ">") {
    if (mr_scan_accept(scanner, ">")) break;
    int i = 0;
    while (schema->fields[i].name &&
           (values[i] || !mr_scan_accept(scanner, schema->fields[i].name))) {
      i++;
    }
    if (!schema->fields[i].name) {
      mr_scan_expected(scanner, mr_arena_format(scanner->scratch, "a field of #%s", name));
    }
    mr_scan_expect(scanner, "=");
    values[i] = parse_struct_value(scanner, schema->fields[i].kind);
  }
  const mr_attribute *result = mr_struct_from_values(scanner->arena, schema, values);
  if (!result) mr_scan_fail(scanner, start, "#%s lacks one of its fields", name);
  return result;
}

// Keeps the spelling from `start`: a name, its brackets, and any type.
static const mr_attribute *parse_opaque(mr_scanner *scanner, const char *start) {
  mr_writer writer = {.arena = scanner->scratch};
  scanner->cursor = start;
  mr_copy_named(scanner, &writer);
  if (mr_scan_sees(scanner, "(")) mr_copy_bracketed(scanner, &writer);
  if (mr_scan_accept(scanner, ":")) {
    mr_write_text(&writer, " : ");
    mr_type_print(&writer, mr_parse_type(scanner));
  }
  return mr_opaque_attribute(scanner->arena, writer.data);
}

// <:f32 1.0, 2.0> : complex<f32>
static const mr_attribute *parse_complex_number(mr_scanner *scanner) {
  mr_scan_expect(scanner, "<");
  mr_scan_expect(scanner, ":");
  const char *start = mr_scan_here(scanner);
  mr_element_type part = mr_parse_type(scanner)->element;
  if (part != MR_F32 && part != MR_F64) mr_scan_fail(scanner, start, "expected f32 or f64");
  uint64_t *parts = MR_NEW_ARRAY(scanner->arena, uint64_t, 2);
  mr_store_bits(part, parts, 0, mr_parse_element_bits(scanner, part));
  mr_scan_expect(scanner, ",");
  mr_store_bits(part, parts, 1, mr_parse_element_bits(scanner, part));
  mr_scan_expect(scanner, ">");
  const mr_type *type = mr_scalar_type(scanner->arena, part == MR_F32 ? MR_C64 : MR_C128);
  if (mr_scan_accept(scanner, ":") && !mr_type_equal(mr_parse_type(scanner), type)) {
    mr_scan_fail(scanner, start, "the number's type is not that of its parts");
  }
  return mr_splat_attribute(scanner->arena, type, parts);
}

static const mr_attribute *parse_dialect_attribute(mr_scanner *scanner) {
  mr_word word = mr_scan_prefixed(scanner, '#');
  if (mr_is_alias(scanner, word)) {
    mr_detour detour = mr_detour_to_alias(scanner, word);
    const mr_attribute *attribute = mr_parse_attribute(scanner);
    mr_detour_end(scanner, detour);
    return attribute;
  }
  const char *name = mr_word_copy(scanner, word) + 1;
  if (mr_struct_schema_find(name)) return mr_parse_struct(scanner, name);
  if (strcmp(name, "complex.number") == 0) return parse_complex_number(scanner);
  bool names_its_enum = strcmp(name, "stablehlo") == 0 || strcmp(name, "chlo") == 0;
  if (!names_its_enum && strcmp(name, "stablehlo.result_accuracy_mode") != 0) {
    return parse_opaque(scanner, word.text);
  }
  mr_scan_expect(scanner, "<");
  if (names_its_enum) name = mr_arena_format(scanner->arena, "%s.%s", name, mr_scan_key(scanner));
  const mr_attribute *value = mr_parse_enum_case(scanner, name);
  mr_scan_expect(scanner, ">");
  return value;
}

static int64_t integer_of_bits(mr_element_type element, uint64_t bits) {
  uint64_t cell = 0;
  mr_store_bits(element, &cell, 0, bits);
  return mr_load_integer(element, &cell, 0);
}

static const mr_attribute *parse_number(mr_scanner *scanner) {
  mr_number number = mr_scan_number(scanner);
  const mr_type *type = mr_scan_accept(scanner, ":")
                            ? mr_parse_type(scanner)
                            : mr_scalar_type(scanner->arena, number.is_integer ? MR_I64 : MR_F64);
  if (type->kind != MR_TYPE_SCALAR || mr_is_complex(type->element)) {
    mr_scan_fail(scanner, number.place, "a number needs an integer or floating-point type");
  }
  uint64_t bits = mr_number_bits(scanner, number, type->element);
  mr_attribute attribute = {MR_ATTRIBUTE_INTEGER, .type = type};
  if (mr_is_float(type->element)) {
    attribute.kind = MR_ATTRIBUTE_FLOAT;
    attribute.real = mr_float_decode(type->element, bits);
  } else {
    attribute.integer = integer_of_bits(type->element, bits);
  }
  return mr_arena_copy(scanner->arena, &attribute, sizeof attribute);
}

// array<i64: 1, 2>
static const mr_attribute *parse_typed_array(mr_scanner *scanner, const char *start) {
  mr_scan_expect(scanner, "<");
  mr_element_type element = mr_parse_type(scanner)->element;
  if (element != MR_BOOL && !mr_is_integer(element)) return parse_opaque(scanner, start);
  MR_LIST(int64_t) values = {0};
  if (!mr_scan_sees(scanner, ">")) mr_scan_expect(scanner, ":");
  MR_SCAN_LIST(scanner, ">") {
    uint64_t bits = mr_parse_element_bits(scanner, element);
    MR_PUSH(scanner->scratch, &values, integer_of_bits(element, bits));
  }
  mr_integers list = {values.items, values.count};
  return mr_typed_integers_attribute(scanner->arena, element, list);
}

static const mr_attribute *parse_keyword_attribute(mr_scanner *scanner) {
  static const char *const opaque_words[] = {"affine_map", "affine_set", "loc", "sparse",
                                             "strided"};
  const char *start = mr_scan_here(scanner);
  if (mr_scan_accept(scanner, "dense")) return mr_parse_dense(scanner);
  if (mr_scan_accept(scanner, "array")) return parse_typed_array(scanner, start);
  if (mr_scan_accept(scanner, "true")) return mr_bool_attribute(true);
  if (mr_scan_accept(scanner, "false")) return mr_bool_attribute(false);
  if (mr_scan_accept(scanner, "unit")) return mr_unit_attribute();
  if (mr_scan_accept(scanner, "dense_resource")) return mr_parse_dense_resource(scanner);
  for (size_t i = 0; i < MR_COUNT_OF(opaque_words); i++) {
    if (mr_scan_sees(scanner, opaque_words[i])) return parse_opaque(scanner, start);
  }
  char first = mr_scan_peek(scanner);
  if (!mr_is_word_start(first) && first != '!' && first != '(') {
    mr_scan_expected(scanner, "an attribute");
  }
  return mr_type_attribute(scanner->arena, mr_parse_type(scanner));
}

static const mr_attribute *parse_dictionary(mr_scanner *scanner) {
  const char *start = mr_scan_here(scanner);
  mr_field_list fields = {0};
  mr_parse_optional_fields(scanner, &fields);
  const mr_attribute *result = mr_dictionary_attribute(scanner->arena, fields.count, fields.items);
  const char *repeated = mr_repeated_field(result);
  if (repeated) mr_scan_fail(scanner, start, "the attribute '%s' is given twice", repeated);
  return result;
}

static const mr_attribute *parse_array(mr_scanner *scanner) {
  attribute_list items = {0};
  mr_scan_expect(scanner, "[");
  MR_SCAN_LIST(scanner, "]") MR_PUSH(scanner->scratch, &items, mr_parse_attribute(scanner));
  return mr_array_attribute(scanner->arena, items.count, items.items);
}

static const mr_attribute *parse_reference(mr_scanner *scanner) {
  const char *start = scanner->cursor;
  const char *name = mr_parse_symbol(scanner);
  if (!mr_scan_sees(scanner, "::")) return mr_symbol_attribute(scanner->arena, name);
  const char *end = start;
  while (mr_scan_accept(scanner, "::")) {
    mr_parse_symbol(scanner);
    end = scanner->cursor;
  }
  const char *text = mr_arena_copy_text(scanner->scratch, start, (size_t)(end - start));
  return mr_opaque_attribute(scanner->arena, text);
}

static const mr_attribute *parse_any(mr_scanner *scanner) {
  switch (mr_scan_peek(scanner)) {
    case '"': {
      mr_bytes text = mr_scan_string(scanner);
      mr_attribute string = {MR_ATTRIBUTE_STRING, .data = text.data, .size = text.size};
      return mr_arena_copy(scanner->arena, &string, sizeof string);
    }
    case '@':
      return parse_reference(scanner);
    case '[':
      return parse_array(scanner);
    case '{':
      return parse_dictionary(scanner);
    case '#':
      return parse_dialect_attribute(scanner);
    default:
      return mr_scan_sees_number(scanner) ? parse_number(scanner)
                                          : parse_keyword_attribute(scanner);
  }
}

const mr_attribute *mr_parse_attribute(mr_scanner *scanner) {
  mr_scan_enter(scanner, MR_MAX_NESTING);
  const mr_attribute *attribute = parse_any(scanner);
  mr_scan_leave(scanner);
  return attribute;
}

void mr_parse_optional_fields(mr_scanner *scanner, mr_field_list *fields) {
  if (mr_scan_sees(scanner, "{-#") || !mr_scan_accept(scanner, "{")) return;
  MR_SCAN_LIST(scanner, "}") {
    mr_field field = {mr_scan_key(scanner), mr_unit_attribute()};
    if (mr_scan_accept(scanner, "=")) field.value = mr_parse_attribute(scanner);
    MR_PUSH(scanner->scratch, fields, field);
  }
}
