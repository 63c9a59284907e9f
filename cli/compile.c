#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "session.h"

// The inputs serve only to give their shapes, so they go to a CPU client whatever the target.
static mr_status compile_for_inputs(session *work) {
  TRY(bind_inputs(&work->inputs, work->line, work->signature, false));
  mr_client *host = NULL;
  TRY(mr_client_create(NULL, &host));
  mr_status status = upload_inputs(&work->inputs, work->signature, mr_client_device(host, 0), true);
  mr_client_destroy(host);
  TRY(status);
  mr_array_type *types = input_types(&work->inputs);
  status = make_executable(work, types);
  free(types);
  return status;
}

static mr_status compile_and_save(session *work) {
  const command_line *line = work->line;
  if (!line->output) return BAD_INPUT("compile needs a file to write: -o FILE.mrx");
  if (line->shapes && line->operand_count > 1)
    return BAD_INPUT("give --shapes or inputs, not both");
  TRY(read_program(work, true));
  TRY(open_client(work, line->target || line->cpu));
  TRY(line->operand_count > 1 ? compile_for_inputs(work) : make_executable(work, NULL));
  if (work->signature->is_symbolic) {
    fprintf(stderr,
            "meshrun: the shapes are symbolic, so %s is compiled only when it is called, which "
            "libmeshrun_rt cannot do; bind them with --shapes\n",
            line->output);
  }
  return mr_executable_save(work->executable, line->output);
}

static mr_status compile(const command_line *line) {
  session work = {.line = line};
  return end_session(&work, compile_and_save(&work));
}

const command compile_command = {
    "compile",
    "PROGRAM [INPUTS...] -o FILE.mrx [--target TRIPLE] [--cpu NAME] [--shapes b=8,n=3]",
    1,
    INT_MAX,
    "-o --target --cpu --ignore-extra " COMPILE_FLAGS CLIENT_FLAGS,
    "Save a program as native code, which libmeshrun_rt runs without a compiler",
    "By default the code is for this machine's own CPU. --shapes, or example INPUTS, bind\n"
    "symbolic dimensions. A saved executable is compiled again from the source in it.\n\n"
    "examples:\n"
    "  meshrun compile model.jaxexport -o model.mrx --cpu x86-64-v3\n"
    "  meshrun compile model.jaxexport -o arm.mrx --target aarch64-linux-gnu --shapes b=8\n",
    compile,
};
