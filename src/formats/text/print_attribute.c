#include "formats/text/print_attribute.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "formats/common/quote.h"
#include "formats/common/structs.h"

enum { MOST_DECIMAL_ELEMENTS = 100 };

static void print_float(mr_writer *writer, mr_element_type element, uint64_t bits) {
  double value = mr_float_decode(element, bits);
  if (!isfinite(value)) {
    mr_write_format(writer, "0x%0*" PRIX64, 2 * mr_traits(element)->size, bits);
    return;
  }
  char text[40];
  (void)snprintf(text, sizeof text, "%.6e", value);
  if (mr_float_encode(element, strtod(text, NULL)) != bits) {
    (void)snprintf(text, sizeof text, "%.*e", element == MR_F64 ? 16 : 8, value);
  }
  // The process's locale may have put something else in the point's place.
  size_t whole = strspn(text, "-0123456789");
  const char *fraction = text + whole + strcspn(text + whole, "0123456789");
  mr_write_format(writer, "%.*s.%s", (int)whole, text, fraction);
}

static void print_integer(mr_writer *writer, mr_element_type element, int64_t value) {
  if (element == MR_BOOL) {
    mr_write_text(writer, value ? "true" : "false");
  } else if (element == MR_U64) {
    mr_write_format(writer, "%" PRIu64, (uint64_t)value);
  } else {
    mr_write_format(writer, "%" PRId64, value);
  }
}

static void print_element(mr_writer *writer, mr_element_type element, const void *data,
                          int64_t index) {
  if (mr_is_complex(element)) {
    mr_write_text(writer, "(");
    print_element(writer, mr_real_type(element), data, 2 * index);
    mr_write_text(writer, ",");
    print_element(writer, mr_real_type(element), data, 2 * index + 1);
    mr_write_text(writer, ")");
  } else if (mr_is_float(element)) {
    print_float(writer, element, mr_load_bits(element, data, index));
  } else {
    print_integer(writer, element, mr_load_integer(element, data, index));
  }
}

static void print_rows(mr_writer *writer, const mr_attribute *dense, int axis, int64_t *index) {
  if (axis == dense->type->shape.count) {
    print_element(writer, dense->type->element, dense->data, (*index)++);
    return;
  }
  mr_write_text(writer, "[");
  for (int64_t i = 0; i < dense->type->shape.items[axis]; i++) {
    if (i) mr_write_text(writer, ", ");
    print_rows(writer, dense, axis + 1, index);
  }
  mr_write_text(writer, "]");
}

static void print_hex(mr_writer *writer, const uint8_t *bytes, size_t size) {
  static const char digits[] = "0123456789ABCDEF";
  mr_write_text(writer, "\"0x");
  for (size_t done = 0; done < size;) {
    char chunk[1024];
    size_t length = 0;
    for (; done < size && length < sizeof chunk; done++) {
      chunk[length++] = digits[bytes[done] >> 4];
      chunk[length++] = digits[bytes[done] & 15];
    }
    mr_write(writer, chunk, length);
  }
  mr_write_text(writer, "\"");
}

static void print_complex_number(mr_writer *writer, const mr_attribute *number) {
  mr_element_type part = mr_real_type(number->type->element);
  mr_write_format(writer, "#complex.number<:%s ", mr_element_type_name(part));
  print_element(writer, part, number->data, 0);
  mr_write_text(writer, ", ");
  print_element(writer, part, number->data, 1);
  mr_write_text(writer, "> : ");
  mr_type_print(writer, number->type);
}

static void print_dense(mr_writer *writer, const mr_attribute *dense) {
  // MLIR's versions disagree on how hexadecimal data holds booleans.
  bool is_long =
      mr_type_element_count(dense->type) > MOST_DECIMAL_ELEMENTS && dense->type->element != MR_BOOL;
  mr_write_text(writer, "dense<");
  if (dense->is_splat) {
    print_element(writer, dense->type->element, dense->data, 0);
  } else if (is_long) {
    print_hex(writer, dense->data, dense->size);
  } else if (dense->size) {
    print_rows(writer, dense, 0, &(int64_t){0});
  }
  mr_write_text(writer, "> : ");
  mr_type_print(writer, dense->type);
}

static void print_integers(mr_writer *writer, mr_element_type element, mr_integers values) {
  for (int i = 0; i < values.count; i++) {
    if (i) mr_write_text(writer, ", ");
    print_integer(writer, element, values.items[i]);
  }
}

void mr_print_integer_list(mr_writer *writer, mr_integers values) {
  mr_write_text(writer, "[");
  print_integers(writer, MR_I64, values);
  mr_write_text(writer, "]");
}

