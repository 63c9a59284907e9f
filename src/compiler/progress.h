// Showing a compilation's progress: the time and the program after each stage.
#ifndef MESHRUN_COMPILER_PROGRESS_H
#define MESHRUN_COMPILER_PROGRESS_H

#include "compiler/backend.h"

// Logs the time since the stage before. If dumps are asked for and `module` is not NULL, writes it
// to a numbered file.
mr_status mr_end_stage(mr_compilation *compilation, const char *name, const mr_module *module);

// The module as text for people to read, in `arena`. The data of large constants is left out.
const char *mr_summarize_module(mr_arena *arena, mr_module *module);

#endif
