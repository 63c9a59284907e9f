// Reads a pipeline's configuration from JSON. What needs the program is checked by the phases.
#include <jansson.h>
#include <limits.h>
#include <string.h>

#include "base/file.h"
#include "base/spelling.h"
#include "compiler/mpmd/graph/settings.h"
#include "compiler/mpmd/schedules/schedule.h"

#define AUTOMATIC_PREFIX "auto:"
#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

enum { LARGEST_CONFIGURATION = 64 << 20 };

typedef struct owned_config {
  mr_pipeline_config config;
  mr_arena *arena;
} owned_config;

typedef mr_status (*item_reader)(mr_arena *arena, json_t *json, void *out_item);

static bool is_absent(const json_t *json) {
  return !json || json_is_null(json);
}

static mr_status expected(const char *what) {
  return mr_status_create(MR_INVALID_ARGUMENT, "expected %s", what);
}

// `keys` has each with a space before and after it.
static mr_status check_keys(mr_arena *arena, json_t *json, const char *keys) {
  if (!json_is_object(json)) return expected("an object");
  const char *key = NULL;
  json_t *value = NULL;
  json_object_foreach(json, key, value) {
    if (!strchr(key, ' ') && strstr(keys, mr_arena_format(arena, " %s ", key))) continue;
    return mr_status_create(MR_INVALID_ARGUMENT, "unknown key '%s'%s; the keys are:%.*s", key,
                            mr_suggest(key, keys).text, (int)strlen(keys) - 1, keys);
  }
  return MR_OK;
}

static mr_status read_text(mr_arena *arena, json_t *json, void *out_text) {
  if (!json_is_string(json)) return expected("a string");
  *(const char **)out_text =
      mr_arena_copy_text(arena, json_string_value(json), json_string_length(json));
  return MR_OK;
}

static mr_status read_optional_text(mr_arena *arena, json_t *json, void *out_text) {
  return is_absent(json) ? MR_OK : read_text(arena, json, out_text);
}

static mr_status read_number(mr_arena *arena, json_t *json, void *out_number) {
  (void)arena;
  double number = json_is_number(json) ? json_number_value(json) : -1;
  if (number < 0 || number > INT_MAX || number != (int)number) {
    return expected("an integer that is not negative, without quotes");
  }
  *(int *)out_number = (int)number;
  return MR_OK;
}

static mr_status read_optional_number(mr_arena *arena, json_t *json, void *out_number) {
  return is_absent(json) ? MR_OK : read_number(arena, json, out_number);
}

static mr_status read_field(mr_arena *arena, json_t *json, const char *key, item_reader read,
                            void *out_item) {
  MR_TRY_IN(read(arena, json_object_get(json, key), out_item), "%s", key);
  return MR_OK;
}

// `out_items` points to a pointer of any type. An absent list is empty.
static mr_status read_list(mr_arena *arena, json_t *json, const char *name, item_reader read,
                           size_t item_size, void *out_items, int *out_count) {
  if (is_absent(json)) return MR_OK;
  if (!json_is_array(json) || json_array_size(json) > INT_MAX) {
    return mr_status_add_context(expected("a list"), "%s", name);
  }
  char *items = mr_arena_allocate(arena, json_array_size(json), item_size);
  for (size_t i = 0; i < json_array_size(json); i++) {
    MR_TRY_IN(read(arena, json_array_get(json, i), items + i * item_size), "%s[%zu]", name, i);
  }
  memcpy(out_items, (const void *)&items, sizeof items);
  *out_count = (int)json_array_size(json);
  return MR_OK;
}

#define READ_LIST(json, key, read, items, count)                                             \
  read_list(arena, json_object_get(json, key), key, read, sizeof *(items), (void *)&(items), \
            &(count))

