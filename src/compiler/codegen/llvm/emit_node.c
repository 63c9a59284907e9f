#include "compiler/codegen/llvm/emit_node.h"

#include <stdlib.h>

#include "compiler/codegen/llvm/access.h"
#include "compiler/codegen/llvm/arithmetic.h"
#include "compiler/codegen/llvm/masks.h"
#include "compiler/loops/estimate.h"

static const mr_emitted *emit(mr_emitter *emitter, const mr_node *node);

LLVMValueRef mr_emit_value(mr_emitter *emitter, const mr_node *node) {
  return emit(emitter, node)->value;
}

mr_index_value mr_emit_index(mr_emitter *emitter, const mr_node *node) {
  return emit(emitter, node)->index;
}

// Vectors of indices take half the registers where 32 bits are enough.
static mr_element_type index_type(int64_t least, int64_t greatest, int lanes) {
  return lanes > 1 && least > INT32_MIN && greatest < INT32_MAX ? MR_I32 : MR_I64;
}

static LLVMValueRef materialize(mr_emitter *emitter, const mr_node *node,
                                mr_element_type *out_type) {
  mr_index_value index = mr_emit_index(emitter, node);
  *out_type = index_type(node->least, node->greatest, index.lanes);
  return mr_index_materialize(emitter->function, &index, *out_type);
}

static LLVMValueRef constant_like(const mr_emitter *emitter, LLVMValueRef model,
                                  mr_element_type type, int64_t value) {
  LLVMValueRef constant = mr_llvm_constant(emitter->function, type, (uint64_t)value);
  return mr_llvm_splat(emitter->function, constant, mr_llvm_lanes(model));
}

// `value` is a signed vector, or a 64-bit scalar.
static mr_index_value as_index(LLVMValueRef value) {
  int lanes = mr_llvm_lanes(value);
  if (lanes > 1) return (mr_index_value){.vector = value, .lanes = lanes};
  if (!mr_llvm.IsAConstantInt(value)) return (mr_index_value){.base = value, .lanes = 1};
  return (mr_index_value){.offset = mr_llvm.ConstIntGetSExtValue(value), .lanes = 1};
}

static LLVMValueRef add_scaled(const mr_emitter *emitter, LLVMValueRef sum, LLVMValueRef term,
                               int64_t scale, mr_element_type type) {
  LLVMBuilderRef builder = emitter->function->builder;
  if (!term) return sum;
  LLVMTypeRef cast_type = mr_llvm_type(emitter->function, type, mr_llvm_lanes(term));
  term = mr_llvm.BuildIntCast2(builder, term, cast_type, true, "");
  if (scale != 1)
    term = mr_llvm.BuildNSWMul(builder, term, constant_like(emitter, term, type, scale), "");
  return sum ? mr_llvm.BuildNSWAdd(builder, sum, term, "") : term;
}

static mr_index_value emit_affine(mr_emitter *emitter, const mr_node *node) {
  int64_t vector_bound = 0;
  for (int i = 0; i < node->operand_count; i++) {
    const mr_node *atom = node->operands[i];
    if (!mr_emit_index(emitter, atom).vector) continue;
    vector_bound += llabs(node->coefficients[i]) * mr_max(atom->greatest, -atom->least);
  }
  mr_element_type vector_type = index_type(0, vector_bound, 2);
  mr_index_value sum = {.offset = (int64_t)node->bits, .lanes = 1};
  for (int i = 0; i < node->operand_count; i++) {
    mr_index_value term = mr_emit_index(emitter, node->operands[i]);
    int64_t scale = node->coefficients[i];
    sum.offset += scale * term.offset;
    sum.stride += scale * term.stride;
    sum.base = add_scaled(emitter, sum.base, term.base, scale, MR_I64);
    sum.vector = add_scaled(emitter, sum.vector, term.vector, scale, vector_type);
    sum.lanes = (int)mr_max(sum.lanes, term.lanes);
  }
  return sum;
}

// The dividend is never negative.
static mr_index_value emit_division(mr_emitter *emitter, const mr_node *node) {
  mr_element_type type = MR_I64;
  LLVMValueRef dividend = materialize(emitter, node->operands[0], &type);
  LLVMValueRef divisor = constant_like(emitter, dividend, type, (int64_t)node->bits);
  LLVMOpcode opcode = node->kind == MR_NODE_QUOTIENT ? LLVMUDiv : LLVMURem;
  return as_index(mr_llvm.BuildBinOp(emitter->function->builder, opcode, dividend, divisor, ""));
}

