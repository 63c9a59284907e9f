// A transform in each lane, in place, by decimation in frequency. All lanes share their roots.

typedef struct complex_vector {
  real_vector re;
  real_vector im;
} complex_vector;

typedef struct root {
  real re;
  real im;
} root;

MR_ALWAYS_INLINE complex_vector add(complex_vector a, complex_vector b) {
  return (complex_vector){a.re + b.re, a.im + b.im};
}

MR_ALWAYS_INLINE complex_vector subtract(complex_vector a, complex_vector b) {
  return (complex_vector){a.re - b.re, a.im - b.im};
}

// a + i b and a - i b.
MR_ALWAYS_INLINE complex_vector add_turned(complex_vector a, complex_vector b) {
  return (complex_vector){a.re - b.im, a.im + b.re};
}

MR_ALWAYS_INLINE complex_vector subtract_turned(complex_vector a, complex_vector b) {
  return (complex_vector){a.re + b.im, a.im - b.re};
}

MR_ALWAYS_INLINE complex_vector multiply(complex_vector a, complex_vector b) {
  return (complex_vector){mr_fnma(a.im, b.im, a.re * b.re), mr_fma(a.im, b.re, a.re * b.im)};
}

MR_ALWAYS_INLINE complex_vector rotate(complex_vector a, root by) {
  return multiply(a, (complex_vector){mr_splat(by.re), mr_splat(by.im)});
}

MR_ALWAYS_INLINE complex_vector scale_by(complex_vector a, real factor) {
  return (complex_vector){a.re * factor, a.im * factor};
}

// sum + a * factor.
MR_ALWAYS_INLINE complex_vector add_scaled(complex_vector sum, complex_vector a, real factor) {
  real_vector factors = mr_splat(factor);
  return (complex_vector){mr_fma(a.re, factors, sum.re), mr_fma(a.im, factors, sum.im)};
}

// The points of one butterfly, and the roots for its results 1 and up.
typedef struct butterfly {
  complex_vector *points;
  int64_t span;
  const root *twiddles;
  bool has_twiddles;
} butterfly;

MR_ALWAYS_INLINE complex_vector get(butterfly at, int i) {
  return (complex_vector){at.points[i * at.span].re, at.points[i * at.span].im};
}

MR_ALWAYS_INLINE void put(butterfly at, int i, complex_vector value) {
  if (at.has_twiddles && i) value = rotate(value, at.twiddles[i - 1]);
  at.points[i * at.span].re = value.re;
  at.points[i * at.span].im = value.im;
}

MR_ALWAYS_INLINE void butterfly_2(butterfly at) {
  complex_vector a = get(at, 0);
  complex_vector b = get(at, 1);
  put(at, 0, add(a, b));
  put(at, 1, subtract(a, b));
}

// The transform of four values, into the results 0, step, 2 step and 3 step.
MR_ALWAYS_INLINE void put_four(butterfly at, int step, complex_vector a, complex_vector b,
                               complex_vector c, complex_vector d) {
  complex_vector even_sum = add(a, c);
  complex_vector even_difference = subtract(a, c);
  complex_vector odd_sum = add(b, d);
  complex_vector odd_difference = subtract(b, d);
  put(at, 0, add(even_sum, odd_sum));
  put(at, 2 * step, subtract(even_sum, odd_sum));
  put(at, step, subtract_turned(even_difference, odd_difference));
  put(at, 3 * step, add_turned(even_difference, odd_difference));
}

MR_ALWAYS_INLINE void butterfly_8(butterfly at) {
  complex_vector sums[4];
  complex_vector differences[4];
  MR_UNROLL for (int i = 0; i < 4; i++) {
    sums[i] = add(get(at, i), get(at, i + 4));
    differences[i] = subtract(get(at, i), get(at, i + 4));
  }
  put_four(at, 2, sums[0], sums[1], sums[2], sums[3]);
  // The eighth roots are (1 - i) and (-1 - i) over the square root of two.
  const real half_root = (real)0.70710678118654752440;
  complex_vector even = subtract_turned(differences[0], differences[2]);
  complex_vector odd = subtract_turned(differences[1], differences[3]);
  odd = subtract_turned(odd, odd);
  put(at, 1, add_scaled(even, odd, half_root));
  put(at, 5, add_scaled(even, odd, -half_root));
  even = add_turned(differences[0], differences[2]);
  odd = add_turned(differences[1], differences[3]);
  odd = add_turned(odd, odd);
  put(at, 3, add_scaled(even, odd, -half_root));
  put(at, 7, add_scaled(even, odd, half_root));
}

