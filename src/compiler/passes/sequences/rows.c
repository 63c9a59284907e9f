#include "compiler/passes/sequences/rows.h"

#include <string.h>

const mr_type *mr_rows_type(const mr_builder *builder, const mr_value *value,
                            mr_element_type element, int64_t length) {
  int rank = mr_rank(value);
  int64_t sizes[MR_MAX_RANK];
  memcpy(sizes, mr_shape(value).items, (size_t)rank * sizeof *sizes);
  sizes[rank - 1] = length;
  return mr_tensor_type(builder->module->arena, element, (mr_integers){sizes, rank});
}

mr_value *mr_move_axis(const mr_builder *builder, mr_value *value, int from, int to) {
  int64_t permutation[MR_MAX_RANK];
  for (int i = 0, next = 0; i < mr_rank(value); i++) {
    if (next == from) next++;
    permutation[i] = i == to ? from : next++;
  }
  return mr_build_transpose(builder, value, (mr_integers){permutation, mr_rank(value)});
}

mr_value *mr_slice_rows(const mr_builder *builder, mr_value *value, int64_t start, int64_t limit) {
  return mr_build_slice_axis(builder, value, mr_rank(value) - 1, start, limit);
}

mr_value *mr_reverse_rows(const mr_builder *builder, mr_value *value) {
  return mr_build_reverse(builder, value, MR_INTEGERS(mr_rank(value) - 1));
}

mr_value *mr_mirror_rows(const mr_builder *builder, mr_value *rows) {
  return mr_conjugate(builder, mr_reverse_rows(builder, rows));
}

mr_value *mr_conjugate(const mr_builder *builder, mr_value *value) {
  mr_value *real = mr_build_unary(builder, MR_OP_REAL, value);
  mr_value *imaginary = mr_build_unary(builder, MR_OP_IMAG, value);
  imaginary = mr_build_unary(builder, MR_OP_NEGATE, imaginary);
  return mr_build_binary(builder, MR_OP_COMPLEX, real, imaginary);
}

mr_value *mr_join_rows(const mr_builder *builder, mr_value *first, mr_value *second) {
  return mr_build_concatenate(builder, 2, (mr_value *[]){first, second}, mr_rank(first) - 1);
}

mr_value *mr_extend_rows(const mr_builder *builder, mr_value *value, int64_t length) {
  if (length == mr_row_length(value)) return value;
  int64_t low[MR_MAX_RANK] = {0};
  int64_t high[MR_MAX_RANK] = {0};
  high[mr_rank(value) - 1] = length - mr_row_length(value);
  mr_value *zero = mr_build_real(builder, value->type->element, MR_NO_INTEGERS, 0);
  return mr_build_pad(builder, value, zero, low, high, NULL);
}

mr_value *mr_gather_rows(const mr_builder *builder, mr_value *value, mr_value *positions) {
  mr_arena *arena = builder->module->arena;
  int rank = mr_rank(value);
  int64_t axes[MR_MAX_RANK];
  int64_t ones[MR_MAX_RANK];
  for (int i = 0; i < rank; i++) {
    axes[i] = i;
    ones[i] = 1;
  }
  const mr_attribute *last = mr_integers_attribute(arena, MR_INTEGERS(rank - 1));
  const mr_attribute *others = mr_integers_attribute(arena, (mr_integers){axes, rank - 1});
  mr_field fields[] = {{"collapsed_slice_dims", last},
                       {"start_index_map", last},
                       {"index_vector_dim", mr_integer_attribute(arena, MR_I64, rank)},
                       {"operand_batching_dims", others},
                       {"start_indices_batching_dims", others}};
  mr_value *gathered = mr_build_value(
      builder, MR_OP_GATHER, 2, (mr_value *[]){value, positions},
      mr_type_with_shape(arena, value->type, mr_shape(positions)), "dimension_numbers",
      mr_struct_attribute(arena, "stablehlo.gather", rank > 1 ? 5 : 3, fields));
  mr_op_set_attribute(builder->module, gathered->producer, "slice_sizes",
                      mr_integers_attribute(arena, (mr_integers){ones, rank}));
  return gathered;
}
