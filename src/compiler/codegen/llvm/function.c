#include "compiler/codegen/llvm/function.h"

#include <string.h>

enum { WIDEST_SHUFFLE = 4096, MOST_PARAMETERS = 8 };

LLVMTypeRef mr_llvm_type(const mr_llvm_function *function, mr_element_type type, int lanes) {
  LLVMTypeRef item = NULL;
  if (type == MR_F32) {
    item = mr_llvm.FloatTypeInContext(function->context);
  } else if (type == MR_F64) {
    item = mr_llvm.DoubleTypeInContext(function->context);
  } else if (type == MR_F16) {
    item = mr_llvm.HalfTypeInContext(function->context);
  } else {
    int bits = mr_traits(type)->bits;
    item = mr_llvm.IntTypeInContext(function->context, bits ? (unsigned)bits : 64);
  }
  return lanes == 1 ? item : mr_llvm.VectorType(item, (unsigned)lanes);
}

LLVMTypeRef mr_llvm_pointer_type(const mr_llvm_function *function) {
  return mr_llvm.PointerTypeInContext(function->context, 0);
}

LLVMValueRef mr_llvm_constant(const mr_llvm_function *function, mr_element_type type,
                              uint64_t bits) {
  if (!mr_is_float(type)) {
    int unused_bits = (64 - mr_traits(type)->bits) % 64;
    return mr_llvm.ConstInt(mr_llvm_type(function, type, 1), bits & UINT64_MAX >> unused_bits,
                            false);
  }
  LLVMValueRef integer = mr_llvm_constant(function, type == MR_F32 ? MR_U32 : MR_U64, bits);
  return mr_llvm.ConstBitCast(integer, mr_llvm_type(function, type, 1));
}

LLVMValueRef mr_llvm_index(const mr_llvm_function *function, int64_t value) {
  return mr_llvm_constant(function, MR_I64, (uint64_t)value);
}

static LLVMTypeRef type_of_letter(const mr_llvm_function *function, char letter) {
  switch (letter) {
    case 'v':
      return mr_llvm.VoidTypeInContext(function->context);
    case 'p':
      return mr_llvm_pointer_type(function);
    case 'i':
      return mr_llvm_type(function, MR_I32, 1);
    case 'd':
      return mr_llvm_type(function, MR_F64, 1);
    default:
      return mr_llvm_type(function, MR_I64, 1);
  }
}

static void add_attribute(const mr_llvm_function *function, LLVMValueRef declared,
                          const char *name) {
  unsigned kind = mr_llvm.GetEnumAttributeKindForName(name, strlen(name));
  mr_llvm.AddAttributeAtIndex(declared, LLVMAttributeFunctionIndex,
                              mr_llvm.CreateEnumAttribute(function->context, kind, 0));
}

LLVMValueRef mr_llvm_declare(const mr_llvm_function *function, const char *name,
                             const char *signature) {
  LLVMValueRef declared = mr_llvm.GetNamedFunction(function->module, name);
  if (declared) return declared;
  LLVMTypeRef types[MOST_PARAMETERS + 1];
  unsigned count = 0;
  for (; signature[count]; count++) types[count] = type_of_letter(function, signature[count]);
  LLVMTypeRef type = mr_llvm.FunctionType(types[0], types + 1, count - 1, false);
  declared = mr_llvm.AddFunction(function->module, name, type);
  // The loader puts everything in one mapping, so every reference can be relative.
  mr_llvm.SetVisibility(declared, LLVMHiddenVisibility);
  add_attribute(function, declared, "nounwind");
  return declared;
}

LLVMValueRef mr_llvm_call(const mr_llvm_function *function, LLVMValueRef callee,
                          const LLVMValueRef *arguments) {
  return mr_llvm.BuildCall2(function->builder, mr_llvm.GlobalGetValueType(callee), callee,
                            (LLVMValueRef *)arguments, mr_llvm.CountParams(callee), "");
}

void mr_llvm_define(mr_llvm_function *function, LLVMValueRef declared) {
  function->value = declared;
  mr_llvm.PositionBuilderAtEnd(function->builder, mr_llvm_new_block(function));
}

