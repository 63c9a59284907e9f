#include "compiler/mpmd/import/marks.h"

#include <string.h>

#include "compiler/mpmd/graph/dialect.h"

enum { MOST_LISTED_JITS = 20 };

mr_jax_scope mr_jax_scope_of(const mr_op *op) {
  mr_jax_scope scope = {0};
  const char *name = mr_location_find_name(op->location);
  if (!name) return scope;
  for (const char *at = strstr(name, "transpose("); at; at = strstr(at + 1, "transpose(")) {
    // The word also ends the names of functions, but those are followed by a closing bracket.
    scope.transpose_count += at == name || at[-1] == '/' || at[-1] == '(';
  }
  scope.is_remat = strstr(name, "rematted_computation") != NULL;
  return scope;
}

// NAME, in a call whose scope ends like "transpose(jvp(jit(NAME)))". Or NULL.
static const char *find_jit_name(const mr_op *op, size_t *out_length) {
  const char *scope = op->opcode == MR_OP_CALL ? mr_location_find_name(op->location) : NULL;
  const char *name = NULL;
  for (const char *at = scope ? strstr(scope, "jit(") : NULL; at; at = strstr(at + 1, "jit(")) {
    name = at + strlen("jit(");
  }
  if (!name) return NULL;
  *out_length = strcspn(name, ")");
  const char *rest = name + *out_length;
  return *rest && !rest[strspn(rest, ")")] ? name : NULL;
}

const mr_function *mr_callee_of(const mr_marks *marks, const mr_op *op) {
  if (op->opcode != MR_OP_CALL && !mr_op_is_named(op, "mpmd.call") &&
      !mr_op_is_named(op, "mpmd.fragment_call")) {
    return NULL;
  }
  const mr_function *callee = mr_module_find_function(marks->graph->library.module,
                                                      mr_get_text(op->attributes, "callee", ""));
  return callee && callee->body->last ? callee : NULL;
}

mr_status mr_mark_of(mr_marks *marks, const mr_op *op, mr_mark *out_mark) {
  const mr_pipeline_settings *settings = &marks->graph->settings;
  *out_mark = (mr_mark){0};
  size_t length = 0;
  const char *jit = find_jit_name(op, &length);
  if (jit) {
    out_mark->assigned = mr_settings_find_name(settings, jit, length);
    if (out_mark->assigned) out_mark->origin.name = out_mark->assigned->name;
    return MR_OK;
  }
  if (mr_op_is_named(op, "mpmd.named_tensor")) {
    out_mark->origin.name = mr_get_text(op->attributes, "name", "");
  } else if (mr_op_is_named(op, "mpmd.named_computation")) {
    mr_arena *arena = marks->graph->arena;
    MR_TRY_IN(mr_read_origin(arena, mr_get(op->attributes, "origin"), &out_mark->origin), "%s",
              mr_location_text(arena, op->location));
  } else {
    return MR_OK;
  }
  const char *name = out_mark->origin.name;
  out_mark->assigned = mr_settings_find_name(settings, name, strlen(name));
  return MR_OK;
}

static void add_summary(mr_mark_summary *total, const mr_mark_summary *part) {
  if (!total->first) total->first = part->first;
  total->is_mixed |= part->is_mixed;
  const mr_assigned_name *a = total->mark.assigned;
  const mr_assigned_name *b = part->mark.assigned;
  if (!a) total->mark = part->mark;
  if (a && b) total->is_mixed |= a->place.mesh != b->place.mesh || a->stage != b->stage;
}

static mr_status summarize_block(mr_marks *marks, const mr_block *block, int depth,
                                 mr_mark_summary *total) {
  const mr_mark_summary *known = mr_map_get(&marks->summaries, block);
  if (known) {
    add_summary(total, known);
    return MR_OK;
  }
  mr_mark_summary *summary = MR_NEW(marks->graph->arena, mr_mark_summary);
  mr_map_put(marks->graph->arena, &marks->summaries, block, summary);
  MR_FOR_EACH_OP (op, block) {
    if (depth > MR_DEEPEST_CALLS) {
      return mr_op_error(op, MR_RESOURCE_EXHAUSTED, "calls and regions nest too deep");
    }
    mr_mark_summary own = {0};
    MR_TRY(mr_mark_of(marks, op, &own.mark));
    if (own.mark.origin.name || mr_op_is_mpmd(op)) own.first = op;
    own.is_mixed = own.mark.origin.name && !own.mark.assigned;
    add_summary(summary, &own);
    const mr_function *callee = mr_callee_of(marks, op);
    if (callee) MR_TRY(summarize_block(marks, callee->body, depth + 1, summary));
    for (int i = 0; i < op->region_count; i++) {
      MR_TRY(summarize_block(marks, op->regions[i], depth + 1, summary));
    }
  }
  add_summary(total, summary);
  return MR_OK;
}

mr_status mr_summarize_regions(mr_marks *marks, const mr_op *op, mr_mark_summary *out_summary) {
  *out_summary = (mr_mark_summary){0};
  for (int i = 0; i < op->region_count; i++) {
    MR_TRY(summarize_block(marks, op->regions[i], 0, out_summary));
  }
  return MR_OK;
}

typedef struct jit_census {
  mr_writer names;
  mr_map seen;
  bool has_scopes;
} jit_census;

static void count_jits(jit_census *census, const mr_block *block) {
  MR_FOR_EACH_OP (op, block) {
    for (int i = 0; i < op->region_count; i++) count_jits(census, op->regions[i]);
    census->has_scopes |= mr_location_find_name(op->location) != NULL;
    size_t length = 0;
    const char *name = find_jit_name(op, &length);
    if (!name || census->seen.count >= MOST_LISTED_JITS) continue;
    void **seen = mr_map_slot(census->names.arena, &census->seen, name, length);
    if (*seen) continue;
    *seen = op;
    mr_write_format(&census->names, "%s%.*s", census->names.size ? ", " : "", (int)length, name);
  }
}

mr_status mr_refuse_unmarked(const mr_flow_graph *graph) {
  const mr_module *module = graph->library.module;
  jit_census census = {.names.arena = graph->arena};
  for (int i = 0; i < module->functions.count; i++) {
    count_jits(&census, module->functions.items[i]->body);
  }
  if (!census.has_scopes) {
    return mr_status_create(
        MR_INVALID_ARGUMENT,
        "the stages cannot be found, because the program has been stripped of its locations. To "
        "keep them, save jax.export.export(...).serialize(), or print with "
        "lower(...).as_text(debug_info=True). A program with no stages can be cut with auto:N");
  }
  return mr_status_create(MR_INVALID_ARGUMENT,
                          "no name in the assignment is that of an inner jax.jit (the program has: "
                          "%s). A program with no stages can be cut with auto:N",
                          census.names.size ? mr_writer_text(&census.names) : "none");
}
