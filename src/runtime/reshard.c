#include "runtime/reshard.h"

#include <math.h>
#include <string.h>

#include "base/allocator.h"
#include "base/element_type.h"
#include "runtime/tracing.h"
#include "runtime/types.h"

// A box of the whole array.
typedef struct box {
  int64_t starts[MR_MAX_RANK];
  int64_t sizes[MR_MAX_RANK];
} box;

// Host memory of shape `stored` that holds a box at its start.
typedef struct window {
  char *data;
  mr_array_type stored;
  box held;
} window;

// What a target takes from a source that has unreduced or manual axes.
typedef struct selection {
  int term;  // Along the unreduced axes.
  int term_count;
  int instance;  // Along the manual ones.
  const mr_device *preferred;
} selection;

static mr_integers shape_of(mr_array_type type) {
  return (mr_integers){type.dimensions, type.rank};
}

mr_array_type mr_shard_array_type(const mr_sharding *sharding, mr_array_type type,
                                  int64_t *storage) {
  mr_shard_shape(sharding, shape_of(type), storage);
  return (mr_array_type){type.element, type.rank, storage};
}

static box box_at(const mr_sharding *sharding, mr_array_type type, int position) {
  box held;
  mr_index_domain(sharding, shape_of(type), position, held.starts, held.sizes);
  return held;
}

static window whole_window(mr_array_type type, const void *data) {
  window whole = {(char *)data, type};
  for (int i = 0; i < type.rank; i++) whole.held.sizes[i] = type.dimensions[i];
  return whole;
}

// False if it is empty.
static bool intersect(const box *a, const box *b, int rank, box *out_overlap) {
  for (int i = 0; i < rank; i++) {
    int64_t end = mr_min(a->starts[i] + a->sizes[i], b->starts[i] + b->sizes[i]);
    out_overlap->starts[i] = mr_max(a->starts[i], b->starts[i]);
    out_overlap->sizes[i] = end - out_overlap->starts[i];
    if (out_overlap->sizes[i] <= 0) return false;
  }
  return true;
}

static char *address_in(const window *place, const box *overlap, const int64_t *index) {
  int64_t offset = 0;
  for (int i = 0; i < place->stored.rank; i++) {
    offset *= place->stored.dimensions[i];
    offset += overlap->starts[i] - place->held.starts[i] + index[i];
  }
  return place->data + offset * (int64_t)mr_element_type_size(place->stored.element);
}

static void copy_overlap(const window *target, const window *source) {
  box overlap;
  int outer_rank = target->stored.rank;
  if (!intersect(&target->held, &source->held, outer_rank, &overlap)) return;
  // A run takes in each minor dimension that is whole on both sides, and one more.
  size_t run_bytes = mr_element_type_size(target->stored.element);
  while (outer_rank > 0) {
    int64_t size = overlap.sizes[--outer_rank];
    run_bytes *= (size_t)size;
    if (size != target->stored.dimensions[outer_rank]) break;
    if (size != source->stored.dimensions[outer_rank]) break;
  }
  int64_t index[MR_MAX_RANK] = {0};
  do {
    memcpy(address_in(target, &overlap, index), address_in(source, &overlap, index), run_bytes);
  } while (mr_next_index((mr_integers){overlap.sizes, outer_rank}, index));
}

static mr_status copy_from_buffer(const window *target, mr_buffer *buffer, const box *held) {
  window source = {buffer->data, buffer->type, *held};
  if (source.data) {
    copy_overlap(target, &source);
    return MR_OK;
  }
  const mr_client *client = mr_buffer_client(buffer);
  source.data = mr_allocate_buffer(client->allocator, buffer->size);
  if (!source.data) return mr_status_out_of_memory();
  mr_status status = mr_traced_download(buffer, source.data);
  if (!status) copy_overlap(target, &source);
  mr_deallocate(client->allocator, source.data);
  return status;
}

static bool holds_tile(const mr_sharding *sharding, int position, const int64_t *tile,
                       const selection *wanted) {
  for (int i = 0; i < sharding->rank; i++) {
    if (mr_sharding_tile_index(sharding, i, position) != tile[i]) return false;
  }
  return mr_axis_parts_index(sharding->mesh, sharding->unreduced, position) == wanted->term &&
         mr_axis_parts_index(sharding->mesh, sharding->manual, position) == wanted->instance;
}

static mr_status find_holder(const mr_sharded_data *source, const int64_t *tile,
                             const selection *wanted, int *out_position) {
  *out_position = -1;
  for (int position = mr_mesh_size(source->sharding->mesh) - 1; position >= 0; position--) {
    const mr_buffer *buffer = source->buffers[position];
    if (!buffer || !holds_tile(source->sharding, position, tile, wanted)) continue;
    *out_position = position;
    if (buffer->memory->device == wanted->preferred) break;
  }
  if (*out_position >= 0) return MR_OK;
  return mr_status_create(MR_FAILED_PRECONDITION,
                          "a part of the %s array is only on devices of other processes",
                          MR_TYPE_TEXT(source->type));
}

