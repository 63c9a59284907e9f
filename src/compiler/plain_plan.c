#include "compiler/plain_plan.h"

static mr_indices count_from(mr_arena *arena, int first, int count) {
  mr_indices indices = {MR_NEW_ARRAY(arena, int, count), count};
  for (int i = 0; i < count; i++) indices.items[i] = first + i;
  return indices;
}

static void lay_out(mr_arena *arena, const mr_signature *signature, mr_plan *plan) {
  plan->arguments = count_from(arena, 0, signature->argument_count);
  plan->results = count_from(arena, signature->argument_count, signature->result_count);
  plan->value_count = signature->argument_count + signature->result_count;
  plan->values = MR_NEW_ARRAY(arena, mr_plan_value, plan->value_count);
  for (int i = 0; i < plan->value_count; i++) {
    int result = i - signature->argument_count;
    const mr_parameter *parameter =
        result < 0 ? signature->arguments[i] : signature->results[result];
    plan->values[i] =
        (mr_plan_value){.type = parameter->type, .memory_kind = parameter->memory_kind};
  }

  mr_indices aliases = count_from(arena, 0, signature->result_count);
  for (int i = 0; i < aliases.count; i++) aliases.items[i] = signature->results[i]->alias;
  plan->program_count = 1;
  plan->programs = MR_NEW(arena, mr_device_program);
  *plan->programs = (mr_device_program){.name = signature->name,
                                        .text = "",
                                        .argument_count = signature->argument_count,
                                        .result_aliases = aliases};

  mr_step *call = MR_NEW(arena, mr_step);
  *call = (mr_step){.kind = MR_STEP_CALL, .inputs = plan->arguments, .outputs = plan->results};
  plan->mesh_count = 1;
  plan->meshes = MR_NEW(arena, mr_plan_mesh);
  *plan->meshes = (mr_plan_mesh){"", count_from(arena, 0, plan->device_count), call, 1};
}

static mr_memory_statistics count_memory(const mr_signature *signature,
                                         const mr_device_program *program) {
  mr_memory_statistics memory = {.size = sizeof memory,
                                 .code_bytes = program->code_bytes,
                                 .constant_bytes = program->constant_bytes,
                                 .temporary_bytes = program->temporary_bytes};
  for (int i = 0; i < signature->argument_count; i++) {
    memory.argument_bytes += (int64_t)mr_array_type_size(signature->arguments[i]->type);
  }
  for (int i = 0; i < signature->result_count; i++) {
    int64_t size = (int64_t)mr_array_type_size(signature->results[i]->type);
    memory.result_bytes += size;
    if (signature->results[i]->alias >= 0) memory.aliased_bytes += size;
  }
  memory.peak_bytes =
      memory.argument_bytes + memory.result_bytes - memory.aliased_bytes + memory.temporary_bytes;
  return memory;
}

mr_status mr_make_plain_plan(mr_compilation *compilation, mr_module *module) {
  mr_image *image = compilation->image;
  lay_out(image->arena, &image->signature, &image->plan);
  MR_TRY(compilation->client->compiler.vtable->compile(compilation, module, image->plan.programs));
  image->memory = count_memory(&image->signature, image->plan.programs);
  return MR_OK;
}
