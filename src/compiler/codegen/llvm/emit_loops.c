#include "compiler/codegen/llvm/emit_loops.h"

#include "compiler/codegen/llvm/access.h"
#include "compiler/codegen/llvm/emit_node.h"
#include "compiler/codegen/llvm/emit_reduce.h"
#include "compiler/codegen/llvm/prefetch.h"
#include "compiler/loops/bands.h"
#include "compiler/loops/estimate.h"

typedef struct pending_store {
  const mr_store *store;
  mr_index_value index;
  LLVMValueRef value;
  bool is_done;
} pending_store;

typedef struct nest_emitter {
  mr_emitter *emitter;
  mr_loop_share share;
  mr_node_list roots;
  const mr_node
      *unchecked_key;  // The key by which the nest is shared, until the code has checked it.
} nest_emitter;

// Does a write whose stores are each contiguous or a single item.
static void write_runs(mr_emitter *emitter, int count, const pending_store *stores) {
  mr_llvm_function *function = emitter->function;
  if (stores[0].store->combined) {
    LLVMValueRef *parameters = MR_NEW_ARRAY(emitter->arena, LLVMValueRef, 2 * count);
    for (int i = 0; i < count; i++) {
      mr_view *view = &emitter->views[stores[i].store->buffer];
      parameters[i] = mr_view_load(function, view, &stores[i].index, -1);
      parameters[count + i] = stores[i].value;
    }
    mr_emitter_set_parameters(emitter, parameters);
  }
  for (int i = 0; i < count; i++) {
    const mr_store *store = stores[i].store;
    LLVMValueRef value =
        store->combined ? mr_emit_value(emitter, store->combined) : stores[i].value;
    mr_view_store(function, &emitter->views[store->buffer], &stores[i].index, value);
  }
}

static void write_if(mr_emitter *emitter, LLVMValueRef condition, int count,
                     const pending_store *stores) {
  mr_llvm_function *function = emitter->function;
  if (mr_llvm.IsAConstantInt(condition)) {
    if (!mr_llvm.IsNull(condition)) write_runs(emitter, count, stores);
    return;
  }
  LLVMBasicBlockRef then = mr_llvm_new_block(function);
  LLVMBasicBlockRef after = mr_llvm_new_block(function);
  mr_llvm.BuildCondBr(function->builder, condition, then, after);
  mr_llvm_continue_in(function, then);
  int outer_scope = mr_emitter_open_scope(emitter);
  write_runs(emitter, count, stores);
  mr_emitter_close_scope(emitter, outer_scope);
  mr_llvm.BuildBr(function->builder, after);
  mr_llvm_continue_in(function, after);
}

// Lanes that may meet in one place, or may be left out, are written one after another.
static void emit_update(mr_emitter *emitter, const mr_store_set *write, const pending_store *stores,
                        int lanes) {
  LLVMValueRef condition = mr_emit_value(emitter, write->condition);
  bool is_contiguous = mr_llvm_lanes(condition) == 1;
  for (int i = 0; i < write->count; i++)
    is_contiguous &= !stores[i].index.vector && stores[i].index.stride == 1;
  if (lanes == 1 || is_contiguous) {
    write_if(emitter, condition, write->count, stores);
    return;
  }
  pending_store *items = MR_NEW_ARRAY(emitter->arena, pending_store, write->count);
  for (int lane = 0; lane < lanes; lane++) {
    for (int i = 0; i < write->count; i++) {
      items[i] =
          (pending_store){stores[i].store, mr_index_lane(emitter->function, &stores[i].index, lane),
                          mr_llvm_extract(emitter->function, stores[i].value, lane)};
    }
    write_if(emitter, mr_llvm_extract(emitter->function, condition, lane), write->count, items);
  }
}

static bool is_plain(const mr_store_set *write) {
  return !write->stores[0].combined && mr_node_is_constant(write->condition) &&
         write->condition->bits;
}

