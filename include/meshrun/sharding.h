// Shardings: how the elements of an array are laid out over a mesh of devices.
//
// A sharding is immutable and tied to no client. It names devices by their ids. A position is a
// row-major index into its mesh. Texts and lists that a query returns live as long as the sharding.
#ifndef MESHRUN_SHARDING_H
#define MESHRUN_SHARDING_H

#include "meshrun/types.h"

typedef struct mr_sharding mr_sharding;

// Making shardings. `allocator` may be NULL for the C library's.

typedef struct mr_mesh_description {
  size_t size;
  const char *const *axis_names;
  const int *axis_sizes;
  const int *device_ids;  // For each position. By default each id is its position.
  size_t axis_count;
} mr_mesh_description;

// As JAX's NamedSharding. `axes` has an entry for each dimension: NULL or "" for one that is whole,
// or else the mesh axes that cut it, from major to minor, such as "data" or "data,model". With a
// rank of 0 it replicates an array of any rank.
MR_API mr_status mr_sharding_create(const mr_allocator *allocator, const mr_mesh_description *mesh,
                                    const char *const *axes, int rank, mr_sharding **out_sharding);

MR_API mr_status mr_sharding_create_single_device(const mr_allocator *allocator, int device_id,
                                                  mr_sharding **out_sharding);

// Reads Shardy's #sdy.sharding<...> or XLA's {devices=...}. `mesh` is what @name refers to in the
// first, and the mesh in which to spell the second. Without one, Shardy's text must hold its mesh,
// and XLA's gets a mesh with an axis for each of its tile dimensions.
MR_API mr_status mr_sharding_from_text(const mr_allocator *allocator, const char *text,
                                       const mr_mesh_description *mesh, mr_sharding **out_sharding);

// The same layout in another memory (NULL for the default), or on the devices at `device_ids`.
MR_API mr_status mr_sharding_with_memory_kind(const mr_sharding *sharding, const char *memory_kind,
                                              mr_sharding **out_sharding);
MR_API mr_status mr_sharding_with_devices(const mr_sharding *sharding, const int *device_ids,
                                          int device_count, mr_sharding **out_sharding);

MR_API mr_sharding *mr_sharding_retain(const mr_sharding *sharding);
MR_API void mr_sharding_release(const mr_sharding *sharding);

// Queries.

// Shardy's spelling with the mesh inline, which mr_sharding_from_text reads back.
MR_API const char *mr_sharding_to_text(const mr_sharding *sharding);

// Field for field, but for the names of the meshes.
MR_API bool mr_sharding_equal(const mr_sharding *a, const mr_sharding *b);

// Whether each device id holds the same part of any array under both, in whatever memory.
MR_API bool mr_sharding_equivalent(const mr_sharding *a, const mr_sharding *b);

// Whether every device of the mesh holds the whole array.
MR_API bool mr_sharding_is_replicated(const mr_sharding *sharding);
MR_API bool mr_sharding_is_single_device(const mr_sharding *sharding);

MR_API int mr_sharding_device_count(const mr_sharding *sharding);

// -1 outside the mesh.
MR_API int mr_sharding_device_id(const mr_sharding *sharding, int position);

// Empty for the default.
MR_API const char *mr_sharding_memory_kind(const mr_sharding *sharding);

// Every shard is stored with one shape: each size divided by its number of tiles, rounding up. Each
// `out_` list here has room for the rank of `type`.
MR_API mr_status mr_sharding_shard_shape(const mr_sharding *sharding, mr_array_type type,
                                         int64_t *out_dimensions);

// The box of the array that a position holds, at the start of its shard. Where the tiles do not
// divide a dimension the last boxes are short or empty, and the rest of the shard is padding.
MR_API mr_status mr_sharding_index_domain(const mr_sharding *sharding, mr_array_type type,
                                          int position, int64_t *out_starts, int64_t *out_sizes);

// The fields of Shardy's form.

MR_API mr_mesh_description mr_sharding_mesh(const mr_sharding *sharding);

