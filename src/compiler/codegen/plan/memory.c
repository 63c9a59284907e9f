// Invariants:
// 1. At any moment of a run, a buffer holds at most one root that is still needed.
// 2. A step overwrites a value only if no run reads it later, and the step reads it nowhere else.
//    Otherwise the step gets a copy.
// 3. A block's temporary merges with the place where it must end up only if all that the place
//    held is dead before the temporary is first written, or is read by that same map at the very
//    index that it writes. Otherwise a loop swaps the two buffers, and anything else copies.
#include "compiler/codegen/plan/memory.h"

#include "base/allocator.h"
#include "compiler/codegen/plan/liveness.h"

static mr_buffer *add_buffer(mr_native_plan *plan, mr_buffer_kind kind, int64_t size,
                             int position) {
  mr_buffer *buffer = MR_NEW(plan->arena, mr_buffer);
  *buffer = (mr_buffer){kind, size, .is_writable = true, .first = position, .last = position};
  MR_PUSH(plan->arena, &plan->buffers, buffer);
  return buffer;
}

static mr_buffer *resolve(mr_buffer *buffer) {
  while (buffer->kind == MR_BUFFER_MERGED) buffer = buffer->parent;
  return buffer;
}

static void keep_until(mr_buffer *buffer, int position) {
  if (position > buffer->last) buffer->last = position;
}

static mr_buffer *assign(mr_native_plan *plan, const mr_value *value, mr_buffer *buffer) {
  mr_stored *stored = mr_stored_of(plan, value);
  stored->place = (mr_place){buffer, 0};
  keep_until(buffer, mr_last_use(stored));
  return buffer;
}

static mr_buffer *assign_new(mr_native_plan *plan, const mr_value *value, int position) {
  return assign(plan, value, add_buffer(plan, MR_BUFFER_ARENA, mr_byte_size(value), position));
}

// Constants and empty values get their place when it is first asked for.
static mr_place place_of(mr_native_plan *plan, const mr_value *value) {
  mr_stored *stored = mr_stored_of(plan, value);
  if (stored->place.buffer) return stored->place;
  mr_buffer *buffer =
      assign(plan, value, add_buffer(plan, MR_BUFFER_CONSTANT, mr_byte_size(value), 0));
  buffer->is_writable = false;
  if (buffer->size) {
    mr_write_padding(&plan->constants,
                     buffer->size < MR_BUFFER_ALIGNMENT ? 16 : MR_BUFFER_ALIGNMENT);
    buffer->offset = (int64_t)plan->constants.size;
    mr_write(&plan->constants, mr_value_constant(value)->data, (size_t)buffer->size);
  }
  return stored->place;
}

// The buffer that the value, or what it is a view of, lives in.
static mr_buffer *home_of(mr_native_plan *plan, const mr_value *value) {
  return resolve(place_of(plan, mr_stored_of(plan, value)->root).buffer);
}

static bool fills_home(mr_native_plan *plan, const mr_value *value) {
  return mr_byte_size(value) == home_of(plan, value)->size;
}

static void add_copy(mr_native_plan *plan, mr_copy_list *copies, const mr_value *value,
                     mr_buffer *to) {
  mr_stored_of(plan, value)->is_in_memory = true;
  if (to->size) MR_PUSH(plan->arena, copies, (mr_copy){place_of(plan, value), {to, 0}, to->size});
}

static bool can_overwrite(mr_native_plan *plan, const mr_step *step, const mr_value_list *reads,
                          const mr_value *value) {
  const mr_value *root = mr_stored_of(plan, value)->root;
  const mr_stored *stored = mr_stored_of(plan, root);
  if (!home_of(plan, value)->is_writable || !fills_home(plan, value)) return false;
  if (stored->taken_by == step || mr_is_needed_after(stored, step)) return false;
  // A loop has copied its other initial values by the time that it first writes.
  int readers = 0;
  for (int i = 0; i < reads->count && step->kind != MR_STEP_WHILE; i++) {
    readers += mr_stored_of(plan, reads->items[i])->root == root;
  }
  return readers <= 1;
}

// A buffer that holds `value` and that `step` may overwrite.
static mr_buffer *take(mr_native_plan *plan, mr_step *step, const mr_value_list *reads,
                       const mr_value *value) {
  mr_stored_of(plan, value)->is_in_memory = true;
  if (can_overwrite(plan, step, reads, value)) {
    mr_stored_of(plan, mr_stored_of(plan, value)->root)->taken_by = step;
    return home_of(plan, value);
  }
  mr_buffer *copy = add_buffer(plan, MR_BUFFER_ARENA, mr_byte_size(value), step->begin);
  add_copy(plan, &step->first_copies, value, copy);
  return copy;
}