// Whether `second` is always `distance` items past `first` in the same buffer.
static bool follows(const mr_store *first, const mr_store *second, int64_t distance) {
  int64_t actual = 0;
  return first->buffer == second->buffer &&
         mr_index_distance(first->index, second->index, &actual) && actual == distance;
}

// Stores that fill the gaps of one another, as the parts of a complex number do, become one.
static bool store_interleaved(mr_emitter *emitter, pending_store *first, pending_store *end) {
  int64_t stride = first->index.stride;
  int lanes = first->index.lanes;
  if (first->index.vector || stride < 2 || stride > MR_LARGEST_SHUFFLED_STRIDE) return false;
  if (stride * lanes > MR_MOST_LANES) return false;
  pending_store *fields[MR_LARGEST_SHUFFLED_STRIDE];
  int count = 0;
  for (pending_store *other = first; other < end && count < stride; other++) {
    if (!other->is_done && follows(first->store, other->store, count)) fields[count++] = other;
  }
  if (count < stride) return false;

  LLVMValueRef values[MR_LARGEST_SHUFFLED_STRIDE];
  for (int i = 0; i < count; i++) {
    values[i] = mr_llvm_splat(emitter->function, fields[i]->value, lanes);
    fields[i]->is_done = true;
  }
  int mask[MR_MOST_LANES];
  for (int i = 0; i < count * lanes; i++) mask[i] = i % count * lanes + i / count;
  LLVMValueRef joined = mr_llvm_concatenate(emitter->function, count, values);
  mr_index_value index = {first->index.offset, first->index.base, .stride = 1,
                          .lanes = count * lanes};
  mr_view_store(emitter->function, &emitter->views[first->store->buffer], &index,
                mr_llvm_shuffle(emitter->function, joined, NULL, index.lanes, mask));
  return true;
}

static void emit_body(mr_emitter *emitter) {
  const mr_nest *nest = emitter->nest;
  MR_LIST(pending_store) pending = {0};
  bool is_all_plain = !nest->conflicting;
  for (int i = 0; i < nest->writes.count; i++) {
    const mr_store_set *write = &nest->writes.items[i];
    is_all_plain &= is_plain(write);
    mr_emit_value(emitter, write->condition);
    for (const mr_store *store = write->stores; store < write->stores + write->count; store++) {
      mr_index_value index = mr_emit_index(emitter, store->index);
      MR_PUSH(emitter->arena, &pending,
              (pending_store){store, index, mr_emit_value(emitter, store->value)});
    }
  }
  pending_store *next = pending.items;
  pending_store *end = pending.items + pending.count;
  if (is_all_plain) {
    for (; next < end; next++) {
      if (!next->is_done && !store_interleaved(emitter, next, end)) write_runs(emitter, 1, next);
    }
    return;
  }
  const mr_node *variable = nest->vector.variable;
  int lanes = variable ? emitter->bindings[variable->bits].value.lanes : 1;
  for (int i = 0; i < nest->writes.count; next += nest->writes.items[i++].count) {
    emit_update(emitter, &nest->writes.items[i], next, lanes);
  }
}

static void emit_level(const nest_emitter *n, int level);

static void emit_iteration(const nest_emitter *n, int level, mr_index_value start, int lanes) {
  mr_emitter *emitter = n->emitter;
  const mr_node *variable = emitter->nest->loops.items[level];
  start.stride = 1;
  start.lanes = lanes;
  mr_emitter_bind(emitter, variable, mr_emitter_new_binding(emitter, start));
  emit_level(n, level + 1);
  emitter->bound &= ~variable->variables;
}

static void emit_loop(const nest_emitter *n, int level, LLVMValueRef begin, LLVMValueRef end,
                      int step) {
  mr_emit_invariants(n->emitter, n->roots.count, n->roots.items);
  mr_loop loop = mr_emitter_begin_loop(n->emitter, begin, end, step, 0, NULL);
  LLVMValueRef distance = mr_llvm_index(n->emitter->function, MR_PREFETCH_DISTANCE);
  if (!n->unchecked_key && !n->share.bounds) {
    mr_emit_prefetches(n->emitter, level,
                       mr_llvm.BuildAdd(n->emitter->function->builder, loop.counter, distance, ""));
  }
  emit_iteration(n, level, (mr_index_value){.base = loop.counter}, step);
  mr_emitter_end_loop(n->emitter, &loop, 0, NULL);
}

