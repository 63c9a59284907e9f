#include "compiler/spmd/partition/halo.h"

#include "compiler/passes/build.h"

#define MAX_FIXED_OFFSETS 4

// Elements [first, limit) of one tile's shard, which another tile or the same one needs.
typedef struct piece {
  int source;
  int target;
  int64_t first;
  int64_t limit;
} piece;

typedef struct exchange {
  const mr_spmd_builder *builder;
  const mr_halo *halo;
  mr_value *shard;
  int64_t shard_size;
  int tile_count;
  MR_LIST(piece) pieces;
} exchange;

// Pieces that travel in one permute: no tile sends or receives two.
typedef struct delivery {
  int64_t *sources;  // For each target, or -1.
  int64_t *firsts;   // For each source, or -1.
  int64_t width;     // Of the widest piece.
  int64_t first;     // The range of the shard that covers them all.
  int64_t limit;
  int shift;
} delivery;

static void list_pieces(exchange *exchange) {
  const mr_halo *halo = exchange->halo;
  int64_t size = exchange->shard_size;
  for (int target = 0; target < exchange->tile_count; target++) {
    int64_t limit = mr_min(halo->starts[target] + halo->length, halo->size);
    for (int64_t at = mr_max(halo->starts[target], 0); at < limit;) {
      int64_t base = at / size * size;
      piece piece = {(int)(at / size), target, at - base, mr_min(limit - base, size)};
      MR_PUSH(exchange->builder->scratch, &exchange->pieces, piece);
      at = base + size;
    }
  }
}

static void join_round(const exchange *exchange, delivery *round, piece piece) {
  if (!round->sources) {
    round->sources = mr_tile_steps(exchange->builder, exchange->halo->split, -1, 0);
    round->firsts = mr_tile_steps(exchange->builder, exchange->halo->split, -1, 0);
    round->first = piece.first;
    round->shift = piece.source - piece.target;
  }
  round->sources[piece.target] = piece.source;
  round->firsts[piece.source] = piece.first;
  round->width = mr_max(round->width, piece.limit - piece.first);
  round->first = mr_min(round->first, piece.first);
  round->limit = mr_max(round->limit, piece.limit);
}

static mr_value *build_entry(const exchange *exchange, const int64_t *table) {
  return mr_build_tile_entry(exchange->builder, exchange->halo->split, table);
}

static mr_value *build_blank(const exchange *exchange, int64_t length) {
  mr_axes shape = mr_axes_from(mr_shape(exchange->shard));
  shape.items[exchange->halo->axis] = length;
  return mr_build_integer(&exchange->builder->ops, exchange->shard->type->element,
                          mr_axes_list(&shape), 0);
}

// A frame is the axis as a tile sees it, with its own shard at 0. Finds the part of it that any
// tile reads, and each tile's offset in that.
static int64_t *measure_frame(const exchange *exchange, int64_t *out_first, int64_t *out_limit) {
  const mr_halo *halo = exchange->halo;
  int64_t first = INT64_MAX;
  int64_t last = INT64_MIN;
  for (int i = 0; i < exchange->pieces.count; i++) {
    int tile = exchange->pieces.items[i].target;
    first = mr_min(first, halo->starts[tile] - tile * exchange->shard_size);
    last = mr_max(last, halo->starts[tile] - tile * exchange->shard_size);
  }
  int64_t *offsets = mr_tile_table(exchange->builder, halo->split);
  for (int tile = 0; tile < exchange->tile_count; tile++) {
    offsets[tile] =
        mr_max(first, mr_min(halo->starts[tile] - tile * exchange->shard_size, last)) - first;
  }
  *out_first = first;
  *out_limit = last + halo->length;
  return offsets;
}

// A loop over a slice at a fixed offset is cut where the frame's parts meet, and needs no tests
// inside. So choosing among a few such slices is faster than one slice at an offset that varies.
static mr_value *cut_from_frame(const exchange *exchange, mr_value *frame, const int64_t *offsets) {
  const mr_builder *ops = &exchange->builder->ops;
  int axis = exchange->halo->axis;
  int64_t length = exchange->halo->length;
  int64_t last = mr_dimension(frame, axis) - length;
  mr_value *offset = build_entry(exchange, offsets);
  if (last >= MAX_FIXED_OFFSETS)
    return mr_build_run(exchange->builder, frame, axis, offset, length);
  mr_value *run = mr_build_slice_axis(ops, frame, axis, 0, length);
  for (int64_t at = 1; at <= last; at++) {
    mr_value *is_here = mr_build_compare(ops, "EQ", offset, mr_build_index(exchange->builder, at));
    run = mr_build_select(ops, mr_build_filled(ops, is_here, mr_shape(run)),
                          mr_build_slice_axis(ops, frame, axis, at, at + length), run);
  }
  return run;
}

