#include "session.h"

static mr_status link_file(mr_ir_module *module, const char *path) {
  mr_program *program = NULL;
  mr_ir_module *source = NULL;
  mr_status status = mr_program_read_file(path, NULL, &program);
  if (!status) status = mr_ir_module_from_program(program, &source);
  if (!status)
    status =
        mr_status_add_context(mr_ir_module_link(module, source, NULL, NULL), "linking %s", path);
  mr_ir_module_destroy(source);
  mr_program_destroy(program);
  return status;
}

static mr_status link_files(session *work) {
  const word_list *paths = &work->line->links;
  mr_ir_module *module = NULL;
  mr_program *linked = NULL;
  mr_status status = mr_ir_module_from_program(work->program, &module);
  for (int i = 0; !status && i < paths->count; i++) status = link_file(module, paths->items[i]);
  if (!status) status = mr_ir_module_to_program(module, &linked);
  mr_ir_module_destroy(module);
  TRY(status);
  mr_program_destroy(work->program);
  work->program = linked;
  return MR_OK;
}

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
  if (line->links.count) TRY(link_files(work));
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
    "-o --passes --link --load --list --locations --entry --platform ",
    "Verify a program, run passes on it, and print it as StableHLO text",
    "examples:\n"
    "  meshrun opt model.jaxexport\n"
    "  meshrun opt model.mlir --passes inline,simplify -o simple.mlir\n"
    "  meshrun opt model.mlir --link library.mlir --load ./my_passes.so --passes mine\n"
    "  meshrun opt --list\n",
    opt,
};
