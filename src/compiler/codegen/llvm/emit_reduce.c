#include "compiler/codegen/llvm/emit_reduce.h"

#include <string.h>

#include "compiler/codegen/llvm/access.h"
#include "compiler/codegen/llvm/emit_node.h"

enum { MOST_SIBLINGS = 8, MOST_ACCUMULATOR_REGISTERS = 12, LONGEST_UNROLLED_LOOP = 3 };

// Sibling reductions over the same variables, run in one loop so that they share their loads.
// Each has `instances` sets of accumulators: one for each lane of the outer loop if it runs along
// lanes of its own, and otherwise copies that take turns.
typedef struct reducer {
  mr_emitter *emitter;
  const mr_node *siblings[MOST_SIBLINGS];
  int sibling_count;
  mr_node *loops[MR_VARIABLE_LIMIT];  // Outermost first.
  int loop_count;
  bool is_along;
  int row_variable;  // The outer loop's vector variable, if each of its lanes is an instance; or
                     // -1.
  mr_binding *rows;
  int instances;
  int lanes;
  int set_size;  // Accumulators of one instance, over all siblings.
  LLVMValueRef *accumulators;
} reducer;

static bool holds_reduction(mr_emitter *emitter, const mr_node *node) {
  if (emitter->marks[node->id] == emitter->last_mark) return false;
  emitter->marks[node->id] = emitter->last_mark;
  for (int i = 0; i < node->operand_count; i++) {
    const mr_node *operand = node->operands[i];
    if (operand->kind == MR_NODE_REDUCE) {
      bool is_done = !(operand->variables & ~emitter->bound) && mr_emitter_recall(emitter, operand);
      if (!is_done) return true;
    } else if (holds_reduction(emitter, operand)) {
      return true;
    }
  }
  return false;
}

static mr_vector_plan plan_of(const mr_emitter *emitter, const mr_node *reduce) {
  const mr_vector_plan *plan = mr_map_get(&emitter->nest->reduction_plans, reduce);
  return plan ? *plan : (mr_vector_plan){NULL, 1, 1};
}

static bool is_sibling(mr_emitter *emitter, const mr_node *first, const mr_node *other) {
  if (other == first || other->kind != MR_NODE_REDUCE || other->variables != first->variables)
    return false;
  if (other->least != first->least || other->bits != first->bits) return false;
  if (memcmp(other->operands, first->operands, (size_t)first->least * sizeof(mr_node *)) != 0)
    return false;
  if (plan_of(emitter, other).variable != plan_of(emitter, first).variable) return false;
  emitter->last_mark++;
  return !mr_emitter_recall(emitter, other) && !holds_reduction(emitter, other);
}

static void find_siblings(reducer *r, const mr_node *first, int registers_each) {
  mr_emitter *emitter = r->emitter;
  const mr_nest *nest = emitter->nest;
  r->siblings[r->sibling_count++] = first;
  r->set_size = mr_node_reduction(first).count;
  // Other numbers may be those of different reductions' variables.
  uint64_t loop_variables = 0;
  for (int i = 0; i < nest->loops.count; i++) loop_variables |= nest->loops.items[i]->variables;
  emitter->last_mark++;
  if ((first->variables & ~loop_variables) || holds_reduction(emitter, first)) return;
  for (int i = 0; i < nest->nodes.count && r->sibling_count < MOST_SIBLINGS; i++) {
    const mr_node *other = nest->nodes.items[i];
    if (!is_sibling(emitter, first, other)) continue;
    int set_size = r->set_size + mr_node_reduction(other).count;
    if (set_size * registers_each > MOST_ACCUMULATOR_REGISTERS) return;
    r->siblings[r->sibling_count++] = other;
    r->set_size = set_size;
  }
}

static void select_row(const reducer *r, int instance) {
  if (r->row_variable >= 0) r->emitter->bindings[r->row_variable] = r->rows[instance];
}

