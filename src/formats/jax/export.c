#include "formats/jax/export.h"

#include <string.h>

#include "formats/bytecode.h"
#include "formats/common/limits.h"
#include "formats/jax/record.h"
#include "ir/builder.h"

bool mr_is_jax_export(mr_bytes contents) {
  return mr_is_export_record(contents);
}

static mr_status find_platform(mr_arena *arena, const mr_export_record *record,
                               const char *platform, int *out_index) {
  mr_writer offered = {.arena = arena};
  for (int i = 0; i < record->platforms.count; i++) {
    *out_index = i;
    if (strcmp(record->platforms.items[i], platform) == 0) return MR_OK;
    mr_write_format(&offered, "%s%.20s", i ? ", " : "", record->platforms.items[i]);
  }
  if (record->runs_on_any_platform && record->platforms.count == 1) return MR_OK;
  return mr_status_create(MR_INVALID_ARGUMENT,
                          "'%.80s' was exported for %.200s, not for %s; export it with "
                          "jax.export.export(f, platforms=['%s']), which needs no such device",
                          record->function_name, mr_writer_text(&offered), platform, platform);
}

static mr_status mismatch(const char *part) {
  return mr_status_create(MR_INVALID_ARGUMENT,
                          "this JAX export is damaged: its module's %s differ from its record's",
                          part);
}

static const mr_attribute *annotate(mr_arena *arena, const mr_attribute *attributes,
                                    const mr_export_value *value) {
  if (value->symbolic_shape) {
    attributes = mr_attribute_with(arena, attributes, "jax.symbolic_shape", value->symbolic_shape);
  }
  if (value->memory_kind) {
    const mr_attribute *kind = mr_string_attribute(arena, value->memory_kind);
    attributes = mr_attribute_with(arena, attributes, "jax.memory_kind", kind);
  }
  return attributes;
}

// Makes the platform index and the tokens, which come before the real arguments, inside the body.
static mr_status bind_leading_arguments(mr_module *module, mr_function *entry, int count,
                                        int platform_index) {
  mr_builder builder = {module, entry->body, entry->body->first, entry->location};
  for (int i = 0; i < count; i++) {
    mr_value *argument = entry->body->arguments.items[i];
    const mr_type *type = argument->type;
    mr_value *made = NULL;
    if (i == 0 && platform_index >= 0) {
      bool is_scalar = type->kind == MR_TYPE_TENSOR && !type->shape.count;
      if (!is_scalar || !mr_is_integer(type->element)) return mismatch("platforms");
      made = mr_build_integer(&builder, type->element, MR_NO_INTEGERS, platform_index);
    } else if (type->kind == MR_TYPE_TOKEN) {
      made = mr_build_value(&builder, MR_OP_CREATE_TOKEN, 0, NULL, type, NULL, NULL);
    } else {
      return mismatch("arguments");
    }
    mr_value_replace_uses(argument, made);
  }
  return MR_OK;
}

// A donation names its result by position, which changes when the tokens go.
static const mr_attribute *shift_donation(mr_arena *arena, const mr_attribute *attributes,
                                          int token_count) {
  int64_t result = mr_get_integer(attributes, "tf.aliasing_output", -1);
  if (result < 0 || !token_count) return attributes;
  const mr_attribute *shifted =
      result >= token_count ? mr_integer_attribute(arena, MR_I32, result - token_count) : NULL;
  return mr_attribute_with(arena, attributes, "tf.aliasing_output", shifted);
}

static mr_status restore_arguments(mr_module *module, mr_function *entry,
                                   const mr_export_record *record, int token_count) {
  int next = entry->body->arguments.count - record->kept_arguments.count;
  mr_value **old_values = entry->body->arguments.items;
  const mr_attribute **old_attributes = entry->argument_attributes.items;
  memset(&entry->body->arguments, 0, sizeof entry->body->arguments);
  memset(&entry->argument_attributes, 0, sizeof entry->argument_attributes);
  for (int i = 0, kept = 0; i < record->arguments.count; i++) {
    const mr_export_value *described = &record->arguments.items[i];
    bool is_kept = kept < record->kept_arguments.count && record->kept_arguments.items[kept] == i;
    mr_value *old = is_kept ? old_values[next + kept] : NULL;
    const mr_attribute *attributes = is_kept ? old_attributes[next + kept++] : NULL;
    const mr_type *type = old ? old->type : described->type;
    if (!type) {
      return mr_status_create(MR_INVALID_ARGUMENT,
                              "argument %d has a dtype or shape that meshrun does not know", i);
    }
    if (described->symbolic_shape && described->symbolic_shape->count != type->shape.count) {
      return mismatch("ranks");
    }
    attributes = shift_donation(module->arena, attributes, token_count);
    attributes = annotate(module->arena, attributes, described);
    mr_value *argument = mr_function_add_argument(module, entry, type, attributes);
    if (!old) continue;
    argument->location = old->location;
    mr_value_replace_uses(old, argument);
  }
  return MR_OK;
}

