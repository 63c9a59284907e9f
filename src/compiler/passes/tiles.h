// Builds a loop over tiles, whose steps threads can share. See MR_TILE_LOOP.
#ifndef MESHRUN_COMPILER_PASSES_TILES_H
#define MESHRUN_COMPILER_PASSES_TILES_H

#include "compiler/passes/parts.h"

// Whether the value costs less to compute again than to store, as a mask made of iotas does.
bool mr_is_formula(const mr_value *value);

// The part of a value that is made whole, outside the tiles: computed again if it is a formula.
mr_value *mr_build_tile_input(const mr_builder *builder, mr_value *value, int axis, mr_part part);

// A value that the tiles make together: along `axis`, or with MR_WHOLE as partial results.
typedef struct mr_tile_output {
  mr_value *result;
  int axis;
  mr_value *tile;       // Set by the function that builds a tile.
  mr_value *collected;  // In the end, the stand-in for `result`.
} mr_tile_output;

typedef struct mr_tiling {
  int64_t units;  // Every divided axis has a multiple of this many positions.
  int64_t tile_units;
  MR_LIST(mr_tile_output) outputs;
  // Called for the loop's body, and again if a shorter tile is left over.
  void (*build_tile)(struct mr_tiling *tiling, const mr_builder *builder, mr_part part);
  void *state;
} mr_tiling;

void mr_build_tiles(const mr_builder *builder, mr_tiling *tiling);

#endif
