// The register tile: a few rows of A, read where they lie, times one panel of B.

typedef struct tile_target {
  real *c;
  int64_t stride;
  real alpha;
  real beta;
} tile_target;

MR_ALWAYS_INLINE void store_tile(int rows, int vectors, vector sums[][TILE_VECTORS],
                                 const tile_target *target) {
  real *c = target->c;
  int64_t stride = target->stride;
  if (target->alpha != 1) {
    MR_UNROLL for (int i = 0; i < rows; i++) {
      MR_UNROLL for (int v = 0; v < vectors; v++) sums[i][v] *= target->alpha;
    }
  }
  if (target->beta != 0) {
    vector beta = mr_splat(target->beta);
    MR_UNROLL for (int i = 0; i < rows; i++) {
      MR_UNROLL for (int v = 0; v < vectors; v++) {
        sums[i][v] = mr_fma(beta, mr_vector_load(c + i * stride + v * LANES), sums[i][v]);
      }
    }
  }
  MR_UNROLL for (int i = 0; i < rows; i++) {
    MR_UNROLL for (int v = 0; v < vectors; v++) {
      mr_vector_store(c + i * stride + v * LANES, sums[i][v]);
    }
  }
}

// A tile leaves no register to spare. On x86, GCC would reorder an unrolled loop and pick forms of
// the instruction that overwrite a factor, and then spill.
MR_ALWAYS_INLINE void accumulate(vector *sum, vector a, vector b) {
#if defined(MR_VECTOR_AVX2) || defined(MR_VECTOR_AVX512)
  vector total = *sum;
  __asm__ volatile(MULTIPLY_ADD " %2, %1, %0" : "+v"(total) : "v"(a), "v"(b));
  *sum = total;
#else
  *sum = mr_fma(a, b, *sum);
#endif
}

MR_ALWAYS_INLINE void add_outer_product(int rows, int vectors, const real *const *a_rows,
                                        int64_t offset, const real *b,
                                        vector sums[][TILE_VECTORS]) {
  vector b_row[TILE_VECTORS];
  MR_UNROLL for (int v = 0; v < vectors; v++) b_row[v] = mr_vector_load(b + v * LANES);
  MR_UNROLL for (int i = 0; i < rows; i++) {
    vector factor = mr_splat(a_rows[i][offset]);
    MR_UNROLL for (int v = 0; v < vectors; v++) accumulate(&sums[i][v], factor, b_row[v]);
  }
}

MR_ALWAYS_INLINE void advance_prefetch(mr_prefetch *prefetch) {
  const char *run = prefetch->run;
  int64_t position = prefetch->position;
  int64_t last = prefetch->run_bytes - 1;
  MR_UNROLL for (int i = 0; i < PREFETCH_LINES; i++) {
    __builtin_prefetch(run + mr_min(position + i * MR_CACHE_LINE, last), 0, 2);
  }
  prefetch->position = position + PREFETCH_LINES * MR_CACHE_LINE;
  if (prefetch->position <= last) return;
  prefetch->position = 0;
  if (--prefetch->run_count > 0) prefetch->run += prefetch->stride_bytes;
}

// Where `known_step` is not 0, it is the step of A, and B is packed.
MR_ALWAYS_INLINE void multiply_tile(int rows, int vectors, int known_step, mr_strip *strip,
                                    const real *b, const tile_target *target) {
  const real *a_rows[MR_TILE_ROWS];
  vector sums[MR_TILE_ROWS][TILE_VECTORS];
  MR_UNROLL for (int i = 0; i < rows; i++) {
    a_rows[i] = strip->a_rows[i];
    __builtin_prefetch(target->c + i * target->stride + vectors * LANES - 1);
    MR_UNROLL for (int v = 0; v < vectors; v++) sums[i][v] = (vector){0};
  }
  int64_t a_step = known_step ? known_step : strip->a_step;
  int64_t b_step = known_step ? PANEL_COLUMNS : strip->b_step;
  const mr_segment *segment = strip->segments;
  const mr_segment *end = segment + strip->segment_count;
  do {
    int64_t offset = segment->offset;
    int64_t remaining = segment->length;
    do {
      int64_t steps = remaining;
      if (strip->prefetch.run_count > 0) {
        advance_prefetch(&strip->prefetch);
        steps = mr_min(steps, strip->prefetch.interval);
      }
      remaining -= steps;
      for (; known_step && steps >= MR_TILE_UNROLL; steps -= MR_TILE_UNROLL) {
        MR_UNROLL for (int i = 0; i < MR_TILE_UNROLL; i++) {
          add_outer_product(rows, vectors, a_rows, offset + i * a_step, b + i * b_step, sums);
        }
        offset += MR_TILE_UNROLL * a_step;
        b += MR_TILE_UNROLL * b_step;
      }
      for (; steps > 0; steps--) {
        add_outer_product(rows, vectors, a_rows, offset, b, sums);
        offset += a_step;
        b += b_step;
      }
    } while (remaining);
  } while (++segment != end);
#ifdef FINISH_SUM
  MR_UNROLL for (int i = 0; i < rows; i++) {
    MR_UNROLL for (int v = 0; v < vectors; v++) sums[i][v] = FINISH_SUM(sums[i][v], b + v * LANES);
  }
#endif
  store_tile(rows, vectors, sums, target);
}