// Results k and radix - k share their products. `pairs` has room for `radix` values.
MR_ALWAYS_INLINE void put_mirrored(butterfly at, int radix, int k, const root *roots,
                                   const complex_vector *pairs) {
  complex_vector cosines = add_scaled(pairs[0], pairs[1], roots[k].re);
  complex_vector sines = scale_by(pairs[radix - 1], roots[k].im);
  int half = radix / 2;
  int power = k;
  _Pragma("GCC unroll 2") for (int i = 2; i <= half; i++) {
    power += power + k < radix ? k : k - radix;
    cosines = add_scaled(cosines, pairs[i], roots[power].re);
    sines = add_scaled(sines, pairs[radix - i], roots[power].im);
  }
  put(at, k, add_turned(cosines, sines));
  put(at, radix - k, subtract_turned(cosines, sines));
}

MR_ALWAYS_INLINE void butterfly_odd(butterfly at, int radix, const root *roots,
                                    complex_vector *pairs) {
  int half = radix / 2;
  complex_vector total = pairs[0] = get(at, 0);
  _Pragma("GCC unroll 3") for (int i = 1; i <= half; i++) {
    pairs[i] = add(get(at, i), get(at, radix - i));
    pairs[radix - i] = subtract(get(at, i), get(at, radix - i));
    total = add(total, pairs[i]);
  }
  put(at, 0, total);
  put_mirrored(at, radix, 1, roots, pairs);
  if (radix >= 5) put_mirrored(at, radix, 2, roots, pairs);
  for (int k = 3; k <= half; k++) put_mirrored(at, radix, k, roots, pairs);
}

MR_ALWAYS_INLINE void run_butterfly(butterfly at, int radix, const root *roots) {
  if (radix == 2) {
    butterfly_2(at);
  } else if (radix == 4) {
    put_four(at, 1, get(at, 0), get(at, 1), get(at, 2), get(at, 3));
  } else if (radix == 8) {
    butterfly_8(at);
  } else {
    complex_vector pairs[7];
    butterfly_odd(at, radix, roots, pairs);
  }
}

MR_ALWAYS_INLINE void run_small_stage(complex_vector *points, int64_t count, int radix,
                                      int64_t span, const root *roots) {
  for (complex_vector *block = points; block < points + count; block += radix * span) {
    run_butterfly((butterfly){block, span, NULL, false}, radix, roots);
    const root *twiddles = roots + radix;
    for (int64_t j = 1; j < span; j++, twiddles += radix - 1) {
      run_butterfly((butterfly){block + j, span, twiddles, true}, radix, roots);
    }
  }
}

__attribute__((noinline)) static void run_large_stage(complex_vector *points, int64_t count,
                                                      int radix, int64_t span, const root *roots) {
  complex_vector pairs[MR_FFT_LARGEST_RADIX];
  for (complex_vector *block = points; block < points + count; block += radix * span) {
    for (int64_t j = 0; j < span; j++) {
      const root *twiddles = roots + radix + (j - 1) * (radix - 1);
      butterfly_odd((butterfly){block + j, span, twiddles, j > 0}, radix, roots, pairs);
    }
  }
}

static void run_stage(complex_vector *points, int64_t count, const mr_fft_stage *stage,
                      const root *all_roots) {
  const root *roots = all_roots + stage->first_root;
  int64_t span = stage->span;
  switch (stage->radix) {
    case 2:
      run_small_stage(points, count, 2, span, roots);
      break;
    case 3:
      run_small_stage(points, count, 3, span, roots);
      break;
    case 4:
      run_small_stage(points, count, 4, span, roots);
      break;
    case 5:
      run_small_stage(points, count, 5, span, roots);
      break;
    case 7:
      run_small_stage(points, count, 7, span, roots);
      break;
    case 8:
      run_small_stage(points, count, 8, span, roots);
      break;
    default:
      run_large_stage(points, count, stage->radix, span, roots);
      break;
  }
}

// Depth first, until the points fit in the first cache.
static void run_stages(complex_vector *points, int64_t count, const mr_fft_stage *stage,
                       const mr_fft_stage *end, const root *roots) {
  enum { CACHED_POINTS = 24 * 1024 / sizeof(complex_vector) };
  if (count <= CACHED_POINTS) {
    for (; stage < end; stage++) run_stage(points, count, stage, roots);
    return;
  }
  run_stage(points, count, stage, roots);
  for (int64_t i = 0; i < count; i += stage->span) {
    run_stages(points + i, stage->span, stage + 1, end, roots);
  }
}
