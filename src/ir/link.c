#include "ir/link.h"

#include <string.h>

#include "ir/clone.h"

static const char *const device_counts[] = {"mhlo.num_replicas", "mhlo.num_partitions"};

typedef struct linker {
  mr_module *target;
  const mr_module *source;
  mr_cloner cloner;
  mr_map names;  // From a symbol of the source to its name in the target.
  mr_map taken;  // The new names that have been given out.
} linker;

static bool is_declaration(const mr_function *function) {
  return !function->body->first;
}

// The target's function, if it and the source's are to become one. A `main` that is still empty is
// waiting for its own body.
static mr_function *find_counterpart(const linker *state, const mr_function *function) {
  if (strcmp(function->name, "main") == 0) return NULL;
  mr_function *found = mr_module_find_function(state->target, function->name);
  return found && (is_declaration(found) || is_declaration(function)) ? found : NULL;
}

static const char *type_text(mr_arena *arena, const mr_function *function) {
  mr_writer text = {.arena = arena};
  mr_write_text(&text, "(");
  for (int i = 0; i < function->body->arguments.count; i++) {
    if (i) mr_write_text(&text, ", ");
    mr_type_print(&text, function->body->arguments.items[i]->type);
  }
  mr_write_text(&text, ") -> (");
  for (int i = 0; i < function->results.count; i++) {
    if (i) mr_write_text(&text, ", ");
    mr_type_print(&text, function->results.items[i].type);
  }
  mr_write_text(&text, ")");
  return mr_writer_text(&text);
}

static mr_status check_fit(const linker *state) {
  for (int i = 0; i < state->source->functions.count; i++) {
    const mr_function *theirs = state->source->functions.items[i];
    const mr_function *ours = find_counterpart(state, theirs);
    if (!ours) continue;
    const char *types[] = {type_text(state->cloner.scratch, ours),
                           type_text(state->cloner.scratch, theirs)};
    if (strcmp(types[0], types[1]) == 0) continue;
    return mr_status_create(MR_INVALID_ARGUMENT, "@%s is %s here, but %s in the linked module",
                            ours->name, types[0], types[1]);
  }
  for (size_t i = 0; i < MR_COUNT_OF(device_counts); i++) {
    long long ours = mr_get_integer(state->target->attributes, device_counts[i], 1);
    long long theirs = mr_get_integer(state->source->attributes, device_counts[i], 1);
    if (ours == theirs || ours == 1 || theirs == 1) continue;
    return mr_status_create(MR_INVALID_ARGUMENT, "%s is %lld here, but %lld in the linked module",
                            device_counts[i], ours, theirs);
  }
  return MR_OK;
}

static const mr_op *find_global(const mr_module *module, const char *name) {
  MR_FOR_EACH_OP (op, module->globals) {
    if (mr_get_text_is(op->attributes, "sym_name", name)) return op;
  }
  return NULL;
}

static bool has_symbol(const mr_module *module, const char *name) {
  return mr_module_find_function(module, name) || find_global(module, name);
}

// An imported `main` would be taken for the entry, private or not.
static void choose_name(linker *state, const char *name) {
  mr_arena *scratch = state->cloner.scratch;
  bool is_taken = has_symbol(state->target, name) || strcmp(name, "main") == 0;
  for (int suffix = 1; is_taken; suffix++) {
    char *candidate = mr_arena_format(state->target->arena, "%s_%d", name, suffix);
    is_taken = has_symbol(state->target, candidate) || has_symbol(state->source, candidate) ||
               mr_map_find(&state->taken, candidate, strlen(candidate));
    if (is_taken) continue;
    *mr_map_slot(scratch, &state->taken, candidate, strlen(candidate)) = candidate;
    *mr_map_slot(scratch, &state->names, name, strlen(name)) = candidate;
  }
}

static const char *new_name(const linker *state, const char *name) {
  const char *renamed = mr_map_find(&state->names, name, strlen(name));
  return renamed ? renamed : name;
}

// Shardy's attributes are kept as text, in which they name meshes.
static const char *rename_in_text(const linker *state, const char *text) {
  static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.$";
  mr_arena *scratch = state->cloner.scratch;
  mr_writer renamed = {.arena = scratch};
  for (const char *mark = strchr(text, '@'); mark; mark = strchr(text, '@')) {
    size_t length = strspn(mark + 1, letters);
    mr_write(&renamed, text, (size_t)(mark + 1 - text));
    mr_write_text(&renamed, new_name(state, mr_arena_copy_text(scratch, mark + 1, length)));
    text = mark + 1 + length;
  }
  mr_write_text(&renamed, text);
  return mr_writer_text(&renamed);
}

