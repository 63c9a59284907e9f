// Ways of making ops that several passes share, on top of ir/builder.h.
#ifndef MESHRUN_COMPILER_PASSES_BUILD_H
#define MESHRUN_COMPILER_PASSES_BUILD_H

#include "ir/builder.h"
#include "ir/geometry.h"

// A shape or a list of axes under construction. A zeroed one is empty.
typedef struct mr_axes {
  int64_t items[2 * MR_MAX_RANK];
  int count;
} mr_axes;

static inline void mr_axes_add(mr_axes *axes, int64_t item) {
  axes->items[axes->count++] = item;
}

static inline mr_integers mr_axes_list(const mr_axes *axes) {
  return (mr_integers){axes->items, axes->count};
}

mr_axes mr_axes_from(mr_integers list);

// The axes below `rank` that are in neither list.
mr_axes mr_other_axes(int rank, mr_integers first, mr_integers second);

// The entries of `list` at `positions`.
mr_axes mr_axes_select(mr_integers list, mr_integers positions);

void mr_set_integer(const mr_builder *builder, mr_op *op, const char *name, int64_t value);
void mr_set_integers(const mr_builder *builder, mr_op *op, const char *name, mr_integers values);

// An op of the kind and attributes of `model`, which has one result and no regions.
mr_value *mr_build_similar(const mr_builder *builder, const mr_op *model, mr_value *const *operands,
                           mr_integers shape);

// Appends a copy of `region` to the regions of `op`.
void mr_copy_region(const mr_builder *builder, mr_op *op, const mr_block *region);

// Appends a copy of the one function in the `called_computations` of `call`.
mr_status mr_add_called_region(const mr_builder *builder, mr_op *op, const mr_op *call);

// Moves the ops of `block` here, with `arguments` for its own, and replaces `op` by its results.
void mr_replace_with_block(const mr_builder *builder, mr_op *op, mr_block *block,
                           mr_value *const *arguments);

// Repeats a tensor of one element.
mr_value *mr_build_filled(const mr_builder *builder, mr_value *element, mr_integers shape);

// A constant of this type with every bit clear.
mr_value *mr_build_zeros(const mr_builder *builder, const mr_type *type);

// Applies a binary op to `left` and a splat.
mr_value *mr_build_with_integer(const mr_builder *builder, mr_opcode opcode, mr_value *left,
                                int64_t right);

// Element `position` of a tensor in row-major order, as a scalar.
mr_value *mr_build_element(const mr_builder *builder, mr_value *tensor, int64_t position);

// Read and write what lies at `position` along an axis, as a tensor without that axis.
mr_value *mr_build_slice_at(const mr_builder *builder, mr_value *tensor, int axis,
                            mr_value *position);
mr_value *mr_build_update_at(const mr_builder *builder, mr_value *tensor, int axis,
                             mr_value *position, mr_value *update);

// A gather of windows of `sizes`, into a result of `shape`.
mr_value *mr_build_gather(const mr_builder *builder, mr_value *operand, mr_value *indices,
                          mr_indexing_layout layout, mr_integers sizes, mr_integers shape);

// The size of a scatter's window along each axis of its operand.
mr_axes mr_scatter_window(const mr_op *op);

// Whether a region only has elementwise ops and constants on scalars, so that it can be mapped.
bool mr_region_is_elementwise(const mr_block *region);

// Applies such a region at each index of `arguments`, which have the shape `shape`.
void mr_build_mapped(const mr_builder *builder, const mr_block *region, mr_integers shape,
                     mr_value *const *arguments, mr_value **out_results);

// A loop of `trip_count` steps. Its first carry is an i64 counter, and the others follow.
// `out_body` appends to the body, which mr_finish_counted_loop ends.
mr_op *mr_build_counted_loop(const mr_builder *builder, int64_t trip_count, int carry_count,
                             mr_value *const *carries, mr_builder *out_body);
void mr_finish_counted_loop(const mr_builder *body, mr_value *const *carries);

#endif
