// Inlines every call and composite, and drops the functions that nothing refers to any more.
#include "compiler/passes/inline.h"
#include "compiler/passes/match.h"

#include "compiler/passes/respell.h"
#include "compiler/passes/rewrite.h"
#include "compiler/passes/transforms.h"

// A few lines of nested calls can stand for more ops than any memory holds.
#define MAX_INLINED_OPS 4000000
// Passes recurse through regions, so this bounds their stack.
#define MAX_DEPTH 400

// What a function or block comes to once it is inlined.
typedef struct extent {
  int64_t op_count;
  int depth;
  bool is_complete;
} extent;

typedef struct inliner {
  mr_module *module;
  mr_arena *scratch;
  mr_map extents;  // By function.
  mr_map is_kept;
  MR_LIST(mr_function *) kept;
} inliner;

static const char *callee_name(const mr_op *op) {
  if (op->opcode == MR_OP_CALL) return mr_get_text(op->attributes, "callee", "");
  if (op->opcode == MR_OP_COMPOSITE) return mr_get_text(op->attributes, "decomposition", "");
  return NULL;
}

static mr_status measure_block(inliner *inliner, const mr_block *block, int depth, extent *total);

static mr_status measure_callee(inliner *inliner, const mr_op *call, int depth, extent *out) {
  const char *name = callee_name(call);
  const mr_function *callee = mr_module_find_function(inliner->module, name);
  if (!callee || !callee->body->last) {
    return mr_op_error(call, MR_INVALID_ARGUMENT, "the function @%s has no body", name);
  }
  extent *known = mr_map_get(&inliner->extents, callee);
  if (!known) {
    known = MR_NEW(inliner->scratch, extent);
    mr_map_put(inliner->scratch, &inliner->extents, callee, known);
    MR_TRY(measure_block(inliner, callee->body, depth + 1, known));
    known->is_complete = true;
  }
  if (!known->is_complete) {
    return mr_op_error(call, MR_UNIMPLEMENTED, "@%s is recursive; write it as a loop", name);
  }
  *out = *known;
  return MR_OK;
}

static mr_status measure_block(inliner *inliner, const mr_block *block, int depth, extent *total) {
  MR_FOR_EACH_OP (op, block) {
    extent inner = {0};
    if (depth <= MAX_DEPTH) {
      if (callee_name(op)) MR_TRY(measure_callee(inliner, op, depth, &inner));
      for (int i = 0; i < op->region_count; i++) {
        MR_TRY(measure_block(inliner, op->regions[i], depth + 1, &inner));
      }
    }
    if (depth + inner.depth > MAX_DEPTH) {
      return mr_op_error(op, MR_RESOURCE_EXHAUSTED, "calls and regions nest more than %d deep",
                         MAX_DEPTH);
    }
    total->depth = (int)mr_max(total->depth, inner.depth + 1);
    total->op_count += inner.op_count + 1;
    if (total->op_count > MAX_INLINED_OPS) {
      return mr_op_error(op, MR_RESOURCE_EXHAUSTED,
                         "with its calls inlined the program has more than %d ops; "
                         "write the repeated calls as a loop",
                         MAX_INLINED_OPS);
    }
  }
  return MR_OK;
}

mr_value *mr_build_stated_constraint(const mr_builder *builder, mr_value *value,
                                     const mr_attribute *attributes) {
  mr_module *module = builder->module;
  const mr_attribute *sharding = mr_get(attributes, "mhlo.sharding");
  if (sharding) {
    value = mr_build_value(builder, MR_OP_CUSTOM_CALL, 1, &value, value->type, "mhlo.sharding",
                           sharding);
    mr_op_set_attribute(module, value->producer, "call_target_name",
                        mr_string_attribute(module->arena, "Sharding"));
  }
  sharding = mr_get(attributes, "sdy.sharding");
  if (!sharding) return value;
  value = mr_build_value(builder, MR_OP_UNKNOWN, 1, &value, value->type, "sharding", sharding);
  value->producer->name = "sdy.sharding_constraint";
  return value;
}

// A sharding on the call itself has an entry for each result, so an op with as many carries it.
static mr_value **keep_call_sharding(inliner *inliner, const mr_builder *builder, const mr_op *call,
                                     mr_value **results) {
  static const char *const names[] = {"sdy.sharding", "mhlo.sharding"};
  int count = call->result_count;
  const mr_type **types = MR_NEW_ARRAY(inliner->scratch, const mr_type *, count);
  for (int i = 0; i < count; i++) types[i] = results[i]->type;
  mr_op *barrier = mr_build_op(builder, MR_OP_OPTIMIZATION_BARRIER, count, results, count, types);
  for (size_t i = 0; i < MR_COUNT_OF(names); i++) {
    mr_op_set_attribute(builder->module, barrier, names[i], mr_get(call->attributes, names[i]));
  }
  return barrier->results;
}

