#include "formats/common/assemble.h"

#include <string.h>

const mr_type *mr_function_type(mr_arena *arena, int argument_count, int member_count,
                                const mr_type *const *members) {
  mr_type *type = (mr_type *)mr_tuple_type(arena, member_count, members);
  type->kind = MR_TYPE_FUNCTION;
  type->argument_count = argument_count;
  return type;
}

static const mr_attribute *without(mr_arena *arena, const mr_attribute *dictionary,
                                   const char *const *names) {
  for (; *names; names++) dictionary = mr_attribute_with(arena, dictionary, *names, NULL);
  return dictionary->count ? dictionary : NULL;
}

// Entry `index` of `arg_attrs` or `res_attrs`.
static const mr_attribute *dictionary_at(const mr_attribute *array, int index) {
  if (!array || array->kind != MR_ATTRIBUTE_ARRAY || index >= array->count) return NULL;
  const mr_attribute *entry = array->fields[index].value;
  return entry->kind == MR_ATTRIBUTE_DICTIONARY && entry->count ? entry : NULL;
}

static mr_status take_body(mr_module *module, mr_op *op, const mr_type *type,
                           mr_function *function) {
  mr_block *body = op->regions[0];
  if (!body->first && !body->arguments.count) {
    for (int i = 0; i < type->argument_count; i++) {
      mr_block_add_argument(module, body, type->members[i]);
    }
  }
  bool is_matched = body->arguments.count == type->argument_count;
  for (int i = 0; is_matched && i < type->argument_count; i++) {
    is_matched = mr_type_equal(body->arguments.items[i]->type, type->members[i]);
  }
  if (!is_matched) {
    return mr_op_error(op, MR_INVALID_ARGUMENT, "the arguments of @%s differ from its type, %s",
                       function->name, mr_type_text(module->arena, type));
  }
  if (body->last && body->last->opcode == MR_OP_RETURN) {
    body->last->opcode = MR_OP_FUNCTION_RETURN;
    body->last->name = mr_opcode_name(MR_OP_FUNCTION_RETURN);
  }
  body->parent = NULL;
  body->function = function;
  function->body = body;
  return MR_OK;
}

static mr_status add_function(mr_module *module, mr_op *op) {
  static const char *const inherent[] = {"arg_attrs", "function_type",  "res_attrs",
                                         "sym_name",  "sym_visibility", NULL};
  const char *name = mr_get_text(op->attributes, "sym_name", NULL);
  const mr_attribute *signature = mr_get(op->attributes, "function_type");
  if (!name || !signature || signature->kind != MR_ATTRIBUTE_TYPE ||
      signature->type->kind != MR_TYPE_FUNCTION || op->region_count != 1 || op->result_count ||
      op->operand_count) {
    return mr_op_error(op, MR_INVALID_ARGUMENT, "expected a name, a function type and a body");
  }
  if (mr_module_find_function(module, name)) {
    return mr_op_error(op, MR_INVALID_ARGUMENT, "the function @%s is defined twice", name);
  }
  const mr_type *type = signature->type;
  mr_function *function = mr_module_add_function(module, name);
  MR_TRY(take_body(module, op, type, function));
  const mr_attribute *of_arguments = mr_get(op->attributes, "arg_attrs");
  const mr_attribute *of_results = mr_get(op->attributes, "res_attrs");
  for (int i = 0; i < type->argument_count; i++) {
    MR_PUSH(module->arena, &function->argument_attributes, dictionary_at(of_arguments, i));
  }
  for (int i = type->argument_count; i < type->member_count; i++) {
    const mr_attribute *attributes = dictionary_at(of_results, i - type->argument_count);
    mr_function_add_result(module, function, type->members[i], attributes);
  }
  const char *visibility = mr_get_text(op->attributes, "sym_visibility", "");
  function->is_public = !*visibility || strcmp(visibility, "public") == 0;
  function->attributes = without(module->arena, op->attributes, inherent);
  function->location = op->location;
  return MR_OK;
}

static bool is_one_module(const mr_block *block) {
  const mr_op *op = block->first;
  return op && !op->next && op->region_count == 1 && strcmp(op->name, "builtin.module") == 0;
}

mr_status mr_assemble_module(mr_module *module, mr_block *top) {
  static const char *const inherent[] = {"sym_name", "sym_visibility", NULL};
  while (is_one_module(top)) {
    const mr_op *op = top->first;
    module->name = mr_get_text(op->attributes, "sym_name", NULL);
    module->attributes = without(module->arena, op->attributes, inherent);
    module->location = op->location;
    top = op->regions[0];
  }
  MR_FOR_EACH_OP (op, top) {
    if (op->result_count || op->operand_count || top->arguments.count) {
      return mr_op_error(op, MR_INVALID_ARGUMENT, "values may be used only inside a function");
    }
    if (strcmp(op->name, "func.func") == 0) {
      MR_TRY(add_function(module, op));
    } else {
      mr_block_insert(module->globals, NULL, op);
    }
  }
  return MR_OK;
}
