// The ops of a bytecode file, upgraded from VHLO as they are read.
#include <string.h>

#include "formats/bytecode.h"
#include "formats/bytecode/container.h"
#include "formats/bytecode/encoding.h"
#include "formats/bytecode/op_versions.h"
#include "formats/bytecode/vhlo_attributes.h"
#include "formats/common/assemble.h"
#include "formats/common/limits.h"

typedef struct op_kind {
  const char *name;
  mr_opcode opcode;
  bool is_vhlo;
  bool is_registered;
  bool has_known_properties;
  mr_name_list properties;
} op_kind;

// Values are numbered from the nearest isolated region. Each region on the way sets aside numbers
// for all its values when it starts.
typedef struct value_range {
  uint64_t first;
  uint64_t size;
  MR_LIST(mr_value *) values;
  const struct value_range *outer;
} value_range;

typedef struct reader {
  mr_bytecode file;
  mr_container container;
  mr_module *module;
  op_kind *kinds;
  int depth;
  int64_t field_budget;  // Many ops may share one large dictionary, which each would copy.
} reader;

static void read_block(reader *r, mr_stream *stream, value_range *range, mr_block *block);

bool mr_is_bytecode(mr_bytes contents) {
  size_t size = strlen(MR_BYTECODE_MAGIC);
  return contents.size >= size && memcmp(contents.data, MR_BYTECODE_MAGIC, size) == 0;
}

// Leaves `kind` as it is if the op, or this version of it, is newer than we know.
static void identify_vhlo_op(mr_arena *arena, const char *stored, op_kind *kind) {
  size_t length = strlen(stored);
  if (length < 4 || memcmp(stored + length - 3, "_v", 2) != 0) return;
  const char *base = mr_arena_copy_text(arena, stored, length - 3);
  bool is_function = strcmp(base, "func") == 0;
  const char *dialect = is_function || strcmp(base, "call") == 0 ? "func" : "stablehlo";
  const char *name = mr_arena_format(arena, "%s.%s", dialect, base);
  mr_opcode opcode = mr_opcode_find(name, strlen(name));
  mr_op_version version;
  if (opcode == MR_OP_UNKNOWN && !is_function) return;
  if (!mr_op_version_find(arena, base, stored[length - 1] - '0', &version)) return;
  *kind = (op_kind){name, opcode, true, kind->is_registered, true, version.attributes};
}

static const op_kind *take_kind(reader *r, mr_stream *stream) {
  uint64_t number = mr_take_unsigned(stream);
  int index = mr_checked_index(stream, number, r->container.op_names.count, "op name");
  op_kind *kind = &r->kinds[index];
  if (kind->name) return kind;
  mr_stored_op_name stored = r->container.op_names.items[index];
  kind->name = mr_arena_format(r->file.arena, "%s.%s", stored.dialect, stored.name);
  kind->is_registered = stored.is_registered;
  kind->is_vhlo = strcmp(stored.dialect, "vhlo") == 0;
  if (kind->is_vhlo) {
    identify_vhlo_op(r->file.arena, stored.name, kind);
    return kind;
  }
  kind->has_known_properties =
      mr_foreign_op_attributes(r->file.arena, kind->name, &kind->properties);
  if (strcmp(kind->name, "sdy.constant") == 0) kind->name = mr_opcode_name(MR_OP_CONSTANT);
  kind->opcode = mr_opcode_find(kind->name, strlen(kind->name));
  return kind;
}

static void add_dictionary(reader *r, mr_stream *stream, mr_field_list *fields) {
  const mr_attribute *dictionary = mr_take_attribute(stream);
  if (dictionary->kind != MR_ATTRIBUTE_DICTIONARY) mr_stream_fail(stream, "expected a dictionary");
  r->field_budget -= dictionary->count;
  if (r->field_budget < 0) mr_stream_fail(stream, "the ops have far too many attributes");
  for (int i = 0; i < dictionary->count; i++)
    MR_PUSH(r->file.scratch, fields, dictionary->fields[i]);
}