// The first iteration of task `task`, as a multiple of `step`.
static LLVMValueRef share_bound(const nest_emitter *n, LLVMValueRef task, int64_t steps, int step) {
  const mr_llvm_function *function = n->emitter->function;
  LLVMValueRef scaled =
      mr_llvm.BuildMul(function->builder, task, mr_llvm_index(function, steps), "");
  LLVMValueRef first =
      mr_llvm.BuildBinOp(function->builder, LLVMUDiv, scaled, n->share.task_count, "");
  return mr_llvm.BuildNSWMul(function->builder, first, mr_llvm_index(function, step), "");
}

// Opens code that runs only if `left` equals `right`, and returns the block that follows it.
static LLVMBasicBlockRef begin_if_equal(mr_emitter *emitter, LLVMValueRef left, LLVMValueRef right,
                                        int *out_outer_scope) {
  mr_llvm_function *function = emitter->function;
  LLVMBasicBlockRef then = mr_llvm_new_block(function);
  LLVMBasicBlockRef after = mr_llvm_new_block(function);
  LLVMValueRef is_equal = mr_llvm.BuildICmp(function->builder, LLVMIntEQ, left, right, "");
  mr_llvm.BuildCondBr(function->builder, is_equal, then, after);
  mr_llvm_continue_in(function, then);
  *out_outer_scope = mr_emitter_open_scope(emitter);
  return after;
}

static void end_if(mr_emitter *emitter, LLVMBasicBlockRef after, int outer_scope) {
  mr_emitter_close_scope(emitter, outer_scope);
  mr_llvm.BuildBr(emitter->function->builder, after);
  mr_llvm_continue_in(emitter->function, after);
}

// A loop over the task's share or the caller's bounds. Whoever reaches the end does the remainder.
static void emit_shared_level(const nest_emitter *n, int level, int64_t extent, int step) {
  mr_emitter *emitter = n->emitter;
  const mr_llvm_function *function = emitter->function;
  LLVMValueRef whole = mr_llvm_index(function, extent / step * step);
  LLVMValueRef reached = NULL;
  LLVMValueRef goal = NULL;
  if (n->share.bounds) {
    reached = n->share.bounds[2 * level + 1];
    goal = mr_llvm_index(function, extent);
    LLVMValueRef end =
        mr_llvm_intrinsic(function, "llvm.smin", 2, (LLVMValueRef[]){reached, whole});
    emit_loop(n, level, n->share.bounds[2 * level], end, step);
  } else {
    reached = mr_llvm.BuildAdd(function->builder, n->share.task, mr_llvm_index(function, 1), "");
    goal = n->share.task_count;
    emit_loop(n, level, share_bound(n, n->share.task, extent / step, step),
              share_bound(n, reached, extent / step, step), step);
  }
  if (extent % step == 0) return;
  int outer_scope = 0;
  LLVMBasicBlockRef after = begin_if_equal(emitter, reached, goal, &outer_scope);
  emit_iteration(n, level, (mr_index_value){.offset = extent / step * step}, (int)(extent % step));
  end_if(emitter, after, outer_scope);
}

// The task in whose share the key lies.
static LLVMValueRef emit_key_owner(const nest_emitter *n) {
  const mr_llvm_function *function = n->emitter->function;
  mr_index_value key = mr_emit_index(n->emitter, n->unchecked_key);
  LLVMValueRef scaled = mr_llvm.BuildMul(
      function->builder, mr_index_materialize(function, &key, MR_I64), n->share.task_count, "");
  return mr_llvm.BuildBinOp(function->builder, LLVMUDiv, scaled,
                            mr_llvm_index(function, n->unchecked_key->greatest + 1), "");
}

