#include "formats/common/canonical.h"

#include <string.h>

// Bounds what a splat may expand to. Real lists have an entry for each axis.
enum { LONGEST_LIST = 1024 };

static const char *const list_names[] = {
    "base_dilations",
    "broadcast_dimensions",
    "broadcast_sizes",
    "dimensions",
    "edge_padding_high",
    "edge_padding_low",
    "fft_length",
    "interior_padding",
    "known_expanding_dimensions",
    "known_nonexpanding_dimensions",
    "lhs_dilation",
    "limit_indices",
    "permutation",
    "rhs_dilation",
    "slice_sizes",
    "start_indices",
    "strides",
    "window_dilations",
    "window_dimensions",
    "window_reversal",
    "window_strides",
};

const mr_attribute *mr_typed_integers_attribute(mr_arena *arena, mr_element_type element,
                                                mr_integers values) {
  mr_attribute *list = (mr_attribute *)mr_integers_attribute(arena, values);
  if (element != MR_I64) list->type = mr_scalar_type(arena, element);
  return list;
}

const mr_attribute *mr_dense_as_integers(mr_arena *arena, const mr_attribute *attribute) {
  if (!attribute || attribute->kind != MR_ATTRIBUTE_DENSE) return attribute;
  mr_element_type element = attribute->type->element;
  int64_t count = mr_type_element_count(attribute->type);
  if (element != MR_BOOL && !mr_is_integer(element)) return attribute;
  if (attribute->type->shape.count > 1 || count > LONGEST_LIST) return attribute;
  int64_t values[LONGEST_LIST];
  for (int i = 0; i < count; i++) {
    values[i] = mr_load_integer(element, mr_dense_element(attribute, i), 0);
  }
  mr_integers list = {values, (int)count};
  return mr_typed_integers_attribute(arena, element == MR_BOOL ? MR_BOOL : MR_I64, list);
}

static bool is_list_name(const char *name) {
  for (size_t i = 0; i < MR_COUNT_OF(list_names); i++) {
    if (strcmp(list_names[i], name) == 0) return true;
  }
  return false;
}

static bool is_all(const mr_attribute *value, int64_t expected) {
  if (value->kind != MR_ATTRIBUTE_INTEGERS) return false;
  for (int i = 0; i < value->integers.count; i++) {
    if (value->integers.items[i] != expected) return false;
  }
  return true;
}

static bool is_all_ones(const mr_attribute *value) {
  return is_all(value, 1);
}

static bool is_all_false(const mr_attribute *value) {
  return is_all(value, 0);
}

static bool is_false(const mr_attribute *value) {
  return value->kind == MR_ATTRIBUTE_INTEGER && value->integer == 0;
}

static bool is_one(const mr_attribute *value) {
  return value->kind == MR_ATTRIBUTE_INTEGER && value->integer == 1;
}

static bool is_empty(const mr_attribute *value) {
  if (value->kind == MR_ATTRIBUTE_STRING) return value->size == 0;
  if (value->kind == MR_ATTRIBUTE_INTEGERS) return value->integers.count == 0;
  bool has_fields = value->kind == MR_ATTRIBUTE_ARRAY || value->kind == MR_ATTRIBUTE_DICTIONARY;
  return has_fields && value->count == 0;
}

static bool is_last_axis(const mr_attribute *value) {
  return value->kind == MR_ATTRIBUTE_INTEGER && value->integer == -1;
}

static bool is_empty_tensor(const mr_attribute *value) {
  return value->kind == MR_ATTRIBUTE_DENSE && value->size == 0;
}

static bool is_zero_padding(const mr_attribute *value) {
  if (value->kind != MR_ATTRIBUTE_DENSE || value->type->element != MR_I64) return false;
  return value->size == 0 || (value->is_splat && mr_load_integer(MR_I64, value->data, 0) == 0);
}

static bool is_enum(const mr_attribute *value, const char *text) {
  return value && value->kind == MR_ATTRIBUTE_ENUM && strcmp(value->text, text) == 0;
}

static bool is_no_type(const mr_attribute *value) {
  return is_enum(value, "NOTYPE");
}

static bool is_default_precision(const mr_attribute *value) {
  if (value->kind != MR_ATTRIBUTE_ARRAY) return false;
  for (int i = 0; i < value->count; i++) {
    if (!is_enum(value->fields[i].value, "DEFAULT")) return false;
  }
  return true;
}

