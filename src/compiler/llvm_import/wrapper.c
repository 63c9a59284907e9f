#include "compiler/llvm_import/wrapper.h"

#include "base/element_type.h"
#include "kernels/kernel.h"
#include "runtime/types.h"

typedef struct wrapper {
  mr_arena *arena;
  LLVMModuleRef module;
  LLVMContextRef context;
  LLVMBuilderRef builder;
  LLVMTypeRef pointer;
  LLVMValueRef parameters[2];  // The context and the call.
  const mr_call_site *site;
} wrapper;

static LLVMValueRef call(const wrapper *w, LLVMValueRef function, LLVMValueRef *arguments) {
  LLVMValueRef made = mr_llvm.BuildCall2(w->builder, mr_llvm.GlobalGetValueType(function), function,
                                         arguments, mr_llvm.CountParams(function), "");
  mr_llvm.SetInstructionCallConv(made, mr_llvm.GetFunctionCallConv(function));
  return made;
}

// A function that returns a status.
static LLVMValueRef declare(const wrapper *w, const char *name, unsigned count,
                            LLVMTypeRef *parameters) {
  LLVMValueRef known = mr_llvm.GetNamedFunction(w->module, name);
  if (known) return known;
  return mr_llvm.AddFunction(w->module, name,
                             mr_llvm.FunctionType(w->pointer, parameters, count, false));
}

static LLVMValueRef load_pointer(const wrapper *w, LLVMValueRef list, size_t index) {
  LLVMValueRef offset = mr_llvm.ConstInt(mr_llvm.IntTypeInContext(w->context, 64), index, false);
  LLVMValueRef place = mr_llvm.BuildGEP2(w->builder, w->pointer, list, &offset, 1, "");
  return mr_llvm.BuildLoad2(w->builder, w->pointer, place, "");
}

static int count_buffers(const mr_call_site *site, int value_count) {
  int count = 0;
  for (int i = 0; i < value_count; i++) count += site->values[i].type.element != MR_TOKEN;
  return count;
}

static LLVMValueRef address_of(const wrapper *w, int value) {
  if (w->site->values[value].alias >= 0) value = w->site->values[value].alias;
  LLVMValueRef buffers =
      load_pointer(w, w->parameters[1], offsetof(mr_kernel_call, buffers) / sizeof(void *));
  return load_pointer(w, buffers, (size_t)count_buffers(w->site, value));
}

static bool holds_scalar(const wrapper *w, LLVMTypeRef type, mr_array_type scalar) {
  if (scalar.rank) return false;
  if (scalar.element == MR_F32) return type == mr_llvm.FloatTypeInContext(w->context);
  if (scalar.element == MR_F64) return type == mr_llvm.DoubleTypeInContext(w->context);
  return (mr_is_integer(scalar.element) || scalar.element == MR_BOOL) &&
         type == mr_llvm.IntTypeInContext(w->context, (unsigned)mr_traits(scalar.element)->bits);
}

static mr_status pass_value(const wrapper *w, int value, LLVMValueRef *parameter) {
  LLVMTypeRef type = mr_llvm.TypeOf(*parameter);
  *parameter = address_of(w, value);
  if (type == w->pointer) return MR_OK;
  mr_array_type expected = w->site->values[value].type;
  bool is_argument = value < w->site->argument_count;
  if (!is_argument || !holds_scalar(w, type, expected)) {
    return mr_status_create(MR_INVALID_ARGUMENT, "the function's parameter does not fit the %s %s",
                            is_argument ? "operand" : "result", MR_TYPE_TEXT(expected));
  }
  *parameter = mr_llvm.BuildLoad2(w->builder, type, *parameter, "");
  return MR_OK;
}

// `value` is the result that no parameter took, or the count of values if there is none.
static mr_status finish(const wrapper *w, LLVMValueRef returned, int value) {
  LLVMTypeRef type = mr_llvm.TypeOf(returned);
  LLVMValueRef status = mr_llvm.ConstNull(w->pointer);
  if (value < w->site->value_count) {
    mr_array_type expected = w->site->values[value].type;
    if (!holds_scalar(w, type, expected)) {
      return mr_status_create(MR_INVALID_ARGUMENT,
                              "the function neither takes nor returns the result %s",
                              MR_TYPE_TEXT(expected));
    }
    mr_llvm.BuildStore(w->builder, returned, address_of(w, value));
  } else if (type == mr_llvm.IntTypeInContext(w->context, 32)) {
    status = call(w, declare(w, "mr_user_failure", 1, &type), &returned);
  } else if (type != mr_llvm.VoidTypeInContext(w->context)) {
    return mr_status_create(MR_INVALID_ARGUMENT, "the function must return void or int");
  }
  mr_llvm.BuildRet(w->builder, status);
  return MR_OK;
}

static int skip_tokens(const mr_call_site *site, int value) {
  while (value < site->value_count && site->values[value].type.element == MR_TOKEN) value++;
  return value;
}

static mr_status call_directly(const wrapper *w, LLVMValueRef function) {
  const mr_call_site *site = w->site;
  int count = (int)mr_llvm.CountParams(function);
  int operand_count = count_buffers(site, site->argument_count);
  int buffer_count = count_buffers(site, site->value_count);
  if (count > buffer_count || count < mr_max(operand_count, buffer_count - 1)) {
    return mr_status_create(MR_INVALID_ARGUMENT,
                            "the function has %d parameters, for %d operands and %d results", count,
                            operand_count, buffer_count - operand_count);
  }
  LLVMValueRef *arguments = MR_NEW_ARRAY(w->arena, LLVMValueRef, count);
  mr_llvm.GetParams(function, arguments);
  int value = skip_tokens(site, 0);
  for (int i = 0; i < count; i++, value = skip_tokens(site, value + 1)) {
    MR_TRY_IN(pass_value(w, value, &arguments[i]), "parameter %d", i);
  }
  return finish(w, call(w, function, arguments), value);
}

static mr_status call_plainly(const wrapper *w, LLVMValueRef function) {
  LLVMTypeRef pointers[] = {w->pointer, w->pointer, w->pointer};
  if (mr_llvm.GlobalGetValueType(function) !=
      mr_llvm.FunctionType(w->pointer, pointers, 2, false)) {
    return mr_status_create(MR_INVALID_ARGUMENT, "the function is not an mr_call_function");
  }
  LLVMValueRef arguments[] = {w->parameters[0], w->parameters[1], function};
  mr_llvm.BuildRet(w->builder, call(w, declare(w, "mr_user_call_with", 3, pointers), arguments));
  return MR_OK;
}

mr_status mr_add_wrapper(mr_arena *arena, LLVMModuleRef module, const char *name,
                         LLVMValueRef function, bool is_plain, const mr_call_site *site) {
  wrapper w = {arena, module, mr_llvm.GetModuleContext(module), .site = site};
  w.pointer = mr_llvm.PointerTypeInContext(w.context, 0);
  w.builder = mr_llvm.CreateBuilderInContext(w.context);
  mr_arena_defer(arena, (mr_release_function)mr_llvm.DisposeBuilder, w.builder);
  LLVMTypeRef type =
      mr_llvm.FunctionType(w.pointer, (LLVMTypeRef[]){w.pointer, w.pointer}, 2, false);
  LLVMValueRef kernel = mr_llvm.AddFunction(module, name, type);
  mr_llvm.GetParams(kernel, w.parameters);
  mr_llvm.PositionBuilderAtEnd(w.builder, mr_llvm.AppendBasicBlockInContext(w.context, kernel, ""));
  return is_plain ? call_plainly(&w, function) : call_directly(&w, function);
}