// The tiles that a box touches. False if the box is empty.
static bool cover(mr_array_type tile_type, const box *held, box *out_tiles) {
  const int64_t *tile_shape = tile_type.dimensions;
  for (int i = 0; i < tile_type.rank; i++) {
    if (held->sizes[i] == 0) return false;
    out_tiles->starts[i] = held->starts[i] / tile_shape[i];
    int64_t last = (held->starts[i] + held->sizes[i] - 1) / tile_shape[i];
    out_tiles->sizes[i] = last - out_tiles->starts[i] + 1;
  }
  return true;
}

static bool find_tiles(const mr_sharded_data *source, const box *held, box *out_tiles) {
  int64_t dimensions[MR_MAX_RANK];
  return cover(mr_shard_array_type(source->sharding, source->type, dimensions), held, out_tiles);
}

static mr_status gather_term(const mr_sharded_data *source, const selection *wanted,
                             const window *target) {
  box tiles;
  if (!find_tiles(source, &target->held, &tiles)) return MR_OK;
  int64_t index[MR_MAX_RANK] = {0};
  do {
    int64_t tile[MR_MAX_RANK] = {0};
    for (int i = 0; i < source->type.rank; i++) tile[i] = tiles.starts[i] + index[i];
    int position = 0;
    MR_TRY(find_holder(source, tile, wanted, &position));
    box held = box_at(source->sharding, source->type, position);
    MR_TRY(copy_from_buffer(target, source->buffers[position], &held));
  } while (mr_next_index((mr_integers){tiles.sizes, source->type.rank}, index));
  return MR_OK;
}

static uint64_t reduce_reals(mr_pending_reduction reduction, mr_element_type element, double a,
                             double b) {
  bool takes_second = isnan(b) || (reduction == MR_PENDING_MAX ? b > a : b < a);
  double extreme = takes_second ? b : a;
  return mr_float_encode(element, reduction == MR_PENDING_SUM ? a + b : extreme);
}

static uint64_t reduce_integers(mr_pending_reduction reduction, mr_element_type element, int64_t a,
                                int64_t b) {
  if (reduction == MR_PENDING_SUM && element != MR_BOOL) return (uint64_t)a + (uint64_t)b;
  bool is_less = mr_is_signed(element) ? a < b : (uint64_t)a < (uint64_t)b;
  return (uint64_t)(is_less == (reduction == MR_PENDING_MIN) ? a : b);
}

static void reduce_term(mr_pending_reduction reduction, const window *total, const void *term) {
  mr_element_type element = mr_real_type(total->stored.element);
  int64_t count = (int64_t)(mr_array_type_size(total->stored) / mr_element_type_size(element));
  for (int64_t i = 0; i < count; i++) {
    uint64_t bits =
        mr_is_float(element)
            ? reduce_reals(reduction, element, mr_load_real(element, total->data, i),
                           mr_load_real(element, term, i))
            : reduce_integers(reduction, element, mr_load_integer(element, total->data, i),
                              mr_load_integer(element, term, i));
    mr_store_bits(element, total->data, i, bits);
  }
}

static mr_status gather(const mr_allocator *allocator, const mr_sharded_data *source,
                        selection wanted, const window *target) {
  if (wanted.term_count == 0) return MR_OK;
  MR_TRY(gather_term(source, &wanted, target));
  if (wanted.term_count == 1) return MR_OK;
  window term = *target;
  term.data = mr_allocate(allocator, mr_array_type_size(target->stored));
  mr_status status = term.data ? MR_OK : mr_status_out_of_memory();
  while (!status && ++wanted.term < wanted.term_count) {
    status = gather_term(source, &wanted, &term);
    if (!status) reduce_term(source->sharding->reduction, target, term.data);
  }
  mr_deallocate(allocator, term.data);
  return status;
}

// Of the terms of a sum that is made from a whole array, all but the first are zero.
static bool holds_zeros(const mr_sharding *sharding, int position) {
  return sharding->reduction == MR_PENDING_SUM &&
         mr_axis_parts_index(sharding->mesh, sharding->unreduced, position) > 0;
}

static mr_status select_terms(const mr_sharding *from, const mr_sharding *to, int position,
                              selection *wanted) {
  int instance_count = mr_axis_parts_size(from->manual);
  if (instance_count > 1 && instance_count != mr_axis_parts_size(to->manual)) {
    return mr_status_create(MR_INVALID_ARGUMENT,
                            "the array has manual axes, so it is %d arrays; take its shards apart",
                            instance_count);
  }
  if (instance_count > 1) wanted->instance = mr_axis_parts_index(to->mesh, to->manual, position);
  wanted->term_count = mr_axis_parts_size(from->unreduced);
  if (wanted->term_count == mr_axis_parts_size(to->unreduced) && from->reduction == to->reduction) {
    wanted->term = mr_axis_parts_index(to->mesh, to->unreduced, position);
    wanted->term_count = 1;
  } else if (holds_zeros(to, position)) {
    wanted->term_count = 0;
  }
  return MR_OK;
}

