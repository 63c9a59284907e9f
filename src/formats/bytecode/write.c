// A module's ops as bytecode, each in the newest version of VHLO that the target has.
#include <string.h>

#include "formats/bytecode.h"
#include "formats/bytecode/encode.h"
#include "formats/bytecode/encoding.h"
#include "formats/bytecode/op_versions.h"
#include "formats/bytecode/vhlo_attributes.h"
#include "formats/common/assemble.h"

typedef struct op_choice {
  const char *name;  // NULL until the opcode is first met.
  mr_op_version version;
  mr_op_version newest;
} op_choice;

typedef struct emitter {
  mr_encoder encoder;
  mr_arena *arena;
  mr_writer out;
  uint64_t *numbers;  // By value id.
  op_choice choices[MR_OP_COUNT];
  mr_stablehlo_version target;
} emitter;

// A region sets aside numbers for all its values, and those inside it number theirs from `end`.
typedef struct numbering {
  uint64_t next;
  uint64_t end;
} numbering;

static mr_status write_region(emitter *e, const mr_block *block, uint64_t first);

// The ops of other dialects keep builtin types, and casts join the two kinds.
static bool is_foreign(const mr_op *op) {
  return op && op->opcode == MR_OP_UNKNOWN;
}

static bool needs_cast(const mr_op *user, const mr_value *value) {
  return is_foreign(user) != is_foreign(value->producer ? value->producer : value->block->parent);
}

static void put_type(emitter *e, const mr_op *owner, const mr_type *type) {
  mr_put_unsigned(&e->out, is_foreign(owner) ? mr_encode_plain_type(&e->encoder, type)
                                             : mr_encode_vhlo_type(&e->encoder, type));
}

static void put_header(emitter *e, const char *name, unsigned parts, const mr_location *location) {
  mr_put_unsigned(&e->out, mr_add_op_name(&e->encoder.tables, name));
  mr_put_byte(&e->out, parts);
  mr_put_unsigned(&e->out, mr_encode_location(&e->encoder, location));
}

static const op_choice *choose_version(emitter *e, const mr_op *op) {
  op_choice *choice = &e->choices[op->opcode];
  if (choice->name) return choice;
  const char *base = strchr(op->name, '.') + 1;
  mr_op_version_find(e->arena, base, 1, &choice->version);
  choice->newest = choice->version;
  mr_op_version_find(e->arena, base, 2, &choice->newest);
  if (choice->newest.since <= e->encoder.target) choice->version = choice->newest;
  choice->name = mr_arena_format(e->arena, "vhlo.%s_v%d", base, choice->version.number);
  return choice;
}

static bool contains(const mr_name_list *names, const char *name) {
  for (int i = 0; i < names->count; i++) {
    if (strcmp(names->items[i], name) == 0) return true;
  }
  return false;
}

// What later versions allowed without a new attribute.
static void require_features(mr_encoder *encoder, const mr_op *op) {
  const mr_attribute *config = mr_get(op->attributes, "backend_config");
  if (config && config->kind == MR_ATTRIBUTE_DICTIONARY) {
    mr_encoder_require(encoder, MR_VHLO(1, 3), "a dictionary as its backend_config");
  }
  bool was_unary = op->opcode == MR_OP_ALL_GATHER || op->opcode == MR_OP_ALL_REDUCE ||
                   op->opcode == MR_OP_ALL_TO_ALL;
  if (was_unary && op->operand_count != 1) {
    mr_encoder_require(encoder, MR_VHLO(1, 5), "several operands for it");
  }
  if (op->opcode == MR_OP_COMPOSITE && op->region_count) {
    mr_encoder_require(encoder, MR_VHLO(1, 14), "regions in it");
  }
}

static const mr_attribute *complete_attributes(emitter *e, const mr_op *op,
                                               const op_choice *choice) {
  const mr_attribute *attributes = mr_attributes_for_vhlo(e->arena, op);
  for (int i = 0; i < choice->newest.attributes.count; i++) {
    const char *name = choice->newest.attributes.items[i];
    if (mr_get(attributes, name) && !contains(&choice->version.attributes, name)) {
      mr_encoder_require(&e->encoder, choice->newest.since, name);
    }
  }
  for (int i = 0; i < choice->version.attributes.count; i++) {
    const char *name = choice->version.attributes.items[i];
    const mr_attribute *value = mr_get(attributes, name);
    if (value && value->kind != MR_ATTRIBUTE_UNIT) continue;
    value = value ? mr_bool_attribute(true) : mr_vhlo_default(e->arena, op, name);
    if (!value)
      mr_encoder_require(&e->encoder, MR_VHLO_NEVER,
                         mr_arena_format(e->arena, "a default for %s", name));
    attributes = mr_attribute_with(e->arena, attributes, name, value);
  }
  return attributes;
}

