// Seeing a tensor as rows along its last axis, as the kernels do.
#ifndef MESHRUN_COMPILER_PASSES_SEQUENCES_ROWS_H
#define MESHRUN_COMPILER_PASSES_SEQUENCES_ROWS_H

#include "ir/builder.h"

static inline int64_t mr_row_length(const mr_value *value) {
  return mr_dimension(value, mr_rank(value) - 1);
}

static inline int64_t mr_row_count(const mr_value *value) {
  return mr_integers_product((mr_integers){mr_shape(value).items, mr_rank(value) - 1});
}

// The value's type, with another element and row length.
const mr_type *mr_rows_type(const mr_builder *builder, const mr_value *value,
                            mr_element_type element, int64_t length);

// The other axes keep their order.
mr_value *mr_move_axis(const mr_builder *builder, mr_value *value, int from, int to);

mr_value *mr_slice_rows(const mr_builder *builder, mr_value *value, int64_t start, int64_t limit);
mr_value *mr_reverse_rows(const mr_builder *builder, mr_value *value);
mr_value *mr_join_rows(const mr_builder *builder, mr_value *first, mr_value *second);

// Reverses rows of complex numbers, and conjugates them.
mr_value *mr_mirror_rows(const mr_builder *builder, mr_value *rows);

mr_value *mr_conjugate(const mr_builder *builder, mr_value *value);

// Adds zeros to the end of each row.
mr_value *mr_extend_rows(const mr_builder *builder, mr_value *value, int64_t length);

// For each row of `value`, the elements at the positions in the same row of `positions`.
mr_value *mr_gather_rows(const mr_builder *builder, mr_value *value, mr_value *positions);

#endif
