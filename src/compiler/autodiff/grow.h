// Gives ops more operands, results and carries, in place.
#ifndef MESHRUN_COMPILER_AUTODIFF_GROW_H
#define MESHRUN_COMPILER_AUTODIFF_GROW_H

#include "ir/builder.h"

void mr_append_operand(mr_module *module, mr_op *op, mr_value *value);

// The op loses the sharding that it stated, which had an entry for each result.
mr_value *mr_append_result(mr_module *module, mr_op *op, const mr_type *type);

typedef struct mr_carry {
  mr_value *argument;  // Of the body.
  mr_value *result;
} mr_carry;

// The carry stays as it is from step to step, until mr_set_next.
mr_carry mr_append_carry(mr_module *module, mr_op *loop, mr_value *initial);
void mr_set_next(mr_carry carry, mr_value *next);

// A loop of `count` steps, an i64. Its first carry counts them from 0, and the caller appends the
// others. `out_body` inserts before the end of its body.
mr_op *mr_build_steps(const mr_builder *builder, mr_value *count, mr_builder *out_body);

// Inserts before the terminator of a complete block.
mr_builder mr_builder_at_end(mr_module *module, mr_block *block);

#endif
