// LLVM's own options, which belong to the process.
#ifndef MESHRUN_COMPILER_LLVM_IMPORT_OPTIONS_H
#define MESHRUN_COMPILER_LLVM_IMPORT_OPTIONS_H

#include <stdint.h>

// Stands for all that mr_set_llvm_option has set, in order. Zero if that is nothing.
uint64_t mr_llvm_options_hash(void);

#endif
