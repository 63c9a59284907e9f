#include "api/ir/handles.h"

#include "formats/common/limits.h"

bool mr_ir_record(mr_ir_module *module, mr_status status) {
  if (!status) return true;
  if (module && !module->error) {
    module->error = status;
  } else {
    mr_status_destroy(status);
  }
  return false;
}

void mr_ir_fail(mr_ir_module *module, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  mr_ir_record(module, mr_status_create_v(MR_INVALID_ARGUMENT, format, arguments));
  va_end(arguments);
}

static void *own_item(mr_ir_module *module, const char *noun, const mr_ir_module *owner,
                      const void *item) {
  if (item && module && owner == module) return (void *)item;
  mr_ir_fail(module, item ? "the %s belongs to another module" : "the %s is null", noun);
  return NULL;
}

static void *unless_gone(mr_ir_module *module, const char *noun, void *item, bool is_in_use) {
  if (is_in_use || !item) return item;
  mr_ir_fail(module, "the %s has been erased, or passes have run since it was looked up", noun);
  return NULL;
}

mr_function *mr_ir_enclosing_function(const mr_module *module, const mr_block *block) {
  while (block && block->parent) block = block->parent->block;
  mr_function *function = block ? block->function : NULL;
  if (!function || function->body != block) return NULL;
  return mr_module_find_function(module, function->name) == function ? function : NULL;
}

const mr_type *mr_ir_get_type(mr_ir_module *module, mr_ir_type type) {
  return own_item(module, "type", type.module, type.item);
}

const mr_attribute *mr_ir_get_attribute(mr_ir_module *module, mr_ir_attribute attribute) {
  return own_item(module, "attribute", attribute.module, attribute.item);
}

mr_function *mr_ir_get_function(mr_ir_module *module, mr_ir_function function) {
  mr_function *found = own_item(module, "function", function.module, function.item);
  return unless_gone(module, "function", found,
                     found && mr_ir_enclosing_function(module->inner, found->body) == found);
}

mr_block *mr_ir_get_block(mr_ir_module *module, mr_ir_block block) {
  mr_block *found = own_item(module, "block", block.module, block.item);
  return unless_gone(module, "block", found,
                     found && mr_ir_enclosing_function(module->inner, found));
}

mr_op *mr_ir_get_op(mr_ir_module *module, mr_ir_op op) {
  mr_op *found = own_item(module, "op", op.module, op.item);
  return unless_gone(module, "op", found,
                     found && mr_ir_enclosing_function(module->inner, found->block));
}

mr_value *mr_ir_get_value(mr_ir_module *module, mr_ir_value value) {
  mr_value *found = own_item(module, "value", value.module, value.item);
  return unless_gone(module, "value", found,
                     found && mr_ir_enclosing_function(module->inner, mr_value_block(found)));
}

bool mr_ir_check_list(mr_ir_module *module, const void *items, int count) {
  if (module && count >= 0 && count <= MR_MAX_OPS && (items || count == 0)) return true;
  mr_ir_fail(module,
             items || count < 0 ? "a list cannot have %d items" : "a list of %d items is NULL",
             count);
  return false;
}

bool mr_ir_check_index(mr_ir_module *module, const char *noun, int index, int count) {
  if (index >= 0 && index < count) return true;
  mr_ir_fail(module, "there is no %s %d; there are %d, counted from 0", noun, index, count);
  return false;
}

bool mr_ir_check_text(mr_ir_module *module, const char *noun, const char *text) {
  if (module && text && *text) return true;
  mr_ir_fail(module, "the %s is missing or empty", noun);
  return false;
}

const mr_type **mr_ir_get_types(mr_ir_module *module, const mr_ir_type *types, int count) {
  if (!mr_ir_check_list(module, types, count)) return NULL;
  const mr_type **found = MR_NEW_ARRAY(module->inner->arena, const mr_type *, count);
  for (int i = 0; i < count; i++) {
    found[i] = mr_ir_get_type(module, types[i]);
    if (!found[i]) return NULL;
  }
  return found;
}

mr_value **mr_ir_get_values(mr_ir_module *module, const mr_ir_value *values, int count) {
  if (!mr_ir_check_list(module, values, count)) return NULL;
  mr_value **found = MR_NEW_ARRAY(module->inner->arena, mr_value *, count);
  for (int i = 0; i < count; i++) {
    found[i] = mr_ir_get_value(module, values[i]);
    if (!found[i]) return NULL;
  }
  return found;
}
