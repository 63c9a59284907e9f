// The attributes that modules, functions, arguments, results and ops carry.
#include <string.h>

#include "api/ir/handles.h"
#include "formats/common/canonical.h"
#include "runtime/types.h"

// Each gives where a dictionary is kept, or NULL after an error.

static const mr_attribute **module_slot(mr_ir_module *module) {
  return module ? &module->inner->attributes : NULL;
}

static const mr_attribute **function_slot(mr_ir_function function) {
  mr_function *found = mr_ir_get_function(function.module, function);
  return found ? &found->attributes : NULL;
}

static const mr_attribute **argument_slot(mr_ir_function function, int index) {
  mr_function *found = mr_ir_get_function(function.module, function);
  if (!found ||
      !mr_ir_check_index(function.module, "argument", index, found->argument_attributes.count))
    return NULL;
  return &found->argument_attributes.items[index];
}

static const mr_attribute **result_slot(mr_ir_function function, int index) {
  mr_function *found = mr_ir_get_function(function.module, function);
  if (!found || !mr_ir_check_index(function.module, "result", index, found->results.count))
    return NULL;
  return &found->results.items[index].attributes;
}

static mr_ir_attribute read_slot(mr_ir_module *module, const mr_attribute *const *slot) {
  static const mr_attribute empty = {.kind = MR_ATTRIBUTE_DICTIONARY};
  if (!slot) return MR_IR_NULL(attribute, module);
  return (mr_ir_attribute){module, *slot ? *slot : &empty};
}

// An op's attributes are given the one spelling that the readers give them.
static void write_slot(mr_ir_module *module, const mr_attribute **slot, mr_opcode opcode,
                       const char *name, mr_ir_attribute value) {
  MR_IR_GUARD(module, );
  if (!slot || !mr_ir_check_text(module, "name", name)) return;
  const mr_attribute *found = value.item ? mr_ir_get_attribute(module, value) : NULL;
  // While an error waits, a null value may be what a failure gave.
  if (!found && (value.item || module->error)) return;
  mr_arena *arena = module->inner->arena;
  const mr_attribute *changed =
      mr_attribute_with(arena, *slot, mr_copy_optional_text(arena, name), found);
  *slot = changed ? mr_canonical_attributes(arena, opcode, changed->count, changed->fields) : NULL;
}

// In text, these hold the name and the signature of a module or a function.
static bool is_free_name(mr_ir_module *module, const char *name) {
  static const char *const reserved[] = {"sym_name", "sym_visibility", "function_type", "arg_attrs",
                                         "res_attrs"};
  for (size_t i = 0; name && i < MR_COUNT_OF(reserved); i++) {
    if (strcmp(name, reserved[i]) != 0) continue;
    mr_ir_fail(module, "the attribute name '%s' is reserved", name);
    return false;
  }
  return true;
}

mr_ir_attribute mr_ir_module_attributes(mr_ir_module *module) {
  return read_slot(module, module_slot(module));
}

mr_ir_attribute mr_ir_function_attributes(mr_ir_function function) {
  return read_slot(function.module, function_slot(function));
}

mr_ir_attribute mr_ir_argument_attributes(mr_ir_function function, int index) {
  return read_slot(function.module, argument_slot(function, index));
}

mr_ir_attribute mr_ir_result_attributes(mr_ir_function function, int index) {
  return read_slot(function.module, result_slot(function, index));
}

mr_ir_attribute mr_ir_op_attributes(mr_ir_op op) {
  const mr_op *found = mr_ir_get_op(op.module, op);
  return read_slot(op.module, found ? &found->attributes : NULL);
}

void mr_ir_set_module_attribute(mr_ir_module *module, const char *name, mr_ir_attribute value) {
  if (is_free_name(module, name))
    write_slot(module, module_slot(module), MR_OP_UNKNOWN, name, value);
}

void mr_ir_set_function_attribute(mr_ir_function function, const char *name,
                                  mr_ir_attribute value) {
  if (!is_free_name(function.module, name)) return;
  write_slot(function.module, function_slot(function), MR_OP_UNKNOWN, name, value);
}

void mr_ir_set_argument_attribute(mr_ir_function function, int index, const char *name,
                                  mr_ir_attribute value) {
  write_slot(function.module, argument_slot(function, index), MR_OP_UNKNOWN, name, value);
}

void mr_ir_set_result_attribute(mr_ir_function function, int index, const char *name,
                                mr_ir_attribute value) {
  write_slot(function.module, result_slot(function, index), MR_OP_UNKNOWN, name, value);
}

void mr_ir_set_op_attribute(mr_ir_op op, const char *name, mr_ir_attribute value) {
  mr_op *found = mr_ir_get_op(op.module, op);
  if (found) write_slot(op.module, &found->attributes, found->opcode, name, value);
}
