#include "formats/bytecode/vhlo_attributes.h"

#include <string.h>

#include "formats/common/dense.h"
#include "formats/common/structs.h"

typedef struct spread_struct {
  mr_opcode opcode;
  const char *attribute;
  const char *schema;
} spread_struct;

static const spread_struct spread_structs[] = {
    {MR_OP_CONVOLUTION, "dimension_numbers", "stablehlo.conv"},
    {MR_OP_DYNAMIC_CONV, "dimension_numbers", "stablehlo.conv"},
    {MR_OP_DOT_GENERAL, "dot_dimension_numbers", "stablehlo.dot"},
    {MR_OP_DOT_GENERAL, "algorithm", "stablehlo.dot_algorithm"},
    {MR_OP_GATHER, "dimension_numbers", "stablehlo.gather"},
    {MR_OP_DYNAMIC_GATHER, "dimension_numbers", "stablehlo.gather"},
    {MR_OP_SCATTER, "scatter_dimension_numbers", "stablehlo.scatter"},
};

static mr_field *find(mr_field_list *fields, const char *name) {
  for (int i = 0; i < fields->count; i++) {
    if (strcmp(fields->items[i].name, name) == 0) return &fields->items[i];
  }
  return NULL;
}

static const mr_attribute *take(mr_field_list *fields, const char *name) {
  mr_field *field = find(fields, name);
  if (!field) return NULL;
  const mr_attribute *value = field->value;
  *field = fields->items[--fields->count];
  return value;
}

static bool is_none(const mr_attribute *value) {
  return value->kind == MR_ATTRIBUTE_TYPE && value->type->kind == MR_TYPE_OPAQUE;
}

static bool gather_struct(mr_arena *arena, const spread_struct *spread, mr_field_list *fields) {
  const mr_struct_schema *schema = mr_struct_schema_find(spread->schema);
  const mr_attribute *values[MR_MAX_STRUCT_FIELDS] = {0};
  bool is_present = false;
  for (int i = 0; schema->fields[i].name; i++) {
    values[i] = mr_dense_as_integers(arena, take(fields, schema->fields[i].name));
    is_present |= values[i] && !is_none(values[i]);
  }
  if (!is_present) return true;
  const mr_attribute *gathered = mr_struct_from_values(arena, schema, values);
  if (gathered) MR_PUSH(arena, fields, (mr_field){spread->attribute, gathered});
  return gathered != NULL;
}

static bool is_send_or_receive(mr_opcode opcode) {
  return opcode == MR_OP_SEND || opcode == MR_OP_RECV;
}

static bool gather_channel(mr_arena *arena, mr_opcode opcode, mr_field_list *fields) {
  const mr_attribute *values[] = {take(fields, "channel_id"), take(fields, "channel_type")};
  if (!values[0] || (!values[0]->integer && !is_send_or_receive(opcode))) return true;
  const mr_attribute *handle =
      mr_struct_from_values(arena, mr_struct_schema_find("stablehlo.channel_handle"), values);
  if (handle) MR_PUSH(arena, fields, (mr_field){"channel_handle", handle});
  return handle != NULL;
}

static const mr_attribute *as_symbols(mr_arena *arena, const mr_attribute *value) {
  if (value->kind == MR_ATTRIBUTE_STRING) return mr_symbol_attribute(arena, value->text);
  if (value->kind != MR_ATTRIBUTE_ARRAY) return value;
  const mr_attribute **items = MR_NEW_ARRAY(arena, const mr_attribute *, value->count);
  for (int i = 0; i < value->count; i++) items[i] = as_symbols(arena, value->fields[i].value);
  return mr_array_attribute(arena, value->count, items);
}

static const char *symbol_attribute_of(mr_opcode opcode) {
  if (opcode == MR_OP_CALL) return "callee";
  if (opcode == MR_OP_COMPOSITE) return "decomposition";
  return opcode == MR_OP_CUSTOM_CALL ? "called_computations" : NULL;
}

// The two lists come together, so one may be empty where the other is not.
static void drop_empty_layouts(mr_field_list *fields) {
  const mr_field *of_operands = find(fields, "operand_layouts");
  const mr_field *of_results = find(fields, "result_layouts");
  if (!of_operands || !of_results || of_operands->value->count || of_results->value->count) return;
  take(fields, "operand_layouts");
  take(fields, "result_layouts");
}

mr_status mr_attributes_from_vhlo(mr_module *module, mr_op *op, mr_field_list *fields) {
  mr_arena *arena = module->arena;
  bool is_valid = true;
  for (size_t i = 0; i < MR_COUNT_OF(spread_structs); i++) {
    if (spread_structs[i].opcode != op->opcode) continue;
    is_valid &= gather_struct(arena, &spread_structs[i], fields);
  }
  if (mr_opcode_has_trait(op->opcode, MR_COLLECTIVE) || is_send_or_receive(op->opcode)) {
    is_valid &= gather_channel(arena, op->opcode, fields);
  }
  if (!is_valid) return mr_op_error(op, MR_INVALID_ARGUMENT, "an attribute is of the wrong kind");
  const char *symbol_name = symbol_attribute_of(op->opcode);
  mr_field *symbol = symbol_name ? find(fields, symbol_name) : NULL;
  if (symbol) symbol->value = as_symbols(arena, symbol->value);
  if (op->opcode == MR_OP_CUSTOM_CALL) drop_empty_layouts(fields);
  if (op->opcode == MR_OP_DYNAMIC_CONV) take(fields, "padding");  // An operand overrides it.
  op->attributes = mr_canonical_attributes(arena, op->opcode, fields->count, fields->items);
  return MR_OK;
}

