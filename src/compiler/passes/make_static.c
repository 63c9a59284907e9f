// The static forms of the ops and custom calls that take sizes as operands.
#include "compiler/passes/dynamic_shapes.h"
#include "compiler/passes/match.h"
#include "ir/geometry.h"
#include "ir/verify.h"

// Keeps the op's results, its sharding and its first `operand_count` operands.
static void become(const mr_builder *builder, mr_op *op, mr_opcode opcode, int operand_count) {
  static const char *const dropped[] = {"api_version",
                                        "backend_config",
                                        "call_target_name",
                                        "called_computations",
                                        "has_side_effect",
                                        "known_expanding_dimensions",
                                        "known_nonexpanding_dimensions"};
  for (size_t i = 0; i < MR_COUNT_OF(dropped); i++) {
    if (mr_get(op->attributes, dropped[i]))
      mr_op_set_attribute(builder->module, op, dropped[i], NULL);
  }
  op->opcode = opcode;
  op->name = mr_opcode_name(opcode);
  mr_op_set_operands(builder->module, op, operand_count, op->operands);
}

// Sets a list attribute from each of `count` operands, if all are constants with an entry an axis.
static bool take_lists(const mr_builder *builder, mr_op *op, int first, int count,
                       const char *const *names) {
  enum { MAX_LISTS = 4 };
  mr_axes lists[MAX_LISTS];
  for (int i = 0; i < count; i++) {
    if (!mr_match_integers(op->operands[first + i], &lists[i])) return false;
    if (lists[i].count != mr_rank(op->operands[0])) return false;
  }
  for (int i = 0; i < count; i++) mr_set_integers(builder, op, names[i], mr_axes_list(&lists[i]));
  return true;
}

static void set_padding(const mr_builder *builder, mr_op *op, const mr_axes *pairs) {
  mr_arena *arena = builder->module->arena;
  const mr_type *type = mr_tensor_type(arena, MR_I64, MR_INTEGERS(pairs->count / 2, 2));
  const void *data = mr_arena_copy(arena, pairs->items, sizeof(int64_t) * (size_t)pairs->count);
  mr_op_set_attribute(builder->module, op, "padding", mr_dense_attribute(arena, type, data));
}

// For an op whose last operand is the shape of its last result.
static mr_status take_result_shape(const mr_builder *builder, mr_op *op, mr_opcode opcode) {
  mr_value *result = op->results[op->result_count - 1];
  mr_axes shape;
  if (mr_match_integers(op->operands[op->operand_count - 1], &shape)) {
    MR_TRY(mr_refine_value(builder->module, op, result, mr_axes_list(&shape)));
  }
  bool is_done = mr_type_is_static(result->type) && opcode != op->opcode;
  if (is_done) become(builder, op, opcode, op->operand_count - 1);
  return MR_OK;
}

// JAX spells a window of symbolic size at a run-time start as start : start + size.
static bool match_window_sizes(const mr_op *op, mr_axes *out_sizes) {
  *out_sizes = mr_axes_from(mr_shape(op->results[0]));
  if (mr_type_is_static(op->results[0]->type)) return true;
  const mr_op *sum = mr_value_made_by(op->operands[2], MR_OP_ADD);
  for (int side = 0; sum && side < 2; side++) {
    if (sum->operands[side] == op->operands[1])
      return mr_match_integers(sum->operands[!side], out_sizes);
  }
  return false;
}

static void make_slice_static(const mr_builder *builder, mr_op *op) {
  static const char *const names[] = {"start_indices", "limit_indices", "strides"};
  if (take_lists(builder, op, 1, 3, names)) {
    become(builder, op, MR_OP_SLICE, 1);
    return;
  }
  mr_axes sizes;
  if (!mr_is_splat_of(op->operands[3], 1) || !match_window_sizes(op, &sizes)) return;
  if (sizes.count != mr_rank(op->operands[0]) || sizes.count != mr_element_count(op->operands[1]))
    return;
  mr_value *operands[MR_MAX_RANK + 1] = {op->operands[0]};
  for (int i = 0; i < sizes.count; i++)
    operands[i + 1] = mr_build_element(builder, op->operands[1], i);
  mr_op_set_operands(builder->module, op, sizes.count + 1, operands);
  mr_set_integers(builder, op, "slice_sizes", mr_axes_list(&sizes));
  become(builder, op, MR_OP_DYNAMIC_SLICE, op->operand_count);
}