// `value`, or `bound` where it is beyond that.
static LLVMValueRef limit(const mr_emitter *emitter, LLVMValueRef value, mr_element_type type,
                          LLVMIntPredicate beyond, int64_t bound) {
  LLVMBuilderRef builder = emitter->function->builder;
  LLVMValueRef constant = constant_like(emitter, value, type, bound);
  LLVMValueRef is_beyond = mr_llvm.BuildICmp(builder, beyond, value, constant, "");
  return mr_llvm.BuildSelect(builder, is_beyond, constant, value, "");
}

static mr_index_value emit_clamp(mr_emitter *emitter, const mr_node *node) {
  LLVMBuilderRef builder = emitter->function->builder;
  const mr_node *operand = node->operands[0];
  mr_element_type type = operand->type;
  LLVMValueRef value =
      type == MR_INDEX ? materialize(emitter, operand, &type) : mr_emit_value(emitter, operand);
  int lanes = mr_llvm_lanes(value);
  mr_element_type result_type = index_type(node->least, node->greatest, lanes);
  mr_element_type working_type = mr_traits(type)->bits == 64 ? MR_I64 : result_type;
  bool is_signed = mr_is_signed(type);
  value = mr_llvm.BuildIntCast2(
      builder, value, mr_llvm_type(emitter->function, working_type, lanes), is_signed, "");
  if (is_signed) value = limit(emitter, value, working_type, LLVMIntSLT, node->least);
  value = limit(emitter, value, working_type, is_signed ? LLVMIntSGT : LLVMIntUGT, node->greatest);
  if (!is_signed && node->least > 0)
    value = limit(emitter, value, working_type, LLVMIntSLT, node->least);
  LLVMTypeRef narrowed = mr_llvm_type(emitter->function, result_type, lanes);
  return as_index(mr_llvm.BuildIntCast2(builder, value, narrowed, true, ""));
}

// The x of `x < 0 ? x + n : x`, with which JAX wraps a negative index. Or NULL.
static const mr_node *unwrapped_index(const mr_node *value) {
  if (value->kind != MR_NODE_SELECT || !mr_is_signed(value->type)) return NULL;
  const mr_node *test = value->operands[0];
  bool is_sign_test = test->kind == MR_NODE_LESS && mr_node_is_constant(test->operands[1]) &&
                      !test->operands[1]->bits;
  return is_sign_test && test->operands[0] == value->operands[2] ? value->operands[2] : NULL;
}

// In straight-line code an index is often on the critical path, as in a walk through a table.
// A branch takes wrapping and clamping off that path, for the usual index that needs neither.
static mr_index_value emit_likely_in_range(mr_emitter *emitter, const mr_node *clamp) {
  const mr_node *unwrapped =
      emitter->loops->is_unrolled && clamp->least == 0 ? unwrapped_index(clamp->operands[0]) : NULL;
  LLVMValueRef value = unwrapped ? mr_emit_value(emitter, unwrapped) : NULL;
  if (!value || mr_llvm_lanes(value) > 1 || mr_llvm.IsConstant(value))
    return emit_clamp(emitter, clamp);
  mr_llvm_function *function = emitter->function;
  LLVMBuilderRef builder = function->builder;
  value = mr_llvm.BuildIntCast2(builder, value, mr_llvm_type(function, MR_I64, 1), true, "");
  LLVMValueRef is_outside =
      mr_llvm.BuildICmp(builder, LLVMIntUGT, value, mr_llvm_index(function, clamp->greatest), "");
  LLVMBasicBlockRef before = mr_llvm.GetInsertBlock(builder);
  LLVMBasicBlockRef after = mr_llvm_begin_rare(function, is_outside);
  int outer_scope = mr_emitter_open_scope(emitter);
  mr_index_value clamped = emit_clamp(emitter, clamp);
  LLVMValueRef slow = mr_index_materialize(function, &clamped, MR_I64);
  mr_emitter_close_scope(emitter, outer_scope);
  LLVMBasicBlockRef slow_end = mr_llvm.GetInsertBlock(builder);
  mr_llvm.BuildBr(builder, after);
  mr_llvm_continue_in(function, after);
  LLVMValueRef joined = mr_llvm_phi(function, value, before);
  mr_llvm.AddIncoming(joined, &slow, &slow_end, 1);
  return as_index(joined);
}