const mr_attribute *mr_attributes_for_vhlo(mr_arena *arena, const mr_op *op) {
  mr_field_list fields = {0};
  for (int i = 0; op->attributes && i < op->attributes->count; i++) {
    MR_PUSH(arena, &fields, op->attributes->fields[i]);
  }
  for (size_t i = 0; i < MR_COUNT_OF(spread_structs); i++) {
    if (spread_structs[i].opcode != op->opcode) continue;
    const mr_attribute *spread = take(&fields, spread_structs[i].attribute);
    for (int j = 0; spread && spread->name && j < spread->count; j++) {
      const mr_attribute *value = spread->fields[j].value;
      bool is_empty = value->kind == MR_ATTRIBUTE_INTEGERS && !value->integers.count;
      if (!is_empty) MR_PUSH(arena, &fields, spread->fields[j]);
    }
  }
  const mr_attribute *handle = take(&fields, "channel_handle");
  if (mr_get(handle, "handle")) {
    MR_PUSH(arena, &fields, (mr_field){"channel_id", mr_get(handle, "handle")});
  }
  if (mr_get(handle, "type") && is_send_or_receive(op->opcode)) {
    MR_PUSH(arena, &fields, (mr_field){"channel_type", mr_get(handle, "type")});
  }
  return mr_canonical_attributes(arena, op->opcode, fields.count, fields.items);
}

static bool is_among(const char *name, const char *words) {
  size_t length = strlen(name);
  for (const char *found = words; (found = strstr(found, name)); found++) {
    if ((found == words || found[-1] == ' ') && (!found[length] || found[length] == ' '))
      return true;
  }
  return false;
}

static const mr_attribute *window_default(mr_arena *arena, const mr_op *op, const char *name) {
  static const int64_t zeros[2 * MR_MAX_RANK];
  static const int64_t one = 1;
  bool is_convolution = op->opcode == MR_OP_CONVOLUTION || op->opcode == MR_OP_DYNAMIC_CONV;
  int64_t rank = op->operand_count ? mr_rank(op->operands[0]) : 0;
  if (is_convolution) rank = mr_max(rank - 2, 0);
  if (is_among(name, "padding")) {
    return mr_dense_from_integers(arena, MR_I64, MR_INTEGERS(rank, 2), zeros);
  }
  if (is_among(name, "window_reversal")) {
    return mr_dense_from_integers(arena, MR_BOOL, MR_INTEGERS(rank), zeros);
  }
  if (is_among(name,
               "base_dilations lhs_dilation rhs_dilation window_dilations window_dimensions "
               "window_strides")) {
    return mr_splat_attribute(arena, mr_tensor_type(arena, MR_I64, MR_INTEGERS(rank)), &one);
  }
  return NULL;
}

static const mr_attribute *struct_field_default(mr_arena *arena, const mr_op *op,
                                                const char *name) {
  static const mr_type none = {MR_TYPE_OPAQUE, .spelling = "none"};
  for (size_t i = 0; i < MR_COUNT_OF(spread_structs); i++) {
    if (spread_structs[i].opcode != op->opcode) continue;
    const mr_struct_field *field = mr_struct_schema_find(spread_structs[i].schema)->fields;
    while (field->name && strcmp(field->name, name) != 0) field++;
    if (!field->name) continue;
    if (strcmp(spread_structs[i].attribute, "algorithm") == 0)
      return mr_type_attribute(arena, &none);
    return field->kind == MR_FIELD_INTEGER ? mr_integer_attribute(arena, MR_I64, 0)
                                           : mr_integers_attribute(arena, MR_NO_INTEGERS);
  }
  return window_default(arena, op, name);
}

static const mr_attribute *enum_default(mr_arena *arena, const mr_op *op, const char *name) {
  if (is_among(name, "compare_type")) {
    return mr_enum_attribute(arena, "stablehlo.comparison_type", "NOTYPE");
  }
  if (is_among(name, "precision_config")) {
    const mr_attribute *precision = mr_enum_attribute(arena, "stablehlo.precision", "DEFAULT");
    return mr_array_attribute(arena, 2, (const mr_attribute *[]){precision, precision});
  }
  if (is_among(name, "result_accuracy")) {
    const mr_attribute *mode =
        mr_enum_attribute(arena, "stablehlo.result_accuracy_mode", "DEFAULT");
    return mr_struct_from_values(arena, mr_struct_schema_find("stablehlo.result_accuracy"),
                                 (const mr_attribute *[]){NULL, NULL, NULL, mode});
  }
  return struct_field_default(arena, op, name);
}

const mr_attribute *mr_vhlo_default(mr_arena *arena, const mr_op *op, const char *name) {
  if (is_among(name,
               "has_dynamic_root has_side_effect indices_are_sorted is_host_transfer "
               "is_stable lower unique_indices use_global_device_ids")) {
    return mr_bool_attribute(false);
  }
  if (is_among(name, "backend_config infeed_config outfeed_config")) {
    return mr_string_attribute(arena, "");
  }
  if (is_among(name,
               "called_computations layout operand_layouts output_operand_aliases "
               "result_layouts result_tilings")) {
    return mr_array_attribute(arena, 0, NULL);
  }
  if (is_among(name,
               "known_expanding_dimensions known_nonexpanding_dimensions "
               "source_target_pairs")) {
    return mr_integers_attribute(arena, MR_NO_INTEGERS);
  }
  if (is_among(name, "channel_id channel_type version"))
    return mr_integer_attribute(arena, MR_I64, 0);
  if (is_among(name, "api_version")) return mr_integer_attribute(arena, MR_I32, 1);
  if (is_among(name, "composite_attributes")) return mr_dictionary_attribute(arena, 0, NULL);
  if (op->opcode == MR_OP_SORT) return mr_integer_attribute(arena, MR_I64, -1);
  return enum_default(arena, op, name);
}
