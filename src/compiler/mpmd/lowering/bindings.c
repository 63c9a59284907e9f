// Calls of functions that are bound to executables. A body that holds one is cut into pieces: the
// ops before the call, the call, and the ops after it. Each piece becomes a fragment.
#include <string.h>

#include "compiler/mpmd/lowering/lowering.h"
#include "ir/builder.h"
#include "ir/clone.h"
#include "runtime/executable.h"
#include "runtime/types.h"

mr_status mr_declare_bound_functions(mr_module *module, const mr_compile_options *options) {
  for (size_t i = 0; i < options->binding_count; i++) {
    const mr_binding *binding = &options->bindings[i];
    if (!binding->executable) continue;
    mr_function *function = mr_module_find_function(module, binding->function);
    if (!function || function == mr_module_entry(module)) {
      return mr_status_create(MR_INVALID_ARGUMENT,
                              "cannot bind @%s: the program has no such function beside its entry",
                              binding->function);
    }
    MR_FOR_EACH_OP_BACKWARD (op, function->body) mr_op_erase(op);
  }
  return MR_OK;
}

// An array that passes between the pieces of one body. Its arguments come first.
typedef struct local {
  const mr_type *type;
  const mr_sharding *sharding;
  int result;  // Which of the body's results it is, or -1.
} local;

typedef MR_LIST(int) index_list;
typedef MR_LIST(const mr_sharding *) sharding_list;

typedef struct piece {
  const mr_binding *binding;  // Or else it has a module.
  mr_cloner cloner;
  mr_function *function;
  MR_LIST(mr_value *) returned;
  index_list inputs;
  index_list outputs;
  int body;  // In the new program, or -1 if the piece is empty.
} piece;

typedef struct cut_body {
  const mr_lowering *lowering;
  const mr_mpmd_body *body;
  const mr_block *block;
  const mr_mesh *mesh;
  MR_LIST(local) locals;
  MR_LIST(piece *) pieces;
  int *value_locals;     // By value id, plus one.
  piece **value_makers;  // By value id.
} cut_body;

static piece *add_piece(cut_body *cut, const mr_binding *binding) {
  mr_arena *arena = cut->lowering->scratch;
  piece *part = MR_NEW(arena, piece);
  MR_PUSH(arena, &cut->pieces, part);
  part->binding = binding;
  if (binding) return part;
  mr_module *module = mr_module_create_in(arena);
  module->attributes = cut->body->module->attributes;
  part->cloner = (mr_cloner){.target = module, .scratch = arena};
  MR_FOR_EACH_OP (global, cut->body->module->globals) {
    mr_block_insert(module->globals, NULL, mr_clone_op(&part->cloner, global));
  }
  part->function = mr_module_add_function(module, "main");
  part->function->is_public = true;
  return part;
}

static int add_local(cut_body *cut, const mr_value *value, const mr_sharding *sharding) {
  mr_arena *arena = cut->lowering->scratch;
  if (!sharding) sharding = mr_replicated_sharding(arena, cut->mesh, mr_rank(value));
  MR_PUSH(arena, &cut->locals, (local){value->type, sharding, -1});
  if (!cut->value_locals[value->id]) cut->value_locals[value->id] = cut->locals.count;
  return cut->locals.count - 1;
}

static int export_from(cut_body *cut, piece *part, mr_value *value, const mr_sharding *sharding);

static mr_value *import_into(cut_body *cut, piece *part, mr_value *value) {
  mr_value *copy = mr_cloner_lookup(&part->cloner, value);
  if (copy != value) return copy;
  if (mr_value_constant(value)) {
    mr_op *constant = mr_clone_op(&part->cloner, value->producer);
    mr_block_insert(part->function->body, NULL, constant);
    return constant->results[0];
  }
  if (!cut->value_locals[value->id]) export_from(cut, cut->value_makers[value->id], value, NULL);
  MR_PUSH(cut->lowering->scratch, &part->inputs, cut->value_locals[value->id] - 1);
  copy = mr_function_add_argument(part->cloner.target, part->function, value->type, NULL);
  mr_cloner_map(&part->cloner, value, copy);
  return copy;
}

