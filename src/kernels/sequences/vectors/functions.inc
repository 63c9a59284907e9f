// One build of functions.h, for lanes of MR_LANE_BITS bits.
#include "kernels/sequences/vectors/functions.h"

#if MR_LANE_BITS == 32
typedef float real;
typedef int32_t word;
typedef mr_f32_vector real_vector;
typedef mr_i32_vector word_vector;
typedef mr_u32_vector unsigned_vector;
#define WORD_MIN INT32_MIN
#define WORD_MAX INT32_MAX
#define LANES MR_LANES_32
#define EACH_LANE MR_EACH_32
#define FUNCTIONS MR_VECTOR_NAME(mr_sequence_functions_32)
#else
typedef double real;
typedef int64_t word;
typedef mr_f64_vector real_vector;
typedef mr_i64_vector word_vector;
typedef mr_u64_vector unsigned_vector;
#define WORD_MIN INT64_MIN
#define WORD_MAX INT64_MAX
#define LANES MR_LANES_64
#define EACH_LANE MR_EACH_64
#define FUNCTIONS MR_VECTOR_NAME(mr_sequence_functions_64)
#endif

// Lane i of the result is lane F(i, LANES) of `a` followed by `b`.
#define SHUFFLE(a, b, F) __builtin_shufflevector(a, b, EACH_LANE(F))

// Shuffles that stay inside each 16 bytes are the cheap ones.
#define BLOCK_LANES (128 / MR_LANE_BITS)

// Each part builds on those before it.
// clang-format off
#include "kernels/sequences/vectors/words.inc"
#include "kernels/sequences/vectors/sorting_networks.inc"
#include "kernels/sequences/vectors/quicksort.inc"
#include "kernels/sequences/vectors/selection.inc"
#include "kernels/sequences/vectors/scans.inc"
#include "kernels/sequences/vectors/fft_stages.inc"
#include "kernels/sequences/vectors/fft_forms.inc"
// clang-format on

const mr_sequence_functions FUNCTIONS = {
    .lanes = LANES,
    .sort = sort_range,
    .split = split_range,
    .sort_rows = sort_rows,
    .has_key_in = has_key_in,
    .shortlist = shortlist,
    .select_from_short_rows = select_from_short_rows,
    .scans = {[MR_SCAN_REAL_SUM] = SCAN_FUNCTIONS(real_sum),
              [MR_SCAN_REAL_PRODUCT] = SCAN_FUNCTIONS(real_product),
              [MR_SCAN_INTEGER_SUM] = SCAN_FUNCTIONS(integer_sum),
              [MR_SCAN_INTEGER_PRODUCT] = SCAN_FUNCTIONS(integer_product),
              [MR_SCAN_SIGNED_MAXIMUM] = SCAN_FUNCTIONS(signed_maximum)},
    .transform = transform_groups,
};
