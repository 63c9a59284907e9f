// Shardings as propagation and partitioning see them.
//
// A position among the devices is written in a mixed radix of primes, and an axis of a tensor is
// split by a list of those digits. So mesh axes, sub-axes and meshes of different shapes all become
// one thing. What still differs between meshes is the order: which device has which position.
#ifndef MESHRUN_COMPILER_SPMD_TILING_H
#define MESHRUN_COMPILER_SPMD_TILING_H

#include "ir/module.h"
#include "sharding/sharding.h"

#define MR_MAX_DIGITS 15
#define MR_MAX_PARTITIONS (1 << MR_MAX_DIGITS)

typedef uint32_t mr_digit_set;
#define MR_ALL_DIGITS UINT32_MAX

// The device at each position. NULL is the order of the grid's own mesh. Equal orders are shared.
typedef const int *mr_device_order;

typedef struct mr_grid {
  int device_count;
  const mr_mesh *mesh;  // Its axes, cut into primes, are the digits.
  int digit_count;
  int radices[MR_MAX_DIGITS];
  int strides[MR_MAX_DIGITS];
  mr_axis_part parts[MR_MAX_DIGITS];
  MR_LIST(mr_device_order) orders;
} mr_grid;

// Digits from major to minor. A zeroed split leaves its axis whole.
typedef struct mr_split {
  uint8_t count;
  uint8_t digits[MR_MAX_DIGITS];
} mr_split;

typedef struct mr_tiling {
  int rank;
  mr_digit_set unreduced;  // The tensor is the `combiner` of the shards along these.
  mr_opcode combiner;
  mr_device_order order;
  mr_split axes[MR_MAX_RANK];
} mr_tiling;

static inline mr_digit_set mr_digit_bit(int digit) {
  return (mr_digit_set)1 << digit;
}

static inline void mr_split_add(mr_split *split, int digit) {
  split->digits[split->count++] = (uint8_t)digit;
}

static inline mr_tiling mr_whole_tiling(int rank, mr_device_order order) {
  return (mr_tiling){.rank = rank, .order = order};
}

mr_split mr_split_range(mr_split split, int first, int limit);
mr_split mr_split_join(mr_split major, mr_split minor);
mr_split mr_split_of_set(const mr_grid *grid, mr_digit_set set);
mr_digit_set mr_split_set(mr_split split);
int mr_split_common_length(mr_split a, mr_split b);
bool mr_split_starts_with(mr_split split, mr_split prefix);
bool mr_split_equal(mr_split a, mr_split b);

// The longest prefix that has none of `barred`, and the longest whose tiles divide `size`.
mr_split mr_split_avoiding(mr_split split, mr_digit_set barred);
mr_split mr_split_dividing(const mr_grid *grid, mr_split split, int64_t size);

// How many tiles there are, which one a position holds, and the position that holds `tile` and is
// otherwise like `position`.
int mr_tile_count(const mr_grid *grid, mr_split split);
int mr_tile_at(const mr_grid *grid, mr_split split, int position);
int mr_position_of_tile(const mr_grid *grid, mr_split split, int tile, int position);

// The size of every tile of an axis, padding included.
int64_t mr_tile_size(const mr_grid *grid, mr_split split, int64_t size);

int mr_device_at(const mr_grid *grid, mr_device_order order, int position);

// The digits that split axes, without the unreduced ones.
mr_digit_set mr_tiling_digits(const mr_tiling *tiling);

// Whether every device holds the same under both.
bool mr_tiling_equal(const mr_tiling *a, const mr_tiling *b);

int64_t mr_shard_bytes(const mr_grid *grid, const mr_tiling *tiling, const mr_type *type);
const mr_type *mr_shard_type(mr_arena *arena, const mr_grid *grid, const mr_tiling *tiling,
                             const mr_type *type);

#endif