static void emit_key_check(const nest_emitter *n, int level) {
  int outer_scope = 0;
  LLVMBasicBlockRef after =
      begin_if_equal(n->emitter, emit_key_owner(n), n->share.task, &outer_scope);
  emit_level(&(nest_emitter){n->emitter, n->share, n->roots}, level);
  end_if(n->emitter, after, outer_scope);
}

// A bit for each of the `count` iterations from `first` on, set where the task owns the key.
static LLVMValueRef emit_owned_bits(const nest_emitter *n, int level, LLVMValueRef first,
                                    int count) {
  mr_emitter *emitter = n->emitter;
  const mr_llvm_function *function = emitter->function;
  LLVMBuilderRef builder = function->builder;
  const mr_node *variable = emitter->nest->loops.items[level];
  LLVMValueRef bits = mr_llvm_index(function, 0);
  mr_loop loop = mr_emitter_begin_loop(emitter, bits, mr_llvm_index(function, count), 1, 1, &bits);
  mr_index_value iteration = {.base = mr_llvm.BuildAdd(builder, first, loop.counter, ""),
                              .lanes = 1};
  mr_emitter_bind(emitter, variable, mr_emitter_new_binding(emitter, iteration));
  LLVMValueRef is_owned =
      mr_llvm.BuildICmp(builder, LLVMIntEQ, emit_key_owner(n), n->share.task, "");
  LLVMValueRef bit = mr_llvm.BuildIntCast2(builder, is_owned, mr_llvm.TypeOf(bits), false, "");
  bit = mr_llvm.BuildBinOp(builder, LLVMShl, bit, loop.counter, "");
  bits = mr_llvm.BuildBinOp(builder, LLVMOr, bits, bit, "");
  emitter->bound &= ~variable->variables;
  mr_emitter_end_loop(emitter, &loop, 1, &bits);
  return bits;
}

static LLVMValueRef clear_lowest_bit(const mr_llvm_function *function, LLVMValueRef bits) {
  LLVMValueRef below = mr_llvm.BuildAdd(function->builder, bits, mr_llvm_index(function, -1), "");
  return mr_llvm.BuildBinOp(function->builder, LLVMAnd, bits, below, "");
}

// `first` plus the place of the lowest bit that is set, or plus 64.
static LLVMValueRef add_lowest_bit(const mr_llvm_function *function, LLVMValueRef first,
                                   LLVMValueRef bits) {
  LLVMValueRef operands[] = {bits, mr_llvm_constant(function, MR_BOOL, false)};
  LLVMValueRef place = mr_llvm_intrinsic(function, "llvm.cttz", 2, operands);
  return mr_llvm.BuildAdd(function->builder, first, place, "");
}

// Runs the iterations that the task owns, without a branch on each that could not be predicted.
static void emit_owned_iterations(const nest_emitter *n, int level, LLVMValueRef first, int count) {
  mr_emitter *emitter = n->emitter;
  const mr_llvm_function *function = emitter->function;
  LLVMBuilderRef builder = function->builder;
  LLVMValueRef all_bits = emit_owned_bits(n, level, first, count);
  LLVMBasicBlockRef before = mr_llvm.GetInsertBlock(builder);
  LLVMBasicBlockRef body = mr_llvm_new_block(function);
  LLVMBasicBlockRef exit = mr_llvm_new_block(function);
  mr_llvm.BuildCondBr(builder, mr_llvm.BuildIsNotNull(builder, all_bits, ""), body, exit);
  mr_llvm_continue_in(function, body);
  int outer_scope = mr_emitter_open_scope(emitter);
  LLVMValueRef bits = mr_llvm_phi(function, all_bits, before);
  LLVMValueRef later = bits;
  for (int i = 0; i < MR_PREFETCH_DISTANCE; i++) later = clear_lowest_bit(function, later);
  mr_emit_prefetches(emitter, level, add_lowest_bit(function, first, later));
  mr_index_value iteration = {.base = add_lowest_bit(function, first, bits)};
  emit_iteration(&(nest_emitter){emitter, n->share, n->roots}, level, iteration, 1);
  LLVMValueRef rest = clear_lowest_bit(function, bits);
  mr_llvm_add_incoming(function, bits, rest);
  mr_llvm.BuildCondBr(builder, mr_llvm.BuildIsNotNull(builder, rest, ""), body, exit);
  mr_emitter_close_scope(emitter, outer_scope);
  mr_llvm_continue_in(function, exit);
}

