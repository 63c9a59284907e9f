// A plan as text for people to read.
#include "runtime/plan.h"
#include "runtime/types.h"

static void print_values(mr_writer *writer, mr_indices values) {
  for (int i = 0; i < values.count; i++) {
    mr_write_format(writer, "%s%%%d", i ? ", " : "", values.items[i]);
  }
}

static void print_place(mr_writer *writer, const mr_plan *plan, const char *word, int index) {
  const mr_plan_value *value = &plan->values[index];
  mr_write_format(writer, " %s %s%s%s : %s", word, plan->meshes[value->mesh].name,
                  *value->memory_kind ? "#" : "", value->memory_kind, MR_TYPE_TEXT(value->type));
}

static void print_call(mr_writer *writer, const mr_plan *plan, const mr_step *step) {
  const mr_device_program *program = &plan->programs[step->program];
  mr_write_format(writer, "call @%s(", program->name);
  print_values(writer, step->inputs);
  mr_write_text(writer, ")");
  const char *separator = " overwriting ";
  for (int i = 0; i < program->result_aliases.count; i++) {
    int alias = program->result_aliases.items[i];
    if (alias < 0 || mr_step_keeps(step, step->inputs.items[alias])) continue;
    mr_write_format(writer, "%s%%%d", separator, step->inputs.items[alias]);
    separator = ", ";
  }
  if (step->name) mr_write_format(writer, "  // %s", step->name);
}

static void print_step(mr_writer *writer, const mr_plan *plan, const mr_step *step) {
  static const char *const verbs[MR_STEP_KIND_COUNT] = {
      [MR_STEP_TRANSFER] = "send", [MR_STEP_FREE] = "free",       [MR_STEP_RECEIVE] = "receive",
      [MR_STEP_OFFER] = "offer",   [MR_STEP_RESHARD] = "reshard",
  };
  mr_write_text(writer, "  ");
  print_values(writer, step->outputs);
  if (step->outputs.count) mr_write_text(writer, " = ");
  if (step->kind == MR_STEP_CALL) {
    print_call(writer, plan, step);
  } else {
    mr_write_format(writer, "%s ", verbs[step->kind]);
    print_values(writer, step->inputs);
  }
  if ((step->kind == MR_STEP_TRANSFER || step->kind == MR_STEP_RESHARD) && step->outputs.count) {
    print_place(writer, plan, "to", step->outputs.items[0]);
  }
  mr_write_text(writer, "\n");
}

static void print_ports(mr_writer *writer, const mr_plan *plan, const char *word,
                        mr_indices values) {
  for (int i = 0; i < values.count; i++) {
    mr_write_format(writer, "%s %d is %%%d", word, i, values.items[i]);
    print_place(writer, plan, "on", values.items[i]);
    mr_write_text(writer, "\n");
  }
}

void mr_plan_print(mr_writer *writer, const mr_plan *plan) {
  print_ports(writer, plan, "argument", plan->arguments);
  for (int m = 0; m < plan->mesh_count; m++) {
    const mr_plan_mesh *mesh = &plan->meshes[m];
    mr_write_format(writer, "mesh %s\n", mesh->name);
    for (int i = 0; i < mesh->step_count; i++) print_step(writer, plan, &mesh->steps[i]);
  }
  print_ports(writer, plan, "result", plan->results);
}