// For stencils: every tile sends the same range to the neighbour at a given distance, and the
// ranges are joined. Gives NULL if that would send more than is needed.
static mr_value *exchange_with_neighbours(const exchange *exchange) {
  const mr_spmd_builder *builder = exchange->builder;
  const mr_halo *halo = exchange->halo;
  int round_count = 2 * exchange->tile_count;
  delivery *rounds = MR_NEW_ARRAY(builder->scratch, delivery, round_count);
  for (int i = 0; i < exchange->pieces.count; i++) {
    piece piece = exchange->pieces.items[i];
    join_round(exchange, &rounds[exchange->tile_count + piece.source - piece.target], piece);
  }
  for (int i = 0; i < round_count; i++) {
    if (rounds[i].shift && rounds[i].limit - rounds[i].first > rounds[i].width) return NULL;
  }
  int64_t at = 0;
  int64_t limit = 0;
  const int64_t *offsets = measure_frame(exchange, &at, &limit);
  if (limit - at > 2 * halo->length) return NULL;

  MR_LIST(mr_value *) parts = {0};
  for (int i = 0; i < round_count; i++) {
    const delivery *round = &rounds[i];
    if (!round->sources) continue;
    int64_t first = round->shift * exchange->shard_size + round->first;
    if (first > at) MR_PUSH(builder->scratch, &parts, build_blank(exchange, first - at));
    mr_value *sent =
        mr_build_slice_axis(&builder->ops, exchange->shard, halo->axis, round->first, round->limit);
    MR_PUSH(builder->scratch, &parts,
            mr_build_tile_permute(builder, sent, halo->split, round->sources));
    at = first + round->limit - round->first;
  }
  if (limit > at) MR_PUSH(builder->scratch, &parts, build_blank(exchange, limit - at));
  mr_value *frame = mr_build_concatenate(&builder->ops, parts.count, parts.items, halo->axis);
  return cut_from_frame(exchange, frame, offsets);
}

// Each source cuts out its own range. The margins of `canvas` take what is sent beyond the run, and
// the zeros of a tile that receives nothing.
static mr_value *paste_round(const exchange *exchange, const delivery *round, mr_value *canvas,
                             int64_t margin) {
  const mr_spmd_builder *builder = exchange->builder;
  const mr_halo *halo = exchange->halo;
  int64_t *firsts = mr_tile_table(builder, halo->split);
  int64_t *places = mr_tile_table(builder, halo->split);
  for (int tile = 0; tile < exchange->tile_count; tile++) {
    int64_t source = round->sources[tile];
    if (source < 0) continue;
    firsts[source] = mr_min(round->firsts[source], exchange->shard_size - round->width);
    places[tile] = margin + source * exchange->shard_size + firsts[source] - halo->starts[tile];
  }
  mr_value *sent = mr_build_run(builder, exchange->shard, halo->axis, build_entry(exchange, firsts),
                                round->width);
  mr_value *received = mr_build_tile_permute(builder, sent, halo->split, round->sources);
  mr_value *starts[MR_MAX_RANK];
  for (int axis = 0; axis < mr_rank(canvas); axis++) {
    starts[axis] = axis == halo->axis ? build_entry(exchange, places) : mr_build_index(builder, 0);
  }
  return mr_build_dynamic_update_slice(&builder->ops, canvas, received, starts);
}

static bool can_join(const delivery *round, piece piece) {
  return !round->sources || (round->sources[piece.target] < 0 && round->firsts[piece.source] < 0);
}

