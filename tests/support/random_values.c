#include "support/random_values.h"

#include <math.h>

#include "eval/tensor.h"

mr_element_type mr_draw_element(mr_generator *state) {
  if (!mr_one_in(state, 3)) return state->favourite;
  // The last float type is left out, since it has neither a zero nor a sign.
  return (mr_element_type)mr_draw(state, MR_BOOL, mr_one_in(state, 4) ? MR_F8E5M2FNUZ : MR_C128);
}

static int64_t draw_size(mr_generator *state, int64_t most) {
  if (mr_one_in(state, 80)) return 0;
  if (mr_one_in(state, 3)) return mr_min(mr_draw(state, 1, 5), most);
  if (mr_one_in(state, 3)) return mr_draw(state, 1, most);
  int64_t width = (int64_t)1 << mr_draw(state, 2, 8);
  while (width > most) width /= 2;
  return mr_max(1, mr_min(width + mr_draw(state, -1, 1), most));
}

void mr_draw_permutation(mr_generator *state, int count, int64_t *out_items) {
  bool shuffles = !mr_one_in(state, 3);
  for (int i = 0; i < count; i++) {
    int64_t other = shuffles ? mr_draw(state, 0, i) : i;
    out_items[i] = i;
    out_items[i] = out_items[other];
    out_items[other] = i;
  }
}

mr_random_shape mr_draw_shape(mr_generator *state, int rank, int64_t most_elements) {
  mr_random_shape shape = {rank};
  int64_t order[MR_RANDOM_RANK];
  mr_draw_permutation(state, rank, order);
  int64_t room = mr_max(most_elements, 1);
  for (int i = rank - 1; i >= 0; i--) {
    int64_t share = (int64_t)(2 * pow((double)room, 1.0 / (i + 1)));
    bool fills = i == 0 && mr_one_in(state, 2);
    shape.sizes[order[i]] =
        fills ? mr_draw(state, (room + 1) / 2, room) : draw_size(state, mr_min(share, room));
    room /= mr_max(shape.sizes[order[i]], 1);
  }
  return shape;
}

mr_random_shape mr_shape_of(const mr_value *value) {
  mr_random_shape shape = {mr_rank(value)};
  for (int i = 0; i < shape.rank; i++) shape.sizes[i] = mr_dimension(value, i);
  return shape;
}

static bool is_inexact(mr_element_type type) {
  return mr_is_float(mr_real_type(type));
}

double mr_exact_limit(mr_element_type type) {
  if (!is_inexact(type)) return INFINITY;
  const mr_element_traits *traits = mr_traits(mr_real_type(type));
  return traits->bits <= 8 ? MR_TAME_BOUND : ldexp(1, (int)mr_min(traits->mantissa_bits + 1, 30));
}

double mr_bound(const mr_generator *state, const mr_value *value) {
  return is_inexact(value->type->element) ? *(double *)mr_map_get(&state->bounds, value) : 1;
}

mr_value *mr_bounded(mr_generator *state, mr_value *value, double bound) {
  if (mr_map_get(&state->bounds, value)) return value;
  bound = fmax(bound, 1);
  mr_map_put(state->arena, &state->bounds, value,
             mr_arena_copy(state->arena, &bound, sizeof bound));
  return value;
}

void mr_offer(mr_generator *state, mr_value *value, double bound) {
  if (mr_type_element_count(value->type) > 4 * state->most_elements) return;
  MR_PUSH(state->arena, &state->visible, mr_bounded(state, value, bound));
}

// A remainder, unlike a clamp, keeps a wrong operand from giving the right result.
static mr_value *reduce_range(mr_generator *state, mr_value *value) {
  const mr_builder *builder = &state->builder;
  mr_element_type type = value->type->element;
  if (mr_is_complex(type)) {
    mr_value *real = reduce_range(state, mr_build_unary(builder, MR_OP_REAL, value));
    mr_value *imaginary = reduce_range(state, mr_build_unary(builder, MR_OP_IMAG, value));
    return mr_build_binary(builder, MR_OP_COMPLEX, real, imaginary);
  }
  if (mr_is_float(type)) value = mr_build_convert(builder, value, MR_I32);
  mr_value *divisor = mr_build_like(builder, value, MR_TAME_BOUND);
  return mr_build_convert(builder, mr_build_binary(builder, MR_OP_REMAINDER, value, divisor), type);
}

