// Vectors of the width that is being built (see vector.h). C's operators work on them lane by lane,
// comparisons give masks of 0 or -1, and vector[i] is a lane. The build never fuses a * b + c by
// itself: call mr_fma.
#ifndef MESHRUN_KERNELS_VECTOR_OPS_H
#define MESHRUN_KERNELS_VECTOR_OPS_H

#include <string.h>

#define MR_LANES_32 (MR_VECTOR_BYTES / 4)
#define MR_LANES_64 (MR_VECTOR_BYTES / 8)

typedef float mr_f32_vector __attribute__((vector_size(MR_VECTOR_BYTES)));
typedef double mr_f64_vector __attribute__((vector_size(MR_VECTOR_BYTES)));
typedef int32_t mr_i32_vector __attribute__((vector_size(MR_VECTOR_BYTES)));
typedef int64_t mr_i64_vector __attribute__((vector_size(MR_VECTOR_BYTES)));
typedef uint32_t mr_u32_vector __attribute__((vector_size(MR_VECTOR_BYTES)));
typedef uint64_t mr_u64_vector __attribute__((vector_size(MR_VECTOR_BYTES)));

// For float and double. Addresses need only an element's alignment.
#define MR_BY_REAL(real, name) _Generic((real), float : name##_f32, double : name##_f64)
#define mr_vector_load(address) MR_BY_REAL(*(address), mr_vector_load)(address)
#define mr_vector_store(address, vector) MR_BY_REAL(*(address), mr_vector_store)(address, vector)
#define mr_splat(real) MR_BY_REAL(real, mr_splat)(real)

// These touch only the first `count` elements, from none to all. The other lanes load as zero.
#define mr_load_first(address, count) MR_BY_REAL(*(address), mr_load_first)(address, count)
#define mr_store_first(address, vector, count) \
  MR_BY_REAL(*(address), mr_store_first)(address, vector, count)

// a * b + c and c - a * b, with one rounding where the target can.
#define mr_fma(a, b, c) MR_BY_REAL((c)[0], mr_fma)(a, b, c)
#define mr_fnma(a, b, c) MR_BY_REAL((c)[0], mr_fnma)(a, b, c)

#define mr_sum_lanes(vector) MR_BY_REAL((vector)[0], mr_sum_lanes)(vector)

// Transposes a square in place: an array of as many vectors as each has lanes.
#define mr_transpose_vectors(rows) MR_BY_REAL((rows)[0][0], mr_transpose_vectors)(rows)

// Lanes of two vectors, for any type of 32 or 64 bits. The low zip is a0 b0 a1 b1 ..., and the high
// one goes on from the middle. The even lanes are a0 a2 ... b0 b2 ...
#define mr_zip_low(bits, a, b) __builtin_shufflevector(a, b, MR_EACH_##bits(MR_ZIP_LOW_LANE))
#define mr_zip_high(bits, a, b) __builtin_shufflevector(a, b, MR_EACH_##bits(MR_ZIP_HIGH_LANE))
#define mr_even_lanes(bits, a, b) __builtin_shufflevector(a, b, MR_EACH_##bits(MR_EVEN_LANE))
#define mr_odd_lanes(bits, a, b) __builtin_shufflevector(a, b, MR_EACH_##bits(MR_ODD_LANE))
#define MR_ZIP_LOW_LANE(i, lanes) ((i) / 2 + (i) % 2 * (lanes))
#define MR_ZIP_HIGH_LANE(i, lanes) (MR_ZIP_LOW_LANE(i, lanes) + (lanes) / 2)
#define MR_EVEN_LANE(i, lanes) (2 * (i))
#define MR_ODD_LANE(i, lanes) (2 * (i) + 1)
#define MR_LANE_NUMBER(i, lanes) (i)

// MR_EACH_32(F) and MR_EACH_64(F) list F(i, lanes) for each lane, to spell shuffles and constants.
#define MR_LIST_2(F, i, lanes) F(i, lanes), F((i) + 1, lanes)
#define MR_LIST_4(F, i, lanes) MR_LIST_2(F, i, lanes), MR_LIST_2(F, (i) + 2, lanes)
#define MR_LIST_8(F, i, lanes) MR_LIST_4(F, i, lanes), MR_LIST_4(F, (i) + 4, lanes)
#if MR_VECTOR_BYTES == 16
#define MR_EACH_32(F) MR_LIST_4(F, 0, 4)
#define MR_EACH_64(F) MR_LIST_2(F, 0, 2)
#elif MR_VECTOR_BYTES == 32
#define MR_EACH_32(F) MR_LIST_8(F, 0, 8)
#define MR_EACH_64(F) MR_LIST_4(F, 0, 4)
#else
#define MR_EACH_32(F) MR_LIST_8(F, 0, 16), MR_LIST_8(F, 8, 16)
#define MR_EACH_64(F) MR_LIST_8(F, 0, 8)
#endif

