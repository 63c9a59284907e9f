// The parameters of the kernels in kernels.h. Saved executables hold them.
// No size is zero, and keys are signed integers.
#ifndef MESHRUN_KERNELS_SEQUENCES_PARAMETERS_H
#define MESHRUN_KERNELS_SEQUENCES_PARAMETERS_H

#include <stdbool.h>
#include <stdint.h>

// Both ends belong to it.
typedef struct mr_key_interval {
  int64_t least;
  int64_t greatest;
} mr_key_interval;

typedef struct mr_sort_parameters {
  int64_t row_count;
  int64_t length;
  int64_t key_size;  // 4 or 8.
  // The keys in each of these intervals count as equal, and so keep their order in the row.
  // They stand for a float's zeros and its NaNs.
  int64_t tie_count;
  mr_key_interval ties[2];
} mr_sort_parameters;

typedef struct mr_order_parameters {
  int64_t row_count;
  int64_t length;
  int64_t kept;
  int64_t operand_count;
  int64_t key_size;  // 4 or 8, for all the operands.
} mr_order_parameters;

typedef enum mr_scan_kind {
  MR_SCAN_REAL_SUM,
  MR_SCAN_REAL_PRODUCT,
  MR_SCAN_INTEGER_SUM,
  MR_SCAN_INTEGER_PRODUCT,
  MR_SCAN_SIGNED_MAXIMUM,
  MR_SCAN_KIND_COUNT
} mr_scan_kind;

typedef struct mr_scan_parameters {
  int64_t row_count;
  int64_t length;
  int64_t element_size;  // 4 or 8.
  int64_t kind;
} mr_scan_parameters;

// Below, n is the `length` of the complex transform that the pass runs.
typedef enum mr_fft_form {
  MR_FFT_ROWS,     // [outer, n] to the same. It may work in place.
  MR_FFT_COLUMNS,  // [outer, n, inner] to the same. It may work in place.
  // [outer, n, inner] to [outer, inner, n], with element (column, k) multiplied by the root of
  // order n * inner to the power column * k. A pass over the columns of that completes a transform
  // of length n * inner.
  MR_FFT_FIRST_HALF,
  MR_FFT_FROM_EVEN_REALS,  // [outer, 2n] reals to [outer, n + 1].
  MR_FFT_TO_EVEN_REALS,    // The inverse.
  MR_FFT_FROM_ODD_REALS,   // [outer, n] reals to [outer, n / 2 + 1].
  MR_FFT_TO_ODD_REALS,     // The inverse.
} mr_fft_form;

static inline bool mr_fft_reads_columns(int64_t form) {
  return form == MR_FFT_COLUMNS || form == MR_FFT_FIRST_HALF;
}

// The real numbers in one row or column of a pass's operand or result.
static inline int64_t mr_fft_row_reals(mr_fft_form form, int64_t length, bool of_result) {
  if (form == (of_result ? MR_FFT_FROM_EVEN_REALS : MR_FFT_TO_EVEN_REALS)) return 2 * length + 2;
  if (form == (of_result ? MR_FFT_FROM_ODD_REALS : MR_FFT_TO_ODD_REALS)) return length + 1;
  return form == MR_FFT_FROM_ODD_REALS || form == MR_FFT_TO_ODD_REALS ? length : 2 * length;
}

#define MR_FFT_MOST_STAGES 20
#define MR_FFT_LARGEST_RADIX 127
#define MR_FFT_COLUMN_GROUP 16

// A stage splits each transform of length radix * span into `radix` transforms of length `span`.
// Its roots are those of order `radix`, and then, for each j from 1 to below `span`, those of order
// radix * span to the powers j, 2j, ... (radix - 1)j.
typedef struct mr_fft_stage {
  int32_t radix;  // 2, 4, 8, or odd.
  int32_t span;
  int64_t first_root;
} mr_fft_stage;

// The stages always run forward, in place, and leave the results out of order. The int32_t `slots`
// give for each real number of a result where it is then found, and an inverse transform is one
// whose slots run backward.
typedef struct mr_fft_parameters {
  int64_t form;
  int64_t real_size;  // 4 or 8.
  int64_t outer;
  int64_t length;
  int64_t inner;    // 1 for the forms without it.
  int64_t divisor;  // Of the results.
  // Where the form's own roots start. For even reals: those of order 2n, to the powers 0 to n / 2.
  // For a first half: [n, MR_FFT_COLUMN_GROUP] for the columns of the first group, and then
  // [groups, n] for the first column of each group, with n in the order that the stages leave.
  int64_t first_form_root;
  int64_t stage_count;
  mr_fft_stage stages[MR_FFT_MOST_STAGES];
} mr_fft_parameters;

#endif
