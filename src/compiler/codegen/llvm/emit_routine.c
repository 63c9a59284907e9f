#include "compiler/codegen/llvm/emit_routine.h"

#include "backends/cpu/native_program.h"
#include "compiler/codegen/llvm/emit_loops.h"
#include "compiler/codegen/llvm/frame.h"
#include "compiler/codegen/plan/tiles.h"
#include "compiler/passes/counters.h"
#include "kernels/kernel.h"

enum {
  CALL_WORDS = sizeof(mr_kernel_call) / sizeof(void *),
  PASS_WORDS = sizeof(mr_native_pass) / sizeof(void *),
  LARGEST_SERIAL_COPY = 1 << 17,
  LARGEST_UNFENCED_SIZE = 100,
};

static LLVMValueRef declare_routine(const mr_llvm_function *function, const mr_routine *routine) {
  static const char *const signatures[] = {[MR_ROUTINE_SEQUENCE] = "ppppp",
                                           [MR_ROUTINE_TASK] = "vpll",
                                           [MR_ROUTINE_EPILOGUE] = "vpllll",
                                           [MR_ROUTINE_COMPARATOR] = "ipll"};
  return mr_llvm_declare(function, routine->name, signatures[routine->kind]);
}

static void call(const mr_frame *frame, const char *name, const char *signature,
                 const LLVMValueRef *arguments) {
  mr_llvm_call(frame->function, mr_llvm_declare(frame->function, name, signature), arguments);
}

static void emit_copy(const mr_frame *frame, LLVMValueRef to, LLVMValueRef from, int64_t size) {
  LLVMValueRef bytes = mr_llvm_index(frame->function, size);
  if (size <= LARGEST_SERIAL_COPY) {
    mr_llvm.BuildMemCpy(frame->function->builder, to, 1, from, 1, bytes);
  } else {
    call(frame, "mr_native_copy", "vpppl", (LLVMValueRef[]){frame->context, to, from, bytes});
  }
}

static void emit_copies(const mr_frame *frame, const mr_copy_list *copies) {
  for (const mr_copy *copy = copies->items; copy < copies->items + copies->count; copy++) {
    emit_copy(frame, mr_frame_address(frame, copy->to), mr_frame_address(frame, copy->from),
              copy->size);
  }
}

static void return_if_error(const mr_frame *frame, LLVMValueRef status) {
  LLVMBasicBlockRef usual = mr_llvm_begin_rare(
      frame->function, mr_llvm.BuildIsNotNull(frame->function->builder, status, ""));
  mr_llvm.BuildRet(frame->function->builder, status);
  mr_llvm_continue_in(frame->function, usual);
}

static void set_site(const mr_frame *frame, const mr_step *step) {
  LLVMValueRef field =
      mr_llvm_byte_offset(frame->function, frame->context, offsetof(mr_context, site));
  mr_llvm_store(frame->function, MR_I32,
                mr_llvm_constant(frame->function, MR_I32, (uint64_t)step->site), field);
}

// Writes the values' addresses on the stack, from word `first` on, and returns where they start.
static LLVMValueRef list_addresses(const mr_frame *frame, int first, int count,
                                   const mr_value *const *values) {
  for (int i = 0; i < count; i++) {
    mr_store_pointer(frame->function, frame->stack, first + i,
                     mr_frame_address_of(frame, values[i]));
  }
  return mr_llvm_byte_offset(frame->function, frame->stack, first * (int64_t)sizeof(void *));
}

static void emit_unrolled(mr_frame *frame, const mr_fused *fused) {
  mr_arena *scratch = mr_arena_create_child(frame->arena);
  mr_view *views = MR_NEW_ARRAY(scratch, mr_view, fused->buffers.count);
  for (int i = 0; i < fused->buffers.count; i++) {
    const mr_value *value = fused->buffers.items[i];
    views[i] = i < fused->output_count && fused->is_map ? mr_frame_define(frame, value)
                                                        : mr_frame_view(frame, value);
  }
  mr_emit_loops(scratch, frame->function, &fused->loops, views, (mr_loop_share){0});
  for (int i = 0; i < fused->output_count; i++) {
    if (views[i].is_in_memory) frame->unfenced_size += fused->loops.size;
  }
  mr_arena_destroy(scratch);
  // LLVM's time to order the accesses of a block grows faster than their number. This fence
  // bounds that number, and is no instruction.
  if (frame->unfenced_size < LARGEST_UNFENCED_SIZE) return;
  mr_llvm.BuildFence(frame->function->builder, LLVMAtomicOrderingSequentiallyConsistent, true, "");
  frame->unfenced_size = 0;
}

