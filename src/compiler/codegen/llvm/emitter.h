// Turns scheduled loop nests into LLVM IR with explicit vectors.
//
// A value is a scalar while it is the same in all lanes, and a vector of any width otherwise; LLVM
// splits and pads such vectors to registers. Each node is emitted once for each combination of
// the bindings of its variables, in the outermost loop where they are all bound.
#ifndef MESHRUN_COMPILER_CODEGEN_LLVM_EMITTER_H
#define MESHRUN_COMPILER_CODEGEN_LLVM_EMITTER_H

#include "compiler/codegen/llvm/function.h"
#include "compiler/loops/schedule.h"

#define MR_MOST_LANES 512

// One item of a tensor that is kept in registers.
typedef struct mr_lane {
  LLVMValueRef value;
  int lane;  // Ignored for a scalar.
} mr_lane;

// Where a buffer of the loops is. Loads prefer the registers, and stores go to both.
typedef struct mr_view {
  mr_element_type type;  // Of an item.
  int64_t size;
  LLVMValueRef pointer;
  mr_lane *registers;    // One for each item, or NULL.
  const void *constant;  // The contents, if they are known.
  bool is_in_memory;     // Whether the memory holds, or is to hold, the items.
} mr_view;

// Lane l of an index is offset + base + l * stride + vector[l]. `base` and `vector` may be NULL.
typedef struct mr_index_value {
  int64_t offset;
  LLVMValueRef base;
  int64_t stride;
  LLVMValueRef vector;
  int lanes;  // 1 for an index that is the same in all lanes.
} mr_index_value;

typedef struct mr_binding {
  mr_index_value value;
  uint64_t token;  // Stands for the value in the keys of the memo.
} mr_binding;

typedef struct mr_emitter {
  mr_llvm_function *function;
  mr_arena *arena;
  const mr_loops *loops;
  const mr_nest *nest;
  mr_view *views;
  mr_binding bindings[MR_VARIABLE_LIMIT + 1];  // The last one's token is that of the parameters.
  uint64_t bound;
  const LLVMValueRef *parameters;
  uint64_t token_count;
  mr_map memo;
  // What is emitted in a loop or behind a branch is forgotten when its scope closes.
  MR_LIST(bool) open_scopes;
  int scope;
  int *marks;
  int last_mark;
  // How a reduce node is emitted. The loop emitter sets it, so that nodes need not know of loops.
  void (*emit_reduce)(struct mr_emitter *emitter, const mr_node *reduce);
} mr_emitter;

typedef struct mr_emitted {
  int scope;
  LLVMValueRef value;
  LLVMValueRef *results;  // Of a reduce node.
  mr_index_value index;
} mr_emitted;

// What the node gave under the current bindings, or NULL.
const mr_emitted *mr_emitter_recall(const mr_emitter *emitter, const mr_node *node);
const mr_emitted *mr_emitter_remember(mr_emitter *emitter, const mr_node *node, mr_emitted emitted);

mr_binding mr_emitter_new_binding(mr_emitter *emitter, mr_index_value value);
void mr_emitter_bind(mr_emitter *emitter, const mr_node *variable, mr_binding binding);
void mr_emitter_set_parameters(mr_emitter *emitter, const LLVMValueRef *parameters);

// The variable, among those of `node`, that is spread over lanes, or -1.
int mr_emitter_vector_variable(const mr_emitter *emitter, const mr_node *node);

// Opening returns the scope to go back to.
int mr_emitter_open_scope(mr_emitter *emitter);
void mr_emitter_close_scope(mr_emitter *emitter, int outer_scope);

// A loop over `begin`, `begin` + `step`, ... below `end`, with values that it carries.
typedef struct mr_loop {
  LLVMValueRef counter;
  LLVMValueRef end;
  int64_t step;
  LLVMBasicBlockRef body;
  LLVMBasicBlockRef exit;
  LLVMValueRef *phis;
  int outer_scope;
} mr_loop;

// `carried` is read and replaced by both. With constant bounds, the loop must run at least once;
// with others, it carries nothing.
mr_loop mr_emitter_begin_loop(mr_emitter *emitter, LLVMValueRef begin, LLVMValueRef end,
                              int64_t step, int carried_count, LLVMValueRef *carried);
void mr_emitter_end_loop(mr_emitter *emitter, const mr_loop *loop, int carried_count,
                         LLVMValueRef *carried);

#endif
