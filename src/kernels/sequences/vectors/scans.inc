// Prefix combinations. Elements of every kind travel as words, and `kind` is always a constant.

MR_ALWAYS_INLINE bool is_real_kind(mr_scan_kind kind) {
  return kind == MR_SCAN_REAL_SUM || kind == MR_SCAN_REAL_PRODUCT;
}

MR_ALWAYS_INLINE word_vector combine(mr_scan_kind kind, word_vector a, word_vector b) {
  if (kind == MR_SCAN_REAL_SUM) return (word_vector)((real_vector)a + (real_vector)b);
  if (kind == MR_SCAN_REAL_PRODUCT) return (word_vector)((real_vector)a * (real_vector)b);
  if (kind == MR_SCAN_INTEGER_SUM) return (word_vector)((unsigned_vector)a + (unsigned_vector)b);
  if (kind == MR_SCAN_SIGNED_MAXIMUM) return greater(a, b);
  return (word_vector)((unsigned_vector)a * (unsigned_vector)b);
}

MR_ALWAYS_INLINE mr_scan_total combine_totals(mr_scan_kind kind, mr_scan_total a, mr_scan_total b) {
  if (kind == MR_SCAN_REAL_SUM) return (mr_scan_total){.real = a.real + b.real};
  if (kind == MR_SCAN_REAL_PRODUCT) return (mr_scan_total){.real = a.real * b.real};
  word_vector both = combine(kind, splat_word((word)a.integer), splat_word((word)b.integer));
  return (mr_scan_total){.integer = both[0]};
}

MR_ALWAYS_INLINE word_vector splat_total(mr_scan_kind kind, mr_scan_total total) {
  if (is_real_kind(kind)) return (word_vector)mr_splat((real)total.real);
  return splat_word((word)total.integer);
}

MR_ALWAYS_INLINE mr_scan_total last_lane_total(mr_scan_kind kind, word_vector vector) {
  if (is_real_kind(kind)) return (mr_scan_total){.real = ((real_vector)vector)[LANES - 1]};
  return (mr_scan_total){.integer = vector[LANES - 1]};
}

MR_ALWAYS_INLINE mr_scan_total identity_total(mr_scan_kind kind) {
  if (is_real_kind(kind)) return (mr_scan_total){.real = kind == MR_SCAN_REAL_SUM ? -0.0 : 1};
  if (kind == MR_SCAN_SIGNED_MAXIMUM) return (mr_scan_total){.integer = WORD_MIN};
  return (mr_scan_total){.integer = kind == MR_SCAN_INTEGER_PRODUCT};
}

MR_ALWAYS_INLINE word_vector identity_of(mr_scan_kind kind) {
  return splat_total(kind, identity_total(kind));
}

// In each two runs of lanes, the later run gets the last lane of the earlier, and the earlier one
// gets the second vector.
#define RUN_BEFORE(i, lanes, run) ((i) / (run) % 2 ? (i) / (run) * (run)-1 : (i) + (lanes))
#define RUN_BEFORE_1(i, lanes) RUN_BEFORE(i, lanes, 1)
#define RUN_BEFORE_2(i, lanes) RUN_BEFORE(i, lanes, 2)
#define RUN_BEFORE_4(i, lanes) RUN_BEFORE(i, lanes, 4)
#define RUN_BEFORE_8(i, lanes) RUN_BEFORE(i, lanes, 8)
#define LAST_LANE(i, lanes) ((lanes)-1)

MR_ALWAYS_INLINE word_vector scan_lanes(mr_scan_kind kind, word_vector vector) {
  word_vector identity = identity_of(kind);
  vector = combine(kind, vector, SHUFFLE(vector, identity, RUN_BEFORE_1));
  if (LANES > 2) vector = combine(kind, vector, SHUFFLE(vector, identity, RUN_BEFORE_2));
  if (LANES > 4) vector = combine(kind, vector, SHUFFLE(vector, identity, RUN_BEFORE_4));
  if (LANES > 8) vector = combine(kind, vector, SHUFFLE(vector, identity, RUN_BEFORE_8));
  return vector;
}