static int export_from(cut_body *cut, piece *part, mr_value *value, const mr_sharding *sharding) {
  mr_arena *arena = cut->lowering->scratch;
  MR_PUSH(arena, &part->returned, import_into(cut, part, value));
  int index = add_local(cut, value, sharding);
  MR_PUSH(arena, &part->outputs, index);
  return index;
}

static const char *callee_of(const mr_op *op) {
  return op->opcode == MR_OP_CALL ? mr_get_text(op->attributes, "callee", "") : NULL;
}

static const mr_op *find_call(const mr_block *block) {
  for (const mr_op *op = block->first; op; op = op->next) {
    if (callee_of(op)) return op;
    for (int i = 0; i < op->region_count; i++) {
      const mr_op *call = find_call(op->regions[i]);
      if (call) return call;
    }
  }
  return NULL;
}

static void import_operands(cut_body *cut, piece *part, const mr_op *op) {
  for (int i = 0; i < op->operand_count; i++) {
    if (mr_value_block(op->operands[i]) == cut->block) import_into(cut, part, op->operands[i]);
  }
  for (int i = 0; i < op->region_count; i++) {
    MR_FOR_EACH_OP (inner, op->regions[i]) import_operands(cut, part, inner);
  }
}

static mr_status copy_op(cut_body *cut, piece *part, const mr_op *op) {
  for (int i = 0; i < op->region_count; i++) {
    const mr_op *call = find_call(op->regions[i]);
    if (!call) continue;
    return mr_op_error(call, MR_UNIMPLEMENTED,
                       "@%s is bound or has no body, so it cannot be called in a loop or branch",
                       callee_of(call));
  }
  import_operands(cut, part, op);
  mr_block_insert(part->function->body, NULL, mr_clone_op(&part->cloner, op));
  for (int i = 0; i < op->result_count; i++) cut->value_makers[op->results[i]->id] = part;
  return MR_OK;
}

static mr_status find_binding(const cut_body *cut, const mr_op *call,
                              const mr_binding **out_binding) {
  const mr_compile_options *options = cut->lowering->options;
  const char *name = callee_of(call);
  for (size_t i = 0; i < options->binding_count; i++) {
    const mr_binding *binding = &options->bindings[i];
    if (!binding->executable || strcmp(binding->function, name) != 0) continue;
    const mr_image *image = binding->executable->image;
    int device_count = image->plan.device_count;
    if (image->signature.is_symbolic || image->pipeline || image->signature.replica_count > 1 ||
        (device_count > 1 && device_count != mr_mesh_size(cut->mesh))) {
      return mr_op_error(call, MR_INVALID_ARGUMENT,
                         "the executable for @%s must be one program with static shapes, for one "
                         "device or sharded over the mesh's %d",
                         name, mr_mesh_size(cut->mesh));
    }
    if (image->signature.argument_count != call->operand_count ||
        image->signature.result_count != call->result_count) {
      return mr_op_error(call, MR_INVALID_ARGUMENT,
                         "the executable for @%s has %d arguments and %d results, not %d and %d",
                         name, image->signature.argument_count, image->signature.result_count,
                         call->operand_count, call->result_count);
    }
    *out_binding = binding;
    return MR_OK;
  }
  return mr_op_error(call, MR_INVALID_ARGUMENT, "@%s has no body, and no executable is bound to it",
                     name);
}

// The sharding in which the executable takes or gives `value`.
static mr_status check_parameter(const cut_body *cut, const mr_binding *binding,
                                 const mr_parameter *parameter, const mr_value *value,
                                 const mr_sharding **out_sharding) {
  mr_arena *arena = cut->lowering->scratch;
  mr_integers shape = mr_shape(value);
  MR_TRY(mr_parameter_check_type(parameter,
                                 (mr_array_type){value->type->element, shape.count, shape.items}));
  if (binding->executable->image->plan.device_count > 1 && *parameter->sharding) {
    return mr_sharding_parse(arena, (mr_meshes){0}, parameter->sharding, out_sharding);
  }
  *out_sharding = mr_replicated_sharding(arena, cut->mesh, shape.count);
  return MR_OK;
}