mr_value *mr_tame(mr_generator *state, mr_value *value, double bound) {
  if (mr_bound(state, value) <= fmax(bound, MR_TAME_BOUND)) return value;
  return mr_bounded(state, reduce_range(state, value), MR_TAME_BOUND);
}

mr_value *mr_coerce(mr_generator *state, mr_value *value, mr_element_type type) {
  mr_element_type from = value->type->element;
  if (from == type) return value;
  if (mr_is_complex(from) && !mr_is_complex(type)) {
    mr_value *part =
        mr_build_unary(&state->builder, mr_one_in(state, 2) ? MR_OP_REAL : MR_OP_IMAG, value);
    return mr_coerce(state, mr_bounded(state, part, mr_bound(state, value)), type);
  }
  value = mr_tame(state, value, mr_exact_limit(type));
  double bound = is_inexact(from) ? mr_bound(state, value) : ldexp(1, mr_traits(from)->bits) - 1;
  if (bound > mr_exact_limit(type)) {
    value = reduce_range(state, value);
    bound = MR_TAME_BOUND;
  }
  return mr_bounded(state, mr_build_convert(&state->builder, value, type), bound);
}

static mr_value *add_input(mr_generator *state, const mr_tensor *contents, bool is_constant) {
  const mr_attribute *dense = mr_dense_attribute(state->arena, contents->type, contents->data);
  if (is_constant) return mr_build_constant(&state->builder, dense);
  MR_PUSH(state->arena, &state->program->arguments, dense);
  return mr_function_add_argument(state->program->module, state->function, dense->type, NULL);
}

static mr_value *make_fresh(mr_generator *state, mr_element_type type, mr_integers shape) {
  if (shape.count > 0 && type != MR_BOOL && mr_one_in(state, 12)) {
    int axis = (int)mr_draw(state, 0, shape.count - 1);
    mr_element_type counter = shape.items[axis] <= mr_exact_limit(type) ? type : MR_I32;
    mr_value *iota = mr_build_iota(&state->builder, counter, shape, axis);
    return mr_coerce(state, mr_bounded(state, iota, (double)shape.items[axis]), type);
  }
  if (mr_one_in(state, 12)) {
    mr_value *splat = mr_build_integer(&state->builder, type, shape, mr_draw(state, -1, 2));
    return mr_bounded(state, splat, 2);
  }
  int64_t bound = mr_exact_limit(type) > 1000 && mr_one_in(state, 2) ? 30 : MR_TAME_BOUND;
  bool fills_bits = mr_one_in(state, 3);
  mr_tensor contents = mr_tensor_create(state->arena, mr_tensor_type(state->arena, type, shape));
  for (int64_t i = 0; i < contents.count; i++) {
    mr_number number = {mr_draw(state, -bound, bound)};
    number.real = (double)number.integer;
    number.imaginary = (double)mr_draw(state, -bound, bound);
    if (fills_bits) number.integer = (int64_t)mr_test_random(&state->seed);
    if (type == MR_BOOL) number.integer &= 1;
    mr_tensor_set(&contents, i, number);
  }
  bool is_constant = contents.count <= 64 && mr_one_in(state, 5);
  return mr_bounded(state, add_input(state, &contents, is_constant), (double)bound);
}

static mr_value *draw_visible(mr_generator *state) {
  int last = state->visible.count - 1;
  return state->visible.items[mr_draw(state, mr_one_in(state, 3) ? 0 : mr_max(last - 2, 0), last)];
}

mr_value *mr_pick(mr_generator *state, int least_rank) {
  for (int attempt = 0; attempt < 4 && state->visible.count && !mr_one_in(state, 12); attempt++) {
    mr_value *value = draw_visible(state);
    if (mr_rank(value) >= least_rank && (value->type->shape.count || mr_one_in(state, 3)))
      return value;
  }
  mr_random_shape shape =
      mr_draw_shape(state, (int)mr_draw(state, least_rank, 3), state->most_elements);
  mr_value *fresh = make_fresh(state, mr_draw_element(state), mr_random_sizes(&shape));
  mr_offer(state, fresh, 0);
  return fresh;
}

