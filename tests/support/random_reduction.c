#include <math.h>

#include "ir/geometry.h"
#include "support/random_ops.h"

mr_opcode mr_draw_combiner(mr_generator *state, mr_value **operand, int64_t count,
                           double *out_bound) {
  static const mr_opcode logical[] = {MR_OP_AND, MR_OP_OR, MR_OP_XOR};
  static const mr_opcode integral[] = {MR_OP_ADD,     MR_OP_ADD,     MR_OP_ADD, MR_OP_MULTIPLY,
                                       MR_OP_MAXIMUM, MR_OP_MINIMUM, MR_OP_XOR};
  mr_element_type type = (*operand)->type->element;
  *out_bound = mr_bound(state, *operand);
  if (type == MR_BOOL) return MR_DRAW_FROM(state, logical);
  if (mr_is_integer(type)) return MR_DRAW_FROM(state, integral);
  double room = mr_exact_limit(type) / (double)mr_max(count, 2);
  if (room >= MR_TAME_BOUND && (mr_is_complex(type) || !mr_one_in(state, 3))) {
    *operand = mr_tame(state, *operand, room);
    *out_bound = mr_bound(state, *operand) * (double)count;
    return MR_OP_ADD;
  }
  if (mr_is_complex(type)) return MR_OP_UNKNOWN;
  return mr_one_in(state, 2) ? MR_OP_MAXIMUM : MR_OP_MINIMUM;
}

// An initial value may be combined any number of times, so that must make no difference.
static mr_value *build_initial(mr_generator *state, mr_opcode combiner, mr_value *operand) {
  mr_element_type type = operand->type->element;
  int64_t value = combiner == MR_OP_MULTIPLY || combiner == MR_OP_AND;
  if (combiner == MR_OP_MAXIMUM || combiner == MR_OP_MINIMUM) {
    if (mr_one_in(state, 3)) return mr_tame(state, mr_obtain(state, type, MR_NO_INTEGERS), 0);
    int64_t greatest =
        mr_is_float(type)
            ? (int64_t)mr_bound(state, operand)
            : (int64_t)(UINT64_MAX >> (64 - mr_traits(type)->bits + mr_is_signed(type)));
    value = combiner == MR_OP_MINIMUM ? greatest : ~greatest + mr_is_float(type);
  }
  return mr_build_integer(&state->builder, type, MR_NO_INTEGERS, value);
}

static void set_padding(mr_generator *state, mr_op *op, const mr_window_axis *windows, int rank) {
  int64_t *amounts = MR_NEW_ARRAY(state->arena, int64_t, 2 * rank);
  for (int i = 0; i < rank; i++) {
    amounts[2 * i] = windows[i].low;
    amounts[2 * i + 1] = windows[i].high;
  }
  const mr_type *type = mr_tensor_type(state->arena, MR_I64, MR_INTEGERS(rank, 2));
  mr_op_set_attribute(state->program->module, op, "padding",
                      mr_dense_attribute(state->arena, type, amounts));
}

// `names` has those of the sizes, strides and the two dilations, or NULL for one that the op lacks.
static void set_windows(mr_generator *state, mr_op *op, const mr_window_axis *windows, int rank,
                        const char *const *names) {
  int64_t lists[4][MR_RANDOM_RANK];
  for (int i = 0; i < rank; i++) {
    lists[0][i] = windows[i].size;
    lists[1][i] = windows[i].stride;
    lists[2][i] = windows[i].base_dilation;
    lists[3][i] = windows[i].window_dilation;
  }
  for (size_t i = 0; i < MR_COUNT_OF(lists); i++) {
    if (names[i]) mr_give_list(state, op, names[i], lists[i], rank);
  }
  set_padding(state, op, windows, rank);
}