static mr_status read_axis(mr_arena *arena, json_t *json, void *out_item) {
  mr_pipeline_axis *axis = out_item;
  MR_TRY(check_keys(arena, json, " name size "));
  MR_TRY(read_field(arena, json, "name", read_text, (void *)&axis->name));
  return read_field(arena, json, "size", read_number, &axis->size);
}

static mr_status read_mesh(mr_arena *arena, json_t *json, void *out_item) {
  mr_pipeline_mesh *mesh = out_item;
  MR_TRY(check_keys(arena, json, " name axes devices "));
  MR_TRY(read_field(arena, json, "name", read_text, (void *)&mesh->name));
  MR_TRY(READ_LIST(json, "axes", read_axis, mesh->axes, mesh->axis_count));
  return READ_LIST(json, "devices", read_number, mesh->device_ids, mesh->device_count);
}

static mr_status read_origin(mr_arena *arena, json_t *json, void *out_item) {
  mr_origin *origin = out_item;
  MR_TRY(check_keys(arena, json, " name transpose_count "));
  MR_TRY(read_field(arena, json, "name", read_text, (void *)&origin->name));
  return read_field(arena, json, "transpose_count", read_optional_number, &origin->transpose_count);
}

static mr_status read_split(mr_arena *arena, json_t *json, void *out_split) {
  (void)arena;
  if (is_absent(json)) return MR_OK;
  const char *text = json_is_string(json) ? json_string_value(json) : "";
  bool keeps = strcmp(text, "keep_transferred") == 0;
  if (!keeps && strcmp(text, "drop_transferred") != 0) {
    return expected("null, \"keep_transferred\" or \"drop_transferred\"");
  }
  *(mr_split *)out_split = keeps ? MR_SPLIT_KEEP_TRANSFERRED : MR_SPLIT_DROP_TRANSFERRED;
  return MR_OK;
}

// It takes `remat` too, so that a listed fragment can be pasted into a rule.
static mr_status read_fragment(mr_arena *arena, json_t *json, void *out_item) {
  mr_fragment_info *info = out_item;
  *info = (mr_fragment_info){.stage = MR_UNNUMBERED, .call_counter = MR_UNNUMBERED};
  MR_TRY(check_keys(arena, json, " mesh origins stage call_counter split remat "));
  MR_TRY(read_field(arena, json, "mesh", read_text, (void *)&info->mesh));
  MR_TRY(READ_LIST(json, "origins", read_origin, info->origins, info->origin_count));
  MR_TRY(read_field(arena, json, "stage", read_optional_number, &info->stage));
  MR_TRY(read_field(arena, json, "call_counter", read_optional_number, &info->call_counter));
  return read_field(arena, json, "split", read_split, &info->split);
}

static mr_status read_schedule_rule(mr_arena *arena, json_t *json, void *out_item) {
  mr_fragment_list *rule = out_item;
  return read_list(arena, json, "fragments", read_fragment, sizeof *rule->items,
                   (void *)&rule->items, &rule->count);
}

static mr_status read_merge_rule(mr_arena *arena, json_t *json, void *out_item) {
  mr_merge_rule *rule = out_item;
  MR_TRY(check_keys(arena, json, " sources target "));
  MR_TRY(READ_LIST(json, "sources", read_fragment, rule->sources.items, rule->sources.count));
  return read_field(arena, json, "target", read_fragment, &rule->target);
}

// A mesh's name alone stands for {"mesh": name}.
static mr_status read_target(mr_arena *arena, json_t *json, mr_name_assignment *assignment) {
  assignment->stage = MR_UNNUMBERED;
  if (json_is_string(json)) return read_text(arena, json, (void *)&assignment->mesh);
  MR_TRY(check_keys(arena, json, " mesh stage "));
  MR_TRY(read_field(arena, json, "mesh", read_text, (void *)&assignment->mesh));
  return read_field(arena, json, "stage", read_optional_number, &assignment->stage);
}

