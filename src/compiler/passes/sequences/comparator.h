// Recognising a comparator that only compares keys: the same function of either side's elements.
#ifndef MESHRUN_COMPILER_PASSES_SEQUENCES_COMPARATOR_H
#define MESHRUN_COMPILER_PASSES_SEQUENCES_COMPARATOR_H

#include "ir/builder.h"

typedef struct mr_criterion {
  mr_value *key;  // In the comparator, and made from the left elements alone.
  bool is_descending;
  // For floats: the zeros are equal, and so are all NaNs, which are the greatest. Otherwise the
  // order is IEEE's total one.
  bool merges_specials;
} mr_criterion;

// The most significant comes first.
typedef MR_LIST(mr_criterion) mr_criteria;

// False if the comparator is of another kind. The list lives in `arena`.
bool mr_find_criteria(mr_arena *arena, const mr_block *comparator, mr_criteria *out_criteria);

// The operand that the key is, or -1 if it is computed.
int mr_criterion_operand(const mr_block *comparator, const mr_criterion *criterion);

// Computes the key for all the elements of `operands`, which have one shape.
mr_value *mr_build_criterion(const mr_builder *builder, mr_arena *scratch,
                             const mr_block *comparator, const mr_criterion *criterion,
                             mr_value *const *operands);

#endif