// A static result tells the sizes too.
static void make_gather_static(const mr_builder *builder, mr_op *op) {
  if (!take_lists(builder, op, 2, 1, (const char *[]){"slice_sizes"})) {
    if (!mr_type_is_static(op->results[0]->type)) return;
    mr_indexing_layout layout = mr_op_indexing_layout(op);
    mr_axes sizes = {0};
    for (int axis = 0, next = 0; axis < mr_rank(op->operands[0]); axis++) {
      bool is_unit = mr_integers_contain(layout.collapsed, axis) ||
                     mr_integers_contain(layout.operand_batch, axis);
      mr_axes_add(&sizes, is_unit ? mr_min(1, mr_dimension(op->operands[0], axis))
                                  : mr_dimension(op->results[0], layout.window.items[next++]));
    }
    mr_set_integers(builder, op, "slice_sizes", mr_axes_list(&sizes));
  }
  become(builder, op, MR_OP_GATHER, 2);
}

static void make_convolution_static(const mr_builder *builder, mr_op *op) {
  mr_axes padding;
  if (!mr_match_integers(op->operands[2], &padding)) return;
  set_padding(builder, op, &padding);
  // Old exporters gave the dynamic form a stride too many.
  mr_integers strides = mr_get_integers(op->attributes, "window_strides");
  if (strides.count > padding.count / 2) {
    mr_set_integers(builder, op, "window_strides", (mr_integers){strides.items, padding.count / 2});
  }
  become(builder, op, MR_OP_CONVOLUTION, 2);
}

static void make_size_static(const mr_builder *builder, mr_op *op) {
  mr_axes size;
  if (!mr_match_integers(op->operands[1], &size) || size.count != 1) return;
  mr_axes limits = mr_axes_from(mr_shape(op->operands[0]));
  limits.items[mr_get_integer(op->attributes, "dimension", 0)] = size.items[0];
  mr_axes zeros = {.count = limits.count};
  mr_axes ones = {0};
  while (ones.count < limits.count) mr_axes_add(&ones, 1);
  mr_op_set_attribute(builder->module, op, "dimension", NULL);
  mr_set_integers(builder, op, "start_indices", mr_axes_list(&zeros));
  mr_set_integers(builder, op, "limit_indices", mr_axes_list(&limits));
  mr_set_integers(builder, op, "strides", mr_axes_list(&ones));
  become(builder, op, MR_OP_SLICE, 1);
}

static mr_status make_window_static(const mr_builder *builder, mr_op *op) {
  static const char *const names[] = {"window_dimensions", "window_strides", "base_dilations",
                                      "window_dilations"};
  int first = 2 * op->result_count;
  mr_axes padding;
  if (op->operand_count != first + 5 || !mr_match_integers(op->operands[first + 4], &padding)) {
    return MR_OK;
  }
  if (!take_lists(builder, op, first, 4, names)) return MR_OK;
  set_padding(builder, op, &padding);
  MR_TRY(mr_add_called_region(builder, op, op));
  become(builder, op, MR_OP_REDUCE_WINDOW, first);
  return MR_OK;
}

static void make_top_k_static(const mr_builder *builder, mr_op *op) {
  mr_axes k;
  if (op->operand_count != 2 || !mr_match_integers(op->operands[1], &k) || k.count != 1) return;
  mr_set_integer(builder, op, "k", k.items[0]);
  become(builder, op, MR_OP_TOP_K, 1);
}

