#include "sharding/xla.h"

#define REFUSE(...) mr_status_create(MR_INVALID_ARGUMENT, __VA_ARGS__)

static const int64_t *copy_list(mr_arena *arena, const int64_t *items, int count) {
  return count ? mr_arena_copy(arena, items, (size_t)count * sizeof *items) : NULL;
}

static mr_status count_tiles(const char *what, const int64_t *sizes, int rank, int *out_count) {
  if (rank < 1 || rank > MR_XLA_MOST_TILE_RANK || !sizes) {
    return REFUSE("expected 1 to %d %s dimensions, but found %d", MR_XLA_MOST_TILE_RANK, what,
                  sizes ? rank : 0);
  }
  int64_t count = 1;
  for (int i = 0; i < rank; i++) {
    if (sizes[i] < 1 || sizes[i] > MR_MAX_MESH_DEVICES / count) {
      return REFUSE("the %s dimensions do not make 1 to %d devices", what, MR_MAX_MESH_DEVICES);
    }
    count *= sizes[i];
  }
  *out_count = (int)count;
  return MR_OK;
}

static mr_status expand_iota(mr_arena *arena, mr_xla_sharding *sharding) {
  int rank = sharding->iota_rank;
  int count = 0;
  MR_TRY(count_tiles("iota", sharding->iota_dimensions, rank, &count));
  int64_t strides[MR_XLA_MOST_TILE_RANK];
  int64_t sizes[MR_XLA_MOST_TILE_RANK];
  int64_t *order = MR_NEW_ARRAY(arena, int64_t, rank);
  mr_row_major_strides((mr_integers){sharding->iota_dimensions, rank}, strides);
  for (int i = 0; i < rank; i++) {
    order[i] = sharding->iota_permutation ? sharding->iota_permutation[i] : i;
    if (order[i] < 0 || order[i] >= rank ||
        mr_integers_contain((mr_integers){order, i}, order[i])) {
      return REFUSE("the iota's transposition is no permutation of %d dimensions", rank);
    }
    sizes[i] = sharding->iota_dimensions[order[i]];
  }
  int64_t *devices = MR_NEW_ARRAY(arena, int64_t, count);
  int64_t index[MR_XLA_MOST_TILE_RANK] = {0};
  for (int tile = 0; tile < count; tile++) {
    for (int i = 0; i < rank; i++) devices[tile] += index[i] * strides[order[i]];
    mr_next_index((mr_integers){sizes, rank}, index);
  }
  sharding->iota_dimensions = copy_list(arena, sharding->iota_dimensions, rank);
  sharding->iota_permutation = order;
  sharding->devices = devices;
  sharding->device_count = count;
  return MR_OK;
}

static mr_status copy_devices(mr_arena *arena, mr_xla_sharding *sharding, int count) {
  int listed = sharding->devices ? sharding->device_count : 0;
  if (listed != count) return REFUSE("expected %d devices, but found %d", count, listed);
  int *ids = MR_NEW_ARRAY(arena, int, count);
  for (int i = 0; i < count; i++) {
    ids[i] = sharding->devices[i] > INT32_MAX ? -1 : (int)mr_max(sharding->devices[i], -1);
  }
  sharding->devices = copy_list(arena, sharding->devices, count);
  return mr_mesh_check(&(mr_mesh){NULL, &(mr_mesh_axis){"tiles", count}, 1, ids});
}

static mr_status copy_subgroups(mr_arena *arena, mr_xla_sharding *sharding) {
  int count = sharding->last_tile_count;
  if (count < 0 || count > sharding->tile_rank || sharding->tile_rank - count > MR_MAX_RANK ||
      (count && !sharding->last_tile_kinds)) {
    return REFUSE("%d tile dimensions cannot end in %d subgroups", sharding->tile_rank, count);
  }
  mr_xla_sharding_kind *kinds = MR_NEW_ARRAY(arena, mr_xla_sharding_kind, count);
  for (int i = 0; i < count; i++) {
    kinds[i] = sharding->last_tile_kinds[i];
    if (kinds[i] != MR_XLA_REPLICATED && kinds[i] != MR_XLA_MANUAL &&
        kinds[i] != MR_XLA_UNREDUCED) {
      return REFUSE("a subgroup is replicated, manual or unreduced, and not of kind %d", kinds[i]);
    }
  }
  sharding->last_tile_kinds = kinds;
  return MR_OK;
}

static mr_status complete_tiles(mr_arena *arena, const mr_xla_sharding *given,
                                mr_xla_sharding *copy) {
  *copy = *given;
  copy->elements = NULL;
  copy->element_count = 0;
  int count = 0;
  MR_TRY(count_tiles("tile", copy->tile_dimensions, copy->tile_rank, &count));
  copy->tile_dimensions = copy_list(arena, copy->tile_dimensions, copy->tile_rank);
  MR_TRY(copy_subgroups(arena, copy));
  if (copy->iota_rank) MR_TRY(expand_iota(arena, copy));
  return copy_devices(arena, copy, count);
}

static mr_status complete(mr_arena *arena, const mr_xla_sharding *given, int level,
                          const mr_xla_sharding **out_sharding);

static mr_status complete_tuple(mr_arena *arena, const mr_xla_sharding *given, int level,
                                mr_xla_sharding *copy) {
  int count = given->element_count;
  if (count < 0 || (count && !given->elements)) return REFUSE("the tuple lacks its elements");
  if (level >= MR_XLA_MOST_LEVELS) return REFUSE("the tuples are nested too deeply");
  const mr_xla_sharding **elements = MR_NEW_ARRAY(arena, const mr_xla_sharding *, count);
  for (int i = 0; i < count; i++)
    MR_TRY(complete(arena, given->elements[i], level + 1, &elements[i]));
  copy->elements = elements;
  copy->element_count = count;
  return MR_OK;
}

static mr_status complete(mr_arena *arena, const mr_xla_sharding *given, int level,
                          const mr_xla_sharding **out_sharding) {
  if (!given || given->size < sizeof *given) {
    return REFUSE("the sharding is NULL, or its `size` is not its sizeof");
  }
  if ((unsigned)given->kind > MR_XLA_UNREDUCED ||
      (unsigned)given->shard_group_kind > MR_SHARD_LIKE) {
    return REFUSE("there is no kind %d of sharding, or %d of shard group", given->kind,
                  given->shard_group_kind);
  }
  mr_xla_sharding *copy = MR_NEW(arena, mr_xla_sharding);
  *copy = (mr_xla_sharding){.kind = given->kind,
                            .is_shard_group = given->is_shard_group,
                            .shard_group_kind = given->shard_group_kind,
                            .shard_group_id = given->shard_group_id};
  if (given->kind == MR_XLA_TILED) MR_TRY(complete_tiles(arena, given, copy));
  if (given->kind == MR_XLA_TUPLE) MR_TRY(complete_tuple(arena, given, level, copy));
  if (given->kind == MR_XLA_MAXIMAL) {
    copy->devices = given->devices;
    copy->device_count = given->device_count;
    MR_TRY(copy_devices(arena, copy, 1));
  }
  copy->size = sizeof *copy;
  *out_sharding = copy;
  return MR_OK;
}

mr_status mr_xla_complete(mr_arena *arena, const mr_xla_sharding *sharding,
                          const mr_xla_sharding **out_sharding) {
  return complete(arena, sharding, 0, out_sharding);
}
