#include "compiler/check/parallel.h"

#include <string.h>

#include "compiler/passes/build.h"
#include "compiler/passes/collectives/groups.h"
#include "compiler/passes/collectives/replicas.h"

enum { DEVICE_TO_DEVICE = 1 };

typedef struct parallel_run {
  mr_module *module;
  mr_op *op;
  int device_count;
  const mr_function **functions;  // For each position.
} parallel_run;

// A row for each replica, with a function for each partition.
static const mr_attribute *grid_of(const mr_op *op) {
  if (strcmp(op->name, "interpreter.run_parallel") != 0) return NULL;
  const mr_attribute *grid = mr_get(op->attributes, "programs");
  return grid && grid->count && grid->fields[0].value->count ? grid : NULL;
}

int mr_parallel_device_count(const mr_op *op) {
  const mr_attribute *grid = grid_of(op);
  return grid ? grid->count * grid->fields[0].value->count : 0;
}

static mr_status find_functions(parallel_run *run) {
  const mr_attribute *grid = grid_of(run->op);
  int width = run->device_count / grid->count;
  int argument_count = 0;
  int result_count = 0;
  for (int i = 0; i < run->device_count; i++) {
    const mr_attribute *row = grid->fields[i / width].value;
    const mr_attribute *name = row->count == width ? row->fields[i % width].value : NULL;
    bool is_name = name && name->kind == MR_ATTRIBUTE_SYMBOL;
    run->functions[i] = is_name ? mr_module_find_function(run->module, name->text) : NULL;
    if (!run->functions[i]) {
      return mr_op_error(run->op, MR_INVALID_ARGUMENT, "expected a full grid of functions");
    }
    argument_count += run->functions[i]->body->arguments.count;
    result_count += run->functions[i]->results.count;
  }
  if (argument_count == run->op->operand_count && result_count == run->op->result_count)
    return MR_OK;
  return mr_op_error(run->op, MR_INVALID_ARGUMENT, "its functions take %d values and give %d",
                     argument_count, result_count);
}

// The first position whose function has such an op on this channel, or -1.
static int find_party(const parallel_run *run, mr_opcode opcode, int64_t channel) {
  for (int i = 0; i < run->device_count; i++) {
    MR_FOR_EACH_OP (op, run->functions[i]->body) {
      if (op->opcode == opcode && mr_op_channel(op) == channel) return i;
    }
  }
  return -1;
}

// The interpreter lets a transfer to the host end at another device's transfer from the host.
static void connect_transfer(const parallel_run *run, mr_op *op) {
  mr_arena *arena = run->module->arena;
  int64_t pair[] = {find_party(run, MR_OP_SEND, mr_op_channel(op)),
                    find_party(run, MR_OP_RECV, mr_op_channel(op))};
  if (pair[0] < 0 || pair[1] < 0) return;
  const mr_type *type = mr_tensor_type(arena, MR_I64, MR_INTEGERS(1, 2));
  mr_op_set_attribute(run->module, op, "source_target_pairs",
                      mr_dense_attribute(arena, type, mr_arena_copy(arena, pair, sizeof pair)));
  mr_op_set_attribute(run->module, op, "is_host_transfer", NULL);
  mr_op_set_attribute(run->module, op, "channel_handle",
                      mr_attribute_with(arena, mr_get(op->attributes, "channel_handle"), "type",
                                        mr_integer_attribute(arena, MR_I64, DEVICE_TO_DEVICE)));
}

static void connect_transfers(const parallel_run *run) {
  for (int i = 0; i < run->device_count; i++) {
    MR_FOR_EACH_OP (op, run->functions[i]->body) {
      if (mr_get_integer(op->attributes, "is_host_transfer", false)) connect_transfer(run, op);
    }
  }
}

static mr_value *blank(const mr_builder *builder, const mr_type *type) {
  if (type->kind == MR_TYPE_TENSOR) return mr_build_zeros(builder, type);
  return mr_build_value(builder, MR_OP_AFTER_ALL, 0, NULL, type, NULL, NULL);
}

// Each branch gives all the op's results: its device's own, and blanks for the others'.
static mr_op *build_branches(const parallel_run *run, const mr_builder *builder) {
  mr_arena *arena = run->module->arena;
  const mr_op *op = run->op;
  const mr_type **types = MR_NEW_ARRAY(arena, const mr_type *, op->result_count);
  for (int i = 0; i < op->result_count; i++) types[i] = op->results[i]->type;
  const mr_type *id_type = mr_tensor_type(arena, MR_U32, MR_NO_INTEGERS);
  mr_value *position = mr_build_value(builder, MR_OP_REPLICA_ID, 0, NULL, id_type, NULL, NULL);
  position = mr_build_convert(builder, position, MR_I32);
  mr_op *branches = mr_build_op(builder, MR_OP_CASE, 1, &position, op->result_count, types);

  mr_value **results = MR_NEW_ARRAY(arena, mr_value *, op->result_count);
  mr_value *const *operands = op->operands;
  for (int device = 0, first = 0; device < run->device_count; device++) {
    const mr_function *function = run->functions[device];
    mr_builder branch = mr_builder_in_new_region(builder, branches, 0, NULL);
    for (int i = 0; i < op->result_count; i++) results[i] = blank(&branch, types[i]);
    int argument_count = function->body->arguments.count;
    mr_op *call = mr_build_op(&branch, MR_OP_CALL, argument_count, operands,
                              function->results.count, types + first);
    mr_op_set_attribute(run->module, call, "callee", mr_symbol_attribute(arena, function->name));
    for (int i = 0; i < call->result_count; i++) results[first++] = call->results[i];
    mr_build_return(&branch, op->result_count, results);
    if (argument_count) operands += argument_count;
  }
  return branches;
}

