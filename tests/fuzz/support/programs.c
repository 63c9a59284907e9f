#include "fuzz/support/programs.h"

#include <string.h>

#include "compiler/passes/transforms.h"
#include "formats/program.h"
#include "formats/text.h"
#include "ir/clone.h"
#include "ir/verify.h"
#include "support/random_program.h"

// Large seeds only slow a fuzzer down.
enum { RANDOM_PROGRAM_COUNT = 60, LARGEST_SEED = 5000 };

#define TEXTS "tests/{*,*/*}/{data,programs}/*.mlir"
#define CASE_DIVIDER "// -----"

static mr_fuzz_module_visitor visit_module;

static mr_bytes print(const mr_module *module, bool with_locations) {
  mr_writer text = {.arena = module->arena};
  mr_print_module(&text, module, (mr_print_options){with_locations});
  return (mr_bytes){text.data, text.size};
}

static void visit_if_small(mr_module *module) {
  if (print(module, false).size <= LARGEST_SEED) visit_module(module);
}

static void visit_functions(mr_arena *arena, mr_bytes contents) {
  mr_module *whole = NULL;
  mr_fuzz_require(mr_read_program(arena, contents, (mr_read_options){"seed"}, &whole), "a seed");
  for (int chosen = 0; chosen < whole->functions.count; chosen++) {
    if (!whole->functions.items[chosen]->is_public) continue;
    if (chosen && mr_module_find_function(whole, "main")) continue;
    mr_module *part = mr_clone_module(arena, whole, false);
    for (int i = 0; i < part->functions.count; i++) {
      part->functions.items[i]->is_public = i == chosen;
    }
    // Inlining drops the other functions. What it refuses still serves as a seed.
    if (!mr_module_find_function(part, "main")) mr_status_destroy(mr_inline(part));
    visit_if_small(part);
  }
}

static void visit_cases(mr_arena *arena, mr_bytes contents) {
  const char *start = contents.data;
  const char *end = start + contents.size;
  while (start < end) {
    const char *next = memmem(start + 1, end - start - 1, CASE_DIVIDER, strlen(CASE_DIVIDER));
    if (!next) next = end;
    visit_functions(arena, (mr_bytes){start, next - start});
    start = next;
  }
}

void mr_fuzz_visit_modules(mr_arena *arena, mr_fuzz_module_visitor visit) {
  visit_module = visit;
  mr_fuzz_visit_files(arena, TEXTS, visit_cases);
  mr_fuzz_visit_files(arena, MR_FUZZ_EXPORTS, visit_functions);
  for (uint64_t seed = 1; seed <= RANDOM_PROGRAM_COUNT; seed++) {
    visit_if_small(mr_generate_program(arena, seed).module);
  }
}

void mr_fuzz_add_module_text(mr_module *module) {
  mr_fuzz_add_seed(print(module, false));
}

mr_status mr_fuzz_read_program(mr_arena *arena, mr_bytes input) {
  mr_module *module = NULL;
  MR_TRY(mr_read_program(arena, input, (mr_read_options){"input"}, &module));
  MR_TRY(mr_verify_module(module));
  mr_module *again = NULL;
  mr_status status = mr_parse_text(arena, print(module, true), "printed", &again);
  // An attribute of another dialect is kept as it came, whatever it holds.
  if (status) return status;
  mr_fuzz_require(mr_verify_module(again), "verifying the printed text");
  return MR_OK;
}
