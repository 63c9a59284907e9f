// An LLVM function under construction, and shorthands for its types, constants and shuffles.
#ifndef MESHRUN_COMPILER_CODEGEN_LLVM_FUNCTION_H
#define MESHRUN_COMPILER_CODEGEN_LLVM_FUNCTION_H

#include "base/element_type.h"
#include "compiler/codegen/llvm/target.h"

typedef struct mr_llvm_function {
  const mr_target *target;
  LLVMContextRef context;
  LLVMModuleRef module;
  LLVMBuilderRef builder;
  LLVMValueRef value;
} mr_llvm_function;

// MR_INDEX is a 64-bit integer. One lane gives a scalar type.
LLVMTypeRef mr_llvm_type(const mr_llvm_function *function, mr_element_type type, int lanes);
LLVMTypeRef mr_llvm_pointer_type(const mr_llvm_function *function);

LLVMValueRef mr_llvm_constant(const mr_llvm_function *function, mr_element_type type,
                              uint64_t bits);
LLVMValueRef mr_llvm_index(const mr_llvm_function *function, int64_t value);

// Declares a function of the module, or finds it. Each letter of `signature` is a type, the
// result's first: v for void, p for a pointer, i for int32_t, l for int64_t and d for double.
LLVMValueRef mr_llvm_declare(const mr_llvm_function *function, const char *name,
                             const char *signature);
LLVMValueRef mr_llvm_call(const mr_llvm_function *function, LLVMValueRef callee,
                          const LLVMValueRef *arguments);

// Starts the body of a declared function.
void mr_llvm_define(mr_llvm_function *function, LLVMValueRef declared);

// Calls an intrinsic that is overloaded on the type of its first argument.
LLVMValueRef mr_llvm_intrinsic(const mr_llvm_function *function, const char *name, int count,
                               const LLVMValueRef *arguments);

LLVMBasicBlockRef mr_llvm_new_block(const mr_llvm_function *function);

// Goes on in `block`, which it moves after the current one.
void mr_llvm_continue_in(const mr_llvm_function *function, LLVMBasicBlockRef block);

// A branch of which `unlikely` is kept out of the way.
void mr_llvm_branch_rarely(const mr_llvm_function *function, LLVMValueRef condition,
                           LLVMBasicBlockRef unlikely, LLVMBasicBlockRef likely);

// Starts a block that is rarely entered, and returns the one in which the usual path goes on.
LLVMBasicBlockRef mr_llvm_begin_rare(const mr_llvm_function *function, LLVMValueRef condition);

LLVMValueRef mr_llvm_phi(const mr_llvm_function *function, LLVMValueRef first,
                         LLVMBasicBlockRef from);

// `value` comes from the current block.
void mr_llvm_add_incoming(const mr_llvm_function *function, LLVMValueRef phi, LLVMValueRef value);

// `pointer` plus `index` items of `type`.
LLVMValueRef mr_llvm_offset(const mr_llvm_function *function, LLVMValueRef pointer,
                            mr_element_type type, LLVMValueRef index);
LLVMValueRef mr_llvm_byte_offset(const mr_llvm_function *function, LLVMValueRef pointer,
                                 int64_t bytes);

// Both assume no more than the alignment of an item.
LLVMValueRef mr_llvm_load(const mr_llvm_function *function, mr_element_type type, int lanes,
                          LLVMValueRef pointer);
void mr_llvm_store(const mr_llvm_function *function, mr_element_type type, LLVMValueRef value,
                   LLVMValueRef pointer);

// 1 for a scalar.
int mr_llvm_lanes(LLVMValueRef value);

// A vector is returned as it is.
LLVMValueRef mr_llvm_splat(const mr_llvm_function *function, LLVMValueRef value, int lanes);

// A scalar stands for all of its lanes.
LLVMValueRef mr_llvm_extract(const mr_llvm_function *function, LLVMValueRef value, int lane);
LLVMValueRef mr_llvm_insert(const mr_llvm_function *function, LLVMValueRef vector,
                            LLVMValueRef item, int lane);

// Picks lanes from the two vectors laid end to end; -1 leaves one undefined. `second` may be NULL.
// A single lane gives a scalar.
LLVMValueRef mr_llvm_shuffle(const mr_llvm_function *function, LLVMValueRef first,
                             LLVMValueRef second, int count, const int *mask);

// Lanes `begin`, `begin` + `step`, ...; those past the end are undefined.
LLVMValueRef mr_llvm_slice(const mr_llvm_function *function, LLVMValueRef vector, int begin,
                           int step, int count);

// Joins values of one width, which may be scalars.
LLVMValueRef mr_llvm_concatenate(const mr_llvm_function *function, int count,
                                 const LLVMValueRef *values);

#endif
