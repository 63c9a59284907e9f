#include "formats/bytecode/op_versions.h"

#include <stdlib.h>
#include <string.h>

#include "formats/bytecode/encoding.h"

typedef struct op_history {
  const char *base;
  int first_since;
  const char *attributes;
  int second_since;  // Zero if there is no second version.
  const char *added;
  const char *removed;
} op_history;

static const op_history histories[] = {
    {"all_gather", MR_VHLO(0, 9), "all_gather_dim channel_id replica_groups use_global_device_ids",
     MR_VHLO(1, 5), ""},
    {"all_reduce", MR_VHLO(0, 9), "channel_id replica_groups use_global_device_ids", MR_VHLO(1, 5),
     ""},
    {"all_to_all", MR_VHLO(0, 9),
     "channel_id concat_dimension replica_groups split_count split_dimension", MR_VHLO(1, 5), ""},
    {"async_done", MR_VHLO(1, 15), ""},
    {"async_start", MR_VHLO(1, 15), ""},
    {"batch_norm_grad", MR_VHLO(0, 9), "epsilon feature_index"},
    {"batch_norm_inference", MR_VHLO(0, 9), "epsilon feature_index"},
    {"batch_norm_training", MR_VHLO(0, 9), "epsilon feature_index"},
    {"broadcast", MR_VHLO(0, 9), "broadcast_sizes"},
    {"broadcast_in_dim", MR_VHLO(0, 9), "broadcast_dimensions"},
    {"call", MR_VHLO(0, 9), "callee"},
    {"cbrt", MR_VHLO(0, 9), "", MR_VHLO(1, 10), "result_accuracy"},
    {"cholesky", MR_VHLO(0, 9), "lower"},
    {"collective_broadcast", MR_VHLO(0, 16), "channel_id replica_groups", MR_VHLO(1, 20),
     "has_dynamic_root"},
    {"collective_permute", MR_VHLO(0, 9), "channel_id source_target_pairs"},
    {"collective_reduce", MR_VHLO(1, 19),
     "channel_id has_dynamic_root replica_groups use_global_device_ids"},
    {"compare", MR_VHLO(0, 9), "compare_type comparison_direction"},
    {"composite", MR_VHLO(0, 19), "composite_attributes decomposition name version", MR_VHLO(1, 14),
     ""},
    {"concatenate", MR_VHLO(0, 9), "dimension"},
    {"constant", MR_VHLO(0, 9), "value"},
    {"convolution", MR_VHLO(0, 9),
     "batch_group_count feature_group_count input_batch_dimension input_feature_dimension "
     "input_spatial_dimensions kernel_input_feature_dimension kernel_output_feature_dimension "
     "kernel_spatial_dimensions lhs_dilation output_batch_dimension output_feature_dimension "
     "output_spatial_dimensions padding precision_config rhs_dilation window_reversal "
     "window_strides"},
    {"cosine", MR_VHLO(0, 9), "", MR_VHLO(1, 10), "result_accuracy"},
    {"cross-replica-sum", MR_VHLO(0, 9), "replica_groups"},
    {"custom_call", MR_VHLO(0, 9),
     "api_version backend_config call_target_name called_computations has_side_effect "
     "operand_layouts output_operand_aliases result_layouts",
     MR_VHLO(1, 18), "result_tilings"},
    {"dot", MR_VHLO(0, 9), "precision_config"},
    {"dot_general", MR_VHLO(0, 9),
     "lhs_batching_dimensions lhs_contracting_dimensions precision_config rhs_batching_dimensions "
     "rhs_contracting_dimensions",
     MR_VHLO(1, 6),
     "accumulation_type allow_imprecise_accumulation lhs_component_count lhs_precision_type "
     "num_primitive_operations rhs_component_count rhs_precision_type"},
    {"dynamic_broadcast_in_dim", MR_VHLO(0, 9),
     "broadcast_dimensions known_expanding_dimensions known_nonexpanding_dimensions"},
    {"dynamic_conv", MR_VHLO(0, 9),
     "batch_group_count feature_group_count input_batch_dimension input_feature_dimension "
     "input_spatial_dimensions kernel_input_feature_dimension kernel_output_feature_dimension "
     "kernel_spatial_dimensions lhs_dilation output_batch_dimension output_feature_dimension "
     "output_spatial_dimensions padding precision_config rhs_dilation window_reversal "
     "window_strides",
     MR_VHLO(0, 20), "", "padding"},
    {"dynamic_gather", MR_VHLO(0, 9),
     "collapsed_slice_dims index_vector_dim indices_are_sorted offset_dims start_index_map",
     MR_VHLO(1, 1), "operand_batching_dims start_indices_batching_dims"},
    {"dynamic_iota", MR_VHLO(0, 9), "iota_dimension"},
    {"dynamic_slice", MR_VHLO(0, 9), "slice_sizes"},
    {"einsum", MR_VHLO(0, 9), "einsum_config"},
    {"exp2", MR_VHLO(1, 23), "result_accuracy"},
    {"exponential", MR_VHLO(0, 9), "", MR_VHLO(1, 9), "result_accuracy"},
    {"exponential_minus_one", MR_VHLO(0, 9), "", MR_VHLO(1, 10), "result_accuracy"},
    {"fft", MR_VHLO(0, 9), "fft_length fft_type"},
    {"fma", MR_VHLO(1, 24), ""},
    {"func", MR_VHLO(0, 9), "arg_attrs function_type res_attrs sym_name sym_visibility"},
    {"gather", MR_VHLO(0, 9),
     "collapsed_slice_dims index_vector_dim indices_are_sorted offset_dims slice_sizes "
     "start_index_map",
     MR_VHLO(1, 1), "operand_batching_dims start_indices_batching_dims"},
    {"get_dimension_size", MR_VHLO(0, 9), "dimension"},
    {"get_tuple_element", MR_VHLO(0, 9), "index"},
    {"infeed", MR_VHLO(0, 9), "infeed_config layout"},
    {"iota", MR_VHLO(0, 9), "iota_dimension"},
    {"log", MR_VHLO(0, 9), "", MR_VHLO(1, 10), "result_accuracy"},
    {"log2", MR_VHLO(1, 23), "result_accuracy"},
    {"log_plus_one", MR_VHLO(0, 9), "", MR_VHLO(1, 10), "result_accuracy"},
    {"logistic", MR_VHLO(0, 9), "", MR_VHLO(1, 10), "result_accuracy"},
    {"map", MR_VHLO(0, 9), "dimensions"},
    {"outfeed", MR_VHLO(0, 9), "outfeed_config"},
    {"pad", MR_VHLO(0, 9), "edge_padding_high edge_padding_low interior_padding"},
    {"recv", MR_VHLO(0, 9), "channel_id channel_type is_host_transfer", MR_VHLO(1, 12),
     "source_target_pairs"},
    {"reduce", MR_VHLO(0, 9), "dimensions"},
    {"reduce_precision", MR_VHLO(0, 9), "exponent_bits mantissa_bits"},
    {"reduce_scatter", MR_VHLO(0, 9),
     "channel_id replica_groups scatter_dimension use_global_device_ids"},
    {"reduce_window", MR_VHLO(0, 9),
     "base_dilations padding window_dilations window_dimensions window_strides"},
    {"reverse", MR_VHLO(0, 9), "dimensions"},
    {"rng", MR_VHLO(0, 9), "rng_distribution"},
    {"rng_bit_generator", MR_VHLO(0, 9), "rng_algorithm"},
    {"rsqrt", MR_VHLO(0, 9), "", MR_VHLO(1, 10), "result_accuracy"},
    {"scatter", MR_VHLO(0, 9),
     "index_vector_dim indices_are_sorted inserted_window_dims scatter_dims_to_operand_dims "
     "unique_indices update_window_dims",
     MR_VHLO(1, 1), "input_batching_dims scatter_indices_batching_dims"},
    {"select_and_scatter", MR_VHLO(0, 9), "padding window_dimensions window_strides"},
    {"send", MR_VHLO(0, 9), "channel_id channel_type is_host_transfer", MR_VHLO(1, 12),
     "source_target_pairs"},
    {"set_dimension_size", MR_VHLO(0, 9), "dimension"},
    {"sine", MR_VHLO(0, 9), "", MR_VHLO(1, 10), "result_accuracy"},
    {"slice", MR_VHLO(0, 9), "limit_indices start_indices strides"},
    {"sort", MR_VHLO(0, 9), "dimension is_stable"},
    {"sqrt", MR_VHLO(0, 9), "", MR_VHLO(1, 10), "result_accuracy"},
    {"tan", MR_VHLO(1, 4), "", MR_VHLO(1, 10), "result_accuracy"},
    {"tanh", MR_VHLO(0, 9), "", MR_VHLO(1, 10), "result_accuracy"},
    {"torch_index_select", MR_VHLO(0, 9), "batch_dims dim"},
    {"transpose", MR_VHLO(0, 9), "permutation"},
    {"triangular_solve", MR_VHLO(0, 9), "left_side lower transpose_a unit_diagonal"},
    {"unary_einsum", MR_VHLO(0, 9), "einsum_config"},
};

