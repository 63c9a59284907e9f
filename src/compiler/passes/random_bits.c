// Threefry-2x32 with 20 rounds and Philox-4x32 with 10, from Salmon et al., "Parallel random
// numbers: as easy as 1, 2, 3" (2011).
#include "compiler/passes/random_bits.h"

#include "compiler/passes/build.h"

static void split_word(const mr_builder *builder, mr_value *word, mr_value **out_halves) {
  out_halves[0] = mr_build_convert(builder, word, MR_U32);
  mr_value *high = mr_build_with_integer(builder, MR_OP_SHIFT_RIGHT_LOGICAL, word, 32);
  out_halves[1] = mr_build_convert(builder, high, MR_U32);
}

static mr_value *join_halves(const mr_builder *builder, mr_value *const *halves) {
  mr_value *high = mr_build_convert(builder, halves[1], MR_U64);
  high = mr_build_with_integer(builder, MR_OP_SHIFT_LEFT, high, 32);
  return mr_build_binary(builder, MR_OP_OR, mr_build_convert(builder, halves[0], MR_U64), high);
}

static mr_value *build_counters(const mr_builder *builder, mr_value *first, int64_t count) {
  mr_value *offsets = mr_build_iota(builder, MR_U64, MR_INTEGERS(count), 0);
  return mr_build_binary(builder, MR_OP_ADD, offsets,
                         mr_build_filled(builder, first, mr_shape(offsets)));
}

static mr_value *rotate_left(const mr_builder *builder, mr_value *word, int amount) {
  mr_value *left = mr_build_with_integer(builder, MR_OP_SHIFT_LEFT, word, amount);
  mr_value *right = mr_build_with_integer(builder, MR_OP_SHIFT_RIGHT_LOGICAL, word, 32 - amount);
  return mr_build_binary(builder, MR_OP_OR, left, right);
}

// Encrypts the next `count` counters, into two vectors.
static void threefry(const mr_builder *builder, mr_generator *generator, int64_t count,
                     mr_value **x) {
  enum { ROUNDS = 20, PARITY = 0x1BD11BDA };
  static const int rotations[] = {13, 15, 26, 6, 17, 29, 16, 24};
  mr_value *keys[3];
  split_word(builder, mr_build_filled(builder, generator->key, MR_INTEGERS(count)), keys);
  keys[2] = mr_build_binary(builder, MR_OP_XOR, keys[0], keys[1]);
  keys[2] = mr_build_with_integer(builder, MR_OP_XOR, keys[2], PARITY);
  split_word(builder, build_counters(builder, generator->counter, count), x);
  for (int round = 0;; round++) {
    if (round % 4 == 0) {
      int injection = round / 4;
      mr_value *key =
          mr_build_with_integer(builder, MR_OP_ADD, keys[(injection + 1) % 3], injection);
      x[0] = mr_build_binary(builder, MR_OP_ADD, x[0], keys[injection % 3]);
      x[1] = mr_build_binary(builder, MR_OP_ADD, x[1], key);
    }
    if (round == ROUNDS) break;
    x[0] = mr_build_binary(builder, MR_OP_ADD, x[0], x[1]);
    x[1] =
        mr_build_binary(builder, MR_OP_XOR, x[0], rotate_left(builder, x[1], rotations[round % 8]));
  }
  generator->counter = mr_build_with_integer(builder, MR_OP_ADD, generator->counter, count);
}

// The two words of a counter go side by side along the first even axis, or else the longest.
static int pairing_axis(mr_integers shape) {
  int longest = 0;
  for (int axis = 0; axis < shape.count; axis++) {
    if (shape.items[axis] % 2 == 0) return axis;
    if (shape.items[axis] > shape.items[longest]) longest = axis;
  }
  return longest;
}

// Takes rows in turn from vectors that are seen as [outer, inner] matrices.
static mr_value *interleave(const mr_builder *builder, int count, mr_value **vectors, int64_t outer,
                            int64_t inner) {
  for (int i = 0; i < count; i++) {
    vectors[i] = mr_build_reshape(builder, vectors[i], MR_INTEGERS(outer, 1, inner));
  }
  return mr_build_concatenate(builder, count, vectors, 1);
}

