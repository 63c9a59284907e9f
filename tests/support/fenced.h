// Runs a program as native code, on buffers that fault when it steps outside them.
#ifndef MESHRUN_TESTS_SUPPORT_FENCED_H
#define MESHRUN_TESTS_SUPPORT_FENCED_H

#include "support/random_program.h"

// Sanitizers cannot see into generated code, so this memory lies between two closed pages, and
// touches one of them. It lasts as long as the arena.
char *mr_allocate_fenced(mr_arena *arena, size_t size, bool touches_end);

// `passes` must leave the engine's form. It also fails if an argument that is not donated changes.
// `dump_directory` may be NULL.
mr_status mr_run_fenced(mr_arena *arena, const mr_random_program *program, const char *passes,
                        const char *dump_directory, const mr_attribute **out_results);

#endif
