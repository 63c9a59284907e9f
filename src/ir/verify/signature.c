#include "ir/verify/signature.h"

#include <ctype.h>
#include <string.h>

#define KIND(kind) (1U << MR_KIND_##kind)
#define INTEGER_KINDS (KIND(SIGNED) | KIND(UNSIGNED))
#define NUMBER_KINDS (INTEGER_KINDS | KIND(FLOAT) | KIND(COMPLEX))

typedef struct type_class {
  unsigned element_kinds;
  const char *description;
} type_class;

static const type_class type_classes['z' + 1] = {
    ['b'] = {KIND(BOOL), "a tensor of booleans"},
    ['c'] = {KIND(FLOAT) | KIND(COMPLEX), "a tensor of floats or complex numbers"},
    ['f'] = {KIND(FLOAT), "a tensor of floats"},
    ['i'] = {INTEGER_KINDS, "a tensor of integers"},
    ['k'] = {0, "a token"},
    ['l'] = {INTEGER_KINDS | KIND(BOOL), "a tensor of booleans or integers"},
    ['n'] = {NUMBER_KINDS, "a tensor of numbers"},
    ['p'] = {NUMBER_KINDS | KIND(BOOL), "a tensor"},
    ['s'] = {NUMBER_KINDS & ~KIND(UNSIGNED), "a tensor of signed numbers"},
    ['t'] = {NUMBER_KINDS | KIND(BOOL), "a tensor that is not quantized per axis"},
    ['z'] = {KIND(COMPLEX), "a tensor of complex numbers"},
};

static bool is_in_class(const mr_type *type, char letter) {
  if (letter == 'a') return true;
  if (letter == 'k') return type->kind == MR_TYPE_TOKEN;
  if (type->kind != MR_TYPE_TENSOR) return false;
  if (type->quantization) {
    return letter == 'p' ||
           (type->quantization->dimension < 0 && (letter == 't' || isupper(letter)));
  }
  return type_classes[tolower(letter)].element_kinds >> mr_traits(type->element)->kind & 1;
}

static mr_status verify_values(const mr_checker *check, const char *noun, const char *pattern,
                               int count, const mr_type *const *types) {
  bool is_variadic = strchr(pattern, '*');
  int fixed = (int)strlen(pattern) - (is_variadic ? 2 : 0);
  MR_REQUIRE(is_variadic ? count >= fixed : count == fixed, "expected %s%d %s%s, but found %d",
             is_variadic ? "at least " : "", fixed, noun, fixed == 1 ? "" : "s", count);
  for (int i = 0; *pattern; pattern++) {
    char letter = *pattern;
    int repeats = pattern[1] == '*' ? count - fixed : 1;
    pattern += pattern[1] == '*';
    for (; repeats > 0; repeats--, i++) {
      MR_REQUIRE(is_in_class(types[i], letter), "expected %s %d to be %s, but found %s", noun, i,
                 type_classes[tolower(letter)].description, mr_show_type(check, types[i]));
    }
  }
  return MR_OK;
}

// Throughout StableHLO an attribute's name tells its kind.
typedef struct attribute_rule {
  const char *names;
  mr_attribute_kind kind;
  const char *choices;  // An enum's values, or a struct's fields.
} attribute_rule;

#define DOT_FIELDS                                                                 \
  "lhs_batching_dimensions? rhs_batching_dimensions? lhs_contracting_dimensions? " \
  "rhs_contracting_dimensions?"

