#include "compiler/device_program.h"

#include <string.h>

#include "compiler/count_work.h"
#include "compiler/passes/collectives/replicas.h"
#include "compiler/passes/match.h"
#include "compiler/progress.h"
#include "runtime/types.h"

static mr_shardings on_one_device(mr_arena *arena, int count) {
  const mr_sharding *single = mr_single_device_sharding(arena, 0);
  const mr_sharding **items = MR_NEW_ARRAY(arena, const mr_sharding *, count);
  for (int i = 0; i < count; i++) items[i] = single;
  return (mr_shardings){items, count};
}

static void drop_unequal_aliases(const mr_function *entry, mr_device_program *program) {
  for (int i = 0; i < program->result_aliases.count; i++) {
    int *alias = &program->result_aliases.items[i];
    if (*alias < 0) continue;
    const mr_type *donor = entry->body->arguments.items[*alias]->type;
    const mr_type *heir = entry->results.items[i].type;
    if (!mr_integers_equal(donor->shape, heir->shape)) *alias = -1;
  }
}

static mr_partitioning summarize(mr_arena *arena, const mr_spmd_report *report) {
  mr_partitioning summary = {MR_NEW_ARRAY(arena, mr_collective_summary, report->collectives.count),
                             report->collectives.count,
                             MR_NEW_ARRAY(arena, mr_gathered_op, report->fallbacks.count),
                             report->fallbacks.count};
  for (int i = 0; i < summary.collective_count; i++) {
    const mr_spmd_collective *found = &report->collectives.items[i];
    summary.collectives[i] =
        (mr_collective_summary){.size = sizeof(mr_collective_summary),
                                .op = strchr(mr_opcode_name(found->opcode), '.') + 1,
                                .group_size = found->group_size,
                                .is_in_loop = found->is_in_loop,
                                .bytes = found->bytes,
                                .types = mr_copy_optional_text(arena, found->types),
                                .source = mr_copy_optional_text(arena, found->source)};
  }
  for (int i = 0; i < summary.gathered_op_count; i++) {
    const mr_spmd_fallback *found = &report->fallbacks.items[i];
    summary.gathered_ops[i] =
        (mr_gathered_op){sizeof(mr_gathered_op), mr_copy_optional_text(arena, found->op),
                         mr_copy_optional_text(arena, found->source)};
  }
  return summary;
}

static mr_status partition(mr_compilation *compilation, mr_module *module,
                           const mr_spmd_options *options, mr_device_program *program,
                           mr_spmd_signature *out_signature) {
  mr_spmd_report report = {0};
  MR_TRY(mr_partition(compilation->scratch, module, options, &report));
  *out_signature = report.signature;
  program->partitioning = summarize(compilation->image->arena, &report);
  drop_unequal_aliases(mr_module_entry(module), program);
  return mr_end_stage(compilation, "partitioned", module);
}

// Even on one partition, only the partitioner knows Shardy's own ops and groups that name axes.
static bool speaks_of_meshes(const mr_block *block) {
  MR_FOR_EACH_OP (op, block) {
    bool is_shardy = strncmp(op->name, "sdy.", strlen("sdy.")) == 0;
    if (is_shardy && !mr_op_is_annotation(op)) return true;
    const mr_attribute *groups = mr_get(op->attributes, "replica_groups");
    if (groups && groups->kind != MR_ATTRIBUTE_DENSE) return true;
    for (int i = 0; i < op->region_count; i++) {
      if (speaks_of_meshes(op->regions[i])) return true;
    }
  }
  return false;
}

mr_status mr_compile_device_program(mr_compilation *compilation, mr_module *module,
                                    const mr_spmd_options *options, mr_device_program *program,
                                    mr_spmd_signature *out_signature) {
  int partition_count = (int)mr_max(options->partition_count, 1);
  mr_state_device_counts(module, mr_module_device_grid(module).replica_count, partition_count);
  if (partition_count > 1 || speaks_of_meshes(mr_module_entry(module)->body)) {
    MR_TRY(partition(compilation, module, options, program, out_signature));
  }
  if (partition_count == 1) {
    out_signature->arguments = on_one_device(compilation->scratch, program->argument_count);
    out_signature->results = on_one_device(compilation->scratch, program->result_aliases.count);
  }
  program->work = mr_count_work(compilation->image->arena, module);
  if (compilation->client->backend->runs_whole_meshes) MR_TRY(mr_flatten_devices(module));
  return compilation->client->compiler.vtable->compile(compilation, module, program);
}
