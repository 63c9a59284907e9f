#include "formats/text/parse_dense.h"

#include <inttypes.h>
#include <string.h>

#include "formats/common/dense.h"
#include "formats/text/aliases.h"
#include "formats/text/parse_type.h"

uint64_t mr_number_bits(mr_scanner *scanner, mr_number number, mr_element_type element) {
  if (mr_is_float(element) && !number.is_hex) {
    return mr_float_encode(element, mr_number_real(scanner, number));
  }
  // As in MLIR, a signed type also takes the values of its unsigned twin.
  uint64_t mask = UINT64_MAX >> (64 - mr_traits(element)->bits);
  uint64_t most_negative = mr_is_signed(element) || element == MR_BOOL ? mask / 2 + 1 : 0;
  if (!number.is_integer || number.magnitude > (number.is_negative ? most_negative : mask)) {
    mr_scan_fail(scanner, number.place, "%.*s is not a value of type %s", number.length,
                 number.place, mr_element_type_name(element));
  }
  return (number.is_negative ? 0 - number.magnitude : number.magnitude) & mask;
}

uint64_t mr_parse_element_bits(mr_scanner *scanner, mr_element_type element) {
  if (element == MR_BOOL && mr_scan_accept(scanner, "true")) return 1;
  if (element == MR_BOOL && mr_scan_accept(scanner, "false")) return 0;
  return mr_number_bits(scanner, mr_scan_number(scanner), element);
}

static void parse_element(mr_scanner *scanner, mr_element_type element, void *data, int64_t index) {
  if (!mr_is_complex(element)) {
    mr_store_bits(element, data, index, mr_parse_element_bits(scanner, element));
    return;
  }
  mr_scan_expect(scanner, "(");
  parse_element(scanner, mr_real_type(element), data, 2 * index);
  mr_scan_expect(scanner, ",");
  parse_element(scanner, mr_real_type(element), data, 2 * index + 1);
  mr_scan_expect(scanner, ")");
}

static void parse_rows(mr_scanner *scanner, const mr_type *type, int axis, void *data,
                       int64_t *index) {
  if (axis == type->shape.count) {
    parse_element(scanner, type->element, data, (*index)++);
    return;
  }
  const char *start = mr_scan_here(scanner);
  int64_t size = type->shape.items[axis];
  int64_t count = 0;
  mr_scan_expect(scanner, "[");
  MR_SCAN_LIST(scanner, "]") {
    if (++count > size) break;
    parse_rows(scanner, type, axis + 1, data, index);
  }
  if (count != size) {
    mr_scan_fail(scanner, start, "expected %" PRId64 " items in this list, for %s", size,
                 mr_type_text(scanner->scratch, type));
  }
}

static const mr_type *parse_dense_type(mr_scanner *scanner) {
  mr_scan_expect(scanner, ">");
  mr_scan_expect(scanner, ":");
  const char *start = mr_scan_here(scanner);
  const mr_type *type = mr_parse_type(scanner);
  if (!mr_type_can_be_dense(type)) {
    mr_scan_fail(scanner, start, "a constant needs a tensor type with a static shape");
  }
  return type;
}

static const mr_attribute *from_raw(mr_scanner *scanner, const char *place, const mr_type *type,
                                    mr_bytes raw) {
  const mr_attribute *dense = mr_dense_from_raw(scanner->arena, type, (void *)raw.data, raw.size);
  if (dense) return dense;
  mr_scan_fail(scanner, place, "expected %" PRId64 " bytes of data for %s, but found %zu",
               mr_type_byte_size(type), mr_type_text(scanner->scratch, type), raw.size);
}

// `length` is that of the values' text, which bounds the memory that they may ask for.
static const mr_attribute *parse_values(mr_scanner *scanner, const mr_type *type, int64_t length) {
  size_t element_size = mr_element_type_size(type->element);
  int64_t count = mr_type_element_count(type);
  char first = mr_scan_peek(scanner);
  if (first != '[' && first != '>') {
    void *element = mr_arena_allocate(scanner->arena, 1, element_size);
    parse_element(scanner, type->element, element, 0);
    return mr_splat_attribute(scanner->arena, type, element);
  }
  if (count > length) {
    mr_scan_fail(scanner, scanner->cursor, "expected %" PRId64 " values, for %s", count,
                 mr_type_text(scanner->scratch, type));
  }
  void *data = mr_arena_allocate(scanner->arena, (size_t)count, element_size);
  if (count || first == '[') parse_rows(scanner, type, 0, data, &(int64_t){0});
  return mr_dense_attribute(scanner->arena, type, data);
}

const mr_attribute *mr_parse_dense(mr_scanner *scanner) {
  mr_scan_expect(scanner, "<");
  const char *start = mr_scan_here(scanner);
  if (mr_scan_peek(scanner) == '"') {
    mr_bytes raw = mr_scan_hex_string(scanner);
    return from_raw(scanner, start, parse_dense_type(scanner), raw);
  }
  // The type comes after the values, but tells how to read them.
  while (mr_scan_peek(scanner) && *scanner->cursor != '>') scanner->cursor++;
  int64_t length = scanner->cursor - start;
  const mr_type *type = parse_dense_type(scanner);
  const char *resume = scanner->cursor;
  scanner->cursor = start;
  const mr_attribute *dense = parse_values(scanner, type, length);
  mr_scan_expect(scanner, ">");
  scanner->cursor = resume;
  return dense;
}

const mr_attribute *mr_parse_dense_resource(mr_scanner *scanner) {
  enum { ALIGNMENT_BYTES = 4 };  // A blob starts with its alignment.
  mr_scan_expect(scanner, "<");
  const char *start = mr_scan_here(scanner);
  mr_detour detour = mr_detour_to_resource(scanner, mr_scan_key(scanner));
  mr_bytes blob = mr_scan_hex_string(scanner);
  mr_detour_end(scanner, detour);
  if (blob.size < ALIGNMENT_BYTES)
    mr_scan_fail(scanner, detour.start, "this resource is too short");
  blob.size -= ALIGNMENT_BYTES;
  memmove((void *)blob.data, (const char *)blob.data + ALIGNMENT_BYTES, blob.size);
  return from_raw(scanner, start, parse_dense_type(scanner), blob);
}