// 0 for a sharding that fits any rank.
MR_API int mr_sharding_rank(const mr_sharding *sharding);

// An axis of size n, seen as [pre_size, size, n / (pre_size * size)], and of that the middle.
// The whole axis has pre_size 1 and size n.
typedef struct mr_axis_part {
  int axis;  // Its index in the mesh.
  int pre_size;
  int size;
} mr_axis_part;

// The lists of axes that belong to no dimension.
enum { MR_AXES_REPLICATED = -1, MR_AXES_UNREDUCED = -2, MR_AXES_MANUAL = -3 };

// The axes of a dimension from major to minor, or one of the lists above.
MR_API const mr_axis_part *mr_sharding_axes(const mr_sharding *sharding, int dimension,
                                            int *out_count);

// Whether propagation may add axes to the dimension, and its priority there, or -1 for none.
MR_API bool mr_sharding_is_open(const mr_sharding *sharding, int dimension);
MR_API int mr_sharding_priority(const mr_sharding *sharding, int dimension);

// XLA's form, as HloSharding text and as the OpSharding protobuf.

// The numbers are those of OpSharding.Type.
typedef enum mr_xla_sharding_kind {
  MR_XLA_REPLICATED,
  MR_XLA_MAXIMAL,
  MR_XLA_TUPLE,
  MR_XLA_TILED,
  MR_XLA_MANUAL,
  MR_XLA_UNKNOWN,
  MR_XLA_UNREDUCED
} mr_xla_sharding_kind;

typedef enum mr_shard_group_kind { MR_SHARD_AS, MR_SHARD_LIKE } mr_shard_group_kind;

// One may also be filled in by hand, and given to the functions that take it as const.
typedef struct mr_xla_sharding {
  size_t size;
  mr_xla_sharding_kind kind;
  // The tiles along each dimension of the array, and then the size of each subgroup.
  int tile_rank;
  const int64_t *tile_dimensions;
  // What each of those subgroups is: replicated, manual or unreduced.
  const mr_xla_sharding_kind *last_tile_kinds;
  int last_tile_count;
  // For each tile in row-major order, or the one device of a maximal sharding. The functions that
  // make a sharding always fill these in.
  int device_count;
  const int64_t *devices;
  // The iota form, if iota_rank is not 0: the ids from 0 up, in this shape, transposed.
  const int64_t *iota_dimensions;
  const int64_t *iota_permutation;
  int iota_rank;
  int element_count;
  const struct mr_xla_sharding *const *elements;  // Of a tuple.
  bool is_shard_group;
  mr_shard_group_kind shard_group_kind;
  int64_t shard_group_id;
} mr_xla_sharding;

MR_API mr_status mr_xla_sharding_from_text(const mr_allocator *allocator, const char *text,
                                           mr_xla_sharding **out_sharding);
MR_API mr_status mr_xla_sharding_from_proto(const mr_allocator *allocator, const void *data,
                                            size_t size, mr_xla_sharding **out_sharding);

// Only for those that meshrun made.
MR_API void mr_xla_sharding_destroy(mr_xla_sharding *sharding);

MR_API mr_status mr_xla_sharding_to_text(const mr_allocator *allocator,
                                         const mr_xla_sharding *sharding, mr_blob *out_text);
MR_API mr_status mr_xla_sharding_to_proto(const mr_allocator *allocator,
                                          const mr_xla_sharding *sharding, mr_blob *out_bytes);

// XLA's form has no place for names, priorities, open dimensions or memory kinds.
MR_API mr_status mr_sharding_to_xla(const mr_sharding *sharding, mr_xla_sharding **out_sharding);

// `mesh` is as for mr_sharding_from_text. It is needed where the sharding lists no devices, as a
// replicated one does. A tuple is refused: convert each of its elements.
MR_API mr_status mr_sharding_from_xla(const mr_allocator *allocator,
                                      const mr_xla_sharding *sharding,
                                      const mr_mesh_description *mesh, mr_sharding **out_sharding);

#endif
