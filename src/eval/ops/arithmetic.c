#include "eval/ops/arithmetic.h"

#include <math.h>

#include "eval/ops/special_functions.h"

static uint64_t integer_power(bool is_signed, int64_t base, int64_t exponent) {
  if (is_signed && exponent < 0 && base != 1 && base != -1) return 0;
  uint64_t power = 1;
  uint64_t square = (uint64_t)base;
  for (uint64_t bits = (uint64_t)exponent; bits; bits >>= 1) {
    if (bits & 1) power *= square;
    square *= square;
  }
  return power;
}

// Ops that see an integer as a row of bits.
static uint64_t bit_arithmetic(mr_opcode opcode, int bits, uint64_t a, uint64_t b) {
  uint64_t mask = UINT64_MAX >> (64 - bits);
  a &= mask;
  b &= mask;
  uint64_t sign_fill = a >> (bits - 1) ? mask : 0;
  bool shifts_out = b >= (uint64_t)bits;
  switch (opcode) {
    case MR_OP_AND:
      return a & b;
    case MR_OP_OR:
      return a | b;
    case MR_OP_XOR:
      return a ^ b;
    case MR_OP_NOT:
      return a ^ mask;
    case MR_OP_POPCNT:
      return (uint64_t)__builtin_popcountll(a);
    case MR_OP_COUNT_LEADING_ZEROS:
      return (uint64_t)(a ? __builtin_clzll(a) - (64 - bits) : bits);
    case MR_OP_SHIFT_LEFT:
      return shifts_out ? 0 : a << b;
    case MR_OP_SHIFT_RIGHT_LOGICAL:
      return shifts_out ? 0 : a >> b;
    case MR_OP_SHIFT_RIGHT_ARITHMETIC:
      return shifts_out ? sign_fill : ((a ^ sign_fill) >> b) ^ sign_fill;
    default:
      return a;
  }
}

// In 128 bits nothing overflows, so the least integer over -1 wraps to itself as it does in XLA.
int64_t mr_integer_arithmetic(mr_opcode opcode, mr_element_type type, int64_t a, int64_t b) {
  bool is_signed = mr_is_signed(type);
  int bits = mr_traits(type)->bits;
  __int128 x = is_signed ? (__int128)a : (__int128)(uint64_t)a;
  __int128 y = is_signed ? (__int128)b : (__int128)(uint64_t)b;
  switch (opcode) {
    case MR_OP_ADD:
      return (int64_t)(x + y);
    case MR_OP_SUBTRACT:
      return (int64_t)(x - y);
    case MR_OP_MULTIPLY:
      return (int64_t)((uint64_t)a * (uint64_t)b);
    case MR_OP_SQUARE:
      return (int64_t)((uint64_t)a * (uint64_t)a);
    case MR_OP_MULHI:
      return (int64_t)((unsigned __int128)x * (unsigned __int128)y >> bits);
    case MR_OP_DIVIDE:
      return y ? (int64_t)(x / y) : -1;
    case MR_OP_REMAINDER:
      return y ? (int64_t)(x % y) : a;
    case MR_OP_POWER:
      return (int64_t)integer_power(is_signed, a, b);
    case MR_OP_MAXIMUM:
      return x > y ? a : b;
    case MR_OP_MINIMUM:
      return x < y ? a : b;
    case MR_OP_NEGATE:
      return (int64_t)-x;
    case MR_OP_ABS:
      return (int64_t)(x < 0 ? -x : x);
    case MR_OP_SIGN:
      return (x > 0) - (x < 0);
    default:
      return (int64_t)bit_arithmetic(opcode, bits, (uint64_t)a, (uint64_t)b);
  }
}

static double real_maximum(double a, double b) {
  if (isnan(a) || isnan(b)) return a + b;
  return a > b || (a == b && !signbit(a)) ? a : b;
}