// What is left of a leaf's name without its path, such as "params" for "params['w']", or NULL.
static const char *root_name(mr_arena *arena, const mr_value *argument, const char *path) {
  const mr_location *location = argument->location;
  if (!path || !location || location->kind != MR_LOCATION_NAME) return NULL;
  size_t length = strlen(location->text);
  if (length <= strlen(path) || strcmp(location->text + length - strlen(path), path) != 0)
    return NULL;
  return mr_arena_copy_text(arena, location->text, length - strlen(path));
}

// The module has no names for the leaves that it dropped, but their kept siblings tell them.
static void name_dropped_arguments(mr_arena *arena, const mr_function *entry,
                                   const mr_export_values *leaves) {
  mr_value **arguments = entry->body->arguments.items;
  for (int begin = 0, end = 0; begin < leaves->count; begin = end) {
    const char *root = leaves->items[begin].keyword;
    for (; end < leaves->count && leaves->items[end].group == leaves->items[begin].group; end++) {
      const char *found = root_name(arena, arguments[end], leaves->items[end].path);
      if (found) root = found;
    }
    for (int i = begin; root && i < end; i++) {
      if (arguments[i]->location || !leaves->items[i].path) continue;
      const char *name = mr_arena_format(arena, "%.200s%s", root, leaves->items[i].path);
      arguments[i]->location = mr_location_create(arena, (mr_location){MR_LOCATION_NAME, name});
    }
  }
}

static mr_status drop_token_results(mr_module *module, mr_function *entry,
                                    const mr_export_record *record, int token_count) {
  mr_op *terminator = entry->body->last;
  if (token_count < 0 || terminator->operand_count != entry->results.count) {
    return mismatch("results");
  }
  for (int i = 0; i < token_count; i++) {
    if (entry->results.items[i].type->kind != MR_TYPE_TOKEN) return mismatch("results");
  }
  entry->results.count -= token_count;
  for (int i = 0; i < entry->results.count; i++) {
    mr_function_result result = entry->results.items[i + token_count];
    result.attributes = annotate(module->arena, result.attributes, &record->results.items[i]);
    entry->results.items[i] = result;
  }
  mr_op_set_operands(module, terminator, entry->results.count, terminator->operands + token_count);
  return MR_OK;
}

static mr_status normalize(mr_module *module, const mr_export_record *record, int platform_index) {
  mr_function *entry = mr_module_find_function(module, "main");
  if (!entry || !entry->body->last) return mismatch("functions");
  bool has_index = record->platforms.count > 1;
  int leading_count = entry->body->arguments.count - record->kept_arguments.count;
  int token_count = entry->results.count - record->results.count;
  if (leading_count < has_index) return mismatch("arguments");
  MR_TRY(drop_token_results(module, entry, record, token_count));
  MR_TRY(bind_leading_arguments(module, entry, leading_count, has_index ? platform_index : -1));
  MR_TRY(restore_arguments(module, entry, record, token_count));
  name_dropped_arguments(module->arena, entry, &record->arguments);

  mr_arena *arena = module->arena;
  module->attributes = mr_attribute_with(arena, module->attributes, "jax.function_name",
                                         mr_string_attribute(arena, record->function_name));
  module->attributes = mr_attribute_with(arena, module->attributes, "jax.device_count",
                                         mr_integer_attribute(arena, MR_I64, record->device_count));
  return MR_OK;
}

mr_status mr_read_jax_export(mr_arena *arena, mr_bytes contents, const char *platform,
                             mr_module **out_module) {
  mr_export_record record;
  int platform_index = 0;
  mr_module *module = NULL;
  MR_TRY(mr_read_export_record(arena, contents, &record));
  MR_TRY(find_platform(arena, &record, platform, &platform_index));
  MR_TRY(mr_read_bytecode(arena, record.bytecode, &module));
  MR_TRY(normalize(module, &record, platform_index));
  *out_module = module;
  return MR_OK;
}
