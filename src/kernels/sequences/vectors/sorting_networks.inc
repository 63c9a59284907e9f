// Sorts a few keys in registers, with no branch on their values.
//
// The keys are a matrix with a vector for each row, and are ordered down its columns. So most steps
// compare whole vectors, and few must shuffle lanes.

#define MOST_ROWS 16
#define NETWORK_KEYS (MOST_ROWS * LANES)

MR_ALWAYS_INLINE void order_pair(word_vector *low, word_vector *high) {
  word_vector least = lesser(*low, *high);
  *high = greater(*low, *high);
  *low = least;
}

// Batcher's odd-even merge sort, on each column. `rows` is a power of two, here and below.
MR_ALWAYS_INLINE void sort_columns(word_vector *matrix, int rows) {
  MR_UNROLL for (int level = 0; level < 4; level++) {
    MR_UNROLL for (int step = 0; step < 4; step++) {
      if (2 << level > rows || step > level) continue;
      int distance = 1 << (level - step);
      MR_UNROLL for (int i = 0; i < rows; i++) {
        bool is_low = (i / distance % 2 == 0) == (step == 0);
        bool is_in_one_run = i >> (level + 1) == (i + distance) >> (level + 1);
        if (is_low && is_in_one_run) order_pair(&matrix[i], &matrix[i + distance]);
      }
    }
  }
}

#define PARTNER(i, lanes, flips) (((i) ^ (flips)) % (lanes))
#define PARTNER_1(i, lanes) PARTNER(i, lanes, 1)
#define PARTNER_2(i, lanes) PARTNER(i, lanes, 2)
#define PARTNER_3(i, lanes) PARTNER(i, lanes, 3)
#define PARTNER_4(i, lanes) PARTNER(i, lanes, 4)
#define PARTNER_7(i, lanes) PARTNER(i, lanes, 7)
#define PARTNER_15(i, lanes) PARTNER(i, lanes, 15)

// Lane i gets lane i ^ flips.
MR_ALWAYS_INLINE word_vector swap_lanes(word_vector vector, int flips) {
  if (flips == 1) return SHUFFLE(vector, vector, PARTNER_1);
  if (flips == 2) return SHUFFLE(vector, vector, PARTNER_2);
  if (flips == 3) return SHUFFLE(vector, vector, PARTNER_3);
  if (flips == 4) return SHUFFLE(vector, vector, PARTNER_4);
  if (flips == 7) return SHUFFLE(vector, vector, PARTNER_7);
  return SHUFFLE(vector, vector, PARTNER_15);
}

#define BLEND_1(i, lanes) ((i) + (i) % 2 * (lanes))
#define BLEND_2(i, lanes) ((i) + (i) / 2 % 2 * (lanes))
#define BLEND_4(i, lanes) ((i) + (i) / 4 % 2 * (lanes))
#define BLEND_8(i, lanes) ((i) + (i) / 8 % 2 * (lanes))

// Takes `high` in the lanes whose number has this bit.
MR_ALWAYS_INLINE word_vector blend_lanes(word_vector low, word_vector high, int bit) {
  if (bit == 1) return SHUFFLE(low, high, BLEND_1);
  if (bit == 2) return SHUFFLE(low, high, BLEND_2);
  if (bit == 4) return SHUFFLE(low, high, BLEND_4);
  return SHUFFLE(low, high, BLEND_8);
}

// A bitonic merge of each two neighbouring runs of 2^level sorted columns.
MR_ALWAYS_INLINE void merge_columns(word_vector *matrix, int rows, int level) {
  int width = 1 << level;
  int half = rows / 2;
  MR_UNROLL for (int i = 0; i < half; i++) {
    word_vector low = matrix[i];
    word_vector high = swap_lanes(matrix[rows - 1 - i], 2 * width - 1);
    order_pair(&low, &high);
    word_vector first = blend_lanes(low, high, width);
    word_vector second = swap_lanes(blend_lanes(high, low, width), 2 * width - 1);
    // Two vectors trade lanes, so that each comparison fills whole vectors.
    MR_UNROLL for (int step = 1; step <= 3; step++) {
      if (step > level) continue;
      int distance = width >> step;
      low = blend_lanes(first, swap_lanes(second, distance), distance);
      high = blend_lanes(swap_lanes(first, distance), second, distance);
      order_pair(&low, &high);
      first = blend_lanes(low, swap_lanes(high, distance), distance);
      second = blend_lanes(swap_lanes(low, distance), high, distance);
    }
    matrix[i] = first;
    matrix[rows - 1 - i] = second;
  }
  MR_UNROLL for (int step = 1; step <= 4; step++) {
    int distance = rows >> step;
    MR_UNROLL for (int i = 0; i < rows; i++) {
      if (distance && !(i & distance)) order_pair(&matrix[i], &matrix[i + distance]);
    }
  }
}

