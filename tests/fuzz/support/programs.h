// For the fuzzers whose input is a program.
#ifndef MESHRUN_TESTS_FUZZ_SUPPORT_PROGRAMS_H
#define MESHRUN_TESTS_FUZZ_SUPPORT_PROGRAMS_H

#include "fuzz/support/fuzzer.h"
#include "ir/module.h"

#define MR_FUZZ_EXPORTS "{examples/*,tests/*/data}/*.jaxexport"

// Visits small modules: each public function of the repository's programs with all that it calls,
// and some random programs.
typedef void (*mr_fuzz_module_visitor)(mr_module *module);
void mr_fuzz_visit_modules(mr_arena *arena, mr_fuzz_module_visitor visit);

// A visitor that adds the module's text as a seed.
void mr_fuzz_add_module_text(mr_module *module);

// Reads and verifies a program in any format, and requires that its text reads back and verifies.
mr_status mr_fuzz_read_program(mr_arena *arena, mr_bytes input);

// A mutator for libFuzzer that keeps a program's text valid.
size_t mr_fuzz_mutate_program(uint8_t *data, size_t size, size_t capacity, unsigned seed);

#endif
