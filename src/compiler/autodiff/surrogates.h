// Some chains of ops have a better derivative as a whole than in parts. A surrogate is an op that
// passes on such a chain's result, its last operand, and takes the derivative from its first
// operands, the sources. The operands between are constants that its rule needs.
#ifndef MESHRUN_COMPILER_AUTODIFF_SURROGATES_H
#define MESHRUN_COMPILER_AUTODIFF_SURROGATES_H

#include "compiler/spmd/propagation/stated.h"

#define MR_SURROGATE "meshrun.surrogate"

static inline bool mr_is_surrogate(const mr_op *op) {
  return mr_op_is_named(op, MR_SURROGATE);
}

static inline int64_t mr_surrogate_source_count(const mr_op *op) {
  return mr_get_integer(op->attributes, "sources", 0);
}

mr_status mr_add_surrogates(mr_module *module);
mr_status mr_remove_surrogates(mr_module *module);

#endif