static mr_window_axis draw_window(mr_generator *state, int64_t input_size, bool dilates) {
  mr_window_axis window = {mr_draw(state, 1, mr_max(mr_min(input_size, 3), 1)), 1, 0, 0, 1, 1};
  if (mr_one_in(state, 3)) window.stride = mr_draw(state, 2, 3);
  if (mr_one_in(state, 2)) {
    window.low = mr_draw(state, dilates && input_size > 2 ? -1 : 0, window.size - 1);
    window.high = mr_draw(state, dilates && input_size > 2 ? -1 : 0, window.size - 1);
  }
  if (dilates && mr_one_in(state, 6)) window.base_dilation = 2;
  if (dilates && mr_one_in(state, 6)) window.window_dilation = 2;
  return window;
}

// Gives the number of windows along each axis, and their size.
static int64_t draw_windows(mr_generator *state, const mr_value *operand, bool dilates,
                            mr_window_axis *out_windows, mr_random_shape *out_shape) {
  *out_shape = mr_shape_of(operand);
  int64_t volume = 1;
  for (int i = 0; i < out_shape->rank; i++) {
    int64_t size = out_shape->sizes[i];
    out_windows[i] = (mr_window_axis){1, 1, 0, 0, 1, 1};
    if (volume < 9 && !mr_one_in(state, 3)) out_windows[i] = draw_window(state, size, dilates);
    out_shape->sizes[i] = mr_window_count(&out_windows[i], size);
    volume *= out_windows[i].size;
  }
  return volume;
}

static void add_reduce_window(mr_generator *state, mr_value *operand) {
  static const char *const names[] = {"window_dimensions", "window_strides", "base_dilations",
                                      "window_dilations"};
  mr_window_axis windows[MR_RANDOM_RANK];
  mr_random_shape shape;
  int64_t volume = draw_windows(state, operand, true, windows, &shape);
  int64_t axis = mr_draw(state, 0, shape.rank - 1);
  if (mr_one_in(state, 3) && mr_dimension(operand, axis) > 0 && mr_dimension(operand, axis) <= 70) {
    // A cumulative sum, as JAX writes it.
    shape = mr_shape_of(operand);
    volume = shape.sizes[axis];
    for (int i = 0; i < shape.rank; i++) windows[i] = (mr_window_axis){1, 1, 0, 0, 1, 1};
    windows[axis].size = volume;
    *(mr_one_in(state, 3) ? &windows[axis].high : &windows[axis].low) = volume - 1;
  }
  double bound = 0;
  mr_opcode combiner = mr_draw_combiner(state, &operand, volume, &bound);
  if (combiner == MR_OP_UNKNOWN) return;
  mr_value *operands[] = {operand, build_initial(state, combiner, operand)};
  const mr_type *type = mr_type_with_shape(state->arena, operand->type, mr_random_sizes(&shape));
  mr_op *op = mr_build_op(&state->builder, MR_OP_REDUCE_WINDOW, 2, operands, 1, &type);
  set_windows(state, op, windows, shape.rank, names);
  mr_build_combiner(&state->builder, op, combiner, type->element);
  mr_offer(state, op->results[0], fmax(bound, MR_TAME_BOUND));
}

// A combiner that is associative but not commutative, and uses a value from outside its region.
static void add_latest_nonzero(mr_generator *state, mr_op *op, mr_element_type type) {
  mr_builder before = mr_builder_before(state->program->module, op);
  mr_value *zero = mr_build_integer(&before, type, MR_NO_INTEGERS, 0);
  mr_builder inner =
      mr_builder_in_new_region(&before, op, 2, (const mr_type *[]){zero->type, zero->type});
  mr_value **in = inner.block->arguments.items;
  mr_value *latest =
      mr_build_select(&inner, mr_build_compare(&inner, "EQ", in[1], zero), in[0], in[1]);
  mr_build_return(&inner, 1, &latest);
}

static void add_scan(mr_generator *state, mr_value *operand) {
  int64_t axis = mr_draw(state, 0, mr_rank(operand) - 1);
  double bound = 0;
  mr_opcode combiner = mr_draw_combiner(state, &operand, mr_dimension(operand, axis), &bound);
  if (combiner == MR_OP_UNKNOWN) return;
  mr_op *op = mr_build_op(&state->builder, MR_OP_SCAN, 1, &operand, 1, &operand->type);
  mr_give_integer(state, op, "dimension", axis);
  mr_op_set_attribute(state->program->module, op, "reverse",
                      mr_bool_attribute(mr_one_in(state, 2)));
  if (mr_one_in(state, 4)) {
    add_latest_nonzero(state, op, operand->type->element);
  } else {
    mr_build_combiner(&state->builder, op, combiner, operand->type->element);
  }
  mr_offer(state, op->results[0], bound);
}

