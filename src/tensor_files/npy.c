#include "tensor_files/npy.h"

#include <inttypes.h>
#include <string.h>

#include "base/element_type.h"
#include "base/shape.h"

enum { MAGIC_SIZE = 6, VERSION_SIZE = 2, DATA_ALIGNMENT = 64 };

typedef struct descriptor {
  const char *code;
  mr_element_type type;
} descriptor;

static const descriptor descriptors[] = {
    {"b1", MR_BOOL}, {"i1", MR_I8},  {"i2", MR_I16}, {"i4", MR_I32},   {"i8", MR_I64},
    {"u1", MR_U8},   {"u2", MR_U16}, {"u4", MR_U32}, {"u8", MR_U64},   {"f2", MR_F16},
    {"f4", MR_F32},  {"f8", MR_F64}, {"c8", MR_C64}, {"c16", MR_C128},
};

typedef struct parser {
  const char *start;  // Of the file.
  const char *at;
  const char *end;  // Of the header.
} parser;

typedef struct header {
  mr_host_tensor tensor;
  int64_t dimensions[MR_MAX_RANK];
  bool is_big_endian;
  bool is_column_major;
  bool has_order;
  bool has_shape;
} header;

static mr_status expected(const parser *parser, const char *what) {
  return mr_malformed("byte %td: expected %s in the .npy header", parser->at - parser->start, what);
}

static void skip_spaces(parser *parser) {
  while (parser->at < parser->end && *parser->at && strchr(" \t\r\n", *parser->at)) parser->at++;
}

static bool accept(parser *parser, const char *text) {
  skip_spaces(parser);
  size_t length = strlen(text);
  if ((size_t)(parser->end - parser->at) < length) return false;
  if (memcmp(parser->at, text, length) != 0) return false;
  parser->at += length;
  return true;
}

#define LONGEST_STRING 31

static mr_status parse_string(parser *parser, char out_text[LONGEST_STRING + 1]) {
  if (!accept(parser, "'") && !accept(parser, "\"")) return expected(parser, "a string");
  const char *end = memchr(parser->at, parser->at[-1], (size_t)(parser->end - parser->at));
  if (!end || end - parser->at > LONGEST_STRING) return expected(parser, "a short, closed string");
  memcpy(out_text, parser->at, (size_t)(end - parser->at));
  out_text[end - parser->at] = '\0';
  parser->at = end + 1;
  return MR_OK;
}

static mr_status parse_descriptor(parser *parser, header *header) {
  if (accept(parser, "[")) {
    return mr_malformed("the array has a structured dtype; save each field as an array of its own");
  }
  char text[LONGEST_STRING + 1] = "";
  MR_TRY(parse_string(parser, text));
  header->is_big_endian = text[0] == '>';
  const char *code = text[0] && strchr("<>|=", text[0]) ? text + 1 : text;
  mr_element_type type = MR_INVALID_ELEMENT;
  for (size_t i = 0; i < MR_COUNT_OF(descriptors); i++) {
    if (strcmp(code, descriptors[i].code) == 0) type = descriptors[i].type;
  }
  // Of the types of ml_dtypes, float8_e5m2 alone calls itself a float.
  if (strcmp(code, "f1") == 0) type = MR_F8E5M2;
  header->tensor.is_untyped = strcmp(code, "V1") == 0 || strcmp(code, "V2") == 0;
  if (header->tensor.is_untyped) type = code[1] == '1' ? MR_U8 : MR_U16;
  header->tensor.type = type;
  if (type != MR_INVALID_ELEMENT) return MR_OK;
  if (code[0] == 'O') {
    return mr_malformed(
        "the array holds pickled Python objects; save plain numeric arrays, "
        "one for each leaf, with numpy.savez");
  }
  return mr_malformed(
      "the dtype '%s' is not supported; convert the array to booleans, integers, "
      "floats of up to 64 bits or complex numbers of those",
      text);
}