static const char *const foreign_ops[][2] = {
    {"builtin.module", "?sym_name ?sym_visibility"},
    {"mpmd.assign", "?origin"},
    {"mpmd.call", "callee"},
    {"mpmd.for", "iterations ?unroll_factor"},
    {"mpmd.fragment", "?in_shardings mesh_name origin ?out_shardings ?stage_id"},
    {"mpmd.fragment_call", "callee mesh_name origin"},
    {"mpmd.named_computation", "origin"},
    {"mpmd.named_tensor", "name"},
    {"mpmd.reduce", "?reduction"},
    {"mpmd.unassign", "?origin"},
    {"sdy.all_gather", "gathering_axes out_sharding"},
    {"sdy.all_reduce", "out_sharding reduction_axes ?reduction_op"},
    {"sdy.all_slice", "out_sharding slicing_axes"},
    {"sdy.all_to_all", "out_sharding params"},
    {"sdy.collective_permute", "out_sharding"},
    {"sdy.constant", "value"},
    {"sdy.data_flow_edge", "?sharding"},
    {"sdy.manual_computation", "in_shardings manual_axes out_shardings"},
    {"sdy.mesh", "mesh sym_name"},
    {"sdy.named_computation", "?in_shardings name ?out_shardings"},
    {"sdy.propagation_barrier", "allowed_direction"},
    {"sdy.reduce_scatter", "out_sharding reduce_scatter_axes ?reduction_op"},
    {"sdy.replicated_to_unreduced", "axes out_sharding"},
    {"sdy.reshard", "sharding"},
    {"sdy.sharded_to_unreduced", "axes out_sharding"},
    {"sdy.sharding_constraint", "sharding"},
    {"sdy.sharding_group", "group_id"},
};