static mr_value *exchange_in_rounds(const exchange *exchange) {
  const mr_halo *halo = exchange->halo;
  // The first round is for the pieces that stay where they are.
  int round_count = exchange->pieces.count + 1;
  delivery *rounds = MR_NEW_ARRAY(exchange->builder->scratch, delivery, round_count);
  int64_t margin = 0;
  for (int i = 0; i < exchange->pieces.count; i++) {
    piece piece = exchange->pieces.items[i];
    delivery *round = &rounds[piece.source != piece.target];
    while (!can_join(round, piece)) round++;
    join_round(exchange, round, piece);
    margin = mr_max(margin, round->width);
  }
  mr_value *canvas = build_blank(exchange, halo->length + 2 * margin);
  for (int i = 0; i < round_count; i++) {
    if (rounds[i].sources) canvas = paste_round(exchange, &rounds[i], canvas, margin);
  }
  return mr_build_slice_axis(&exchange->builder->ops, canvas, halo->axis, margin,
                             margin + halo->length);
}

static mr_value *cut_from_whole(const exchange *exchange) {
  const mr_halo *halo = exchange->halo;
  int64_t *starts = mr_tile_table(exchange->builder, halo->split);
  int64_t low = 0;
  int64_t high = 0;
  for (int tile = 0; tile < exchange->tile_count; tile++) {
    starts[tile] = mr_max(-halo->length, mr_min(halo->starts[tile], halo->size));
    low = mr_max(low, -starts[tile]);
    high = mr_max(high, starts[tile] + halo->length - exchange->shard_size);
  }
  for (int tile = 0; tile < exchange->tile_count; tile++) starts[tile] += low;
  mr_value *padded =
      mr_build_pad_axis(exchange->builder, exchange->shard, halo->axis, low, high, 0, NULL);
  return mr_build_run(exchange->builder, padded, halo->axis, build_entry(exchange, starts),
                      halo->length);
}

static mr_value *build_exchange(const mr_spmd_builder *builder, mr_value *shard,
                                const mr_halo *halo) {
  exchange exchange = {builder, halo, shard, mr_dimension(shard, halo->axis),
                       mr_tile_count(builder->grid, halo->split)};
  if (halo->is_whole) return cut_from_whole(&exchange);
  list_pieces(&exchange);
  if (exchange.pieces.count == 0) return build_blank(&exchange, halo->length);
  mr_value *run = exchange_with_neighbours(&exchange);
  return run ? run : exchange_in_rounds(&exchange);
}

static mr_value *build_without_gaps(const mr_spmd_builder *builder, mr_map *known, mr_value *shard,
                                    const mr_halo *halo) {
  mr_writer key = {.arena = builder->scratch};
  mr_write_format(&key, "%d %d %d %lld %lld ", shard->id, halo->axis, halo->is_whole,
                  (long long)halo->size, (long long)halo->length);
  mr_write(&key, &halo->split, 1 + (size_t)halo->split.count);
  mr_write(&key, halo->starts, (size_t)mr_tile_count(builder->grid, halo->split) * sizeof(int64_t));
  void **run = mr_map_slot(builder->scratch, known, key.data, key.size);
  mr_spmd_builder beside = mr_builder_beside(builder, shard);
  if (!*run) *run = build_exchange(&beside, shard, halo);
  if (!halo->fill) return *run;
  return mr_build_masked(builder, *run, halo->axis, halo->split, halo->starts, halo->size,
                         halo->fill);
}

// Only elements travel. The gaps are put in afterwards.
mr_value *mr_build_halo(const mr_spmd_builder *builder, mr_map *known, mr_value *shard,
                        const mr_halo *halo) {
  if (halo->gap == 0) return build_without_gaps(builder, known, shard, halo);
  int64_t spacing = halo->gap + 1;
  int64_t *starts = mr_tile_table(builder, halo->split);
  int64_t *offsets = mr_tile_table(builder, halo->split);
  mr_halo dense = *halo;
  dense.starts = starts;
  dense.length = 1;
  for (int tile = 0; tile < mr_tile_count(builder->grid, halo->split); tile++) {
    starts[tile] = mr_floor_divide(halo->starts[tile] + halo->gap, spacing);
    int64_t last = mr_floor_divide(halo->starts[tile] + halo->length - 1, spacing);
    dense.length = mr_max(dense.length, last - starts[tile] + 1);
    offsets[tile] = halo->starts[tile] + halo->gap - starts[tile] * spacing;
  }
  mr_value *run = build_without_gaps(builder, known, shard, &dense);
  run = mr_build_pad_axis(builder, run, halo->axis, halo->gap, halo->gap, halo->gap, halo->fill);
  return mr_build_run(builder, run, halo->axis, mr_build_tile_entry(builder, halo->split, offsets),
                      halo->length);
}