static bool stores_at(const mr_nest *nest, int output, const mr_node *index) {
  for (int i = 0; i < nest->writes.count; i++) {
    const mr_store_set *write = &nest->writes.items[i];
    for (int j = 0; j < write->count; j++) {
      if (write->stores[j].buffer == output && write->stores[j].index == index) return true;
    }
  }
  return false;
}

// Whether each iteration reads buffer `input` only at the bytes where it writes `output`.
static bool reads_where_it_writes(const mr_fused *fused, int input, int output) {
  mr_element_type input_type = fused->buffers.items[input]->type->element;
  mr_element_type output_type = fused->buffers.items[output]->type->element;
  if (mr_traits(mr_storage_type(input_type))->size != mr_traits(mr_storage_type(output_type))->size)
    return false;
  for (int i = 0; i < fused->loops.nests.count; i++) {
    const mr_nest *nest = &fused->loops.nests.items[i];
    for (int j = 0; j < nest->nodes.count; j++) {
      const mr_node *node = nest->nodes.items[j];
      bool is_read = node->kind == MR_NODE_LOAD && node->bits == (uint64_t)input;
      if (is_read && !stores_at(nest, output, node->operands[0])) return false;
    }
  }
  return true;
}

static bool can_merge(mr_native_plan *plan, const mr_buffer *temporary,
                      const mr_buffer *destination) {
  if (destination->last != temporary->first) return destination->last < temporary->first;
  if (!temporary->first_writer) return false;
  const mr_fused *fused = temporary->first_writer->fused;
  for (int i = fused->output_count; i < fused->buffers.count; i++) {
    const mr_value *input = fused->buffers.items[i];
    if (home_of(plan, input) != destination) continue;
    if (!fills_home(plan, input) || !reads_where_it_writes(fused, i, temporary->first_output))
      return false;
  }
  return true;
}

static void make_indirect(mr_native_plan *plan, const mr_step *loop, mr_buffer *buffer) {
  buffer->kind = MR_BUFFER_INDIRECT;
  buffer->slot = add_buffer(plan, MR_BUFFER_ARENA, sizeof(void *), loop->begin);
  buffer->slot->last = loop->end;
}

static void add_swap(mr_native_plan *plan, mr_step *loop, mr_buffer *carry, mr_buffer *temporary) {
  temporary->parent = add_buffer(plan, MR_BUFFER_ARENA, temporary->size, loop->begin);
  temporary->parent->last = loop->end;
  make_indirect(plan, loop, carry);
  make_indirect(plan, loop, temporary);
  MR_PUSH(plan->arena, &loop->swaps, (mr_swap){carry, temporary});
}

// Whether the value can get to `destination` without a copy, which this then arranges.
static bool deliver_in_place(mr_native_plan *plan, const mr_sequence *sequence,
                             const mr_value *value, mr_buffer *destination) {
  mr_buffer *home = home_of(plan, value);
  if (!fills_home(plan, value)) return false;
  if (home == destination) return true;
  if (home->kind != MR_BUFFER_ARENA || home->first < sequence->begin) return false;
  if (can_merge(plan, home, destination)) {
    home->kind = MR_BUFFER_MERGED;
    home->parent = destination;
    keep_until(destination, home->last);
    return true;
  }
  if (!sequence->parent || sequence->parent->kind != MR_STEP_WHILE) return false;
  add_swap(plan, sequence->parent, destination, home);
  return true;
}

// Takes what the block yields to `destinations`, of which those for registers are NULL.
static void deliver(mr_native_plan *plan, mr_sequence *sequence, mr_buffer *const *destinations) {
  const mr_op *yield = sequence->block->last;
  bool *is_copied = MR_NEW_ARRAY(plan->arena, bool, yield->operand_count);
  mr_map overwritten = {0};
  for (int i = 0; i < yield->operand_count; i++) {
    place_of(plan, yield->operands[i]);
    if (!destinations[i] || !destinations[i]->size) continue;
    mr_stored_of(plan, yield->operands[i])->is_in_memory = true;
    is_copied[i] = !deliver_in_place(plan, sequence, yield->operands[i], destinations[i]);
    if (is_copied[i]) mr_map_put(plan->arena, &overwritten, destinations[i], destinations[i]);
  }
  // The copies act as if all at once, so a source that is also a destination is set aside first.
  mr_copy_list last_copies = {0};
  for (int i = 0; i < yield->operand_count; i++) {
    if (!is_copied[i]) continue;
    keep_until(destinations[i], sequence->end);
    if (!mr_map_get(&overwritten, home_of(plan, yield->operands[i]))) {
      add_copy(plan, &last_copies, yield->operands[i], destinations[i]);
      continue;
    }
    mr_buffer *aside = add_buffer(plan, MR_BUFFER_ARENA, destinations[i]->size, sequence->end);
    add_copy(plan, &sequence->final_copies, yield->operands[i], aside);
    MR_PUSH(plan->arena, &last_copies, (mr_copy){{aside, 0}, {destinations[i], 0}, aside->size});
  }
  for (int i = 0; i < last_copies.count; i++)
    MR_PUSH(plan->arena, &sequence->final_copies, last_copies.items[i]);
}

