// Some chains of ops have a better derivative as a whole than in parts. A surrogate is an op that
// passes on such a chain's result, its last operand, and takes the derivative from its first
// operands, the sources. The operands between are constants that its rule needs.
#ifndef MESHRUN_COMPILER_AUTODIFF_SURROGATE_OP_H
#define MESHRUN_COMPILER_AUTODIFF_SURROGATE_OP_H

#include "ir/builder.h"

// Known by its address, so that no op of a program can pass for one.
extern const char mr_surrogate_name[];

typedef enum mr_surrogate_kind {
  MR_SURROGATE_SOLVE,
  MR_SURROGATE_TRANSPOSED_SOLVE,
  MR_SURROGATE_ADJOINT_SOLVE,
  MR_SURROGATE_LU_DIAGONAL,
  MR_SURROGATE_Q_FACTOR,
  MR_SURROGATE_R_FACTOR,
  MR_SURROGATE_RESCALED,
  MR_SURROGATE_SOFTMAX,
} mr_surrogate_kind;

static inline bool mr_is_surrogate(const mr_op *op) {
  return op->name == mr_surrogate_name;
}

static inline int64_t mr_surrogate_source_count(const mr_op *op) {
  return mr_get_integer(op->attributes, "sources", 0);
}

mr_value *mr_build_surrogate(const mr_builder *builder, mr_surrogate_kind kind, int source_count,
                             int count, mr_value *const *operands);

// Gives a surrogate the other users of the value that it passes on.
void mr_hand_over(mr_value *value, mr_value *surrogate);

#endif
