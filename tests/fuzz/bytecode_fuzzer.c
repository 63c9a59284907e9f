// StableHLO's portable bytecode.
#include "formats/bytecode.h"
#include "fuzz/support/programs.h"

static void add_bytecode(mr_module *module) {
  const mr_stablehlo_version versions[] = {MR_OLDEST_STABLEHLO, MR_NEWEST_STABLEHLO};
  for (size_t i = 0; i < MR_COUNT_OF(versions); i++) {
    mr_writer bytes = {.arena = module->arena};
    mr_status lack = mr_write_bytecode(&bytes, module, versions[i]);
    if (!lack) mr_fuzz_add_seed((mr_bytes){bytes.data, bytes.size});
    mr_status_destroy(lack);
  }
}

void mr_fuzz_make_seeds(mr_arena *arena) {
  mr_fuzz_visit_modules(arena, add_bytecode);
}

mr_status mr_fuzz_try(mr_arena *arena, mr_bytes input) {
  return mr_is_bytecode(input) ? mr_fuzz_read_program(arena, input) : MR_OK;
}
