// Every integer op on every width, against arithmetic in 128 bits.
#include "support/elementwise.h"
#include "support/test.h"

typedef __int128 wide;
typedef unsigned __int128 unsigned_wide;

enum { VALUE_COUNT = 24, PAIR_COUNT = VALUE_COUNT * VALUE_COUNT };

static wide exact_power(wide base, wide exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  uint64_t result = 1;
  for (int bit = 63; bit >= 0; bit--) {
    result *= result;
    if ((uint64_t)exponent >> bit & 1) result *= (uint64_t)base;
  }
  return result;
}

static wide exact_bitwise(mr_opcode opcode, int bits, uint64_t x, uint64_t y) {
  wide extended = x >> (bits - 1) ? (wide)x - ((wide)1 << bits) : x;
  bool is_too_far = y >= (uint64_t)bits;
  switch (opcode) {
    case MR_OP_SHIFT_LEFT:
      return is_too_far ? 0 : x << y;
    case MR_OP_SHIFT_RIGHT_LOGICAL:
      return is_too_far ? 0 : x >> y;
    case MR_OP_SHIFT_RIGHT_ARITHMETIC:
      return extended >> (is_too_far ? (uint64_t)bits : y);
    case MR_OP_POPCNT:
      return __builtin_popcountll(x);
    case MR_OP_COUNT_LEADING_ZEROS:
      return x ? __builtin_clzll(x) - 64 + bits : bits;
    case MR_OP_XOR:
      return x ^ y;
    default:
      return ~x;
  }
}

static wide exact(mr_opcode opcode, int bits, wide x, wide y) {
  uint64_t mask = UINT64_MAX >> (64 - bits);
  switch (opcode) {
    case MR_OP_ADD:
      return x + y;
    case MR_OP_SUBTRACT:
      return x - y;
    case MR_OP_MULTIPLY:
      return (wide)((unsigned_wide)x * (unsigned_wide)y);
    case MR_OP_MULHI:
      return (wide)((unsigned_wide)x * (unsigned_wide)y >> bits);
    case MR_OP_DIVIDE:
      return y ? x / y : -1;
    case MR_OP_REMAINDER:
      return y ? x % y : x;
    case MR_OP_POWER:
      return exact_power(x, y);
    case MR_OP_MAXIMUM:
      return x > y ? x : y;
    case MR_OP_MINIMUM:
      return x < y ? x : y;
    case MR_OP_NEGATE:
      return -x;
    case MR_OP_ABS:
      return x < 0 ? -x : x;
    case MR_OP_SIGN:
      return (x > 0) - (x < 0);
    default:
      return exact_bitwise(opcode, bits, (uint64_t)x & mask, (uint64_t)y & mask);
  }
}

static wide load(mr_element_type type, const void *array, int index) {
  if (mr_is_signed(type)) return mr_load_integer(type, array, index);
  return mr_load_bits(type, array, index);
}

static void check_op(mr_arena *arena, mr_test_op op, const void *x, const void *y) {
  mr_element_type type = op.operand_type;
  int bits = mr_traits(type)->bits;
  const void *results = mr_test_apply(arena, op, PAIR_COUNT, (const void *[]){x, y});
  for (int i = 0; i < PAIR_COUNT; i++) {
    wide a = load(type, x, i);
    wide b = op.last_constant ? load(type, op.last_constant, 0) : load(type, y, i);
    uint64_t expected = (uint64_t)exact(op.opcode, bits, a, b) & UINT64_MAX >> (64 - bits);
    // Reading whole bytes also checks that a narrow type's spare bits are zero.
    uint64_t actual = mr_load_bits(bits < 8 ? MR_U8 : type, results, i);
    if (actual == expected) continue;
    fail_msg("%s of %s %lld and %lld gave %#llx", mr_opcode_name(op.opcode),
             mr_element_type_name(type), (long long)a, (long long)b, (unsigned long long)actual);
  }
}

