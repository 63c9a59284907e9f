// Vector loads and stores: contiguous, strided or scattered, in memory or in registers.
#ifndef MESHRUN_COMPILER_CODEGEN_LLVM_ACCESS_H
#define MESHRUN_COMPILER_CODEGEN_LLVM_ACCESS_H

#include "compiler/codegen/llvm/emitter.h"

// The value of an index in all its lanes, as integers of `type`.
LLVMValueRef mr_index_materialize(const mr_llvm_function *function, const mr_index_value *index,
                                  mr_element_type type);

// One lane of an index, as an index that has no others.
mr_index_value mr_index_lane(const mr_llvm_function *function, const mr_index_value *index,
                             int lane);

// `phase` is negative, or says that the index runs over the item with this number in records that
// are one stride long, so that whole records may be read.
LLVMValueRef mr_view_load(const mr_llvm_function *function, mr_view *view,
                          const mr_index_value *index, int phase);
// Loads `count` neighbouring items in each lane, and gives a vector for each of the neighbours.
// `count` is a power of two that divides the lanes.
void mr_view_load_columns(const mr_llvm_function *function, const mr_view *view,
                          const mr_index_value *index, int count, LLVMValueRef *out_columns);

void mr_view_store(const mr_llvm_function *function, const mr_view *view,
                   const mr_index_value *index, LLVMValueRef value);

// Writes a view's registers to its memory.
void mr_view_spill(const mr_llvm_function *function, mr_view *view);

#endif
