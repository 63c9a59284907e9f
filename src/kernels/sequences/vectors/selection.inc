// Looking for keys without sorting them.

static bool has_key_in(const void *data, int64_t count, mr_key_interval interval) {
  const word *keys = data;
  word_vector is_outside = splat_word(-1);
  int64_t i = 0;
  for (; i + LANES <= count; i += LANES) {
    word_vector vector = load_words(keys + i);
    is_outside &= (word_vector)(vector < (word)interval.least) |
                  (word_vector)(vector > (word)interval.greatest);
  }
  bool is_found = greater_lanes(is_outside, splat_word(-1));
  for (; i < count; i++) is_found |= keys[i] >= interval.least && keys[i] <= interval.greatest;
  return is_found;
}

// A key that at least `kept` keys do not exceed. The keys are dealt into groups, and it is the
// kept-th of the groups' minima. With several groups for each kept key, few others lie below it.
static word bound_least_keys(const word *keys, int64_t count, int64_t kept, int64_t group_count,
                             word *minima) {
  memcpy(minima, keys, (size_t)group_count * sizeof(word));
  int64_t start = group_count;
  for (; start + 4 * group_count <= count; start += 4 * group_count) {
    for (int64_t i = 0; i < group_count; i += LANES) {
      const word *first = keys + start + i;
      word_vector a = lesser(load_words(first), load_words(first + group_count));
      word_vector b =
          lesser(load_words(first + 2 * group_count), load_words(first + 3 * group_count));
      store_words(minima + i, lesser(load_words(minima + i), lesser(a, b)));
    }
  }
  for (int64_t i = 0; start + LANES <= count; start += LANES) {
    store_words(minima + i, lesser(load_words(minima + i), load_words(keys + start)));
    i = i + LANES < group_count ? i + LANES : 0;
  }
  sort_range(
      &(mr_key_range){minima, minima, minima + group_count, group_count, {WORD_MIN, WORD_MAX}, 0});
  return minima[kept - 1];
}

// Bit i says whether key i of the next 32 or fewer is at most `bound`.
MR_ALWAYS_INLINE uint32_t mark_up_to(const word *keys, int64_t count, word bound) {
  uint32_t above = 0;
  if (count >= 32) {
    MR_UNROLL for (int i = 0; i < 32; i += LANES) {
      above |= greater_lanes(load_words(keys + i), splat_word(bound)) << i;
    }
    return ~above;
  }
  for (int i = 0; i < count; i++) above |= (uint32_t)(keys[i] > bound) << i;
  return ~above & ((1U << count) - 1);
}

static int64_t shortlist(const void *data, int64_t count, int64_t kept, bool keeps_ties,
                         void *spare, int64_t *out_positions) {
  const word *keys = data;
  int64_t group_count = mr_round_up(2 * kept, 2 * LANES);
  word bound = WORD_MAX;
  if (2 * group_count <= count) bound = bound_least_keys(keys, count, kept, group_count, spare);
  int64_t listed = 0;
  for (int64_t start = 0; start < count; start += 32) {
    // Once enough are listed, a later copy of the bound comes after all of them.
    bool is_strict = listed >= kept && !keeps_ties;
    if (is_strict && bound == WORD_MIN) break;
    uint32_t marks = mark_up_to(keys + start, count - start, bound - is_strict);
    for (; marks; marks &= marks - 1) out_positions[listed++] = start + __builtin_ctz(marks);
  }
  return listed;
}

#define MOST_LANE_SLOTS 8

// Each lane keeps its least keys so far, in order. Slots from `filled` on are still empty.
MR_ALWAYS_INLINE void insert_keys(word_vector *least, word_vector *positions, int slots, int filled,
                                  word_vector keys, word_vector position) {
  word_vector displaced = keys;
  word_vector displaced_position = position;
  MR_UNROLL for (int i = 0; i < slots; i++) {
    word_vector goes_before = i < filled ? (word_vector)(keys < least[i]) : splat_word(-1);
    word_vector change = (positions[i] ^ displaced_position) & goes_before;
    positions[i] ^= change;
    displaced_position ^= change;
    order_pair(&least[i], &displaced);
  }
}

// `columns` holds a row in each lane.
MR_ALWAYS_INLINE void select_in_lanes(const word *columns, int length, int slots, int64_t kept,
                                      int64_t *out_positions) {
  word_vector least[MOST_LANE_SLOTS];
  word_vector positions[MOST_LANE_SLOTS];
  MR_UNROLL for (int i = 0; i < slots; i++) least[i] = positions[i] = splat_word(WORD_MAX);

  for (int i = 0; i < slots; i++) {
    insert_keys(least, positions, slots, i, load_words(columns + i * LANES), splat_word(i));
  }
  for (int i = slots; i < length; i++) {
    insert_keys(least, positions, slots, slots, load_words(columns + i * LANES), splat_word(i));
  }
  word found[MOST_LANE_SLOTS][LANES];
  MR_UNROLL for (int i = 0; i < slots; i++) store_words(found[i], positions[i]);
  for (int i = 0; i < kept; i++) {
    MR_UNROLL for (int lane = 0; lane < LANES; lane++) out_positions[lane * kept + i] =
        found[i][lane];
  }
}

static int64_t select_from_short_rows(const void *data, int64_t row_count, int64_t length,
                                      int64_t kept, void *scratch, int64_t *out_positions) {
  int slots = kept <= 2 ? 2 : kept <= 4 ? 4 : MOST_LANE_SLOTS;
  if (kept > slots || length < mr_max(slots, LANES) || length * slots > 2 * MR_LONGEST_LANE_ROW)
    return 0;
  word *columns = scratch;
  int64_t row = 0;
  for (; row + LANES <= row_count; row += LANES) {
    for (int64_t next = 0; next < length; next += LANES) {
      int64_t start = mr_min(next, length - LANES);
      const word *keys = (const word *)data + row * length + start;
      word_vector square[LANES];
      MR_UNROLL for (int i = 0; i < LANES; i++) square[i] = load_words(keys + i * length);
      transpose_words(square);
      MR_UNROLL for (int i = 0; i < LANES; i++)
          store_words(columns + (start + i) * LANES, square[i]);
    }
    int64_t *positions = out_positions + row * kept;
    if (slots == 2) select_in_lanes(columns, (int)length, 2, kept, positions);
    if (slots == 4) select_in_lanes(columns, (int)length, 4, kept, positions);
    if (slots == 8) select_in_lanes(columns, (int)length, 8, kept, positions);
  }
  return row;
}
