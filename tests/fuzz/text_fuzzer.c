// StableHLO text.
#include "fuzz/support/programs.h"

void mr_fuzz_make_seeds(mr_arena *arena) {
  mr_fuzz_add_file_seeds(arena, "tests/{formats/data,stored/programs}/*.mlir");
  mr_fuzz_visit_modules(arena, mr_fuzz_add_module_text);
}

mr_status mr_fuzz_try(mr_arena *arena, mr_bytes input) {
  return mr_fuzz_read_program(arena, input);
}
