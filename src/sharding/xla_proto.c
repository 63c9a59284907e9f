#include "base/list.h"
#include "base/protobuf.h"
#include "sharding/xla.h"

// The fields of OpSharding, from XLA's xla_data.proto.
enum {
  KIND = 1,
  TILE_DIMENSIONS = 3,
  DEVICES = 4,
  ELEMENTS = 5,
  REPLICATES_ON_LAST_TILE = 6,
  LAST_TILE_KINDS = 8,
  IOTA_DIMENSIONS = 9,
  IOTA_PERMUTATION = 10,
  IS_SHARD_GROUP = 11,
  SHARD_GROUP_ID = 12,
  SHARD_GROUP_KIND = 13,
  NAMED_SHARDING = 14,
};

typedef MR_LIST(int64_t) numbers;

static mr_status malformed(void) {
  return mr_status_create(MR_INVALID_ARGUMENT, "the bytes are not an OpSharding");
}

// A field that is not repeated has the last value that it was given.
static int64_t last_of(const numbers *list) {
  return list->count ? list->items[list->count - 1] : 0;
}

static int as_kind(int64_t number) {
  return (int)mr_min(mr_max(number, -1), INT32_MAX);
}

static mr_status assemble(mr_arena *arena, numbers *fields, mr_xla_sharding *sharding) {
  if (last_of(&fields[REPLICATES_ON_LAST_TILE]) && !fields[LAST_TILE_KINDS].count) {
    MR_PUSH(arena, &fields[LAST_TILE_KINDS], MR_XLA_REPLICATED);
  }
  if (fields[IOTA_PERMUTATION].count != fields[IOTA_DIMENSIONS].count) return malformed();
  int kind_count = fields[LAST_TILE_KINDS].count;
  mr_xla_sharding_kind *kinds = MR_NEW_ARRAY(arena, mr_xla_sharding_kind, kind_count);
  for (int i = 0; i < kind_count; i++) kinds[i] = as_kind(fields[LAST_TILE_KINDS].items[i]);
  *sharding = (mr_xla_sharding){.size = sizeof *sharding,
                                .kind = as_kind(last_of(&fields[KIND])),
                                .tile_rank = fields[TILE_DIMENSIONS].count,
                                .tile_dimensions = fields[TILE_DIMENSIONS].items,
                                .last_tile_kinds = kinds,
                                .last_tile_count = kind_count,
                                .device_count = fields[DEVICES].count,
                                .devices = fields[DEVICES].items,
                                .iota_dimensions = fields[IOTA_DIMENSIONS].items,
                                .iota_permutation = fields[IOTA_PERMUTATION].items,
                                .iota_rank = fields[IOTA_DIMENSIONS].count,
                                .is_shard_group = last_of(&fields[IS_SHARD_GROUP]),
                                .shard_group_kind = as_kind(last_of(&fields[SHARD_GROUP_KIND])),
                                .shard_group_id = last_of(&fields[SHARD_GROUP_ID])};
  return MR_OK;
}

static bool holds_numbers(uint64_t field) {
  enum { TILE_SHAPE = 2, METADATA = 7 };
  return field < NAMED_SHARDING && field != TILE_SHAPE && field != METADATA;
}

static mr_status decode(mr_arena *arena, mr_bytes rest, int level, mr_xla_sharding *out_sharding) {
  if (level > MR_XLA_MOST_LEVELS) return malformed();
  numbers fields[NAMED_SHARDING] = {0};
  MR_LIST(const mr_xla_sharding *) elements = {0};
  for (mr_proto_field field; mr_proto_read_field(&rest, &field);) {
    if (field.number == NAMED_SHARDING) {
      return mr_status_create(MR_UNIMPLEMENTED,
                              "the OpSharding holds a named sharding; give Shardy's text instead");
    }
    if (field.number == ELEMENTS) {
      mr_xla_sharding *element = MR_NEW(arena, mr_xla_sharding);
      MR_TRY(field.has_length ? decode(arena, field.bytes, level + 1, element) : malformed());
      MR_PUSH(arena, &elements, element);
    } else if (holds_numbers(field.number)) {
      for (uint64_t value; mr_proto_read_varint(&field.bytes, &value);) {
        MR_PUSH(arena, &fields[field.number], (int64_t)value);
      }
      if (field.bytes.size) return malformed();
    }
  }
  MR_TRY(rest.size ? malformed() : assemble(arena, fields, out_sharding));
  out_sharding->elements = elements.items;
  out_sharding->element_count = elements.count;
  return MR_OK;
}

mr_status mr_xla_decode(mr_arena *arena, mr_bytes bytes, const mr_xla_sharding **out_sharding) {
  mr_xla_sharding sharding = {0};
  MR_TRY(decode(arena, bytes, 0, &sharding));
  return mr_xla_complete(arena, &sharding, out_sharding);
}

// As protobuf does, these leave out what is zero or empty.
static void write_number(mr_writer *writer, unsigned field, int64_t value) {
  if (value) mr_proto_write_number(writer, field, value);
}

static void write_list(mr_writer *writer, unsigned field, const int64_t *items, int count) {
  mr_writer packed = {.arena = writer->arena};
  for (int i = 0; i < count; i++) mr_proto_write_varint(&packed, (uint64_t)items[i]);
  if (count) mr_proto_write_message(writer, field, &packed);
}

static void write_subgroups(mr_writer *writer, const mr_xla_sharding *sharding) {
  int64_t kinds[MR_XLA_MOST_TILE_RANK];
  for (int i = 0; i < sharding->last_tile_count; i++) kinds[i] = sharding->last_tile_kinds[i];
  if (sharding->last_tile_count == 1 && kinds[0] == MR_XLA_REPLICATED) {
    write_number(writer, REPLICATES_ON_LAST_TILE, true);
  } else {
    write_list(writer, LAST_TILE_KINDS, kinds, sharding->last_tile_count);
  }
}

void mr_xla_encode(mr_writer *writer, const mr_xla_sharding *sharding) {
  write_number(writer, KIND, sharding->kind);
  if (sharding->kind == MR_XLA_MAXIMAL) write_list(writer, TILE_DIMENSIONS, &(int64_t){1}, 1);
  write_list(writer, TILE_DIMENSIONS, sharding->tile_dimensions, sharding->tile_rank);
  if (!sharding->iota_rank) write_list(writer, DEVICES, sharding->devices, sharding->device_count);
  for (int i = 0; i < sharding->element_count; i++) {
    mr_writer element = {.arena = writer->arena};
    mr_xla_encode(&element, sharding->elements[i]);
    mr_proto_write_message(writer, ELEMENTS, &element);
  }
  write_subgroups(writer, sharding);
  write_list(writer, IOTA_DIMENSIONS, sharding->iota_dimensions, sharding->iota_rank);
  write_list(writer, IOTA_PERMUTATION, sharding->iota_permutation, sharding->iota_rank);
  if (!sharding->is_shard_group) return;
  write_number(writer, IS_SHARD_GROUP, true);
  write_number(writer, SHARD_GROUP_ID, sharding->shard_group_id);
  write_number(writer, SHARD_GROUP_KIND, sharding->shard_group_kind);
}