// The last operands of such a call are the shapes of its results.
static mr_status take_shape_operands(const mr_builder *builder, mr_op *op) {
  const char *name = "indices_of_shape_operands";
  const mr_attribute *indices = mr_get(op->attributes, name);
  if (!indices) return MR_OK;
  int first = op->operand_count - op->result_count;
  bool is_sound = indices->kind == MR_ATTRIBUTE_DENSE && mr_is_integer(indices->type->element) &&
                  mr_type_element_count(indices->type) == op->result_count && first >= 0;
  for (int i = 0; is_sound && i < op->result_count; i++) {
    int64_t index = mr_dense_index(indices, i);
    mr_axes shape;
    is_sound = index >= first && index < op->operand_count &&
               mr_match_integers(op->operands[index], &shape);
    if (is_sound)
      MR_TRY(mr_refine_value(builder->module, op, op->results[i], mr_axes_list(&shape)));
  }
  if (!is_sound) {
    return mr_op_error(op, MR_INVALID_ARGUMENT, "expected %s to name a known shape for each result",
                       name);
  }
  mr_module *module = builder->module;
  mr_op_set_attribute(module, op, name, NULL);
  const mr_attribute *layouts = mr_get(op->attributes, "operand_layouts");
  if (layouts && layouts->count > first) {
    mr_attribute *kept = mr_arena_copy(module->arena, layouts, sizeof *kept);
    kept->count = first;
    mr_op_set_attribute(module, op, "operand_layouts", kept);
  }
  mr_op_set_operands(module, op, first, op->operands);
  return MR_OK;
}

static mr_status make_call_static(const mr_builder *builder, mr_op *op) {
  mr_module *module = builder->module;
  MR_TRY(take_shape_operands(builder, op));
  if (op->operand_count == 0 || op->result_count == 0) return MR_OK;
  if (mr_op_is_custom_call(op, "stablehlo.dynamic_approx_top_k")) {
    mr_op_set_attribute(module, op, "call_target_name",
                        mr_string_attribute(module->arena, "ApproxTopK"));
    mr_op_set_operands(module, op, op->operand_count - 1, op->operands);
  } else if (mr_op_is_custom_call(op, "stablehlo.dynamic_top_k")) {
    make_top_k_static(builder, op);
  } else if (mr_op_is_custom_call(op, "stablehlo.dynamic_reduce_window")) {
    MR_TRY(make_window_static(builder, op));
  } else if (mr_op_is_custom_call(op, "stablehlo.dynamic_rng_bit_generator")) {
    MR_TRY(take_result_shape(builder, op, MR_OP_RNG_BIT_GENERATOR));
  }
  // Nothing has checked a custom call's ranks, which inference relies on.
  return op->opcode == MR_OP_CUSTOM_CALL ? MR_OK : mr_verify_op(module, op);
}

mr_status mr_make_op_static(const mr_builder *builder, mr_op *op) {
  static const char *const pad_names[] = {"edge_padding_low", "edge_padding_high",
                                          "interior_padding"};
  switch (op->opcode) {
    case MR_OP_CUSTOM_CALL:
      return make_call_static(builder, op);
    case MR_OP_DYNAMIC_BROADCAST_IN_DIM:
      return take_result_shape(builder, op, MR_OP_BROADCAST_IN_DIM);
    case MR_OP_DYNAMIC_IOTA:
      return take_result_shape(builder, op, MR_OP_IOTA);
    case MR_OP_DYNAMIC_RESHAPE:
      return take_result_shape(builder, op, MR_OP_RESHAPE);
    case MR_OP_RNG:
      return take_result_shape(builder, op, MR_OP_RNG);
    case MR_OP_DYNAMIC_PAD:
      if (take_lists(builder, op, 2, 3, pad_names)) become(builder, op, MR_OP_PAD, 2);
      return MR_OK;
    case MR_OP_DYNAMIC_CONV:
      make_convolution_static(builder, op);
      return MR_OK;
    case MR_OP_DYNAMIC_GATHER:
      make_gather_static(builder, op);
      return MR_OK;
    case MR_OP_REAL_DYNAMIC_SLICE:
      make_slice_static(builder, op);
      return MR_OK;
    case MR_OP_SET_DIMENSION_SIZE:
      make_size_static(builder, op);
      return MR_OK;
    default:
      return MR_OK;
  }
}