static const attribute_rule attribute_rules[] = {
    {"dimension iota_dimension index index_vector_dim feature_group_count batch_group_count k "
     "indices_are_sorted unique_indices is_stable exponent_bits mantissa_bits feature_index lower "
     "left_side unit_diagonal has_side_effect reverse is_reverse is_associative scan_dim_size dim "
     "batch_dims version all_gather_dim scatter_dimension split_dimension concat_dimension "
     "split_count is_host_transfer handle type epilogue_columns flops input_batch_dimension "
     "input_feature_dimension kernel_input_feature_dimension kernel_output_feature_dimension "
     "output_batch_dimension output_feature_dimension lhs_component_count rhs_component_count "
     "num_primitive_operations allow_imprecise_accumulation",
     MR_ATTRIBUTE_INTEGER},
    {"broadcast_dimensions dimensions start_indices limit_indices strides permutation slice_sizes "
     "edge_padding_low edge_padding_high interior_padding window_dimensions window_strides "
     "base_dilations window_dilations lhs_dilation rhs_dilation window_reversal fft_length "
     "broadcast_sizes known_expanding_dimensions known_nonexpanding_dimensions aliases "
     "lhs_batching_dimensions rhs_batching_dimensions lhs_contracting_dimensions "
     "rhs_contracting_dimensions lhs_ragged_dimensions rhs_group_dimensions offset_dims "
     "collapsed_slice_dims operand_batching_dims start_indices_batching_dims start_index_map "
     "update_window_dims inserted_window_dims input_batching_dims scatter_indices_batching_dims "
     "scatter_dims_to_operand_dims input_spatial_dimensions kernel_spatial_dimensions "
     "output_spatial_dimensions operandSegmentSizes",
     MR_ATTRIBUTE_INTEGERS},
    {"comparison_direction", MR_ATTRIBUTE_ENUM, "EQ NE GE GT LE LT"},
    {"compare_type", MR_ATTRIBUTE_ENUM, "NOTYPE FLOAT TOTALORDER SIGNED UNSIGNED"},
    {"callee decomposition", MR_ATTRIBUTE_SYMBOL},
    {"call_target_name name einsum_config kernel parameters infeed_config outfeed_config computes",
     MR_ATTRIBUTE_STRING},
    {"padding source_target_pairs", MR_ATTRIBUTE_DENSE},
    {"precision_config called_computations operand_layouts result_layouts output_operand_aliases "
     "layout",
     MR_ATTRIBUTE_ARRAY},
    {"dot_dimension_numbers", MR_ATTRIBUTE_STRUCT, DOT_FIELDS},
    {"dimension_numbers", MR_ATTRIBUTE_STRUCT,
     "offset_dims? collapsed_slice_dims? operand_batching_dims? start_indices_batching_dims? "
     "start_index_map? index_vector_dim? input_spatial_dimensions? kernel_spatial_dimensions? "
     "output_spatial_dimensions?"},
    {"scatter_dimension_numbers", MR_ATTRIBUTE_STRUCT,
     "update_window_dims? inserted_window_dims? input_batching_dims? "
     "scatter_indices_batching_dims? scatter_dims_to_operand_dims? index_vector_dim?"},
    {"ragged_dot_dimension_numbers", MR_ATTRIBUTE_STRUCT,
     DOT_FIELDS " lhs_ragged_dimensions rhs_group_dimensions?"},
    {"algorithm", MR_ATTRIBUTE_STRUCT,
     "lhs_precision_type rhs_precision_type accumulation_type lhs_component_count "
     "rhs_component_count num_primitive_operations allow_imprecise_accumulation?"},
    {"lhs_precision_type rhs_precision_type accumulation_type", MR_ATTRIBUTE_TYPE},
    {"channel_handle", MR_ATTRIBUTE_STRUCT, "handle? type?"},
    {"composite_attributes", MR_ATTRIBUTE_DICTIONARY},
    {"use_global_device_ids has_dynamic_root", MR_ATTRIBUTE_UNIT},
    {"epsilon", MR_ATTRIBUTE_FLOAT},
    {"fft_type", MR_ATTRIBUTE_ENUM, "FFT IFFT RFFT IRFFT"},
    {"transpose_a", MR_ATTRIBUTE_ENUM, "NO_TRANSPOSE TRANSPOSE ADJOINT"},
    {"rng_algorithm", MR_ATTRIBUTE_ENUM, "DEFAULT THREE_FRY PHILOX"},
    {"rng_distribution", MR_ATTRIBUTE_ENUM, "UNIFORM NORMAL"},
};

