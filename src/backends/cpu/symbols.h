// The fixed table of functions that generated code may call.
#ifndef MESHRUN_BACKENDS_CPU_SYMBOLS_H
#define MESHRUN_BACKENDS_CPU_SYMBOLS_H

#include <stdint.h>

// The function's address, or 0.
uintptr_t mr_find_native_symbol(const char *name);

#endif
