// Derivatives of collectives. Each device's values are variables of their own, so a reverse sweep
// gives the gradient of the sum of what all the devices return.
#include "compiler/autodiff/formulas.h"
#include "compiler/autodiff/rules.h"
#include "compiler/passes/match.h"
#include "compiler/spmd/propagation/stated.h"

// A collective of one operand, among the same devices as the op.
static mr_op *build_among_peers(const mr_derivation *at, mr_opcode opcode, mr_value *operand,
                                mr_integers shape) {
  static const char *const kept[] = {"channel_handle", "replica_groups", "use_global_device_ids"};
  mr_module *module = at->builder->module;
  const mr_type *type = mr_type_with_shape(module->arena, operand->type, shape);
  mr_op *op = mr_build_op(at->builder, opcode, 1, &operand, 1, &type);
  for (size_t i = 0; i < MR_COUNT_OF(kept); i++) {
    mr_op_set_attribute(module, op, kept[i], mr_get(at->op->attributes, kept[i]));
  }
  if (opcode == MR_OP_ALL_REDUCE || opcode == MR_OP_REDUCE_SCATTER)
    mr_build_combiner(at->builder, op, MR_OP_ADD, type->element);
  return op;
}

static mr_value *sum_among_peers(const mr_derivation *at, mr_value *value) {
  return build_among_peers(at, MR_OP_ALL_REDUCE, value, mr_shape(value))->results[0];
}

static mr_opcode combiner_of(const mr_op *op) {
  return op->region_count ? mr_match_combiner(op->regions[0]) : MR_OP_ADD;
}

// The devices that tie for an extreme share it equally.
static mr_status forward_all_reduce(const mr_derivation *at) {
  const mr_builder *builder = at->builder;
  const mr_op *op = at->op;
  mr_opcode combiner = combiner_of(op);
  if (combiner != MR_OP_ADD && combiner != MR_OP_MAXIMUM && combiner != MR_OP_MINIMUM)
    return mr_refuse_derivative(op, " with this region");
  for (int i = 0; i < op->result_count; i++) {
    if (!at->given[i]) continue;
    mr_value *result = op->results[i];
    mr_value *tangent = convert_like(builder, at->given[i], result);
    if (combiner == MR_OP_ADD) {
      at->made[i] = sum_among_peers(at, tangent);
      continue;
    }
    mr_value *wins =
        mr_build_compare(builder, "EQ", convert_like(builder, op->operands[i], result), result);
    mr_value *count = sum_among_peers(at, convert_like(builder, wins, result));
    at->made[i] = divide(builder, sum_among_peers(at, only_where(builder, wins, tangent)), count);
  }
  return MR_OK;
}

static mr_status reverse_all_reduce(const mr_derivation *at) {
  if (combiner_of(at->op) != MR_OP_ADD) return mr_reverse_by_transposing(at, forward_all_reduce);
  for (int i = 0; i < at->op->result_count; i++) {
    if (at->given[i]) mr_contribute(at, i, sum_among_peers(at, at->given[i]));
  }
  return MR_OK;
}

// The transpose is `opcode`, whose attributes are named in pairs: the op's own, and then the new.
static mr_status reverse_as(const mr_derivation *at, mr_opcode opcode, const char *const *names) {
  const mr_op *op = at->op;
  for (int i = 0; i < op->result_count; i++) {
    if (!at->given[i]) continue;
    mr_op *transpose = build_among_peers(at, opcode, at->given[i], mr_shape(op->operands[i]));
    for (const char *const *pair = names; *pair; pair += 2) {
      mr_op_set_attribute(at->builder->module, transpose, pair[1], mr_get(op->attributes, pair[0]));
    }
    mr_contribute(at, i, transpose->results[0]);
  }
  return MR_OK;
}

static mr_status reverse_all_gather(const mr_derivation *at) {
  return reverse_as(at, MR_OP_REDUCE_SCATTER,
                    (const char *[]){"all_gather_dim", "scatter_dimension", NULL});
}