mr_value *mr_build_threefry(const mr_builder *builder, mr_generator *generator,
                            mr_element_type word, mr_integers shape) {
  mr_value *x[2];
  if (word == MR_U64) {
    threefry(builder, generator, mr_integers_product(shape), x);
    return mr_build_reshape(builder, join_halves(builder, x), shape);
  }
  int axis = pairing_axis(shape);
  int64_t length = mr_integers_at(shape, axis, 1);
  int64_t before = mr_integers_product((mr_integers){shape.items, axis});
  int64_t after = 1;
  for (int i = axis + 1; i < shape.count; i++) after *= shape.items[i];
  int64_t pairs = mr_divide_up(length, 2);
  threefry(builder, generator, before * pairs * after, x);
  mr_value *bits = interleave(builder, 2, x, before * pairs, after);
  bits = mr_build_reshape(builder, bits, MR_INTEGERS(before, 2 * pairs, after));
  return mr_build_reshape(builder, mr_build_slice_axis(builder, bits, 1, 0, length), shape);
}

// The upper word of a 128-bit counter, after its lower word went from `before` to `after`.
static mr_value *carry_into(const mr_builder *builder, mr_value *high, mr_value *before,
                            mr_value *after) {
  mr_integers shape = mr_shape(after);
  mr_value *wrapped =
      mr_build_compare(builder, "LT", after, mr_build_filled(builder, before, shape));
  mr_value *carry = mr_build_convert(builder, wrapped, MR_U64);
  return mr_build_binary(builder, MR_OP_ADD, mr_build_filled(builder, high, shape), carry);
}

// Encrypts the next `count` counters, into four vectors.
static void philox(const mr_builder *builder, mr_generator *generator, int64_t count,
                   mr_value **x) {
  enum { ROUNDS = 10 };
  static const int64_t multipliers[] = {0xD2511F53, 0xCD9E8D57};
  static const int64_t key_steps[] = {0x9E3779B9, 0xBB67AE85};
  mr_value *keys[2];
  split_word(builder, mr_build_filled(builder, generator->key, MR_INTEGERS(count)), keys);
  mr_value *first = generator->counter;
  mr_value *counters = build_counters(builder, first, count);
  split_word(builder, counters, x);
  split_word(builder, carry_into(builder, generator->counter_high, first, counters), x + 2);
  for (int round = 0; round < ROUNDS; round++) {
    mr_value *products[2][2];
    for (int i = 0; i < 2; i++) {
      mr_value *wide = mr_build_convert(builder, x[2 * i], MR_U64);
      split_word(builder, mr_build_with_integer(builder, MR_OP_MULTIPLY, wide, multipliers[i]),
                 products[i]);
    }
    for (int i = 0; i < 2; i++) {
      mr_value *mixed = mr_build_binary(builder, MR_OP_XOR, products[!i][1], x[2 * i + 1]);
      x[2 * i] = mr_build_binary(builder, MR_OP_XOR, mixed, keys[i]);
      x[2 * i + 1] = products[!i][0];
      keys[i] = mr_build_with_integer(builder, MR_OP_ADD, keys[i], key_steps[i]);
    }
  }
  generator->counter = mr_build_with_integer(builder, MR_OP_ADD, first, count);
  generator->counter_high = carry_into(builder, generator->counter_high, first, generator->counter);
}

mr_value *mr_build_philox(const mr_builder *builder, mr_generator *generator, mr_element_type word,
                          mr_integers shape) {
  int64_t size = mr_integers_product(shape);
  int words_per_counter = word == MR_U64 ? 2 : 4;
  int64_t count = mr_divide_up(size, words_per_counter);
  mr_value *x[4];
  philox(builder, generator, count, x);
  if (word == MR_U64) {
    x[0] = join_halves(builder, x);
    x[1] = join_halves(builder, x + 2);
  }
  mr_value *bits = interleave(builder, words_per_counter, x, count, 1);
  bits = mr_build_reshape(builder, bits, MR_INTEGERS(count * words_per_counter));
  return mr_build_reshape(builder, mr_build_slice_axis(builder, bits, 0, 0, size), shape);
}