#define MR_SPLAT_LANE(i, lanes) value
#define MR_DEFINE_COMMON_OPS(real, bits)                                                         \
  MR_ALWAYS_INLINE mr_f##bits##_vector mr_vector_load_f##bits(const real *address) {             \
    mr_f##bits##_vector vector;                                                                  \
    memcpy(&vector, address, sizeof(vector));                                                    \
    return vector;                                                                               \
  }                                                                                              \
  MR_ALWAYS_INLINE void mr_vector_store_f##bits(real *address, mr_f##bits##_vector vector) {     \
    typedef real unaligned __attribute__((vector_size(MR_VECTOR_BYTES), aligned(sizeof(real)))); \
    *(unaligned *)address = vector;                                                              \
  }                                                                                              \
  MR_ALWAYS_INLINE mr_f##bits##_vector mr_splat_f##bits(real value) {                            \
    return (mr_f##bits##_vector){MR_EACH_##bits(MR_SPLAT_LANE)};                                 \
  }                                                                                              \
  MR_ALWAYS_INLINE real mr_sum_lanes_f##bits(mr_f##bits##_vector vector) {                       \
    MR_UNROLL for (int step = 1; step < MR_LANES_##bits; step *= 2) {                            \
      vector = mr_even_lanes(bits, vector, vector) + mr_odd_lanes(bits, vector, vector);         \
    }                                                                                            \
    return vector[0];                                                                            \
  }
MR_DEFINE_COMMON_OPS(float, 32)
MR_DEFINE_COMMON_OPS(double, 64)

#if defined(MR_VECTOR_AVX512)
#define MR_FUSED_ADD(bits, suffix) _mm512_fmadd_##suffix(a, b, c)
#define MR_FUSED_SUBTRACT(bits, suffix) _mm512_fnmadd_##suffix(a, b, c)
#elif defined(MR_VECTOR_AVX2)
#define MR_FUSED_ADD(bits, suffix) _mm256_fmadd_##suffix(a, b, c)
#define MR_FUSED_SUBTRACT(bits, suffix) _mm256_fnmadd_##suffix(a, b, c)
#elif defined(MR_VECTOR_NEON)
#define MR_FUSED_ADD(bits, suffix) vfmaq_f##bits(c, a, b)
#define MR_FUSED_SUBTRACT(bits, suffix) vfmsq_f##bits(c, a, b)
#else
#define MR_FUSED_ADD(bits, suffix) (c + a * b)
#define MR_FUSED_SUBTRACT(bits, suffix) (c - a * b)
#endif
#define MR_DEFINE_FUSED_OP(name, type, value)          \
  MR_ALWAYS_INLINE type name(type a, type b, type c) { \
    return value;                                      \
  }
MR_DEFINE_FUSED_OP(mr_fma_f32, mr_f32_vector, MR_FUSED_ADD(32, ps))
MR_DEFINE_FUSED_OP(mr_fma_f64, mr_f64_vector, MR_FUSED_ADD(64, pd))
MR_DEFINE_FUSED_OP(mr_fnma_f32, mr_f32_vector, MR_FUSED_SUBTRACT(32, ps))
MR_DEFINE_FUSED_OP(mr_fnma_f64, mr_f64_vector, MR_FUSED_SUBTRACT(64, pd))

#if defined(MR_VECTOR_AVX512)
#define MR_DEFINE_PARTIAL_OPS(real, bits, suffix)                                              \
  MR_ALWAYS_INLINE mr_f##bits##_vector mr_load_first_f##bits(const real *address, int count) { \
    return _mm512_maskz_loadu_##suffix((1U << count) - 1, address);                            \
  }                                                                                            \
  MR_ALWAYS_INLINE void mr_store_first_f##bits(real *address, mr_f##bits##_vector vector,      \
                                               int count) {                                    \
    _mm512_mask_storeu_##suffix(address, (1U << count) - 1, vector);                           \
  }
