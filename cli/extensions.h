// The user's own code: --load, --llvm-ir and --llvm-option.
#ifndef MESHRUN_CLI_EXTENSIONS_H
#define MESHRUN_CLI_EXTENSIONS_H

#include "command.h"

// Loads the libraries, sets LLVM's options, and reads the modules into the line. Free those
// whatever the status.
mr_status load_extensions(command_line *line);
void free_extensions(command_line *line);

#endif
