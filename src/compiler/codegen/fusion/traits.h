// What fusion and the memory plan need to know about single ops.
#ifndef MESHRUN_COMPILER_CODEGEN_FUSION_TRAITS_H
#define MESHRUN_COMPILER_CODEGEN_FUSION_TRAITS_H

#include "compiler/passes/match.h"

// Tensors of up to this many elements may live in registers.
#define MR_SMALL_ELEMENTS 64

static inline bool mr_is_small(const mr_value *value) {
  return mr_element_count(value) <= MR_SMALL_ELEMENTS;
}

// The size of the last axis that has more than one element, or 1.
int64_t mr_row_length(const mr_value *value);

// Whether an element of a result can be computed from an index alone, inside another op's loop.
bool mr_is_fusible(const mr_op *op);

// A scatter or dynamic_update_slice that writes only a part of its first operands, in place.
bool mr_is_update(const mr_op *op);

// How many of its first operands an update overwrites.
int mr_update_target_count(const mr_op *op);

bool mr_is_reduction(const mr_op *op);

// The number of steps behind each element of a reduction's result.
int64_t mr_reduction_length(const mr_op *op);

// Whether the result is the operand's bytes, unmoved.
bool mr_keeps_layout(const mr_op *op);

// Whether a slice or dynamic_slice takes one unbroken run of its operand.
bool mr_is_contiguous_slice(const mr_op *op);

// Whether the op costs nothing to repeat: it changes only strides and offsets.
bool mr_is_free(const mr_op *op);

// Whether an element's source depends on a bounds check, as in a pad.
bool mr_is_guarded(const mr_op *op);

// Whether the start indices of a dynamic_update_slice are constants.
bool mr_has_constant_starts(const mr_op *op);

#endif