static mr_index_value emit_index(mr_emitter *emitter, const mr_node *node) {
  switch (node->kind) {
    case MR_NODE_CONSTANT:
      return (mr_index_value){.offset = node->least, .lanes = 1};
    case MR_NODE_VARIABLE:
      return emitter->bindings[node->bits].value;
    case MR_NODE_AFFINE:
      return emit_affine(emitter, node);
    case MR_NODE_CLAMP:
      return emit_likely_in_range(emitter, node);
    default:
      return emit_division(emitter, node);
  }
}

// The load's place in records of `stride` items, if all its indices have the same one; else -1.
static int record_phase(const mr_node *load, int64_t stride) {
  if (stride < 1 || load->greatest % stride) return -1;
  mr_terms terms = mr_index_terms(load->operands);
  for (int i = 0; i < terms.count; i++) {
    if (terms.coefficients[i] % stride) return -1;
  }
  return (int)(terms.constant - mr_floor_divide(terms.constant, stride) * stride);
}

enum { FEWEST_COLUMNS = 4, MOST_COLUMNS = 16 };

// The nest's loads of the items from that of `load` on, as long as there are no gaps.
static int find_neighbours(const mr_nest *nest, const mr_node *load, const mr_node **neighbours) {
  for (int i = 0; i < nest->nodes.count; i++) {
    const mr_node *other = nest->nodes.items[i];
    int64_t distance = 0;
    if (other->kind != MR_NODE_LOAD || other->bits != load->bits) continue;
    if (!mr_index_distance(load->operands[0], other->operands[0], &distance)) continue;
    if (distance >= 0 && distance < MOST_COLUMNS) neighbours[distance] = other;
  }
  int count = 0;
  while (count < MOST_COLUMNS && neighbours[count]) count++;
  return count;
}

// Scattered loads of neighbouring items become vector loads and a transposition. NULL if there
// are too few of them.
static LLVMValueRef load_with_neighbours(mr_emitter *emitter, const mr_node *load,
                                         const mr_index_value *index) {
  const mr_node *neighbours[MOST_COLUMNS] = {0};
  int found = find_neighbours(emitter->nest, load, neighbours);
  int count = MOST_COLUMNS;
  while (count > found || index->lanes % count) count /= 2;
  if (count < FEWEST_COLUMNS) return NULL;
  LLVMValueRef columns[MOST_COLUMNS];
  mr_view_load_columns(emitter->function, &emitter->views[load->bits], index, count, columns);
  for (int i = 1; i < count; i++)
    mr_emitter_remember(emitter, neighbours[i], (mr_emitted){.value = columns[i]});
  return columns[0];
}

static LLVMValueRef emit_load(mr_emitter *emitter, const mr_node *load) {
  mr_index_value index = mr_emit_index(emitter, load->operands[0]);
  bool is_scattered = index.vector || llabs(index.stride) > MR_LARGEST_SHUFFLED_STRIDE;
  LLVMValueRef column = is_scattered && !emitter->loops->is_unrolled
                            ? load_with_neighbours(emitter, load, &index)
                            : NULL;
  if (column) return column;
  int phase = index.vector ? -1 : record_phase(load, index.stride);
  return mr_view_load(emitter->function, &emitter->views[load->bits], &index, phase);
}

static LLVMValueRef emit_from_index(mr_emitter *emitter, const mr_node *node) {
  mr_node operand = *node->operands[0];
  LLVMValueRef value = materialize(emitter, node->operands[0], &operand.type);
  if (node->kind == MR_NODE_NONNEGATIVE) {
    LLVMValueRef zero = constant_like(emitter, value, operand.type, 0);
    return mr_llvm.BuildICmp(emitter->function->builder, LLVMIntSGE, value, zero, "");
  }
  mr_node conversion = *node;
  conversion.operands = (mr_node *[]){&operand};
  return mr_emit_arithmetic(emitter->function, &conversion, &value);
}

// 1 or 0 for a condition that is the same constant in all lanes, and otherwise -1.
static int known_outcome(LLVMValueRef condition) {
  if (!mr_llvm.IsConstant(condition)) return -1;
  if (mr_llvm.IsNull(condition)) return 0;
  return condition == mr_llvm.ConstAllOnes(mr_llvm.TypeOf(condition)) ? 1 : -1;
}

