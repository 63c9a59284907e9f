#include "compiler/mpmd/graph/settings.h"

#include <inttypes.h>
#include <string.h>

#include "base/spelling.h"
#include "runtime/types.h"

enum { MOST_AUTOMATIC_STAGES = 4096 };

static const char *const switch_names[MR_PIPELINE_SWITCH_COUNT] = {
    [MR_INFER_TRANSFERS] = "infer_transfers",
    [MR_INFER_CROSS_MESH_REDUCTIONS] = "infer_cross_mesh_reductions",
    [MR_FRAGMENT_REMAT] = "fragment_remat",
    [MR_SPLIT_BACKWARD_FRAGMENTS] = "split_bwd_fragments",
    [MR_MERGE_REMAT_FRAGMENTS] = "merge_remat_fragments",
    [MR_ASSUME_HOMOGENEOUS_DEVICES] = "assume_homogeneous_devices",
    [MR_ABSORB_ON_ENTRY_FUNCTION] = "absorb_inferred_fragments_on_entry_point_function",
    [MR_COPY_CONSTANT_CREATION] = "copy_constant_creation_from_producer_to_consumer",
    [MR_MERGE_TRANSFERS] = "apply_merge_transfers_pass",
    [MR_MERGE_AFTER_SCHEDULING] = "merge_inferred_after_scheduling",
    [MR_FAIL_ON_BACKWARD_DEPENDENCIES] = "fail_on_backward_deps",
};

mr_status mr_find_pipeline_switch(mr_arena *arena, const char *name,
                                  mr_pipeline_switch *out_switch) {
  const char *bare = strncmp(name, "mpmd_", 5) == 0 ? name + 5 : name;
  mr_writer known = {.arena = arena};
  for (int i = 0; i < MR_PIPELINE_SWITCH_COUNT; i++) {
    if (strcmp(switch_names[i], bare) == 0) {
      *out_switch = (mr_pipeline_switch)i;
      return MR_OK;
    }
    mr_write_format(&known, "%s%s", i ? ", " : "", switch_names[i]);
  }
  return mr_status_create(MR_INVALID_ARGUMENT, "unknown option '%s'%s; the options are %s", name,
                          mr_suggest(bare, known.data).text, mr_writer_text(&known));
}

static mr_status read_switches(mr_arena *arena, mr_pipeline_settings *settings) {
  for (int i = 0; i < settings->config.option_count; i++) {
    const mr_option *option = &settings->config.options[i];
    mr_pipeline_switch found = MR_INFER_TRANSFERS;
    MR_TRY(mr_find_pipeline_switch(arena, option->name ? option->name : "", &found));
    if (option->kind != MR_OPTION_BOOL) {
      return mr_status_create(MR_INVALID_ARGUMENT, "the option '%s' must be a bool", option->name);
    }
    settings->is_on[found] = option->integer != 0;
    settings->is_stated[found] = true;
  }
  return MR_OK;
}

const char *mr_plain_memory_kind(const char *kind) {
  return kind && *kind && strcmp(kind, "device") != 0 ? kind : NULL;
}

bool mr_same_memory_kind(const char *a, const char *b) {
  return a && b ? strcmp(a, b) == 0 : a == b;
}

mr_status mr_settings_find_place(mr_arena *arena, const mr_pipeline_settings *settings,
                                 const char *text, mr_mesh_place *out_place) {
  size_t length = strcspn(text, "#");
  const int *index = mr_map_find(&settings->meshes_by_name, text, length);
  if (index) {
    *out_place = (mr_mesh_place){*index, text[length] ? text + length + 1 : NULL};
    out_place->memory_kind = mr_plain_memory_kind(out_place->memory_kind);
    return MR_OK;
  }
  mr_writer known = {.arena = arena};
  for (int i = 0; i < settings->meshes.count; i++) {
    mr_write_format(&known, "%s%s", i ? ", " : "", settings->meshes.items[i].name);
  }
  return mr_status_create(MR_INVALID_ARGUMENT, "there is no mesh '%.*s'; the meshes are %s",
                          (int)length, text, mr_writer_text(&known));
}