static mr_status parse_dimension(parser *parser, int64_t *out_dimension) {
  const char *first = parser->at;
  int64_t value = 0;
  for (; parser->at < parser->end && *parser->at >= '0' && *parser->at <= '9'; parser->at++) {
    if (value >= INT64_MAX / 10) return expected(parser, "a smaller dimension");
    value = value * 10 + (*parser->at - '0');
  }
  if (parser->at == first) return expected(parser, "a dimension");
  accept(parser, "L");  // As Python 2 wrote.
  *out_dimension = value;
  return MR_OK;
}

static mr_status parse_shape(parser *parser, header *header) {
  if (!accept(parser, "(")) return expected(parser, "'('");
  header->has_shape = true;
  header->tensor.rank = 0;
  while (!accept(parser, ")")) {
    if (header->tensor.rank == MR_MAX_RANK) {
      return mr_malformed("the array has more than %d dimensions", MR_MAX_RANK);
    }
    MR_TRY(parse_dimension(parser, &header->dimensions[header->tensor.rank++]));
    if (!accept(parser, ",")) return accept(parser, ")") ? MR_OK : expected(parser, "',' or ')'");
  }
  return MR_OK;
}

static mr_status parse_field(parser *parser, header *header) {
  char key[LONGEST_STRING + 1] = "";
  MR_TRY(parse_string(parser, key));
  if (!accept(parser, ":")) return expected(parser, "':'");
  if (strcmp(key, "descr") == 0) return parse_descriptor(parser, header);
  if (strcmp(key, "shape") == 0) return parse_shape(parser, header);
  if (strcmp(key, "fortran_order") != 0) {
    return expected(parser, "no keys but 'descr', 'fortran_order' and 'shape'");
  }
  header->has_order = true;
  header->is_column_major = accept(parser, "True");
  if (header->is_column_major || accept(parser, "False")) return MR_OK;
  return expected(parser, "True or False");
}

static mr_status parse_dictionary(parser *parser, header *header) {
  if (!accept(parser, "{")) return expected(parser, "'{'");
  while (!accept(parser, "}")) {
    MR_TRY(parse_field(parser, header));
    if (accept(parser, ",")) continue;
    if (accept(parser, "}")) break;
    return expected(parser, "',' or '}'");
  }
  if (!header->tensor.type || !header->has_order || !header->has_shape) {
    return expected(parser, "all of 'descr', 'fortran_order' and 'shape'");
  }
  skip_spaces(parser);
  return parser->at == parser->end ? MR_OK : expected(parser, "only spaces after '}'");
}

static mr_status find_dictionary(mr_bytes bytes, parser *out_parser) {
  const char *start = bytes.data;
  size_t offset = MAGIC_SIZE + VERSION_SIZE;
  if (bytes.size < MAGIC_SIZE || memcmp(start, MR_NPY_MAGIC, MAGIC_SIZE) != 0) {
    return mr_malformed("this is not a NumPy array");
  }
  if (bytes.size >= offset + 4) {
    int version = (unsigned char)start[MAGIC_SIZE];
    if (version < 1 || version > 3) {
      return mr_malformed("byte %d: .npy version %d is not one of 1, 2 and 3", MAGIC_SIZE, version);
    }
    size_t length_size = version == 1 ? 2 : 4;
    uint64_t length = mr_load_little_endian(start + offset, length_size);
    offset += length_size;
    if (length <= bytes.size - offset) {
      *out_parser = (parser){start, start + offset, start + offset + length};
      return MR_OK;
    }
  }
  return mr_malformed("byte %zu: the .npy header is incomplete; " MR_TRUNCATED_CURE, bytes.size);
}

static const void *swap_bytes(mr_tensor_file *file, const mr_host_tensor *tensor) {
  size_t last = mr_element_type_size(mr_real_type(tensor->type)) - 1;
  const char *source = tensor->data;
  char *swapped = mr_tensor_file_allocate(file, tensor->byte_size);
  for (size_t i = 0; i < tensor->byte_size; i++) swapped[i] = source[i ^ last];
  return swapped;
}

