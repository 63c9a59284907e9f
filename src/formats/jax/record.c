#include "formats/jax/record.h"

#include <stdlib.h>
#include <string.h>

#include "formats/common/limits.h"
#include "formats/jax/flatbuffer.h"

// The fields of each table in JAX's schema.
enum {
  EXPORT_VERSION = 0,
  EXPORT_NAME = 1,
  EXPORT_IN_TREE = 2,
  EXPORT_IN_VALUES = 3,
  EXPORT_OUT_VALUES = 5,
  EXPORT_SHORT_DEVICE_COUNT = 6,
  EXPORT_IN_SHARDINGS = 7,
  EXPORT_OUT_SHARDINGS = 8,
  EXPORT_PLATFORMS = 9,
  EXPORT_DISABLED_CHECKS = 12,
  EXPORT_MODULE = 13,
  EXPORT_KEPT_ARGUMENTS = 15,
  EXPORT_DEVICE_COUNT = 18,
  EXPORT_UNIQUE_VALUES = 19,
  EXPORT_UNIQUE_SHARDINGS = 21,
  EXPORT_IN_VALUE_INDICES = 22,
  EXPORT_OUT_VALUE_INDICES = 23,
  EXPORT_IN_SHARDING_INDICES = 24,
  EXPORT_OUT_SHARDING_INDICES = 25,
};
enum { VALUE_KIND, VALUE_SHAPE, VALUE_DTYPE, VALUE_MEMORY_SPACE };
enum { SHARDING_NAMED = 2, NAMED_MEMORY_KIND = 2 };
enum { TREE_KIND, TREE_CHILDREN, TREE_NAMES };

typedef struct record_reader {
  mr_arena *arena;
  mr_flatbuffer buffer;
  mr_flat root;
  int64_t budget;  // Tables may be shared, so that a small file could ask for endless work.
} record_reader;

static bool spend(record_reader *reader, int64_t work) {
  reader->budget -= work;
  reader->buffer.is_damaged |= reader->budget < 0;
  return !reader->buffer.is_damaged;
}

static const char *text_of(record_reader *reader, mr_flat string) {
  mr_bytes bytes = mr_flat_bytes(string);
  if (!spend(reader, (int64_t)bytes.size + 1)) return "";
  return mr_arena_copy_text(reader->arena, bytes.data, bytes.size);
}

static mr_flat unique_entry(record_reader *reader, int field, uint32_t index) {
  mr_flat entries = mr_flat_field(reader->root, field);
  if (index < (uint32_t)mr_flat_count(entries)) return mr_flat_at(entries, (int)index);
  reader->buffer.is_damaged = true;
  return (mr_flat){&reader->buffer, 0};
}

typedef struct dtype {
  mr_element_type element;
  int key_words;  // A typed key is so many words of raw data.
} dtype;

// By their numbers. The first boolean after the 8-bit floats is float0, a tangent without data.
static const dtype dtypes[] = {
    {MR_BOOL},     {MR_I8},         {MR_I16},      {MR_I32},        {MR_I64},    {MR_U8},
    {MR_U16},      {MR_U32},        {MR_U64},      {MR_F16},        {MR_F32},    {MR_F64},
    {MR_C64},      {MR_C128},       {MR_BF16},     {MR_I4},         {MR_U4},     {MR_F8E4M3B11FNUZ},
    {MR_F8E4M3FN}, {MR_F8E4M3FNUZ}, {MR_F8E5M2},   {MR_F8E5M2FNUZ}, {MR_BOOL},   {MR_F8E4M3},
    {MR_F8E3M4},   {MR_F8E8M0FNU},  {MR_F4E2M1FN}, {MR_U32, 2},     {MR_U32, 4}, {MR_U32, 4},
};

