#include "compiler/device_program.h"

#include "compiler/passes/collectives/replicas.h"
#include "compiler/progress.h"
#include "compiler/spmd/propagation/stated.h"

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

static mr_status partition(mr_compilation *compilation, mr_module *module,
                           const mr_spmd_options *options, mr_device_program *program,
                           mr_spmd_signature *out_signature) {
  mr_spmd_report report = {0};
  MR_TRY(mr_partition(compilation->scratch, module, options, &report));
  *out_signature = report.signature;
  drop_unequal_aliases(mr_module_entry(module), program);
  return mr_end_stage(compilation, "partitioned", module);
}

static mr_status list_groups(mr_module *module, mr_meshes meshes, const mr_block *block) {
  MR_FOR_EACH_OP (op, block) {
    for (int i = 0; i < op->region_count; i++) MR_TRY(list_groups(module, meshes, op->regions[i]));
    MR_TRY(mr_blame_op(op, mr_list_replica_groups(module, meshes, op)));
  }
  return MR_OK;
}

// Replicas too may name their groups by the axes of a mesh.
static mr_status prepare_replicas(mr_module *module) {
  if (mr_module_device_grid(module).replica_count == 1) return MR_OK;
  mr_meshes meshes = {0};
  MR_TRY(mr_read_meshes(module->arena, module, &meshes));
  return list_groups(module, meshes, mr_module_entry(module)->body);
}

mr_status mr_compile_device_program(mr_compilation *compilation, mr_module *module,
                                    const mr_spmd_options *options, mr_device_program *program,
                                    mr_spmd_signature *out_signature) {
  int partition_count = (int)mr_max(options->partition_count, 1);
  mr_state_device_counts(module, mr_module_device_grid(module).replica_count, partition_count);
  if (partition_count > 1) {
    MR_TRY(partition(compilation, module, options, program, out_signature));
  } else {
    MR_TRY(prepare_replicas(module));
    out_signature->arguments = on_one_device(compilation->scratch, program->argument_count);
    out_signature->results = on_one_device(compilation->scratch, program->result_aliases.count);
  }
  if (compilation->client->backend->runs_whole_meshes) MR_TRY(mr_flatten_devices(module));
  return compilation->client->compiler.vtable->compile(compilation, module, program);
}