mr_value *mr_random_extreme(mr_generator *state) {
  static const mr_element_type types[] = {MR_F32, MR_F32, MR_F64, MR_BF16, MR_F16};
  static const double specials[] = {NAN, NAN, INFINITY, -INFINITY};
  const mr_builder *builder = &state->builder;
  mr_value *operand = mr_pick(state, 1);
  operand = mr_coerce(state, operand, MR_DRAW_FROM(state, types));
  mr_value *marked = mr_build_like(builder, operand, (double)mr_draw(state, -3, 9));
  mr_value *special = mr_build_like(builder, operand, MR_DRAW_FROM(state, specials));
  operand =
      mr_build_select(builder, mr_build_compare(builder, "EQ", operand, marked), special, operand);
  bool is_maximum = mr_one_in(state, 2);
  mr_value *initial = mr_build_real(builder, operand->type->element, MR_NO_INTEGERS,
                                    is_maximum ? -INFINITY : INFINITY);
  int64_t axis = mr_draw(state, 0, mr_rank(operand) - 1);
  return mr_build_reduce(builder, is_maximum ? MR_OP_MAXIMUM : MR_OP_MINIMUM, operand, initial,
                         MR_INTEGERS(axis));
}

static const mr_type *scalar_of(mr_generator *state, const mr_value *value) {
  return mr_type_with_shape(state->arena, value->type, MR_NO_INTEGERS);
}

// The greatest value with the least label that it has, as in an argmax.
static void add_variadic_reduce(mr_generator *state, mr_value *operand, mr_integers axes) {
  if (mr_is_complex(operand->type->element) || operand->type->element == MR_BOOL) {
    operand = mr_coerce(state, operand, MR_F32);
  }
  mr_value *labels = mr_one_in(state, 3) ? mr_obtain(state, MR_I32, mr_shape(operand))
                                         : mr_build_iota(&state->builder, MR_I32, mr_shape(operand),
                                                         (int)axes.items[0]);
  mr_value *operands[] = {operand, labels, build_initial(state, MR_OP_MAXIMUM, operand),
                          mr_build_integer(&state->builder, MR_I32, MR_NO_INTEGERS, 0)};
  mr_random_shape shape = {0};
  for (int i = 0; i < mr_rank(operand); i++) {
    if (!mr_integers_contain(axes, i)) shape.sizes[shape.rank++] = mr_dimension(operand, i);
  }
  const mr_type *types[] = {
      mr_type_with_shape(state->arena, operand->type, mr_random_sizes(&shape)),
      mr_type_with_shape(state->arena, labels->type, mr_random_sizes(&shape))};
  mr_op *op = mr_build_op(&state->builder, MR_OP_REDUCE, 4, operands, 2, types);
  mr_give_list(state, op, "dimensions", axes.items, axes.count);
  const mr_type *scalars[] = {operands[2]->type, operands[3]->type, operands[2]->type,
                              operands[3]->type};
  mr_builder inner = mr_builder_in_new_region(&state->builder, op, 4, scalars);
  mr_value **in = inner.block->arguments.items;
  mr_value *ties = mr_build_compare(&inner, "EQ", in[0], in[2]);
  ties = mr_build_binary(&inner, MR_OP_AND, ties, mr_build_compare(&inner, "LT", in[1], in[3]));
  mr_value *wins =
      mr_build_binary(&inner, MR_OP_OR, mr_build_compare(&inner, "GT", in[0], in[2]), ties);
  mr_value *best = mr_build_select(&inner, wins, in[0], in[2]);
  mr_build_return(&inner, 2, (mr_value *[]){best, mr_build_select(&inner, wins, in[1], in[3])});
  mr_offer(state, op->results[0], fmax(mr_bound(state, operand), MR_TAME_BOUND));
  mr_offer(state, op->results[1], 1);
}