static mr_export_value read_value(record_reader *reader, mr_flat table) {
  enum { TOKEN_KIND = 1, HOST_SPACE = 2 };
  mr_export_value value = {0};
  mr_flat dimensions = mr_flat_field(table, VALUE_SHAPE);
  uint32_t code = mr_flat_number(table, VALUE_DTYPE, 1);
  dtype kind = code < MR_COUNT_OF(dtypes) ? dtypes[code] : (dtype){MR_INVALID_ELEMENT};
  int stored_rank = mr_flat_count(dimensions);
  if (stored_rank >= MR_MAX_RANK + !kind.key_words) return value;
  int rank = stored_rank + (kind.key_words > 0);
  int64_t sizes[MR_MAX_RANK];
  const mr_attribute *texts[MR_MAX_RANK];
  for (int i = 0; i < rank; i++) {
    const char *text = i < stored_rank ? text_of(reader, mr_flat_at(dimensions, i))
                                       : mr_arena_format(reader->arena, "%d", kind.key_words);
    bool is_number = *text && !text[strspn(text, "0123456789")];
    sizes[i] = is_number ? strtoll(text, NULL, 10) : MR_DYNAMIC;
    texts[i] = mr_string_attribute(reader->arena, text);
  }
  mr_integers shape = {sizes, rank};
  if (mr_integers_contain(shape, MR_DYNAMIC)) {
    value.symbolic_shape = mr_array_attribute(reader->arena, rank, texts);
  }
  if (mr_flat_number(table, VALUE_KIND, 1) == TOKEN_KIND) {
    value.type = mr_token_type();
  } else if (kind.element && !mr_tensor_limit_problem(kind.element, shape)) {
    value.type = mr_tensor_type(reader->arena, kind.element, shape);
  }
  if (mr_flat_number(table, VALUE_MEMORY_SPACE, 1) == HOST_SPACE) value.memory_kind = "pinned_host";
  return value;
}

// The rest of a sharding is in the module too.
static void read_memory_kind(record_reader *reader, mr_flat sharding, mr_export_value *value) {
  const char *kind = text_of(reader, mr_flat_field(sharding, NAMED_MEMORY_KIND));
  if (*kind && strcmp(kind, "device") != 0) value->memory_kind = kind;
}

// Newer records hold indices into tables of unique entries, and older ones the entries themselves.
static mr_export_values read_values(record_reader *reader, bool are_results) {
  mr_flat root = reader->root;
  mr_flat entries = mr_flat_field(root, are_results ? EXPORT_OUT_VALUES : EXPORT_IN_VALUES);
  mr_flat indices =
      mr_flat_field(root, are_results ? EXPORT_OUT_VALUE_INDICES : EXPORT_IN_VALUE_INDICES);
  mr_flat shardings = mr_flat_field(root, are_results ? EXPORT_OUT_SHARDINGS : EXPORT_IN_SHARDINGS);
  mr_flat sharding_indices =
      mr_flat_field(root, are_results ? EXPORT_OUT_SHARDING_INDICES : EXPORT_IN_SHARDING_INDICES);
  bool is_indexed = mr_flat_count(indices) > 0;
  mr_export_values values = {0};
  for (int i = 0; i < mr_flat_count(is_indexed ? indices : entries) && spend(reader, 1); i++) {
    mr_flat table =
        is_indexed ? unique_entry(reader, EXPORT_UNIQUE_VALUES, mr_flat_number_at(indices, i, 4))
                   : mr_flat_at(entries, i);
    mr_export_value value = read_value(reader, table);
    if (i < mr_flat_count(sharding_indices)) {
      uint32_t number = mr_flat_number_at(sharding_indices, i, 4);  // Zero stands for none.
      if (number)
        read_memory_kind(reader, unique_entry(reader, EXPORT_UNIQUE_SHARDINGS, number - 1), &value);
    } else if (i < mr_flat_count(shardings)) {
      read_memory_kind(reader, mr_flat_field(mr_flat_at(shardings, i), SHARDING_NAMED), &value);
    }
    MR_PUSH(reader->arena, &values, value);
  }
  return values;
}

typedef struct tree_walk {
  mr_export_values *arguments;
  int leaf_count;
  int group;
  const char *keyword;
} tree_walk;

