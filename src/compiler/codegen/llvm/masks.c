// To combine masks that span several registers, LLVM packs them into bytes and then unpacks the
// result, which costs more than the comparisons. So this builds the mask anew for each register.
#include "compiler/codegen/llvm/masks.h"

#include "compiler/codegen/llvm/arithmetic.h"

enum { DEEPEST_MASK = 4, MASK_REGISTER_BYTES = 64 };

typedef struct lane_range {
  int begin;
  int count;
} lane_range;

static bool is_logic(const mr_node *node) {
  return node->type == MR_BOOL &&
         (node->kind == MR_NODE_AND || node->kind == MR_NODE_OR || node->kind == MR_NODE_XOR);
}

static LLVMValueRef part_of(const mr_emitter *emitter, LLVMValueRef value, lane_range range) {
  return mr_llvm_slice(emitter->function, value, range.begin, 1, range.count);
}

// Some lanes of `node`, whose value for all lanes is `whole`.
static LLVMValueRef rebuild(mr_emitter *emitter, const mr_node *node, LLVMValueRef whole,
                            lane_range range, int depth) {
  if (depth > DEEPEST_MASK || !(is_logic(node) || mr_is_comparison(node->kind)))
    return part_of(emitter, whole, range);
  LLVMValueRef parts[2];
  for (int i = 0; i < 2; i++) {
    const mr_emitted *operand = mr_emitter_recall(emitter, node->operands[i]);
    if (!operand || !operand->value) return part_of(emitter, whole, range);
    parts[i] = rebuild(emitter, node->operands[i], operand->value, range, depth + 1);
  }
  return mr_emit_arithmetic(emitter->function, node, parts);
}

LLVMValueRef mr_emit_by_register(mr_emitter *emitter, const mr_node *node,
                                 const LLVMValueRef *operands) {
  int register_bytes = emitter->function->target->vector_bytes;
  bool takes_mask = node->kind == MR_NODE_SELECT || node->kind == MR_NODE_CONVERT;
  if (!takes_mask || !is_logic(node->operands[0]) || register_bytes >= MASK_REGISTER_BYTES)
    return NULL;
  int lanes = mr_llvm_lanes(operands[0]);
  int register_lanes = register_bytes / (int)mr_traits(node->type)->size;
  if (lanes % register_lanes) return NULL;

  LLVMValueRef results[MR_MOST_LANES];
  int count = lanes / register_lanes;
  for (int i = 0; i < count; i++) {
    lane_range range = {i * register_lanes, register_lanes};
    LLVMValueRef parts[3] = {rebuild(emitter, node->operands[0], operands[0], range, 0)};
    for (int j = 1; j < node->operand_count; j++) parts[j] = part_of(emitter, operands[j], range);
    results[i] = mr_emit_arithmetic(emitter->function, node, parts);
  }
  return mr_llvm_concatenate(emitter->function, count, results);
}