const mr_assigned_name *mr_settings_find_name(const mr_pipeline_settings *settings,
                                              const char *name, size_t length) {
  return mr_map_find(&settings->names, name, length);
}

// A mesh with no axes is a row of its devices.
static mr_status make_shape(mr_arena *arena, const mr_pipeline_mesh *given, mr_mesh *out_shape) {
  int count = (int)mr_max(given->axis_count, 1);
  mr_mesh_axis *axes = MR_NEW_ARRAY(arena, mr_mesh_axis, count);
  axes[0] = (mr_mesh_axis){"x", (int)mr_max(given->device_count, 1)};
  for (int i = 0; i < given->axis_count; i++) {
    const char *name = given->axes[i].name;
    if (!name) return mr_status_create(MR_INVALID_ARGUMENT, "axis %d has no name", i);
    axes[i] = (mr_mesh_axis){mr_copy_optional_text(arena, name), given->axes[i].size};
  }
  *out_shape = (mr_mesh){.axes = axes, .axis_count = count};
  MR_TRY(mr_mesh_check(out_shape));
  if (given->device_ids && given->device_count != mr_mesh_size(out_shape)) {
    return mr_status_create(MR_INVALID_ARGUMENT, "its axes make %d devices, but %d are listed",
                            mr_mesh_size(out_shape), given->device_count);
  }
  return MR_OK;
}

typedef struct device_owners {
  mr_map by_id;
  int next_id;
} device_owners;

static mr_status claim_device(mr_arena *arena, device_owners *owners, const char *mesh, int id) {
  if (id < 0 || id >= MR_MAX_MESH_DEVICES) {
    return mr_status_create(MR_INVALID_ARGUMENT, "mesh '%s': %d is no device id", mesh, id);
  }
  void **owner = mr_map_slot(arena, &owners->by_id, &id, sizeof id);
  if (*owner == mesh) {
    return mr_status_create(MR_INVALID_ARGUMENT, "mesh '%s' lists device %d twice", mesh, id);
  }
  if (*owner) {
    return mr_status_create(MR_INVALID_ARGUMENT,
                            "the meshes '%s' and '%s' share device %d; to run two stages on the "
                            "same devices, assign both to one mesh",
                            (const char *)*owner, mesh, id);
  }
  *owner = (void *)mesh;
  owners->next_id = (int)mr_max(owners->next_id, id + 1);
  return MR_OK;
}

static mr_status add_mesh(mr_arena *arena, mr_pipeline_settings *settings,
                          const mr_pipeline_mesh *given, device_owners *owners) {
  int index = settings->meshes.count;
  if (!given->name || !*given->name || strpbrk(given->name, "#\"\\\n")) {
    return mr_status_create(MR_INVALID_ARGUMENT,
                            "mesh %d needs a name, without '#', quotes or backslashes", index);
  }
  const char *name = mr_copy_optional_text(arena, given->name);
  void **slot = mr_map_slot(arena, &settings->meshes_by_name, name, strlen(name));
  if (*slot) return mr_status_create(MR_INVALID_ARGUMENT, "two meshes are named '%s'", name);
  *slot = mr_arena_copy(arena, &index, sizeof index);
  mr_mesh *shape = MR_NEW(arena, mr_mesh);
  MR_TRY_IN(make_shape(arena, given, shape), "mesh '%s'", name);
  int *ids = MR_NEW_ARRAY(arena, int, mr_mesh_size(shape));
  for (int i = 0; i < mr_mesh_size(shape); i++) {
    ids[i] = given->device_ids ? given->device_ids[i] : owners->next_id;
    MR_TRY(claim_device(arena, owners, name, ids[i]));
  }
  MR_PUSH(arena, &settings->meshes, (mr_mpmd_mesh){name, shape, ids});
  return MR_OK;
}

