// What each NAME_fuzzer.c defines, and what they all share. See docs/robustness.md.
#ifndef MESHRUN_TESTS_FUZZ_SUPPORT_FUZZER_H
#define MESHRUN_TESTS_FUZZ_SUPPORT_FUZZER_H

#include "base/bytes.h"

// A fuzzer defines these two. Both run under a guard, in an arena that is destroyed afterwards.
// The first hands its seeds to mr_fuzz_add_seed. The second returns why it refused the input, if
// it did: any error but MR_INTERNAL is a fair answer.
void mr_fuzz_make_seeds(mr_arena *arena);
mr_status mr_fuzz_try(mr_arena *arena, mr_bytes input);

void mr_fuzz_add_seed(mr_bytes seed);
void mr_fuzz_add_text_seed(const char *seed);

// Adds each file that fits a shell pattern, which starts at the repository's root.
void mr_fuzz_add_file_seeds(mr_arena *arena, const char *pattern);

// Calls `visit` with the contents of each such file.
typedef void (*mr_fuzz_visitor)(mr_arena *arena, mr_bytes contents);
void mr_fuzz_visit_files(mr_arena *arena, const char *pattern, mr_fuzz_visitor visit);

// Reports a finding, unless `status` is MR_OK or says that memory ran out.
void mr_fuzz_require(mr_status status, const char *activity);

// Refuses what would pass 256 MiB in use, so that a huge request is an error and not a finding.
// Each buffer ends at a closed page, since the sanitizers cannot see into generated code.
extern const mr_allocator mr_fuzz_allocator;

#endif
