// Loading the elements of B, which beside f32 may be bf16, f16 or i8.

MR_ALWAYS_INLINE int64_t stored_size(mr_element_type type) {
  if (type == REAL_TYPE) return sizeof(real);
  return type == MR_I8 ? 1 : 2;
}

#if MR_REAL_BITS == 32
// Calls a function with a constant type as its first argument, so that each type gets its own loop.
#define WITH_STORED_TYPE(type, function, ...)           \
  ((type) == MR_F32    ? function(MR_F32, __VA_ARGS__)  \
   : (type) == MR_BF16 ? function(MR_BF16, __VA_ARGS__) \
   : (type) == MR_F16  ? function(MR_F16, __VA_ARGS__)  \
                       : function(MR_I8, __VA_ARGS__))

MR_ALWAYS_INLINE mr_u32_vector load_halfwords(const void *address) {
#if defined(MR_VECTOR_AVX512)
  return (mr_u32_vector)_mm512_cvtepu16_epi32(_mm256_loadu_si256(address));
#elif defined(MR_VECTOR_AVX2)
  return (mr_u32_vector)_mm256_cvtepu16_epi32(_mm_loadu_si128(address));
#elif defined(MR_VECTOR_NEON)
  return vmovl_u16(vld1_u16(address));
#else
  uint16_t halfwords __attribute__((vector_size(MR_VECTOR_BYTES / 2)));
  memcpy(&halfwords, address, sizeof(halfwords));
  return __builtin_convertvector(halfwords, mr_u32_vector);
#endif
}

MR_ALWAYS_INLINE vector load_f16(const void *address) {
#if defined(MR_VECTOR_AVX512)
  return _mm512_cvtph_ps(_mm256_loadu_si256(address));
#elif defined(MR_VECTOR_AVX2)
  return _mm256_cvtph_ps(_mm_loadu_si128(address));
#elif defined(MR_VECTOR_NEON)
  return vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(address)));
#else
  mr_u32_vector bits = load_halfwords(address);
  mr_i32_vector magnitude = (mr_i32_vector)(bits & 0x7FFF);
  mr_i32_vector normal = (magnitude << 13) + ((127 - 15) << 23);
  normal |= (magnitude >= 0x7C00) & 0x7F800000;
  vector subnormal = __builtin_convertvector(magnitude, vector) * 0x1p-24F;
  mr_i32_vector is_subnormal = magnitude < 0x400;
  mr_i32_vector widened = (is_subnormal & (mr_i32_vector)subnormal) | (~is_subnormal & normal);
  return (vector)((mr_u32_vector)widened | (bits & 0x8000) << 16);
#endif
}

MR_ALWAYS_INLINE vector load_i8(const void *address) {
#if defined(MR_VECTOR_AVX512)
  return _mm512_cvtepi32_ps(_mm512_cvtepi8_epi32(_mm_loadu_si128(address)));
#elif defined(MR_VECTOR_AVX2)
  return _mm256_cvtepi32_ps(_mm256_cvtepi8_epi32(_mm_loadl_epi64(address)));
#else
  int8_t bytes __attribute__((vector_size(MR_VECTOR_BYTES / 4)));
  memcpy(&bytes, address, sizeof(bytes));
  return __builtin_convertvector(__builtin_convertvector(bytes, mr_i32_vector), vector);
#endif
}
#else
#define WITH_STORED_TYPE(type, function, ...) function(MR_F64, __VA_ARGS__)
#endif

MR_ALWAYS_INLINE vector load_widened(mr_element_type type, const void *address) {
#if MR_REAL_BITS == 32
  if (type == MR_BF16) return (vector)(load_halfwords(address) << 16);
  if (type == MR_F16) return load_f16(address);
  if (type == MR_I8) return load_i8(address);
#endif
  (void)type;
  return mr_vector_load((const real *)address);
}

// The slow way, for edges and odd strides. The lanes from `count` on are zero.
static __attribute__((noinline)) vector gather_widened(mr_element_type type, const char *address,
                                                       int64_t stride_bytes, int64_t count) {
  _Alignas(real) char elements[MR_VECTOR_BYTES] = {0};
  int64_t size = stored_size(type);
  for (int64_t i = 0; i < count; i++) {
    const char *element = address + i * stride_bytes;
    if (type == REAL_TYPE) {
      memcpy(elements + i * size, element, sizeof(real));
    } else {
      elements[i * size] = element[0];
      elements[i * size + size - 1] = element[size - 1];
    }
  }
  return load_widened(type, elements);
}

MR_ALWAYS_INLINE vector load_first_widened(mr_element_type type, const void *address,
                                           int64_t count) {
  if (type == REAL_TYPE) return mr_load_first((const real *)address, (int)count);
  return gather_widened(type, address, stored_size(type), count);
}