static void emit_loops_step(mr_frame *frame, const mr_step *step) {
  const mr_llvm_function *function = frame->function;
  const mr_fused *fused = step->fused;
  if (!step->routine) {
    emit_unrolled(frame, fused);
    return;
  }
  LLVMValueRef buffers = list_addresses(frame, 0, fused->buffers.count, fused->buffers.items);
  LLVMValueRef task = declare_routine(function, step->routine);
  LLVMValueRef tasks = mr_llvm_index(function, fused->loops.most_tasks);
  if (fused->loops.most_tasks == 1) {
    mr_llvm_call(function, task, (LLVMValueRef[]){buffers, mr_llvm_index(function, 0), tasks});
  } else {
    const char *name = fused->loops.repeats_work ? "mr_native_once_a_thread" : "mr_native_parallel";
    call(frame, name, "vpppl", (LLVMValueRef[]){frame->context, task, buffers, tasks});
  }
}

static void emit_kernel_call(const mr_frame *frame, const mr_step *step) {
  const mr_llvm_function *function = frame->function;
  const mr_op *op = step->op;
  int next_word = CALL_WORDS + op->operand_count + op->result_count;
  LLVMValueRef null = mr_llvm.ConstNull(mr_llvm_pointer_type(function));
  LLVMValueRef fields[CALL_WORDS] = {
      mr_llvm_byte_offset(function, frame->constants, step->parameters_offset),
      list_addresses(frame, CALL_WORDS, op->operand_count, (const mr_value *const *)op->operands),
      step->routine ? declare_routine(function, step->routine) : null,
      step->routine
          ? list_addresses(frame, next_word, step->fused->buffers.count, step->fused->buffers.items)
          : null,
  };
  list_addresses(frame, CALL_WORDS + op->operand_count, op->result_count,
                 (const mr_value *const *)op->results);
  for (int i = 0; i < CALL_WORDS; i++) mr_store_pointer(function, frame->stack, i, fields[i]);
  set_site(frame, step);
  LLVMValueRef kernel = mr_llvm_declare(function, mr_get_text(op->attributes, "kernel", ""), "ppp");
  return_if_error(frame,
                  mr_llvm_call(function, kernel, (LLVMValueRef[]){frame->context, frame->stack}));
}

static void set_address(const mr_frame *frame, const mr_buffer *indirect, LLVMValueRef address) {
  mr_store_pointer(frame->function, mr_frame_address(frame, (mr_place){indirect->slot, 0}), 0,
                   address);
}

static LLVMValueRef address_of_buffer(const mr_frame *frame, mr_buffer *buffer) {
  return mr_frame_address(frame, (mr_place){buffer, 0});
}

static void emit_dynamic_view(const mr_frame *frame, const mr_step *step) {
  const mr_op *op = step->op;
  const mr_fused *start = step->fused;
  mr_view *views = MR_NEW_ARRAY(frame->arena, mr_view, start->buffers.count);
  for (int i = 0; i < start->buffers.count; i++)
    views[i] = mr_frame_view(frame, start->buffers.items[i]);
  LLVMValueRef offset = mr_emit_expression(frame->arena, frame->function, &start->loops,
                                           start->answer, views, 0, NULL);
  set_address(
      frame, mr_stored_of(frame->plan, op->results[0])->place.buffer,
      mr_llvm_offset(frame->function, mr_frame_address_of(frame, op->operands[0]), MR_U8, offset));
}

static void emit_steps(mr_frame *frame, const mr_sequence *sequence);

// Packs those of `values` whose counterparts among the results of `op` pass in registers.
static mr_llvm_values pack(const mr_frame *frame, const mr_op *op, mr_value *const *values) {
  mr_llvm_values packed = {0};
  for (int i = 0; i < op->result_count; i++) {
    if (mr_passes_in_registers(frame->plan, op->results[i]))
      mr_frame_pack(frame, values[i], &packed);
  }
  return packed;
}

static void unpack(mr_frame *frame, int count, mr_value *const *values,
                   const LLVMValueRef *packed) {
  for (int i = 0; i < count; i++) {
    if (mr_passes_in_registers(frame->plan, values[i]))
      packed = mr_frame_unpack(frame, values[i], packed);
  }
}

// Runs a region's steps and copies, and returns what it yields in registers.
static mr_llvm_values emit_region(mr_frame *frame, const mr_step *step, int region) {
  const mr_sequence *sequence = &step->sequences[region];
  emit_steps(frame, sequence);
  mr_llvm_values yielded = pack(frame, step->op, sequence->block->last->operands);
  emit_copies(frame, &sequence->final_copies);
  return yielded;
}

