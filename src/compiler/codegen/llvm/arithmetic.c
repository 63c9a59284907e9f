#include "compiler/codegen/llvm/arithmetic.h"

#include "compiler/codegen/llvm/emitter.h"

typedef enum number_class { FLOAT, SIGNED, UNSIGNED, CLASS_COUNT } number_class;

static const LLVMOpcode binary_opcodes[MR_NODE_KIND_COUNT][CLASS_COUNT] = {
    [MR_NODE_ADD] = {LLVMFAdd, LLVMAdd, LLVMAdd},
    [MR_NODE_SUBTRACT] = {LLVMFSub, LLVMSub, LLVMSub},
    [MR_NODE_MULTIPLY] = {LLVMFMul, LLVMMul, LLVMMul},
    [MR_NODE_DIVIDE] = {LLVMFDiv, LLVMSDiv, LLVMUDiv},
    [MR_NODE_REMAINDER] = {LLVMFRem, LLVMSRem, LLVMURem},
    [MR_NODE_AND] = {0, LLVMAnd, LLVMAnd},
    [MR_NODE_OR] = {0, LLVMOr, LLVMOr},
    [MR_NODE_XOR] = {0, LLVMXor, LLVMXor},
    [MR_NODE_SHIFT_LEFT] = {0, LLVMShl, LLVMShl},
    [MR_NODE_SHIFT_RIGHT] = {0, LLVMAShr, LLVMLShr},
};

static const int predicates[MR_NODE_KIND_COUNT][CLASS_COUNT] = {
    [MR_NODE_EQUAL] = {LLVMRealOEQ, LLVMIntEQ, LLVMIntEQ},
    [MR_NODE_NOT_EQUAL] = {LLVMRealUNE, LLVMIntNE, LLVMIntNE},
    [MR_NODE_LESS] = {LLVMRealOLT, LLVMIntSLT, LLVMIntULT},
    [MR_NODE_LESS_EQUAL] = {LLVMRealOLE, LLVMIntSLE, LLVMIntULE},
    [MR_NODE_MINIMUM] = {LLVMRealOLT, LLVMIntSLT, LLVMIntULT},
    [MR_NODE_MAXIMUM] = {LLVMRealOGT, LLVMIntSGT, LLVMIntUGT},
};

static const char *const intrinsics[MR_NODE_KIND_COUNT] = {
    [MR_NODE_COPY_SIGN] = "llvm.copysign",
    [MR_NODE_ABS] = "llvm.fabs",
    [MR_NODE_SQRT] = "llvm.sqrt",
    [MR_NODE_FLOOR] = "llvm.floor",
    [MR_NODE_CEIL] = "llvm.ceil",
    [MR_NODE_TRUNCATE] = "llvm.trunc",
    [MR_NODE_ROUND_EVEN] = "llvm.rint",
    [MR_NODE_FMA] = "llvm.fma",
    [MR_NODE_MULTIPLY_ADD] = "llvm.fmuladd",
    [MR_NODE_COUNT_ONES] = "llvm.ctpop",
};

static number_class class_of(mr_element_type type) {
  if (mr_is_float(type)) return FLOAT;
  return mr_is_signed(type) || type == MR_INDEX ? SIGNED : UNSIGNED;
}

static LLVMValueRef compare(LLVMBuilderRef builder, mr_node_kind kind, number_class class,
                            LLVMValueRef left, LLVMValueRef right) {
  int predicate = predicates[kind][class];
  if (class == FLOAT)
    return mr_llvm.BuildFCmp(builder, (LLVMRealPredicate)predicate, left, right, "");
  return mr_llvm.BuildICmp(builder, (LLVMIntPredicate)predicate, left, right, "");
}

static LLVMValueRef convert(const mr_llvm_function *function, LLVMValueRef value,
                            mr_element_type from, mr_element_type to) {
  LLVMBuilderRef builder = function->builder;
  LLVMTypeRef type = mr_llvm_type(function, to, mr_llvm_lanes(value));
  number_class source = class_of(from);
  number_class destination = class_of(to);
  if (to == MR_BOOL) {
    return compare(builder, MR_NODE_NOT_EQUAL, source, value,
                   mr_llvm.ConstNull(mr_llvm.TypeOf(value)));
  }
  if (source == FLOAT && destination == FLOAT) return mr_llvm.BuildFPCast(builder, value, type, "");
  if (destination == FLOAT) {
    return mr_llvm.BuildCast(builder, source == SIGNED ? LLVMSIToFP : LLVMUIToFP, value, type, "");
  }
  if (source != FLOAT) return mr_llvm.BuildIntCast2(builder, value, type, source == SIGNED, "");
  // Out of range, LLVM's conversion is poison, which must not spread to indices.
  LLVMOpcode opcode = destination == SIGNED ? LLVMFPToSI : LLVMFPToUI;
  return mr_llvm.BuildFreeze(builder, mr_llvm.BuildCast(builder, opcode, value, type, ""), "");
}