static mr_value *share(const parallel_run *run, const mr_builder *builder, mr_value *value,
                       int owner) {
  if (value->type->kind != MR_TYPE_TENSOR) return value;
  mr_arena *arena = run->module->arena;
  int64_t size = mr_type_element_count(value->type);
  mr_value *row = mr_build_reshape(builder, value, MR_INTEGERS(1, size));
  const mr_type *type =
      mr_type_with_shape(arena, value->type, MR_INTEGERS(run->device_count, size));
  mr_op *gather = mr_build_op(builder, MR_OP_ALL_GATHER, 1, &row, 1, &type);
  int64_t *everyone = MR_NEW_ARRAY(arena, int64_t, run->device_count);
  for (int i = 0; i < run->device_count; i++) everyone[i] = i;
  const mr_type *table = mr_tensor_type(arena, MR_I64, MR_INTEGERS(1, run->device_count));
  mr_op_set_attribute(run->module, gather, "replica_groups",
                      mr_dense_attribute(arena, table, everyone));
  mr_set_integer(builder, gather, "all_gather_dim", 0);
  row = mr_build_slice_axis(builder, gather->results[0], 0, owner, owner + 1);
  return mr_build_reshape(builder, row, mr_shape(value));
}

// Each function of the op's `infeed` list returns constants.
static mr_status list_infeed(const parallel_run *run) {
  mr_module *module = run->module;
  const mr_attribute *names = mr_get(run->op->attributes, "infeed");
  MR_LIST(const mr_attribute *) tensors = {0};
  for (int i = 0; names && i < names->count; i++) {
    const mr_attribute *name = names->fields[i].value;
    const mr_function *function =
        name->kind == MR_ATTRIBUTE_SYMBOL ? mr_module_find_function(module, name->text) : NULL;
    const mr_op *end = function ? function->body->last : NULL;
    if (!end) return mr_op_error(run->op, MR_INVALID_ARGUMENT, "expected functions as its infeed");
    for (int j = 0; j < end->operand_count; j++) {
      const mr_attribute *tensor = mr_value_constant(end->operands[j]);
      if (!tensor) return mr_op_error(end, MR_UNIMPLEMENTED, "an infeed must be a constant");
      MR_PUSH(module->arena, &tensors, tensor);
    }
  }
  if (!tensors.count) return MR_OK;
  module->attributes =
      mr_attribute_with(module->arena, module->attributes, MR_CHECK_INFEED,
                        mr_array_attribute(module->arena, tensors.count, tensors.items));
  return MR_OK;
}

static mr_status expand(parallel_run *run) {
  mr_module *module = run->module;
  MR_TRY(find_functions(run));
  MR_TRY(list_infeed(run));
  int replica_count = grid_of(run->op)->count;
  mr_state_device_counts(module, replica_count, run->device_count / replica_count);
  // The devices differ, so the partitioner must not see partitions.
  if (replica_count < run->device_count) MR_TRY(mr_flatten_devices(module));
  connect_transfers(run);

  mr_builder builder = mr_builder_before(module, run->op);
  const mr_op *branches = build_branches(run, &builder);
  mr_value **results = MR_NEW_ARRAY(module->arena, mr_value *, run->op->result_count);
  for (int device = 0, next = 0; device < run->device_count; device++) {
    for (int i = 0; i < run->functions[device]->results.count; i++, next++) {
      results[next] = share(run, &builder, branches->results[next], device);
    }
  }
  mr_op_replace(run->op, results);
  return MR_OK;
}

mr_status mr_expand_parallel_runs(mr_module *module, mr_function *test) {
  bool has_run = false;
  MR_FOR_EACH_OP (op, test->body) {
    parallel_run run = {module, op, mr_parallel_device_count(op)};
    if (run.device_count == 0) continue;
    if (has_run)
      return mr_op_error(op, MR_UNIMPLEMENTED, "a test may run only one grid of devices");
    has_run = true;
    run.functions = MR_NEW_ARRAY(module->arena, const mr_function *, run.device_count);
    MR_TRY(expand(&run));
  }
  return MR_OK;
}
