#include "compiler/codegen/codegen.h"

#include <string.h>

#include "base/file.h"
#include "compiler/codegen/fusion/fills.h"
#include "compiler/codegen/fusion/masks.h"
#include "compiler/codegen/llvm/object.h"
#include "compiler/codegen/plan/layout.h"
#include "compiler/codegen/plan/memory.h"
#include "compiler/codegen/plan/print.h"
#include "compiler/codegen/plan/probes.h"
#include "compiler/codegen/plan/routines.h"
#include "compiler/codegen/plan/steps.h"
#include "compiler/codegen/plan/sweeps.h"
#include "compiler/codegen/plan/tiles.h"
#include "compiler/passes/rewrite.h"

// An object should repay the setting up of LLVM for it, and still let threads share the work.
enum { SMALLEST_OBJECT = 400, USUAL_OBJECT_COUNT = 8, LARGEST_OBJECT = 8000 };

typedef MR_LIST(mr_object_job) job_list;

mr_status mr_codegen_prepare(void) {
  return mr_llvm_open();
}

// The division depends on the plan alone, so that the output is the same for any thread count.
static job_list divide_routines(const mr_native_plan *plan, const mr_target *target,
                                const char *dump_directory) {
  double total = 0;
  for (int i = 0; i < plan->routines.count; i++) total += plan->routines.items[i]->size;
  double object_size =
      (double)mr_min(mr_max((int64_t)total / USUAL_OBJECT_COUNT, SMALLEST_OBJECT), LARGEST_OBJECT);
  job_list jobs = {0};
  double size = object_size;
  for (int i = 0; i < plan->routines.count; i++) {
    const mr_routine *routine = plan->routines.items[i];
    if (size + routine->size / 2 >= object_size) {
      mr_object_job job = {target, plan, .arena = mr_arena_create_child(plan->arena)};
      if (dump_directory)
        job.dump_path = mr_arena_format(plan->arena, "%s/object_%d.ll", dump_directory, jobs.count);
      MR_PUSH(plan->arena, &jobs, job);
      size = 0;
    }
    MR_PUSH(plan->arena, &jobs.items[jobs.count - 1].routines, routine);
    size += routine->size;
  }
  return jobs;
}

static void run_job(void *jobs, int64_t job, int thread) {
  (void)thread;
  mr_compile_object((mr_object_job *)jobs + job);
}

static mr_status compile_objects(mr_arena *arena, const mr_native_plan *plan,
                                 const mr_target *target, const mr_codegen_options *options,
                                 mr_native_program *program) {
  job_list jobs = divide_routines(plan, target, options->dump_directory);
  mr_parallel_for(options->pool, jobs.count, run_job, jobs.items);
  mr_status status = MR_OK;
  for (int i = jobs.count - 1; i >= 0; i--) {
    if (!jobs.items[i].status) continue;
    mr_status_destroy(status);
    status = jobs.items[i].status;
  }
  MR_TRY(status);
  mr_bytes *objects = MR_NEW_ARRAY(arena, mr_bytes, jobs.count);
  for (int i = 0; i < jobs.count; i++) {
    mr_bytes object = jobs.items[i].object;
    objects[i] = (mr_bytes){mr_arena_copy(arena, object.data, object.size), object.size};
  }
  program->objects = objects;
  program->object_count = jobs.count;
  return MR_OK;
}

static mr_status dump_plan(const mr_native_plan *plan, const char *directory) {
  mr_writer writer = {.arena = plan->arena};
  mr_print_native_plan(&writer, plan);
  const char *path = mr_arena_format(plan->arena, "%s/native_plan.txt", directory);
  return mr_file_write(mr_arena_allocator(plan->arena), path, writer.data, writer.size);
}

static void copy_sites(mr_arena *arena, const mr_native_plan *plan, mr_native_program *program) {
  const char **sites = MR_NEW_ARRAY(arena, const char *, plan->sites.count);
  for (int i = 0; i < plan->sites.count; i++) {
    sites[i] = mr_arena_copy_text(arena, plan->sites.items[i], strlen(plan->sites.items[i]));
  }
  program->sites = sites;
  program->site_count = plan->sites.count;
}

mr_status mr_codegen(mr_arena *arena, mr_module *module, mr_function *function,
                     const mr_codegen_options *options, mr_native_program *out_program) {
  mr_target target;
  MR_TRY(mr_find_target(arena, options->triple, options->cpu, &target));
  MR_TRY(mr_distribute_masks(module));
  mr_separate_fills(module, function->body);
  mr_remove_dead_ops(function->body);
  mr_arena *scratch = mr_arena_create_child(arena);
  mr_native_plan plan = {scratch, target.vector_bytes, function,
                         .values = MR_NEW_ARRAY(scratch, mr_stored, module->value_count),
                         .constants = {.arena = arena}};
  const mr_op_role *roles = mr_fuse(scratch, module, function);
  mr_plan_steps(&plan, roles);
  mr_plan_memory(&plan, options->result_aliases);
  mr_plan_sweeps(&plan);
  mr_plan_tile_frames(&plan);
  mr_lay_out_arena(&plan);

  *out_program = (mr_native_program){target.triple, target.cpu, target.features,
                                     .constants = {plan.constants.data, plan.constants.size},
                                     .arena_size = plan.arena_size};
  if (!options->omits_probes) mr_plan_probes(arena, &plan, roles, out_program);
  mr_plan_routines(&plan);
  copy_sites(arena, &plan, out_program);
  mr_status status = options->dump_directory ? dump_plan(&plan, options->dump_directory) : MR_OK;
  if (!status) status = compile_objects(arena, &plan, &target, options, out_program);
  mr_arena_destroy(scratch);
  return status;
}