static void add_reduce(mr_generator *state, mr_value *operand) {
  int64_t order[MR_RANDOM_RANK];
  mr_draw_permutation(state, mr_rank(operand), order);
  mr_integers axes = {order, mr_one_in(state, 2) ? 1 : (int)mr_draw(state, 1, mr_rank(operand))};
  if (mr_one_in(state, 4)) {
    add_variadic_reduce(state, operand, axes);
    return;
  }
  int64_t count = 1;
  for (int i = 0; i < axes.count; i++) count *= mr_dimension(operand, order[i]);
  double bound = 0;
  mr_opcode combiner = mr_draw_combiner(state, &operand, count, &bound);
  if (combiner == MR_OP_UNKNOWN) return;
  mr_value *initial = build_initial(state, combiner, operand);
  mr_offer(state, mr_build_reduce(&state->builder, combiner, operand, initial, axes),
           fmax(bound, MR_TAME_BOUND));
}

void mr_add_reduction(mr_generator *state) {
  static void (*const adders[])(mr_generator *, mr_value *) = {add_reduce, add_reduce, add_reduce,
                                                               add_reduce_window, add_scan};
  mr_value *operand = mr_pick(state, 1);
  MR_DRAW_FROM(state, adders)(state, operand);
}

static mr_value *pick_ordered(mr_generator *state) {
  mr_value *operand = mr_pick(state, 1);
  return mr_coerce(state, operand, mr_real_type(operand->type->element));
}

void mr_add_select_and_scatter(mr_generator *state) {
  static const char *const names[] = {"window_dimensions", "window_strides", NULL, NULL};
  mr_value *operand = pick_ordered(state);
  mr_window_axis windows[MR_RANDOM_RANK];
  mr_random_shape shape;
  int64_t volume = draw_windows(state, operand, false, windows, &shape);
  mr_value *source = mr_obtain(state, operand->type->element, mr_random_sizes(&shape));
  double bound = 0;
  mr_opcode combiner = mr_draw_combiner(state, &source, volume, &bound);
  mr_value *operands[] = {operand, source, build_initial(state, combiner, source)};
  mr_op *op =
      mr_build_op(&state->builder, MR_OP_SELECT_AND_SCATTER, 3, operands, 1, &operand->type);
  set_windows(state, op, windows, shape.rank, names);
  const mr_type *scalars[] = {operands[2]->type, operands[2]->type};
  mr_builder inner = mr_builder_in_new_region(&state->builder, op, 2, scalars);
  mr_value **in = inner.block->arguments.items;
  mr_value *keeps = mr_build_compare(&inner, mr_one_in(state, 2) ? "GE" : "LT", in[0], in[1]);
  mr_build_return(&inner, 1, &keeps);
  mr_build_combiner(&state->builder, op, combiner, operand->type->element);
  mr_offer(state, op->results[0], fmax(bound, MR_TAME_BOUND));
}

void mr_add_sort(mr_generator *state) {
  mr_value *operands[3] = {pick_ordered(state)};
  const mr_type *types[3];
  const mr_type *scalars[6];
  int count = (int)mr_draw(state, 1, MR_COUNT_OF(operands));
  for (int i = 0; i < count; i++) {
    if (i > 0) operands[i] = mr_obtain(state, mr_draw_element(state), mr_shape(operands[0]));
    types[i] = operands[i]->type;
    scalars[2 * i] = scalars[2 * i + 1] = scalar_of(state, operands[i]);
  }
  mr_op *op = mr_build_op(&state->builder, MR_OP_SORT, count, operands, count, types);
  mr_give_integer(state, op, "dimension", mr_draw(state, -1, mr_rank(operands[0]) - 1));
  mr_op_set_attribute(state->program->module, op, "is_stable", mr_bool_attribute(true));
  mr_builder inner = mr_builder_in_new_region(&state->builder, op, 2 * count, scalars);
  mr_value **in = inner.block->arguments.items;
  mr_value *precedes = mr_build_compare(&inner, mr_one_in(state, 2) ? "LT" : "GT", in[0], in[1]);
  if (count > 1 && !mr_is_complex(types[1]->element) && mr_one_in(state, 2)) {
    mr_value *ties = mr_build_compare(&inner, "EQ", in[0], in[1]);
    precedes =
        mr_build_select(&inner, ties, mr_build_compare(&inner, "LT", in[2], in[3]), precedes);
  }
  mr_build_return(&inner, 1, &precedes);
  for (int i = 0; i < count; i++) mr_offer(state, op->results[i], mr_bound(state, operands[i]));
}

