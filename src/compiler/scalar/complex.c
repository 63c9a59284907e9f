// The formulas keep each part accurate by itself, and avoid overflow and underflow that the result
// does not have. On a branch cut the sign of zero picks the side as in C99, except where XLA
// ignores it.
#include "compiler/scalar/complex.h"

#include "compiler/scalar/functions.h"

static mr_complex from_real(mr_term x) {
  return (mr_complex){x, constant_like(x, 0)};
}

static mr_complex choose_complex(mr_term condition, mr_complex z, mr_complex w) {
  return (mr_complex){choose(condition, z.real, w.real),
                      choose(condition, z.imaginary, w.imaginary)};
}

static mr_complex convert(mr_complex z, mr_element_type part_type) {
  return (mr_complex){mr_term_convert(z.real, part_type), mr_term_convert(z.imaginary, part_type)};
}

static mr_complex scale(mr_complex z, mr_term factor) {
  return (mr_complex){multiply(z.real, factor), multiply(z.imaginary, factor)};
}

static mr_complex shrink(mr_complex z, mr_term divisor) {
  return (mr_complex){divide(z.real, divisor), divide(z.imaginary, divisor)};
}

static mr_complex times_i(mr_complex z) {
  return (mr_complex){negate(z.imaginary), z.real};
}

static mr_complex over_i(mr_complex z) {
  return (mr_complex){z.imaginary, negate(z.real)};
}

static mr_term is_zero(mr_complex z) {
  return bit_and(is_equal(z.real, 0), is_equal(z.imaginary, 0));
}

static mr_term has_infinity(mr_complex z) {
  return bit_or(is_infinite(z.real), is_infinite(z.imaginary));
}

static mr_term larger_magnitude(mr_complex z) {
  return greater(absolute(z.real), absolute(z.imaginary));
}

static mr_term argument(mr_complex z) {
  return mr_math_atan2(z.imaginary, z.real);
}

// A product in which a zero `factor` wins over an infinity or a NaN.
static mr_term multiply_or_zero(mr_term factor, mr_term other) {
  mr_term product = multiply(factor, other);
  return choose(bit_and(is_equal(factor, 0), is_nan(product)), factor, product);
}

mr_term mr_complex_precedes(mr_complex z, mr_complex w, bool or_equals) {
  mr_term on_tie =
      or_equals ? is_at_most(z.imaginary, w.imaginary) : is_less(z.imaginary, w.imaginary);
  return bit_or(is_less(z.real, w.real), bit_and(is_equal(z.real, w.real), on_tie));
}

static mr_term has_nan(mr_complex z) {
  return bit_or(is_nan(z.real), is_nan(z.imaginary));
}

static mr_complex maximum(mr_complex z, mr_complex w) {
  return choose_complex(bit_or(has_nan(z), mr_complex_precedes(w, z, true)), z, w);
}

static mr_complex minimum(mr_complex z, mr_complex w) {
  return choose_complex(bit_or(has_nan(z), mr_complex_precedes(z, w, true)), z, w);
}

static mr_complex real_part(mr_complex z) {
  return from_real(z.real);
}

static mr_complex imaginary_part(mr_complex z) {
  return from_real(z.imaginary);
}

static mr_complex negative(mr_complex z) {
  return (mr_complex){negate(z.real), negate(z.imaginary)};
}

static mr_complex conjugate(mr_complex z) {
  return (mr_complex){z.real, negate(z.imaginary)};
}

static mr_complex sum(mr_complex z, mr_complex w) {
  return (mr_complex){add(z.real, w.real), add(z.imaginary, w.imaginary)};
}

static mr_complex difference(mr_complex z, mr_complex w) {
  return (mr_complex){subtract(z.real, w.real), subtract(z.imaginary, w.imaginary)};
}

// Nothing is fused, so that a number times its conjugate is real.
static mr_complex product(mr_complex z, mr_complex w) {
  return (mr_complex){subtract(multiply(z.real, w.real), multiply(z.imaginary, w.imaginary)),
                      add(multiply(z.real, w.imaginary), multiply(z.imaginary, w.real))};
}

static mr_complex complex_square(mr_complex z) {
  mr_term real = multiply(subtract(z.real, z.imaginary), add(z.real, z.imaginary));
  mr_term cancels = bit_and(is_equal(absolute(z.real), absolute(z.imaginary)), is_finite(z.real));
  return (mr_complex){choose(cancels, 0, real), multiply(multiply(z.real, z.imaginary), 2)};
}

