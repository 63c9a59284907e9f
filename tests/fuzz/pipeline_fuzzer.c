// A pipeline's configuration, and the cutting of a small program by it.
#include "meshrun/pipeline.h"

#include "fuzz/support/fuzzer.h"
#include "meshrun/plan.h"
#include "meshrun/program.h"

#define FRAGMENT(mesh, name, counter)                                                             \
  "{\"mesh\": \"" mesh "\", \"origins\": [{\"name\": \"" name "\"}], \"call_counter\": " #counter \
  "}"

#define MESHES                                                                    \
  "\"meshes\": [{\"name\": \"m0\", \"axes\": [{\"name\": \"x\", \"size\": 2}]}, " \
  "{\"name\": \"m1\", \"devices\": [2]}], \"assignment\": {\"front\": \"m0\", "   \
  "\"back\": {\"mesh\": \"m1\", \"stage\": 1}}"

void mr_fuzz_make_seeds(mr_arena *arena) {
  mr_fuzz_add_file_seeds(arena, "{examples/*,tests/stored/*}/pipeline.json");
  mr_fuzz_add_text_seed("auto:2");
  mr_fuzz_add_text_seed("{\"auto\": 3, \"schedule\": \"GPipe\", \"donate\": [0]}");
  mr_fuzz_add_text_seed("{" MESHES
                        ", \"input_meshes\": [\"m0#pinned_host\", null], \"output_meshes\": "
                        "[\"m1\"], \"options\": {\"infer_transfers\": true, "
                        "\"split_bwd_fragments\": true, \"fragment_remat\": true}}");
  mr_fuzz_add_text_seed("{" MESHES ", \"schedule_rules\": [[" FRAGMENT(
      "m0", "front", 1) ", " FRAGMENT("m0", "front", 0) "]]}");
  mr_fuzz_add_text_seed(
      "{" MESHES ", \"merge_rules\": [{\"sources\": [" FRAGMENT("m0", "front", 0) ", " FRAGMENT(
          "m0", "front", 1) "], \"target\": " FRAGMENT("m0", "front", 0) "}]}");
}

static const mr_program *staged_program(void) {
  static mr_program *program;
  if (program) return program;
  mr_program_options options = {sizeof options, &mr_fuzz_allocator};
  mr_fuzz_require(mr_program_read_file("tests/stored/programs/pipelined.mlir", &options, &program),
                  "reading the program");
  return program;
}

mr_status mr_fuzz_try(mr_arena *arena, mr_bytes input) {
  (void)arena;
  const mr_program *program = staged_program();
  mr_pipeline_config *config = NULL;
  MR_TRY(mr_pipeline_config_read(input.data, input.size, &mr_fuzz_allocator, &config));
  mr_program *lowered = NULL;
  mr_status status = mr_pipeline_lower(program, config, &lowered);
  mr_program_destroy(lowered);
  mr_pipeline_config_destroy(config);
  return status;
}