static long double real_function(mr_opcode opcode, long double a, long double b) {
  switch (opcode) {
    case MR_OP_ACOS:
      return acosl(a);
    case MR_OP_ACOSH:
      return acoshl(a);
    case MR_OP_ASIN:
      return asinl(a);
    case MR_OP_ASINH:
      return asinhl(a);
    case MR_OP_ATAN:
      return atanl(a);
    case MR_OP_ATAN2:
      return atan2l(a, b);
    case MR_OP_ATANH:
      return atanhl(a);
    case MR_OP_BESSEL_I1E:
      return mr_reference_bessel_i1e(a);
    case MR_OP_CBRT:
      return cbrtl(a);
    case MR_OP_COSH:
      return coshl(a);
    case MR_OP_DIGAMMA:
      return mr_reference_digamma(a);
    case MR_OP_ERF:
      return erfl(a);
    case MR_OP_ERF_INV:
      return mr_reference_erf_inv(a);
    case MR_OP_ERFC:
      return erfcl(a);
    case MR_OP_EXPONENTIAL_MINUS_ONE:
      return expm1l(a);
    case MR_OP_LGAMMA:
      return lgammal_r(a, &(int){0});
    case MR_OP_LOG_PLUS_ONE:
      return log1pl(a);
    case MR_OP_LOGISTIC:
      return 1 / (1 + expl(-a));
    case MR_OP_POLYGAMMA:
      return mr_reference_polygamma(a, b);
    case MR_OP_RSQRT:
      return 1 / sqrtl(a);
    case MR_OP_SINH:
      return sinhl(a);
    case MR_OP_TANH:
      return tanhl(a);
    case MR_OP_ZETA:
      return mr_reference_zeta(a, b);
    default:
      return NAN;
  }
}

// Basic arithmetic stays in double, where a long double would round f64 twice. So do the functions
// that libm gets within an ULP.
double mr_real_arithmetic(mr_opcode opcode, double a, double b) {
  switch (opcode) {
    case MR_OP_ADD:
      return a + b;
    case MR_OP_SUBTRACT:
      return a - b;
    case MR_OP_MULTIPLY:
      return a * b;
    case MR_OP_SQUARE:
      return a * a;
    case MR_OP_DIVIDE:
      return a / b;
    case MR_OP_REMAINDER:
      return fmod(a, b);
    case MR_OP_MAXIMUM:
      return real_maximum(a, b);
    case MR_OP_MINIMUM:
      return -real_maximum(-a, -b);
    case MR_OP_NEGATE:
      return -a;
    case MR_OP_ABS:
      return fabs(a);
    case MR_OP_SIGN:
      return a == 0 || isnan(a) ? a : copysign(1, a);
    case MR_OP_CEIL:
      return ceil(a);
    case MR_OP_FLOOR:
      return floor(a);
    case MR_OP_ROUND_NEAREST_AFZ:
      return round(a);
    case MR_OP_ROUND_NEAREST_EVEN:
      return nearbyint(a);
    case MR_OP_SQRT:
      return sqrt(a);
    case MR_OP_POWER:
      return pow(a, b);
    case MR_OP_EXPONENTIAL:
      return exp(a);
    case MR_OP_EXP2:
      return exp2(a);
    case MR_OP_LOG:
      return log(a);
    case MR_OP_LOG2:
      return log2(a);
    case MR_OP_SINE:
      return sin(a);
    case MR_OP_COSINE:
      return cos(a);
    case MR_OP_TAN:
    case MR_OP_CHLO_TAN:
      return tan(a);
    case MR_OP_REAL:
    case MR_OP_CONJ:
      return a;
    case MR_OP_IMAG:
      return 0;
    default:
      return (double)real_function(opcode, a, b);
  }
}

static mr_wide wide(long double real, long double imaginary) {
  return __builtin_complex(real, imaginary);
}

mr_wide mr_wide_multiply(mr_wide a, mr_wide b) {
  return wide(creall(a) * creall(b) - cimagl(a) * cimagl(b),
              creall(a) * cimagl(b) + cimagl(a) * creall(b));
}

static mr_wide complex_square(mr_wide z) {
  long double x = creall(z);
  long double y = cimagl(z);
  return wide(fabsl(x) == fabsl(y) && isfinite(x) ? 0 : (x - y) * (x + y), 2 * x * y);
}

static mr_wide complex_log_plus_one(mr_wide z) {
  long double x = creall(z);
  long double y = cimagl(z);
  if (!(cabsl(z) < 0.5L)) return clogl(wide(1 + x, y));
  return wide(log1pl(fmal(y, y, 2 * x) + x * x) / 2, atan2l(y, 1 + x));
}

static mr_wide complex_exponential_minus_one(mr_wide z) {
  long double x = creall(z);
  long double y = cimagl(z);
  long double half_sine = sinl(y / 2);
  return wide(expm1l(x) * cosl(y) - 2 * half_sine * half_sine, y == 0 ? y : expl(x) * sinl(y));
}

static mr_wide complex_power(mr_wide base, mr_wide exponent) {
  if (exponent == 0 || base == 1) return 1;
  if (base == 0 && cimagl(exponent) == 0 && creall(exponent) > 0) return 0;
  return cpowl(base, exponent);
}