// Infinite parts become ±1, and others ±0.
static mr_complex direction_of_infinity(mr_complex z) {
  mr_term real = mr_term_convert(is_infinite(z.real), type_of(z.real));
  mr_term imaginary = mr_term_convert(is_infinite(z.imaginary), type_of(z.real));
  return (mr_complex){copy_sign(real, z.real), copy_sign(imaginary, z.imaginary)};
}

// The quotients by zero, of infinity and by infinity, where the usual formula gave two NaNs.
static mr_complex special_quotient(mr_complex z, mr_complex w, mr_complex usual) {
  mr_term infinity = constant_like(z.real, INFINITY);
  mr_term z_is_finite = bit_and(is_finite(z.real), is_finite(z.imaginary));
  mr_term w_is_finite = bit_and(is_finite(w.real), is_finite(w.imaginary));
  mr_complex huge = scale(product(direction_of_infinity(z), conjugate(w)), infinity);
  mr_complex tiny =
      scale(product(z, conjugate(direction_of_infinity(w))), constant_like(z.real, 0));
  mr_complex result = choose_complex(bit_and(z_is_finite, has_infinity(w)), tiny, usual);
  result = choose_complex(bit_and(has_infinity(z), w_is_finite), huge, result);
  return choose_complex(is_zero(w), scale(z, copy_sign(infinity, w.real)), result);
}

// Smith's method: both numbers are divided by the divisor's larger part.
static mr_complex quotient(mr_complex z, mr_complex w) {
  mr_term is_steep = is_less(absolute(w.real), absolute(w.imaginary));
  mr_complex top = choose_complex(is_steep, over_i(z), z);
  mr_complex bottom = choose_complex(is_steep, over_i(w), w);
  mr_term slope = divide(bottom.imaginary, bottom.real);
  mr_complex turned = {add(top.real, multiply(top.imaginary, slope)),
                       subtract(top.imaginary, multiply(top.real, slope))};
  mr_complex usual = shrink(turned, add(bottom.real, multiply(bottom.imaginary, slope)));
  mr_term is_special = bit_and(is_nan(usual.real), is_nan(usual.imaginary));
  mr_complex special = special_quotient(z, w, usual);
  return (mr_complex){mr_term_fallback(is_special, special.real, usual.real),
                      mr_term_fallback(is_special, special.imaginary, usual.imaginary)};
}

// Multiplying by 2^exponent makes the parts safe to square. The exponent is a multiple of 6,
// so that its square and cube roots are powers of two as well.
typedef struct rescaling {
  mr_term is_huge;
  mr_term is_tiny;
  int huge_exponent;
  int tiny_exponent;
} rescaling;

static rescaling find_rescaling(mr_complex z) {
  mr_term size = larger_magnitude(z);
  double limit = by_precision(size, 0x1p40, 0x1p400);
  return (rescaling){is_greater(size, limit), is_less(size, 1 / limit),
                     (int)by_precision(size, -72, -600), (int)by_precision(size, 102, 702)};
}

static mr_term by_size(const rescaling *sizes, mr_term usual, double if_huge, double if_tiny) {
  return choose(sizes->is_huge, if_huge, choose(sizes->is_tiny, if_tiny, usual));
}

// 2^(exponent / root), like `model`.
static mr_term rescaling_factor(const rescaling *sizes, mr_term model, int root) {
  return by_size(sizes, constant_like(model, 1), ldexp(1, sizes->huge_exponent / root),
                 ldexp(1, sizes->tiny_exponent / root));
}

static mr_complex rescale(mr_complex z, const rescaling *sizes) {
  return scale(z, rescaling_factor(sizes, z.real, 1));
}

static mr_term plain_modulus(mr_complex z) {
  return square_root(multiply_add(z.real, z.real, square(z.imaginary)));
}

static mr_term modulus(mr_complex z) {
  rescaling sizes = find_rescaling(z);
  mr_term size = multiply(plain_modulus(rescale(z, &sizes)), rescaling_factor(&sizes, z.real, -1));
  return choose(has_infinity(z), INFINITY, size);
}

static mr_complex complex_abs(mr_complex z) {
  return from_real(modulus(z));
}