static void print_struct_value(mr_writer *writer, const mr_attribute *value) {
  if (value->kind == MR_ATTRIBUTE_INTEGER) {
    print_integer(writer, value->type->element, value->integer);
  } else if (value->kind == MR_ATTRIBUTE_FLOAT) {
    print_float(writer, MR_F64, mr_float_encode(MR_F64, value->real));
  } else if (value->kind == MR_ATTRIBUTE_INTEGERS) {
    mr_print_integer_list(writer, value->integers);
  } else if (value->kind == MR_ATTRIBUTE_STRUCT && mr_get(value, "pre_size")) {
    mr_print_struct_body(writer, value);
  } else {
    mr_print_attribute(writer, value);
  }
}

void mr_print_struct_body(mr_writer *writer, const mr_attribute *attribute) {
  if (strcmp(attribute->name, "stablehlo.sub_axis_info") == 0) {
    mr_write_format(writer, "(%" PRId64 ")%" PRId64, mr_get_integer(attribute, "pre_size", 1),
                    mr_get_integer(attribute, "size", 1));
    return;
  }
  const mr_struct_schema *schema = mr_struct_schema_find(attribute->name);
  mr_write_text(writer, strcmp(attribute->name, "stablehlo.conv") == 0 ? "<raw " : "<");
  const char *separator = "";
  for (int i = 0; schema ? schema->fields[i].name != NULL : i < attribute->count; i++) {
    const char *name = schema ? schema->fields[i].name : attribute->fields[i].name;
    const mr_attribute *value = mr_get(attribute, name);
    if (!value) continue;
    mr_write_format(writer, "%s%s = ", separator, name);
    print_struct_value(writer, value);
    separator = ", ";
  }
  mr_write_text(writer, ">");
}

static void print_enum(mr_writer *writer, const mr_attribute *attribute) {
  const char *dot = strchr(attribute->name, '.');
  if (!dot || strcmp(dot, ".result_accuracy_mode") == 0) {
    mr_write_format(writer, "#%s<%s>", attribute->name, attribute->text);
  } else {
    mr_write_format(writer, "#%.*s<%s %s>", (int)(dot - attribute->name), attribute->name, dot + 1,
                    attribute->text);
  }
}

static void print_scalar(mr_writer *writer, const mr_attribute *attribute) {
  mr_element_type element = attribute->type->element;
  if (attribute->kind == MR_ATTRIBUTE_FLOAT) {
    print_float(writer, element, mr_float_encode(element, attribute->real));
  } else {
    print_integer(writer, element, attribute->integer);
  }
  if (element == MR_BOOL) return;
  mr_write_text(writer, " : ");
  mr_type_print(writer, attribute->type);
}

void mr_print_field(mr_writer *writer, mr_field field) {
  if (field.name) {
    mr_write_name(writer, field.name);
    if (field.value->kind == MR_ATTRIBUTE_UNIT) return;
    mr_write_text(writer, " = ");
  }
  mr_print_attribute(writer, field.value);
}

static void print_fields(mr_writer *writer, const mr_attribute *owner, const char brackets[2]) {
  mr_write(writer, &brackets[0], 1);
  for (int i = 0; i < owner->count; i++) {
    if (i) mr_write_text(writer, ", ");
    mr_print_field(writer, owner->fields[i]);
  }
  mr_write(writer, &brackets[1], 1);
}

void mr_print_attribute(mr_writer *writer, const mr_attribute *attribute) {
  switch (attribute->kind) {
    case MR_ATTRIBUTE_UNIT:
      mr_write_text(writer, "unit");
      break;
    case MR_ATTRIBUTE_INTEGER:
    case MR_ATTRIBUTE_FLOAT:
      print_scalar(writer, attribute);
      break;
    case MR_ATTRIBUTE_STRING:
      mr_write_quoted(writer, attribute->text, attribute->size);
      break;
    case MR_ATTRIBUTE_SYMBOL:
      mr_write_symbol(writer, attribute->text);
      break;
    case MR_ATTRIBUTE_TYPE:
      mr_type_print(writer, attribute->type);
      break;
    case MR_ATTRIBUTE_INTEGERS:
      mr_write_format(writer, "array<%s%s", mr_element_type_name(attribute->type->element),
                      attribute->integers.count ? ": " : "");
      print_integers(writer, attribute->type->element, attribute->integers);
      mr_write_text(writer, ">");
      break;
    case MR_ATTRIBUTE_DENSE:
      (mr_is_complex_number(attribute) ? print_complex_number : print_dense)(writer, attribute);
      break;
    case MR_ATTRIBUTE_ARRAY:
      print_fields(writer, attribute, "[]");
      break;
    case MR_ATTRIBUTE_DICTIONARY:
      print_fields(writer, attribute, "{}");
      break;
    case MR_ATTRIBUTE_ENUM:
      print_enum(writer, attribute);
      break;
    case MR_ATTRIBUTE_STRUCT:
      mr_write_format(writer, "#%s", attribute->name);
      mr_print_struct_body(writer, attribute);
      break;
    case MR_ATTRIBUTE_OPAQUE:
      mr_write_text(writer, attribute->text);
      break;
  }
}