// The pair from which CHLO builds the inverse sines and cosines.
static mr_wide asin_acos_kernel(mr_wide z) {
  mr_wide root = csqrtl(wide(1 - creall(z), -cimagl(z))) * csqrtl(wide(1 + creall(z), cimagl(z)));
  return wide(fabsl(creall(root)), fabsl(cimagl(casinl(z))));
}

static bool complex_less(mr_wide a, mr_wide b) {
  return creall(a) == creall(b) ? cimagl(a) < cimagl(b) : creall(a) < creall(b);
}

// On their branch cuts, the functions that use this take XLA's side whatever the sign of zero.
static long double unsigned_zero(long double part) {
  return part == 0 ? 0 : part;
}

static mr_wide complex_function(mr_opcode opcode, mr_wide a, mr_wide b) {
  mr_wide above_cut = wide(creall(a), unsigned_zero(cimagl(a)));
  switch (opcode) {
    case MR_OP_ACOS:
      return cacosl(above_cut);
    case MR_OP_ACOSH:
      return cacoshl(above_cut);
    case MR_OP_ASIN:
      return casinl(above_cut);
    case MR_OP_ASIN_ACOS_KERNEL:
      return asin_acos_kernel(a);
    case MR_OP_ASINH:
      return casinhl(wide(unsigned_zero(creall(a)), cimagl(a)));
    case MR_OP_ATAN:
      return catanl(a);
    case MR_OP_ATAN2:
      return -I * clogl((b + I * a) / csqrtl(a * a + b * b));
    case MR_OP_ATANH:
      return catanhl(a);
    case MR_OP_CBRT:
      return complex_power(a, 1.0L / 3);
    case MR_OP_COSH:
      return ccoshl(a);
    case MR_OP_COSINE:
      return ccosl(a);
    case MR_OP_EXP2:
      return cexpl(a * M_LN2l);
    case MR_OP_EXPONENTIAL:
      return isfinite(cimagl(a)) ? cexpl(a) : wide(NAN, NAN);
    case MR_OP_EXPONENTIAL_MINUS_ONE:
      return complex_exponential_minus_one(a);
    case MR_OP_LOG:
      return clogl(a);
    case MR_OP_LOG2:
      return clogl(a) / M_LN2l;
    case MR_OP_LOG_PLUS_ONE:
      return complex_log_plus_one(a);
    case MR_OP_LOGISTIC:
      return 1 / (1 + cexpl(-a));
    case MR_OP_POWER:
      return complex_power(a, b);
    case MR_OP_RSQRT:
      return 1 / csqrtl(a);
    case MR_OP_SINE:
      return csinl(a);
    case MR_OP_SINH:
      return csinhl(a);
    case MR_OP_SQRT:
      return csqrtl(above_cut);
    case MR_OP_TAN:
    case MR_OP_CHLO_TAN:
      return ctanl(a);
    case MR_OP_TANH:
      return ctanhl(a);
    default:
      return wide(NAN, NAN);
  }
}

mr_wide mr_complex_arithmetic(mr_opcode opcode, mr_wide a, mr_wide b) {
  switch (opcode) {
    case MR_OP_ADD:
      return (double complex)a + (double complex)b;
    case MR_OP_SUBTRACT:
      return (double complex)a - (double complex)b;
    case MR_OP_MULTIPLY:
      return mr_wide_multiply(a, b);
    case MR_OP_SQUARE:
      return complex_square(a);
    case MR_OP_DIVIDE:
      return a / b;
    case MR_OP_MAXIMUM:
      return complex_less(a, b) ? b : a;
    case MR_OP_MINIMUM:
      return complex_less(b, a) ? b : a;
    case MR_OP_NEGATE:
      return -a;
    case MR_OP_CONJ:
      return conjl(a);
    case MR_OP_ABS:
      return cabsl(a);
    case MR_OP_SIGN:
      return a == 0 ? a : a / cabsl(a);
    case MR_OP_REAL:
      return creall(a);
    case MR_OP_IMAG:
      return cimagl(a);
    default:
      return complex_function(opcode, a, b);
  }
}

int64_t mr_total_order_key(mr_element_type type, uint64_t bits) {
  if (mr_traits(type)->mantissa_bits == 0) return (int64_t)bits;
  uint64_t sign_bit = (uint64_t)1 << (mr_traits(type)->bits - 1);
  int64_t magnitude = (int64_t)(bits & (sign_bit - 1));
  return bits & sign_bit ? -magnitude - 1 : magnitude;
}