static mr_status forward_reduce_scatter(const mr_derivation *at) {
  if (combiner_of(at->op) != MR_OP_ADD) return mr_refuse_derivative(at->op, " with this region");
  return mr_forward_linear(at);
}

static mr_status reverse_reduce_scatter(const mr_derivation *at) {
  if (combiner_of(at->op) != MR_OP_ADD) return mr_refuse_derivative(at->op, " with this region");
  return reverse_as(at, MR_OP_ALL_GATHER,
                    (const char *[]){"scatter_dimension", "all_gather_dim", NULL});
}

static mr_status reverse_all_to_all(const mr_derivation *at) {
  static const char *const names[] = {"split_dimension",
                                      "concat_dimension",
                                      "concat_dimension",
                                      "split_dimension",
                                      "split_count",
                                      "split_count",
                                      NULL};
  return reverse_as(at, MR_OP_ALL_TO_ALL, names);
}

// Sends `value` back along a table's rows: from the device in column `from` to that in column 0.
static mr_value *send_back(const mr_derivation *at, mr_value *value, const mr_attribute *table,
                           int64_t from) {
  mr_module *module = at->builder->module;
  int64_t width = table->type->shape.items[1];
  MR_LIST(int64_t) pairs = {0};
  for (int64_t first = 0; first < mr_type_element_count(table->type); first += width) {
    if (mr_dense_index(table, first + from) < 0) continue;
    MR_PUSH(module->arena, &pairs, mr_dense_index(table, first + from));
    MR_PUSH(module->arena, &pairs, mr_dense_index(table, first));
  }
  if (pairs.count == 0) return NULL;
  const mr_type *type = mr_tensor_type(module->arena, MR_I64, MR_INTEGERS(pairs.count / 2, 2));
  mr_value *sent =
      mr_build_value(at->builder, MR_OP_COLLECTIVE_PERMUTE, 1, &value, value->type,
                     "source_target_pairs", mr_dense_attribute(module->arena, type, pairs.items));
  mr_op_set_attribute(module, sent->producer, "channel_handle",
                      mr_get(at->op->attributes, "channel_handle"));
  return sent;
}

static mr_status reverse_permute(const mr_derivation *at) {
  mr_contribute(at, 0,
                send_back(at, at->given[0], mr_get(at->op->attributes, "source_target_pairs"), 1));
  return MR_OK;
}

// The first device of each group collects from all of them.
static mr_status reverse_broadcast(const mr_derivation *at) {
  mr_op *op = at->op;
  mr_meshes meshes;
  MR_TRY(mr_read_meshes(at->sweep->scratch, at->sweep->module, &meshes));
  MR_TRY(mr_list_replica_groups(at->sweep->module, meshes, op));
  const mr_attribute *groups = mr_get(op->attributes, "replica_groups");
  bool is_listed = groups->kind == MR_ATTRIBUTE_DENSE && mr_type_element_count(groups->type) > 0;
  if (!is_listed || op->operand_count != op->result_count)
    return mr_refuse_derivative(op, " unless its roots are listed");
  for (int i = 0; i < op->result_count; i++) {
    for (int64_t member = 0; at->given[i] && member < groups->type->shape.items[1]; member++) {
      mr_contribute(at, i, send_back(at, at->given[i], groups, member));
    }
  }
  return MR_OK;
}

const mr_op_derivative mr_collective_derivatives[] = {
    {MR_OP_ALL_REDUCE, forward_all_reduce, reverse_all_reduce},
    {MR_OP_CROSS_REPLICA_SUM, forward_all_reduce, reverse_all_reduce},
    {MR_OP_ALL_GATHER, mr_forward_linear, reverse_all_gather},
    {MR_OP_REDUCE_SCATTER, forward_reduce_scatter, reverse_reduce_scatter},
    {MR_OP_ALL_TO_ALL, mr_forward_linear, reverse_all_to_all},
    {MR_OP_COLLECTIVE_PERMUTE, mr_forward_linear, reverse_permute},
    {MR_OP_COLLECTIVE_BROADCAST, mr_forward_linear, reverse_broadcast},
    {0},
};
