#include "compiler/codegen/plan/print.h"

#include <inttypes.h>

#include "compiler/loops/print.h"

static void print_values(mr_writer *writer, const char *label, mr_value_list values) {
  mr_write_format(writer, " %s", label);
  for (int i = 0; i < values.count; i++) {
    mr_write_format(writer, " %%%d:", values.items[i]->id);
    mr_type_print(writer, values.items[i]->type);
  }
}

static void print_copies(mr_writer *writer, const mr_copy_list *copies) {
  for (int i = 0; i < copies->count; i++)
    mr_write_format(writer, "copy %" PRId64 " bytes\n", copies->items[i].size);
}

static void print_sequence(mr_writer *writer, const mr_sequence *sequence) {
  for (int i = 0; i < sequence->steps.count; i++) {
    const mr_step *step = sequence->steps.items[i];
    print_copies(writer, &step->first_copies);
    if (step->op)
      mr_write_format(writer, "%s ", mr_get_text(step->op->attributes, "kernel", step->op->name));
    if (step->routine) mr_write_format(writer, "@%s", step->routine->name);
    if (step->kind == MR_STEP_VIEW) mr_write_text(writer, "as a view");
    if (step->swaps.count) mr_write_format(writer, "with %d swaps", step->swaps.count);
    if (step->band_count)
      mr_write_format(writer, " in %" PRId64 " bands, %" PRId64 " deep,", step->band_count,
                      step->sweep_depth);
    print_values(writer, "makes", mr_step_results(writer->arena, step));
    print_values(writer, "from", mr_step_reads(writer->arena, step));
    mr_write_text(writer, "\n");
    if (step->fused) mr_print_loops(writer, &step->fused->loops);
    for (int j = 0; j < step->sequence_count; j++) {
      mr_write_text(writer, "{\n");
      print_sequence(writer, &step->sequences[j]);
      mr_write_text(writer, "}\n");
    }
  }
  print_copies(writer, &sequence->final_copies);
}

void mr_print_native_plan(mr_writer *writer, const mr_native_plan *plan) {
  mr_write_format(writer, "arena of %" PRId64 " bytes, %d routines\n", plan->arena_size,
                  plan->routines.count);
  print_sequence(writer, &plan->body);
}