static void poll_cancellation(const mr_frame *frame, const mr_step *step,
                              LLVMValueRef flag_address) {
  const mr_llvm_function *function = frame->function;
  LLVMValueRef flag = mr_llvm_load(function, MR_I32, 1, flag_address);
  mr_llvm.SetVolatile(flag, true);
  LLVMBasicBlockRef usual =
      mr_llvm_begin_rare(frame->function, mr_llvm.BuildIsNotNull(function->builder, flag, ""));
  set_site(frame, step);
  LLVMValueRef report = mr_llvm_declare(function, "mr_native_cancelled", "pp");
  mr_llvm.BuildRet(function->builder, mr_llvm_call(function, report, &frame->context));
  mr_llvm_continue_in(function, usual);
}

// After an odd number of iterations, the carry is in the other buffer.
static void bring_home(const mr_frame *frame, mr_buffer *carry) {
  LLVMValueRef current = address_of_buffer(frame, carry);
  LLVMValueRef home = address_of_buffer(frame, carry->parent);
  LLVMBasicBlockRef after = mr_llvm_begin_rare(
      frame->function, mr_llvm.BuildICmp(frame->function->builder, LLVMIntNE, current, home, ""));
  emit_copy(frame, home, current, carry->size);
  mr_llvm.BuildBr(frame->function->builder, after);
  mr_llvm_continue_in(frame->function, after);
}

static void start_swaps(const mr_frame *frame, const mr_step *loop) {
  for (const mr_swap *swap = loop->swaps.items; swap < loop->swaps.items + loop->swaps.count;
       swap++) {
    set_address(frame, swap->current, address_of_buffer(frame, swap->current->parent));
    set_address(frame, swap->next, address_of_buffer(frame, swap->next->parent));
  }
}

static void do_swaps(const mr_frame *frame, const mr_step *loop) {
  for (const mr_swap *swap = loop->swaps.items; swap < loop->swaps.items + loop->swaps.count;
       swap++) {
    LLVMValueRef current = address_of_buffer(frame, swap->current);
    set_address(frame, swap->current, address_of_buffer(frame, swap->next));
    set_address(frame, swap->next, current);
  }
}

static void finish_swaps(const mr_frame *frame, const mr_step *loop) {
  for (int i = 0; i < loop->swaps.count; i++) bring_home(frame, loop->swaps.items[i].current);
}

static void emit_while(mr_frame *frame, const mr_step *step) {
  mr_llvm_function *function = frame->function;
  const mr_op *op = step->op;
  start_swaps(frame, step);
  LLVMValueRef flag_address = mr_load_pointer(function, frame->context, 0);
  mr_llvm_values carried = pack(frame, op, op->operands);
  LLVMBasicBlockRef before = mr_llvm.GetInsertBlock(function->builder);
  LLVMBasicBlockRef header = mr_llvm_new_block(function);
  LLVMBasicBlockRef body = mr_llvm_new_block(function);
  LLVMBasicBlockRef exit = mr_llvm_new_block(function);
  mr_llvm.BuildBr(function->builder, header);

  mr_llvm_continue_in(function, header);
  for (int i = 0; i < carried.count; i++)
    carried.items[i] = mr_llvm_phi(function, carried.items[i], before);
  unpack(frame, op->result_count, op->regions[0]->arguments.items, carried.items);
  emit_steps(frame, &step->sequences[0]);
  LLVMValueRef goes_on = mr_frame_scalar(frame, op->regions[0]->last->operands[0]);
  mr_llvm.BuildCondBr(function->builder, mr_llvm.BuildIsNotNull(function->builder, goes_on, ""),
                      body, exit);

  mr_llvm_continue_in(function, body);
  poll_cancellation(frame, step, flag_address);
  unpack(frame, op->result_count, op->regions[1]->arguments.items, carried.items);
  mr_llvm_values next = emit_region(frame, step, 1);
  do_swaps(frame, step);
  for (int i = 0; i < carried.count; i++)
    mr_llvm_add_incoming(function, carried.items[i], next.items[i]);
  mr_llvm.BuildBr(function->builder, header);

  mr_llvm_continue_in(function, exit);
  finish_swaps(frame, step);
  unpack(frame, op->result_count, op->results, carried.items);
}

// The stack holds an mr_native_pass for each pass of an even and an odd step, then their buffers.
static int sweep_words(const mr_step *loop, int *out_pass_count) {
  int words = 0;
  *out_pass_count = 0;
  for (int i = 0; i < loop->sequences[1].steps.count; i++) {
    const mr_step *pass = loop->sequences[1].steps.items[i];
    if (!pass->routine) continue;
    words += 2 * (PASS_WORDS + pass->fused->buffers.count);
    ++*out_pass_count;
  }
  return words;
}

