// Random bits, laid out over the result as XLA lays them out.
#include <math.h>

#include "eval/ops/ops.h"

// Threefry-2x32 with 20 rounds. The first word of each pair is the low one.
static uint64_t threefry(uint64_t key, uint64_t counter) {
  static const int rotations[] = {13, 15, 26, 6, 17, 29, 16, 24};
  uint32_t keys[] = {(uint32_t)key, (uint32_t)(key >> 32), 0x1bd11bda};
  keys[2] ^= keys[0] ^ keys[1];
  uint32_t low = (uint32_t)counter + keys[0];
  uint32_t high = (uint32_t)(counter >> 32) + keys[1];
  for (int round = 0; round < 20; round++) {
    int rotation = rotations[round % 8];
    low += high;
    high = (high << rotation | high >> (32 - rotation)) ^ low;
    if (round % 4 != 3) continue;
    uint32_t injection = (uint32_t)round / 4 + 1;
    low += keys[injection % 3];
    high += keys[(injection + 1) % 3] + injection;
  }
  return (uint64_t)high << 32 | low;
}

// Philox-4x32 with 10 rounds.
static unsigned __int128 philox(uint64_t key, unsigned __int128 counter) {
  uint32_t keys[] = {(uint32_t)key, (uint32_t)(key >> 32)};
  for (int round = 0; round < 10; round++) {
    uint64_t first = (uint64_t)(uint32_t)counter * 0xd2511f53;
    uint64_t second = (uint64_t)(uint32_t)(counter >> 64) * 0xcd9e8d57;
    uint64_t low = second << 32 | (uint32_t)(second >> 32 ^ counter >> 32 ^ keys[0]);
    uint64_t high = first << 32 | (uint32_t)(first >> 32 ^ counter >> 96 ^ keys[1]);
    counter = (unsigned __int128)high << 64 | low;
    keys[0] += 0x9e3779b9;
    keys[1] += 0xbb67ae85;
  }
  return counter;
}

// Neighbours along this axis share a counter: the first even axis, or else the longest.
static int paired_axis(mr_integers shape) {
  int longest = 0;
  for (int axis = 0; axis < shape.count; axis++) {
    if (shape.items[axis] % 2 == 0) return axis;
    if (shape.items[axis] > shape.items[longest]) longest = axis;
  }
  return longest;
}

// Both of these return how many counters they used.
static int64_t fill_threefry(const mr_tensor *output, uint64_t key, uint64_t counter) {
  mr_element_type type = output->type->element;
  mr_integers shape = output->type->shape;
  int paired = mr_traits(type)->bits == 64 || shape.count == 0 ? -1 : paired_axis(shape);
  int64_t sizes[MR_MAX_RANK];
  for (int i = 0; i < shape.count; i++) {
    sizes[i] = i == paired ? mr_divide_up(shape.items[i], 2) : shape.items[i];
  }
  MR_FOR_EACH_INDEX (index, flat, output) {
    int64_t block = 0;
    for (int i = 0; i < shape.count; i++) block = block * sizes[i] + (index[i] >> (i == paired));
    uint64_t bits = threefry(key, counter + (uint64_t)block);
    mr_store_bits(type, output->data, flat, paired >= 0 && index[paired] % 2 ? bits >> 32 : bits);
  }
  return mr_integers_product((mr_integers){sizes, shape.count});
}

static int64_t fill_philox(const mr_tensor *output, uint64_t key, unsigned __int128 counter) {
  mr_element_type type = output->type->element;
  int bits = mr_traits(type)->bits == 64 ? 64 : 32;
  int per_block = 128 / bits;
  for (int64_t i = 0; i < output->count; i++) {
    unsigned __int128 block = philox(key, counter + (uint64_t)(i / per_block));
    mr_store_bits(type, output->data, i, (uint64_t)(block >> (i % per_block * bits)));
  }
  return mr_divide_up(output->count, per_block);
}

// The state is a key and a counter. With only two words, Philox's counter has the key on top.
static void evaluate_rng_bit_generator(const mr_step *step) {
  size_t word_count = (size_t)step->in->count * step->in->element_size / sizeof(uint64_t);
  if (word_count < 2) {
    mr_step_fail(step, MR_UNIMPLEMENTED, "expected a state of at least 128 bits");
    return;
  }
  uint64_t key = mr_load_bits(MR_U64, step->in->data, 0);
  unsigned __int128 counter = word_count > 2 ? mr_load_bits(MR_U64, step->in->data, 2) : key;
  counter = counter << 64 | mr_load_bits(MR_U64, step->in->data, 1);
  bool is_threefry = mr_get_text_is(step->op->attributes, "rng_algorithm", "THREE_FRY");
  counter += (uint64_t)(is_threefry ? fill_threefry(&step->out[1], key, (uint64_t)counter)
                                    : fill_philox(&step->out[1], key, counter));
  mr_tensor_copy(step->out, step->in);
  mr_store_bits(MR_U64, step->out->data, 1, (uint64_t)counter);
  if (word_count > 2 && !is_threefry) {
    mr_store_bits(MR_U64, step->out->data, 2, (uint64_t)(counter >> 64));
  }
}

static uint64_t next_bits(mr_evaluation *evaluation) {
  return threefry(0, evaluation->random_counter++);
}

// From [0, 1).
static double next_fraction(mr_evaluation *evaluation) {
  return ldexp((double)(next_bits(evaluation) >> 11), -53);
}

// The specification leaves the generator and its seed open.
static void evaluate_rng(const mr_step *step) {
  mr_number a = mr_tensor_get(&step->in[0], 0);
  mr_number b = mr_tensor_get(&step->in[1], 0);
  bool is_normal = mr_get_text_is(step->op->attributes, "rng_distribution", "NORMAL");
  uint64_t range = (uint64_t)b.integer - (uint64_t)a.integer;
  for (int64_t i = 0; i < step->out->count; i++) {
    double fraction = next_fraction(step->evaluation);
    mr_number value = {a.integer, a.real + (b.real - a.real) * fraction};
    if (is_normal) {
      double radius = sqrt(-2 * log1p(-next_fraction(step->evaluation)));
      value.real = a.real + b.real * radius * cos(2 * M_PI * fraction);
    } else if (range) {
      value.integer = (int64_t)((uint64_t)a.integer + next_bits(step->evaluation) % range);
    }
    mr_tensor_set(step->out, i, value);
    bool rounded_to_limit = !is_normal && !range && mr_tensor_get(step->out, i).real >= b.real;
    if (rounded_to_limit) mr_tensor_set(step->out, i, a);
  }
}

mr_step_function mr_random_step(const mr_op *op) {
  if (op->opcode == MR_OP_RNG) return evaluate_rng;
  return op->opcode == MR_OP_RNG_BIT_GENERATOR ? evaluate_rng_bit_generator : NULL;
}
