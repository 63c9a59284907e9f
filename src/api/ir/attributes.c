// Making and reading types and attributes.
#include <inttypes.h>
#include <string.h>

#include "api/ir/handles.h"
#include "formats/common/canonical.h"
#include "formats/common/limits.h"
#include "formats/text/parse.h"
#include "formats/text/print_attribute.h"
#include "meshrun/element.h"
#include "runtime/types.h"

#define NO_TYPE MR_IR_NULL(type, module)
#define NO_ATTRIBUTE MR_IR_NULL(attribute, module)

static bool check_element(mr_ir_module *module, mr_element_type type, bool fits,
                          const char *expected) {
  if (module && fits) return true;
  mr_ir_fail(module, "expected %s element type, but found %s", expected,
             mr_element_type_name(type));
  return false;
}

mr_ir_type mr_ir_tensor_type(mr_ir_module *module, mr_array_type type) {
  MR_IR_GUARD(module, NO_TYPE);
  if (!mr_ir_check_list(module, type.dimensions, type.rank)) return NO_TYPE;
  if (type.element == MR_TOKEN && type.rank == 0) return (mr_ir_type){module, mr_token_type()};
  if (!check_element(module, type.element, mr_traits(type.element)->kind != MR_KIND_NONE,
                     "a tensor's"))
    return NO_TYPE;
  mr_integers shape = {type.dimensions, type.rank};
  const char *problem = mr_tensor_limit_problem(type.element, shape);
  if (!problem)
    return (mr_ir_type){module, mr_tensor_type(module->inner->arena, type.element, shape)};
  mr_ir_fail(module, "%s", problem);
  return NO_TYPE;
}

mr_ir_type mr_ir_parse_type(mr_ir_module *module, const char *text) {
  const mr_attribute *parsed = mr_ir_parse_attribute(module, text).item;
  if (parsed && parsed->kind == MR_ATTRIBUTE_TYPE) return (mr_ir_type){module, parsed->type};
  if (parsed) mr_ir_fail(module, "'%.80s' is not a type", text);
  return NO_TYPE;
}

const char *mr_ir_type_text(mr_ir_type type) {
  MR_IR_GUARD(type.module, "");
  const mr_type *found = mr_ir_get_type(type.module, type);
  return found ? mr_type_text(type.module->inner->arena, found) : "";
}

static mr_array_type array_type_of(const mr_type *type) {
  return (mr_array_type){type->element, type->shape.count, type->shape.items};
}

mr_array_type mr_ir_type_as_array(mr_ir_type type) {
  const mr_type *found = mr_ir_get_type(type.module, type);
  bool is_array = found && (found->kind == MR_TYPE_TENSOR || found->kind == MR_TYPE_TOKEN);
  return is_array ? array_type_of(found) : (mr_array_type){0};
}

mr_ir_attribute mr_ir_integer_attribute(mr_ir_module *module, mr_element_type type, int64_t value) {
  MR_IR_GUARD(module, NO_ATTRIBUTE);
  if (!check_element(module, type, mr_is_integer(type) || type == MR_BOOL, "an integer or boolean"))
    return NO_ATTRIBUTE;
  uint64_t stored = 0;
  mr_store_bits(type, &stored, 0, (uint64_t)value);
  if (mr_load_integer(type, &stored, 0) == value)
    return (mr_ir_attribute){module, mr_integer_attribute(module->inner->arena, type, value)};
  mr_ir_fail(module, "%" PRId64 " does not fit in %s", value, mr_element_type_name(type));
  return NO_ATTRIBUTE;
}

mr_ir_attribute mr_ir_real_attribute(mr_ir_module *module, mr_element_type type, double value) {
  MR_IR_GUARD(module, NO_ATTRIBUTE);
  if (!check_element(module, type, mr_is_float(type), "a floating-point")) return NO_ATTRIBUTE;
  double rounded = mr_float_decode(type, mr_float_encode(type, value));
  return (mr_ir_attribute){module, mr_float_attribute(module->inner->arena, type, rounded)};
}

