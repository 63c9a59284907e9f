#include "session.h"

static mr_status optimize(session *work) {
  const command_line *line = work->line;
  if (line->lists_passes) {
    for (int i = 0; mr_pass_name(i); i++) printf("%-22s %s\n", mr_pass_name(i), mr_pass_summary(i));
    return MR_OK;
  }
  if (line->operand_count == 0) {
    return BAD_INPUT("a file is missing; usage: meshrun opt %s", opt_command.operands);
  }
  TRY(read_program(work, true));
  if (line->passes) {
    mr_program *changed = NULL;
    TRY(mr_program_run_passes(work->program, line->passes, &changed));
    mr_program_destroy(work->program);
    work->program = changed;
  }
  return mr_program_save(work->program, line->shows_locations, line->output ? line->output : "-");
}

static mr_status opt(const command_line *line) {
  session work = {.line = line};
  return end_session(&work, optimize(&work));
}

const command opt_command = {
    "opt",
    "PROGRAM [--passes LIST] [-o FILE]",
    0,
    1,
    "-o --passes --list --locations --entry --platform ",
    "Verify a program, run passes on it, and print it as StableHLO text",
    "examples:\n"
    "  meshrun opt model.jaxexport\n"
    "  meshrun opt model.mlir --passes inline,simplify -o simple.mlir\n"
    "  meshrun opt --list\n",
    opt,
};
