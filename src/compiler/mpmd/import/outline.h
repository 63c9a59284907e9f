// Turning one op of the source into a piece. Needs a guard.
#ifndef MESHRUN_COMPILER_MPMD_IMPORT_OUTLINE_H
#define MESHRUN_COMPILER_MPMD_IMPORT_OUTLINE_H

#include "compiler/mpmd/import/marks.h"

typedef struct mr_outline {
  const mr_piece *piece;
  MR_LIST(const mr_value *) inputs;  // The op's operands, and then what its regions capture.
} mr_outline;

// Inlines the calls and marks in `op`. Names in it must agree with `outer`, which may be NULL.
mr_status mr_outline_op(mr_marks *marks, const mr_op *op, const mr_assigned_name *outer,
                        mr_outline *out_outline);

// A piece that applies the sharding which a function states for an argument or result, or NULL.
const mr_piece *mr_outline_constraint(mr_marks *marks, const mr_type *type,
                                      const mr_attribute *attributes);

// The verifier does not know Shardy's ops. This checks that operands, regions and results fit.
mr_status mr_check_mpmd_op(mr_marks *marks, const mr_op *op);

// The op that an mpmd.reduce applies, or MR_OP_UNKNOWN.
mr_opcode mr_reduction_of(const mr_op *op);

#endif
