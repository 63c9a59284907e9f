// libFuzzer's entry points, and the writing of seeds.
#include "fuzz/support/fuzzer.h"

#include <glob.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/hash.h"

// If it is set, the fuzzer writes its seeds into this directory, and ends.
#define SEED_DIRECTORY "MESHRUN_FUZZ_SEEDS"

int LLVMFuzzerInitialize(int *count, char ***arguments);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

void mr_fuzz_require(mr_status status, const char *activity) {
  if (!status) return;
  if (mr_status_get_code(status) == MR_RESOURCE_EXHAUSTED) {
    mr_status_destroy(status);
    mr_guard_out_of_memory();
  }
  fprintf(stderr, "finding: %s: %s\n", activity, mr_status_message(status));
  abort();
}

void mr_fuzz_add_seed(mr_bytes seed) {
  char path[4096];
  snprintf(path, sizeof path, "%s/seed-%016" PRIx64, getenv(SEED_DIRECTORY),
           mr_hash_bytes(seed.data, seed.size));
  FILE *file = fopen(path, "wb");
  if (file && fwrite(seed.data, 1, seed.size, file) == seed.size && fclose(file) == 0) return;
  perror(path);
  abort();
}

void mr_fuzz_add_text_seed(const char *seed) {
  mr_fuzz_add_seed((mr_bytes){seed, strlen(seed)});
}

void mr_fuzz_visit_files(mr_arena *arena, const char *pattern, mr_fuzz_visitor visit) {
  glob_t paths;
  if (glob(pattern, GLOB_BRACE, NULL, &paths) != 0) {
    fprintf(stderr, "no file fits %s; start the fuzzer in the repository's root\n", pattern);
    abort();
  }
  for (size_t i = 0; i < paths.gl_pathc; i++) {
    mr_file file;
    mr_fuzz_require(mr_file_read(NULL, paths.gl_pathv[i], &file), "reading a seed");
    visit(arena, (mr_bytes){file.data, file.size});
    mr_file_close(&file);
  }
  globfree(&paths);
}

static void add_contents(mr_arena *arena, mr_bytes contents) {
  (void)arena;
  mr_fuzz_add_seed(contents);
}

void mr_fuzz_add_file_seeds(mr_arena *arena, const char *pattern) {
  mr_fuzz_visit_files(arena, pattern, add_contents);
}

static mr_status make_seeds(void *arena) {
  mr_fuzz_make_seeds(arena);
  return MR_OK;
}

int LLVMFuzzerInitialize(int *count, char ***arguments) {
  (void)count;
  (void)arguments;
  if (!getenv(SEED_DIRECTORY)) return 0;
  mr_arena *arena = mr_arena_create(NULL);
  mr_status status = mr_guard(make_seeds, arena);
  mr_arena_destroy(arena);
  exit(status ? EXIT_FAILURE : EXIT_SUCCESS);
}

typedef struct trial {
  mr_arena *arena;
  mr_bytes input;
} trial;

static mr_status try_guarded(void *state) {
  const trial *attempt = state;
  return mr_fuzz_try(attempt->arena, attempt->input);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  trial attempt = {mr_arena_create(&mr_fuzz_allocator), {data, size}};
  mr_status status = mr_guard(try_guarded, &attempt);
  if (mr_status_get_code(status) == MR_INTERNAL) mr_fuzz_require(status, "an internal error");
  if (status && getenv("MESHRUN_FUZZ_EXPLAIN")) puts(mr_status_message(status));
  mr_status_destroy(status);
  mr_arena_destroy(attempt.arena);
  return 0;
}