static mr_status lacking_status(const emitter *e) {
  if (!e->encoder.lacking) return MR_OK;
  return mr_status_create(MR_UNIMPLEMENTED, "StableHLO %d.%d.%d lacks %.200s", e->target.major,
                          e->target.minor, e->target.patch, e->encoder.lacking);
}

static mr_status check_op(const emitter *e, const mr_op *op) {
  mr_status status = lacking_status(e);
  if (!status) return MR_OK;
  mr_status placed = mr_op_error(op, MR_UNIMPLEMENTED, "%s", mr_status_message(status));
  mr_status_destroy(status);
  return placed;
}

static uint64_t *write_casts(emitter *e, const mr_op *op, numbering *values) {
  uint64_t *operands = MR_NEW_ARRAY(e->arena, uint64_t, op->operand_count);
  for (int i = 0; i < op->operand_count; i++) {
    operands[i] = e->numbers[op->operands[i]->id];
    if (!needs_cast(op, op->operands[i])) continue;
    put_header(e, "builtin.unrealized_conversion_cast", MR_HAS_RESULTS | MR_HAS_OPERANDS,
               op->location);
    mr_put_unsigned(&e->out, 1);
    put_type(e, op, op->operands[i]->type);
    mr_put_unsigned(&e->out, 1);
    mr_put_unsigned(&e->out, operands[i]);
    operands[i] = values->next++;
  }
  return operands;
}

static int first_version_with(emitter *e, const mr_op *op) {
  if (is_foreign(op)) {
    bool is_shardy = strncmp(op->name, "sdy.", 4) == 0 || strncmp(op->name, "mpmd.", 5) == 0;
    return is_shardy ? MR_VHLO_MIXED : MR_VHLO_NEVER;
  }
  bool has_twin = strncmp(op->name, "stablehlo.", 10) == 0 || strncmp(op->name, "func.", 5) == 0;
  return has_twin ? choose_version(e, op)->version.since : MR_VHLO_NEVER;
}

static mr_status write_op(emitter *e, const mr_op *op, numbering *values) {
  mr_encoder_require(&e->encoder, first_version_with(e, op), "this op");
  require_features(&e->encoder, op);
  MR_TRY(check_op(e, op));
  const op_choice *choice = is_foreign(op) ? NULL : choose_version(e, op);
  const mr_attribute *attributes = choice ? complete_attributes(e, op, choice) : op->attributes;
  const uint64_t *operands = write_casts(e, op, values);
  unsigned parts = MR_HAS_RESULTS | MR_HAS_OPERANDS;
  parts |= (attributes ? MR_HAS_ATTRIBUTES : 0) | (op->region_count ? MR_HAS_REGIONS : 0);
  put_header(e, choice ? choice->name : op->name, parts, op->location);
  if (attributes) {
    mr_put_unsigned(&e->out, choice ? mr_encode_vhlo_fields(&e->encoder, attributes)
                                    : mr_encode_plain_attribute(&e->encoder, attributes));
  }
  mr_put_unsigned(&e->out, (uint64_t)op->result_count);
  for (int i = 0; i < op->result_count; i++) {
    put_type(e, op, op->results[i]->type);
    e->numbers[op->results[i]->id] = values->next++;
  }
  mr_put_unsigned(&e->out, (uint64_t)op->operand_count);
  for (int i = 0; i < op->operand_count; i++) mr_put_unsigned(&e->out, operands[i]);
  MR_TRY(check_op(e, op));
  if (op->region_count) mr_put_unsigned(&e->out, (uint64_t)op->region_count << 1);
  for (int i = 0; i < op->region_count; i++) MR_TRY(write_region(e, op->regions[i], values->end));
  return MR_OK;
}

static mr_status write_region(emitter *e, const mr_block *block, uint64_t first) {
  mr_put_unsigned(&e->out, block->first != NULL);
  if (!block->first) return MR_OK;
  uint64_t op_count = 0;
  uint64_t value_count = (uint64_t)block->arguments.count;
  for (const mr_op *op = block->first; op; op = op->next) {
    uint64_t cast_count = 0;
    for (int i = 0; i < op->operand_count; i++) cast_count += needs_cast(op, op->operands[i]);
    op_count += 1 + cast_count;
    value_count += (uint64_t)op->result_count + cast_count;
  }
  numbering values = {first, first + value_count};
  mr_put_unsigned(&e->out, value_count);
  mr_put_unsigned(&e->out, op_count << 1 | 1);
  mr_put_unsigned(&e->out, (uint64_t)block->arguments.count);
  for (int i = 0; i < block->arguments.count; i++) {
    const mr_value *argument = block->arguments.items[i];
    put_type(e, block->parent, argument->type);
    mr_put_unsigned(&e->out, mr_encode_location(&e->encoder, argument->location));
    e->numbers[argument->id] = values.next++;
  }
  for (const mr_op *op = block->first; op; op = op->next) MR_TRY(write_op(e, op, &values));
  return MR_OK;
}