// Tames two factors so that sums of `count` products are exact, and gives the type of the sums.
static mr_element_type prepare_factors(mr_generator *state, mr_value **factors, int64_t count,
                                       double *out_bound) {
  mr_element_type type = factors[0]->type->element;
  double terms = (double)mr_max(count, 1) * (mr_is_complex(type) ? 2 : 1);
  bool must_widen = terms * MR_TAME_BOUND * MR_TAME_BOUND > mr_exact_limit(type);
  if (must_widen || mr_one_in(state, 5)) {
    if (mr_is_float(type) && mr_traits(type)->bits < 32) type = MR_F32;
    if (mr_is_integer(type) && mr_traits(type)->bits < 32) type = MR_I32;
  }
  for (int i = 0; i < 2; i++)
    factors[i] = mr_tame(state, factors[i], sqrt(mr_exact_limit(type) / terms));
  *out_bound = terms * mr_bound(state, factors[0]) * mr_bound(state, factors[1]);
  return type;
}

void mr_add_dot(mr_generator *state) {
  mr_value *left = mr_pick(state, 1);
  int64_t left_axes[MR_RANDOM_RANK];
  int64_t right_axes[MR_RANDOM_RANK];
  mr_draw_permutation(state, mr_rank(left), left_axes);
  int contracted = mr_one_in(state, 4) ? (int)mr_draw(state, 0, mr_min(mr_rank(left), 2)) : 1;
  int batched = mr_one_in(state, 3) && contracted < mr_rank(left);
  int shared = contracted + batched;
  int64_t depth = 1;
  for (int i = 0; i < contracted; i++) depth *= mr_dimension(left, left_axes[i]);
  int64_t left_count = mr_max(mr_type_element_count(left->type), 1);
  int64_t room = mr_min(64, state->most_elements * mr_min(depth, 32) / left_count);
  int free_rank = (int)mr_min(mr_draw(state, 1, 6) / 3 + mr_one_in(state, 2),
                              MR_RANDOM_RANK - mr_max(mr_rank(left), shared));
  mr_random_shape extra = mr_draw_shape(state, free_rank, room);
  mr_random_shape shape = {shared + free_rank};
  mr_draw_permutation(state, shape.rank, right_axes);
  for (int i = 0; i < shape.rank; i++) {
    shape.sizes[right_axes[i]] =
        i < shared ? mr_dimension(left, left_axes[i]) : extra.sizes[i - shared];
  }
  mr_value *factors[] = {left, mr_obtain(state, left->type->element, mr_random_sizes(&shape))};
  double bound = 0;
  mr_element_type type = prepare_factors(state, factors, depth, &bound);
  if (bound > mr_exact_limit(type)) return;
  mr_dot_axes axes = {{left_axes + contracted, batched},
                      {right_axes + contracted, batched},
                      {left_axes, contracted},
                      {right_axes, contracted}};
  mr_offer(state, mr_build_dot(&state->builder, factors[0], factors[1], axes, type), bound);
}

