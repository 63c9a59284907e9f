// Expands rng_bit_generator and rng into integer arithmetic.
//
// An rng op has no state to advance, and the specification lets it be deterministic. Each draws
// from a stream of its own, keyed by its place in the program and the steps of the loops around it.
#include <math.h>

#include "base/hash.h"
#include "compiler/passes/build.h"
#include "compiler/passes/match.h"
#include "compiler/passes/random_bits.h"
#include "compiler/passes/rewrite.h"
#include "compiler/passes/transforms.h"

static mr_value *build_bitcast(const mr_builder *builder, mr_value *value, const mr_type *type) {
  return mr_build_value(builder, MR_OP_BITCAST_CONVERT, 1, &value, type, NULL, NULL);
}

// The state is a list of 64-bit words, or of their halves.
static mr_value *state_as_words(const mr_builder *builder, mr_value *state) {
  if (mr_traits(state->type->element)->bits == 64) return mr_build_bitcast(builder, state, MR_U64);
  int64_t count = mr_element_count(state) / 2;
  mr_value *pairs = mr_build_reshape(builder, state, MR_INTEGERS(count, 2));
  return build_bitcast(builder, pairs,
                       mr_tensor_type(builder->module->arena, MR_U64, MR_INTEGERS(count)));
}

static mr_value *words_as_state(const mr_builder *builder, mr_value *words, const mr_type *type) {
  if (mr_traits(type->element)->bits == 64) return mr_build_bitcast(builder, words, type->element);
  mr_integers shape = MR_INTEGERS(mr_element_count(words), 2);
  mr_value *pairs =
      build_bitcast(builder, words, mr_type_with_shape(builder->module->arena, type, shape));
  return mr_build_reshape(builder, pairs, type->shape);
}

static mr_status lower_bit_generator(const mr_builder *builder, mr_op *op) {
  const mr_type *state_type = op->operands[0]->type;
  const mr_type *type = op->results[1]->type;
  mr_element_type unsigned_type =
      mr_element_type_of(MR_KIND_UNSIGNED, mr_traits(type->element)->bits);
  if (!mr_op_is_plain(op) || !unsigned_type || type->element == MR_BOOL) return MR_OK;
  bool is_threefry = mr_get_text_is(op->attributes, "rng_algorithm", "THREE_FRY");
  int64_t state_bytes = mr_type_byte_size(state_type);
  if (!mr_is_integer(state_type->element) || mr_traits(state_type->element)->bits < 32 ||
      state_type->shape.count != 1 || (state_bytes != 16 && (state_bytes != 24 || is_threefry))) {
    return mr_op_error(op, MR_INVALID_ARGUMENT,
                       "the state must be two 64-bit words, or three for Philox, but is %s",
                       mr_type_text(builder->module->arena, state_type));
  }
  mr_value *state = state_as_words(builder, op->operands[0]);
  int word_count = (int)mr_element_count(state);
  // With two words, Philox takes the key for the upper half of its counter.
  mr_generator generator = {.key = mr_build_element(builder, state, 0)};
  generator.counter = mr_build_element(builder, state, 1);
  generator.counter_high = mr_build_element(builder, state, 2 % word_count);

  mr_element_type word = unsigned_type == MR_U64 ? MR_U64 : MR_U32;
  mr_value *bits =
      (is_threefry ? mr_build_threefry : mr_build_philox)(builder, &generator, word, type->shape);
  bits = mr_build_bitcast(builder, mr_build_convert(builder, bits, unsigned_type), type->element);
  mr_value *words[] = {generator.key, generator.counter, generator.counter_high};
  for (int i = 0; i < word_count; i++)
    words[i] = mr_build_reshape(builder, words[i], MR_INTEGERS(1));
  state = words_as_state(builder, mr_build_concatenate(builder, word_count, words, 0), state_type);
  mr_op_replace(op, (mr_value *[]){state, bits});
  return MR_OK;
}

static mr_value *scale(const mr_builder *builder, mr_value *value, double factor) {
  return mr_build_binary(builder, MR_OP_MULTIPLY, value, mr_build_like(builder, value, factor));
}

// In [0, 1), as f64.
static mr_value *draw_unit(const mr_builder *builder, mr_generator *generator, mr_integers shape) {
  mr_value *bits = mr_build_threefry(builder, generator, MR_U64, shape);
  bits = mr_build_with_integer(builder, MR_OP_SHIFT_RIGHT_LOGICAL, bits, 11);
  return scale(builder, mr_build_convert(builder, bits, MR_F64), 0x1p-53);
}

// The Box-Muller transform.
static mr_value *draw_normal(const mr_builder *builder, mr_generator *generator,
                             mr_integers shape) {
  mr_value *negated = scale(builder, draw_unit(builder, generator, shape), -1);
  mr_value *square = scale(builder, mr_build_unary(builder, MR_OP_LOG_PLUS_ONE, negated), -2);
  mr_value *angle = scale(builder, draw_unit(builder, generator, shape), 2 * M_PI);
  mr_value *radius = mr_build_unary(builder, MR_OP_SQRT, square);
  return mr_build_binary(builder, MR_OP_MULTIPLY, radius,
                         mr_build_unary(builder, MR_OP_COSINE, angle));
}