mr_ir_attribute mr_ir_complex_attribute(mr_ir_module *module, mr_element_type type, double real,
                                        double imaginary) {
  MR_IR_GUARD(module, NO_ATTRIBUTE);
  if (!check_element(module, type, mr_is_complex(type), "a complex")) return NO_ATTRIBUTE;
  mr_arena *arena = module->inner->arena;
  void *parts = mr_arena_allocate(arena, 1, mr_element_type_size(type));
  mr_element_set_real(type, parts, 0, real);
  mr_element_set_real(type, parts, 1, imaginary);
  return (mr_ir_attribute){module, mr_splat_attribute(arena, mr_scalar_type(arena, type), parts)};
}

mr_ir_attribute mr_ir_string_attribute(mr_ir_module *module, const char *text, size_t size) {
  MR_IR_GUARD(module, NO_ATTRIBUTE);
  if (!mr_ir_check_list(module, text, size > 0)) return NO_ATTRIBUTE;
  return (mr_ir_attribute){module,
                           mr_bytes_attribute(module->inner->arena, text ? text : "", size)};
}

mr_ir_attribute mr_ir_symbol_attribute(mr_ir_module *module, const char *name) {
  MR_IR_GUARD(module, NO_ATTRIBUTE);
  if (!mr_ir_check_text(module, "symbol", name)) return NO_ATTRIBUTE;
  return (mr_ir_attribute){module, mr_symbol_attribute(module->inner->arena, name)};
}

mr_ir_attribute mr_ir_integers_attribute(mr_ir_module *module, const int64_t *values, int count) {
  MR_IR_GUARD(module, NO_ATTRIBUTE);
  if (!mr_ir_check_list(module, values, count)) return NO_ATTRIBUTE;
  return (mr_ir_attribute){
      module, mr_integers_attribute(module->inner->arena, (mr_integers){values, count})};
}

mr_ir_attribute mr_ir_dense_attribute(mr_ir_type type, const void *data, size_t size) {
  mr_ir_module *module = type.module;
  MR_IR_GUARD(module, NO_ATTRIBUTE);
  const mr_type *found = mr_ir_get_type(module, type);
  if (!found || !mr_ir_check_list(module, data, size > 0)) return NO_ATTRIBUTE;
  mr_arena *arena = module->inner->arena;
  bool is_tensor = found->kind == MR_TYPE_TENSOR && mr_type_is_static(found);
  bool is_whole = is_tensor && size == (size_t)mr_type_byte_size(found);
  if (!is_whole && (!is_tensor || size != mr_element_type_size(found->element))) {
    mr_ir_fail(module, "%zu bytes are neither a whole %s nor one element of it", size,
               mr_type_text(arena, found));
    return NO_ATTRIBUTE;
  }
  void *copy = mr_arena_copy(arena, data, size);
  // The bits above a narrow element are ignored.
  for (size_t i = 0; mr_traits(found->element)->bits < 8 && i < size; i++) {
    mr_store_bits(found->element, copy, (int64_t)i, mr_load_bits(found->element, copy, (int64_t)i));
  }
  bool is_splat = !is_whole && mr_type_element_count(found) > 0;
  return (mr_ir_attribute){
      module, (is_splat ? mr_splat_attribute : mr_dense_attribute)(arena, found, copy)};
}

// Whatever walks an attribute recurses, so the depth is bounded.
static bool note_depth(mr_ir_module *module, const mr_attribute *compound) {
  int *depth = MR_NEW(module->inner->arena, int);
  for (int i = 0; i < compound->count; i++) {
    const int *inner = mr_map_get(&module->depths, compound->fields[i].value);
    *depth = (int)mr_max(*depth, inner ? *inner + 1 : 0);
  }
  mr_map_put(module->inner->arena, &module->depths, compound, depth);
  if (*depth >= MR_MAX_NESTING / 2)
    mr_ir_fail(module, "attributes nest more than %d deep", MR_MAX_NESTING / 2);
  return *depth < MR_MAX_NESTING / 2;
}

