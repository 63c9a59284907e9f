// Brings rows or columns into the lanes, and back, for each mr_fft_form.

// One group of rows or columns on its way through a pass.
typedef struct fft_group {
  const mr_fft_parameters *pass;
  const root *roots;
  const int32_t *slots;
  union {  // The same scratch, seen in two ways.
    complex_vector *points;
    real_vector *reals;
  };
  real scale;
  int width;  // The lanes in use.
} fft_group;

// Columns enter the lanes in the order that takes the fewest shuffles.
#define HALF_BLOCK (BLOCK_LANES / 2)
#define BLOCK_START(i) ((i) / BLOCK_LANES * BLOCK_LANES)
#define REAL_PARTS(i, lanes) \
  (BLOCK_START(i) + (i) % HALF_BLOCK * 2 + (i) / HALF_BLOCK % 2 * (lanes))
#define IMAGINARY_PARTS(i, lanes) (REAL_PARTS(i, lanes) + 1)
#define FIRST_COLUMNS(i, lanes) (BLOCK_START(i) + (i) % BLOCK_LANES / 2 + (i) % 2 * (lanes))
#define LAST_COLUMNS(i, lanes) (FIRST_COLUMNS(i, lanes) + HALF_BLOCK)
#define COLUMN_OF_LANE(i) (REAL_PARTS(i, LANES) / 2)

MR_ALWAYS_INLINE complex_vector separate(real_vector first, real_vector last) {
  return (complex_vector){SHUFFLE(first, last, REAL_PARTS), SHUFFLE(first, last, IMAGINARY_PARTS)};
}

MR_ALWAYS_INLINE complex_vector load_complex(const real *address) {
  return separate(mr_vector_load(address), mr_vector_load(address + LANES));
}

// These two move `count` neighbouring groups, whose scratch follows that of the first. Only a lone
// group may be narrow. Strides count reals.
static void load_columns(const fft_group *group, int64_t count, const real *source,
                         int64_t stride) {
  complex_vector *points = group->points;
  int64_t length = group->pass->length;
  if (group->width < LANES) {
    int first_count = (int)mr_min(2 * group->width, LANES);
    int last_count = 2 * group->width - first_count;
    for (int64_t i = 0; i < length; i++, source += stride) {
      points[i] = separate(mr_load_first(source, first_count),
                           mr_load_first(source + first_count, last_count));
    }
    return;
  }
  for (int64_t i = 0; i < length; i++) {
    MR_UNROLL for (int j = 0; j < MR_FFT_TILE_GROUPS; j++) {
      if (j >= count) break;
      points[j * (length + 1) + i] = load_complex(source + i * stride + j * 2 * LANES);
    }
  }
}

MR_ALWAYS_INLINE void store_complex(real *address, const real_vector *parts, real scale) {
  real_vector first = SHUFFLE(parts[0], parts[1], FIRST_COLUMNS) * scale;
  real_vector last = SHUFFLE(parts[0], parts[1], LAST_COLUMNS) * scale;
  mr_vector_store(address, first);
  mr_vector_store(address + LANES, last);
}

static void store_columns(const fft_group *group, int64_t count, real *result, int64_t stride) {
  const fft_group from = *group;
  int64_t length = from.pass->length;
  if (from.width < LANES) {
    for (int64_t i = 0; i < length; i++) {
      real staged[2 * LANES];
      store_complex(staged, from.reals + from.slots[2 * i], from.scale);
      MR_UNROLL for (int j = 0; j < LANES - 1; j++) {
        if (j < from.width) memcpy(result + i * stride + 2 * j, staged + 2 * j, sizeof(root));
      }
    }
    return;
  }
  for (int64_t i = 0; i < length; i++) {
    const real_vector *parts = from.reals + from.slots[2 * i];
    MR_UNROLL for (int j = 0; j < MR_FFT_TILE_GROUPS; j++) {
      if (j >= count) break;
      store_complex(result + i * stride + j * 2 * LANES, parts + j * 2 * (length + 1), from.scale);
    }
  }
}

// A square's share of the next group of rows, which may be past the end of the array. Many short
// rows at once are more than the CPU's own prefetching follows. A few long ones are not, and their
// next group would only push this one out of the first cache.
MR_ALWAYS_INLINE void prefetch_next_rows(const real *rows, int64_t count, int64_t done) {
  enum { LINE_BYTES = 64, FEW_ROWS = 8, LONG_ROW_BYTES = 1536 };
  if (LANES <= FEW_ROWS && count * (int64_t)sizeof(real) >= LONG_ROW_BYTES) return;
  uintptr_t share = (uintptr_t)rows + (count + done) * MR_VECTOR_BYTES;
  MR_UNROLL for (int i = 0; i < LANES * MR_VECTOR_BYTES; i += LINE_BYTES) {
    __builtin_prefetch((const void *)(share + i), 0, 2);
  }
}

