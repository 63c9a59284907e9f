// A transposed convolution, or the gradient of a strided one, spreads its input out with zeros.
// Along an axis spread d times, the outputs fall into d phases that each meet every d-th weight. So
// it is d plain convolutions, interleaved, which skip the zeros.
#include "compiler/passes/products/call.h"
#include "compiler/passes/products/rules.h"
#include "ir/geometry.h"

enum { MOST_PHASES = 4 };

static void set_list_item(const mr_builder *builder, mr_op *op, const char *name, int count,
                          int position, int64_t value) {
  mr_integers old = mr_get_integers(op->attributes, name);
  int64_t items[MR_MAX_RANK];
  for (int i = 0; i < count; i++) items[i] = i == position ? value : mr_integers_at(old, i, 1);
  mr_op_set_attribute(builder->module, op, name,
                      mr_integers_attribute(builder->module->arena, (mr_integers){items, count}));
}

static void set_padding(const mr_builder *builder, mr_op *op, int count, int position, int64_t low,
                        int64_t high) {
  mr_arena *arena = builder->module->arena;
  int64_t *padding = MR_NEW_ARRAY(arena, int64_t, 2 * count);
  for (int i = 0; i < 2 * count; i++)
    padding[i] = mr_get_dense_integer(op->attributes, "padding", i);
  padding[2 * position] = low;
  padding[2 * position + 1] = high;
  const mr_type *type = mr_tensor_type(arena, MR_I64, MR_INTEGERS(count, 2));
  mr_op_set_attribute(builder->module, op, "padding", mr_dense_attribute(arena, type, padding));
}

// The outputs phase, phase + d, phase + 2d and so on, as a tensor of `type`.
static mr_value *build_phase(const mr_builder *builder, const mr_op *op, int spatial, int64_t phase,
                             const mr_type *type) {
  mr_convolution_layout axes = mr_op_convolution_layout(op);
  mr_window_axis window = mr_op_window_axis(op, spatial);
  int64_t spread = window.base_dilation;
  int64_t first_tap = ((window.low - phase) % spread + spread) % spread;
  if (first_tap >= window.size) return mr_build_real(builder, type->element, type->shape, 0);

  int64_t weight_axis = axes.kernel_spatial.items[spatial];
  int64_t starts[MR_MAX_RANK] = {0};
  int64_t steps[MR_MAX_RANK];
  for (int i = 0; i < MR_MAX_RANK; i++) steps[i] = i == weight_axis ? spread : 1;
  starts[weight_axis] = first_tap;
  mr_value *weights =
      mr_build_slice(builder, op->operands[1], starts, mr_shape(op->operands[1]).items, steps);

  int64_t low = (window.low - phase - first_tap) / spread;
  int64_t outputs = type->shape.items[axes.output_spatial.items[spatial]];
  int64_t padded_size = outputs + mr_dimension(weights, weight_axis) - 1;
  int64_t input_size = mr_dimension(op->operands[0], axes.input_spatial.items[spatial]);
  mr_op *plain = mr_build_op(builder, MR_OP_CONVOLUTION, 2,
                             (mr_value *[]){op->operands[0], weights}, 1, &type);
  plain->attributes = op->attributes;
  set_list_item(builder, plain, "lhs_dilation", axes.input_spatial.count, spatial, 1);
  set_padding(builder, plain, axes.input_spatial.count, spatial, low,
              padded_size - input_size - low);
  return plain->results[0];
}

static mr_value *build_interleaved_phases(const mr_builder *builder, const mr_op *op, int spatial) {
  const mr_value *result = op->results[0];
  int rank = mr_rank(result);
  int axis = (int)mr_op_convolution_layout(op).output_spatial.items[spatial];
  int64_t spread = mr_op_window_axis(op, spatial).base_dilation;
  int64_t sizes[MR_MAX_RANK];
  for (int i = 0; i < rank; i++) sizes[i] = mr_dimension(result, i);
  sizes[axis] = mr_divide_up(sizes[axis], spread);
  const mr_type *type =
      mr_type_with_shape(builder->module->arena, result->type, (mr_integers){sizes, rank});

  int64_t split_sizes[MR_MAX_RANK];
  for (int i = 0; i < rank; i++) split_sizes[i + (i > axis)] = sizes[i];
  split_sizes[axis + 1] = 1;
  mr_value *phases[MOST_PHASES];
  for (int phase = 0; phase < spread; phase++)
    phases[phase] = mr_build_reshape(builder, build_phase(builder, op, spatial, phase, type),
                                     (mr_integers){split_sizes, rank + 1});
  sizes[axis] *= spread;
  mr_value *joined = mr_build_concatenate(builder, (int)spread, phases, axis + 1);
  joined = mr_build_reshape(builder, joined, (mr_integers){sizes, rank});
  return mr_build_slice_axis(builder, joined, axis, 0, mr_dimension(result, axis));
}

mr_status mr_split_convolution_phases(const mr_builder *builder, mr_op *op) {
  int rank = mr_rank(op->results[0]);
  if (!mr_is_large_convolution(op) || rank == MR_MAX_RANK) return MR_OK;
  for (int spatial = 0; spatial < rank - 2; spatial++) {
    mr_window_axis window = mr_op_window_axis(op, spatial);
    if (window.base_dilation == 1 || window.base_dilation > MOST_PHASES || window.stride != 1 ||
        window.window_dilation != 1 || window.is_reversed)
      continue;
    mr_value *result = build_interleaved_phases(builder, op, spatial);
    mr_op_replace(op, &result);
    break;
  }
  return MR_OK;
}