static mr_value *draw(const mr_builder *builder, const mr_op *op, mr_generator *generator) {
  mr_element_type type = op->results[0]->type->element;
  mr_integers shape = mr_shape(op->results[0]);
  mr_element_type working = mr_is_float(type) ? MR_F64 : MR_U64;
  mr_value *a = mr_build_filled(builder, op->operands[0], shape);
  mr_value *b = mr_build_filled(builder, op->operands[1], shape);
  mr_value *base = mr_build_convert(builder, a, working);
  mr_value *spread = mr_build_convert(builder, b, working);
  bool is_normal = mr_get_text_is(op->attributes, "rng_distribution", "NORMAL");
  if (!is_normal) spread = mr_build_binary(builder, MR_OP_SUBTRACT, spread, base);
  mr_value *offset = NULL;
  if (working == MR_U64) {
    mr_value *bits = mr_build_threefry(builder, generator, MR_U64, shape);
    offset = mr_build_binary(builder, MR_OP_REMAINDER, bits, spread);
  } else {
    mr_value *variate = (is_normal ? draw_normal : draw_unit)(builder, generator, shape);
    offset = mr_build_binary(builder, MR_OP_MULTIPLY, variate, spread);
  }
  mr_value *value =
      mr_build_convert(builder, mr_build_binary(builder, MR_OP_ADD, base, offset), type);
  if (is_normal) return value;
  // Rounding may reach the upper bound, which the interval leaves out.
  return mr_build_select(builder, mr_build_compare(builder, "LT", value, b), value, a);
}

static bool has_rng(const mr_op *op) {
  for (int i = 0; i < op->region_count; i++) {
    MR_FOR_EACH_OP (inner, op->regions[i]) {
      if (has_rng(inner)) return true;
    }
  }
  return op->opcode == MR_OP_RNG;
}

// One step of a linear congruential generator, with Knuth's constants for 64 bits.
static mr_value *next_key(const mr_builder *builder, mr_value *key) {
  key = mr_build_with_integer(builder, MR_OP_MULTIPLY, key, 6364136223846793005);
  return mr_build_with_integer(builder, MR_OP_ADD, key, 1442695040888963407);
}

// Gives the loop one more carry, a key that changes on each step.
static mr_op *add_key_carry(const mr_builder *builder, mr_op *loop, mr_value *key) {
  mr_module *module = builder->module;
  int count = loop->operand_count + 1;
  mr_value **values = MR_NEW_ARRAY(module->arena, mr_value *, count);
  const mr_type **types = MR_NEW_ARRAY(module->arena, const mr_type *, count);
  // Shifting breaks the recurrence, so that an inner loop does not replay the outer one's keys.
  mr_value *start = mr_build_with_integer(builder, MR_OP_SHIFT_RIGHT_LOGICAL, key, 29);
  start = mr_build_binary(builder, MR_OP_XOR, start, next_key(builder, key));
  for (int i = 0; i < count; i++) {
    values[i] = i < count - 1 ? loop->operands[i] : start;
    types[i] = values[i]->type;
  }
  mr_op *keyed = mr_build_op(builder, MR_OP_WHILE, count, values, count, types);
  for (int i = 0; i < loop->region_count; i++) {
    mr_block_add_argument(module, loop->regions[i], key->type);
    mr_op_add_region(module, keyed, loop->regions[i]);
  }
  mr_block *body = keyed->regions[1];
  mr_builder at_end = mr_builder_before(module, body->last);
  for (int i = 0; i < count - 1; i++) values[i] = body->last->operands[i];
  values[count - 1] = next_key(&at_end, body->arguments.items[count - 1]);
  mr_op_set_operands(module, body->last, count, values);
  mr_op_replace(loop, keyed->results);
  return keyed;
}

// `key` is NULL outside loops.
static void lower_rng_ops(mr_module *module, mr_block *block, mr_value *key, uint64_t *op_count) {
  MR_FOR_EACH_OP (op, block) {
    if (!mr_op_is_plain(op) || !has_rng(op)) continue;
    mr_builder builder = mr_builder_before(module, op);
    mr_value *own_key = key ? key : mr_build_integer(&builder, MR_U64, MR_NO_INTEGERS, 0);
    if (op->opcode == MR_OP_RNG) {
      int64_t counter = (int64_t)mr_hash_combine(0, (*op_count)++);
      mr_generator generator = {own_key,
                                mr_build_integer(&builder, MR_U64, MR_NO_INTEGERS, counter)};
      mr_value *value = draw(&builder, op, &generator);
      mr_op_replace(op, &value);
    } else if (mr_op_is_control_flow(op)) {
      bool is_loop = op->opcode == MR_OP_WHILE;
      mr_op *owner = is_loop ? add_key_carry(&builder, op, own_key) : op;
      for (int i = 0; i < owner->region_count; i++) {
        mr_block *region = owner->regions[i];
        if (is_loop) own_key = region->arguments.items[region->arguments.count - 1];
        lower_rng_ops(module, region, own_key, op_count);
      }
    }
  }
}

mr_status mr_lower_random(mr_module *module) {
  static const mr_rule rule = {"bit-generator", MR_OP_RNG_BIT_GENERATOR, lower_bit_generator};
  uint64_t op_count = 0;
  for (int i = 0; i < module->functions.count; i++) {
    lower_rng_ops(module, module->functions.items[i]->body, NULL, &op_count);
  }
  return mr_apply_rules(module, &rule, 1);
}
