// The bytes of the file that a command names as its program.
#ifndef MESHRUN_CLI_PROGRAM_FILE_H
#define MESHRUN_CLI_PROGRAM_FILE_H

#include "support.h"

typedef struct program_file {
  const char *name;  // For messages.
  char *data;
  size_t size;
  bool is_mapped;
} program_file;

// The path "-" is standard input. Close the file whatever the status.
mr_status open_program_file(const char *path, program_file *out_file);
void close_program_file(program_file *file);

#endif
