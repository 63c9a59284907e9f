#include "compiler/llvm_import/adapt.h"

#include <string.h>

#define WHOLE LLVMAttributeFunctionIndex

static void set_text(LLVMValueRef function, LLVMContextRef context, const char *key,
                     const char *text) {
  mr_llvm.AddAttributeAtIndex(function, WHOLE,
                              mr_llvm.CreateStringAttribute(context, key, (unsigned)strlen(key),
                                                            text, (unsigned)strlen(text)));
}

// Features that the function asks for stay, since its intrinsics may need them.
static void retarget(mr_arena *arena, LLVMValueRef function, LLVMContextRef context,
                     const mr_target *target) {
  static const char key[] = "target-features";
  LLVMAttributeRef own = mr_llvm.GetStringAttributeAtIndex(function, WHOLE, key, sizeof key - 1);
  unsigned length = 0;
  const char *features = own ? mr_llvm.GetStringAttributeValue(own, &length) : "";
  const char *comma = length && *target->features ? "," : "";
  set_text(function, context, key,
           mr_arena_format(arena, "%s%s%.*s", target->features, comma, (int)length, features));
  set_text(function, context, "target-cpu", target->cpu);
  set_text(function, context, "tune-cpu", target->cpu);
}

// Without -O, clang forbids any later optimising.
static void allow_optimizing(LLVMValueRef function) {
  unsigned optnone = mr_llvm.GetEnumAttributeKindForName("optnone", strlen("optnone"));
  unsigned noinline = mr_llvm.GetEnumAttributeKindForName("noinline", strlen("noinline"));
  if (!mr_llvm.GetEnumAttributeAtIndex(function, WHOLE, optnone)) return;
  mr_llvm.RemoveEnumAttributeAtIndex(function, WHOLE, optnone);
  mr_llvm.RemoveEnumAttributeAtIndex(function, WHOLE, noinline);
}

// Without -fpic, clang assumes that outside data is near. A new declaration drops that promise.
static void declare_again(LLVMModuleRef module, LLVMValueRef variable, const char *name) {
  LLVMValueRef fresh = mr_llvm.AddGlobal(module, mr_llvm.GlobalGetValueType(variable), "");
  mr_llvm.ReplaceAllUsesWith(variable, fresh);
  mr_llvm.DeleteGlobal(variable);
  mr_llvm.SetValueName2(fresh, name, strlen(name));
}

static mr_status adapt_variable(mr_arena *arena, LLVMModuleRef module, LLVMValueRef variable) {
  size_t length = 0;
  const char *name = mr_llvm.GetValueName2(variable, &length);
  name = mr_arena_copy_text(arena, name, length);
  if (mr_llvm.IsThreadLocal(variable)) {
    return mr_status_create(MR_UNIMPLEMENTED, "imported code cannot have the thread-local '%s'",
                            name);
  }
  if (strcmp(name, "llvm.global_ctors") == 0 || strcmp(name, "llvm.global_dtors") == 0) {
    return mr_status_create(MR_UNIMPLEMENTED,
                            "imported code cannot have constructors or destructors of globals");
  }
  if (mr_llvm.IsDeclaration(variable)) {
    declare_again(module, variable, name);
  } else if (strncmp(name, "llvm.", strlen("llvm.")) != 0) {
    mr_llvm.SetLinkage(variable, LLVMInternalLinkage);
  }
  return MR_OK;
}

mr_status mr_adapt_module(mr_arena *arena, LLVMModuleRef module, const mr_target *target) {
  mr_llvm.StripModuleDebugInfo(module);
  for (LLVMValueRef function = mr_llvm.GetFirstFunction(module); function;
       function = mr_llvm.GetNextFunction(function)) {
    if (mr_llvm.IsDeclaration(function)) continue;
    mr_llvm.SetLinkage(function, LLVMInternalLinkage);
    retarget(arena, function, mr_llvm.GetModuleContext(module), target);
    allow_optimizing(function);
  }
  // Backward, because new declarations go at the end.
  LLVMValueRef previous = NULL;
  for (LLVMValueRef variable = mr_llvm.GetLastGlobal(module); variable; variable = previous) {
    previous = mr_llvm.GetPreviousGlobal(variable);
    MR_TRY(adapt_variable(arena, module, variable));
  }
  return MR_OK;
}