static void emit_sweep(const mr_frame *frame, const mr_step *loop) {
  const mr_llvm_function *function = frame->function;
  int pass_count = 0;
  int list_word = sweep_words(loop, &pass_count);
  start_swaps(frame, loop);
  for (int parity = 0, word = 0; parity < 2; parity++) {
    for (int i = 0; i < loop->sequences[1].steps.count; i++) {
      const mr_step *pass = loop->sequences[1].steps.items[i];
      if (!pass->routine) continue;
      const mr_value_list *buffers = &pass->fused->buffers;
      list_word -= buffers->count;
      mr_store_pointer(function, frame->stack, word++, declare_routine(function, pass->routine));
      mr_store_pointer(function, frame->stack, word++,
                       list_addresses(frame, list_word, buffers->count, buffers->items));
    }
    do_swaps(frame, loop);
  }
  int64_t step_count = mr_trip_count(loop->op);
  LLVMValueRef arguments[] = {frame->context,
                              frame->stack,
                              mr_llvm_index(function, pass_count),
                              mr_llvm_index(function, step_count),
                              mr_llvm_index(function, loop->band_count),
                              mr_llvm_index(function, loop->sweep_depth)};
  set_site(frame, loop);
  LLVMValueRef run = mr_llvm_declare(function, "mr_native_sweep", "pppllll");
  return_if_error(frame, mr_llvm_call(function, run, arguments));
  if (step_count % 2) do_swaps(frame, loop);
  finish_swaps(frame, loop);
}

static void emit_tile_loop(const mr_frame *frame, const mr_step *step) {
  const mr_llvm_function *function = frame->function;
  LLVMValueRef arguments[] = {frame->context,
                              declare_routine(function, step->routine),
                              frame->externals,
                              frame->memory,
                              frame->constants,
                              address_of_buffer(frame, step->frame),
                              mr_llvm_index(function, step->frame->size),
                              mr_llvm_index(function, mr_trip_count(step->op))};
  set_site(frame, step);
  LLVMValueRef run = mr_llvm_declare(function, "mr_native_tiles", "pppppppll");
  return_if_error(frame, mr_llvm_call(function, run, arguments));
}

static void load_tile_number(mr_frame *frame, const mr_block *body) {
  LLVMValueRef field =
      mr_llvm_byte_offset(frame->function, frame->memory, offsetof(mr_frame_header, tile));
  LLVMValueRef number = mr_llvm_load(frame->function, MR_I64, 1, field);
  mr_frame_unpack(frame, body->arguments.items[0], &number);
}

static void emit_case(mr_frame *frame, const mr_step *step) {
  mr_llvm_function *function = frame->function;
  int count = step->sequence_count;
  LLVMBasicBlockRef last = mr_llvm_new_block(function);  // Also taken for an index out of range.
  LLVMBasicBlockRef after = mr_llvm_new_block(function);
  LLVMValueRef choice = mr_llvm.BuildSwitch(
      function->builder, mr_frame_scalar(frame, step->op->operands[0]), last, (unsigned)count);
  mr_llvm_values *yields = MR_NEW_ARRAY(frame->arena, mr_llvm_values, count);
  LLVMBasicBlockRef *ends = MR_NEW_ARRAY(frame->arena, LLVMBasicBlockRef, count);
  for (int i = 0; i < count; i++) {
    LLVMBasicBlockRef branch = i == count - 1 ? last : mr_llvm_new_block(function);
    if (branch != last)
      mr_llvm.AddCase(choice, mr_llvm_constant(function, MR_I32, (uint64_t)i), branch);
    mr_llvm_continue_in(function, branch);
    yields[i] = emit_region(frame, step, i);
    ends[i] = mr_llvm.GetInsertBlock(function->builder);
    mr_llvm.BuildBr(function->builder, after);
  }
  mr_llvm_continue_in(function, after);
  for (int item = 0; item < yields[0].count; item++) {
    LLVMValueRef phi = mr_llvm_phi(function, yields[0].items[item], ends[0]);
    for (int i = 1; i < count; i++) mr_llvm.AddIncoming(phi, &yields[i].items[item], &ends[i], 1);
    yields[0].items[item] = phi;
  }
  unpack(frame, step->op->result_count, step->op->results, yields[0].items);
}

static void emit_segment_call(const mr_frame *frame, const mr_step *step) {
  LLVMValueRef arguments[] = {frame->context, frame->externals, frame->memory, frame->constants};
  return_if_error(frame, mr_llvm_call(frame->function,
                                      declare_routine(frame->function, step->routine), arguments));
}