// `whole` with its first lanes replaced by `part`.
static LLVMValueRef replace_lanes(const mr_llvm_function *function, LLVMValueRef whole,
                                  LLVMValueRef part, int count) {
  int lanes = mr_llvm_lanes(whole);
  if (count == lanes) return mr_llvm_splat(function, part, lanes);
  int mask[MR_MOST_LANES];
  for (int i = 0; i < lanes; i++) mask[i] = i < count ? lanes + i : i;
  return mr_llvm_shuffle(function, whole, mr_llvm_slice(function, part, 0, 1, lanes), lanes, mask);
}

// One step on the first `lanes` lanes of an instance.
static void step_instance(const reducer *r, int instance, int lanes) {
  mr_emitter *emitter = r->emitter;
  LLVMValueRef *accumulators = r->accumulators + instance * r->set_size;
  for (int sibling = 0; sibling < r->sibling_count; sibling++) {
    mr_reduction reduction = mr_node_reduction(r->siblings[sibling]);
    LLVMValueRef *current = MR_NEW_ARRAY(emitter->arena, LLVMValueRef, reduction.count);
    for (int i = 0; i < reduction.count; i++) {
      current[i] = mr_llvm_slice(emitter->function, accumulators[i], 0, 1, lanes);
    }
    mr_emitter_set_parameters(emitter, current);
    for (int i = 0; i < reduction.count; i++) {
      LLVMValueRef next = mr_emit_value(emitter, reduction.step[i]);
      accumulators[i] = replace_lanes(emitter->function, accumulators[i], next, lanes);
    }
    accumulators += reduction.count;
  }
}

static void emit_level(const reducer *r, int level);

// Does `count` iterations of a loop, from `start` on.
static void emit_iterations(const reducer *r, int level, mr_index_value start, int count) {
  mr_emitter *emitter = r->emitter;
  const mr_node *variable = r->loops[level];
  if (level < r->loop_count - 1) {
    mr_emitter_bind(emitter, variable, mr_emitter_new_binding(emitter, start));
    emit_level(r, level + 1);
  } else if (r->is_along) {
    start.stride = 1;
    start.lanes = count;
    mr_emitter_bind(emitter, variable, mr_emitter_new_binding(emitter, start));
    for (int row = 0; row < r->instances; row++) {
      select_row(r, row);
      step_instance(r, row, count);
    }
  } else {
    for (int copy = 0; copy < count; copy++, start.offset++) {
      mr_emitter_bind(emitter, variable, mr_emitter_new_binding(emitter, start));
      step_instance(r, copy, r->lanes);
    }
  }
  emitter->bound &= ~variable->variables;
}

static void emit_level_invariants(const reducer *r) {
  for (int row = 0; row < (r->row_variable >= 0 ? r->instances : 1); row++) {
    select_row(r, row);
    for (int sibling = 0; sibling < r->sibling_count; sibling++) {
      mr_reduction reduction = mr_node_reduction(r->siblings[sibling]);
      mr_emit_invariants(r->emitter, reduction.count, reduction.step);
    }
  }
}

static void emit_level(const reducer *r, int level) {
  mr_emitter *emitter = r->emitter;
  int64_t extent = mr_extent(r->loops[level]);
  bool is_innermost = level == r->loop_count - 1;
  int step = 1;
  if (is_innermost) step = r->is_along ? r->lanes : r->instances;
  int64_t whole_steps = extent / step;
  bool is_short =
      whole_steps <= 1 || (is_innermost && extent * r->instances <= LONGEST_UNROLLED_LOOP * step);
  int64_t done = 0;
  if (!emitter->loops->is_unrolled && !is_short) {
    done = whole_steps * step;
    emit_level_invariants(r);
    int carried_count = r->instances * r->set_size;
    mr_loop loop = mr_emitter_begin_loop(emitter, mr_llvm_index(emitter->function, 0),
                                         mr_llvm_index(emitter->function, done), step,
                                         carried_count, r->accumulators);
    emit_iterations(r, level, (mr_index_value){.base = loop.counter, .lanes = 1}, step);
    mr_emitter_end_loop(emitter, &loop, carried_count, r->accumulators);
  }
  for (; done < extent; done += step) {
    emit_iterations(r, level, (mr_index_value){.offset = done, .lanes = 1},
                    (int)mr_min(step, extent - done));
  }
}

