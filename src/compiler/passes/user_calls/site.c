#include "compiler/passes/user_calls/site.h"

#include <string.h>

#include "compiler/passes/match.h"

#define CALLBACK_NAME "callback"

bool mr_op_talks_to_host(const mr_op *op) {
  if (op->opcode == MR_OP_SEND || op->opcode == MR_OP_RECV) {
    return mr_get_integer(op->attributes, "is_host_transfer", false);
  }
  return op->opcode == MR_OP_INFEED || op->opcode == MR_OP_OUTFEED ||
         mr_op_is_custom_call(op, MR_CALLBACK_TARGET);
}

static void *room_for(mr_arena *arena, mr_call_attribute *attribute, mr_element_type element,
                      int64_t count) {
  void *data = mr_arena_allocate(arena, (size_t)count, (size_t)mr_traits(element)->size);
  attribute->element = element;
  attribute->count = (size_t)count;
  attribute->data = data;
  return data;
}

static void read_numbers(mr_arena *arena, const mr_attribute *value, mr_call_attribute *out) {
  mr_element_type element = value->type->element;
  if (value->kind == MR_ATTRIBUTE_DENSE) {
    out->kind = MR_CALL_ARRAY;
    mr_dense_expand(value, room_for(arena, out, element, mr_type_element_count(value->type)));
    return;
  }
  bool is_list = value->kind == MR_ATTRIBUTE_INTEGERS;
  int64_t scalar = value->kind == MR_ATTRIBUTE_FLOAT
                       ? (int64_t)mr_float_encode(element, value->real)
                       : value->integer;
  mr_integers bits = is_list ? value->integers : (mr_integers){&scalar, 1};
  out->kind = is_list ? MR_CALL_ARRAY : MR_CALL_SCALAR;
  void *data = room_for(arena, out, element, bits.count);
  for (int i = 0; i < bits.count; i++) mr_store_bits(element, data, i, (uint64_t)bits.items[i]);
}

static mr_status read_attribute(mr_arena *arena, const mr_op *op, mr_field field, int depth,
                                mr_call_attribute *out) {
  const mr_attribute *value = field.value;
  *out = (mr_call_attribute){field.name, MR_CALL_DICTIONARY};
  switch (value ? value->kind : MR_ATTRIBUTE_DICTIONARY) {
    case MR_ATTRIBUTE_INTEGER:
    case MR_ATTRIBUTE_FLOAT:
    case MR_ATTRIBUTE_INTEGERS:
    case MR_ATTRIBUTE_DENSE:
      read_numbers(arena, value, out);
      return MR_OK;
    case MR_ATTRIBUTE_STRING:
      *out = (mr_call_attribute){field.name, MR_CALL_STRING, .count = value->size, value->text};
      return MR_OK;
    case MR_ATTRIBUTE_DICTIONARY:
      if (depth < MR_MOST_ATTRIBUTE_DEPTH) break;
      return mr_op_error(op, MR_INVALID_ARGUMENT, "its attributes nest too deeply");
    default:
      return mr_op_error(op, MR_UNIMPLEMENTED,
                         "the attribute '%s' is not a number, a string, a dense array or a "
                         "dictionary of those",
                         field.name);
  }
  out->count = value ? (size_t)value->count : 0;
  mr_call_attribute *entries = MR_NEW_ARRAY(arena, mr_call_attribute, out->count);
  out->data = entries;
  for (size_t i = 0; i < out->count; i++) {
    MR_TRY(read_attribute(arena, op, value->fields[i], depth + 1, &entries[i]));
  }
  return MR_OK;
}

// JAX writes a typed call as one of version 1, with the dictionary under another name.
static const mr_attribute *find_config(const mr_op *op) {
  const mr_attribute *config = mr_get(op->attributes, "mhlo.backend_config");
  return config ? config : mr_get(op->attributes, "backend_config");
}

const char *mr_called_name(const mr_op *op) {
  const char *target = mr_get_text(op->attributes, "call_target_name", "");
  const mr_attribute *config = find_config(op);
  bool is_callback =
      config && config->kind == MR_ATTRIBUTE_DICTIONARY && strcmp(target, MR_CALLBACK_TARGET) == 0;
  return is_callback ? mr_get_text(config, CALLBACK_NAME, "") : target;
}