static void enter_probe(const mr_frame *frame, const mr_step *step) {
  LLVMValueRef probe = mr_llvm_constant(frame->function, MR_I32, (uint64_t)step->probe);
  call(frame, "mr_probe_enter", "vi", &probe);
}

static void emit_steps(mr_frame *frame, const mr_sequence *sequence) {
  for (int i = 0; i < sequence->steps.count; i++) {
    const mr_step *step = sequence->steps.items[i];
    if (step->probe) enter_probe(frame, step);
    emit_copies(frame, &step->first_copies);
    switch (step->kind) {
      case MR_STEP_LOOPS:
        emit_loops_step(frame, step);
        break;
      case MR_STEP_CALL:
        emit_kernel_call(frame, step);
        break;
      case MR_STEP_WHILE:
        if (step->frame) {
          emit_tile_loop(frame, step);
        } else if (step->band_count) {
          emit_sweep(frame, step);
        } else {
          emit_while(frame, step);
        }
        break;
      case MR_STEP_CASE:
        emit_case(frame, step);
        break;
      case MR_STEP_SEGMENT:
        emit_segment_call(frame, step);
        break;
      case MR_STEP_VIEW:
        if (step->op->opcode == MR_OP_DYNAMIC_SLICE) emit_dynamic_view(frame, step);
        break;
    }
    if (step->leaves_probe) call(frame, "mr_probe_leave", "v", NULL);
  }
}

static int stack_words(const mr_sequence *sequence) {
  int64_t most = 1;
  for (int i = 0; i < sequence->steps.count; i++) {
    const mr_step *step = sequence->steps.items[i];
    if (step->kind == MR_STEP_SEGMENT || step->frame) continue;
    int words = step->routine ? step->fused->buffers.count : 0;
    if (step->kind == MR_STEP_CALL)
      words += CALL_WORDS + step->op->operand_count + step->op->result_count;
    int pass_count = 0;
    if (step->band_count) words = sweep_words(step, &pass_count);
    most = mr_max(most, words);
    for (int j = 0; j < step->sequence_count; j++)
      most = mr_max(most, stack_words(&step->sequences[j]));
  }
  return (int)most;
}

static void emit_sequence_routine(mr_arena *scratch, mr_llvm_function *function,
                                  const mr_native_plan *plan, const mr_sequence *sequence,
                                  const LLVMValueRef *parameters) {
  mr_frame frame = {function,      scratch,       plan,         parameters[0],
                    parameters[1], parameters[2], parameters[3]};
  LLVMTypeRef pointer_type = mr_llvm_pointer_type(function);
  frame.stack = mr_llvm.BuildArrayAlloca(function->builder, pointer_type,
                                         mr_llvm_index(function, stack_words(sequence)), "");
  frame.tile_frame = mr_tile_frame_of(sequence);
  if (sequence->parent) load_tile_number(&frame, sequence->block);
  emit_steps(&frame, sequence);
  emit_copies(&frame, &sequence->final_copies);
  mr_llvm.BuildRet(function->builder, mr_llvm.ConstNull(pointer_type));
}

void mr_emit_routine(mr_arena *scratch, mr_llvm_function *function, const mr_native_plan *plan,
                     const mr_routine *routine) {
  mr_llvm_define(function, declare_routine(function, routine));
  LLVMValueRef parameters[5];
  mr_llvm.GetParams(function->value, parameters);
  if (routine->kind == MR_ROUTINE_SEQUENCE) {
    emit_sequence_routine(scratch, function, plan, routine->sequence, parameters);
    return;
  }
  const mr_fused *fused = routine->fused;
  mr_view *views = MR_NEW_ARRAY(scratch, mr_view, fused->buffers.count);
  for (int i = 0; i < fused->buffers.count; i++) {
    views[i] = mr_memory_view(fused->buffers.items[i], mr_load_pointer(function, parameters[0], i));
  }
  if (routine->kind == MR_ROUTINE_COMPARATOR) {
    mr_llvm.BuildRet(function->builder,
                     mr_emit_expression(scratch, function, &fused->loops, fused->answer, views, 2,
                                        parameters + 1));
    return;
  }
  mr_loop_share share = {0};
  if (routine->kind == MR_ROUTINE_EPILOGUE) share.bounds = parameters + 1;
  if (fused->loops.most_tasks > 1) share = (mr_loop_share){parameters[1], parameters[2]};
  mr_emit_loops(scratch, function, &fused->loops, views, share);
  mr_llvm.BuildRetVoid(function->builder);
}
