#include "formats/text/forms.h"

#include <string.h>

#include "base/macros.h"

static const mr_form forms[] = {
    {"stablehlo.after_all", MR_SIGNATURE_SAME},
    {"stablehlo.bitcast_convert"},
    {"stablehlo.broadcast", .clauses = {{"sizes", "broadcast_sizes", MR_CLAUSE_LIST}}},
    {"stablehlo.broadcast_in_dim", .clauses = {{"dims", "broadcast_dimensions", MR_CLAUSE_LIST}}},
    {"stablehlo.cholesky", MR_SIGNATURE_SAME, {{"lower", "lower"}}},
    {"stablehlo.complex", MR_SIGNATURE_RESULT},
    {"stablehlo.concatenate", .clauses = {{"dim", "dimension", MR_CLAUSE_INTEGER}}},
    {"stablehlo.create_token", MR_SIGNATURE_SAME},
    {"stablehlo.dot",
     .clauses = {{"precision", "precision_config", MR_CLAUSE_PRECISIONS, "stablehlo.precision"}}},
    {"stablehlo.dot_general",
     .clauses = {{"precision", "precision_config", MR_CLAUSE_PRECISIONS, "stablehlo.precision"},
                 {"algorithm", "algorithm", MR_CLAUSE_STRUCT, "stablehlo.dot_algorithm"}}},
    {"stablehlo.dynamic_broadcast_in_dim",
     .clauses = {{"dims", "broadcast_dimensions", MR_CLAUSE_LIST}}},
    {"stablehlo.dynamic_iota", .clauses = {{"dim", "iota_dimension", MR_CLAUSE_INTEGER}}},
    {"stablehlo.dynamic_pad"},
    {"stablehlo.dynamic_reshape"},
    {"stablehlo.dynamic_slice", .clauses = {{"sizes", "slice_sizes", MR_CLAUSE_LIST}}},
    {"stablehlo.dynamic_update_slice"},
    {"stablehlo.einsum", .clauses = {{"config", "einsum_config"}}},
    {"stablehlo.fft", .clauses = {{"type", "fft_type", MR_CLAUSE_ENUM, "stablehlo.fft_type"},
                                  {"length", "fft_length", MR_CLAUSE_LIST}}},
    {"stablehlo.get_dimension_size", .clauses = {{"dim", "dimension", MR_CLAUSE_INTEGER}}},
    {"stablehlo.iota", MR_SIGNATURE_SAME, {{"dim", "iota_dimension", MR_CLAUSE_INTEGER}}},
    {"stablehlo.is_finite"},
    {"stablehlo.optimization_barrier", MR_SIGNATURE_PAIRWISE},
    {"stablehlo.pad", .clauses = {{"low", "edge_padding_low", MR_CLAUSE_LIST},
                                  {"high", "edge_padding_high", MR_CLAUSE_LIST},
                                  {"interior", "interior_padding", MR_CLAUSE_LIST}}},
    {"stablehlo.partition_id", MR_SIGNATURE_SAME},
    {"stablehlo.real_dynamic_slice"},
    {"stablehlo.replica_id", MR_SIGNATURE_SAME},
    {"stablehlo.reshape"},
    {"stablehlo.return", MR_SIGNATURE_NO_RESULTS},
    {"stablehlo.reverse", MR_SIGNATURE_SAME, {{"dims", "dimensions", MR_CLAUSE_LIST}}},
    {"stablehlo.rng", .clauses = {{"distribution", "rng_distribution", MR_CLAUSE_ENUM,
                                   "stablehlo.rng_distribution"}}},
    {"stablehlo.rng_bit_generator",
     .clauses = {{"algorithm", "rng_algorithm", MR_CLAUSE_ENUM, "stablehlo.rng_algorithm"}}},
    {"stablehlo.select", MR_SIGNATURE_SELECT},
    {"stablehlo.set_dimension_size", .clauses = {{"dim", "dimension", MR_CLAUSE_INTEGER}}},
    {"stablehlo.transpose", .clauses = {{"dims", "permutation", MR_CLAUSE_LIST}}},
    {"stablehlo.tuple", MR_SIGNATURE_RESULT},
    {"stablehlo.unary_einsum", .clauses = {{"config", "einsum_config"}}},
    {"func.return", MR_SIGNATURE_NO_RESULTS},
    {"check.expect_eq", MR_SIGNATURE_NO_RESULTS},
    {"check.expect_almost_eq",
     MR_SIGNATURE_NO_RESULTS,
     {{"tolerance", "tolerance", MR_CLAUSE_REAL}}},
    {"check.expect_close",
     MR_SIGNATURE_NO_RESULTS,
     {{"max_ulp_difference", "max_ulp_difference", MR_CLAUSE_UNSIGNED},
      {"min_ulp_difference", "min_ulp_difference", MR_CLAUSE_UNSIGNED}}},
    {"check.expect_serialized_eq",
     MR_SIGNATURE_NO_RESULTS,
     {{"probe_id", "probe_id"}, {"iter", "iteration", MR_CLAUSE_INTEGER}}},
    {"interpreter.print", MR_SIGNATURE_NO_RESULTS},
    {"interpreter.probe", MR_SIGNATURE_SAME, {{"probe_id", "probe_id"}}},
    {"sdy.func_data_flow_edge", MR_SIGNATURE_SAME},
    {"sdy.return", MR_SIGNATURE_NO_RESULTS},
    {"mpmd.assign"},
    {"mpmd.broadcast", MR_SIGNATURE_SAME},
    {"mpmd.named_tensor", MR_SIGNATURE_SAME, {{"name", "name"}}},
    {"mpmd.return", MR_SIGNATURE_NO_RESULTS},
    {"mpmd.transfer"},
    {"mpmd.unassign"},
};

static bool starts_with(const char *text, const char *prefix) {
  return strncmp(text, prefix, strlen(prefix)) == 0;
}

const mr_form *mr_form_find(mr_opcode opcode, const char *name) {
  static const mr_form elementwise = {.signature = MR_SIGNATURE_SAME};
  static const mr_form chlo_elementwise = {.signature = MR_SIGNATURE_ARROW};
  static const mr_form chlo_broadcasting = {.signature = MR_SIGNATURE_FUNCTION};
  for (size_t i = 0; i < MR_COUNT_OF(forms); i++) {
    if (strcmp(forms[i].name, name) == 0) return &forms[i];
  }
  if (starts_with(name, "chlo.broadcast_")) return &chlo_broadcasting;
  if (!mr_opcode_has_trait(opcode, MR_ELEMENTWISE)) return NULL;
  if (opcode == MR_OP_COMPARE || opcode == MR_OP_REDUCE_PRECISION) return NULL;
  return starts_with(name, "chlo.") ? &chlo_elementwise : &elementwise;
}