// The local that holds `value` as `sharding` says, or -1.
static int find_local(const cut_body *cut, const mr_value *value, const mr_sharding *sharding) {
  int index = cut->value_locals[value->id] - 1;
  bool fits =
      index >= 0 && mr_same_layout(cut->locals.items[index].sharding, sharding, mr_shape(value));
  return fits ? index : -1;
}

static mr_status add_call(cut_body *cut, piece *before, const mr_op *call) {
  mr_arena *arena = cut->lowering->scratch;
  const mr_binding *binding = NULL;
  MR_TRY(find_binding(cut, call, &binding));
  const mr_signature *signature = &binding->executable->image->signature;
  piece *part = add_piece(cut, binding);
  const mr_sharding *sharding = NULL;
  for (int i = 0; i < call->operand_count; i++) {
    mr_value *operand = call->operands[i];
    MR_TRY_IN(check_parameter(cut, binding, signature->arguments[i], operand, &sharding),
              "argument %d of the executable for @%s", i, binding->function);
    int index = find_local(cut, operand, sharding);
    MR_PUSH(arena, &part->inputs, index >= 0 ? index : export_from(cut, before, operand, sharding));
  }
  for (int i = 0; i < call->result_count; i++) {
    MR_TRY_IN(check_parameter(cut, binding, signature->results[i], call->results[i], &sharding),
              "result %d of the executable for @%s", i, binding->function);
    MR_PUSH(arena, &part->outputs, add_local(cut, call->results[i], sharding));
  }
  return MR_OK;
}

static mr_status cut_into_pieces(cut_body *cut, const mr_mpmd_step *fragment) {
  const mr_module *module = cut->body->module;
  cut->value_locals = MR_NEW_ARRAY(cut->lowering->scratch, int, module->value_count);
  cut->value_makers = MR_NEW_ARRAY(cut->lowering->scratch, piece *, module->value_count);
  for (int i = 0; i < cut->block->arguments.count; i++) {
    add_local(cut, cut->block->arguments.items[i], cut->body->argument_shardings[i]);
  }
  piece *open = add_piece(cut, NULL);
  for (const mr_op *op = cut->block->first; op != cut->block->last; op = op->next) {
    if (op->opcode == MR_OP_CONSTANT) continue;
    MR_TRY(callee_of(op) ? add_call(cut, open, op) : copy_op(cut, open, op));
    if (callee_of(op)) open = add_piece(cut, NULL);
  }
  for (int i = 0; i < fragment->output_count; i++) {
    mr_value *value = cut->block->last->operands[i];
    const mr_sharding *sharding = cut->body->result_shardings[i];
    int index = find_local(cut, value, sharding);
    bool is_as_needed = index >= fragment->input_count && cut->locals.items[index].result < 0 &&
                        !cut->lowering->program.values[fragment->outputs[i]].memory_kind;
    if (!is_as_needed) index = export_from(cut, open, value, sharding);
    cut->locals.items[index].result = i;
  }
  return MR_OK;
}

// The program that takes the old one's place.
typedef struct rebuilding {
  mr_arena *arena;
  MR_LIST(mr_mpmd_value) values;
  MR_LIST(mr_mpmd_body) bodies;
  MR_LIST(const mr_binding *) bindings;
  MR_LIST(mr_mpmd_step) steps;
} rebuilding;

static const mr_sharding *const *list_shardings(const cut_body *cut, const index_list *locals) {
  sharding_list shardings = {0};
  for (int i = 0; i < locals->count; i++) {
    MR_PUSH(cut->lowering->scratch, &shardings, cut->locals.items[locals->items[i]].sharding);
  }
  return shardings.items;
}

static void add_bodies(rebuilding *fresh, const cut_body *cut) {
  for (int p = 0; p < cut->pieces.count; p++) {
    piece *part = cut->pieces.items[p];
    mr_module *module = part->cloner.target;
    part->body = -1;
    if (module) {
      if (!part->function->body->first && !part->returned.count) continue;
      mr_builder builder = {module, part->function->body};
      mr_build_return(&builder, part->returned.count, part->returned.items);
      for (int i = 0; i < part->returned.count; i++) {
        mr_function_add_result(module, part->function, part->returned.items[i]->type, NULL);
      }
    }
    part->body = fresh->bodies.count;
    MR_PUSH(fresh->arena, &fresh->bodies,
            (mr_mpmd_body){module, list_shardings(cut, &part->inputs),
                           list_shardings(cut, &part->outputs)});
    MR_PUSH(fresh->arena, &fresh->bindings, part->binding);
  }
}