static void plan_sequence(mr_native_plan *plan, mr_sequence *sequence);

static void plan_loop_block(mr_native_plan *plan, mr_sequence *sequence, mr_buffer *const *carries,
                            bool may_write) {
  for (int i = 0; i < sequence->block->arguments.count; i++) {
    const mr_value *argument = sequence->block->arguments.items[i];
    if (carries[i]) {
      assign(plan, argument, carries[i])->is_writable = may_write;
    } else {
      assign_new(plan, argument, sequence->begin);
    }
  }
  plan_sequence(plan, sequence);
}

static void plan_while(mr_native_plan *plan, mr_step *step, const mr_value_list *reads) {
  const mr_op *op = step->op;
  mr_buffer **carries = MR_NEW_ARRAY(plan->arena, mr_buffer *, op->result_count);
  for (int i = 0; i < op->result_count; i++) {
    if (mr_passes_in_registers(plan, op->results[i])) continue;
    carries[i] = add_buffer(plan, MR_BUFFER_CARRY, mr_byte_size(op->results[i]), step->begin);
    carries[i]->parent = take(plan, step, reads, op->operands[i]);
    keep_until(carries[i]->parent, step->end);
  }
  plan_loop_block(plan, &step->sequences[0], carries, false);
  place_of(plan, step->sequences[0].block->last->operands[0]);
  plan_loop_block(plan, &step->sequences[1], carries, true);
  deliver(plan, &step->sequences[1], carries);
  for (int i = 0; i < op->result_count; i++) {
    if (carries[i]) {
      assign(plan, op->results[i], carries[i]->parent);
    } else {
      assign_new(plan, op->results[i], step->end);
    }
  }
}

// An outer buffer that dies in the case and that some branch yields, which that branch then need
// not copy. Or NULL.
static mr_buffer *find_yielded_buffer(mr_native_plan *plan, const mr_step *step, int result,
                                      const mr_map *adopted) {
  for (int i = 0; i < step->sequence_count; i++) {
    const mr_value *yielded = step->sequences[i].block->last->operands[result];
    mr_buffer *home = home_of(plan, yielded);
    bool is_free = home->is_writable && home->first < step->begin && home->last < step->end;
    if (is_free && fills_home(plan, yielded) && !mr_map_get(adopted, home)) return home;
  }
  return NULL;
}

static void plan_case(mr_native_plan *plan, mr_step *step) {
  const mr_op *op = step->op;
  for (int i = 0; i < step->sequence_count; i++) plan_sequence(plan, &step->sequences[i]);
  mr_buffer **destinations = MR_NEW_ARRAY(plan->arena, mr_buffer *, op->result_count);
  mr_map adopted = {0};
  for (int i = 0; i < op->result_count; i++) {
    if (mr_passes_in_registers(plan, op->results[i])) continue;
    destinations[i] = find_yielded_buffer(plan, step, i, &adopted);
    if (!destinations[i])
      destinations[i] =
          add_buffer(plan, MR_BUFFER_ARENA, mr_byte_size(op->results[i]), step->begin);
    mr_map_put(plan->arena, &adopted, destinations[i], destinations[i]);
  }
  for (int i = 0; i < step->sequence_count; i++) deliver(plan, &step->sequences[i], destinations);
  for (int i = 0; i < op->result_count; i++) {
    if (destinations[i]) {
      keep_until(assign(plan, op->results[i], destinations[i]), step->end);
    } else {
      assign_new(plan, op->results[i], step->end);
    }
  }
}

static void plan_view(mr_native_plan *plan, const mr_step *step) {
  const mr_op *op = step->op;
  mr_stored *view = mr_stored_of(plan, op->results[0]);
  view->place = place_of(plan, op->operands[0]);
  if (op->opcode == MR_OP_SLICE) {
    int64_t strides[MR_MAX_RANK];
    mr_row_major_strides(mr_shape(op->operands[0]), strides);
    mr_integers starts = mr_get_integers(op->attributes, "start_indices");
    int64_t element_size = mr_traits(op->results[0]->type->element)->size;
    for (int axis = 0; axis < starts.count; axis++)
      view->place.offset += starts.items[axis] * strides[axis] * element_size;
  } else if (op->opcode == MR_OP_DYNAMIC_SLICE) {
    mr_buffer *window =
        add_buffer(plan, MR_BUFFER_INDIRECT, mr_byte_size(op->results[0]), step->begin);
    window->slot = add_buffer(plan, MR_BUFFER_ARENA, sizeof(void *), step->begin);
    keep_until(window->slot, mr_last_use(view));
    view->place = (mr_place){window, 0};
  }
}

