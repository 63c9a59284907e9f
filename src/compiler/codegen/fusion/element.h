// The scalar expression for one element of a value, through all the ops that are fused into a
// group.
#ifndef MESHRUN_COMPILER_CODEGEN_FUSION_ELEMENT_H
#define MESHRUN_COMPILER_CODEGEN_FUSION_ELEMENT_H

#include "compiler/codegen/fusion/fusion.h"
#include "compiler/loops/nest.h"
#include "compiler/scalar/scalar.h"
#include "ir/geometry.h"

typedef MR_LIST(const mr_value *) mr_value_list;

typedef struct mr_expander {
  mr_graph *graph;
  const mr_op_role *roles;  // NULL if nothing is fused.
  const mr_group *group;
  mr_value_list buffers;  // The values that the loops store or load, by buffer number.
  mr_map buffer_numbers;
  mr_map elements;
  int first_reduction_variable;  // Lower numbers belong to the group's own loops.
  const mr_block *region;        // The one being applied, or NULL.
  const mr_scalar *region_arguments;
  int region_serial;
  // Gives all the results of an op for which mr_is_reduction holds.
  void (*expand_reduction)(struct mr_expander *expander, const mr_op *op, mr_node *const *index,
                           mr_scalar *out_results);
} mr_expander;

// `index` has an entry for each axis, and must be in bounds.
mr_scalar mr_element(mr_expander *expander, const mr_value *value, mr_node *const *index);
mr_scalar mr_element_flat(mr_expander *expander, const mr_value *value, mr_node *flat_index);

// Reads from memory, whatever the value's role.
mr_scalar mr_element_load(mr_expander *expander, const mr_value *value, mr_node *flat_index);
int mr_buffer_number(mr_expander *expander, const mr_value *value);

void mr_apply_region(mr_expander *expander, const mr_block *region, const mr_scalar *arguments,
                     mr_scalar *out_results);

mr_scalar mr_select_scalar(mr_graph *graph, mr_node *condition, mr_scalar if_true,
                           mr_scalar if_false);

// Where position `padded` of an axis with `low` padding before and `dilation` - 1 holes between
// its `size` elements comes from. It narrows `*is_inside` to the positions that have a source.
mr_node *mr_unpad_index(mr_graph *graph, mr_node *padded, int64_t low, int64_t dilation,
                        int64_t size, mr_node **is_inside);

// The start of a dynamic slice or update of `size` elements along an axis, clamped to fit.
mr_node *mr_slice_start(mr_expander *expander, const mr_value *start, int64_t axis_size,
                        int64_t size);

// For a position in the gathered result or the updates: each operand axis's offset within the
// window or the batch, and its start as unclamped data, which is NULL for an axis without one.
void mr_locate_window(mr_expander *expander, const mr_indexing_layout *indexing,
                      const mr_value *indices, int operand_rank, int rank, mr_node *const *index,
                      mr_node **out_offsets, mr_node **out_starts);

#endif
