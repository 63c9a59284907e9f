#include "compiler/codegen/llvm/emitter.h"

#include "base/hash.h"

typedef struct memo_key {
  const mr_node *node;
  uint64_t bindings;
} memo_key;

static memo_key key_of(const mr_emitter *emitter, const mr_node *node) {
  memo_key key = {node, 0};
  for (uint64_t rest = node->variables; rest; rest &= rest - 1) {
    key.bindings = mr_hash_combine(key.bindings, emitter->bindings[__builtin_ctzll(rest)].token);
  }
  return key;
}

const mr_emitted *mr_emitter_recall(const mr_emitter *emitter, const mr_node *node) {
  memo_key key = key_of(emitter, node);
  const mr_emitted *emitted = mr_map_find(&emitter->memo, &key, sizeof key);
  return emitted && emitter->open_scopes.items[emitted->scope] ? emitted : NULL;
}

const mr_emitted *mr_emitter_remember(mr_emitter *emitter, const mr_node *node,
                                      mr_emitted emitted) {
  memo_key key = key_of(emitter, node);
  emitted.scope = emitter->scope;
  mr_emitted *kept = mr_arena_copy(emitter->arena, &emitted, sizeof emitted);
  *mr_map_slot(emitter->arena, &emitter->memo, &key, sizeof key) = kept;
  return kept;
}

// Equal constants get equal tokens, so that unrolled iterations share what they have in common.
mr_binding mr_emitter_new_binding(mr_emitter *emitter, mr_index_value value) {
  if (value.lanes == 1) value.stride = 0;
  uint64_t token = value.base ? ++emitter->token_count : 0;
  token = mr_hash_combine(mr_hash_combine(token, (uint64_t)value.offset), (uint64_t)value.lanes);
  return (mr_binding){value, token};
}

void mr_emitter_bind(mr_emitter *emitter, const mr_node *variable, mr_binding binding) {
  emitter->bindings[variable->bits] = binding;
  emitter->bound |= variable->variables;
}

void mr_emitter_set_parameters(mr_emitter *emitter, const LLVMValueRef *parameters) {
  emitter->parameters = parameters;
  emitter->bindings[MR_VARIABLE_LIMIT].token = ++emitter->token_count;
}

int mr_emitter_vector_variable(const mr_emitter *emitter, const mr_node *node) {
  for (uint64_t rest = node->variables & ~MR_PARAMETER_BIT; rest; rest &= rest - 1) {
    int number = __builtin_ctzll(rest);
    if (emitter->bindings[number].value.lanes > 1) return number;
  }
  return -1;
}

int mr_emitter_open_scope(mr_emitter *emitter) {
  int outer_scope = emitter->scope;
  emitter->scope = emitter->open_scopes.count;
  MR_PUSH(emitter->arena, &emitter->open_scopes, true);
  return outer_scope;
}

void mr_emitter_close_scope(mr_emitter *emitter, int outer_scope) {
  emitter->open_scopes.items[emitter->scope] = false;
  emitter->scope = outer_scope;
}

// LLVM takes a vector apart into scalars to get it from one block to another, unless its width
// is a power of two.
static LLVMValueRef pad_lanes(const mr_llvm_function *function, LLVMValueRef value) {
  return mr_llvm_slice(function, value, 0, 1, (int)mr_power_of_two_above(mr_llvm_lanes(value)));
}

mr_loop mr_emitter_begin_loop(mr_emitter *emitter, LLVMValueRef begin, LLVMValueRef end,
                              int64_t step, int carried_count, LLVMValueRef *carried) {
  mr_llvm_function *function = emitter->function;
  LLVMBuilderRef builder = function->builder;
  mr_loop loop = {.end = end,
                  .step = step,
                  .body = mr_llvm_new_block(function),
                  .exit = mr_llvm_new_block(function)};
  loop.phis = MR_NEW_ARRAY(emitter->arena, LLVMValueRef, carried_count);
  for (int i = 0; i < carried_count; i++) loop.phis[i] = pad_lanes(function, carried[i]);
  LLVMBasicBlockRef before = mr_llvm.GetInsertBlock(builder);
  if (mr_llvm.IsConstant(begin) && mr_llvm.IsConstant(end)) {
    mr_llvm.BuildBr(builder, loop.body);
  } else {
    LLVMValueRef runs = mr_llvm.BuildICmp(builder, LLVMIntSLT, begin, end, "");
    mr_llvm.BuildCondBr(builder, runs, loop.body, loop.exit);
  }
  mr_llvm_continue_in(function, loop.body);
  loop.counter = mr_llvm_phi(function, begin, before);
  for (int i = 0; i < carried_count; i++)
    loop.phis[i] = mr_llvm_phi(function, loop.phis[i], before);
  for (int i = 0; i < carried_count; i++) {
    carried[i] = mr_llvm_slice(function, loop.phis[i], 0, 1, mr_llvm_lanes(carried[i]));
  }
  loop.outer_scope = mr_emitter_open_scope(emitter);
  return loop;
}

void mr_emitter_end_loop(mr_emitter *emitter, const mr_loop *loop, int carried_count,
                         LLVMValueRef *carried) {
  mr_llvm_function *function = emitter->function;
  LLVMBuilderRef builder = function->builder;
  LLVMValueRef step = mr_llvm_index(function, loop->step);
  LLVMValueRef next = mr_llvm.BuildNSWAdd(builder, loop->counter, step, "");
  mr_llvm_add_incoming(function, loop->counter, next);
  LLVMValueRef *padded = MR_NEW_ARRAY(emitter->arena, LLVMValueRef, carried_count);
  for (int i = 0; i < carried_count; i++) {
    padded[i] = pad_lanes(function, carried[i]);
    mr_llvm_add_incoming(function, loop->phis[i], padded[i]);
  }
  LLVMValueRef goes_on = mr_llvm.BuildICmp(builder, LLVMIntSLT, next, loop->end, "");
  mr_llvm.BuildCondBr(builder, goes_on, loop->body, loop->exit);
  mr_llvm_continue_in(function, loop->exit);
  for (int i = 0; i < carried_count; i++)
    carried[i] = mr_llvm_slice(function, padded[i], 0, 1, mr_llvm_lanes(carried[i]));
  mr_emitter_close_scope(emitter, loop->outer_scope);
}