// An epilogue that is the only reader of the call's result writes over it.
static mr_buffer *epilogue_buffer(mr_native_plan *plan, const mr_step *step,
                                  const mr_value *output) {
  const mr_value *product = step->op->results[0];
  mr_stored *stored = mr_stored_of(plan, product);
  if (stored->taken_by == step || mr_is_needed_after(stored, step)) return NULL;
  if (output->type->element != product->type->element) return NULL;
  stored->taken_by = step;
  return home_of(plan, product);
}

// A large map writes over a temporary that it is the last to read, element for element. What the
// block yields keeps a buffer of its own, which can then merge with its destination.
static mr_buffer *dying_input(mr_native_plan *plan, const mr_step *step, const mr_value_list *reads,
                              int output) {
  enum { SMALLEST_BYTES = 16 << 10 };
  const mr_fused *fused = step->fused;
  const mr_value *result = fused->buffers.items[output];
  if (mr_byte_size(result) < SMALLEST_BYTES ||
      mr_last_use(mr_stored_of(plan, result)) >= step->owner->end)
    return NULL;
  for (int i = fused->output_count; i < fused->buffers.count; i++) {
    const mr_value *input = fused->buffers.items[i];
    mr_buffer *home = home_of(plan, input);
    if (home->kind != MR_BUFFER_ARENA || home->first < step->owner->begin ||
        home->size != mr_byte_size(result) || !can_overwrite(plan, step, reads, input) ||
        !reads_where_it_writes(fused, i, output))
      continue;
    mr_stored_of(plan, mr_stored_of(plan, input)->root)->taken_by = step;
    return home;
  }
  return NULL;
}

static void plan_results(mr_native_plan *plan, mr_step *step, const mr_value_list *reads) {
  mr_value_list results = mr_step_results(plan->arena, step);
  for (int i = 0; i < results.count; i++) {
    const mr_value *result = results.items[i];
    const mr_value *target = mr_step_target(step, i);
    bool is_from_epilogue = step->kind == MR_STEP_CALL && i >= step->op->result_count;
    mr_buffer *buffer = is_from_epilogue ? epilogue_buffer(plan, step, result) : NULL;
    bool is_map = step->kind == MR_STEP_LOOPS && step->fused->is_map;
    if (target) buffer = take(plan, step, reads, target);
    if (is_map) buffer = dying_input(plan, step, reads, i);
    if (buffer) {
      keep_until(assign(plan, result, buffer), step->end);
      continue;
    }
    buffer = assign_new(plan, result, step->begin);
    if (!is_map) continue;
    buffer->first_writer = step;
    buffer->first_output = i;
  }
}

static void plan_sequence(mr_native_plan *plan, mr_sequence *sequence) {
  for (int i = 0; i < sequence->steps.count; i++) {
    mr_step *step = sequence->steps.items[i];
    mr_value_list reads = mr_step_reads(plan->arena, step);
    for (int j = 0; j < reads.count; j++) {
      if (reads.items[j]->producer != step->op) place_of(plan, reads.items[j]);
    }
    switch (step->kind) {
      case MR_STEP_WHILE:
        plan_while(plan, step, &reads);
        break;
      case MR_STEP_CASE:
        plan_case(plan, step);
        break;
      case MR_STEP_VIEW:
        plan_view(plan, step);
        break;
      default:
        plan_results(plan, step, &reads);
    }
  }
}

static mr_buffer *add_external(mr_native_plan *plan, const mr_type *type, int number) {
  mr_buffer *buffer = add_buffer(plan, MR_BUFFER_EXTERNAL, mr_type_byte_size(type), 0);
  buffer->offset = number;
  return buffer;
}

void mr_plan_memory(mr_native_plan *plan, const int *result_aliases) {
  mr_find_uses(plan);
  const mr_block *body = plan->function->body;
  for (int i = 0; i < body->arguments.count; i++) {
    const mr_value *argument = body->arguments.items[i];
    assign(plan, argument, add_external(plan, argument->type, i))->is_writable = false;
  }
  mr_buffer **results = MR_NEW_ARRAY(plan->arena, mr_buffer *, body->last->operand_count);
  for (int i = 0; i < body->last->operand_count; i++) {
    if (result_aliases && result_aliases[i] >= 0) {
      results[i] = home_of(plan, body->arguments.items[result_aliases[i]]);
      results[i]->is_writable = true;
    } else {
      results[i] = add_external(plan, body->last->operands[i]->type, body->arguments.count + i);
    }
  }
  plan_sequence(plan, &plan->body);
  deliver(plan, &plan->body, results);
}