static const void *to_row_major(mr_tensor_file *file, const mr_host_tensor *tensor) {
  size_t element_size = mr_element_type_size(tensor->type);
  mr_integers outer_shape = {tensor->dimensions, tensor->rank - 1};
  size_t stride_bytes = (size_t)mr_integers_product(outer_shape) * element_size;
  char *result = mr_tensor_file_allocate(file, tensor->byte_size);
  char *next = result;
  int64_t index[MR_MAX_RANK] = {0};
  do {
    int64_t first = 0;
    for (int i = outer_shape.count - 1; i >= 0; i--)
      first = first * outer_shape.items[i] + index[i];
    const char *row = (const char *)tensor->data + first * element_size;
    for (int64_t i = 0; i < tensor->dimensions[outer_shape.count]; i++, next += element_size) {
      memcpy(next, row + i * stride_bytes, element_size);
    }
  } while (mr_next_index(outer_shape, index));
  return result;
}

mr_status mr_npy_read(mr_tensor_file *file, const char *name, mr_bytes bytes) {
  parser parser = {0};
  header header = {.tensor.name = name};
  mr_host_tensor *tensor = &header.tensor;
  tensor->dimensions = header.dimensions;
  MR_TRY(find_dictionary(bytes, &parser));
  MR_TRY(parse_dictionary(&parser, &header));
  MR_TRY(mr_host_tensor_measure(tensor));
  size_t offset = (size_t)(parser.end - parser.start);
  size_t available = bytes.size - offset;
  if (available != tensor->byte_size) {
    const char *cure = available < tensor->byte_size
                           ? MR_TRUNCATED_CURE
                           : "to keep several arrays in one file, use numpy.savez";
    return mr_malformed("byte %zu: expected %zu bytes of data, found %zu; %s", offset,
                        tensor->byte_size, available, cure);
  }
  tensor->data = parser.end;
  if (header.is_big_endian) tensor->data = swap_bytes(file, tensor);
  if (header.is_column_major && tensor->rank > 1 && tensor->byte_size) {
    tensor->data = to_row_major(file, tensor);
  }
  return mr_tensor_file_add(file, tensor);
}

static const char *descriptor_code(const mr_host_tensor *tensor) {
  for (size_t i = 0; i < MR_COUNT_OF(descriptors) && !tensor->is_untyped; i++) {
    if (descriptors[i].type == tensor->type) return descriptors[i].code;
  }
  return NULL;
}

mr_bytes mr_npy_header(mr_arena *arena, const mr_host_tensor *tensor) {
  mr_writer writer = {.arena = arena};
  mr_write(&writer, MR_NPY_MAGIC "\1\0\0\0", MAGIC_SIZE + VERSION_SIZE + 2);
  size_t prefix_size = writer.size;
  size_t element_size = mr_element_type_size(tensor->type);
  const char *code = descriptor_code(tensor);
  if (code) {
    mr_write_format(&writer, "{'descr': '%c%s'", element_size == 1 ? '|' : '<', code);
  } else {
    mr_write_format(&writer, "{'descr': '|V%zu'", element_size);
  }
  mr_write_text(&writer, ", 'fortran_order': False, 'shape': (");
  for (int i = 0; i < tensor->rank; i++) {
    mr_write_format(&writer, "%s%" PRId64, i ? ", " : "", tensor->dimensions[i]);
  }
  mr_write_text(&writer, tensor->rank == 1 ? ",), }" : "), }");
  while ((writer.size + 1) % DATA_ALIGNMENT) mr_write_text(&writer, " ");
  mr_write_text(&writer, "\n");
  uint16_t length = (uint16_t)(writer.size - prefix_size);
  memcpy(writer.data + prefix_size - sizeof length, &length, sizeof length);
  return (mr_bytes){writer.data, writer.size};
}
