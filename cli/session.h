// The program that a command names, and the client and executable that it makes from it.
#ifndef MESHRUN_CLI_SESSION_H
#define MESHRUN_CLI_SESSION_H

#include "inputs.h"
#include "profiling.h"

// Start one as `session work = {.line = line}`.
typedef struct session {
  const command_line *line;
  mr_program *program;            // Either this, or the next.
  mr_executable *saved;           // Not loaded.
  const mr_signature *signature;  // Of either.
  mr_executable *earlier;         // The saved executable that `program` came from, or NULL.
  mr_pipeline_config *pipeline;   // Or NULL.
  mr_client *client;
  mr_executable *executable;
  inputs inputs;
  profiling profiling;
  double compile_seconds;  // Reading and compiling so far.
} session;

// Reads the first operand. With `wants_source`, a saved executable gives the program in it.
mr_status read_program(session *work, bool wants_source);

// With `is_compile_only`, the client is for the target of the command line. By default it has the
// devices that the program needs, if one has been read.
mr_status open_client(session *work, bool is_compile_only);

// Compiles the program, or loads the saved executable. `types` may be NULL.
mr_status make_executable(session *work, const mr_array_type *types);

// Does all of the above, uploads the inputs, and specialises the executable for them.
// A benchmark may go without inputs, and neither borrows them nor uses the cache.
mr_status prepare_call(session *work, bool is_benchmark);

// NULL if there is no place for one.
const char *default_cache_directory(char *path, size_t capacity);

// The options of the command line. Of the overrides, `out_override` holds the one that there is.
mr_compile_options compile_options(const command_line *line, mr_option *out_override);

// Passes `status` through.
mr_status end_session(session *work, mr_status status);

#endif
