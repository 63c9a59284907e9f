#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "command.h"
#include "extensions.h"
#include "ranks.h"
#include "terminal.h"

enum { EXIT_DONE = 0, EXIT_FAILED = 1, EXIT_BAD_INPUT = 2 };

static const command *const commands[] = {&run_command,     &bench_command,   &compile_command,
                                          &inspect_command, &check_command,   &opt_command,
                                          &grad_command,    &profile_command, &devices_command,
                                          &serve_command,   &simulate_command};

static void print_help(FILE *stream) {
  fputs(
      "meshrun runs tensor programs: JAX exports, StableHLO text or bytecode, and saved\n"
      "executables.\n\nusage: meshrun COMMAND ...\n\n",
      stream);
  for (size_t i = 0; i < COUNT_OF(commands); i++) {
    fprintf(stream, "  %-9s %s\n", commands[i]->name, commands[i]->summary);
  }
  fputs(
      "\nexamples:\n"
      "  meshrun run model.jaxexport inputs.npz -o results.npz\n"
      "  meshrun run step.mlir '[1, 2, 3]' rate=0.5\n"
      "  meshrun bench model.jaxexport weights.safetensors x.npy --threads 1\n"
      "  meshrun compile model.jaxexport -o model.mrx --cpu x86-64-v3\n"
      "\n`meshrun COMMAND --help` tells more. The exit status is 0 when done, 1 if a check or\n"
      "the run failed, and 2 for bad usage or bad input.\n",
      stream);
}

static int exit_status(mr_status_code code) {
  switch (code) {
    case MR_STATUS_OK:
      return EXIT_DONE;
    case MR_INVALID_ARGUMENT:
    case MR_NOT_FOUND:
    case MR_PERMISSION_DENIED:
    case MR_FAILED_PRECONDITION:
    case MR_OUT_OF_RANGE:
    case MR_UNIMPLEMENTED:
    case MR_DATA_LOSS:
    case MR_UNAUTHENTICATED:
      return EXIT_BAD_INPUT;
    default:
      return EXIT_FAILED;
  }
}

static mr_status find_command(const char *name, const command **out_command) {
  suggestion search = {.word = name};
  for (size_t i = 0; i < COUNT_OF(commands); i++) {
    *out_command = commands[i];
    if (strcmp(commands[i]->name, name) == 0) return MR_OK;
    consider(&search, commands[i]->name);
  }
  return BAD_INPUT("unknown command '%s'%s", name,
                   search.best ? suggestion_text(&search) : "; see `meshrun --help`");
}

static mr_status dispatch(int count, char **arguments) {
  const char *name = arguments[0];
  if (strcmp(name, "--version") == 0) {
    printf("meshrun %s\n", mr_version());
    return MR_OK;
  }
  bool asks_help =
      strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0 || strcmp(name, "help") == 0;
  if (asks_help && count == 1) {
    print_help(stdout);
    return MR_OK;
  }
  const command *chosen = NULL;
  TRY(find_command(asks_help ? arguments[1] : name, &chosen));
  command_line line = {.wants_help = asks_help};
  mr_status status =
      asks_help ? MR_OK : parse_command_line(chosen, count - 1, arguments + 1, &line);
  if (line.wants_help) {
    print_command_help(chosen);
  } else if (!status) {
    status = load_extensions(&line);
    if (!status) status = run_on_ranks(chosen, &line);
  }
  free_extensions(&line);
  free((void *)line.operands);
  return status;
}

int main(int count, char **arguments) {
  if (count < 2) {
    print_help(stderr);
    return EXIT_BAD_INPUT;
  }
  // A closed pipe and a limit on file size are then errors like any other.
  signal(SIGPIPE, SIG_IGN);
  signal(SIGXFSZ, SIG_IGN);
  mr_status status = dispatch(count - 1, arguments + 1);
  hide_progress();
  bool has_lost_output = fflush(stdout) != 0 || ferror(stdout);
  if (has_lost_output && !status) {
    status = FAILURE("cannot write to standard output: %s", strerror(errno));
  }
  const char *message = status ? mr_status_message(status) : "";
  const char *label = takes_colors(stderr) ? "\033[1;31mmeshrun:\033[0m" : "meshrun:";
  if (*message) fprintf(stderr, "%s %s\n", label, message);
  int result = exit_status(mr_status_get_code(status));
  mr_status_destroy(status);
  return result;
}
