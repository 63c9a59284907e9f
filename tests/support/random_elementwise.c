#include <math.h>

#include "support/random_ops.h"

static void add_selection(mr_generator *state, mr_value *left, mr_value *right) {
  static const char *const directions[] = {"EQ", "NE", "LT", "LE", "GT", "GE"};
  bool is_ordered = !mr_is_complex(left->type->element);
  const char *direction = directions[mr_draw(state, 0, is_ordered ? 5 : 1)];
  mr_value *condition = mr_build_compare(&state->builder, direction, left, right);
  if (mr_one_in(state, 3)) mr_offer(state, condition, 1);
  if (mr_one_in(state, 4)) condition = mr_obtain(state, MR_BOOL, MR_NO_INTEGERS);
  if (mr_one_in(state, 2)) left = mr_obtain(state, left->type->element, mr_shape(left));
  mr_offer(state, mr_build_select(&state->builder, condition, left, right),
           fmax(mr_bound(state, left), mr_bound(state, right)));
}

static void add_clamp(mr_generator *state, mr_value *operand, mr_value *upper) {
  mr_value *lower = mr_obtain(state, operand->type->element, MR_NO_INTEGERS);
  mr_value *clamped =
      mr_build_value(&state->builder, MR_OP_CLAMP, 3, (mr_value *[]){lower, operand, upper},
                     operand->type, NULL, NULL);
  double bound = fmax(mr_bound(state, lower), mr_bound(state, upper));
  mr_offer(state, clamped, fmax(bound, mr_bound(state, operand)));
}

static void add_integer_op(mr_generator *state, mr_value *left, mr_value *right) {
  // Booleans have the first six.
  static const mr_opcode binary[] = {MR_OP_AND,
                                     MR_OP_OR,
                                     MR_OP_XOR,
                                     MR_OP_XOR,
                                     MR_OP_MAXIMUM,
                                     MR_OP_MINIMUM,
                                     MR_OP_ADD,
                                     MR_OP_ADD,
                                     MR_OP_ADD,
                                     MR_OP_SUBTRACT,
                                     MR_OP_SUBTRACT,
                                     MR_OP_MULTIPLY,
                                     MR_OP_MULTIPLY,
                                     MR_OP_DIVIDE,
                                     MR_OP_REMAINDER,
                                     MR_OP_SHIFT_LEFT,
                                     MR_OP_SHIFT_RIGHT_ARITHMETIC,
                                     MR_OP_SHIFT_RIGHT_LOGICAL};
  static const mr_opcode unary[] = {MR_OP_NOT, MR_OP_NEGATE, MR_OP_POPCNT,
                                    MR_OP_COUNT_LEADING_ZEROS};
  bool is_boolean = left->type->element == MR_BOOL;
  if (mr_one_in(state, 5)) {
    mr_offer(
        state,
        mr_build_unary(&state->builder, is_boolean ? MR_OP_NOT : MR_DRAW_FROM(state, unary), left),
        1);
    return;
  }
  mr_opcode opcode = is_boolean ? binary[mr_draw(state, 0, 5)] : MR_DRAW_FROM(state, binary);
  mr_offer(state, mr_build_binary(&state->builder, opcode, left, right), 1);
}

static void add_float_op(mr_generator *state, mr_value *left, mr_value *right) {
  // Complex numbers have only the first of these.
  static const mr_opcode unary[] = {MR_OP_NEGATE, MR_OP_ABS, MR_OP_SIGN, MR_OP_FLOOR};
  const mr_builder *builder = &state->builder;
  bool is_complex = mr_is_complex(left->type->element);
  double limit = mr_exact_limit(left->type->element);
  if (mr_one_in(state, 6)) {
    mr_opcode opcode = is_complex ? unary[0] : MR_DRAW_FROM(state, unary);
    mr_offer(state, mr_build_unary(builder, opcode, left), mr_bound(state, left));
  } else if (limit == MR_TAME_BOUND || (!is_complex && mr_one_in(state, 5))) {
    mr_opcode opcode = mr_one_in(state, 2) ? MR_OP_MAXIMUM : MR_OP_MINIMUM;
    mr_offer(state, mr_build_binary(builder, opcode, left, right),
             fmax(mr_bound(state, left), mr_bound(state, right)));
  } else if (mr_one_in(state, 3)) {
    left = mr_tame(state, left, sqrt(limit / 2));
    right = mr_tame(state, right, sqrt(limit / 2));
    mr_offer(state, mr_build_binary(builder, MR_OP_MULTIPLY, left, right),
             (1 + is_complex) * mr_bound(state, left) * mr_bound(state, right));
  } else {
    left = mr_tame(state, left, limit / 2);
    right = mr_tame(state, right, limit / 2);
    mr_opcode opcode = mr_one_in(state, 2) ? MR_OP_ADD : MR_OP_SUBTRACT;
    mr_offer(state, mr_build_binary(builder, opcode, left, right),
             mr_bound(state, left) + mr_bound(state, right));
  }
}

// Splits integers into bytes, or reads bytes as signed.
static void add_bitcast(mr_generator *state, mr_value *operand) {
  mr_random_shape shape = mr_shape_of(operand);
  int size = mr_traits(operand->type->element)->size;
  if (size > 1) shape.sizes[shape.rank++] = size;
  const mr_type *type = mr_tensor_type(state->arena, MR_I8, mr_random_sizes(&shape));
  mr_offer(state,
           mr_build_value(&state->builder, MR_OP_BITCAST_CONVERT, 1, &operand, type, NULL, NULL),
           1);
}

void mr_add_elementwise(mr_generator *state) {
  mr_value *left = mr_pick(state, 0);
  mr_element_type type = left->type->element;
  if (mr_one_in(state, 8)) {
    mr_offer(state, mr_coerce(state, left, mr_draw_element(state)), 0);
    return;
  }
  bool has_bytes = mr_is_integer(type) && mr_traits(type)->bits >= 8;
  if (has_bytes && mr_rank(left) < MR_RANDOM_RANK && mr_one_in(state, 20)) {
    add_bitcast(state, left);
    return;
  }
  mr_value *right = mr_obtain(state, type, mr_shape(left));
  if (mr_one_in(state, 7)) {
    add_selection(state, left, right);
  } else if (mr_one_in(state, 20) && !mr_is_complex(type)) {
    add_clamp(state, left, right);
  } else if (mr_is_float(mr_real_type(type))) {
    add_float_op(state, left, right);
  } else {
    add_integer_op(state, left, right);
  }
}