// `path` is NULL inside a custom node, whose way of naming its children is not recorded.
static void walk_tree(record_reader *reader, tree_walk *walk, mr_flat tree, const char *path,
                      int depth) {
  enum { LEAF, NONE, TUPLE, LIST, DICTIONARY };
  uint32_t kind = mr_flat_number(tree, TREE_KIND, 1);
  if (kind == LEAF && walk->leaf_count < walk->arguments->count) {
    mr_export_value *value = &walk->arguments->items[walk->leaf_count++];
    value->path = path;
    value->group = walk->group;
    value->keyword = walk->keyword;
  }
  mr_flat children = mr_flat_field(tree, TREE_CHILDREN);
  mr_flat names = mr_flat_field(tree, TREE_NAMES);
  int64_t cost = path ? (int64_t)strlen(path) + 1 : 1;
  for (int i = 0; depth < MR_MAX_NESTING && i < mr_flat_count(children) && spend(reader, cost);
       i++) {
    bool has_name = kind == DICTIONARY && i < mr_flat_count(names);
    const char *name = has_name ? text_of(reader, mr_flat_at(names, i)) : NULL;
    const char *inner = NULL;
    if (depth == 1) {  // The tree is a pair, of the positional arguments and the named ones.
      walk->group++;
      walk->keyword = name;
      inner = "";
    } else if (path && name) {
      inner = mr_arena_format(reader->arena, "%s['%s']", path, name);
    } else if (path && (kind == TUPLE || kind == LIST)) {
      inner = mr_arena_format(reader->arena, "%s[%d]", path, i);
    }
    walk_tree(reader, walk, mr_flat_at(children, i), inner, depth + 1);
  }
}

static void read_platforms(record_reader *reader, mr_export_record *record) {
  enum { PLATFORM_CHECK = 0 };
  mr_flat platforms = mr_flat_field(reader->root, EXPORT_PLATFORMS);
  for (int i = 0; i < mr_flat_count(platforms) && spend(reader, 1); i++) {
    MR_PUSH(reader->arena, &record->platforms, text_of(reader, mr_flat_at(platforms, i)));
  }
  mr_flat checks = mr_flat_field(reader->root, EXPORT_DISABLED_CHECKS);
  for (int i = 0; i < mr_flat_count(checks); i++) {
    record->runs_on_any_platform |= mr_flat_number(mr_flat_at(checks, i), 0, 1) == PLATFORM_CHECK;
  }
}

static void read_kept_arguments(record_reader *reader, mr_export_record *record) {
  mr_flat kept = mr_flat_field(reader->root, EXPORT_KEPT_ARGUMENTS);
  int previous = -1;
  for (int i = 0; i < mr_flat_count(kept); i++) {
    int index = (int)mr_flat_number_at(kept, i, 2);
    reader->buffer.is_damaged |= index <= previous || index >= record->arguments.count;
    MR_PUSH(reader->arena, &record->kept_arguments, index);
    previous = index;
  }
}

bool mr_is_export_record(mr_bytes contents) {
  enum { MOST_PLAUSIBLE_VERSION = 255 };
  mr_flatbuffer buffer = {contents};
  uint32_t version = mr_flat_number(mr_flat_root(&buffer), EXPORT_VERSION, 2);
  bool has_module = mr_flat_field(mr_flat_root(&buffer), EXPORT_MODULE).position != 0;
  return !buffer.is_damaged && has_module && version <= MOST_PLAUSIBLE_VERSION;
}

mr_status mr_read_export_record(mr_arena *arena, mr_bytes contents, mr_export_record *out_record) {
  enum { GROWTH = 64, ALLOWANCE = 1 << 20 };
  record_reader reader = {arena, {contents}, .budget = ALLOWANCE + GROWTH * (int64_t)contents.size};
  mr_flat root = reader.root = mr_flat_root(&reader.buffer);
  mr_export_record record = {.function_name = text_of(&reader, mr_flat_field(root, EXPORT_NAME))};
  record.device_count = mr_flat_number(root, EXPORT_DEVICE_COUNT, 4);
  if (!record.device_count) {
    record.device_count = mr_max(mr_flat_number(root, EXPORT_SHORT_DEVICE_COUNT, 2), 1);
  }
  read_platforms(&reader, &record);
  record.arguments = read_values(&reader, false);
  record.results = read_values(&reader, true);
  walk_tree(&reader, &(tree_walk){&record.arguments}, mr_flat_field(root, EXPORT_IN_TREE), NULL, 0);
  read_kept_arguments(&reader, &record);
  record.bytecode = mr_flat_bytes(mr_flat_field(root, EXPORT_MODULE));
  if (reader.buffer.is_damaged || !record.platforms.count) {
    return mr_status_create(MR_INVALID_ARGUMENT, "this JAX export is cut short or damaged");
  }
  *out_record = record;
  return MR_OK;
}