static LLVMValueRef bitcast(const mr_llvm_function *function, LLVMValueRef value,
                            mr_element_type to) {
  LLVMTypeRef type = mr_llvm_type(function, to, mr_llvm_lanes(value));
  return mr_llvm.BuildBitCast(function->builder, value, type, "");
}

static LLVMValueRef multiply_high(const mr_llvm_function *function, mr_element_type type,
                                  const LLVMValueRef *operands, int lanes) {
  LLVMBuilderRef builder = function->builder;
  unsigned bits = (unsigned)mr_traits(type)->bits;
  LLVMTypeRef wide_item = mr_llvm.IntTypeInContext(function->context, 2 * bits);
  LLVMTypeRef wide = lanes == 1 ? wide_item : mr_llvm.VectorType(wide_item, (unsigned)lanes);
  LLVMValueRef left = mr_llvm.BuildIntCast2(builder, operands[0], wide, mr_is_signed(type), "");
  LLVMValueRef right = mr_llvm.BuildIntCast2(builder, operands[1], wide, mr_is_signed(type), "");
  LLVMValueRef shift = mr_llvm_splat(function, mr_llvm.ConstInt(wide_item, bits, false), lanes);
  LLVMValueRef product = mr_llvm.BuildMul(builder, left, right, "");
  LLVMValueRef high = mr_llvm.BuildBinOp(builder, LLVMLShr, product, shift, "");
  return mr_llvm.BuildIntCast2(builder, high, mr_llvm_type(function, type, lanes), false, "");
}

static LLVMValueRef call_for_each_lane(const mr_llvm_function *function, const mr_node *node,
                                       const LLVMValueRef *operands, int lanes) {
  LLVMValueRef callee =
      mr_llvm_declare(function, node->name, node->operand_count == 1 ? "dd" : "ddd");
  LLVMValueRef results[MR_MOST_LANES];
  for (int lane = 0; lane < lanes; lane++) {
    LLVMValueRef arguments[2];
    for (int i = 0; i < node->operand_count; i++)
      arguments[i] = mr_llvm_extract(function, operands[i], lane);
    results[lane] = mr_llvm_call(function, callee, arguments);
  }
  return mr_llvm_concatenate(function, lanes, results);
}

static LLVMValueRef emit_special(const mr_llvm_function *function, const mr_node *node,
                                 const LLVMValueRef *values, int lanes) {
  LLVMBuilderRef builder = function->builder;
  switch (node->kind) {
    case MR_NODE_NEGATE:
      return mr_llvm.BuildFNeg(builder, values[0], "");
    case MR_NODE_SELECT:
      return mr_llvm.BuildSelect(builder, values[0], values[1], values[2], "");
    case MR_NODE_CONVERT:
      return convert(function, values[0], node->operands[0]->type, node->type);
    case MR_NODE_BITCAST:
      return bitcast(function, values[0], node->type);
    case MR_NODE_HALF_TO_FLOAT: {
      // The fence keeps LLVM from narrowing later operations to f16, which it does lane by lane.
      LLVMValueRef wide = convert(function, bitcast(function, values[0], MR_F16), MR_F16, MR_F32);
      return mr_llvm_intrinsic(function, "llvm.arithmetic.fence", 1, &wide);
    }
    case MR_NODE_FLOAT_TO_HALF:
      return bitcast(function, convert(function, values[0], MR_F32, MR_F16), MR_U16);
    case MR_NODE_MULTIPLY_HIGH:
      return multiply_high(function, node->type, values, lanes);
    case MR_NODE_LEADING_ZEROS: {
      LLVMValueRef zero_is_poison = mr_llvm_constant(function, MR_BOOL, false);
      return mr_llvm_intrinsic(function, "llvm.ctlz", 2,
                               (LLVMValueRef[]){values[0], zero_is_poison});
    }
    default:
      return call_for_each_lane(function, node, values, lanes);
  }
}

LLVMValueRef mr_emit_arithmetic(const mr_llvm_function *function, const mr_node *node,
                                const LLVMValueRef *operands) {
  LLVMBuilderRef builder = function->builder;
  int lanes = 1;
  for (int i = 0; i < node->operand_count; i++)
    lanes = (int)mr_max(lanes, mr_llvm_lanes(operands[i]));
  LLVMValueRef values[3] = {0};
  for (int i = 0; i < node->operand_count; i++)
    values[i] = mr_llvm_splat(function, operands[i], lanes);

  mr_node_kind kind = node->kind;
  number_class class = class_of(node->operands[0]->type);
  if (binary_opcodes[kind][class]) {
    return mr_llvm.BuildBinOp(builder, binary_opcodes[kind][class], values[0], values[1], "");
  }
  if (intrinsics[kind])
    return mr_llvm_intrinsic(function, intrinsics[kind], node->operand_count, values);
  if (!predicates[kind][class]) return emit_special(function, node, values, lanes);
  LLVMValueRef holds = compare(builder, kind, class, values[0], values[1]);
  if (kind != MR_NODE_MINIMUM && kind != MR_NODE_MAXIMUM) return holds;
  return mr_llvm.BuildSelect(builder, holds, values[0], values[1], "");
}