#elif defined(MR_VECTOR_AVX2)
#define MR_FIRST_LANES(bits, count) \
  ((__m256i)((mr_i##bits##_vector){MR_EACH_##bits(MR_LANE_NUMBER)} < (count)))
#define MR_DEFINE_PARTIAL_OPS(real, bits, suffix)                                              \
  MR_ALWAYS_INLINE mr_f##bits##_vector mr_load_first_f##bits(const real *address, int count) { \
    return _mm256_maskload_##suffix(address, MR_FIRST_LANES(bits, count));                     \
  }                                                                                            \
  MR_ALWAYS_INLINE void mr_store_first_f##bits(real *address, mr_f##bits##_vector vector,      \
                                               int count) {                                    \
    _mm256_maskstore_##suffix(address, MR_FIRST_LANES(bits, count), vector);                   \
  }
#else
#define MR_LOAD_LANE(i, lanes) ((i) < count ? address[i] : 0)
#define MR_DEFINE_PARTIAL_OPS(real, bits, suffix)                                              \
  MR_ALWAYS_INLINE mr_f##bits##_vector mr_load_first_f##bits(const real *address, int count) { \
    return (mr_f##bits##_vector){MR_EACH_##bits(MR_LOAD_LANE)};                                \
  }                                                                                            \
  MR_ALWAYS_INLINE void mr_store_first_f##bits(real *address, mr_f##bits##_vector vector,      \
                                               int count) {                                    \
    MR_UNROLL for (int i = 0; i < MR_LANES_##bits; i++) {                                      \
      if (i < count) address[i] = vector[i];                                                   \
    }                                                                                          \
  }
#endif
MR_DEFINE_PARTIAL_OPS(float, 32, ps)
MR_DEFINE_PARTIAL_OPS(double, 64, pd)

#if defined(MR_VECTOR_AVX2)
// AVX2 has no zip across its two halves, so each half is transposed first.
MR_ALWAYS_INLINE void mr_transpose_vectors_f32(mr_f32_vector *rows) {
  mr_f32_vector quarters[8];
  MR_UNROLL for (int i = 0; i < 8; i += 4) {
    mr_f32_vector low[2] = {_mm256_unpacklo_ps(rows[i], rows[i + 1]),
                            _mm256_unpacklo_ps(rows[i + 2], rows[i + 3])};
    mr_f32_vector high[2] = {_mm256_unpackhi_ps(rows[i], rows[i + 1]),
                             _mm256_unpackhi_ps(rows[i + 2], rows[i + 3])};
    quarters[i] = _mm256_shuffle_ps(low[0], low[1], 0x44);
    quarters[i + 1] = _mm256_shuffle_ps(low[0], low[1], 0xEE);
    quarters[i + 2] = _mm256_shuffle_ps(high[0], high[1], 0x44);
    quarters[i + 3] = _mm256_shuffle_ps(high[0], high[1], 0xEE);
  }
  MR_UNROLL for (int i = 0; i < 4; i++) {
    rows[i] = _mm256_insertf128_ps(quarters[i], _mm256_castps256_ps128(quarters[i + 4]), 1);
    rows[i + 4] = _mm256_permute2f128_ps(quarters[i], quarters[i + 4], 0x31);
  }
}

MR_ALWAYS_INLINE void mr_transpose_vectors_f64(mr_f64_vector *rows) {
  mr_f64_vector quarters[4] = {
      _mm256_unpacklo_pd(rows[0], rows[1]), _mm256_unpackhi_pd(rows[0], rows[1]),
      _mm256_unpacklo_pd(rows[2], rows[3]), _mm256_unpackhi_pd(rows[2], rows[3])};
  MR_UNROLL for (int i = 0; i < 2; i++) {
    rows[i] = _mm256_insertf128_pd(quarters[i], _mm256_castpd256_pd128(quarters[i + 2]), 1);
    rows[i + 2] = _mm256_permute2f128_pd(quarters[i], quarters[i + 2], 0x31);
  }
}
#else
#define MR_DEFINE_TRANSPOSE(bits)                                                 \
  MR_ALWAYS_INLINE void mr_transpose_vectors_f##bits(mr_f##bits##_vector *rows) { \
    enum { HALF = MR_LANES_##bits / 2 };                                          \
    MR_UNROLL for (int step = 1; step <= HALF; step *= 2) {                       \
      mr_f##bits##_vector zipped[2 * HALF];                                       \
      MR_UNROLL for (int i = 0; i < HALF; i++) {                                  \
        zipped[2 * i] = mr_zip_low(bits, rows[i], rows[i + HALF]);                \
        zipped[2 * i + 1] = mr_zip_high(bits, rows[i], rows[i + HALF]);           \
      }                                                                           \
      MR_UNROLL for (int i = 0; i < 2 * HALF; i++) rows[i] = zipped[i];           \
    }                                                                             \
  }
MR_DEFINE_TRANSPOSE(32)
MR_DEFINE_TRANSPOSE(64)
#endif

#endif
