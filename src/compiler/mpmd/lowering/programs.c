// Which programs a pipeline needs, with which options, and what each updates in place.
#include <string.h>

#include "compiler/mpmd/lowering/lowering.h"
#include "runtime/executable.h"
#include "runtime/types.h"

// How far back from a result to look for the argument that it updates.
enum { MOST_VISITED_VALUES = 64 };

static bool has_origin(const mr_fragment_info *info, const mr_origin *wanted) {
  for (int i = 0; i < info->origin_count; i++) {
    if (strcmp(info->origins[i].name, wanted->name) == 0 &&
        info->origins[i].transpose_count == wanted->transpose_count) {
      return true;
    }
  }
  return false;
}

static bool is_in_scope(const mr_scoped_overrides *scope, const mr_fragment_info *info) {
  if (scope->mesh && strcmp(scope->mesh, info->mesh) != 0) return false;
  const mr_fragment_info *wanted = scope->fragment;
  if (!wanted) return true;
  if (wanted->origin_count != info->origin_count) return false;
  for (int i = 0; i < wanted->origin_count; i++) {
    if (!has_origin(info, &wanted->origins[i])) return false;
  }
  return (!wanted->mesh || strcmp(wanted->mesh, info->mesh) == 0) &&
         (wanted->stage == MR_UNNUMBERED || wanted->stage == info->stage) &&
         (wanted->call_counter == MR_UNNUMBERED || wanted->call_counter == info->call_counter) &&
         (wanted->split == MR_SPLIT_NONE || wanted->split == info->split);
}

typedef MR_LIST(mr_option) option_list;

static void override(mr_arena *arena, option_list *list, const mr_option *options, size_t count) {
  for (size_t i = 0; i < count; i++) {
    const mr_option *earlier = mr_find_option(list->items, (size_t)list->count, options[i].name);
    if (earlier) {
      list->items[earlier - list->items] = options[i];
    } else {
      MR_PUSH(arena, list, options[i]);
    }
  }
}

static option_list merge_options(const mr_lowering *lowering, const bool *applies) {
  const mr_compile_options *options = lowering->options;
  option_list list = {0};
  override(lowering->arena, &list, options->overrides, options->override_count);
  for (int of_fragments = 0; of_fragments <= 1; of_fragments++) {
    for (size_t i = 0; i < options->scoped_override_count; i++) {
      const mr_scoped_overrides *scope = &options->scoped_overrides[i];
      if (!applies[i] || (scope->fragment != NULL) != of_fragments) continue;
      override(lowering->arena, &list, scope->overrides, scope->override_count);
    }
  }
  return list;
}

static mr_status refuse_scope(const mr_lowering *lowering, size_t index) {
  const mr_scoped_overrides *scope = &lowering->options->scoped_overrides[index];
  mr_fragment_info info = scope->fragment ? *scope->fragment : (mr_fragment_info){0};
  if (!info.mesh) info.mesh = scope->mesh ? scope->mesh : "any mesh";
  return mr_status_create(
      MR_INVALID_ARGUMENT, "the scoped overrides %zu, for %s, match no fragment", index,
      scope->fragment ? mr_fragment_info_text(lowering->scratch, &info) : info.mesh);
}

static mr_status find_recipes(mr_lowering *lowering) {
  const mr_partitioned *program = &lowering->program;
  size_t scope_count = lowering->options->scoped_override_count;
  bool *is_matched = MR_NEW_ARRAY(lowering->scratch, bool, scope_count);
  // The key is the body, and then whether each scope applies.
  size_t key_size = sizeof(int) + scope_count;
  int *key = mr_arena_allocate(lowering->scratch, 1, key_size);
  bool *applies = (bool *)(key + 1);
  mr_map known = {0};
  lowering->step_programs = MR_NEW_ARRAY(lowering->scratch, int, program->step_count);
  for (int s = 0; s < program->step_count; s++) {
    const mr_mpmd_step *step = &program->steps[s];
    if (step->kind != MR_MPMD_FRAGMENT) continue;
    const mr_binding *binding = lowering->body_bindings[step->body];
    *key = step->body;
    for (size_t i = 0; i < scope_count; i++) {
      applies[i] = !binding && is_in_scope(&lowering->options->scoped_overrides[i], &step->info);
      is_matched[i] |= applies[i];
    }
    void **slot = mr_map_slot(lowering->scratch, &known, key, key_size);
    if (!*slot) {
      *slot = mr_arena_copy(lowering->scratch, &lowering->recipes.count, sizeof(int));
      option_list options = binding ? (option_list){0} : merge_options(lowering, applies);
      MR_PUSH(lowering->scratch, &lowering->recipes,
              (mr_program_recipe){step->body, step, binding, options.items, (size_t)options.count});
    }
    lowering->step_programs[s] = *(int *)*slot;
  }
  for (size_t i = 0; i < scope_count; i++) {
    if (!is_matched[i]) return refuse_scope(lowering, i);
  }
  return MR_OK;
}