// Gives memory in which to put a shard together: its own if that can be written, and zeroed unless
// the shard will be written in full.
static mr_status open_target(mr_buffer *target, bool is_covered, window *place) {
  const mr_client *client = mr_buffer_client(target);
  if (client->backend->allocate) MR_TRY(client->backend->allocate(target));
  place->data = target->data ? target->data : mr_allocate_buffer(client->allocator, target->size);
  if (!place->data) return mr_status_out_of_memory();
  mr_integers held = {place->held.sizes, target->type.rank};
  if (!is_covered || !mr_integers_equal(held, shape_of(target->type))) {
    memset(place->data, 0, target->size);
  }
  return MR_OK;
}

static mr_status close_target(mr_buffer *target, const window *place, mr_status status) {
  if (place->data == target->data) return status;
  const mr_client *client = mr_buffer_client(target);
  if (!status) status = mr_traced_upload(target, place->data);
  mr_deallocate(client->allocator, place->data);
  return status;
}

// The one shard that has just the wanted box, or NULL.
static mr_buffer *find_twin(const mr_sharded_data *source, const selection *wanted, const box *held,
                            mr_array_type shard_type) {
  box tiles = {0};
  if (wanted->term_count != 1 || !find_tiles(source, held, &tiles)) return NULL;
  int position = 0;
  mr_status status = find_holder(source, tiles.starts, wanted, &position);
  mr_status_destroy(status);
  // Under equal shard shapes the tiles are the same.
  bool is_twin = !status && mr_same_array_type(source->buffers[position]->type, shard_type);
  return is_twin ? source->buffers[position] : NULL;
}

mr_buffer *mr_find_equal_shard(const mr_sharded_data *source, const mr_sharding *sharding,
                               int position, const mr_device *preferred) {
  selection wanted = {.preferred = preferred};
  mr_status status = select_terms(source->sharding, sharding, position, &wanted);
  mr_status_destroy(status);
  if (status) return NULL;
  int64_t dimensions[MR_MAX_RANK];
  box held = box_at(sharding, source->type, position);
  return find_twin(source, &wanted, &held, mr_shard_array_type(sharding, source->type, dimensions));
}

mr_status mr_fill_shard(const mr_sharded_data *source, const mr_sharding *sharding, int position,
                        mr_buffer *target) {
  const mr_client *client = mr_buffer_client(target);
  selection wanted = {.preferred = target->memory->device};
  MR_TRY(select_terms(source->sharding, sharding, position, &wanted));
  if (target->size == 0) return client->backend->upload(target, NULL);
  window place = {NULL, target->type, box_at(sharding, source->type, position)};
  mr_buffer *twin = find_twin(source, &wanted, &place.held, target->type);
  if (twin) return mr_traced_copy(target, twin);
  if (client->backend->fill_shard) {
    return client->backend->fill_shard(source, sharding, position, target);
  }
  MR_TRY(open_target(target, wanted.term_count > 0, &place));
  return close_target(target, &place, gather(client->allocator, source, wanted, &place));
}

static mr_status copy_tiles(const mr_tiled_data *source, const window *target) {
  box tiles;
  if (!cover(source->tile_type, &target->held, &tiles)) return MR_OK;
  int64_t index[MR_MAX_RANK] = {0};
  do {
    window tile = whole_window(source->tile_type, NULL);
    int64_t number = 0;
    for (int i = 0; i < source->type.rank; i++) {
      int64_t size = source->tile_type.dimensions[i];
      number = number * mr_divide_up(source->type.dimensions[i], size) + tiles.starts[i] + index[i];
      tile.held.starts[i] = (tiles.starts[i] + index[i]) * size;
    }
    const void *data = NULL;
    MR_TRY(source->read(source->state, number, &data));
    tile.data = (char *)data;
    copy_overlap(target, &tile);
  } while (mr_next_index((mr_integers){tiles.sizes, source->type.rank}, index));
  return MR_OK;
}

mr_status mr_upload_shard(const mr_tiled_data *source, const mr_sharding *sharding, int position,
                          mr_buffer *target) {
  const mr_backend_vtable *backend = mr_buffer_client(target)->backend;
  if (!source->read || !target->size || holds_zeros(sharding, position)) {
    return backend->upload(target, NULL);
  }
  window place = {NULL, target->type, box_at(sharding, source->type, position)};
  MR_TRY(open_target(target, true, &place));
  return close_target(target, &place, copy_tiles(source, &place));
}

mr_status mr_download_shards(const mr_allocator *allocator, const mr_sharded_data *source,
                             void *out_data) {
  mr_mesh host = {0};
  selection wanted = {0};
  MR_TRY(select_terms(source->sharding, &(mr_sharding){.mesh = &host}, 0, &wanted));
  if (mr_array_type_size(source->type) == 0) return MR_OK;
  window whole = whole_window(source->type, out_data);
  return gather(allocator, source, wanted, &whole);
}
