#include "formats/text/parse_type.h"

#include <string.h>

#include "formats/common/assemble.h"
#include "formats/common/limits.h"
#include "formats/text/aliases.h"

static const mr_type *keep(mr_scanner *scanner, mr_type type) {
  return mr_arena_copy(scanner->arena, &type, sizeof type);
}

static const char *copy_from(mr_scanner *scanner, const char *start) {
  mr_writer writer = {.arena = scanner->arena};
  scanner->cursor = start;
  mr_copy_named(scanner, &writer);
  return mr_writer_text(&writer);
}

static const mr_type *parse_opaque(mr_scanner *scanner, const char *start) {
  return keep(scanner, (mr_type){MR_TYPE_OPAQUE, .spelling = copy_from(scanner, start)});
}

static void parse_scales(mr_scanner *scanner, mr_quantization *quantization) {
  MR_LIST(double) scales = {0};
  MR_LIST(int64_t) zero_points = {0};
  bool is_list = quantization->dimension >= 0;
  if (is_list) mr_scan_expect(scanner, "{");
  do {
    MR_PUSH(scanner->arena, &scales, mr_number_real(scanner, mr_scan_number(scanner)));
    int64_t zero_point = mr_scan_accept(scanner, ":") ? mr_scan_integer(scanner) : 0;
    MR_PUSH(scanner->arena, &zero_points, zero_point);
  } while (is_list && mr_scan_accept(scanner, ","));
  if (is_list) mr_scan_expect(scanner, "}");
  quantization->count = scales.count;
  quantization->scales = scales.items;
  quantization->zero_points = zero_points.items;
}

// <i8<-127:127>:f32:1, {0.5:3, 0.25}>
static const mr_type *parse_quantized(mr_scanner *scanner, const char *start) {
  mr_scan_expect(scanner, "<");
  bool is_signed = mr_scan_peek(scanner) != 'u';
  while (scanner->cursor < scanner->end && mr_is_word_start(*scanner->cursor)) scanner->cursor++;
  int bits = (int)mr_min(mr_scan_digits(scanner), 64);
  mr_element_type storage = mr_element_type_of(is_signed ? MR_KIND_SIGNED : MR_KIND_UNSIGNED, bits);
  mr_quantization *quantization = MR_NEW(scanner->arena, mr_quantization);
  if (storage && bits < 64) {
    quantization->storage_max = ((int64_t)1 << (bits - is_signed)) - 1;
    quantization->storage_min = is_signed ? -quantization->storage_max - 1 : 0;
  }
  if (mr_scan_accept(scanner, "<")) {
    quantization->storage_min = mr_scan_integer(scanner);
    mr_scan_expect(scanner, ":");
    quantization->storage_max = mr_scan_integer(scanner);
    mr_scan_expect(scanner, ">");
  }
  mr_scan_expect(scanner, ":");
  quantization->expressed = mr_parse_type(scanner)->element;
  bool has_axis = mr_scan_accept(scanner, ":");
  quantization->dimension = has_axis ? (int)mr_min(mr_scan_digits(scanner), INT32_MAX) : -1;
  mr_scan_expect(scanner, ",");
  parse_scales(scanner, quantization);
  mr_scan_expect(scanner, ">");
  const char *problem = mr_quantization_problem(storage, quantization);
  if (problem) mr_scan_fail(scanner, start, "%s", problem);
  return keep(scanner, (mr_type){MR_TYPE_SCALAR, storage, .quantization = quantization});
}

static const mr_type *parse_dialect_type(mr_scanner *scanner) {
  mr_word name = mr_scan_prefixed(scanner, '!');
  if (mr_word_is(name, "!stablehlo.token")) return mr_token_type();
  if (mr_word_is(name, "!quant.uniform")) return parse_quantized(scanner, name.text);
  if (!mr_is_alias(scanner, name)) return parse_opaque(scanner, name.text);
  mr_detour detour = mr_detour_to_alias(scanner, name);
  const mr_type *type = mr_parse_type(scanner);
  mr_detour_end(scanner, detour);
  return type;
}

static const char *parse_encoding(mr_scanner *scanner) {
  const char *start = mr_scan_here(scanner);
  if (!mr_scan_accept(scanner, "#stablehlo.type_extensions")) return copy_from(scanner, start);
  mr_writer writer = {.arena = scanner->arena};
  mr_scan_expect(scanner, "<");
  mr_scan_expect(scanner, "bounds");
  mr_scan_expect(scanner, "=");
  mr_write_text(&writer, "#stablehlo.bounds");
  size_t opener = writer.size;
  mr_copy_bracketed(scanner, &writer);
  writer.data[opener] = '<';
  writer.data[writer.size - 1] = '>';
  mr_scan_expect(scanner, ">");
  return writer.data;
}