static const mr_attribute *read_custom_call(mr_arena *arena, const mr_op *op, mr_call_site *site) {
  site->name = mr_get_text(op->attributes, "call_target_name", "");
  site->api_version = (int)mr_get_integer(op->attributes, "api_version", MR_API_ORIGINAL);
  site->returns_tuple = mr_get(op->attributes, "meshrun.returns_tuple") != NULL;
  const mr_attribute *config = find_config(op);
  if (!config || config->kind != MR_ATTRIBUTE_DICTIONARY) {
    return config ? mr_attribute_with(arena, NULL, "backend_config", config) : NULL;
  }
  site->api_version = MR_API_TYPED;
  if (strcmp(site->name, MR_CALLBACK_TARGET) != 0) return config;
  site->kind = MR_SITE_CALLBACK;
  site->name = mr_called_name(op);
  return mr_attribute_with(arena, config, CALLBACK_NAME, NULL);
}

static const mr_attribute *read_transfer(mr_arena *arena, const mr_op *op, mr_call_site *site) {
  static const mr_site_kind kinds[MR_OP_COUNT] = {[MR_OP_INFEED] = MR_SITE_INFEED,
                                                  [MR_OP_OUTFEED] = MR_SITE_OUTFEED,
                                                  [MR_OP_RECV] = MR_SITE_RECEIVE,
                                                  [MR_OP_SEND] = MR_SITE_SEND};
  site->kind = kinds[op->opcode];
  site->name = op->name;
  int64_t channel = mr_get_integer(mr_get(op->attributes, "channel_handle"), "handle", 0);
  return mr_attribute_with(arena, NULL, "channel", mr_integer_attribute(arena, MR_I64, channel));
}

// Tuples have been flattened, and the aliases with them.
static mr_status read_aliases(const mr_op *op, mr_site_value *values) {
  const mr_attribute *aliases = mr_get(op->attributes, "output_operand_aliases");
  for (int i = 0; aliases && i < aliases->count; i++) {
    const mr_attribute *alias = aliases->fields[i].value;
    mr_integers path = mr_get_integers(alias, "output_tuple_indices");
    mr_site_value *operand = &values[mr_get_integer(alias, "operand_index", 0)];
    int result = op->operand_count + (path.count ? (int)path.items[0] : 0);
    bool is_taken = operand->alias >= 0;
    for (int other = 0; other < op->operand_count; other++)
      is_taken |= values[other].alias == result;
    if (is_taken) return mr_op_error(op, MR_INVALID_ARGUMENT, "a value is in two aliases");
    if (operand->type.element != MR_TOKEN) operand->alias = result;
  }
  return MR_OK;
}

mr_status mr_read_call_site(mr_arena *arena, const mr_op *op, mr_call_site *out_site) {
  int count = op->operand_count + op->result_count;
  *out_site = (mr_call_site){.source = mr_location_text(arena, op->location),
                             .api_version = MR_API_TYPED,
                             .values = MR_NEW_ARRAY(arena, mr_site_value, count),
                             .value_count = count,
                             .argument_count = op->operand_count};
  for (int i = 0; i < count; i++) {
    int result = i - op->operand_count;
    const mr_type *type = (result < 0 ? op->operands[i] : op->results[result])->type;
    out_site->values[i] =
        (mr_site_value){{type->element, type->shape.count, type->shape.items}, -1};
  }
  MR_TRY(read_aliases(op, out_site->values));
  const mr_attribute *attributes = op->opcode == MR_OP_CUSTOM_CALL
                                       ? read_custom_call(arena, op, out_site)
                                       : read_transfer(arena, op, out_site);
  if (out_site->api_version < MR_API_ORIGINAL || out_site->api_version > MR_API_TYPED) {
    return mr_op_error(op, MR_UNIMPLEMENTED, "api_version %d is unknown", out_site->api_version);
  }
  return read_attribute(arena, op, (mr_field){"", attributes}, 0, &out_site->attributes);
}
