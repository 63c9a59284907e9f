// Meshes and shardings: how the elements of an array are laid out over devices.
//
// Both are immutable plain data. Functions that take an arena need a guard (base/arena.h). Queries
// trust their arguments: check what comes from outside with mr_mesh_check and mr_sharding_check.
#ifndef MESHRUN_SHARDING_SHARDING_H
#define MESHRUN_SHARDING_SHARDING_H

#include "base/bytes.h"
#include "base/shape.h"
#include "sharding/mesh.h"

typedef struct mr_dimension_sharding {
  mr_axis_parts axes;  // From major to minor.
  bool is_open;        // Propagation may add minor axes.
  bool has_priority;
  int priority;  // Lower numbers propagate first. None counts as 0.
} mr_dimension_sharding;

typedef enum mr_pending_reduction {
  MR_PENDING_SUM,
  MR_PENDING_MAX,
  MR_PENDING_MIN,
} mr_pending_reduction;

// Devices that differ only along axes that it does not name hold equal shards.
typedef struct mr_sharding {
  const mr_mesh *mesh;
  const mr_dimension_sharding *dimensions;
  int rank;                  // May be 0 for an array of any rank, if no dimension is split.
  mr_axis_parts replicated;  // Propagation may not use these.
  mr_axis_parts unreduced;   // The array is the `reduction` of the shards along these.
  mr_axis_parts manual;      // Each device along these has an array of its own.
  mr_pending_reduction reduction;
  const char *memory_kind;  // NULL for the default.
} mr_sharding;

typedef struct mr_shardings {
  const mr_sharding *const *items;
  int count;
} mr_shardings;

// A sharding's lists of axes are numbered: first those of its dimensions, then these.
enum { MR_REPLICATED_LIST, MR_UNREDUCED_LIST, MR_MANUAL_LIST, MR_OTHER_LIST_COUNT };

static inline mr_axis_parts mr_sharding_list(const mr_sharding *sharding, int list) {
  if (list < sharding->rank) return sharding->dimensions[list].axes;
  if (list - sharding->rank == MR_REPLICATED_LIST) return sharding->replicated;
  return list - sharding->rank == MR_UNREDUCED_LIST ? sharding->unreduced : sharding->manual;
}

// With every dimension closed. `mesh` must outlive the arena.
const mr_sharding *mr_replicated_sharding(mr_arena *arena, const mr_mesh *mesh, int rank);
const mr_sharding *mr_single_device_sharding(mr_arena *arena, int device_id);

// A deep copy, mesh included.
const mr_sharding *mr_sharding_clone(mr_arena *arena, const mr_sharding *sharding);

// Checks the mesh, that no part of an axis is used twice, and that the rank is that of `shape`.
// The message spells the sharding; the caller adds whose it is.
mr_status mr_sharding_check(const mr_sharding *sharding, mr_integers shape);

// meshrun/sharding.h declares mr_sharding_equal, _equivalent, _is_replicated and _is_single_device,
// which take any of these.

// Into how many tiles a dimension is cut, and which of them a position holds.
int mr_sharding_tile_count(const mr_sharding *sharding, int dimension);
int mr_sharding_tile_index(const mr_sharding *sharding, int dimension, int position);

// Every shard is stored with this shape: each size is divided by its tile count, rounding up.
// What lies beyond a shard's index domain is padding, and may hold anything.
void mr_shard_shape(const mr_sharding *sharding, mr_integers shape, int64_t *out_sizes);

// The box of the array that a position holds. The last tiles may be short or empty.
void mr_index_domain(const mr_sharding *sharding, mr_integers shape, int position,
                     int64_t *out_starts, int64_t *out_sizes);

// Shardy's text. What is read has been checked, but for its rank.

// #sdy.mesh<["x"=2, "y"=2], device_ids=[3, 2, 1, 0]>. `name` is copied, and may be NULL.
mr_status mr_mesh_parse(mr_arena *arena, const char *name, const char *text,
                        const mr_mesh **out_mesh);

// #sdy.sharding<@mesh, [{"x":(1)2, ?}p1, {}], replicated={"y"}, unreduced={"z"}>, where
// mesh<[...]> may stand for @mesh, and the prefix #sdy.sharding may be left out. Two clauses are
// meshrun's own: manual={"x"} and memory_kind="pinned_host".
mr_status mr_sharding_parse(mr_arena *arena, mr_meshes meshes, const char *text,
                            const mr_sharding **out_sharding);

// #sdy.sharding_per_value<[<@mesh, [...]>, ...]>, or a single sharding as a list of one.
mr_status mr_shardings_parse(mr_arena *arena, mr_meshes meshes, const char *text,
                             mr_shardings *out_shardings);

typedef enum mr_mesh_spelling {
  MR_MESH_BY_NAME,  // Where it has one.
  MR_MESH_INLINE,   // So that the text stands alone.
} mr_mesh_spelling;

const char *mr_mesh_text(mr_arena *arena, const mr_mesh *mesh);
const char *mr_sharding_text(mr_arena *arena, const mr_sharding *sharding,
                             mr_mesh_spelling spelling);
const char *mr_shardings_text(mr_arena *arena, mr_shardings shardings, mr_mesh_spelling spelling);

#endif