MR_ALWAYS_INLINE void store_by_columns(word_vector *matrix, int rows, word *keys) {
  int half = rows / 2;
  int blocks = rows / LANES;
  if (blocks) {
    MR_UNROLL for (int block = 0; block < blocks; block++) {
      transpose_words(matrix + block * LANES);
      MR_UNROLL for (int i = 0; i < LANES; i++) {
        store_words(keys + i * rows + block * LANES, matrix[block * LANES + i]);
      }
    }
    return;
  }
  MR_UNROLL for (int level = 0; level < 3; level++) {
    if (2 << level > rows) continue;
    word_vector zipped[MOST_ROWS];
    MR_UNROLL for (int i = 0; i < half; i++) {
      zipped[2 * i] = SHUFFLE(matrix[i], matrix[i + half], MR_ZIP_LOW_LANE);
      zipped[2 * i + 1] = SHUFFLE(matrix[i], matrix[i + half], MR_ZIP_HIGH_LANE);
    }
    MR_UNROLL for (int i = 0; i < rows; i++) matrix[i] = zipped[i];
  }
  MR_UNROLL for (int i = 0; i < rows; i++) store_words(keys + i * LANES, matrix[i]);
}

// For keys that fill at least half of the rows. Vectors that would pass the end are moved back, and
// the keys that they repeat are replaced by the greatest key.
MR_ALWAYS_INLINE void sort_matrix(const word *source, word *result, int count, int rows) {
  word_vector matrix[MOST_ROWS];
  int half = rows / 2;
  word_vector last_positions = LANE_NUMBERS + (word)(count - LANES);
  MR_UNROLL for (int i = 0; i < half; i++) matrix[i] = load_words(source + i * LANES);
  MR_UNROLL for (int i = half; i < rows; i++) {
    word_vector keys = load_words(source + mr_min(i * LANES, count - LANES));
    word_vector is_repeated = (word_vector)(last_positions < (word)(i * LANES));
    matrix[i] = choose(is_repeated, splat_word(WORD_MAX), keys);
  }
  sort_columns(matrix, rows);
  MR_UNROLL for (int level = 0; level < 4; level++) {
    if (2 << level <= LANES) merge_columns(matrix, rows, level);
  }
  word sorted[NETWORK_KEYS] __attribute__((aligned(MR_VECTOR_BYTES)));
  store_by_columns(matrix, rows, sorted);
  MR_UNROLL for (int i = 0; i < rows; i++) {
    int64_t start = i < half ? i * LANES : mr_min(i * LANES, count - LANES);
    store_words(result + start, load_words(sorted + start));
  }
}

// For at most NETWORK_KEYS keys. `result` may be `source`.
static void sort_few(const word *source, word *result, int count) {
  if (count > 8 * LANES) {
    sort_matrix(source, result, count, 16);
  } else if (count > 4 * LANES) {
    sort_matrix(source, result, count, 8);
  } else if (count > 2 * LANES) {
    sort_matrix(source, result, count, 4);
  } else if (count >= LANES) {
    sort_matrix(source, result, count, 2);
  } else {
    word padded[LANES];
    for (int i = 0; i < LANES; i++) padded[i] = i < count ? source[i] : WORD_MAX;
    sort_few(padded, padded, LANES);
    for (int i = 0; i < count; i++) result[i] = padded[i];
  }
}

// Sorts LANES sequences of `length` <= `rows` keys, each in a lane. It reads and overwrites up to
// `rows` + LANES keys from the start of the last.
MR_ALWAYS_INLINE void sort_in_lanes(const word *source, word *result, int length, int rows) {
  word_vector matrix[MOST_ROWS];
  int half = rows / 2;
  int blocks = (rows + LANES - 1) / LANES;
  MR_UNROLL for (int block = 0; block < blocks; block++) {
    MR_UNROLL for (int i = 0; i < LANES; i++) {
      matrix[block * LANES + i] = load_words(source + i * length + block * LANES);
    }
    transpose_words(matrix + block * LANES);
  }
  MR_UNROLL for (int i = half; i < rows; i++) {
    if (i >= length) matrix[i] = splat_word(WORD_MAX);
  }
  sort_columns(matrix, rows);
  MR_UNROLL for (int block = 0; block < blocks; block++) transpose_words(matrix + block * LANES);
  // In this order, each sequence overwrites the padding of those before.
  MR_UNROLL for (int i = 0; i < LANES; i++) {
    MR_UNROLL for (int block = 0; block < blocks; block++) {
      store_words(result + i * length + block * LANES, matrix[block * LANES + i]);
    }
  }
}

// Returns how many of the sequences it sorted: all but the last few, if they are short enough.
static int64_t sort_short_rows(const word *source, word *result, int64_t count, int64_t length) {
  if (length < 2 || length > MOST_ROWS) return 0;
  int64_t done = 0;
  for (; (count - done - LANES) * length >= MOST_ROWS; done += LANES) {
    const word *from = source + done * length;
    word *to = result + done * length;
    if (length > 8) {
      sort_in_lanes(from, to, (int)length, 16);
    } else if (length > 4) {
      sort_in_lanes(from, to, (int)length, 8);
    } else {
      sort_in_lanes(from, to, (int)length, 4);
    }
  }
  return done;
}
