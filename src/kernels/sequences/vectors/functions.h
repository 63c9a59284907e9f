// The vector code under the sequence kernels. It is built for each instruction set, and for lanes
// of 32 and of 64 bits, which is then the width of its keys and real numbers.
#ifndef MESHRUN_KERNELS_SEQUENCES_VECTORS_FUNCTIONS_H
#define MESHRUN_KERNELS_SEQUENCES_VECTORS_FUNCTIONS_H

#include "base/macros.h"
#include "kernels/sequences/parameters.h"
#include "kernels/vector.h"

// Keys to be sorted into `result`. `source` may be either of the other two, which have room for
// `count` keys each.
typedef struct mr_key_range {
  const void *source;
  void *result;
  void *spare;
  int64_t count;
  mr_key_interval bounds;  // No key lies outside.
  int depth;               // The number of splits that led here.
} mr_key_range;

// Selecting from a longer row than this never takes a lane for each row.
#define MR_LONGEST_LANE_ROW 512

// A running combination of elements, in the widest type of its kind.
typedef union mr_scan_total {
  double real;
  int64_t integer;
} mr_scan_total;

// A scan adds up blocks of this many elements apart, for accuracy and for sharing them out.
#define MR_SCAN_BLOCK 1024

typedef struct mr_scan_functions {
  // Scans rows that each follow the total `before`, or nothing if that is NULL.
  void (*scan)(const void *source, void *result, int64_t row_count, int64_t length,
               const mr_scan_total *before);
  // Sets totals[i] to the total of whole block i alone.
  void (*total_blocks)(const void *source, int64_t block_count, mr_scan_total *totals);
  // Replaces each total by that of all before it, exactly as `scan` would arrive at it.
  void (*accumulate)(mr_scan_total *totals, int64_t count);
} mr_scan_functions;

// Columns are moved several groups at a time, so that each visit to a far row is worth more.
#define MR_FFT_TILE_GROUPS 4

static inline int64_t mr_fft_tile_groups(const mr_fft_parameters *pass, int64_t lanes) {
  enum { CACHED_BYTES = 256 * 1024 };
  int64_t fitting = CACHED_BYTES / (2 * pass->length * lanes * pass->real_size);
  return mr_fft_reads_columns(pass->form) ? mr_max(1, mr_min(fitting, MR_FFT_TILE_GROUPS)) : 1;
}

static inline size_t mr_fft_scratch_size(const mr_fft_parameters *pass, int64_t lanes) {
  return (size_t)(mr_fft_tile_groups(pass, lanes) * 2 * (pass->length + 1) * lanes *
                  pass->real_size);
}

typedef struct mr_sequence_functions {
  int lanes;
  void (*sort)(const mr_key_range *range);
  // One step of that, for more than 256 keys. The halves can then be sorted independently.
  void (*split)(const mr_key_range *range, mr_key_range out_halves[2]);
  // `spare` has room for one row, and `result` is not `source`.
  void (*sort_rows)(const void *source, void *result, void *spare, int64_t row_count,
                    int64_t length);
  bool (*has_key_in)(const void *keys, int64_t count, mr_key_interval interval);
  // Lists in ascending order the positions of the `kept` least keys and of a few more, and returns
  // their number. Of the greatest key it may leave out late copies, unless `keeps_ties`.
  // `spare` has room for `count` keys.
  int64_t (*shortlist)(const void *keys, int64_t count, int64_t kept, bool keeps_ties, void *spare,
                       int64_t *out_positions);
  // Gives the positions of the `kept` least keys, in stable order, for as many of the first rows as
  // it returns: none, unless they are short and few keys are kept. `scratch` has room for `length`
  // vectors.
  int64_t (*select_from_short_rows)(const void *keys, int64_t row_count, int64_t length,
                                    int64_t kept, void *scratch, int64_t *out_positions);
  mr_scan_functions scans[MR_SCAN_KIND_COUNT];
  // Runs a pass on groups of `lanes` rows, or columns of one matrix, from `first` to below `end`.
  // `scratch` holds mr_fft_scratch_size aligned bytes.
  void (*transform)(const mr_fft_parameters *pass, void *const *buffers, int64_t first, int64_t end,
                    void *scratch);
} mr_sequence_functions;

MR_VECTOR_DECLARE(const mr_sequence_functions, mr_sequence_functions_32);
MR_VECTOR_DECLARE(const mr_sequence_functions, mr_sequence_functions_64);

static inline const mr_sequence_functions *mr_sequence_functions_for(mr_isa isa,
                                                                     int64_t lane_size) {
  if (lane_size == 4) return MR_VECTOR_SELECT(isa, mr_sequence_functions_32);
  return MR_VECTOR_SELECT(isa, mr_sequence_functions_64);
}

#endif
