// Adding and finding functions.
#include "api/ir/handles.h"

#define NO_FUNCTION MR_IR_NULL(function, module)

mr_ir_function mr_ir_add_function(mr_ir_module *module, const char *name, bool is_public,
                                  const mr_ir_type *arguments, int argument_count,
                                  const mr_ir_type *results, int result_count) {
  MR_IR_GUARD(module, NO_FUNCTION);
  const mr_type **argument_types = mr_ir_get_types(module, arguments, argument_count);
  const mr_type **result_types = mr_ir_get_types(module, results, result_count);
  if (!argument_types || !result_types || !mr_ir_check_text(module, "name", name))
    return NO_FUNCTION;
  if (mr_module_find_function(module->inner, name)) {
    mr_ir_record(module,
                 mr_status_create(MR_ALREADY_EXISTS, "there is a function @%s already", name));
    return NO_FUNCTION;
  }
  // It joins the module only once it is whole.
  mr_function whole = {.is_public = is_public, .body = mr_block_create(module->inner)};
  for (int i = 0; i < argument_count; i++)
    mr_function_add_argument(module->inner, &whole, argument_types[i], NULL);
  for (int i = 0; i < result_count; i++)
    mr_function_add_result(module->inner, &whole, result_types[i], NULL);
  mr_function *function = mr_module_add_function(module->inner, name);
  whole.name = function->name;
  *function = whole;
  function->body->function = function;
  return (mr_ir_function){module, function};
}

int mr_ir_function_count(mr_ir_module *module) {
  return module ? module->inner->functions.count : 0;
}

mr_ir_function mr_ir_function_at(mr_ir_module *module, int index) {
  if (!mr_ir_check_index(module, "function", index, mr_ir_function_count(module)))
    return NO_FUNCTION;
  return (mr_ir_function){module, module->inner->functions.items[index]};
}

mr_ir_function mr_ir_find_function(mr_ir_module *module, const char *name) {
  if (!module) return NO_FUNCTION;
  return (mr_ir_function){
      module, name ? mr_module_find_function(module->inner, name) : mr_module_entry(module->inner)};
}

const char *mr_ir_function_name(mr_ir_function function) {
  const mr_function *found = mr_ir_get_function(function.module, function);
  return found ? found->name : "";
}

bool mr_ir_function_is_public(mr_ir_function function) {
  const mr_function *found = mr_ir_get_function(function.module, function);
  return found && found->is_public;
}

mr_ir_block mr_ir_function_body(mr_ir_function function) {
  const mr_function *found = mr_ir_get_function(function.module, function);
  return (mr_ir_block){function.module, found ? found->body : NULL};
}

int mr_ir_function_result_count(mr_ir_function function) {
  const mr_function *found = mr_ir_get_function(function.module, function);
  return found ? found->results.count : 0;
}

mr_ir_type mr_ir_function_result_type(mr_ir_function function, int index) {
  const mr_function *found = mr_ir_get_function(function.module, function);
  bool exists = found && mr_ir_check_index(function.module, "result", index, found->results.count);
  return (mr_ir_type){function.module, exists ? found->results.items[index].type : NULL};
}
