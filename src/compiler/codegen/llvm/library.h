// LLVM's C API, opened on first need so that programs that only load executables never pay for it.
#ifndef MESHRUN_COMPILER_CODEGEN_LLVM_LIBRARY_H
#define MESHRUN_COMPILER_CODEGEN_LLVM_LIBRARY_H

#include <llvm-c/Analysis.h>
#include <llvm-c/Core.h>
#include <llvm-c/DebugInfo.h>
#include <llvm-c/ErrorHandling.h>
#include <llvm-c/IRReader.h>
#include <llvm-c/Linker.h>
#include <llvm-c/Support.h>
#include <llvm-c/TargetMachine.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <stdbool.h>

#include "base/macros.h"
#include "base/status.h"

#define MR_LLVM_FUNCTIONS(X)         \
  X(AddAttributeAtIndex)             \
  X(AddCase)                         \
  X(AddFunction)                     \
  X(AddIncoming)                     \
  X(AppendBasicBlockInContext)       \
  X(BuildAdd)                        \
  X(BuildArrayAlloca)                \
  X(BuildBinOp)                      \
  X(BuildBitCast)                    \
  X(BuildBr)                         \
  X(BuildCall2)                      \
  X(BuildCast)                       \
  X(BuildCondBr)                     \
  X(BuildExtractElement)             \
  X(BuildFCmp)                       \
  X(BuildFNeg)                       \
  X(BuildFPCast)                     \
  X(BuildFence)                      \
  X(BuildFreeze)                     \
  X(BuildGEP2)                       \
  X(BuildICmp)                       \
  X(BuildInsertElement)              \
  X(BuildIntCast2)                   \
  X(BuildIsNotNull)                  \
  X(BuildLoad2)                      \
  X(BuildMemCpy)                     \
  X(BuildMul)                        \
  X(BuildNSWAdd)                     \
  X(BuildNSWMul)                     \
  X(BuildPhi)                        \
  X(BuildRet)                        \
  X(BuildRetVoid)                    \
  X(BuildSelect)                     \
  X(BuildShuffleVector)              \
  X(BuildStore)                      \
  X(BuildSwitch)                     \
  X(ConstAllOnes)                    \
  X(ConstBitCast)                    \
  X(ConstInt)                        \
  X(ConstIntGetSExtValue)            \
  X(ConstNull)                       \
  X(ConstVector)                     \
  X(ContextCreate)                   \
  X(ContextDispose)                  \
  X(CountParams)                     \
  X(CreateBuilderInContext)          \
  X(CreateEnumAttribute)             \
  X(CreatePassBuilderOptions)        \
  X(CreateStringAttribute)           \
  X(CreateTargetDataLayout)          \
  X(CreateTargetMachine)             \
  X(DisposeBuilder)                  \
  X(DisposeErrorMessage)             \
  X(DisposeMemoryBuffer)             \
  X(DisposeMessage)                  \
  X(DisposePassBuilderOptions)       \
  X(DisposeTargetData)               \
  X(DisposeTargetMachine)            \
  X(DoubleTypeInContext)             \
  X(FloatTypeInContext)              \
  X(FunctionType)                    \
  X(GetBufferSize)                   \
  X(GetBufferStart)                  \
  X(GetEnumAttributeKindForName)     \
  X(GetErrorMessage)                 \
  X(GetHostCPUFeatures)              \
  X(GetHostCPUName)                  \
  X(GetInsertBlock)                  \
  X(GetIntrinsicDeclaration)         \
  X(GetMDKindIDInContext)            \
  X(GetNamedFunction)                \
  X(GetParams)                       \
  X(GetTargetFromTriple)             \
  X(GetTypeKind)                     \
  X(GetUndef)                        \
  X(GetVectorSize)                   \
  X(GlobalGetValueType)              \
  X(HalfTypeInContext)               \
  X(InstallFatalErrorHandler)        \
  X(IntTypeInContext)                \
  X(IsAConstantInt)                  \
  X(IsConstant)                      \
  X(IsNull)                          \
  X(LookupIntrinsicID)               \
  X(MDNodeInContext2)                \
  X(MDStringInContext2)              \
  X(MetadataAsValue)                 \
  X(ModuleCreateWithNameInContext)   \
  X(MoveBasicBlockAfter)             \
  X(PointerTypeInContext)            \
  X(PositionBuilderAtEnd)            \
  X(PrintModuleToString)             \
  X(RunPasses)                       \
  X(SetAlignment)                    \
  X(SetMetadata)                     \
  X(SetModuleDataLayout)             \
  X(SetTarget)                       \
  X(SetVisibility)                   \
  X(SetVolatile)                     \
  X(TargetMachineEmitToMemoryBuffer) \
  X(TypeOf)                          \
  X(ValueAsMetadata)                 \
  X(VectorType)                      \
  X(VerifyModule)                    \
  X(VoidTypeInContext)

// Those that only importing needs.
#define MR_LLVM_IMPORT_FUNCTIONS(X)         \
  X(AddGlobal)                              \
  X(ContextSetDiagnosticHandler)            \
  X(CreateMemoryBufferWithMemoryRangeCopy)  \
  X(DeleteGlobal)                           \
  X(GetDiagInfoDescription)                 \
  X(GetDiagInfoSeverity)                    \
  X(GetEnumAttributeAtIndex)                \
  X(GetFirstFunction)                       \
  X(GetFunctionCallConv)                    \
  X(GetLastGlobal)                          \
  X(GetModuleContext)                       \
  X(GetNextFunction)                        \
  X(GetPreviousGlobal)                      \
  X(GetStringAttributeAtIndex)              \
  X(GetStringAttributeValue)                \
  X(GetTarget)                              \
  X(GetValueName2)                          \
  X(IsDeclaration)                          \
  X(IsThreadLocal)                          \
  X(LinkModules2)                           \
  X(ParseCommandLineOptions)                \
  X(ParseIRInContext)                       \
  X(PassBuilderOptionsSetLoopVectorization) \
  X(PassBuilderOptionsSetSLPVectorization)  \
  X(RemoveEnumAttributeAtIndex)             \
  X(ReplaceAllUsesWith)                     \
  X(SetInstructionCallConv)                 \
  X(SetLinkage)                             \
  X(SetValueName2)                          \
  X(StripModuleDebugInfo)

typedef struct mr_llvm_library {
#define MR_AS_FIELD(name) __typeof__(LLVM##name) *name;
  MR_LLVM_FUNCTIONS(MR_AS_FIELD)
  MR_LLVM_IMPORT_FUNCTIONS(MR_AS_FIELD)
#undef MR_AS_FIELD
} mr_llvm_library;

// mr_llvm.BuildAdd is LLVMBuildAdd, and so on. Constant once mr_llvm_open has succeeded.
extern mr_llvm_library mr_llvm;

mr_status mr_llvm_open(void);

#endif