static mr_complex complex_sign(mr_complex z) {
  rescaling sizes = find_rescaling(z);
  mr_complex scaled = rescale(z, &sizes);
  return choose_complex(is_zero(z), z, shrink(scaled, plain_modulus(scaled)));
}

static mr_complex principal_sqrt(mr_complex z) {
  rescaling sizes = find_rescaling(z);
  mr_complex scaled = rescale(z, &sizes);
  mr_term mean = multiply(add(absolute(scaled.real), plain_modulus(scaled)), 0.5);
  mr_term larger = multiply(square_root(mean), rescaling_factor(&sizes, z.real, -2));
  mr_term smaller = choose(is_zero(z), 0, divide(absolute(z.imaginary), add(larger, larger)));
  larger = choose(has_infinity(z), INFINITY, larger);
  smaller = choose(is_infinite(z.imaginary), INFINITY, smaller);
  mr_term is_left = is_less(z.real, 0);
  return (mr_complex){choose(is_left, smaller, larger),
                      copy_sign(choose(is_left, larger, smaller), z.imaginary)};
}

// Takes an imaginary part of -0 to +0.
static mr_complex above_cut(mr_complex z) {
  return (mr_complex){z.real, add(z.imaginary, 0)};
}

static mr_complex complex_sqrt(mr_complex z) {
  return principal_sqrt(above_cut(z));
}

static mr_complex complex_rsqrt(mr_complex z) {
  rescaling sizes = find_rescaling(z);
  mr_term root_factor = rescaling_factor(&sizes, z.real, 2);
  mr_complex root = scale(conjugate(principal_sqrt(z)), root_factor);
  mr_complex result = scale(shrink(root, plain_modulus(rescale(z, &sizes))), root_factor);
  result.real = choose(is_zero(z), INFINITY, result.real);
  return choose_complex(has_infinity(z), from_real(constant_like(z.real, 0)), result);
}

static mr_complex complex_cbrt(mr_complex z) {
  mr_term angle = divide(argument(z), 3);
  rescaling sizes = find_rescaling(z);
  mr_term radius = multiply(mr_math_cbrt(plain_modulus(rescale(z, &sizes))),
                            rescaling_factor(&sizes, z.real, -3));
  return (mr_complex){multiply(mr_math_cos(angle), radius),
                      multiply_or_zero(mr_math_sin(angle), radius)};
}

// The sum of the parts' squares and `addend`, in twice the precision.
static mr_pair long_norm(mr_complex z, mr_term addend) {
  mr_pair first = mr_exact_product(z.real, z.real);
  mr_pair second = mr_exact_product(z.imaginary, z.imaginary);
  mr_pair partial = mr_exact_sum(first.high, addend);
  mr_pair total = mr_exact_sum(partial.high, second.high);
  mr_term low = add(add(total.low, partial.low), add(first.low, second.low));
  return mr_exact_sum(total.high, low);
}

static mr_term log_modulus(mr_complex z) {
  rescaling sizes = find_rescaling(z);
  mr_term zero = constant_like(z.real, 0);
  mr_pair norm = long_norm(rescale(z, &sizes), zero);
  mr_term log_norm = add(mr_math_log_of_normal(norm.high), divide(norm.low, norm.high));
  mr_term shift = by_size(&sizes, zero, -sizes.huge_exponent * M_LN2, -sizes.tiny_exponent * M_LN2);
  mr_term result = choose(is_zero(z), -INFINITY, multiply_add(log_norm, 0.5, shift));
  return choose(has_infinity(z), INFINITY, result);
}

static mr_complex complex_log(mr_complex z) {
  return (mr_complex){log_modulus(z), argument(z)};
}

static mr_complex complex_log2(mr_complex z) {
  return scale(complex_log(z), constant_like(z.real, M_LOG2E));
}

static mr_complex complex_log1p(mr_complex z) {
  mr_complex shifted = {add(z.real, 1), z.imaginary};
  // Elsewhere adding 1 is exact, or its error is small beside the result.
  mr_term is_near = bit_and(is_greater(z.real, -0.5), is_less(larger_magnitude(z), 2));
  mr_term near = multiply(mr_math_log1p(long_norm(z, add(z.real, z.real)).high), 0.5);
  return (mr_complex){choose(is_near, near, log_modulus(shifted)), argument(shifted)};
}