// For each program and argument: the calls after which it is dead, less those after which it is
// not.
static int **count_votes(const mr_lowering *lowering) {
  const mr_partitioned *program = &lowering->program;
  int **votes = MR_NEW_ARRAY(lowering->scratch, int *, lowering->recipes.count);
  for (int i = 0; i < lowering->recipes.count; i++) {
    votes[i] =
        MR_NEW_ARRAY(lowering->scratch, int, lowering->recipes.items[i].first_call->input_count);
  }
  for (int s = 0; s < program->step_count; s++) {
    const mr_mpmd_step *step = &program->steps[s];
    for (int i = 0; step->kind == MR_MPMD_FRAGMENT && i < step->input_count; i++) {
      int value = step->inputs[i];
      bool dies = lowering->is_overwritable[value] && lowering->last_uses[value] == s;
      votes[lowering->step_programs[s]][i] += dies ? 1 : -1;
    }
  }
  return votes;
}

// Whether the op can write `result` over this operand without a copy.
static bool updates(const mr_value *result, int operand) {
  const mr_op *op = result->producer;
  if (!mr_type_equal(op->operands[operand]->type, result->type)) return false;
  if (op->opcode == MR_OP_WHILE || op->opcode == MR_OP_SCATTER ||
      op->opcode == MR_OP_DYNAMIC_UPDATE_SLICE || op->opcode == MR_OP_OPTIMIZATION_BARRIER) {
    return operand == result->index;
  }
  return strcmp(op->name, "sdy.sharding_constraint") == 0 ||
         mr_opcode_has_trait(op->opcode, MR_ELEMENTWISE);
}

static bool can_take_over(const mr_lowering *lowering, const mr_mpmd_step *call, int argument,
                          int result) {
  const mr_plan_value *from = &lowering->plan.values[call->inputs[argument]];
  const mr_plan_value *to = &lowering->plan.values[call->outputs[result]];
  const mr_mpmd_value *whole = &lowering->program.values[call->inputs[argument]];
  return from->type.element != MR_TOKEN && strcmp(from->memory_kind, to->memory_kind) == 0 &&
         mr_same_layout(whole->sharding, lowering->program.values[call->outputs[result]].sharding,
                        whole->type->shape);
}

// The nearest dying argument from which the result is computed element by element, or -1. That
// finds accumulators, weights and the optimiser's moments.
static int find_updated_argument(const mr_lowering *lowering, const mr_program_recipe *recipe,
                                 int result, const int *votes) {
  const mr_function *entry = mr_module_entry(lowering->program.bodies[recipe->body].module);
  const mr_value *queue[MOST_VISITED_VALUES] = {entry->body->last->operands[result]};
  int length = 1;
  for (int next = 0; next < length; next++) {
    const mr_value *value = queue[next];
    if (!value->producer) {
      bool fits = votes[value->index] >= 0 &&
                  can_take_over(lowering, recipe->first_call, value->index, result);
      if (fits) return value->index;
      continue;
    }
    for (int i = 0; i < value->producer->operand_count && length < MOST_VISITED_VALUES; i++) {
      if (updates(value, i)) queue[length++] = value->producer->operands[i];
    }
  }
  return -1;
}

static mr_indices choose_aliases(const mr_lowering *lowering, const mr_program_recipe *recipe,
                                 int *votes) {
  int count = recipe->first_call->output_count;
  mr_indices aliases = {MR_NEW_ARRAY(lowering->arena, int, count), count};
  for (int i = 0; i < count; i++) {
    if (recipe->binding) {
      aliases.items[i] = recipe->binding->executable->image->plan.programs->result_aliases.items[i];
      continue;
    }
    aliases.items[i] = find_updated_argument(lowering, recipe, i, votes);
    if (aliases.items[i] >= 0) votes[aliases.items[i]] = -1;
  }
  return aliases;
}

static const char *name_program(const mr_lowering *lowering, int index) {
  const mr_program_recipe *recipe = &lowering->recipes.items[index];
  const mr_fragment_info *info = &recipe->first_call->info;
  mr_origin origin = info->origin_count ? info->origins[0] : (mr_origin){"unnamed", 0};
  if (recipe->binding) origin = (mr_origin){recipe->binding->function, 0};
  return mr_arena_format(lowering->arena, "%s%s_%d", origin.name,
                         origin.transpose_count ? "_backward" : "", index);
}

mr_status mr_choose_programs(mr_lowering *lowering) {
  MR_TRY(find_recipes(lowering));
  int **votes = count_votes(lowering);
  mr_plan *plan = &lowering->plan;
  plan->program_count = lowering->recipes.count;
  plan->programs = MR_NEW_ARRAY(lowering->arena, mr_device_program, plan->program_count);
  for (int i = 0; i < plan->program_count; i++) {
    const mr_program_recipe *recipe = &lowering->recipes.items[i];
    plan->programs[i] =
        (mr_device_program){.name = name_program(lowering, i),
                            .text = "",
                            .argument_count = recipe->first_call->input_count,
                            .result_aliases = choose_aliases(lowering, recipe, votes[i])};
  }
  return MR_OK;
}
