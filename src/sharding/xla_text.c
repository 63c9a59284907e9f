#include <inttypes.h>
#include <string.h>

#include "base/list.h"
#include "sharding/reader.h"
#include "sharding/xla.h"

static const char *const kind_names[] = {
    [MR_XLA_REPLICATED] = "replicated", [MR_XLA_MAXIMAL] = "maximal",
    [MR_XLA_MANUAL] = "manual",         [MR_XLA_UNKNOWN] = "unknown",
    [MR_XLA_UNREDUCED] = "unreduced",
};

static bool accept_kind(mr_spelling_reader *reader, mr_xla_sharding_kind *out_kind) {
  for (size_t i = 0; i < MR_COUNT_OF(kind_names); i++) {
    if (!kind_names[i] || !mr_spelling_accept(reader, kind_names[i])) continue;
    *out_kind = (mr_xla_sharding_kind)i;
    return true;
  }
  return false;
}

static const int64_t *read_numbers(mr_spelling_reader *reader, int *out_count) {
  MR_LIST(int64_t) numbers = {0};
  do {
    MR_PUSH(reader->arena, &numbers, mr_spelling_number(reader));
  } while (mr_spelling_accept(reader, ","));
  *out_count = numbers.count;
  return numbers.items;
}

static const int64_t *read_list(mr_spelling_reader *reader, const char *opener, const char *closer,
                                int *out_count) {
  mr_spelling_expect(reader, opener);
  const int64_t *numbers = read_numbers(reader, out_count);
  mr_spelling_expect(reader, closer);
  return numbers;
}

static void read_tiles(mr_spelling_reader *reader, mr_xla_sharding *sharding) {
  sharding->kind = MR_XLA_TILED;
  sharding->tile_dimensions = read_list(reader, "[", "]", &sharding->tile_rank);
  if (!mr_spelling_accept(reader, "<=")) {
    sharding->devices = read_numbers(reader, &sharding->device_count);
    return;
  }
  sharding->iota_dimensions = read_list(reader, "[", "]", &sharding->iota_rank);
  if (!mr_spelling_accept(reader, "T")) return;
  int count = 0;
  sharding->iota_permutation = read_list(reader, "(", ")", &count);
  if (count != sharding->iota_rank)
    mr_spelling_fail(reader, "expected %d axes", sharding->iota_rank);
}

static void read_subgroups(mr_spelling_reader *reader, mr_xla_sharding *sharding) {
  MR_LIST(mr_xla_sharding_kind) kinds = {0};
  mr_spelling_expect(reader, "{");
  while (mr_spelling_next(reader, kinds.count, "}")) {
    mr_xla_sharding_kind kind = MR_XLA_REPLICATED;
    if (!accept_kind(reader, &kind)) mr_spelling_fail(reader, "expected a kind of subgroup");
    MR_PUSH(reader->arena, &kinds, kind);
  }
  sharding->last_tile_kinds = kinds.items;
  sharding->last_tile_count = kinds.count;
}

// Metadata says where a sharding came from, and has no bearing on it.
static void skip_metadata(mr_spelling_reader *reader) {
  mr_spelling_expect(reader, "{");
  for (int depth = 1; depth > 0 && mr_spelling_sees(reader, "");) {
    if (*reader->cursor == '"') {
      mr_spelling_name(reader);
    } else if (*reader->cursor) {
      depth += (*reader->cursor == '{') - (*reader->cursor == '}');
      reader->cursor++;
    } else {
      mr_spelling_fail(reader, "expected '}'");
    }
  }
}

static void read_group(mr_spelling_reader *reader, mr_shard_group_kind kind,
                       mr_xla_sharding *sharding) {
  sharding->is_shard_group = true;
  sharding->shard_group_kind = kind;
  sharding->shard_group_id = mr_spelling_number(reader);
}

static void read_clause(mr_spelling_reader *reader, mr_xla_sharding *sharding) {
  static const mr_xla_sharding_kind replicated = MR_XLA_REPLICATED;
  if (mr_spelling_accept(reader, "last_tile_dim_replicate")) {
    sharding->last_tile_kinds = &replicated;
    sharding->last_tile_count = 1;
  } else if (mr_spelling_accept(reader, "last_tile_dims=")) {
    read_subgroups(reader, sharding);
  } else if (mr_spelling_accept(reader, "shard_as")) {
    read_group(reader, MR_SHARD_AS, sharding);
  } else if (mr_spelling_accept(reader, "shard_like")) {
    read_group(reader, MR_SHARD_LIKE, sharding);
  } else if (mr_spelling_accept(reader, "metadata=")) {
    skip_metadata(reader);
  } else {
    mr_spelling_fail(reader, "expected '}'");
  }
}