static mr_complex complex_exp(mr_complex z) {
  // exp(x) may overflow where its product with a sine does not, so it is applied in two halves.
  mr_term is_large = is_greater(z.real, by_precision(z.real, 88, 709));
  mr_term first = mr_math_exp(choose(is_large, multiply(z.real, 0.5), z.real));
  mr_complex turn = {mr_math_cos(z.imaginary), mr_math_sin(z.imaginary)};
  mr_complex result = scale(scale(turn, first), choose(is_large, first, 1));
  result.imaginary = choose(is_equal(z.imaginary, 0), z.imaginary, result.imaginary);
  return result;
}

static mr_complex complex_exp2(mr_complex z) {
  mr_term angle = multiply(z.imaginary, M_LN2);
  mr_term radius = mr_math_exp2(z.real);
  return (mr_complex){multiply(mr_math_cos(angle), radius),
                      multiply_or_zero(mr_math_sin(angle), radius)};
}

static mr_complex complex_expm1(mr_complex z) {
  mr_complex result = complex_exp(z);
  mr_term cosine_less_one = multiply(square(mr_math_sin(multiply(z.imaginary, 0.5))), -2);
  mr_term near = multiply_add(mr_math_expm1(z.real), mr_math_cos(z.imaginary), cosine_less_one);
  result.real = choose(is_less(absolute(z.real), 1), near, subtract(result.real, 1));
  return result;
}

static mr_complex complex_logistic(mr_complex z) {
  // On the left, the form exp(z) / (1 + exp(z)) avoids overflow.
  mr_term is_left = is_less(z.real, 0);
  mr_complex one = from_real(constant_like(z.real, 1));
  mr_complex decay = complex_exp(choose_complex(is_left, z, negative(z)));
  return quotient(choose_complex(is_left, decay, one), sum(one, decay));
}

// In f64 for either type, since the exponential magnifies the logarithm's error.
static mr_complex complex_pow(mr_complex z, mr_complex w) {
  mr_complex logarithm = complex_log(convert(z, MR_F64));
  mr_complex wide = convert(w, MR_F64);
  mr_complex exponent = {
      subtract(multiply(wide.real, logarithm.real), multiply(wide.imaginary, logarithm.imaginary)),
      add(multiply_or_zero(logarithm.imaginary, wide.real),
          multiply_or_zero(wide.imaginary, logarithm.real))};
  mr_complex result = convert(complex_exp(exponent), type_of(z.real));
  mr_term vanishes = bit_and(is_zero(z), is_greater(w.real, 0));
  mr_term is_one = bit_or(is_zero(w), bit_and(is_equal(z.real, 1), is_equal(z.imaginary, 0)));
  result = choose_complex(vanishes, from_real(constant_like(z.real, 0)), result);
  return choose_complex(is_one, from_real(constant_like(z.real, 1)), result);
}

// sinh(x) and cosh(x) over `factor`, which keeps them finite where a product with a sine is.
typedef struct hyperbolic {
  mr_term sine;
  mr_term cosine;
  mr_term factor;
} hyperbolic;

static hyperbolic find_hyperbolic(mr_term x) {
  mr_term is_large = is_greater(absolute(x), by_precision(x, 88, 709));
  mr_term reduced = choose(is_large, multiply(x, 0.5), x);
  mr_term cosine = mr_math_cosh(reduced);
  return (hyperbolic){mr_math_sinh(reduced), cosine, choose(is_large, add(cosine, cosine), 1)};
}

static mr_term scaled_product(mr_term a, mr_term b, mr_term factor) {
  mr_term product = choose(is_equal(b, 0), multiply_or_zero(b, a), multiply_or_zero(a, b));
  return multiply_or_zero(product, factor);
}

static mr_complex complex_sinh(mr_complex z) {
  hyperbolic growth = find_hyperbolic(z.real);
  return (mr_complex){scaled_product(growth.sine, mr_math_cos(z.imaginary), growth.factor),
                      scaled_product(growth.cosine, mr_math_sin(z.imaginary), growth.factor)};
}

static mr_complex complex_cosh(mr_complex z) {
  hyperbolic growth = find_hyperbolic(z.real);
  return (mr_complex){scaled_product(growth.cosine, mr_math_cos(z.imaginary), growth.factor),
                      scaled_product(growth.sine, mr_math_sin(z.imaginary), growth.factor)};
}