static mr_status read_assignments(mr_arena *arena, json_t *json, void *out_config) {
  mr_pipeline_config *config = out_config;
  if (config->automatic_stage_count && is_absent(json)) return MR_OK;
  if (!json_is_object(json)) return expected("an object that gives each name a mesh");
  mr_name_assignment *items = MR_NEW_ARRAY(arena, mr_name_assignment, json_object_size(json));
  config->assignments = items;
  const char *key = NULL;
  json_t *value = NULL;
  json_object_foreach(json, key, value) {
    mr_name_assignment *item = &items[config->assignment_count++];
    item->name = mr_arena_copy_text(arena, key, strlen(key));
    MR_TRY_IN(read_target(arena, value, item), "%s", key);
  }
  return MR_OK;
}

static mr_status read_options(mr_arena *arena, json_t *json, void *out_config) {
  mr_pipeline_config *config = out_config;
  if (is_absent(json)) return MR_OK;
  if (!json_is_object(json)) return expected("an object");
  mr_option *items = MR_NEW_ARRAY(arena, mr_option, json_object_size(json));
  config->options = items;
  const char *key = NULL;
  json_t *value = NULL;
  json_object_foreach(json, key, value) {
    mr_pipeline_switch known = MR_INFER_TRANSFERS;
    MR_TRY(mr_find_pipeline_switch(arena, key, &known));
    if (!json_is_boolean(value)) return mr_status_add_context(expected("true or false"), "%s", key);
    items[config->option_count++] = (mr_option){.name = mr_arena_copy_text(arena, key, strlen(key)),
                                                .kind = MR_OPTION_BOOL,
                                                .integer = json_is_true(value)};
  }
  return MR_OK;
}

static mr_status read_placement(mr_arena *arena, json_t *json, mr_pipeline_config *config) {
  int stage_count = 0;
  MR_TRY(read_field(arena, json, "auto", read_optional_number, &stage_count));
  config->automatic_stage_count = stage_count;
  MR_TRY(READ_LIST(json, "meshes", read_mesh, config->meshes, config->mesh_count));
  if (!config->mesh_count && !stage_count) return expected("`meshes`, with at least one mesh");
  MR_TRY(read_field(arena, json, "assignment", read_assignments, config));
  MR_TRY(READ_LIST(json, "input_meshes", read_optional_text, config->input_meshes,
                   config->input_mesh_count));
  MR_TRY(READ_LIST(json, "output_meshes", read_optional_text, config->output_meshes,
                   config->output_mesh_count));
  return READ_LIST(json, "donate", read_number, config->donated_arguments,
                   config->donated_argument_count);
}

static mr_status read_object(mr_arena *arena, json_t *json, mr_pipeline_config *config) {
  MR_TRY(check_keys(arena, json,
                    " about meshes assignment auto input_meshes output_meshes donate schedule "
                    "options merge_rules schedule_rules "));
  MR_TRY(read_placement(arena, json, config));
  MR_TRY(read_field(arena, json, "schedule", read_optional_text, (void *)&config->schedule));
  const mr_schedule *schedule = NULL;
  MR_TRY(mr_schedule_find(config->schedule, &schedule));
  MR_TRY(read_field(arena, json, "options", read_options, config));
  MR_TRY(READ_LIST(json, "merge_rules", read_merge_rule, config->merge_rules,
                   config->merge_rule_count));
  return READ_LIST(json, "schedule_rules", read_schedule_rule, config->schedule_rules,
                   config->schedule_rule_count);
}

static bool starts_with(mr_bytes text, const char *start) {
  return text.size >= strlen(start) && memcmp(text.data, start, strlen(start)) == 0;
}

static mr_status read_automatic(mr_bytes bytes, mr_pipeline_config *config) {
  const char *text = bytes.data;
  int64_t count = 0;
  for (size_t i = strlen(AUTOMATIC_PREFIX); i < bytes.size && count >= 0; i++) {
    bool is_digit = text[i] >= '0' && text[i] <= '9';
    count = is_digit && count < INT_MAX ? count * 10 + (text[i] - '0') : -1;
  }
  config->automatic_stage_count = count;
  return count > 0 ? MR_OK : expected("a positive number of stages, as in auto:4");
}

