// Making, moving, changing and erasing ops.
#include <string.h>

#include "api/ir/handles.h"
#include "formats/common/limits.h"
#include "formats/text/parse.h"
#include "ir/clone.h"
#include "runtime/types.h"

#define NO_OP MR_IR_NULL(op, place.block.module)

mr_ir_place mr_ir_at_end(mr_ir_block block) {
  return (mr_ir_place){block};
}

mr_ir_place mr_ir_before(mr_ir_op op) {
  return (mr_ir_place){mr_ir_op_block(op), op};
}

mr_ir_place mr_ir_after(mr_ir_op op) {
  return (mr_ir_place){mr_ir_op_block(op), mr_ir_next_op(op)};
}

static bool open_place(mr_ir_place place, mr_builder *out_builder) {
  mr_ir_module *module = place.block.module;
  mr_block *block = mr_ir_get_block(module, place.block);
  mr_op *before = place.before.item ? mr_ir_get_op(module, place.before) : NULL;
  if (!block || (place.before.item && !before)) return false;
  if (before && before->block != block) {
    mr_ir_fail(module, "the place is before an op of another block");
    return false;
  }
  *out_builder = (mr_builder){module->inner, block, before};
  return true;
}

static int height_of(const mr_op *op) {
  int height = op->region_count > 0;
  for (int i = 0; i < op->region_count; i++) {
    MR_FOR_EACH_OP (inner, op->regions[i]) height = (int)mr_max(height, 1 + height_of(inner));
  }
  return height;
}

// Whatever walks regions recurses. The module and the function are two levels of its text.
static bool check_nesting(mr_ir_module *module, const mr_block *block, int height) {
  for (; block->parent; block = block->parent->block) height++;
  if (height > MR_MAX_NESTING - 2)
    mr_ir_fail(module, "regions nest more than %d deep", MR_MAX_NESTING - 2);
  return height <= MR_MAX_NESTING - 2;
}

// As in text, a function's body may be ended by either kind of return.
static mr_ir_op insert(mr_ir_module *module, const mr_builder *builder, mr_op *op) {
  if (op->opcode == MR_OP_RETURN && builder->block->function) {
    op->opcode = MR_OP_FUNCTION_RETURN;
    op->name = mr_opcode_name(op->opcode);
  }
  mr_block_insert(builder->block, builder->before, op);
  return (mr_ir_op){module, op};
}

// For an op that is not in the module yet.
static mr_ir_op insert_if_shallow(mr_ir_module *module, const mr_builder *builder, mr_op *op) {
  if (check_nesting(module, builder->block, height_of(op))) return insert(module, builder, op);
  mr_op_erase(op);
  return MR_IR_NULL(op, module);
}

// The ops of other dialects are known by their names alone.
static bool check_op_name(mr_ir_module *module, const char *name) {
  static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.$";
  static const char *const known_dialects[] = {"stablehlo.", "func.", "builtin."};
  if (!mr_ir_check_text(module, "op's name", name)) return false;
  if (mr_opcode_find(name, strlen(name)) != MR_OP_UNKNOWN) return true;
  bool is_foreign = strchr(name, '.') && name[strspn(name, letters)] == '\0';
  for (size_t i = 0; i < MR_COUNT_OF(known_dialects); i++) {
    is_foreign &= strncmp(name, known_dialects[i], strlen(known_dialects[i])) != 0;
  }
  if (!is_foreign) mr_ir_fail(module, "unknown op '%.80s'; a name is like stablehlo.add", name);
  return is_foreign;
}

mr_ir_op mr_ir_build_op(mr_ir_place place, const char *name, const mr_ir_value *operands,
                        int operand_count, const mr_ir_type *results, int result_count) {
  mr_ir_module *module = place.block.module;
  MR_IR_GUARD(module, NO_OP);
  mr_builder builder;
  if (!open_place(place, &builder) || !check_op_name(module, name)) return NO_OP;
  mr_value **values = mr_ir_get_values(module, operands, operand_count);
  const mr_type **types = mr_ir_get_types(module, results, result_count);
  if (!values || !types) return NO_OP;
  const char *kept_name = mr_copy_optional_text(module->inner->arena, name);
  mr_op *op = mr_op_create(module->inner, mr_opcode_find(name, strlen(name)), operand_count, values,
                           result_count, types);
  op->name = kept_name;
  return insert(module, &builder, op);
}

mr_ir_op mr_ir_parse_op(mr_ir_place place, const char *text, const mr_ir_value *values,
                        int value_count) {
  mr_ir_module *module = place.block.module;
  MR_IR_GUARD(module, NO_OP);
  mr_builder builder;
  if (!open_place(place, &builder) || !mr_ir_check_text(module, "text", text)) return NO_OP;
  mr_value **known = mr_ir_get_values(module, values, value_count);
  if (!known) return NO_OP;
  mr_op *op = NULL;
  mr_status status =
      mr_parse_op_text(module->inner, (mr_bytes){text, strlen(text)}, value_count, known, &op);
  if (!mr_ir_record(module, status)) return NO_OP;
  if (check_op_name(module, op->name)) return insert_if_shallow(module, &builder, op);
  mr_op_erase(op);
  return NO_OP;
}

mr_ir_op mr_ir_build_constant(mr_ir_place place, mr_ir_attribute dense) {
  mr_ir_module *module = place.block.module;
  const mr_attribute *found = mr_ir_get_attribute(module, dense);
  bool is_tensor =
      found && found->kind == MR_ATTRIBUTE_DENSE && found->type->kind == MR_TYPE_TENSOR;
  if (found && !is_tensor) mr_ir_fail(module, "a constant needs a dense attribute");
  if (!is_tensor) return NO_OP;
  mr_ir_op op =
      mr_ir_build_op(place, "stablehlo.constant", NULL, 0, &(mr_ir_type){module, found->type}, 1);
  mr_ir_set_op_attribute(op, "value", dense);
  return op;
}