// Lanes beyond the width repeat the last row. So does the last square repeat some reals.
static void load_rows(const fft_group *group, const real *source, int64_t count) {
  real_vector *reals = group->reals;
  const real *rows[LANES];
  MR_UNROLL for (int i = 0; i < LANES; i++) rows[i] = source + mr_min(i, group->width - 1) * count;
  for (int64_t next = 0; next < count; next += LANES) {
    real_vector square[LANES];
    if (count < LANES) {
      MR_UNROLL for (int i = 0; i < LANES; i++) square[i] = mr_load_first(rows[i], (int)count);
      mr_transpose_vectors(square);
      MR_UNROLL for (int i = 0; i < LANES; i++) {
        if (i < count) reals[i] = square[i];
      }
      return;
    }
    int64_t start = mr_min(next, count - LANES);
    prefetch_next_rows(source, count, next);
    MR_UNROLL for (int i = 0; i < LANES; i++) square[i] = mr_vector_load(rows[i] + start);
    mr_transpose_vectors(square);
    MR_UNROLL for (int i = 0; i < LANES; i++) reals[start + i] = square[i];
  }
}

// With `were_columns`, the lanes are in the order that load_columns gave them.
static void store_rows(const fft_group *group, real *result, int64_t count, bool were_columns) {
  const fft_group from = *group;
  real *rows[LANES];
  MR_UNROLL for (int i = 0; i < LANES; i++) {
    int row = were_columns ? COLUMN_OF_LANE(i) : i;
    rows[i] = row < from.width ? result + row * count : NULL;
  }
  if (count < LANES) {
    for (int64_t j = 0; j < count; j++) {
      real_vector values = from.reals[from.slots[j]] * from.scale;
      MR_UNROLL for (int i = 0; i < LANES; i++) {
        if (rows[i]) rows[i][j] = values[i];
      }
    }
    return;
  }
  for (int64_t next = 0; next < count; next += LANES) {
    int64_t start = mr_min(next, count - LANES);
    prefetch_next_rows(result, count, next);
    real_vector square[LANES];
    MR_UNROLL for (int i = 0; i < LANES; i++) {
      square[i] = from.reals[from.slots[start + i]] * from.scale;
    }
    mr_transpose_vectors(square);
    MR_UNROLL for (int i = 0; i < LANES; i++) {
      if (rows[i]) mr_vector_store(rows[i] + start, square[i]);
    }
  }
}

MR_ALWAYS_INLINE complex_vector *result_point(const fft_group *group, int64_t k) {
  return (complex_vector *)(group->reals + group->slots[2 * k]);
}

static void apply_column_roots(const fft_group *group, int64_t column) {
  int64_t length = group->pass->length;
  const root *fine = group->roots + group->pass->first_form_root;
  const root *coarse = fine + (MR_FFT_COLUMN_GROUP + column / MR_FFT_COLUMN_GROUP) * length;
  fine += column % MR_FFT_COLUMN_GROUP;
  complex_vector *points = group->points;
  for (int64_t i = 1; i < length; i++) {
    complex_vector factor = rotate(load_complex(&fine[i * MR_FFT_COLUMN_GROUP].re), coarse[i]);
    points[i] = multiply(points[i], factor);
  }
}

// A row of 2n reals is transformed as n complex numbers. This turns points k and n - k of that
// spectrum into twice those of the reals' own, given root k. With the root mirrored it turns back.
MR_ALWAYS_INLINE void untangle(complex_vector *low, complex_vector *high, root turn) {
  complex_vector even = {low->re + high->re, low->im - high->im};
  complex_vector odd = rotate((complex_vector){low->im + high->im, high->re - low->re}, turn);
  *low = add(even, odd);
  *high = (complex_vector){even.re - odd.re, odd.im - even.im};
}

static void finish_even_reals(const fft_group *group) {
  int64_t length = group->pass->length;
  const root *roots = group->roots + group->pass->first_form_root;
  complex_vector first = scale_by(group->points[0], 2);
  group->points[0] = (complex_vector){.re = first.re + first.im};
  group->points[length] = (complex_vector){.re = first.re - first.im};
  for (int64_t k = 1; k <= length / 2; k++) {
    untangle(result_point(group, k), result_point(group, length - k), roots[k]);
  }
}

