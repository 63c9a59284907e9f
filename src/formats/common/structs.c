#include "formats/common/structs.h"

#include <string.h>

static const mr_struct_schema schemas[] = {
    {"stablehlo.dot",
     {{"lhs_batching_dimensions", MR_FIELD_OPTIONAL_LIST},
      {"rhs_batching_dimensions", MR_FIELD_OPTIONAL_LIST},
      {"lhs_contracting_dimensions", MR_FIELD_OPTIONAL_LIST},
      {"rhs_contracting_dimensions", MR_FIELD_OPTIONAL_LIST}}},
    {"chlo.ragged_dot",
     {{"lhs_batching_dimensions", MR_FIELD_OPTIONAL_LIST},
      {"rhs_batching_dimensions", MR_FIELD_OPTIONAL_LIST},
      {"lhs_contracting_dimensions", MR_FIELD_OPTIONAL_LIST},
      {"rhs_contracting_dimensions", MR_FIELD_OPTIONAL_LIST},
      {"lhs_ragged_dimensions", MR_FIELD_OPTIONAL_LIST},
      {"rhs_group_dimensions", MR_FIELD_OPTIONAL_LIST}}},
    {"stablehlo.gather",
     {{"offset_dims", MR_FIELD_OPTIONAL_LIST},
      {"collapsed_slice_dims", MR_FIELD_OPTIONAL_LIST},
      {"operand_batching_dims", MR_FIELD_OPTIONAL_LIST},
      {"start_indices_batching_dims", MR_FIELD_OPTIONAL_LIST},
      {"start_index_map", MR_FIELD_OPTIONAL_LIST},
      {"index_vector_dim", MR_FIELD_INTEGER}}},
    {"stablehlo.scatter",
     {{"update_window_dims", MR_FIELD_OPTIONAL_LIST},
      {"inserted_window_dims", MR_FIELD_OPTIONAL_LIST},
      {"input_batching_dims", MR_FIELD_OPTIONAL_LIST},
      {"scatter_indices_batching_dims", MR_FIELD_OPTIONAL_LIST},
      {"scatter_dims_to_operand_dims", MR_FIELD_OPTIONAL_LIST},
      {"index_vector_dim", MR_FIELD_INTEGER}}},
    {"stablehlo.conv",
     {{"input_batch_dimension", MR_FIELD_INTEGER},
      {"input_feature_dimension", MR_FIELD_INTEGER},
      {"input_spatial_dimensions", MR_FIELD_LIST},
      {"kernel_input_feature_dimension", MR_FIELD_INTEGER},
      {"kernel_output_feature_dimension", MR_FIELD_INTEGER},
      {"kernel_spatial_dimensions", MR_FIELD_LIST},
      {"output_batch_dimension", MR_FIELD_INTEGER},
      {"output_feature_dimension", MR_FIELD_INTEGER},
      {"output_spatial_dimensions", MR_FIELD_LIST}}},
    {"stablehlo.dot_algorithm",
     {{"lhs_precision_type", MR_FIELD_ANY},
      {"rhs_precision_type", MR_FIELD_ANY},
      {"accumulation_type", MR_FIELD_ANY},
      {"lhs_component_count", MR_FIELD_INTEGER},
      {"rhs_component_count", MR_FIELD_INTEGER},
      {"num_primitive_operations", MR_FIELD_INTEGER},
      {"allow_imprecise_accumulation", MR_FIELD_ANY}}},
    {"stablehlo.output_operand_alias",
     {{"output_tuple_indices", MR_FIELD_LIST},
      {"operand_index", MR_FIELD_INTEGER},
      {"operand_tuple_indices", MR_FIELD_LIST}}},
    {"stablehlo.channel_handle", {{"handle", MR_FIELD_INTEGER}, {"type", MR_FIELD_INTEGER}}},
    {"stablehlo.result_accuracy",
     {{"atol", MR_FIELD_REAL},
      {"rtol", MR_FIELD_REAL},
      {"ulps", MR_FIELD_INTEGER},
      {"mode", MR_FIELD_ANY}}},
    {"stablehlo.replica_group_mesh_axes", {{"mesh", MR_FIELD_ANY}, {"axes", MR_FIELD_STRUCTS}}},
    {"stablehlo.axis_ref", {{"name", MR_FIELD_ANY}, {"sub_axis_info", MR_FIELD_OPTIONAL_ANY}}},
    {"stablehlo.sub_axis_info", {{"pre_size", MR_FIELD_INTEGER}, {"size", MR_FIELD_INTEGER}}},
    {"stablehlo.mesh", {{"axes", MR_FIELD_STRUCTS}, {"device_ids", MR_FIELD_OPTIONAL_ANY}}},
    {"stablehlo.mesh_axis", {{"name", MR_FIELD_ANY}, {"size", MR_FIELD_INTEGER}}},
};

const mr_struct_schema *mr_struct_schema_find(const char *name) {
  for (size_t i = 0; i < MR_COUNT_OF(schemas); i++) {
    if (strcmp(schemas[i].name, name) == 0) return &schemas[i];
  }
  return NULL;
}

static const mr_attribute *default_value(mr_arena *arena, mr_field_kind kind) {
  switch (kind) {
    case MR_FIELD_INTEGER:
      return mr_integer_attribute(arena, MR_I64, 0);
    case MR_FIELD_LIST:
      return mr_integers_attribute(arena, MR_NO_INTEGERS);
    case MR_FIELD_REAL:
      return mr_float_attribute(arena, MR_F64, 0);
    case MR_FIELD_STRUCTS:
      return mr_array_attribute(arena, 0, NULL);
    default:
      return NULL;
  }
}

static bool has_kind(const mr_attribute *value, mr_field_kind kind) {
  if (!value) return kind != MR_FIELD_ANY;
  switch (kind) {
    case MR_FIELD_INTEGER:
      return value->kind == MR_ATTRIBUTE_INTEGER;
    case MR_FIELD_LIST:
    case MR_FIELD_OPTIONAL_LIST:
      return value->kind == MR_ATTRIBUTE_INTEGERS;
    case MR_FIELD_REAL:
      return value->kind == MR_ATTRIBUTE_FLOAT;
    case MR_FIELD_STRUCTS:
      return value->kind == MR_ATTRIBUTE_ARRAY;
    default:
      return true;
  }
}

const mr_attribute *mr_struct_from_values(mr_arena *arena, const mr_struct_schema *schema,
                                          const mr_attribute *const *values) {
  mr_field fields[MR_MAX_STRUCT_FIELDS];
  int count = 0;
  for (int i = 0; schema->fields[i].name; i++) {
    mr_field_kind kind = schema->fields[i].kind;
    const mr_attribute *value = values[i] ? values[i] : default_value(arena, kind);
    if (!has_kind(value, kind)) return NULL;
    if (!value || (kind == MR_FIELD_OPTIONAL_LIST && !value->integers.count)) continue;
    fields[count++] = (mr_field){schema->fields[i].name, value};
  }
  return mr_struct_attribute(arena, schema->name, count, fields);
}