static LLVMValueRef emit_fallback(mr_emitter *emitter, const mr_node *node, LLVMValueRef is_rare) {
  mr_llvm_function *function = emitter->function;
  LLVMBuilderRef builder = function->builder;
  LLVMValueRef usual = mr_emit_value(emitter, node->operands[2]);
  LLVMValueRef is_any_rare = is_rare;
  if (mr_llvm_lanes(is_rare) > 1)
    is_any_rare = mr_llvm_intrinsic(function, "llvm.vector.reduce.or", 1, &is_rare);
  LLVMBasicBlockRef before = mr_llvm.GetInsertBlock(builder);
  LLVMBasicBlockRef slow_block = mr_llvm_new_block(function);
  LLVMBasicBlockRef after = mr_llvm_new_block(function);

  // The slow side goes first, since it may be the only one to vary and so decide the width.
  mr_llvm_continue_in(function, slow_block);
  int outer_scope = mr_emitter_open_scope(emitter);
  mr_node select = *node;
  select.kind = MR_NODE_SELECT;
  LLVMValueRef operands[] = {is_rare, mr_emit_value(emitter, node->operands[1]), usual};
  LLVMValueRef mixed = mr_emit_arithmetic(function, &select, operands);
  mr_emitter_close_scope(emitter, outer_scope);
  mr_llvm.BuildBr(builder, after);
  LLVMBasicBlockRef slow_end = mr_llvm.GetInsertBlock(builder);

  mr_llvm.PositionBuilderAtEnd(builder, before);
  usual = mr_llvm_splat(function, usual, mr_llvm_lanes(mixed));
  mr_llvm_branch_rarely(function, is_any_rare, slow_block, after);
  mr_llvm_continue_in(function, after);
  LLVMValueRef joined = mr_llvm_phi(function, usual, before);
  mr_llvm.AddIncoming(joined, &mixed, &slow_end, 1);
  return joined;
}

static LLVMValueRef emit_value(mr_emitter *emitter, const mr_node *node) {
  switch (node->kind) {
    case MR_NODE_CONSTANT:
      return mr_llvm_constant(emitter->function, node->type, node->bits);
    case MR_NODE_PARAMETER:
      return emitter->parameters[node->bits];
    case MR_NODE_LOAD:
      return emit_load(emitter, node);
    case MR_NODE_RESULT:
      return emit(emitter, node->operands[0])->results[node->bits];
    default:
      break;
  }
  if (node->operands[0]->type == MR_INDEX) return emit_from_index(emitter, node);
  LLVMValueRef operands[3] = {mr_emit_value(emitter, node->operands[0])};
  if (node->kind == MR_NODE_SELECT || node->kind == MR_NODE_FALLBACK) {
    int outcome = known_outcome(operands[0]);
    if (outcome >= 0) return mr_emit_value(emitter, node->operands[outcome ? 1 : 2]);
    if (node->kind == MR_NODE_FALLBACK) return emit_fallback(emitter, node, operands[0]);
  }
  for (int i = 1; i < node->operand_count; i++)
    operands[i] = mr_emit_value(emitter, node->operands[i]);
  LLVMValueRef split = mr_emit_by_register(emitter, node, operands);
  return split ? split : mr_emit_arithmetic(emitter->function, node, operands);
}

static const mr_emitted *emit(mr_emitter *emitter, const mr_node *node) {
  const mr_emitted *known = mr_emitter_recall(emitter, node);
  if (known) return known;
  if (node->kind == MR_NODE_REDUCE) {
    emitter->emit_reduce(emitter, node);
    return mr_emitter_recall(emitter, node);
  }
  mr_emitted emitted = {0};
  if (node->type == MR_INDEX) {
    emitted.index = emit_index(emitter, node);
  } else {
    emitted.value = emit_value(emitter, node);
  }
  return mr_emitter_remember(emitter, node, emitted);
}

static void find_invariants(mr_emitter *emitter, mr_node *node, uint64_t bound,
                            mr_node_list *found) {
  if (emitter->marks[node->id] == emitter->last_mark || mr_node_is_constant(node)) return;
  emitter->marks[node->id] = emitter->last_mark;
  if (!(node->variables & ~bound)) {
    MR_PUSH(emitter->arena, found, node);
    return;
  }
  for (int i = 0; node->kind == MR_NODE_REDUCE && i < mr_node_reduction(node).variable_count; i++) {
    bound &= ~node->operands[i]->variables;
  }
  for (int i = 0; i < node->operand_count; i++) {
    if (node->kind != MR_NODE_FALLBACK || i != 1)
      find_invariants(emitter, node->operands[i], bound, found);
  }
}

void mr_emit_invariants(mr_emitter *emitter, int count, mr_node *const *nodes) {
  mr_node_list found = {0};
  emitter->last_mark++;
  for (int i = 0; i < count; i++) find_invariants(emitter, nodes[i], emitter->bound, &found);
  for (int i = 0; i < found.count; i++) emit(emitter, found.items[i]);
}
