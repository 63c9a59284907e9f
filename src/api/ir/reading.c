// Looking at blocks, ops and values, and walking over them.
#include "api/ir/handles.h"
#include "formats/text.h"

mr_ir_op mr_ir_first_op(mr_ir_block block) {
  const mr_block *found = mr_ir_get_block(block.module, block);
  return (mr_ir_op){block.module, found ? found->first : NULL};
}

mr_ir_op mr_ir_next_op(mr_ir_op op) {
  const mr_op *found = mr_ir_get_op(op.module, op);
  return (mr_ir_op){op.module, found ? found->next : NULL};
}

mr_ir_op mr_ir_block_owner(mr_ir_block block) {
  const mr_block *found = mr_ir_get_block(block.module, block);
  return (mr_ir_op){block.module, found ? found->parent : NULL};
}

mr_ir_op mr_ir_value_producer(mr_ir_value value) {
  const mr_value *found = mr_ir_get_value(value.module, value);
  return (mr_ir_op){value.module, found ? found->producer : NULL};
}

mr_ir_op mr_ir_value_user(mr_ir_value value, int index) {
  const mr_value *found = mr_ir_get_value(value.module, value);
  const mr_use *use = found && index >= 0 ? found->uses : NULL;
  for (int i = 0; use && i < index; i++) use = use->next;
  return (mr_ir_op){value.module, use ? use->op : NULL};
}

mr_ir_type mr_ir_value_type(mr_ir_value value) {
  const mr_value *found = mr_ir_get_value(value.module, value);
  return (mr_ir_type){value.module, found ? found->type : NULL};
}

static mr_ir_value value_at(mr_ir_module *module, const char *noun, int index, int count,
                            mr_value *const *values) {
  return (mr_ir_value){module,
                       mr_ir_check_index(module, noun, index, count) ? values[index] : NULL};
}

int mr_ir_block_argument_count(mr_ir_block block) {
  const mr_block *found = mr_ir_get_block(block.module, block);
  return found ? found->arguments.count : 0;
}

mr_ir_value mr_ir_block_argument(mr_ir_block block, int index) {
  const mr_block *found = mr_ir_get_block(block.module, block);
  if (!found) return MR_IR_NULL(value, block.module);
  return value_at(block.module, "argument", index, found->arguments.count, found->arguments.items);
}

const char *mr_ir_op_name(mr_ir_op op) {
  const mr_op *found = mr_ir_get_op(op.module, op);
  return found ? found->name : "";
}

const char *mr_ir_op_text(mr_ir_op op) {
  MR_IR_GUARD(op.module, "");
  const mr_op *found = mr_ir_get_op(op.module, op);
  if (!found) return "";
  mr_writer text = {.arena = op.module->inner->arena};
  mr_print_op(&text, op.module->inner, found);
  return mr_writer_text(&text);
}

const char *mr_ir_op_location(mr_ir_op op) {
  MR_IR_GUARD(op.module, "");
  const mr_op *found = mr_ir_get_op(op.module, op);
  return found ? mr_location_text(op.module->inner->arena, found->location) : "";
}

mr_ir_block mr_ir_op_block(mr_ir_op op) {
  const mr_op *found = mr_ir_get_op(op.module, op);
  return (mr_ir_block){op.module, found ? found->block : NULL};
}

mr_ir_function mr_ir_op_function(mr_ir_op op) {
  const mr_op *found = mr_ir_get_op(op.module, op);
  return (mr_ir_function){op.module,
                          found ? mr_ir_enclosing_function(op.module->inner, found->block) : NULL};
}

int mr_ir_op_operand_count(mr_ir_op op) {
  const mr_op *found = mr_ir_get_op(op.module, op);
  return found ? found->operand_count : 0;
}

int mr_ir_op_result_count(mr_ir_op op) {
  const mr_op *found = mr_ir_get_op(op.module, op);
  return found ? found->result_count : 0;
}

int mr_ir_op_region_count(mr_ir_op op) {
  const mr_op *found = mr_ir_get_op(op.module, op);
  return found ? found->region_count : 0;
}

mr_ir_value mr_ir_op_operand(mr_ir_op op, int index) {
  const mr_op *found = mr_ir_get_op(op.module, op);
  if (!found) return MR_IR_NULL(value, op.module);
  return value_at(op.module, "operand", index, found->operand_count, found->operands);
}

mr_ir_value mr_ir_op_result(mr_ir_op op, int index) {
  const mr_op *found = mr_ir_get_op(op.module, op);
  if (!found) return MR_IR_NULL(value, op.module);
  return value_at(op.module, "result", index, found->result_count, found->results);
}

mr_ir_block mr_ir_op_region(mr_ir_op op, int index) {
  const mr_op *found = mr_ir_get_op(op.module, op);
  bool exists = found && mr_ir_check_index(op.module, "region", index, found->region_count);
  return (mr_ir_block){op.module, exists ? found->regions[index] : NULL};
}

typedef struct op_list {
  const mr_module *module;
  mr_arena *scratch;
  MR_LIST(const mr_op *) ops;
} op_list;

static void list_block(op_list *list, const mr_block *block) {
  MR_FOR_EACH_OP (op, block) {
    MR_PUSH(list->scratch, &list->ops, op);
    for (int i = 0; i < op->region_count; i++) list_block(list, op->regions[i]);
  }
}

static mr_status list_ops(void *state) {
  op_list *list = state;
  list->scratch = mr_arena_create_child(list->module->arena);
  for (int i = 0; i < list->module->functions.count; i++)
    list_block(list, list->module->functions.items[i]->body);
  return MR_OK;
}

mr_status mr_ir_walk(mr_ir_module *module, mr_status (*visit)(mr_ir_op op, void *state),
                     void *state) {
  MR_TRY(mr_ir_module_take_error(module));
  if (!visit) return mr_status_create(MR_INVALID_ARGUMENT, "the visitor is NULL");
  op_list list = {module->inner};
  mr_ir_record(module, mr_guard(list_ops, &list));
  module->borrowers++;
  for (int i = 0; !module->error && i < list.ops.count; i++) {
    const mr_op *op = list.ops.items[i];
    if (mr_ir_enclosing_function(module->inner, op->block))
      mr_ir_record(module, visit((mr_ir_op){module, op}, state));
  }
  module->borrowers--;
  mr_arena_destroy(list.scratch);
  return mr_ir_module_take_error(module);
}