static mr_complex complex_tanh(mr_complex z) {
  mr_term growth = mr_math_sinh(z.real);
  mr_term cosine = mr_math_cos(z.imaginary);
  mr_complex numerator = {multiply(growth, mr_math_cosh(z.real)),
                          multiply(mr_math_sin(z.imaginary), cosine)};
  mr_complex result = shrink(numerator, multiply_add(growth, growth, square(cosine)));
  result.real = choose(is_greater(absolute(z.real), 20), copy_sign(1, z.real), result.real);
  mr_term is_real = bit_or(is_infinite(z.real), is_equal(z.imaginary, 0));
  result.imaginary = choose(is_real, copy_sign(0, numerator.imaginary), result.imaginary);
  return result;
}

static mr_complex complex_sin(mr_complex z) {
  return over_i(complex_sinh(times_i(z)));
}

static mr_complex complex_cos(mr_complex z) {
  return complex_cosh(times_i(z));
}

static mr_complex complex_tan(mr_complex z) {
  return over_i(complex_tanh(times_i(z)));
}

// Beyond this, 1 is nothing beside the square of a number.
static mr_term is_far_out(mr_complex z) {
  return bit_or(is_greater(larger_magnitude(z), 0x1p40), has_infinity(z));
}

// A pair (a, b) with asin(z) = atan2(x, a) + i b and acos(z) = atan2(a, x) - i b. Kahan's products
// of sqrt(1 - z) and sqrt(1 + z) give it without cancellation.
static mr_complex asin_acos_kernel(mr_complex z) {
  mr_term x = absolute(z.real);
  mr_term y = absolute(z.imaginary);
  mr_complex below = principal_sqrt((mr_complex){subtract(1, x), y});
  mr_complex above = principal_sqrt((mr_complex){add(1, x), y});
  mr_term side = multiply_add(below.real, above.real, multiply(below.imaginary, above.imaginary));
  mr_term rise = multiply_add(below.real, above.imaginary, multiply(below.imaginary, above.real));
  mr_complex far = {y, add(log_modulus(z), M_LN2)};
  mr_complex result = choose_complex(is_far_out(z), far, (mr_complex){side, mr_math_asinh(rise)});
  return (mr_complex){result.real, copy_sign(result.imaginary, above_cut(z).imaginary)};
}

static mr_complex complex_asin(mr_complex z) {
  mr_complex kernel = asin_acos_kernel(z);
  return (mr_complex){mr_math_atan2(z.real, kernel.real), kernel.imaginary};
}

static mr_complex complex_acos(mr_complex z) {
  mr_complex kernel = asin_acos_kernel(z);
  return (mr_complex){mr_math_atan2(kernel.real, z.real), negate(kernel.imaginary)};
}

static mr_complex complex_asinh(mr_complex z) {
  return over_i(complex_asin(times_i(z)));
}

static mr_complex complex_acosh(mr_complex z) {
  mr_complex angle = complex_acos(z);
  return (mr_complex){absolute(angle.imaginary), copy_sign(angle.real, above_cut(z).imaginary)};
}

static mr_complex reciprocal(mr_complex z) {
  rescaling sizes = find_rescaling(z);
  mr_complex scaled = rescale(z, &sizes);
  mr_term norm = multiply_add(scaled.real, scaled.real, square(scaled.imaginary));
  mr_complex inverse = rescale(shrink(conjugate(scaled), norm), &sizes);
  return choose_complex(has_infinity(z), from_real(constant_like(norm, 0)), inverse);
}

static mr_complex complex_atanh(mr_complex z) {
  mr_term x = absolute(z.real);
  mr_term y = z.imaginary;
  mr_term gap = subtract(1, x);
  // Beside the poles y^2 underflows, and log(4 / y^2) / 4 is taken as log(2 / |y|) / 2.
  mr_term is_at_pole = bit_and(is_equal(x, 1), is_less(absolute(y), 0x1p-40));
  mr_term excess = divide(multiply(x, 4), multiply_add(gap, gap, square(y)));
  mr_term real = choose(is_at_pole, multiply(subtract(M_LN2, mr_math_log(absolute(y))), 0.5),
                        multiply(mr_math_log1p(excess), 0.25));
  mr_term run = multiply_add(gap, add(1, x), negate(square(y)));
  mr_complex near = {real, multiply(mr_math_atan2(add(y, y), run), 0.5)};

  mr_complex inverse = reciprocal(z);
  mr_complex far = {inverse.real,
                    add(choose(is_nan(y), y, copy_sign(M_PI_2, y)), inverse.imaginary)};
  mr_complex result = choose_complex(is_far_out(z), far, near);
  return (mr_complex){copy_sign(result.real, z.real), result.imaginary};
}