static mr_status add_meshes(mr_arena *arena, mr_pipeline_settings *settings,
                            const mr_pipeline_config *own_meshes) {
  const mr_pipeline_config *source = settings->config.mesh_count ? &settings->config : own_meshes;
  device_owners owners = {0};
  for (int i = 0; i < source->mesh_count; i++) {
    MR_TRY(add_mesh(arena, settings, &source->meshes[i], &owners));
  }
  for (int i = 0; !source->mesh_count && i < settings->config.automatic_stage_count; i++) {
    mr_pipeline_mesh mesh = {.name = mr_arena_format(arena, "m%d", i)};
    MR_TRY(add_mesh(arena, settings, &mesh, &owners));
  }
  if (settings->meshes.count) return MR_OK;
  return mr_status_create(MR_INVALID_ARGUMENT,
                          "the pipeline has no meshes: give a configuration that lists them "
                          "(--pipeline CONFIG.json)");
}

static mr_status add_name(mr_arena *arena, mr_pipeline_settings *settings,
                          const mr_name_assignment *given) {
  if (!given->name || !given->mesh) {
    return mr_status_create(MR_INVALID_ARGUMENT, "an assignment needs a name and a mesh");
  }
  if (given->stage < MR_UNNUMBERED) {
    return mr_status_create(MR_INVALID_ARGUMENT, "'%s' has a negative stage", given->name);
  }
  mr_assigned_name *entry = MR_NEW(arena, mr_assigned_name);
  entry->name = mr_copy_optional_text(arena, given->name);
  entry->stage = given->stage;
  const char *mesh = mr_copy_optional_text(arena, given->mesh);
  MR_TRY_IN(mr_settings_find_place(arena, settings, mesh, &entry->place), "assigning '%s'",
            given->name);
  void **slot = mr_map_slot(arena, &settings->names, entry->name, strlen(entry->name));
  if (*slot) return mr_status_create(MR_INVALID_ARGUMENT, "'%s' is assigned twice", given->name);
  *slot = entry;
  return MR_OK;
}

static bool is_list(const void *items, int count) {
  return count == 0 || (count > 0 && items);
}

static mr_status check_counts(const mr_pipeline_config *config) {
  if (config->automatic_stage_count < 0 || config->automatic_stage_count > MOST_AUTOMATIC_STAGES) {
    return mr_status_create(MR_INVALID_ARGUMENT, "cannot cut into %" PRId64 " stages: take 1 to %d",
                            config->automatic_stage_count, MOST_AUTOMATIC_STAGES);
  }
  bool is_sound = is_list(config->meshes, config->mesh_count) &&
                  is_list(config->assignments, config->assignment_count) &&
                  is_list(config->input_meshes, config->input_mesh_count) &&
                  is_list(config->output_meshes, config->output_mesh_count) &&
                  is_list(config->donated_arguments, config->donated_argument_count) &&
                  is_list(config->options, config->option_count) &&
                  is_list(config->merge_rules, config->merge_rule_count) &&
                  is_list(config->schedule_rules, config->schedule_rule_count);
  if (is_sound) return MR_OK;
  return mr_status_create(MR_INVALID_ARGUMENT,
                          "a list of the pipeline's configuration has a count but no items");
}

mr_status mr_settings_create(mr_arena *arena, const mr_pipeline_config *config,
                             const mr_pipeline_config *own_meshes,
                             mr_pipeline_settings *out_settings) {
  *out_settings = (mr_pipeline_settings){.has_config = config != NULL};
  MR_TRY(mr_read_sized(config, &out_settings->config, sizeof out_settings->config));
  MR_TRY(check_counts(&out_settings->config));
  MR_TRY(read_switches(arena, out_settings));
  MR_TRY(add_meshes(arena, out_settings, own_meshes));
  for (int i = 0; i < out_settings->config.assignment_count; i++) {
    MR_TRY(add_name(arena, out_settings, &out_settings->config.assignments[i]));
  }
  return MR_OK;
}
