// Loop nests as text, for the compiler's dumps.
#ifndef MESHRUN_COMPILER_LOOPS_PRINT_H
#define MESHRUN_COMPILER_LOOPS_PRINT_H

#include "base/bytes.h"
#include "compiler/loops/schedule.h"

void mr_print_loops(mr_writer *writer, const mr_loops *loops);

#endif