mr_ir_op mr_ir_build_call(mr_ir_place place, mr_ir_function callee, const mr_ir_value *operands,
                          int operand_count) {
  mr_ir_module *module = place.block.module;
  MR_IR_GUARD(module, NO_OP);
  const mr_function *found = mr_ir_get_function(module, callee);
  if (!found) return NO_OP;
  mr_ir_type *types = MR_NEW_ARRAY(module->inner->arena, mr_ir_type, found->results.count);
  for (int i = 0; i < found->results.count; i++) types[i] = mr_ir_function_result_type(callee, i);
  mr_ir_op op =
      mr_ir_build_op(place, "func.call", operands, operand_count, types, found->results.count);
  mr_ir_set_op_attribute(op, "callee", mr_ir_symbol_attribute(module, found->name));
  return op;
}

mr_ir_op mr_ir_build_return(mr_ir_place place, const mr_ir_value *values, int count) {
  return mr_ir_build_op(place, "stablehlo.return", values, count, NULL, 0);
}

mr_ir_op mr_ir_clone_op(mr_ir_place place, mr_ir_op op) {
  mr_ir_module *module = place.block.module;
  MR_IR_GUARD(module, NO_OP);
  mr_builder builder;
  const mr_op *found = mr_ir_get_op(module, op);
  if (!found || !open_place(place, &builder)) return NO_OP;
  mr_cloner cloner = {.target = module->inner,
                      .scratch = mr_arena_create_child(module->inner->arena)};
  mr_op *copy = mr_clone_op(&cloner, found);
  mr_arena_destroy(cloner.scratch);
  return insert_if_shallow(module, &builder, copy);
}

static bool is_within(const mr_block *block, const mr_op *op) {
  while (block && block->parent && block->parent != op) block = block->parent->block;
  return block && block->parent;
}

void mr_ir_move_op(mr_ir_place place, mr_ir_op op) {
  mr_ir_module *module = place.block.module;
  mr_builder builder;
  mr_op *found = mr_ir_get_op(module, op);
  if (!found || !open_place(place, &builder)) return;
  if (is_within(builder.block, found)) {
    mr_ir_fail(module, "an op cannot be moved into its own region");
  } else if (check_nesting(module, builder.block, height_of(found))) {
    insert(module, &builder, found);
  }
}

static const mr_op *find_user_outside(const mr_op *root, int count, mr_value *const *values) {
  for (int i = 0; i < count; i++) {
    MR_FOR_EACH_USE (use, values[i]) {
      if (use->op != root && use->op->block && !is_within(use->op->block, root)) return use->op;
    }
  }
  return NULL;
}

// An op outside `root` that uses a value of `op`, or NULL.
static const mr_op *find_dependent(const mr_op *root, const mr_op *op) {
  const mr_op *user = find_user_outside(root, op->result_count, op->results);
  for (int i = 0; !user && i < op->region_count; i++) {
    const mr_block *region = op->regions[i];
    user = find_user_outside(root, region->arguments.count, region->arguments.items);
    for (const mr_op *inner = region->first; !user && inner; inner = inner->next)
      user = find_dependent(root, inner);
  }
  return user;
}

void mr_ir_erase_op(mr_ir_op op) {
  mr_op *found = mr_ir_get_op(op.module, op);
  if (!found) return;
  const mr_op *user = find_dependent(found, found);
  if (user) {
    mr_ir_record(op.module, mr_op_error(found, MR_FAILED_PRECONDITION,
                                        "it cannot be erased while a %s uses it", user->name));
  } else {
    mr_op_erase(found);
  }
}

mr_ir_block mr_ir_add_region(mr_ir_op op, const mr_ir_type *arguments, int argument_count) {
  mr_ir_module *module = op.module;
  MR_IR_GUARD(module, MR_IR_NULL(block, module));
  mr_op *found = mr_ir_get_op(module, op);
  const mr_type **types = mr_ir_get_types(module, arguments, argument_count);
  if (!found || !types || !check_nesting(module, found->block, 1)) return MR_IR_NULL(block, module);
  return (mr_ir_block){
      module,
      mr_builder_in_new_region(&(mr_builder){module->inner}, found, argument_count, types).block};
}

void mr_ir_set_operand(mr_ir_op op, int index, mr_ir_value value) {
  mr_op *found = mr_ir_get_op(op.module, op);
  mr_value *operand = mr_ir_get_value(op.module, value);
  if (found && operand && mr_ir_check_index(op.module, "operand", index, found->operand_count))
    mr_op_set_operand(found, index, operand);
}

void mr_ir_replace_uses(mr_ir_value value, mr_ir_value replacement) {
  mr_value *old = mr_ir_get_value(value.module, value);
  mr_value *found = mr_ir_get_value(value.module, replacement);
  if (!old || !found || old == found) return;
  MR_FOR_EACH_USE (use, old) {
    if (use->op != found->producer) mr_op_set_operand(use->op, use->operand, found);
  }
}

void mr_ir_set_location(mr_ir_op op, const char *file, int line, int column) {
  MR_IR_GUARD(op.module, );
  mr_op *found = mr_ir_get_op(op.module, op);
  if (!found || !mr_ir_check_text(op.module, "file", file)) return;
  mr_arena *arena = op.module->inner->arena;
  found->location =
      mr_location_create(arena, (mr_location){MR_LOCATION_FILE, mr_copy_optional_text(arena, file),
                                              (int)mr_max(line, 0), (int)mr_max(column, 0)});
}