// The innermost loop that the key depends on.
static void emit_keyed_level(const nest_emitter *n, int level, int64_t extent) {
  enum { WORD = 64 };
  mr_emitter *emitter = n->emitter;
  int64_t whole = extent / WORD * WORD;
  mr_emit_invariants(emitter, n->roots.count, n->roots.items);
  mr_loop loop = mr_emitter_begin_loop(emitter, mr_llvm_index(emitter->function, 0),
                                       mr_llvm_index(emitter->function, whole), WORD, 0, NULL);
  emit_owned_iterations(n, level, loop.counter, WORD);
  mr_emitter_end_loop(emitter, &loop, 0, NULL);
  if (whole == extent) return;
  emit_owned_iterations(n, level, mr_llvm_index(emitter->function, whole), (int)(extent - whole));
}

static void emit_level(const nest_emitter *n, int level) {
  mr_emitter *emitter = n->emitter;
  const mr_nest *nest = emitter->nest;
  if (n->unchecked_key && !(n->unchecked_key->variables & ~emitter->bound)) {
    emit_key_check(n, level);
    return;
  }
  if (level == nest->loops.count) {
    emit_body(emitter);
    return;
  }
  const mr_node *variable = nest->loops.items[level];
  int64_t extent = mr_extent(variable);
  int step = variable == nest->vector.variable ? nest->vector.lanes : 1;
  bool completes_key =
      n->unchecked_key && !(n->unchecked_key->variables & ~emitter->bound & ~variable->variables);
  if (completes_key && extent >= 64) {
    emit_keyed_level(n, level, extent);
    return;
  }
  if (n->share.bounds || (n->share.task && variable == nest->parallel)) {
    emit_shared_level(n, level, extent, step);
    return;
  }
  int64_t done = 0;
  if (!emitter->loops->is_unrolled && extent / step > 1) {
    done = extent / step * step;
    emit_loop(n, level, mr_llvm_index(emitter->function, 0), mr_llvm_index(emitter->function, done),
              step);
  }
  for (; done < extent; done += step) {
    emit_iteration(n, level, (mr_index_value){.offset = done}, (int)mr_min(step, extent - done));
  }
}

// How many of the outermost loop's `steps` steps begin before band `task` does.
static LLVMValueRef band_bound(const nest_emitter *n, LLVMValueRef task, int64_t steps, int step) {
  const mr_llvm_function *function = n->emitter->function;
  LLVMBuilderRef builder = function->builder;
  mr_band_walk walk = mr_walk_of(n->emitter->nest);
  int64_t stride = walk.stride * step;
  LLVMValueRef start = share_bound(n, task, n->emitter->loops->banded_size, 1);
  LLVMValueRef ahead =
      mr_llvm.BuildAdd(builder, start, mr_llvm_index(function, stride - 1 - walk.first), "");
  ahead = mr_llvm_intrinsic(function, "llvm.smax", 2,
                            (LLVMValueRef[]){ahead, mr_llvm_index(function, 0)});
  LLVMValueRef count =
      mr_llvm.BuildBinOp(builder, LLVMUDiv, ahead, mr_llvm_index(function, stride), "");
  return mr_llvm_intrinsic(function, "llvm.smin", 2,
                           (LLVMValueRef[]){count, mr_llvm_index(function, steps)});
}