static mr_complex complex_atan(mr_complex z) {
  return over_i(complex_atanh(times_i(z)));
}

static mr_complex complex_atan2(mr_complex y, mr_complex x) {
  mr_complex radius = complex_sqrt(sum(complex_square(x), complex_square(y)));
  return over_i(complex_log(quotient(sum(x, times_i(y)), radius)));
}

// The specification leaves the remainder open. This one truncates each part of the quotient.
static mr_complex complex_remainder(mr_complex z, mr_complex w) {
  mr_complex ratio = quotient(z, w);
  mr_complex whole = {mr_term_unary(MR_NODE_TRUNCATE, ratio.real),
                      mr_term_unary(MR_NODE_TRUNCATE, ratio.imaginary)};
  return difference(z, product(whole, w));
}

typedef struct complex_op {
  mr_complex (*unary)(mr_complex z);
  mr_complex (*binary)(mr_complex z, mr_complex w);
} complex_op;

static const complex_op complex_ops[MR_OP_COUNT] = {
    [MR_OP_ABS] = {complex_abs},
    [MR_OP_ACOS] = {complex_acos},
    [MR_OP_ACOSH] = {complex_acosh},
    [MR_OP_ADD] = {.binary = sum},
    [MR_OP_ASIN] = {complex_asin},
    [MR_OP_ASIN_ACOS_KERNEL] = {asin_acos_kernel},
    [MR_OP_ASINH] = {complex_asinh},
    [MR_OP_ATAN] = {complex_atan},
    [MR_OP_ATAN2] = {.binary = complex_atan2},
    [MR_OP_ATANH] = {complex_atanh},
    [MR_OP_CBRT] = {complex_cbrt},
    [MR_OP_CHLO_TAN] = {complex_tan},
    [MR_OP_CONJ] = {conjugate},
    [MR_OP_COSH] = {complex_cosh},
    [MR_OP_COSINE] = {complex_cos},
    [MR_OP_DIVIDE] = {.binary = quotient},
    [MR_OP_EXP2] = {complex_exp2},
    [MR_OP_EXPONENTIAL] = {complex_exp},
    [MR_OP_EXPONENTIAL_MINUS_ONE] = {complex_expm1},
    [MR_OP_IMAG] = {imaginary_part},
    [MR_OP_LOG] = {complex_log},
    [MR_OP_LOG2] = {complex_log2},
    [MR_OP_LOG_PLUS_ONE] = {complex_log1p},
    [MR_OP_LOGISTIC] = {complex_logistic},
    [MR_OP_MAXIMUM] = {.binary = maximum},
    [MR_OP_MINIMUM] = {.binary = minimum},
    [MR_OP_MULTIPLY] = {.binary = product},
    [MR_OP_NEGATE] = {negative},
    [MR_OP_POWER] = {.binary = complex_pow},
    [MR_OP_REAL] = {real_part},
    [MR_OP_REMAINDER] = {.binary = complex_remainder},
    [MR_OP_RSQRT] = {complex_rsqrt},
    [MR_OP_SIGN] = {complex_sign},
    [MR_OP_SINE] = {complex_sin},
    [MR_OP_SINH] = {complex_sinh},
    [MR_OP_SQRT] = {complex_sqrt},
    [MR_OP_SQUARE] = {complex_square},
    [MR_OP_SUBTRACT] = {.binary = difference},
    [MR_OP_TAN] = {complex_tan},
    [MR_OP_TANH] = {complex_tanh},
};

mr_complex mr_complex_apply(mr_opcode opcode, mr_complex z, mr_complex w) {
  const complex_op *op = &complex_ops[opcode];
  if (op->unary) return op->unary(z);
  return op->binary ? op->binary(z, w) : z;  // The verifier lets no other op take complex numbers.
}