// Merges two sets of partial results, which lie end to end in `sets`, into the first.
static void merge(mr_emitter *emitter, const mr_reduction *reduction, LLVMValueRef *sets) {
  LLVMBuilderRef builder = emitter->function->builder;
  int count = reduction->count;
  if (reduction->order == MR_BY_POSITION) {
    LLVMValueRef swaps =
        mr_llvm.BuildICmp(builder, LLVMIntSLT, sets[2 * count - 1], sets[count - 1], "");
    for (int i = 0; i < count; i++) {
      LLVMValueRef first = sets[i];
      sets[i] = mr_llvm.BuildSelect(builder, swaps, sets[count + i], first, "");
      sets[count + i] = mr_llvm.BuildSelect(builder, swaps, first, sets[count + i], "");
    }
  }
  int lanes = mr_llvm_lanes(sets[0]);
  mr_emitter_set_parameters(emitter,
                            mr_arena_copy(emitter->arena, sets, 2 * (size_t)count * sizeof *sets));
  for (int i = 0; i < count; i++) {
    sets[i] = mr_llvm_splat(emitter->function, mr_emit_value(emitter, reduction->merge[i]), lanes);
  }
}

// Folds rows of `width` lanes that lie end to end, by merging their halves until one lane is left.
static void merge_lanes(mr_emitter *emitter, const mr_reduction *reduction, LLVMValueRef *sets,
                        int rows, int width) {
  int count = reduction->count;
  for (int half = width / 2; half >= 1; half /= 2) {
    int lower[MR_MOST_LANES];
    int upper[MR_MOST_LANES];
    for (int i = 0; i < rows * half; i++) {
      lower[i] = i / half * 2 * half + i % half;
      upper[i] = lower[i] + half;
    }
    for (int i = 0; i < count; i++) {
      sets[count + i] = mr_llvm_shuffle(emitter->function, sets[i], NULL, rows * half, upper);
      sets[i] = mr_llvm_shuffle(emitter->function, sets[i], NULL, rows * half, lower);
    }
    merge(emitter, reduction, sets);
  }
}

static LLVMValueRef *merge_instances(const reducer *r, const mr_reduction *reduction, int first) {
  mr_emitter *emitter = r->emitter;
  int count = reduction->count;
  LLVMValueRef *sets = MR_NEW_ARRAY(emitter->arena, LLVMValueRef, 2 * count);
  LLVMValueRef *accumulators = r->accumulators + first;
  if (r->is_along) {
    LLVMValueRef rows[MR_MOST_LANES];
    for (int i = 0; i < count; i++) {
      for (int row = 0; row < r->instances; row++) rows[row] = accumulators[row * r->set_size + i];
      sets[i] = mr_llvm_concatenate(emitter->function, r->instances, rows);
    }
    merge_lanes(emitter, reduction, sets, r->instances, r->lanes);
    return sets;
  }
  for (int distance = 1; distance < r->instances; distance *= 2) {
    for (int copy = 0; copy + distance < r->instances; copy += 2 * distance) {
      LLVMValueRef *kept = accumulators + copy * r->set_size;
      memcpy(sets, kept, (size_t)count * sizeof *sets);
      memcpy(sets + count, kept + distance * r->set_size, (size_t)count * sizeof *sets);
      merge(emitter, reduction, sets);
      memcpy(kept, sets, (size_t)count * sizeof *sets);
    }
  }
  return accumulators;
}