static const mr_type *parse_tensor(mr_scanner *scanner, const char *start) {
  mr_scan_expect(scanner, "<");
  if (mr_scan_peek(scanner) == '*') return parse_opaque(scanner, start);
  int64_t sizes[MR_MAX_RANK + 1];
  mr_integers shape = {sizes, 0};
  while (mr_is_digit(mr_scan_peek(scanner)) || mr_scan_peek(scanner) == '?') {
    int64_t size = mr_scan_accept(scanner, "?") ? MR_DYNAMIC : mr_scan_digits(scanner);
    if (shape.count <= MR_MAX_RANK) sizes[shape.count++] = size;
    if (mr_scan_peek(scanner) != 'x') mr_scan_expected(scanner, "'x' after a dimension");
    scanner->cursor++;
  }
  if (mr_scan_peek(scanner) == '-') mr_scan_expected(scanner, "a dimension");
  const char *element_start = scanner->cursor;
  const mr_type *element = mr_parse_type(scanner);
  if (element->kind != MR_TYPE_SCALAR) {
    mr_scan_fail(scanner, element_start, "a tensor cannot have elements of type %s",
                 mr_type_text(scanner->scratch, element));
  }
  const char *problem = mr_tensor_limit_problem(element->element, shape);
  if (problem) mr_scan_fail(scanner, start, "%s", problem);
  mr_type *tensor = (mr_type *)mr_type_with_shape(scanner->arena, element, shape);
  tensor->kind = MR_TYPE_TENSOR;
  if (mr_scan_accept(scanner, ",")) tensor->encoding = parse_encoding(scanner);
  mr_scan_expect(scanner, ">");
  return tensor;
}

static const mr_type *parse_complex(mr_scanner *scanner, const char *start) {
  mr_scan_expect(scanner, "<");
  const mr_type *part = mr_parse_type(scanner);
  mr_scan_expect(scanner, ">");
  if (part->kind != MR_TYPE_SCALAR || (part->element != MR_F32 && part->element != MR_F64)) {
    mr_scan_fail(scanner, start, "expected complex<f32> or complex<f64>");
  }
  return mr_scalar_type(scanner->arena, part->element == MR_F32 ? MR_C64 : MR_C128);
}

static const mr_type *parse_scalar(mr_scanner *scanner, mr_word word) {
  mr_element_type element = mr_element_type_find(word.text, (size_t)word.length);
  if (element && element != MR_TOKEN) return mr_scalar_type(scanner->arena, element);
  element = MR_INVALID_ELEMENT;
  if (mr_word_is(word, "index")) element = MR_I64;
  if (mr_word_is(word, "tf32")) element = MR_F32;
  if (word.length > 2 && memcmp(word.text, "si", 2) == 0) {
    element = mr_element_type_find(word.text + 1, (size_t)word.length - 1);
  }
  if (!element) {
    mr_scan_fail(scanner, word.text, "unknown type '%.*s'", (int)mr_min(word.length, 40),
                 word.text);
  }
  return keep(scanner, (mr_type){MR_TYPE_SCALAR, element, .spelling = mr_word_copy(scanner, word)});
}

static const mr_type *parse_builtin_type(mr_scanner *scanner) {
  mr_word word = mr_scan_word(scanner);
  if (!word.length) mr_scan_expected(scanner, "a type");
  if (mr_word_is(word, "tensor")) return parse_tensor(scanner, word.text);
  if (mr_word_is(word, "complex")) return parse_complex(scanner, word.text);
  if (mr_word_is(word, "none") || mr_word_is(word, "memref") || mr_word_is(word, "vector")) {
    return parse_opaque(scanner, word.text);
  }
  if (!mr_word_is(word, "tuple")) return parse_scalar(scanner, word);
  mr_type_list members = {0};
  mr_scan_expect(scanner, "<");
  MR_SCAN_LIST(scanner, ">") MR_PUSH(scanner->scratch, &members, mr_parse_type(scanner));
  return mr_tuple_type(scanner->arena, members.count, members.items);
}

static const mr_type *parse_function_type(mr_scanner *scanner) {
  mr_type_list members = {0};
  mr_parse_result_types(scanner, &members);
  int argument_count = members.count;
  mr_scan_expect(scanner, "->");
  mr_parse_result_types(scanner, &members);
  return mr_function_type(scanner->arena, argument_count, members.count, members.items);
}

const mr_type *mr_parse_type(mr_scanner *scanner) {
  mr_scan_enter(scanner, MR_MAX_NESTING);
  char first = mr_scan_peek(scanner);
  const mr_type *type = first == '('   ? parse_function_type(scanner)
                        : first == '!' ? parse_dialect_type(scanner)
                                       : parse_builtin_type(scanner);
  mr_scan_leave(scanner);
  return type;
}

void mr_parse_types(mr_scanner *scanner, mr_type_list *types) {
  do {
    MR_PUSH(scanner->scratch, types, mr_parse_type(scanner));
  } while (mr_scan_accept(scanner, ","));
}

void mr_parse_result_types(mr_scanner *scanner, mr_type_list *types) {
  if (mr_scan_accept(scanner, "(")) {
    MR_SCAN_LIST(scanner, ")") MR_PUSH(scanner->scratch, types, mr_parse_type(scanner));
  } else {
    MR_PUSH(scanner->scratch, types, mr_parse_type(scanner));
  }
}