static const mr_attribute *function_attributes(mr_arena *arena, const mr_function *function) {
  int argument_count = function->body->arguments.count;
  int count = argument_count + function->results.count;
  const mr_type **types = MR_NEW_ARRAY(arena, const mr_type *, count);
  const mr_attribute **dictionaries = MR_NEW_ARRAY(arena, const mr_attribute *, count);
  for (int i = 0; i < count; i++) {
    bool is_argument = i < argument_count;
    const mr_function_result *result =
        is_argument ? NULL : &function->results.items[i - argument_count];
    types[i] = result ? result->type : function->body->arguments.items[i]->type;
    dictionaries[i] = result ? result->attributes : function->argument_attributes.items[i];
    if (!dictionaries[i]) dictionaries[i] = mr_dictionary_attribute(arena, 0, NULL);
  }
  const mr_field fields[] = {
      {"arg_attrs", mr_array_attribute(arena, argument_count, dictionaries)},
      {"res_attrs",
       mr_array_attribute(arena, count - argument_count, dictionaries + argument_count)},
      {"function_type",
       mr_type_attribute(arena, mr_function_type(arena, argument_count, count, types))},
      {"sym_name", mr_string_attribute(arena, function->name)},
      {"sym_visibility", mr_string_attribute(arena, function->is_public ? "public" : "private")},
  };
  const mr_attribute *attributes = function->attributes;
  for (size_t i = 0; i < MR_COUNT_OF(fields); i++) {
    attributes = mr_attribute_with(arena, attributes, fields[i].name, fields[i].value);
  }
  return attributes;
}

enum { ONE_ISOLATED_REGION = 1 << 1 | 1 };

static mr_status write_function(emitter *e, const mr_function *function) {
  put_header(e, "vhlo.func_v1", MR_HAS_ATTRIBUTES | MR_HAS_REGIONS, function->location);
  mr_put_unsigned(&e->out,
                  mr_encode_vhlo_fields(&e->encoder, function_attributes(e->arena, function)));
  MR_TRY_IN(lacking_status(e), "@%s", function->name);
  mr_put_unsigned(&e->out, ONE_ISOLATED_REGION);
  return write_region(e, function->body, 0);
}

static mr_status write_module(emitter *e, const mr_module *module) {
  const mr_attribute *name = module->name ? mr_string_attribute(e->arena, module->name) : NULL;
  const mr_attribute *attributes =
      mr_attribute_with(e->arena, module->attributes, "sym_name", name);
  uint64_t op_count = (uint64_t)module->functions.count;
  for (const mr_op *op = module->globals->first; op; op = op->next) op_count++;
  mr_put_unsigned(&e->out, 1 << 1);  // The file is a block of one op, without arguments.
  put_header(e, "builtin.module", MR_HAS_ATTRIBUTES | MR_HAS_REGIONS, module->location);
  mr_put_unsigned(&e->out, mr_encode_plain_attribute(&e->encoder, attributes));
  mr_put_unsigned(&e->out, ONE_ISOLATED_REGION);
  mr_put_unsigned(&e->out, 1);  // Blocks.
  mr_put_unsigned(&e->out, 0);  // Values.
  mr_put_unsigned(&e->out, op_count << 1);
  for (const mr_op *op = module->globals->first; op; op = op->next) {
    MR_TRY(write_op(e, op, &(numbering){0}));
  }
  for (int i = 0; i < module->functions.count; i++)
    MR_TRY(write_function(e, module->functions.items[i]));
  return MR_OK;
}

static bool is_older(mr_stablehlo_version a, mr_stablehlo_version b) {
  return a.major != b.major ? a.major < b.major : a.minor < b.minor;
}

mr_status mr_write_bytecode(mr_writer *writer, const mr_module *module,
                            mr_stablehlo_version target) {
  if (is_older(target, MR_OLDEST_STABLEHLO) || target.minor < 0) {
    return mr_status_create(MR_INVALID_ARGUMENT,
                            "StableHLO %d.%d.%d is older than the first, 0.9.0", target.major,
                            target.minor, target.patch);
  }
  if (is_older(MR_NEWEST_STABLEHLO, target)) target = MR_NEWEST_STABLEHLO;
  mr_arena *arena = mr_arena_create_child(writer->arena);
  emitter *e = MR_NEW(arena, emitter);
  e->encoder = (mr_encoder){{arena}, MR_VHLO(target.major, (int)mr_min(target.minor, 999))};
  e->arena = arena;
  e->out.arena = arena;
  e->numbers = MR_NEW_ARRAY(arena, uint64_t, module->value_count);
  e->target = target;
  mr_status status = write_module(e, module);
  if (!status) {
    const char *producer =
        mr_arena_format(arena, "StableHLO_v%d.%d.%d", target.major, target.minor, target.patch);
    mr_write_container(writer, &e->encoder.tables, producer, &e->out);
  }
  mr_arena_destroy(arena);
  return status;
}