static const mr_attribute *rename_in(const linker *state, const mr_attribute *attribute) {
  mr_arena *arena = state->target->arena;
  if (!attribute) return NULL;
  if (attribute->kind == MR_ATTRIBUTE_SYMBOL)
    return mr_symbol_attribute(arena, new_name(state, attribute->text));
  if (attribute->kind == MR_ATTRIBUTE_OPAQUE)
    return mr_opaque_attribute(arena, rename_in_text(state, attribute->text));
  if (attribute->count == 0) return attribute;
  mr_attribute *copy = mr_arena_copy(arena, attribute, sizeof *attribute);
  mr_field *fields = mr_arena_copy(arena, attribute->fields, attribute->count * sizeof *fields);
  for (int i = 0; i < attribute->count; i++) fields[i].value = rename_in(state, fields[i].value);
  copy->fields = fields;
  return copy;
}

static void rename_in_block(const linker *state, const mr_block *block) {
  MR_FOR_EACH_OP (op, block) {
    op->attributes = rename_in(state, op->attributes);
    for (int i = 0; i < op->region_count; i++) rename_in_block(state, op->regions[i]);
  }
}

static void import_global(linker *state, const mr_op *op) {
  const char *name = mr_get_text(op->attributes, "sym_name", NULL);
  const mr_op *ours = name ? find_global(state->target, name) : NULL;
  if (ours && strcmp(ours->name, op->name) == 0 &&
      mr_attribute_equal(ours->attributes, op->attributes))
    return;
  mr_op *copy = mr_clone_op(&state->cloner, op);
  if (name) {
    choose_name(state, name);
    mr_op_set_attribute(state->target, copy, "sym_name",
                        mr_string_attribute(state->target->arena, new_name(state, name)));
  }
  mr_block_insert(state->target->globals, NULL, copy);
}

static bool is_not(const mr_function *function, void *other) {
  return function != other;
}

static mr_function *import_function(linker *state, const mr_function *function,
                                    mr_function *counterpart) {
  if (counterpart && is_declaration(function)) return counterpart;
  mr_function renamed = *function;
  renamed.name = new_name(state, function->name);
  mr_function *copy = mr_clone_function(&state->cloner, &renamed);
  copy->is_public = false;
  copy->attributes = rename_in(state, copy->attributes);
  for (int i = 0; i < copy->argument_attributes.count; i++) {
    copy->argument_attributes.items[i] = rename_in(state, copy->argument_attributes.items[i]);
  }
  for (int i = 0; i < copy->results.count; i++) {
    copy->results.items[i].attributes = rename_in(state, copy->results.items[i].attributes);
  }
  rename_in_block(state, copy->body);
  if (!counterpart) return copy;
  mr_module_filter_functions(state->target, is_not, copy);
  copy->name = counterpart->name;
  *counterpart = *copy;
  counterpart->body->function = counterpart;
  return counterpart;
}

static void import_all(linker *state, const mr_function *entry, mr_function **out_entry) {
  mr_module *target = state->target;
  const mr_module *source = state->source;
  MR_FOR_EACH_OP (op, source->globals) import_global(state, op);
  mr_function **counterparts =
      MR_NEW_ARRAY(state->cloner.scratch, mr_function *, source->functions.count);
  for (int i = 0; i < source->functions.count; i++) {
    counterparts[i] = find_counterpart(state, source->functions.items[i]);
    if (!counterparts[i]) choose_name(state, source->functions.items[i]->name);
  }
  for (int i = 0; i < source->functions.count; i++) {
    mr_function *imported = import_function(state, source->functions.items[i], counterparts[i]);
    if (source->functions.items[i] == entry) *out_entry = imported;
  }
  for (size_t i = 0; i < MR_COUNT_OF(device_counts); i++) {
    int64_t count = mr_get_integer(source->attributes, device_counts[i], 1);
    if (count == 1) continue;
    target->attributes = mr_attribute_with(target->arena, target->attributes, device_counts[i],
                                           mr_integer_attribute(target->arena, MR_I32, count));
  }
}

mr_status mr_link_module(mr_module *target, const mr_module *source, const mr_function *entry,
                         mr_function **out_entry) {
  linker state = {
      target,
      source,
      {.target = target, .scratch = mr_arena_create_child(target->arena), .is_deep = true}};
  *out_entry = NULL;
  mr_status status = check_fit(&state);
  if (!status) import_all(&state, entry, out_entry);
  mr_arena_destroy(state.cloner.scratch);
  return status;
}