static void add_properties(reader *r, mr_stream *stream, const op_kind *kind,
                           mr_field_list *fields) {
  uint64_t number = mr_take_unsigned(stream);
  int index = mr_checked_index(stream, number, r->container.properties.count, "property list");
  mr_stream stored = r->container.properties.items[index];
  if (!kind->is_registered) {
    add_dictionary(r, &stored, fields);
    return;
  }
  if (!kind->has_known_properties && !kind->is_vhlo) {
    mr_stream_fail(stream,
                   "%s has no stable encoding; save the program as text, or with "
                   "stablehlo.serialize_portable_artifact",
                   kind->name);
  }
  for (int i = 0; i < kind->properties.count; i++) {
    const char *name = kind->properties.items[i];
    bool is_optional = *name == '?';
    if (is_optional && !mr_stream_has_more(&stored)) break;  // Older writers lacked it.
    const mr_attribute *value =
        is_optional ? mr_take_optional_attribute(&stored) : mr_take_attribute(&stored);
    if (value) MR_PUSH(r->file.scratch, fields, (mr_field){name + is_optional, value});
  }
}

static mr_value *take_value(mr_stream *stream, const value_range *range) {
  uint64_t number = mr_take_unsigned(stream);
  while (number < range->first) range = range->outer;
  if (number - range->first >= (uint64_t)range->values.count) {
    mr_stream_fail(stream, "a value is used before it is defined");
  }
  return range->values.items[number - range->first];
}

static void define_value(reader *r, const mr_stream *stream, value_range *range, mr_value *value) {
  if ((uint64_t)range->values.count == range->size) {
    mr_stream_fail(stream, "a region has more values than it declares");
  }
  MR_PUSH(r->file.scratch, &range->values, value);
}

// The order of each value's uses, which means nothing here.
static void skip_use_orders(mr_stream *stream, int value_count) {
  for (int count = value_count > 1 ? mr_take_count(stream) : 1; count > 0; count--) {
    if (value_count > 1) mr_take_unsigned(stream);
    for (uint64_t left = mr_take_flagged(stream, &(bool){false}); left > 0; left--) {
      mr_take_unsigned(stream);
    }
  }
}

static void read_regions(reader *r, mr_stream *stream, const value_range *outer, mr_op *op) {
  if (++r->depth > MR_MAX_NESTING) {
    mr_stream_fail(stream, "the program nests more than %d levels deep", MR_MAX_NESTING);
  }
  bool is_isolated = false;
  uint64_t count = mr_take_flagged(stream, &is_isolated);
  mr_stream section;
  if (is_isolated && r->file.version >= MR_BYTECODE_REGION_SECTIONS) {
    section = mr_take_section(stream, &(int){0});
    stream = &section;
  }
  for (; count > 0; count--) {
    mr_block *block = mr_block_create(r->module);
    mr_op_add_region(r->module, op, block);
    uint64_t block_count = mr_take_unsigned(stream);
    if (block_count > 1) mr_stream_fail(stream, "a StableHLO region has only one block");
    if (!block_count) continue;
    value_range range = {is_isolated ? 0 : outer->first + outer->size, .outer = outer};
    range.size = (uint64_t)mr_take_count(stream);
    read_block(r, stream, &range, block);
  }
  r->depth--;
}

static mr_op *read_signature(reader *r, mr_stream *stream, const value_range *range,
                             const op_kind *kind, unsigned parts) {
  int result_count = parts & MR_HAS_RESULTS ? mr_take_count(stream) : 0;
  const mr_type **types = MR_NEW_ARRAY(r->file.scratch, const mr_type *, result_count);
  for (int i = 0; i < result_count; i++) types[i] = mr_take_type(stream);
  int operand_count = parts & MR_HAS_OPERANDS ? mr_take_count(stream) : 0;
  mr_value **operands = MR_NEW_ARRAY(r->file.scratch, mr_value *, operand_count);
  for (int i = 0; i < operand_count; i++) operands[i] = take_value(stream, range);
  if (parts & MR_HAS_SUCCESSORS) mr_stream_fail(stream, "a StableHLO region has only one block");
  if (parts & MR_HAS_USE_ORDERS) skip_use_orders(stream, result_count);
  if (r->module->op_count >= MR_MAX_OPS) mr_stream_fail(stream, MR_TOO_MANY_OPS);
  mr_op *op = mr_op_create(r->module, kind->opcode, operand_count, operands, result_count, types);
  op->name = kind->name;
  return op;
}