// Each of the three layouts lists the two axes that are not spatial, and then the others.
static void set_layouts(mr_generator *state, mr_op *op, int64_t layouts[][MR_RANDOM_RANK],
                        int spatial_rank) {
  static const char *const names[3][3] = {
      {"input_batch_dimension", "input_feature_dimension", "input_spatial_dimensions"},
      {"kernel_output_feature_dimension", "kernel_input_feature_dimension",
       "kernel_spatial_dimensions"},
      {"output_batch_dimension", "output_feature_dimension", "output_spatial_dimensions"}};
  mr_field fields[9];
  for (int i = 0; i < 3; i++) {
    for (int k = 0; k < 2; k++)
      fields[3 * i + k] =
          (mr_field){names[i][k], mr_integer_attribute(state->arena, MR_I64, layouts[i][k])};
    mr_integers spatial = {layouts[i] + 2, spatial_rank};
    fields[3 * i + 2] = (mr_field){names[i][2], mr_integers_attribute(state->arena, spatial)};
  }
  mr_op_set_attribute(
      state->program->module, op, "dimension_numbers",
      mr_struct_attribute(state->arena, "stablehlo.conv", MR_COUNT_OF(fields), fields));
}

void mr_add_convolution(mr_generator *state) {
  static const char *const names[] = {NULL, "window_strides", "lhs_dilation", "rhs_dilation"};
  int spatial_rank = mr_one_in(state, 5) ? (int)mr_draw(state, 0, 3) : (int)mr_draw(state, 1, 2);
  int64_t feature_groups = mr_one_in(state, 3) ? mr_draw(state, 2, 9) : 1;
  int64_t batch_groups = feature_groups == 1 && mr_one_in(state, 6) ? 2 : 1;
  int64_t batch = mr_draw(state, 1, 2);
  int64_t widest = feature_groups > 1 ? 2 : 18;
  int64_t depth = mr_draw(state, 1, widest);
  int64_t features = mr_draw(state, 1, widest) * feature_groups * batch_groups;
  int64_t sizes[3][MR_RANDOM_RANK] = {
      {batch * batch_groups, depth * feature_groups}, {features, depth}, {batch, features}};
  mr_random_shape image =
      mr_draw_shape(state, spatial_rank, mr_min(state->most_elements / 8 + 6, 400));
  mr_window_axis windows[MR_RANDOM_RANK];
  int64_t reversal[MR_RANDOM_RANK];
  for (int i = 0; i < spatial_rank; i++) {
    windows[i] = draw_window(state, image.sizes[i], true);
    reversal[i] = mr_one_in(state, 8);
    sizes[0][i + 2] = image.sizes[i];
    sizes[1][i + 2] = windows[i].size;
    sizes[2][i + 2] = mr_window_count(&windows[i], image.sizes[i]);
    depth *= windows[i].size;
  }
  int64_t layouts[3][MR_RANDOM_RANK];
  mr_random_shape shapes[3];
  for (int i = 0; i < 3; i++) {
    shapes[i].rank = spatial_rank + 2;
    mr_draw_permutation(state, shapes[i].rank, layouts[i]);
    for (int k = 0; k < shapes[i].rank; k++) shapes[i].sizes[layouts[i][k]] = sizes[i][k];
  }
  mr_element_type element = mr_draw_element(state);
  mr_value *factors[2];
  for (int i = 0; i < 2; i++) factors[i] = mr_obtain(state, element, mr_random_sizes(&shapes[i]));
  double bound = 0;
  element = prepare_factors(state, factors, depth, &bound);
  const mr_type *type = mr_tensor_type(state->arena, element, mr_random_sizes(&shapes[2]));
  mr_op *op = mr_build_op(&state->builder, MR_OP_CONVOLUTION, 2, factors, 1, &type);
  set_layouts(state, op, layouts, spatial_rank);
  set_windows(state, op, windows, spatial_rank, names);
  mr_attribute *flags = MR_NEW(state->arena, mr_attribute);
  *flags = *mr_integers_attribute(state->arena, (mr_integers){reversal, spatial_rank});
  flags->type = mr_scalar_type(state->arena, MR_BOOL);
  mr_op_set_attribute(state->program->module, op, "window_reversal", flags);
  mr_give_integer(state, op, "feature_group_count", feature_groups);
  mr_give_integer(state, op, "batch_group_count", batch_groups);
  mr_offer(state, op->results[0], bound);
}
