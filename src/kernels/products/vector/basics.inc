// The types, sizes and helpers of one build, for reals of MR_REAL_BITS.
#include "base/macros.h"
#include "kernels/products/routines.h"

#if MR_REAL_BITS == 32
typedef float real;
typedef mr_f32_vector vector;
#define REAL_TYPE MR_F32
#define MULTIPLY_ADD "vfmadd231ps"
#else
typedef double real;
typedef mr_f64_vector vector;
#define REAL_TYPE MR_F64
#define MULTIPLY_ADD "vfmadd231pd"
#endif

// A tile's sums take three quarters of the registers.
#define TILE_VECTORS (MR_VECTOR_REGISTERS / 8)
enum { LANES = MR_VECTOR_BYTES / sizeof(real), PANEL_COLUMNS = TILE_VECTORS * LANES };

// Wide tiles get through B four times as fast, and their CPUs have larger caches.
enum { IS_WIDE = MR_VECTOR_BYTES == 64, PREFETCH_LINES = IS_WIDE ? 8 : 2 };

// Stops the compiler from repeating a load in each instruction that uses its value.
#if defined(MR_VECTOR_AVX2) || defined(MR_VECTOR_AVX512)
#define KEEP_IN_REGISTER(value) __asm__("" : "+v"(value))
#else
#define KEEP_IN_REGISTER(value) (void)(value)
#endif

// Prefetching may run past the end of an array, where pointer arithmetic may not.
MR_ALWAYS_INLINE void prefetch_ahead(const void *address, int64_t distance) {
  __builtin_prefetch((const void *)((uintptr_t)address + distance));
}

// For helpers that serve both whole vectors and the edge, where `count` is below LANES.
MR_ALWAYS_INLINE vector load_some(const real *address, bool is_edge, int64_t count) {
  return is_edge ? mr_load_first(address, (int)count) : mr_vector_load(address);
}

MR_ALWAYS_INLINE void store_some(real *address, vector value, bool is_edge, int64_t count) {
  if (is_edge) {
    mr_store_first(address, value, (int)count);
  } else {
    mr_vector_store(address, value);
  }
}

// Where a column of the first row goes.
MR_ALWAYS_INLINE real *packed_column(real *panels, int64_t depth, int64_t column) {
  uint64_t within = (uint64_t)column % PANEL_COLUMNS;
  return panels + (column - within) * depth + within;
}

// The fields of mr_product_routines that follow from the width.
#define SIZES_OF_BUILD                                                          \
  .element_size = sizeof(real), .lanes = LANES, .panel_columns = PANEL_COLUMNS, \
  .cache_bytes = IS_WIDE ? 1 << 20 : 512 << 10, .prefetch_bytes = PREFETCH_LINES * MR_CACHE_LINE
