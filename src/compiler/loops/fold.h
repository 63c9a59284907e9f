// Arithmetic on constant nodes.
#ifndef MESHRUN_COMPILER_LOOPS_FOLD_H
#define MESHRUN_COMPILER_LOOPS_FOLD_H

#include <stdint.h>

#include "compiler/loops/node.h"

// The encoding of the value of `node`, whose operands are all constants.
uint64_t mr_fold(const mr_node *node);

#endif
