// The fixed table of functions that generated code may call.
#ifndef MESHRUN_BACKENDS_CPU_SYMBOLS_H
#define MESHRUN_BACKENDS_CPU_SYMBOLS_H

#include <stdint.h>

// The function's address, or 0.
uintptr_t mr_find_native_symbol(const char *name);

// The kernels of an object of imported LLVM IR start so. Such code may use this too, which looks in
// the C library, the compiler's own, and whatever else the process has loaded for all to see.
#define MR_IMPORT_PREFIX "mr_user_import."
uintptr_t mr_find_process_symbol(const char *name);

#endif