static void start_accumulators(reducer *r) {
  mr_emitter *emitter = r->emitter;
  r->accumulators = MR_NEW_ARRAY(emitter->arena, LLVMValueRef, r->instances * r->set_size);
  LLVMValueRef *next = r->accumulators;
  for (int instance = 0; instance < r->instances; instance++) {
    select_row(r, instance);
    for (int sibling = 0; sibling < r->sibling_count; sibling++) {
      mr_reduction reduction = mr_node_reduction(r->siblings[sibling]);
      for (int i = 0; i < reduction.count; i++) {
        *next++ = mr_llvm_splat(emitter->function, mr_emit_value(emitter, reduction.initial[i]),
                                r->lanes);
      }
    }
  }
}

static int registers_for(const mr_emitter *emitter, const mr_node *reduce, int lanes) {
  return (int)mr_divide_up(lanes * mr_traits(reduce->type)->size,
                           emitter->function->target->vector_bytes);
}

static void lay_out(reducer *r, const mr_node *reduce) {
  mr_emitter *emitter = r->emitter;
  mr_reduction reduction = mr_node_reduction(reduce);
  mr_vector_plan plan = plan_of(emitter, reduce);
  int outer_variable = mr_emitter_vector_variable(emitter, reduce);
  int outer_lanes = outer_variable >= 0 ? emitter->bindings[outer_variable].value.lanes : 1;
  r->is_along = plan.variable && outer_lanes * plan.lanes <= MR_MOST_LANES;
  r->lanes = r->is_along ? plan.lanes : outer_lanes;
  r->instances = r->is_along ? outer_lanes : 1;
  r->row_variable = r->is_along ? outer_variable : -1;
  for (int i = 0; i < reduction.variable_count; i++) {
    if (!r->is_along || reduction.variables[i] != plan.variable)
      r->loops[r->loop_count++] = reduction.variables[i];
  }
  if (r->is_along) r->loops[r->loop_count++] = plan.variable;
  find_siblings(r, reduce, r->instances * registers_for(emitter, reduce, r->lanes));
  if (!r->is_along && mr_extent(r->loops[r->loop_count - 1]) >= 4 * (int64_t)plan.copies) {
    int chains = r->set_size * registers_for(emitter, reduce, r->lanes);
    r->instances = (int)mr_min(plan.copies, mr_divide_up(2 * plan.copies, chains));
  }
  if (r->row_variable < 0) return;
  r->rows = MR_NEW_ARRAY(emitter->arena, mr_binding, r->instances);
  for (int row = 0; row < r->instances; row++) {
    mr_index_value lane =
        mr_index_lane(emitter->function, &emitter->bindings[outer_variable].value, row);
    r->rows[row] = mr_emitter_new_binding(emitter, lane);
  }
}

void mr_emit_reduce(mr_emitter *emitter, const mr_node *reduce) {
  reducer r = {.emitter = emitter};
  lay_out(&r, reduce);
  const mr_binding *outer_bindings =
      mr_arena_copy(emitter->arena, emitter->bindings, sizeof emitter->bindings);
  const LLVMValueRef *outer_parameters = emitter->parameters;
  uint64_t outer_bound = emitter->bound;

  start_accumulators(&r);
  for (int i = 0; i < r.loop_count; i++) emitter->bound &= ~r.loops[i]->variables;
  emit_level(&r, 0);
  LLVMValueRef *results[MOST_SIBLINGS];
  for (int sibling = 0, first = 0; sibling < r.sibling_count; sibling++) {
    mr_reduction reduction = mr_node_reduction(r.siblings[sibling]);
    results[sibling] = merge_instances(&r, &reduction, first);
    first += reduction.count;
  }

  memcpy(emitter->bindings, outer_bindings, sizeof emitter->bindings);
  emitter->parameters = outer_parameters;
  emitter->bound = outer_bound;
  for (int sibling = 0; sibling < r.sibling_count; sibling++) {
    mr_emitter_remember(emitter, r.siblings[sibling], (mr_emitted){.results = results[sibling]});
  }
}