// JAX gives the ops of its own functions, such as `sort` and `where`, no file: only the call has
// one.
static void note_caller(mr_arena *arena, mr_op *first, const mr_op *end,
                        const mr_location *caller) {
  for (mr_op *op = first; op != end; op = op->next) {
    for (int i = 0; i < op->region_count; i++)
      note_caller(arena, op->regions[i]->first, NULL, caller);
    if (op->location == caller) continue;
    const mr_location *pair[] = {op->location, caller};
    mr_location site = {MR_LOCATION_CALL_SITE, .child_count = 2,
                        .children = (const mr_location *const *)mr_arena_copy(
                            arena, (const void *)pair, sizeof pair)};
    op->location = op->location ? mr_arena_copy(arena, &site, sizeof site) : caller;
  }
}

static void inline_call(inliner *inliner, const mr_builder *builder, mr_op *call) {
  const mr_function *callee = mr_module_find_function(inliner->module, callee_name(call));
  mr_value **arguments = MR_NEW_ARRAY(inliner->scratch, mr_value *, call->operand_count);
  mr_value **results = MR_NEW_ARRAY(inliner->scratch, mr_value *, call->result_count);
  for (int i = 0; i < call->operand_count; i++) {
    arguments[i] = mr_build_stated_constraint(builder, call->operands[i],
                                              callee->argument_attributes.items[i]);
  }
  const mr_op *previous = call->previous;
  mr_build_inlined(builder, callee->body, arguments, results);
  mr_op *first = previous ? previous->next : call->block->first;
  if (call->location) note_caller(builder->module->arena, first, call, call->location);
  for (int i = 0; i < call->result_count; i++) {
    results[i] =
        mr_build_stated_constraint(builder, results[i], callee->results.items[i].attributes);
  }
  if (mr_op_is_pinned(call) && call->result_count) {
    results = keep_call_sharding(inliner, builder, call, results);
  }
  mr_op_replace(call, results);
}

static void keep_function(inliner *inliner, mr_function *function) {
  if (!function || mr_map_get(&inliner->is_kept, function)) return;
  mr_map_put(inliner->scratch, &inliner->is_kept, function, function);
  MR_PUSH(inliner->scratch, &inliner->kept, function);
}

// Custom calls and the ops of other dialects name functions in their attributes.
static void keep_references(inliner *inliner, const mr_attribute *attribute) {
  if (!attribute) return;
  if (attribute->kind == MR_ATTRIBUTE_SYMBOL) {
    keep_function(inliner, mr_module_find_function(inliner->module, attribute->text));
  }
  for (int i = 0; i < attribute->count; i++) keep_references(inliner, attribute->fields[i].value);
}

static mr_status visit(const mr_builder *builder, mr_op *op, void *state) {
  if (op->opcode == MR_OP_COMPOSITE) MR_TRY(mr_respell_composite(builder, op));
  if (!op->block) return MR_OK;
  if (callee_name(op)) {
    inline_call(state, builder, op);
  } else if (op->opcode == MR_OP_CUSTOM_CALL || op->opcode == MR_OP_UNKNOWN) {
    keep_references(state, op->attributes);
  }
  return MR_OK;
}

static bool is_kept(const mr_function *function, void *state) {
  return mr_map_get(&((inliner *)state)->is_kept, function) != NULL;
}

static mr_status inline_kept_functions(inliner *inliner) {
  extent total = {0};
  for (int i = 0; i < inliner->kept.count; i++) {
    mr_block *body = inliner->kept.items[i]->body;
    MR_TRY(measure_block(inliner, body, 0, &total));
    MR_TRY(mr_rewrite_block(inliner->module, body, visit, inliner));
  }
  mr_module_filter_functions(inliner->module, is_kept, inliner);
  return MR_OK;
}

mr_status mr_inline(mr_module *module) {
  mr_function *entry = mr_module_entry(module);
  if (!entry || !entry->body->last) {
    return mr_status_create(MR_INVALID_ARGUMENT,
                            "the module has no entry function: define one named @main");
  }
  inliner inliner = {.module = module, .scratch = mr_arena_create_child(module->arena)};
  keep_function(&inliner, entry);
  mr_status status = inline_kept_functions(&inliner);
  mr_arena_destroy(inliner.scratch);
  return status;
}