static bool is_default_accuracy(const mr_attribute *value) {
  return is_enum(mr_get(value, "mode"), "DEFAULT") && mr_get_integer(value, "ulps", 0) == 0 &&
         mr_get_real(value, "atol", 0) == 0 && mr_get_real(value, "rtol", 0) == 0;
}

typedef struct default_rule {
  const char *name;
  bool (*is_default)(const mr_attribute *value);
  mr_opcode opcode;  // MR_OP_UNKNOWN stands for every op that has the attribute.
} default_rule;

static const default_rule default_rules[] = {
    {"api_version", is_one, MR_OP_CUSTOM_CALL},
    {"backend_config", is_empty, MR_OP_CUSTOM_CALL},
    {"base_dilations", is_all_ones},
    {"called_computations", is_empty},
    {"compare_type", is_no_type},
    {"composite_attributes", is_empty},
    {"dimension", is_last_axis, MR_OP_SORT},
    {"has_dynamic_root", is_false},
    {"has_side_effect", is_false},
    {"indices_are_sorted", is_false},
    {"infeed_config", is_empty},
    {"is_host_transfer", is_false},
    {"is_stable", is_false, MR_OP_SORT},
    {"known_expanding_dimensions", is_empty},
    {"known_nonexpanding_dimensions", is_empty},
    {"layout", is_empty, MR_OP_INFEED},
    {"lhs_dilation", is_all_ones},
    {"lower", is_false, MR_OP_CHOLESKY},
    {"outfeed_config", is_empty},
    {"output_operand_aliases", is_empty},
    {"padding", is_zero_padding},
    {"precision_config", is_default_precision},
    {"result_accuracy", is_default_accuracy},
    {"result_tilings", is_empty},
    {"rhs_dilation", is_all_ones},
    {"source_target_pairs", is_empty_tensor, MR_OP_RECV},
    {"source_target_pairs", is_empty_tensor, MR_OP_SEND},
    {"unique_indices", is_false},
    {"use_global_device_ids", is_false},
    {"version", is_false, MR_OP_COMPOSITE},
    {"window_dilations", is_all_ones},
    {"window_reversal", is_all_false},
    {"window_strides", is_all_ones},
};

static bool has_default_value(mr_opcode opcode, mr_field field) {
  for (size_t i = 0; i < MR_COUNT_OF(default_rules); i++) {
    const default_rule *rule = &default_rules[i];
    if (rule->name[0] != field.name[0] || strcmp(rule->name, field.name) != 0) continue;
    if (rule->opcode == MR_OP_UNKNOWN || rule->opcode == opcode)
      return rule->is_default(field.value);
  }
  return false;
}

// These are true by being there.
static bool is_flag(mr_field field) {
  return is_one(field.value) && (strcmp(field.name, "use_global_device_ids") == 0 ||
                                 strcmp(field.name, "has_dynamic_root") == 0);
}

const mr_attribute *mr_canonical_attributes(mr_arena *arena, mr_opcode opcode, int count,
                                            const mr_field *fields) {
  if (!count) return NULL;
  if (opcode == MR_OP_UNKNOWN) return mr_dictionary_attribute(arena, count, fields);
  mr_field *kept = MR_NEW_ARRAY(arena, mr_field, count);
  int kept_count = 0;
  for (int i = 0; i < count; i++) {
    mr_field field = fields[i];
    bool is_dense = field.value->kind == MR_ATTRIBUTE_DENSE;
    if (is_dense && opcode != MR_OP_CUSTOM_CALL && is_list_name(field.name)) {
      field.value = mr_dense_as_integers(arena, field.value);
    }
    if (has_default_value(opcode, field)) continue;
    if (is_flag(field)) field.value = mr_unit_attribute();
    kept[kept_count++] = field;
  }
  return kept_count ? mr_dictionary_attribute(arena, kept_count, kept) : NULL;
}

const char *mr_repeated_field(const mr_attribute *dictionary) {
  for (int i = 1; dictionary && i < dictionary->count; i++) {
    const char *name = dictionary->fields[i].name;
    if (strcmp(dictionary->fields[i - 1].name, name) == 0) return name;
  }
  return NULL;
}
