#include "compiler/passes/user_calls/lower.h"

#include "compiler/passes/build.h"
#include "compiler/passes/match.h"
#include "compiler/passes/rewrite.h"
#include "compiler/passes/user_calls/site.h"
#include "runtime/calls/invoke.h"

#define KERNEL "mr_user_call"

typedef MR_LIST(mr_op *) op_list;

// The kernel call under construction.
typedef struct lowering {
  MR_LIST(mr_value *) operands;
  MR_LIST(const mr_type *) types;
  MR_LIST(int64_t) aliases;  // For each result.
} lowering;

// The value's axes from the most major to the most minor.
static mr_axes axes_in_memory(const mr_op *op, const char *name, int index, int rank) {
  const mr_attribute *layouts = mr_get(op->attributes, name);
  const mr_attribute *layout =
      layouts && index < layouts->count ? layouts->fields[index].value : NULL;
  mr_axes axes = {0};
  for (int i = 0; i < rank; i++) {
    mr_axes_add(&axes, layout ? mr_dense_index(layout, rank - 1 - i) : i);
  }
  return axes;
}

static void lower_operands(const mr_builder *builder, const mr_op *op, lowering *call) {
  for (int i = 0; i < op->operand_count; i++) {
    mr_value *operand = op->operands[i];
    if (operand->type->kind == MR_TYPE_TOKEN) continue;
    mr_axes axes = axes_in_memory(op, "operand_layouts", i, mr_rank(operand));
    MR_PUSH(builder->module->arena, &call->operands,
            mr_build_transpose(builder, operand, mr_axes_list(&axes)));
  }
}

// Among the operands that are not tokens, the one that the result overwrites, or -1.
static int64_t find_overwritten(const mr_call_site *site, int result) {
  for (int i = 0, buffer = 0; i < site->argument_count; i++) {
    if (site->values[i].alias == site->argument_count + result) return buffer;
    buffer += site->values[i].type.element != MR_TOKEN;
  }
  return -1;
}

static void lower_results(mr_arena *arena, const mr_op *op, const mr_call_site *site,
                          lowering *call) {
  for (int i = 0; i < op->result_count; i++) {
    const mr_type *type = op->results[i]->type;
    if (type->kind == MR_TYPE_TOKEN) continue;
    mr_axes axes = axes_in_memory(op, "result_layouts", i, type->shape.count);
    mr_axes shape = mr_axes_select(type->shape, mr_axes_list(&axes));
    MR_PUSH(arena, &call->types, mr_type_with_shape(arena, type, mr_axes_list(&shape)));
    MR_PUSH(arena, &call->aliases, find_overwritten(site, i));
  }
}

static void replace_results(const mr_builder *builder, mr_op *op, const mr_op *call) {
  mr_value **results = MR_NEW_ARRAY(builder->module->arena, mr_value *, op->result_count);
  for (int i = 0, buffer = 0; i < op->result_count; i++) {
    const mr_type *type = op->results[i]->type;
    if (type->kind == MR_TYPE_TOKEN) {
      results[i] = mr_build_value(builder, MR_OP_AFTER_ALL, 0, NULL, type, NULL, NULL);
      continue;
    }
    mr_axes axes = axes_in_memory(op, "result_layouts", i, type->shape.count);
    mr_axes inverse = axes;
    for (int axis = 0; axis < axes.count; axis++) inverse.items[axes.items[axis]] = axis;
    results[i] = mr_build_transpose(builder, call->results[buffer++], mr_axes_list(&inverse));
  }
  mr_op_replace(op, results);
}

// The tokens can go, because effects keep the program's order, which agrees with theirs.
static void lower_site(const mr_builder *builder, mr_op *op, const mr_call_site *site) {
  mr_module *module = builder->module;
  lowering parts = {0};
  lower_operands(builder, op, &parts);
  lower_results(module->arena, op, site, &parts);
  mr_op *call = mr_build_kernel_call(
      builder, KERNEL, mr_archive_pack(module->arena, mr_call_site_fields, site),
      parts.operands.count, parts.operands.items, parts.types.count, parts.types.items);
  if (mr_get(op->attributes, "output_operand_aliases")) {
    mr_set_integers(builder, call, "aliases",
                    (mr_integers){parts.aliases.items, parts.aliases.count});
  }
  // Even a pure function may fail, so it must not be moved out of a loop that may never run.
  mr_op_set_attribute(module, call, "has_side_effect", mr_bool_attribute(true));
  mr_op_set_attribute(module, call, "label",
                      mr_string_attribute(module->arena, mr_site_label(module->arena, site)));
  replace_results(builder, op, call);
}

bool mr_op_is_user_call(const mr_op *op) {
  bool is_custom_call = op->opcode == MR_OP_CUSTOM_CALL && !mr_op_is_annotation(op);
  return (is_custom_call || mr_op_talks_to_host(op)) && mr_op_is_plain(op);
}

static mr_status lower(const mr_builder *builder, mr_op *op) {
  if (!mr_op_is_user_call(op)) return MR_OK;
  mr_call_site site;
  MR_TRY(mr_read_call_site(builder->module->arena, op, &site));
  lower_site(builder, op, &site);
  return MR_OK;
}

mr_status mr_lower_user_calls(mr_module *module) {
  static const mr_rule rule = {"user-call", MR_OP_COUNT, lower};
  return mr_apply_rules(module, &rule, 1);
}

static void find_calls(mr_arena *arena, const mr_block *block, op_list *calls) {
  MR_FOR_EACH_OP (op, block) {
    if (op->opcode == MR_OP_KERNEL_CALL && mr_get_text_is(op->attributes, "kernel", KERNEL)) {
      MR_PUSH(arena, calls, op);
    }
    for (int i = 0; i < op->region_count; i++) find_calls(arena, op->regions[i], calls);
  }
}

mr_status mr_number_user_calls(mr_module *module, mr_user_calls *out_calls) {
  mr_arena *arena = module->arena;
  op_list calls = {0};
  find_calls(arena, mr_module_entry(module)->body, &calls);
  mr_call_site *sites = MR_NEW_ARRAY(arena, mr_call_site, calls.count);
  for (int64_t i = 0; i < calls.count; i++) {
    mr_op *call = calls.items[i];
    const mr_attribute *packed = mr_get(call->attributes, "parameters");
    if (!packed || !mr_archive_read(arena, (mr_bytes){packed->data, packed->size}, 0, false,
                                    mr_call_site_fields, &sites[i])) {
      return mr_op_error(call, MR_INVALID_ARGUMENT, "its parameters are not a call site");
    }
    mr_op_set_attribute(module, call, "parameters", mr_bytes_attribute(arena, &i, sizeof i));
  }
  *out_calls = (mr_user_calls){{sites, calls.count}, calls.items};
  return MR_OK;
}