static const int *map_locals(mr_arena *arena, const index_list *locals, const int *values) {
  int *mapped = MR_NEW_ARRAY(arena, int, locals->count);
  for (int i = 0; i < locals->count; i++) mapped[i] = values[locals->items[i]];
  return mapped;
}

static void add_step(rebuilding *fresh, mr_mpmd_step step) {
  for (int i = 0; i < step.output_count; i++) {
    fresh->values.items[step.outputs[i]].producer = fresh->steps.count;
  }
  MR_PUSH(fresh->arena, &fresh->steps, step);
}

static void add_piece_steps(rebuilding *fresh, const cut_body *cut, const mr_mpmd_step *fragment) {
  int *values = MR_NEW_ARRAY(fresh->arena, int, cut->locals.count);
  for (int i = 0; i < cut->locals.count; i++) {
    const local *array = &cut->locals.items[i];
    if (i < fragment->input_count) {
      values[i] = fragment->inputs[i];
    } else if (array->result >= 0) {
      values[i] = fragment->outputs[array->result];
    } else {
      values[i] = fresh->values.count;
      MR_PUSH(fresh->arena, &fresh->values,
              (mr_mpmd_value){array->type, fragment->mesh, array->sharding});
    }
  }
  for (int p = 0; p < cut->pieces.count; p++) {
    const piece *part = cut->pieces.items[p];
    if (part->body < 0) continue;
    mr_mpmd_step step = *fragment;
    step.body = part->body;
    step.inputs = map_locals(fresh->arena, &part->inputs, values);
    step.input_count = part->inputs.count;
    step.outputs = map_locals(fresh->arena, &part->outputs, values);
    step.output_count = part->outputs.count;
    add_step(fresh, step);
  }
}

static mr_status rebuild(mr_lowering *lowering, cut_body *cuts) {
  mr_partitioned *program = &lowering->program;
  rebuilding fresh = {.arena = lowering->scratch};
  for (int i = 0; i < program->value_count; i++) {
    MR_PUSH(fresh.arena, &fresh.values, program->values[i]);
  }
  for (int i = 0; i < program->body_count; i++) {
    MR_PUSH(fresh.arena, &fresh.bodies, program->bodies[i]);
    MR_PUSH(fresh.arena, &fresh.bindings, NULL);
  }
  for (int s = 0; s < program->step_count; s++) {
    const mr_mpmd_step *step = &program->steps[s];
    cut_body *cut = step->kind == MR_MPMD_FRAGMENT ? &cuts[step->body] : NULL;
    if (!cut || !cut->block) {
      add_step(&fresh, *step);
      continue;
    }
    if (!cut->pieces.count) {
      cut->mesh = program->meshes[step->mesh].shape;
      MR_TRY(cut_into_pieces(cut, step));
      add_bodies(&fresh, cut);
    }
    add_piece_steps(&fresh, cut, step);
  }
  program->values = fresh.values.items;
  program->value_count = fresh.values.count;
  program->bodies = fresh.bodies.items;
  program->body_count = fresh.bodies.count;
  program->steps = fresh.steps.items;
  program->step_count = fresh.steps.count;
  lowering->body_bindings = fresh.bindings.items;
  return MR_OK;
}

mr_status mr_isolate_bound_calls(mr_lowering *lowering) {
  const mr_partitioned *program = &lowering->program;
  lowering->body_bindings =
      MR_NEW_ARRAY(lowering->scratch, const mr_binding *, program->body_count);
  cut_body *cuts = MR_NEW_ARRAY(lowering->scratch, cut_body, program->body_count);
  bool has_calls = false;
  for (int i = 0; i < program->body_count; i++) {
    const mr_block *block = mr_module_entry(program->bodies[i].module)->body;
    if (!find_call(block)) continue;
    cuts[i] = (cut_body){.lowering = lowering, .body = &program->bodies[i], .block = block};
    has_calls = true;
  }
  return has_calls ? rebuild(lowering, cuts) : MR_OK;
}