mr_ir_attribute mr_ir_compound_attribute(mr_ir_module *module, const char *const *names,
                                         const mr_ir_attribute *items, int count) {
  MR_IR_GUARD(module, NO_ATTRIBUTE);
  if (!mr_ir_check_list(module, items, count)) return NO_ATTRIBUTE;
  mr_arena *arena = module->inner->arena;
  const mr_attribute **values = MR_NEW_ARRAY(arena, const mr_attribute *, count);
  mr_field *fields = MR_NEW_ARRAY(arena, mr_field, count);
  for (int i = 0; i < count; i++) {
    values[i] = mr_ir_get_attribute(module, items[i]);
    if (!values[i] || (names && !mr_ir_check_text(module, "name", names[i]))) return NO_ATTRIBUTE;
    if (names) fields[i] = (mr_field){mr_copy_optional_text(arena, names[i]), values[i]};
  }
  const mr_attribute *compound = names ? mr_dictionary_attribute(arena, count, fields)
                                       : mr_array_attribute(arena, count, values);
  const char *repeated = names ? mr_repeated_field(compound) : NULL;
  if (repeated) mr_ir_fail(module, "the name '%s' is given twice", repeated);
  return (mr_ir_attribute){module, !repeated && note_depth(module, compound) ? compound : NULL};
}

mr_ir_attribute mr_ir_parse_attribute(mr_ir_module *module, const char *text) {
  MR_IR_GUARD(module, NO_ATTRIBUTE);
  if (!mr_ir_check_text(module, "text", text)) return NO_ATTRIBUTE;
  const mr_attribute *parsed = NULL;
  mr_status status =
      mr_parse_attribute_text(module->inner->arena, (mr_bytes){text, strlen(text)}, &parsed);
  return (mr_ir_attribute){module, mr_ir_record(module, status) ? parsed : NULL};
}

const char *mr_ir_attribute_text(mr_ir_attribute attribute) {
  MR_IR_GUARD(attribute.module, "");
  const mr_attribute *found = mr_ir_get_attribute(attribute.module, attribute);
  if (!found) return "";
  mr_writer text = {.arena = attribute.module->inner->arena};
  mr_print_attribute(&text, found);
  return mr_writer_text(&text);
}

mr_ir_contents mr_ir_attribute_contents(mr_ir_attribute attribute) {
  static const mr_ir_attribute_kind kinds[MR_ATTRIBUTE_OPAQUE + 1] = {
      [MR_ATTRIBUTE_INTEGER] = MR_IR_INTEGER,   [MR_ATTRIBUTE_FLOAT] = MR_IR_REAL,
      [MR_ATTRIBUTE_STRING] = MR_IR_STRING,     [MR_ATTRIBUTE_SYMBOL] = MR_IR_SYMBOL,
      [MR_ATTRIBUTE_INTEGERS] = MR_IR_INTEGERS, [MR_ATTRIBUTE_DENSE] = MR_IR_DENSE,
      [MR_ATTRIBUTE_ARRAY] = MR_IR_ARRAY,       [MR_ATTRIBUTE_DICTIONARY] = MR_IR_FIELDS,
      [MR_ATTRIBUTE_STRUCT] = MR_IR_FIELDS,     [MR_ATTRIBUTE_ENUM] = MR_IR_ENUM};
  const mr_attribute *found = mr_ir_get_attribute(attribute.module, attribute);
  if (!found || kinds[found->kind] == MR_IR_OTHER) return (mr_ir_contents){0};
  mr_ir_contents contents = {kinds[found->kind], found->count, found->integer,
                             found->real,        found->data,  found->size};
  if (found->type) contents.type = array_type_of(found->type);
  if (contents.kind == MR_IR_INTEGERS) {
    contents.count = found->integers.count;
    contents.data = found->integers.items;
    contents.size = (size_t)contents.count * sizeof(int64_t);
  }
  return contents;
}

mr_ir_attribute mr_ir_attribute_item(mr_ir_attribute attribute, int index, const char **out_name) {
  mr_ir_module *module = attribute.module;
  const mr_attribute *found = mr_ir_get_attribute(module, attribute);
  if (out_name) *out_name = "";
  if (!found || !mr_ir_check_index(module, "item", index, found->count)) return NO_ATTRIBUTE;
  if (out_name && found->fields[index].name) *out_name = found->fields[index].name;
  return (mr_ir_attribute){module, found->fields[index].value};
}

mr_ir_attribute mr_ir_attribute_find(mr_ir_attribute attribute, const char *name) {
  mr_ir_module *module = attribute.module;
  const mr_attribute *found = mr_ir_get_attribute(module, attribute);
  if (!found || !mr_ir_check_text(module, "name", name) || found->kind == MR_ATTRIBUTE_ARRAY)
    return NO_ATTRIBUTE;
  return (mr_ir_attribute){module, mr_get(found, name)};
}