// Cuts or pads each axis to its new size.
static mr_value *resize(mr_generator *state, mr_value *value, mr_integers shape) {
  int64_t starts[MR_RANDOM_RANK] = {0};
  int64_t limits[MR_RANDOM_RANK] = {0};
  int64_t low[MR_RANDOM_RANK] = {0};
  int64_t high[MR_RANDOM_RANK] = {0};
  for (int i = 0; i < shape.count; i++) {
    int64_t kept = mr_min(shape.items[i], mr_dimension(value, i));
    starts[i] = mr_draw(state, 0, mr_dimension(value, i) - kept);
    limits[i] = starts[i] + kept;
    low[i] = mr_draw(state, 0, shape.items[i] - kept);
    high[i] = shape.items[i] - kept - low[i];
  }
  mr_value *part = mr_build_slice(&state->builder, value, starts, limits, NULL);
  mr_value *filler = mr_build_integer(&state->builder, value->type->element, MR_NO_INTEGERS, 1);
  return mr_build_pad(&state->builder, part, filler, low, high, NULL);
}

static mr_value *adapt_shape(mr_generator *state, mr_value *value, mr_integers shape) {
  int64_t count = mr_integers_product(shape);
  if (count == mr_type_element_count(value->type))
    return mr_build_reshape(&state->builder, value, shape);
  if (mr_rank(value) == shape.count) return resize(state, value, shape);
  int64_t axes[MR_RANDOM_RANK] = {0};
  int64_t sizes[MR_RANDOM_RANK] = {0};
  if (mr_rank(value) < shape.count && count > 0) {
    mr_draw_permutation(state, shape.count, axes);
    for (int i = 0; i < mr_rank(value); i++) sizes[i] = shape.items[axes[i]];
    value = resize(state, value, (mr_integers){sizes, mr_rank(value)});
    return mr_build_broadcast(&state->builder, value, shape, (mr_integers){axes, mr_rank(value)});
  }
  value = mr_build_reshape(&state->builder, value, MR_INTEGERS(mr_type_element_count(value->type)));
  return mr_build_reshape(&state->builder, resize(state, value, MR_INTEGERS(count)), shape);
}

mr_value *mr_obtain(mr_generator *state, mr_element_type type, mr_integers shape) {
  if (!state->visible.count || mr_one_in(state, 4)) return make_fresh(state, type, shape);
  mr_value *value = draw_visible(state);
  for (int attempt = 0; attempt < 3 && !mr_integers_equal(mr_shape(value), shape); attempt++) {
    value = draw_visible(state);
  }
  bool is_mostly_padding = mr_rank(value) >= shape.count &&
                           4 * mr_type_element_count(value->type) < mr_integers_product(shape);
  if (is_mostly_padding) return make_fresh(state, type, shape);
  return mr_coerce(
      state, mr_bounded(state, adapt_shape(state, value, shape), mr_bound(state, value)), type);
}

mr_value *mr_obtain_indices(mr_generator *state, mr_element_type type, mr_integers shape,
                            int64_t greatest) {
  if (mr_one_in(state, 3)) return mr_obtain(state, type, shape);
  static const int64_t extremes[] = {INT64_MIN, INT64_MAX, INT32_MIN,
                                     INT32_MAX, -1,        (int64_t)1 << 32};
  mr_tensor contents = mr_tensor_create(state->arena, mr_tensor_type(state->arena, type, shape));
  for (int64_t i = 0; i < contents.count; i++) {
    int64_t margin = mr_one_in(state, 4) ? 2 : 0;
    int64_t index = mr_draw(state, -margin, mr_max(greatest, 0) + margin);
    mr_tensor_set(&contents, i,
                  (mr_number){mr_one_in(state, 16) ? MR_DRAW_FROM(state, extremes) : index});
  }
  return add_input(state, &contents, contents.count <= 64 && mr_one_in(state, 4));
}

void mr_give_list(mr_generator *state, mr_op *op, const char *name, const int64_t *items,
                  int count) {
  mr_op_set_attribute(state->program->module, op, name,
                      mr_integers_attribute(state->arena, (mr_integers){items, count}));
}

void mr_give_integer(mr_generator *state, mr_op *op, const char *name, int64_t value) {
  mr_op_set_attribute(state->program->module, op, name,
                      mr_integer_attribute(state->arena, MR_I64, value));
}
