// A quicksort that partitions from one buffer into another, a vector at a time.

#if defined(MR_VECTOR_AVX2)
// For each mask of 8 lanes, the lanes without their bit and then those with it, 4 bits apiece.
#define ONES_BELOW(mask, i) __builtin_popcount((mask) & ((1 << (i)) - 1))
#define PLACE(mask, i) \
  ((mask) >> (i)&1 ? 8 - ONES_BELOW(mask, 8) + ONES_BELOW(mask, i) : (i)-ONES_BELOW(mask, i))
#define PLACED(i, mask) ((uint32_t)(i) << 4 * PLACE(mask, i))
#define ARRANGEMENT(mask, unused)                                                            \
  (PLACED(1, mask) | PLACED(2, mask) | PLACED(3, mask) | PLACED(4, mask) | PLACED(5, mask) | \
   PLACED(6, mask) | PLACED(7, mask))
#define ARRANGEMENTS_32(first)                                              \
  MR_LIST_8(ARRANGEMENT, first, 0), MR_LIST_8(ARRANGEMENT, (first) + 8, 0), \
      MR_LIST_8(ARRANGEMENT, (first) + 16, 0), MR_LIST_8(ARRANGEMENT, (first) + 24, 0)
static const uint32_t arrangements[256] = {
    ARRANGEMENTS_32(0),   ARRANGEMENTS_32(32),  ARRANGEMENTS_32(64),  ARRANGEMENTS_32(96),
    ARRANGEMENTS_32(128), ARRANGEMENTS_32(160), ARRANGEMENTS_32(192), ARRANGEMENTS_32(224)};

// Moves those of the first `count` keys that are above the pivot to the end, and counts them.
MR_ALWAYS_INLINE int64_t arrange(word_vector *keys, word_vector pivot, int count) {
  // A key of 64 bits moves as two lanes of 32.
  unsigned mask = (unsigned)_mm256_movemask_ps((__m256)(*keys > pivot));
  if (count < LANES) mask &= (1U << count * (8 / LANES)) - 1;
  __m256i places = _mm256_srlv_epi32(_mm256_set1_epi32((int)arrangements[mask]),
                                     _mm256_setr_epi32(0, 4, 8, 12, 16, 20, 24, 28));
  *keys = (word_vector)_mm256_permutevar8x32_epi32((__m256i)*keys, places);
  return (int64_t)((uint64_t)__builtin_popcountll(mask) / (8 / LANES));
}
#elif defined(MR_VECTOR_AVX512)
#if MR_LANE_BITS == 32
#define COMPRESS(rest, mask, keys) \
  _mm512_mask_compress_epi32((__m512i)(rest), mask, (__m512i)(keys))
#else
#define COMPRESS(rest, mask, keys) \
  _mm512_mask_compress_epi64((__m512i)(rest), mask, (__m512i)(keys))
#endif
#define MIRRORED_LANE(i, lanes) ((lanes)-1 - (i))

// The form of compress that clears the rest would wait for its register's last value on AMD's CPUs.
MR_ALWAYS_INLINE int64_t arrange(word_vector *keys, word_vector pivot, int count) {
  unsigned mask = greater_lanes(*keys, pivot) & ((1U << count) - 1);
  word_vector upper = (word_vector)COMPRESS(*keys, mask, *keys);
  *keys = (word_vector)COMPRESS(SHUFFLE(upper, upper, MIRRORED_LANE), ~mask, *keys);
  return __builtin_popcount(mask);
}
#endif