static void read_leaf(mr_spelling_reader *reader, mr_xla_sharding *sharding) {
  if (mr_spelling_accept(reader, "devices=")) {
    read_tiles(reader, sharding);
  } else if (!accept_kind(reader, &sharding->kind)) {
    mr_spelling_fail(reader, "expected a kind of sharding, such as 'replicated' or 'devices='");
  } else if (sharding->kind == MR_XLA_MAXIMAL) {
    mr_spelling_expect(reader, "device=");
    sharding->devices = read_numbers(reader, &sharding->device_count);
  }
  while (!reader->status && !mr_spelling_accept(reader, "}")) read_clause(reader, sharding);
}

static const mr_xla_sharding *read_sharding(mr_spelling_reader *reader, int level) {
  mr_xla_sharding *sharding = MR_NEW(reader->arena, mr_xla_sharding);
  sharding->size = sizeof *sharding;
  if (mr_spelling_accept(reader, "/*")) {
    const char *end = strstr(reader->cursor, "*/");
    if (end) reader->cursor = end;
    mr_spelling_expect(reader, "*/");
  }
  if (level > MR_XLA_MOST_LEVELS) mr_spelling_fail(reader, "the tuples are nested too deeply");
  mr_spelling_expect(reader, "{");
  if (!mr_spelling_sees(reader, "{") && !mr_spelling_sees(reader, "}")) {
    read_leaf(reader, sharding);
    return sharding;
  }
  MR_LIST(const mr_xla_sharding *) elements = {0};
  while (mr_spelling_next(reader, elements.count, "}")) {
    MR_PUSH(reader->arena, &elements, read_sharding(reader, level + 1));
  }
  sharding->kind = MR_XLA_TUPLE;
  sharding->elements = elements.items;
  sharding->element_count = elements.count;
  return sharding;
}

mr_status mr_xla_parse(mr_arena *arena, const char *text, const mr_xla_sharding **out_sharding) {
  mr_spelling_reader reader = mr_spelling_start(arena, text);
  const mr_xla_sharding *sharding = read_sharding(&reader, 0);
  MR_TRY(mr_spelling_finish(&reader));
  MR_TRY_IN(mr_xla_complete(arena, sharding, out_sharding), "in %.300s", text);
  return MR_OK;
}

static void print_list(mr_writer *writer, const char *opener, const int64_t *items, int count,
                       const char *closer) {
  mr_write_text(writer, opener);
  for (int i = 0; i < count; i++) mr_write_format(writer, "%s%" PRId64, i ? "," : "", items[i]);
  mr_write_text(writer, closer);
}

static void print_tiles(mr_writer *writer, const mr_xla_sharding *sharding) {
  print_list(writer, "devices=[", sharding->tile_dimensions, sharding->tile_rank, "]");
  if (sharding->iota_rank) {
    print_list(writer, "<=[", sharding->iota_dimensions, sharding->iota_rank, "]");
  } else {
    print_list(writer, "", sharding->devices, sharding->device_count, "");
  }
  if (sharding->iota_rank > 1) {
    print_list(writer, "T(", sharding->iota_permutation, sharding->iota_rank, ")");
  }
  int count = sharding->last_tile_count;
  if (count == 1 && sharding->last_tile_kinds[0] == MR_XLA_REPLICATED) {
    mr_write_text(writer, " last_tile_dim_replicate");
    return;
  }
  for (int i = 0; i < count; i++) {
    mr_write_format(writer, "%s%s%s", i ? ", " : " last_tile_dims={",
                    kind_names[sharding->last_tile_kinds[i]], i == count - 1 ? "}" : "");
  }
}

void mr_xla_print(mr_writer *writer, const mr_xla_sharding *sharding) {
  mr_write_text(writer, "{");
  for (int i = 0; i < sharding->element_count; i++) {
    if (i) mr_write_text(writer, ", ");
    mr_xla_print(writer, sharding->elements[i]);
  }
  if (kind_names[sharding->kind]) mr_write_text(writer, kind_names[sharding->kind]);
  if (sharding->kind == MR_XLA_MAXIMAL) print_list(writer, " device=", sharding->devices, 1, "");
  if (sharding->kind == MR_XLA_TILED) print_tiles(writer, sharding);
  if (sharding->is_shard_group && sharding->kind != MR_XLA_TUPLE) {
    mr_write_format(writer, " shard_%s %" PRId64,
                    sharding->shard_group_kind == MR_SHARD_AS ? "as" : "like",
                    sharding->shard_group_id);
  }
  mr_write_text(writer, "}");
}