// Returns the total of the block's whole vectors, and writes its scan if `writes`.
MR_ALWAYS_INLINE mr_scan_total scan_block(mr_scan_kind kind, const word *source, word *result,
                                          int64_t count, mr_scan_total before, bool writes) {
  // Only a sum gains by keeping the large base apart from the small carry.
  bool has_base = kind == MR_SCAN_REAL_SUM;
  // The product of every eighth element might overflow, where no running product does.
  bool keeps_order = kind == MR_SCAN_REAL_PRODUCT;
  word_vector base = splat_total(kind, before);
  word_vector carry = has_base ? identity_of(kind) : base;
  word_vector total = identity_of(kind);
  int64_t i = 0;
  for (; i + LANES <= count; i += LANES) {
    word_vector vector = load_words(source + i);
    word_vector scanned = scan_lanes(kind, vector);
    total = combine(kind, total, keeps_order ? scanned : vector);
    if (!writes) continue;
    vector = combine(kind, carry, scanned);
    store_words(result + i, has_base ? combine(kind, base, vector) : vector);
    carry = combine(kind, carry, SHUFFLE(scanned, scanned, LAST_LANE));
  }
  for (; writes && i < count; i++) {
    word element = 0;
    memcpy(&element, source + i, sizeof element);
    carry = combine(kind, carry, splat_word(element));
    element = (has_base ? combine(kind, base, carry) : carry)[0];
    memcpy(result + i, &element, sizeof element);
  }
  return last_lane_total(kind, keeps_order ? total : scan_lanes(kind, total));
}

MR_ALWAYS_INLINE void scan_rows(mr_scan_kind kind, const word *source, word *result,
                                int64_t row_count, int64_t length, mr_scan_total before) {
  for (int64_t end = length; end <= row_count * length; end += length) {
    mr_scan_total total = before;
    int64_t i = end - length;
    for (; i + MR_SCAN_BLOCK < end; i += MR_SCAN_BLOCK) {
      mr_scan_total block = scan_block(kind, source + i, result + i, MR_SCAN_BLOCK, total, true);
      total = combine_totals(kind, total, block);
    }
    scan_block(kind, source + i, result + i, end - i, total, true);
  }
}

MR_ALWAYS_INLINE void total_blocks(mr_scan_kind kind, const word *source, int64_t block_count,
                                   mr_scan_total *totals) {
  for (int64_t i = 0; i < block_count; i++) {
    const word *block = source + i * MR_SCAN_BLOCK;
    totals[i] = scan_block(kind, block, NULL, MR_SCAN_BLOCK, (mr_scan_total){0}, false);
  }
}

MR_ALWAYS_INLINE void accumulate(mr_scan_kind kind, mr_scan_total *totals, int64_t count) {
  mr_scan_total total = identity_total(kind);
  for (int64_t i = 0; i < count; i++) {
    mr_scan_total block = totals[i];
    totals[i] = total;
    total = combine_totals(kind, total, block);
  }
}

#define DEFINE_SCAN(name, kind)                                                                  \
  static void scan_##name(const void *source, void *result, int64_t row_count, int64_t length,   \
                          const mr_scan_total *before) {                                         \
    scan_rows(kind, source, result, row_count, length, before ? *before : identity_total(kind)); \
  }                                                                                              \
  static void total_##name(const void *source, int64_t block_count, mr_scan_total *totals) {     \
    total_blocks(kind, source, block_count, totals);                                             \
  }                                                                                              \
  static void accumulate_##name(mr_scan_total *totals, int64_t count) {                          \
    accumulate(kind, totals, count);                                                             \
  }
#define SCAN_FUNCTIONS(name) \
  { scan_##name, total_##name, accumulate_##name }

DEFINE_SCAN(real_sum, MR_SCAN_REAL_SUM)
DEFINE_SCAN(real_product, MR_SCAN_REAL_PRODUCT)
DEFINE_SCAN(integer_sum, MR_SCAN_INTEGER_SUM)
DEFINE_SCAN(integer_product, MR_SCAN_INTEGER_PRODUCT)
DEFINE_SCAN(signed_maximum, MR_SCAN_SIGNED_MAXIMUM)