// The imaginary parts of the first and last points are ignored, as a real signal has none.
static void prepare_even_reals(const fft_group *group) {
  complex_vector *points = group->points;
  int64_t length = group->pass->length;
  const root *roots = group->roots + group->pass->first_form_root;
  points[0] = (complex_vector){points[0].re + points[length].re, points[0].re - points[length].re};
  for (int64_t k = 1; k <= length / 2; k++) {
    untangle(&points[k], &points[length - k], (root){-roots[k].re, roots[k].im});
  }
}

static void widen_reals(const fft_group *group) {
  for (int64_t i = group->pass->length - 1; i >= 0; i--) {
    group->reals[2 * i] = group->reals[i];
    group->reals[2 * i + 1] = (real_vector){0};
  }
}

static void mirror_spectrum(const fft_group *group) {
  complex_vector *points = group->points;
  int64_t length = group->pass->length;
  points[0].im = (real_vector){0};
  for (int64_t k = 1; k <= length / 2; k++) {
    points[length - k] = (complex_vector){points[k].re, -points[k].im};
  }
}

static void transform_points(const fft_group *group) {
  const mr_fft_parameters *pass = group->pass;
  const mr_fft_stage *end = pass->stages + pass->stage_count;
  run_stages(group->points, pass->length, pass->stages, end, group->roots);
}

static void transform_rows(fft_group *group, const real *source, real *result, int64_t number) {
  mr_fft_form form = (mr_fft_form)group->pass->form;
  int64_t length = group->pass->length;
  int64_t source_count = mr_fft_row_reals(form, length, false);
  int64_t result_count = mr_fft_row_reals(form, length, true);
  int64_t row = number * LANES;
  group->width = (int)mr_min(LANES, group->pass->outer - row);
  load_rows(group, source + row * source_count, source_count);
  if (form == MR_FFT_TO_EVEN_REALS) prepare_even_reals(group);
  if (form == MR_FFT_FROM_ODD_REALS) widen_reals(group);
  if (form == MR_FFT_TO_ODD_REALS) mirror_spectrum(group);
  transform_points(group);
  if (form == MR_FFT_FROM_EVEN_REALS) finish_even_reals(group);
  if (form == MR_FFT_FROM_ODD_REALS) group->points[0].im = (real_vector){0};
  store_rows(group, result + row * result_count, result_count, false);
}

// Takes a tile of at most `count` groups, and returns how many that was.
static int64_t transform_columns(fft_group *tile, const real *source, real *result, int64_t number,
                                 int64_t count) {
  const mr_fft_parameters *pass = tile->pass;
  int64_t groups_per_matrix = mr_divide_up(pass->inner, LANES);
  int64_t matrix = number / groups_per_matrix * 2 * pass->length * pass->inner;
  int64_t column = number % groups_per_matrix * LANES;
  tile->width = (int)mr_min(LANES, pass->inner - column);
  count = mr_max(1, mr_min(count, (pass->inner - column) / LANES));
  load_columns(tile, count, source + matrix + 2 * column, 2 * pass->inner);
  fft_group group = *tile;
  for (int64_t i = 0; i < count; i++, group.points += pass->length + 1) {
    transform_points(&group);
    if (pass->form != MR_FFT_FIRST_HALF) continue;
    int64_t first = column + i * LANES;
    apply_column_roots(&group, first);
    store_rows(&group, result + matrix + 2 * first * pass->length, 2 * pass->length, true);
  }
  if (pass->form == MR_FFT_COLUMNS) {
    store_columns(tile, count, result + matrix + 2 * column, 2 * pass->inner);
  }
  return count;
}

static void transform_groups(const mr_fft_parameters *pass, void *const *buffers, int64_t first,
                             int64_t end, void *scratch) {
  // finish_even_reals leaves a factor of two.
  double numerator = pass->form == MR_FFT_FROM_EVEN_REALS ? 0.5 : 1;
  fft_group group = {.pass = pass,
                     .roots = buffers[1],
                     .slots = buffers[2],
                     .points = scratch,
                     .scale = (real)(numerator / (double)pass->divisor)};
  int64_t tile_groups = mr_fft_tile_groups(pass, LANES);
  for (int64_t number = first; number < end;) {
    if (mr_fft_reads_columns(pass->form)) {
      int64_t count = mr_min(tile_groups, end - number);
      number += transform_columns(&group, buffers[0], buffers[3], number, count);
    } else {
      transform_rows(&group, buffers[0], buffers[3], number++);
    }
  }
}
