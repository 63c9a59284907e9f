#include "compiler/codegen/llvm/prefetch.h"

#include "compiler/codegen/llvm/access.h"
#include "compiler/codegen/llvm/emit_node.h"

enum {
  SMALLEST_TABLE_BYTES = 1 << 20,
  LINE_BYTES = 64,
  MOST_LINES = 4,  // The hardware follows a longer row by itself.
  DEEPEST_INDEX = 6,
};

static bool is_cheap(const mr_node *node, int depth) {
  if (depth > DEEPEST_INDEX || node->kind == MR_NODE_REDUCE) return false;
  for (int i = 0; i < node->operand_count; i++) {
    if (!is_cheap(node->operands[i], depth + 1)) return false;
  }
  return true;
}

static void prefetch_row(mr_emitter *emitter, int level, int buffer, mr_node *index) {
  const mr_llvm_function *function = emitter->function;
  const mr_view *view = &emitter->views[buffer];
  mr_node *const *loops = emitter->nest->loops.items + level;
  int64_t item_size = mr_traits(view->type)->size;
  int64_t stride = 0;
  if (view->size * item_size < SMALLEST_TABLE_BYTES || (index->variables & ~emitter->bound)) return;
  if (mr_index_stride(index, loops[0], &stride) || !is_cheap(index, 0)) return;
  if (!mr_index_stride(index, loops[1], &stride) || stride != 1) return;
  mr_index_value start = mr_emit_index(emitter, index);
  if (start.lanes > 1) return;
  LLVMValueRef row = mr_llvm_offset(function, view->pointer, view->type,
                                    mr_index_materialize(function, &start, MR_I64));
  int64_t lines = mr_min(mr_divide_up(mr_extent(loops[1]) * item_size, LINE_BYTES), MOST_LINES);
  for (int64_t line = 0; line < lines; line++) {
    // To read, into the nearest cache, as data.
    LLVMValueRef operands[] = {mr_llvm_byte_offset(function, row, line * LINE_BYTES),
                               mr_llvm_constant(function, MR_I32, 0),
                               mr_llvm_constant(function, MR_I32, 3),
                               mr_llvm_constant(function, MR_I32, 1)};
    mr_llvm_intrinsic(function, "llvm.prefetch", MR_COUNT_OF(operands), operands);
  }
}

void mr_emit_prefetches(mr_emitter *emitter, int level, LLVMValueRef ahead) {
  const mr_nest *nest = emitter->nest;
  if (level != nest->loops.count - 2 || nest->loops.items[level] == nest->vector.variable) return;
  mr_node *const *loops = nest->loops.items + level;
  LLVMValueRef bounds[] = {ahead, mr_llvm_index(emitter->function, loops[0]->greatest)};
  mr_index_value row = {.base = mr_llvm_intrinsic(emitter->function, "llvm.smin", 2, bounds),
                        .lanes = 1};
  mr_emitter_bind(emitter, loops[0], mr_emitter_new_binding(emitter, row));
  mr_emitter_bind(emitter, loops[1], mr_emitter_new_binding(emitter, (mr_index_value){.lanes = 1}));
  for (int i = 0; i < nest->nodes.count; i++) {
    const mr_node *node = nest->nodes.items[i];
    if (node->kind == MR_NODE_LOAD)
      prefetch_row(emitter, level, (int)node->bits, node->operands[0]);
  }
  for (int i = 0; i < nest->writes.count; i++) {
    const mr_store *store = nest->writes.items[i].stores;
    prefetch_row(emitter, level, store->buffer, store->index);
  }
  emitter->bound &= ~(loops[0]->variables | loops[1]->variables);
}