static void add_words(mr_arena *arena, const char *words, const char *except, mr_name_list *list) {
  while (*words) {
    size_t length = strcspn(words, " ");
    const char *word = mr_arena_copy_text(arena, words, length);
    if (!except || strcmp(word, except) != 0) MR_PUSH(arena, list, word);
    words += length + (words[length] == ' ');
  }
}

static int compare_names(const void *a, const void *b) {
  return strcmp(*(const char *const *)a, *(const char *const *)b);
}

bool mr_op_version_find(mr_arena *arena, const char *base, int number, mr_op_version *out_version) {
  op_history history = {base, MR_VHLO(0, 9), ""};
  for (size_t i = 0; i < MR_COUNT_OF(histories); i++) {
    if (strcmp(histories[i].base, base) == 0) history = histories[i];
  }
  bool is_second = number == 2 && history.second_since;
  if (number != 1 && !is_second) return false;
  mr_name_list names = {0};
  add_words(arena, history.attributes, is_second ? history.removed : NULL, &names);
  if (is_second) add_words(arena, history.added, NULL, &names);
  if (names.count) qsort(names.items, (size_t)names.count, sizeof *names.items, compare_names);
  *out_version =
      (mr_op_version){number, is_second ? history.second_since : history.first_since, names};
  return true;
}

bool mr_foreign_op_attributes(mr_arena *arena, const char *name, mr_name_list *out_attributes) {
  for (size_t i = 0; i < MR_COUNT_OF(foreign_ops); i++) {
    if (strcmp(foreign_ops[i][0], name) != 0) continue;
    add_words(arena, foreign_ops[i][1], NULL, out_attributes);
    return true;
  }
  return false;
}