// The nest's iterations that begin in the task's band. See loops/bands.h.
static void emit_band(const nest_emitter *n) {
  mr_emitter *emitter = n->emitter;
  const mr_llvm_function *function = emitter->function;
  LLVMBuilderRef builder = function->builder;
  const mr_node *outermost = emitter->nest->parallel;
  int64_t extent = outermost ? mr_extent(outermost) : 0;
  int step =
      outermost && outermost == emitter->nest->vector.variable ? emitter->nest->vector.lanes : 1;
  LLVMValueRef tasks[] = {n->share.task,
                          mr_llvm.BuildAdd(builder, n->share.task, mr_llvm_index(function, 1), "")};
  LLVMValueRef whole[2];
  LLVMValueRef rest[2];  // Counts what is left over, or a nest without loops, as one more step.
  for (int i = 0; i < 2; i++) {
    LLVMValueRef steps = band_bound(n, tasks[i], extent / step, step);
    whole[i] = mr_llvm.BuildNSWMul(builder, steps, mr_llvm_index(function, step), "");
    rest[i] = mr_llvm.BuildICmp(builder, LLVMIntNE, steps,
                                band_bound(n, tasks[i], extent / step + 1, step), "");
  }
  if (outermost) emit_loop(n, 0, whole[0], whole[1], step);
  if (outermost && extent % step == 0) return;
  int outer_scope = 0;
  LLVMBasicBlockRef after =
      begin_if_equal(emitter, mr_llvm.BuildBinOp(builder, LLVMXor, rest[0], rest[1], ""),
                     mr_llvm_constant(function, MR_BOOL, true), &outer_scope);
  if (outermost) {
    emit_iteration(n, 0, (mr_index_value){.offset = extent / step * step}, (int)(extent % step));
  } else {
    emit_body(emitter);
  }
  end_if(emitter, after, outer_scope);
}

static mr_emitter *create_emitter(mr_arena *scratch, mr_llvm_function *function,
                                  const mr_loops *loops, mr_view *views) {
  mr_emitter *emitter = MR_NEW(scratch, mr_emitter);
  emitter->function = function;
  emitter->arena = scratch;
  emitter->loops = loops;
  emitter->views = views;
  emitter->marks = MR_NEW_ARRAY(scratch, int, loops->graph->node_count);
  emitter->emit_reduce = mr_emit_reduce;
  mr_emitter_open_scope(emitter);
  return emitter;
}

void mr_emit_loops(mr_arena *scratch, mr_llvm_function *function, const mr_loops *loops,
                   mr_view *views, mr_loop_share share) {
  mr_emitter *emitter = create_emitter(scratch, function, loops, views);
  for (int i = 0; i < loops->nests.count; i++) {
    emitter->nest = &loops->nests.items[i];
    nest_emitter n = {emitter, share};
    mr_nest_roots(scratch, emitter->nest, &n.roots);
    if (loops->banded_size) {
      emit_band(&n);
      continue;
    }
    if (emitter->nest->is_shared_by_key) n.unchecked_key = emitter->nest->writes.items[0].key;
    if (!share.task || emitter->nest->parallel || n.unchecked_key) {
      emit_level(&n, 0);
      continue;
    }
    int outer_scope = 0;
    LLVMBasicBlockRef after =
        begin_if_equal(emitter, share.task, mr_llvm_index(function, 0), &outer_scope);
    emit_level(&n, 0);
    end_if(emitter, after, outer_scope);
  }
}

LLVMValueRef mr_emit_expression(mr_arena *scratch, mr_llvm_function *function,
                                const mr_loops *loops, const mr_node *root, mr_view *views,
                                int variable_count, const LLVMValueRef *variables) {
  mr_emitter *emitter = create_emitter(scratch, function, loops, views);
  for (int i = 0; i < variable_count; i++) {
    emitter->bindings[i] =
        mr_emitter_new_binding(emitter, (mr_index_value){.base = variables[i], .lanes = 1});
  }
  return mr_emit_value(emitter, root);
}
