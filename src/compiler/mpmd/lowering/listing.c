#include "compiler/mpmd/lowering/listing.h"

#include <string.h>

// Source lines are left out, since printing and reading a module may move them.
const mr_attribute *mr_list_plan(mr_arena *arena, const mr_plan *plan) {
  mr_writer text = {.arena = arena};
  mr_plan_print(&text, plan);
  MR_LIST(const mr_attribute *) lines = {0};
  for (const char *line = mr_writer_text(&text); *line;) {
    size_t length = strcspn(line, "\n");
    const char *comment = memmem(line, length, "  //", 4);
    MR_PUSH(arena, &lines,
            mr_bytes_attribute(arena, line, comment ? (size_t)(comment - line) : length));
    line += length + 1;
  }
  return mr_array_attribute(arena, lines.count, lines.items);
}

mr_status mr_check_plan_listing(const mr_lowering *lowering, const mr_module *module) {
  const mr_compile_options *options = lowering->options;
  const mr_attribute *listing = mr_get(module->attributes, MR_PLAN_ATTRIBUTE);
  bool is_steered =
      options->binding_count || options->scoped_override_count || options->donated_argument_count;
  if (!listing || is_steered) return MR_OK;
  if (mr_attribute_equal(listing, mr_list_plan(lowering->scratch, &lowering->plan))) return MR_OK;
  return mr_status_create(MR_INVALID_ARGUMENT,
                          "the attribute " MR_PLAN_ATTRIBUTE
                          " is not the plan of this module; change the fragments and transfers, "
                          "and remove the attribute");
}

typedef MR_LIST(int) id_list;

static mr_status list_configured(mr_arena *arena, const mr_pipeline_config *config, id_list *ids) {
  int next = 0;
  for (int m = 0; m < config->mesh_count; m++) {
    const mr_pipeline_mesh *mesh = &config->meshes[m];
    int64_t size = mesh->device_ids ? mesh->device_count : 1;
    for (int i = 0; !mesh->device_ids && i < mesh->axis_count; i++) {
      size = mr_max(mr_min(size * mesh->axes[i].size, MR_MAX_MESH_DEVICES), 0);
    }
    for (int i = 0; i < size; i++) {
      int id = mesh->device_ids ? mesh->device_ids[i] : next;
      if (id < 0 || id >= MR_MAX_MESH_DEVICES - 1) {
        return mr_status_create(MR_INVALID_ARGUMENT, "mesh '%s' cannot have device %d", mesh->name,
                                id);
      }
      MR_PUSH(arena, ids, id);
      next = (int)mr_max(next, id + 1);
    }
  }
  return MR_OK;
}

mr_status mr_list_pipeline_devices(mr_arena *arena, const mr_module *module,
                                   const mr_pipeline_config *config, mr_indices *out_ids) {
  id_list ids = {0};
  if (config && config->mesh_count) {
    MR_TRY(list_configured(arena, config, &ids));
  } else if (config && config->automatic_stage_count) {
    int64_t count = mr_min(config->automatic_stage_count, MR_MAX_MESH_DEVICES);
    for (int id = 0; id < count; id++) MR_PUSH(arena, &ids, id);
  } else {
    mr_partitioned program;
    MR_TRY(mr_partition_pipeline(arena, module, config, &program));
    for (int m = 0; m < program.mesh_count; m++) {
      const mr_mpmd_mesh *mesh = &program.meshes[m];
      for (int i = 0; i < mr_mesh_size(mesh->shape); i++) MR_PUSH(arena, &ids, mesh->device_ids[i]);
    }
  }
  *out_ids = (mr_indices){ids.items, ids.count};
  return MR_OK;
}