// Copies the keys, those above the pivot last, and returns the number of the others.
// Each key is written at both ends of the gap, and the gap then shrinks on the proper side.
static int64_t partition(const word *source, word *target, int64_t count, word pivot) {
  word *low = target;
  word *high = target + count;
#if defined(MR_VECTOR_AVX2) || defined(MR_VECTOR_AVX512)
  // With the odd keys first, the two stores of a step either are apart or coincide.
  word_vector pivots = splat_word(pivot);
  int odd_count = (int)(count % LANES);
  word_vector keys = load_words(source);
  int64_t above = arrange(&keys, pivots, odd_count);
  store_words(low, keys);
  store_words(high - LANES, keys);
  low += odd_count - above;
  high -= above;
  // The gap is as long as the keys that are left, so one end follows from the other.
  for (int64_t left = count - odd_count; left; left -= LANES) {
    keys = load_words(source + count - left);
    above = arrange(&keys, pivots, LANES);
    store_words(high - left, keys);
    store_words(high - LANES, keys);
    high -= above;
  }
#else
  for (int64_t i = 0; i < count; i++) {
    word key = source[i];
    int64_t above = key > pivot;
    *low = key;
    high[-1] = key;
    low += 1 - above;
    high -= above;
  }
#endif
  (void)low;
  return high - target;
}

MR_ALWAYS_INLINE int64_t median_of_three(int64_t a, int64_t b, int64_t c) {
  return mr_max(mr_min(a, b), mr_min(mr_max(a, b), c));
}

static int64_t estimate_median(const word *keys, int64_t count) {
  enum { SAMPLES = 32 };
  if (count < 8 * NETWORK_KEYS) {
    int64_t step = count / 9;
    int64_t medians[3];
    MR_UNROLL for (int i = 0; i < 3; i++) {
      const word *first = keys + step / 2 + i * step;
      medians[i] = median_of_three(first[0], first[3 * step], first[6 * step]);
    }
    return median_of_three(medians[0], medians[1], medians[2]);
  }
  // The offsets follow the golden ratio, so that periodic keys do not fool the sample.
  word samples[SAMPLES];
  int64_t step = count / SAMPLES;
  for (int i = 0; i < SAMPLES; i++) samples[i] = keys[i * step + step * (i * 159 % 256) / 256];
  sort_few(samples, samples, SAMPLES);
  return samples[SAMPLES / 2 - 1];
}

static void split_range(const mr_key_range *range, mr_key_range out_halves[2]) {
  // Past this depth the pivots have been bad. Halving the bounds then ends in 64 more steps.
  enum { TRUSTED_DEPTH = 48 };
  mr_key_interval bounds = range->bounds;
  uint64_t width = (uint64_t)bounds.greatest - (uint64_t)bounds.least;
  int64_t pivot = bounds.least + (int64_t)(width / 2);
  // A pivot below the upper bound narrows both halves, so runs of equal keys end quickly.
  if (width && range->depth < TRUSTED_DEPTH) {
    pivot = mr_min(estimate_median(range->source, range->count), bounds.greatest - 1);
  }
  word *result = range->result;
  word *spare = range->spare;
  word *target = range->source == result ? spare : result;
  int64_t lower = partition(range->source, target, range->count, (word)pivot);
  int depth = range->depth + 1;
  out_halves[0] = (mr_key_range){target, result, spare, lower, {bounds.least, pivot}, depth};
  out_halves[1] = (mr_key_range){target + lower,
                                 result + lower,
                                 spare + lower,
                                 range->count - lower,
                                 {pivot + (width != 0), bounds.greatest},
                                 depth};
}

static void sort_range(const mr_key_range *range) {
  if (range->count <= NETWORK_KEYS) {
    sort_few(range->source, range->result, (int)range->count);
  } else if (range->bounds.least == range->bounds.greatest) {
    if (range->source == range->result) return;
    memcpy(range->result, range->source, (size_t)range->count * sizeof(word));
  } else {
    mr_key_range halves[2];
    split_range(range, halves);
    sort_range(&halves[0]);
    sort_range(&halves[1]);
  }
}

static void sort_rows(const void *source, void *result, void *spare, int64_t row_count,
                      int64_t length) {
  for (int64_t row = sort_short_rows(source, result, row_count, length); row < row_count; row++) {
    sort_range(&(mr_key_range){.source = (const word *)source + row * length,
                               .result = (word *)result + row * length,
                               .spare = spare,
                               .count = length,
                               .bounds = {WORD_MIN, WORD_MAX}});
  }
}