LLVMValueRef mr_llvm_intrinsic(const mr_llvm_function *function, const char *name, int count,
                               const LLVMValueRef *arguments) {
  LLVMTypeRef overload = mr_llvm.TypeOf(arguments[0]);
  unsigned id = mr_llvm.LookupIntrinsicID(name, strlen(name));
  LLVMValueRef callee = mr_llvm.GetIntrinsicDeclaration(function->module, id, &overload, 1);
  return mr_llvm.BuildCall2(function->builder, mr_llvm.GlobalGetValueType(callee), callee,
                            (LLVMValueRef *)arguments, (unsigned)count, "");
}

LLVMBasicBlockRef mr_llvm_new_block(const mr_llvm_function *function) {
  return mr_llvm.AppendBasicBlockInContext(function->context, function->value, "");
}

void mr_llvm_continue_in(const mr_llvm_function *function, LLVMBasicBlockRef block) {
  mr_llvm.MoveBasicBlockAfter(block, mr_llvm.GetInsertBlock(function->builder));
  mr_llvm.PositionBuilderAtEnd(function->builder, block);
}

void mr_llvm_branch_rarely(const mr_llvm_function *function, LLVMValueRef condition,
                           LLVMBasicBlockRef unlikely, LLVMBasicBlockRef likely) {
  static const char label[] = "branch_weights";
  LLVMMetadataRef items[] = {
      mr_llvm.MDStringInContext2(function->context, label, sizeof label - 1),
      mr_llvm.ValueAsMetadata(mr_llvm_constant(function, MR_I32, 1)),
      mr_llvm.ValueAsMetadata(mr_llvm_constant(function, MR_I32, 10000)),
  };
  LLVMMetadataRef weights = mr_llvm.MDNodeInContext2(function->context, items, MR_COUNT_OF(items));
  mr_llvm.SetMetadata(mr_llvm.BuildCondBr(function->builder, condition, unlikely, likely),
                      mr_llvm.GetMDKindIDInContext(function->context, "prof", 4),
                      mr_llvm.MetadataAsValue(function->context, weights));
}

LLVMBasicBlockRef mr_llvm_begin_rare(const mr_llvm_function *function, LLVMValueRef condition) {
  LLVMBasicBlockRef rare = mr_llvm_new_block(function);
  LLVMBasicBlockRef usual = mr_llvm_new_block(function);
  mr_llvm_branch_rarely(function, condition, rare, usual);
  mr_llvm_continue_in(function, rare);
  return usual;
}

LLVMValueRef mr_llvm_phi(const mr_llvm_function *function, LLVMValueRef first,
                         LLVMBasicBlockRef from) {
  LLVMValueRef phi = mr_llvm.BuildPhi(function->builder, mr_llvm.TypeOf(first), "");
  mr_llvm.AddIncoming(phi, &first, &from, 1);
  return phi;
}

void mr_llvm_add_incoming(const mr_llvm_function *function, LLVMValueRef phi, LLVMValueRef value) {
  LLVMBasicBlockRef from = mr_llvm.GetInsertBlock(function->builder);
  mr_llvm.AddIncoming(phi, &value, &from, 1);
}

LLVMValueRef mr_llvm_offset(const mr_llvm_function *function, LLVMValueRef pointer,
                            mr_element_type type, LLVMValueRef index) {
  if (mr_llvm.IsNull(index)) return pointer;
  return mr_llvm.BuildGEP2(function->builder, mr_llvm_type(function, type, 1), pointer, &index, 1,
                           "");
}

LLVMValueRef mr_llvm_byte_offset(const mr_llvm_function *function, LLVMValueRef pointer,
                                 int64_t bytes) {
  return mr_llvm_offset(function, pointer, MR_U8, mr_llvm_index(function, bytes));
}

LLVMValueRef mr_llvm_load(const mr_llvm_function *function, mr_element_type type, int lanes,
                          LLVMValueRef pointer) {
  LLVMValueRef value =
      mr_llvm.BuildLoad2(function->builder, mr_llvm_type(function, type, lanes), pointer, "");
  mr_llvm.SetAlignment(value, (unsigned)mr_traits(type)->size);
  return value;
}

void mr_llvm_store(const mr_llvm_function *function, mr_element_type type, LLVMValueRef value,
                   LLVMValueRef pointer) {
  LLVMValueRef store = mr_llvm.BuildStore(function->builder, value, pointer);
  mr_llvm.SetAlignment(store, (unsigned)mr_traits(type)->size);
}