static void release_json(void *json) {
  json_decref((json_t *)json);
}

// By the token that Jansson's message quotes.
static const char *json_advice(const char *message) {
  if (strstr(message, "near '/'") || strstr(message, "near '#'")) {
    return "; JSON has no comments, but the key \"about\" may hold one";
  }
  if (strstr(message, "near '}'") || strstr(message, "near ']'")) {
    return "; look for a comma after the last item";
  }
  return strstr(message, "near '''") ? "; strings need double quotes" : "";
}

static mr_status parse_json(mr_arena *arena, mr_bytes text, json_t **out_json) {
  if (text.size > LARGEST_CONFIGURATION) return expected("a configuration of at most 64 MiB");
  if (starts_with(text, "\xFF\xFE") || starts_with(text, "\xFE\xFF")) {
    return mr_status_create(MR_INVALID_ARGUMENT, "this text is in UTF-16; save it as UTF-8");
  }
  size_t start = starts_with(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
  json_error_t error;
  *out_json = json_loadb((const char *)text.data + start, text.size - start, JSON_REJECT_DUPLICATES,
                         &error);
  if (!*out_json) {
    return mr_status_create(MR_INVALID_ARGUMENT, "line %d, column %d: not valid JSON: %s%s",
                            error.line, error.column, error.text, json_advice(error.text));
  }
  mr_arena_defer(arena, release_json, *out_json);
  return MR_OK;
}

typedef struct reading {
  mr_arena *arena;
  mr_bytes text;
  owned_config *owned;
} reading;

static mr_status read_guarded(void *state) {
  reading *request = state;
  mr_arena *arena = request->arena;
  request->owned = MR_NEW(arena, owned_config);
  *request->owned = (owned_config){.config.size = sizeof(mr_pipeline_config), .arena = arena};
  mr_pipeline_config *config = &request->owned->config;
  mr_arena *scratch = mr_arena_create_child(arena);
  if (starts_with(request->text, AUTOMATIC_PREFIX)) {
    MR_TRY(read_automatic(request->text, config));
  } else {
    json_t *json = NULL;
    MR_TRY(parse_json(scratch, request->text, &json));
    MR_TRY(read_object(arena, json, config));
  }
  mr_pipeline_settings settings;
  MR_TRY(mr_settings_create(scratch, config, config, &settings));
  mr_arena_destroy(scratch);
  return MR_OK;
}

mr_status mr_pipeline_config_read(const char *text, size_t size, const mr_allocator *allocator,
                                  mr_pipeline_config **out_config) {
  reading request = {mr_arena_create(allocator), {size ? text : "", size}, NULL};
  if (!request.arena) return mr_status_out_of_memory();
  mr_status status = mr_guard(read_guarded, &request);
  if (status) {
    mr_arena_destroy(request.arena);
    return status;
  }
  *out_config = &request.owned->config;
  return MR_OK;
}

mr_status mr_pipeline_config_read_file(const char *path, const mr_allocator *allocator,
                                       mr_pipeline_config **out_config) {
  mr_file file = {0};
  bool is_text = starts_with((mr_bytes){path, strlen(path)}, AUTOMATIC_PREFIX);
  if (!is_text) MR_TRY(mr_file_read(allocator, path, &file));
  mr_status status = mr_pipeline_config_read(
      is_text ? path : file.data, is_text ? strlen(path) : file.size, allocator, out_config);
  mr_file_close(&file);
  return mr_status_add_context(status, "%s", mr_file_input_name(path));
}

void mr_pipeline_config_destroy(mr_pipeline_config *config) {
  if (config) mr_arena_destroy(((owned_config *)config)->arena);
}