typedef void tile_function(mr_strip *strip, const real *b, const tile_target *target);

#define FOR_EACH_HEIGHT(X, vectors) \
  X(1, vectors) X(2, vectors) X(3, vectors) X(4, vectors) X(5, vectors) X(6, vectors)
#if TILE_VECTORS == 2
#define FOR_EACH_TILE(X) FOR_EACH_HEIGHT(X, 1) FOR_EACH_HEIGHT(X, 2)
#else
#define FOR_EACH_TILE(X) \
  FOR_EACH_HEIGHT(X, 1) FOR_EACH_HEIGHT(X, 2) FOR_EACH_HEIGHT(X, 3) FOR_EACH_HEIGHT(X, 4)
#endif

#define DEFINE_TILE(rows, vectors)                                             \
  static void multiply_tile_##rows##x##vectors(mr_strip *strip, const real *b, \
                                               const tile_target *target) {    \
    multiply_tile(rows, vectors, 0, strip, b, target);                         \
  }
FOR_EACH_TILE(DEFINE_TILE)

#define LIST_TILE(rows, vectors) [(vectors)-1][(rows)-1] = multiply_tile_##rows##x##vectors,
static tile_function *const tiles[TILE_VECTORS][MR_TILE_ROWS] = {FOR_EACH_TILE(LIST_TILE)};

static void multiply_tile_of_rows(mr_strip *strip, const real *b, const tile_target *target) {
  multiply_tile(MR_TILE_ROWS, TILE_VECTORS, 1, strip, b, target);
}

static void multiply_tile_of_packed(mr_strip *strip, const real *b, const tile_target *target) {
  multiply_tile(MR_TILE_ROWS, TILE_VECTORS, MR_TILE_ROWS, strip, b, target);
}

// Nearly all the work is in two forms, which are unrolled with their steps as constants.
static tile_function *choose_whole_tile(const mr_strip *strip) {
  if (strip->row_count == MR_TILE_ROWS && strip->b_step == PANEL_COLUMNS) {
    if (strip->a_step == 1) return multiply_tile_of_rows;
    if (strip->a_step == MR_TILE_ROWS) return multiply_tile_of_packed;
  }
  return tiles[TILE_VECTORS - 1][strip->row_count - 1];
}

static void merge_row(const void *sums, int64_t count, double alpha, double beta, void *c) {
  vector c_factor = mr_splat((real)beta);
  for (int64_t j = 0; j < count; j += LANES) {
    real *target = (real *)c + j;
    vector sum = mr_vector_load((const real *)sums + j) * (real)alpha;
    if (j + LANES <= count) {
      if (beta != 0) sum = mr_fma(c_factor, mr_vector_load(target), sum);
      mr_vector_store(target, sum);
    } else {
      if (beta != 0) sum = mr_fma(c_factor, mr_load_first(target, (int)(count - j)), sum);
      mr_store_first(target, sum, (int)(count - j));
    }
  }
}

static void multiply_last_tile(mr_strip *strip, const real *b, int64_t columns,
                               const tile_target *target) {
  tile_function *tile = tiles[(columns - 1) / LANES][strip->row_count - 1];
  if (columns % LANES == 0) {
    tile(strip, b, target);
    return;
  }
  _Alignas(MR_VECTOR_BYTES) real sums[MR_TILE_ROWS * PANEL_COLUMNS];
  tile(strip, b, &(tile_target){sums, PANEL_COLUMNS, 1, 0});
  for (int64_t i = 0; i < strip->row_count; i++)
    merge_row(sums + i * PANEL_COLUMNS, columns, target->alpha, target->beta,
              target->c + i * target->stride);
}

MR_ALWAYS_INLINE void prefetch_next_rows(mr_next_rows *next) {
  for (int64_t i = 0; i < next->count; i++) {
    for (int64_t byte = 0; byte < next->run_bytes; byte += MR_CACHE_LINE)
      prefetch_ahead((const void *)next->address, i * next->stride_bytes + byte);
  }
  next->address += next->advance_bytes;
}

static void multiply_strip(mr_strip *strip) {
  tile_function *whole_tile = choose_whole_tile(strip);
  tile_target target = {strip->c, strip->c_stride, (real)strip->alpha, (real)strip->beta};
  const real *b = strip->b;
  int64_t columns = strip->columns;
  for (; columns >= PANEL_COLUMNS; columns -= PANEL_COLUMNS) {
    prefetch_next_rows(&strip->next_rows);
    whole_tile(strip, b, &target);
    b += strip->b_panel_stride;
    target.c += PANEL_COLUMNS;
  }
  if (columns > 0) multiply_last_tile(strip, b, columns, &target);
}