static void check_type(mr_arena *arena, mr_element_type type) {
  static const mr_opcode unary[] = {MR_OP_NEGATE, MR_OP_NOT, MR_OP_POPCNT,
                                    MR_OP_COUNT_LEADING_ZEROS};
  static const mr_opcode binary[] = {MR_OP_ADD,
                                     MR_OP_SUBTRACT,
                                     MR_OP_MULTIPLY,
                                     MR_OP_MULHI,
                                     MR_OP_DIVIDE,
                                     MR_OP_REMAINDER,
                                     MR_OP_POWER,
                                     MR_OP_MAXIMUM,
                                     MR_OP_MINIMUM,
                                     MR_OP_XOR,
                                     MR_OP_SHIFT_LEFT,
                                     MR_OP_SHIFT_RIGHT_ARITHMETIC,
                                     MR_OP_SHIFT_RIGHT_LOGICAL};
  uint64_t bits = (uint64_t)mr_traits(type)->bits;
  uint64_t top = (uint64_t)1 << (bits - 1);
  uint64_t values[VALUE_COUNT] = {0,   1,       2,       3,    7,        -1, -2, -3,
                                  top, top - 1, top + 1, bits, bits - 1, 63, 64};
  uint64_t seed = type;
  for (int i = 15; i < VALUE_COUNT; i++) values[i] = mr_test_random(&seed);
  uint64_t x[PAIR_COUNT];
  uint64_t y[PAIR_COUNT];
  for (int i = 0; i < PAIR_COUNT; i++) {
    mr_store_bits(type, x, i, values[i % VALUE_COUNT]);
    mr_store_bits(type, y, i, values[i / VALUE_COUNT]);
  }
  for (size_t i = 0; i < MR_COUNT_OF(unary); i++)
    check_op(arena, (mr_test_op){unary[i], type, type, 1}, x, y);
  for (size_t i = 0; i < MR_COUNT_OF(binary); i++)
    check_op(arena, (mr_test_op){binary[i], type, type, 2}, x, y);
  if (mr_is_signed(type)) {
    check_op(arena, (mr_test_op){MR_OP_ABS, type, type, 1}, x, y);
    check_op(arena, (mr_test_op){MR_OP_SIGN, type, type, 1}, x, y);
  }
  static const int64_t constants[] = {0, -1, 7};
  for (size_t i = 0; i < MR_COUNT_OF(constants); i++) {
    check_op(arena, (mr_test_op){MR_OP_DIVIDE, type, type, 2, NULL, &constants[i]}, x, y);
    check_op(arena, (mr_test_op){MR_OP_REMAINDER, type, type, 2, NULL, &constants[i]}, x, y);
  }
}

static void test_integer_ops(mr_arena *arena) {
  for (mr_element_type type = MR_I2; type <= MR_U64; type++) check_type(arena, type);
}

static void test_boolean_ops(mr_arena *arena) {
  static const struct {
    mr_opcode opcode;
    uint8_t expected[4];
  } cases[] = {
      {MR_OP_ADD, {0, 1, 1, 1}},     {MR_OP_MULTIPLY, {0, 0, 0, 1}}, {MR_OP_XOR, {0, 1, 1, 0}},
      {MR_OP_MAXIMUM, {0, 1, 1, 1}}, {MR_OP_MINIMUM, {0, 0, 0, 1}},
  };
  const void *operands[] = {(const uint8_t[]){0, 0, 1, 1}, (const uint8_t[]){0, 1, 0, 1}};
  for (size_t i = 0; i < MR_COUNT_OF(cases); i++) {
    mr_test_op op = {cases[i].opcode, MR_BOOL, MR_BOOL, 2};
    assert_memory_equal(mr_test_apply(arena, op, 4, operands), cases[i].expected, 4);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      arena_test(test_integer_ops),
      arena_test(test_boolean_ops),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