static const char *const kind_descriptions[] = {
    [MR_ATTRIBUTE_UNIT] = "a flag",
    [MR_ATTRIBUTE_INTEGER] = "an integer or boolean",
    [MR_ATTRIBUTE_FLOAT] = "a float",
    [MR_ATTRIBUTE_STRING] = "a string",
    [MR_ATTRIBUTE_SYMBOL] = "a symbol",
    [MR_ATTRIBUTE_TYPE] = "a type",
    [MR_ATTRIBUTE_INTEGERS] = "an array<...> of integers",
    [MR_ATTRIBUTE_DENSE] = "a dense<...> tensor",
    [MR_ATTRIBUTE_ARRAY] = "a list",
    [MR_ATTRIBUTE_DICTIONARY] = "a dictionary",
    [MR_ATTRIBUTE_ENUM] = "an enum",
    [MR_ATTRIBUTE_STRUCT] = "a struct",
    [MR_ATTRIBUTE_OPAQUE] = "an attribute of another dialect",
};

static bool has_word(const char *words, const char *word) {
  size_t length = strlen(word);
  if (length == 0 || strchr(word, ' ')) return false;
  for (const char *found = strstr(words, word); found; found = strstr(found + 1, word)) {
    bool starts_word = found == words || found[-1] == ' ';
    if (starts_word && (found[length] == ' ' || found[length] == '\0')) return true;
  }
  return false;
}

static mr_status verify_fields(const mr_checker *check, const mr_attribute *owner,
                               const char *names);

static mr_status verify_attribute(const mr_checker *check, const char *name,
                                  const mr_attribute *value) {
  const attribute_rule *rule = attribute_rules;
  while (!has_word(rule->names, name)) rule++;
  MR_REQUIRE(value->kind == rule->kind, "expected %s to be %s, but found %s", name,
             kind_descriptions[rule->kind], kind_descriptions[value->kind]);
  if (rule->kind == MR_ATTRIBUTE_DENSE) {
    MR_REQUIRE(value->type->element == MR_I64, "expected %s to hold i64, but found %s", name,
               mr_show_type(check, value->type));
  }
  if (rule->kind == MR_ATTRIBUTE_ENUM) {
    MR_REQUIRE(has_word(rule->choices, value->text), "expected %s to be one of %s, but found %s",
               name, rule->choices, value->text);
  }
  return rule->kind == MR_ATTRIBUTE_STRUCT ? verify_fields(check, value, rule->choices) : MR_OK;
}

static mr_status verify_fields(const mr_checker *check, const mr_attribute *owner,
                               const char *names) {
  while (names && *names) {
    char name[64] = {0};
    size_t length = strcspn(names, "? ");
    memcpy(name, names, length);
    const mr_attribute *value = mr_get(owner, name);
    MR_REQUIRE(value || names[length] == '?', "expected the attribute %s, but found none", name);
    if (value) MR_TRY(verify_attribute(check, name, value));
    names += length + strspn(names + length, "? ");
  }
  return MR_OK;
}

mr_status mr_verify_signature(const mr_checker *check, const mr_op_rule *rule) {
  const mr_op *op = check->op;
  MR_TRY(verify_values(check, "operand", rule->operands, op->operand_count, check->in));
  MR_TRY(verify_values(check, "result", rule->results, op->result_count, check->out));
  if (rule->region_count != MR_ANY_REGIONS) {
    MR_TRY(mr_expect_count(check, "regions", op->region_count, rule->region_count));
  }
  for (int i = 0; i < op->region_count; i++) {
    const mr_op *last = op->regions[i]->last;
    MR_REQUIRE(last && last->opcode == MR_OP_RETURN,
               "expected region %d to end in stablehlo.return, but found %s", i,
               last ? last->name : "no op");
  }
  return verify_fields(check, op->attributes, rule->attributes);
}