// Where dialects mix, casts join VHLO's types to the builtin ones. Here both are the same.
static bool is_needless_cast(const mr_op *op) {
  return op->opcode == MR_OP_UNKNOWN && op->operand_count == 1 && op->result_count == 1 &&
         strcmp(op->name, "builtin.unrealized_conversion_cast") == 0 &&
         mr_type_equal(op->operands[0]->type, op->results[0]->type);
}

static void read_op(reader *r, mr_stream *stream, value_range *range, mr_block *block) {
  const op_kind *kind = take_kind(r, stream);
  unsigned parts = mr_take_byte(stream);
  const mr_location *location = mr_take_location(stream);
  mr_field_list fields = {0};
  if (parts & MR_HAS_ATTRIBUTES) add_dictionary(r, stream, &fields);
  if (parts & MR_HAS_PROPERTIES) add_properties(r, stream, kind, &fields);
  mr_op *op = read_signature(r, stream, range, kind, parts);
  op->location = location;
  if (kind->is_vhlo) {
    mr_stream_check(stream, mr_attributes_from_vhlo(r->module, op, &fields));
  } else {
    op->attributes = mr_canonical_attributes(r->file.arena, op->opcode, fields.count, fields.items);
  }
  const char *repeated = mr_repeated_field(op->attributes);
  if (repeated) mr_stream_fail(stream, "the attribute '%s' is given twice", repeated);
  if (parts & MR_HAS_REGIONS) read_regions(r, stream, range, op);
  if (is_needless_cast(op)) {
    define_value(r, stream, range, op->operands[0]);
    mr_op_erase(op);
    return;
  }
  for (int i = 0; i < op->result_count; i++) define_value(r, stream, range, op->results[i]);
  mr_block_insert(block, NULL, op);
}

static void read_arguments(reader *r, mr_stream *stream, value_range *range, mr_block *block) {
  int count = mr_take_count(stream);
  for (int i = 0; i < count; i++) {
    bool has_location = true;
    uint64_t type = r->file.version >= MR_BYTECODE_OPTIONAL_LOCATIONS
                        ? mr_take_flagged(stream, &has_location)
                        : mr_take_unsigned(stream);
    mr_value *argument = mr_block_add_argument(r->module, block, mr_type_at(stream, type));
    if (has_location) argument->location = mr_take_location(stream);
    define_value(r, stream, range, argument);
  }
  if (r->file.version >= MR_BYTECODE_USE_ORDERS && mr_take_byte(stream)) {
    skip_use_orders(stream, count);
  }
}

static void read_block(reader *r, mr_stream *stream, value_range *range, mr_block *block) {
  bool has_arguments = false;
  uint64_t count = mr_take_flagged(stream, &has_arguments);
  if (has_arguments) read_arguments(r, stream, range, block);
  for (; count > 0; count--) read_op(r, stream, range, block);
}

static mr_status read_module(reader *r) {
  if (setjmp(r->file.escape)) return r->file.failure;
  r->container = mr_read_container(&r->file);
  r->kinds = MR_NEW_ARRAY(r->file.scratch, op_kind, r->container.op_names.count);
  mr_block *top = mr_block_create(r->module);
  read_block(r, &r->container.ops, &(value_range){0}, top);
  return mr_assemble_module(r->module, top);
}

mr_status mr_read_bytecode(mr_arena *arena, mr_bytes contents, mr_module **out_module) {
  enum { FIELDS_PER_BYTE = 8 };
  *out_module = NULL;
  if (!mr_is_bytecode(contents))
    return mr_status_create(MR_INVALID_ARGUMENT, "expected MLIR bytecode");
  reader r = {{arena, mr_arena_create_child(arena), contents.data, contents.size}};
  r.module = mr_module_create_in(arena);
  r.field_budget = FIELDS_PER_BYTE * (int64_t)contents.size;
  mr_status status = read_module(&r);
  mr_arena_destroy(r.file.scratch);
  if (!status) *out_module = r.module;
  return status;
}
