// A pipeline's signature: where each argument and result lives, and which arguments it consumes.
#include <string.h>

#include "compiler/mpmd/lowering/lowering.h"
#include "compiler/signature.h"
#include "runtime/types.h"

static void place(const mr_lowering *lowering, int index, mr_parameter *parameter) {
  const mr_mpmd_value *value = &lowering->program.values[index];
  bool is_alone = lowering->plan.meshes[value->mesh].devices.count == 1;
  const char *text =
      is_alone ? "" : mr_sharding_text(lowering->scratch, value->sharding, MR_MESH_INLINE);
  parameter->sharding = mr_copy_optional_text(lowering->arena, text);
  parameter->memory_kind = lowering->plan.values[index].memory_kind;
  parameter->alias = -1;
}

// A result takes an argument's place only if it can be passed as that argument to the next call.
static void try_pair(const mr_lowering *lowering, int argument, int result) {
  mr_parameter *donor = (mr_parameter *)lowering->signature.arguments[argument];
  mr_parameter *heir = (mr_parameter *)lowering->signature.results[result];
  const mr_mpmd_value *from = &lowering->program.values[lowering->program.inputs[argument]];
  const mr_mpmd_value *to = &lowering->program.values[lowering->program.outputs[result]];
  if (donor->alias >= 0 || heir->alias >= 0 || from->mesh != to->mesh ||
      donor->type.element == MR_TOKEN || !mr_same_array_type(donor->type, heir->type) ||
      strcmp(donor->memory_kind, heir->memory_kind) != 0 ||
      !mr_same_layout(from->sharding, to->sharding, from->type->shape)) {
    return;
  }
  donor->alias = result;
  heir->alias = argument;
}

mr_status mr_describe_ports(mr_lowering *lowering) {
  const mr_partitioned *program = &lowering->program;
  mr_signature *signature = &lowering->signature;
  MR_TRY(mr_describe_entry(lowering->arena, program->signature, lowering->options, signature));
  signature->replica_count = 1;
  signature->partition_count = lowering->plan.device_count;

  bool *is_read = MR_NEW_ARRAY(lowering->scratch, bool, program->value_count);
  for (const mr_mpmd_step *step = program->steps; step < program->steps + program->step_count;
       step++) {
    for (int i = 0; i < step->input_count; i++) is_read[step->inputs[i]] = true;
  }
  int *stated = MR_NEW_ARRAY(lowering->scratch, int, program->input_count);
  for (int i = 0; i < program->input_count; i++) {
    mr_parameter *argument = (mr_parameter *)signature->arguments[i];
    stated[i] = argument->alias;
    argument->is_used = is_read[program->inputs[i]];
    place(lowering, program->inputs[i], argument);
  }
  for (int i = 0; i < program->output_count; i++) {
    place(lowering, program->outputs[i], (mr_parameter *)signature->results[i]);
  }
  for (int i = 0; i < program->input_count; i++) {
    if (stated[i] >= 0) try_pair(lowering, i, stated[i]);
  }
  for (int i = 0; i < program->input_count; i++) {
    if (stated[i] < 0 && !program->is_donated[i]) continue;
    for (int result = 0; result < program->output_count; result++) try_pair(lowering, i, result);
  }
  return MR_OK;
}
