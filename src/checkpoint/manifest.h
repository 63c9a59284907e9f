// The file that says what a checkpoint holds. docs/checkpoints.md has the format. Replacing it is
// what completes a save. All of these need a guard.
#ifndef MESHRUN_CHECKPOINT_MANIFEST_H
#define MESHRUN_CHECKPOINT_MANIFEST_H

#include "base/arena.h"
#include "meshrun/types.h"

#define MR_MANIFEST_NAME "checkpoint.json"

typedef struct mr_saved_tile {
  int rank;  // Whose file has it.
  uint64_t checksum;
} mr_saved_tile;

typedef struct mr_saved_array {
  const char *name;
  mr_array_type type;
  mr_array_type tile_type;
  mr_saved_tile *tiles;  // Those that hold any element, in row-major order.
  int64_t tile_count;
} mr_saved_array;

typedef struct mr_manifest {
  const char *generation;  // The subfolder with the ranks' files.
  int rank_count;
  mr_saved_array *arrays;
  int array_count;
} mr_manifest;

mr_status mr_manifest_read(mr_arena *arena, const char *folder, mr_manifest *out_manifest);
mr_status mr_manifest_write(mr_arena *arena, const char *folder, const mr_manifest *manifest);

// How many tiles hold an element. Each size of the tile is positive where the array's is.
int64_t mr_count_tiles(mr_array_type type, mr_array_type tile_type);

const char *mr_rank_file_path(mr_arena *arena, const char *folder, const char *generation,
                              int rank);
const char *mr_tile_key(mr_arena *arena, const char *name, int64_t tile);

#endif
