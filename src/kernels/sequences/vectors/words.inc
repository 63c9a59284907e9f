// Vectors of signed integers.

#define LANE_NUMBERS ((word_vector){EACH_LANE(MR_LANE_NUMBER)})

MR_ALWAYS_INLINE word_vector load_words(const word *address) {
  word_vector vector;
  memcpy(&vector, address, sizeof vector);
  return vector;
}

MR_ALWAYS_INLINE void store_words(word *address, word_vector vector) {
  typedef word unaligned __attribute__((vector_size(MR_VECTOR_BYTES), aligned(sizeof(word))));
  *(unaligned *)address = vector;
}

MR_ALWAYS_INLINE word_vector splat_word(word value) {
  return (word_vector){EACH_LANE(MR_SPLAT_LANE)};
}

MR_ALWAYS_INLINE word_vector choose(word_vector mask, word_vector if_set, word_vector if_clear) {
  return if_clear ^ ((if_set ^ if_clear) & mask);
}

#if defined(MR_VECTOR_AVX512) && MR_LANE_BITS == 32
#define WORD_EXTREME(which, a, b) _mm512_##which##_epi32((__m512i)(a), (__m512i)(b))
#elif defined(MR_VECTOR_AVX512)
#define WORD_EXTREME(which, a, b) _mm512_##which##_epi64((__m512i)(a), (__m512i)(b))
#elif defined(MR_VECTOR_AVX2) && MR_LANE_BITS == 32
#define WORD_EXTREME(which, a, b) _mm256_##which##_epi32((__m256i)(a), (__m256i)(b))
#elif defined(MR_VECTOR_NEON) && MR_LANE_BITS == 32
#define WORD_EXTREME(which, a, b) v##which##q_s32((int32x4_t)(a), (int32x4_t)(b))
#endif

MR_ALWAYS_INLINE word_vector lesser(word_vector a, word_vector b) {
#ifdef WORD_EXTREME
  return (word_vector)WORD_EXTREME(min, a, b);
#else
  return choose((word_vector)(a > b), b, a);
#endif
}

MR_ALWAYS_INLINE word_vector greater(word_vector a, word_vector b) {
#ifdef WORD_EXTREME
  return (word_vector)WORD_EXTREME(max, a, b);
#else
  return choose((word_vector)(a > b), a, b);
#endif
}

// Bit i says whether lane i of `a` is the greater.
MR_ALWAYS_INLINE unsigned greater_lanes(word_vector a, word_vector b) {
#if defined(MR_VECTOR_AVX512) && MR_LANE_BITS == 32
  return _mm512_cmpgt_epi32_mask((__m512i)a, (__m512i)b);
#elif defined(MR_VECTOR_AVX512)
  return _mm512_cmpgt_epi64_mask((__m512i)a, (__m512i)b);
#elif defined(MR_VECTOR_AVX2) && MR_LANE_BITS == 32
  return (unsigned)_mm256_movemask_ps((__m256)(a > b));
#elif defined(MR_VECTOR_AVX2)
  return (unsigned)_mm256_movemask_pd((__m256d)(a > b));
#else
  unsigned bits = 0;
  MR_UNROLL for (int i = 0; i < LANES; i++) bits |= (unsigned)(a[i] > b[i]) << i;
  return bits;
#endif
}

MR_ALWAYS_INLINE void transpose_words(word_vector *rows) {
  real_vector square[LANES];
  MR_UNROLL for (int i = 0; i < LANES; i++) square[i] = (real_vector)rows[i];
  mr_transpose_vectors(square);
  MR_UNROLL for (int i = 0; i < LANES; i++) rows[i] = (word_vector)square[i];
}
