// Serialized JAX exports.
#include "formats/jax/export.h"
#include "fuzz/support/programs.h"

void mr_fuzz_make_seeds(mr_arena *arena) {
  mr_fuzz_add_file_seeds(arena, MR_FUZZ_EXPORTS);
}

mr_status mr_fuzz_try(mr_arena *arena, mr_bytes input) {
  return mr_is_jax_export(input) ? mr_fuzz_read_program(arena, input) : MR_OK;
}