int mr_llvm_lanes(LLVMValueRef value) {
  LLVMTypeRef type = mr_llvm.TypeOf(value);
  return mr_llvm.GetTypeKind(type) == LLVMVectorTypeKind ? (int)mr_llvm.GetVectorSize(type) : 1;
}

static LLVMValueRef undefined_vector(LLVMValueRef item, int lanes) {
  return mr_llvm.GetUndef(mr_llvm.VectorType(mr_llvm.TypeOf(item), (unsigned)lanes));
}

LLVMValueRef mr_llvm_splat(const mr_llvm_function *function, LLVMValueRef value, int lanes) {
  if (lanes == 1 || mr_llvm_lanes(value) > 1) return value;
  LLVMValueRef empty = undefined_vector(value, lanes);
  LLVMValueRef zeros = mr_llvm.ConstNull(mr_llvm_type(function, MR_I32, lanes));
  LLVMValueRef first = mr_llvm_insert(function, empty, value, 0);
  return mr_llvm.BuildShuffleVector(function->builder, first, empty, zeros, "");
}

LLVMValueRef mr_llvm_extract(const mr_llvm_function *function, LLVMValueRef value, int lane) {
  if (mr_llvm_lanes(value) == 1) return value;
  return mr_llvm.BuildExtractElement(function->builder, value, mr_llvm_index(function, lane), "");
}

LLVMValueRef mr_llvm_insert(const mr_llvm_function *function, LLVMValueRef vector,
                            LLVMValueRef item, int lane) {
  return mr_llvm.BuildInsertElement(function->builder, vector, item, mr_llvm_index(function, lane),
                                    "");
}

LLVMValueRef mr_llvm_shuffle(const mr_llvm_function *function, LLVMValueRef first,
                             LLVMValueRef second, int count, const int *mask) {
  int lanes = mr_llvm_lanes(first);
  if (count == 1)
    return mr_llvm_extract(function, mask[0] < lanes ? first : second, mask[0] % lanes);
  bool is_identity = count == lanes;
  LLVMValueRef items[WIDEST_SHUFFLE];
  for (int i = 0; i < count; i++) {
    is_identity &= mask[i] == i || mask[i] < 0;
    items[i] = mask[i] < 0 ? mr_llvm.GetUndef(mr_llvm_type(function, MR_I32, 1))
                           : mr_llvm_constant(function, MR_I32, (uint64_t)mask[i]);
  }
  if (is_identity) return first;
  if (!second) second = mr_llvm.GetUndef(mr_llvm.TypeOf(first));
  return mr_llvm.BuildShuffleVector(function->builder, first, second,
                                    mr_llvm.ConstVector(items, (unsigned)count), "");
}

LLVMValueRef mr_llvm_slice(const mr_llvm_function *function, LLVMValueRef vector, int begin,
                           int step, int count) {
  int lanes = mr_llvm_lanes(vector);
  if (lanes == 1) return mr_llvm_splat(function, vector, count);
  int mask[WIDEST_SHUFFLE];
  for (int i = 0; i < count; i++) mask[i] = begin + i * step < lanes ? begin + i * step : -1;
  return mr_llvm_shuffle(function, vector, NULL, count, mask);
}

LLVMValueRef mr_llvm_concatenate(const mr_llvm_function *function, int count,
                                 const LLVMValueRef *values) {
  if (count == 1) return values[0];
  int lanes = mr_llvm_lanes(values[0]);
  if (lanes == 1) {
    LLVMValueRef vector = undefined_vector(values[0], count);
    for (int i = 0; i < count; i++) vector = mr_llvm_insert(function, vector, values[i], i);
    return vector;
  }
  int half = (count + 1) / 2;
  LLVMValueRef first = mr_llvm_concatenate(function, half, values);
  LLVMValueRef second = mr_llvm_concatenate(function, count - half, values + half);
  second = mr_llvm_slice(function, second, 0, 1, half * lanes);
  int mask[WIDEST_SHUFFLE];
  for (int i = 0; i < count * lanes; i++) mask[i] = i;
  return mr_llvm_shuffle(function, first, second, count * lanes, mask);
}
