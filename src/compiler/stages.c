#include "compiler/stages.h"

#include "compiler/passes/collectives/groups.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/refine_shapes.h"
#include "compiler/pipeline_plan.h"
#include "compiler/plain_plan.h"
#include "compiler/progress.h"
#include "compiler/signature.h"
#include "runtime/types.h"

static bool has_dynamic_value(const mr_block *block) {
  for (int i = 0; i < block->arguments.count; i++) {
    if (!mr_type_is_static(block->arguments.items[i]->type)) return true;
  }
  for (const mr_op *op = block->first; op; op = op->next) {
    for (int i = 0; i < op->result_count; i++) {
      if (!mr_type_is_static(op->results[i]->type)) return true;
    }
    for (int i = 0; i < op->region_count; i++) {
      if (has_dynamic_value(op->regions[i])) return true;
    }
  }
  return false;
}

// Static arguments do not rule out dynamic shapes further in.
static bool needs_refining(const mr_module *module) {
  for (int i = 0; i < module->functions.count; i++) {
    if (has_dynamic_value(module->functions.items[i]->body)) return true;
  }
  return false;
}

static mr_status refine(mr_compilation *compilation, mr_module *module,
                        const mr_signature *signature, const mr_array_type *types) {
  mr_integers *shapes = MR_NEW_ARRAY(compilation->scratch, mr_integers, signature->argument_count);
  for (int i = 0; i < signature->argument_count; i++) {
    mr_array_type type = types ? types[i] : signature->arguments[i]->type;
    shapes[i] = (mr_integers){type.dimensions, type.rank};
  }
  MR_TRY(mr_refine_shapes(module, signature->argument_count, shapes));
  MR_TRY(mr_run_passes(module, "clip-scatters"));  // It leaves those of dynamic shape.
  return mr_end_stage(compilation, "refined", module);
}

static mr_status count_devices(mr_image *image) {
  const mr_compile_options *options = &image->options;
  int count = image->signature.replica_count * image->signature.partition_count;
  image->plan.device_count = count;
  if (options->device_count && options->device_count != count) {
    return mr_status_create(MR_INVALID_ARGUMENT, "the program needs %d devices, but %d are listed",
                            count, options->device_count);
  }
  if (options->is_portable && count > 1) {
    return mr_status_create(MR_INVALID_ARGUMENT,
                            "a portable executable runs on one device, but the program needs %d",
                            count);
  }
  return MR_OK;
}

static mr_status check_sizes(const mr_signature *signature) {
  for (int i = 0; i < signature->argument_count; i++) {
    MR_TRY_IN(mr_array_type_check(signature->arguments[i]->type), "argument %d", i);
  }
  for (int i = 0; i < signature->result_count; i++) {
    MR_TRY_IN(mr_array_type_check(signature->results[i]->type), "result %d", i);
  }
  return MR_OK;
}

mr_status mr_run_stages(mr_compilation *compilation, const mr_program *program,
                        const mr_array_type *types) {
  mr_image *image = compilation->image;
  mr_module *module = NULL;
  MR_TRY(mr_program_clone_flat(compilation->scratch, program, &module));
  MR_TRY(mr_end_stage(compilation, "read", module));
  if ((types || !program->signature.is_symbolic) && needs_refining(module)) {
    MR_TRY(refine(compilation, module, &program->signature, types));
  }
  if (mr_wants_pipeline(&image->options, module)) {
    return mr_make_pipeline_plan(compilation, module, !types && program->signature.is_symbolic);
  }
  MR_TRY(mr_describe_entry(image->arena, module, &image->options, &image->signature));
  MR_TRY(count_devices(image));
  if (image->signature.is_symbolic) return MR_OK;

  MR_TRY(check_sizes(&image->signature));
  // The options may differ from what the module states, and the passes go by the module.
  mr_state_device_counts(module, image->signature.replica_count, image->signature.partition_count);
  MR_TRY(mr_canonicalize(module));
  MR_TRY(mr_end_stage(compilation, "canonical", module));
  image->cost = mr_entry_cost(image->arena, module);
  MR_TRY(mr_make_plain_plan(compilation, module));
  return mr_plan_check(&image->plan);
}
