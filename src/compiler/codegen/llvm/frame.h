// The state of a routine that runs steps: where its values are, in memory and in registers.
#ifndef MESHRUN_COMPILER_CODEGEN_LLVM_FRAME_H
#define MESHRUN_COMPILER_CODEGEN_LLVM_FRAME_H

#include "compiler/codegen/llvm/emitter.h"
#include "compiler/codegen/plan/plan.h"

typedef struct mr_frame {
  mr_llvm_function *function;
  mr_arena *arena;
  const mr_native_plan *plan;
  LLVMValueRef context;  // The four parameters of mr_native_entry, in order.
  LLVMValueRef externals;
  LLVMValueRef memory;
  LLVMValueRef constants;
  LLVMValueRef stack;    // Room for a kernel call's lists of pointers.
  mr_map registers;      // From a value to its lanes.
  double unfenced_size;  // Of the unrolled code that has written to memory since the last fence.
  const mr_buffer *tile_frame;  // What `memory` points to, if not to the arena.
} mr_frame;

typedef MR_LIST(LLVMValueRef) mr_llvm_values;

LLVMValueRef mr_frame_address(const mr_frame *frame, mr_place place);
LLVMValueRef mr_frame_address_of(const mr_frame *frame, const mr_value *value);

// A view of `value` at `pointer`, in memory alone.
mr_view mr_memory_view(const mr_value *value, LLVMValueRef pointer);
mr_view mr_frame_view(const mr_frame *frame, const mr_value *value);

// The same, with new registers for a step to fill.
mr_view mr_frame_define(mr_frame *frame, const mr_value *value);

// The value of a tensor of one real element, in its storage type.
LLVMValueRef mr_frame_scalar(const mr_frame *frame, const mr_value *value);

// Between a value that passes in registers and the scalars and vectors that hold it. The second
// returns the rest of the list.
void mr_frame_pack(const mr_frame *frame, const mr_value *value, mr_llvm_values *packed);
const LLVMValueRef *mr_frame_unpack(mr_frame *frame, const mr_value *value,
                                    const LLVMValueRef *packed);

// Pointers in memory, as entry `index` of an array.
LLVMValueRef mr_load_pointer(const mr_llvm_function *function, LLVMValueRef array, int64_t index);
void mr_store_pointer(const mr_llvm_function *function, LLVMValueRef array, int64_t index,
                      LLVMValueRef pointer);

#endif
