// The header and records of an .mrx file. Its code is trusted, so it is checked but never run.
#include <string.h>

#include "base/hash.h"
#include "fuzz/support/fuzzer.h"
#include "meshrun/meshrun.h"

enum { SIZE_OFFSET = 16, CHECKSUM_OFFSET = 24, CHECKED_OFFSET = 32, HEADER_SIZE = 64 };

void mr_fuzz_make_seeds(mr_arena *arena) {
  mr_fuzz_add_file_seeds(arena, "tests/stored/*/*.mrx");
}

// Without this, hardly an input would get past the header.
static mr_bytes with_true_header(mr_arena *arena, mr_bytes input) {
  char *bytes = mr_arena_copy(arena, input.data, input.size);
  uint64_t size = input.size;
  uint64_t checksum = mr_hash_bytes(bytes + CHECKED_OFFSET, input.size - CHECKED_OFFSET);
  memcpy(bytes + SIZE_OFFSET, &size, sizeof size);
  memcpy(bytes + CHECKSUM_OFFSET, &checksum, sizeof checksum);
  return (mr_bytes){bytes, input.size};
}

static mr_client *shared_client(bool is_compile_only) {
  static mr_client *clients[2];
  mr_topology topology = {sizeof topology, .device_count = 4};
  mr_client_options options = {sizeof options, .device_count = 4, .allocator = &mr_fuzz_allocator,
                               .topology = is_compile_only ? &topology : NULL};
  mr_client **client = &clients[is_compile_only];
  if (!*client) mr_fuzz_require(mr_client_create(&options, client), "making a client");
  return *client;
}

static mr_status inspect(mr_bytes bytes) {
  mr_executable *executable = NULL;
  MR_TRY(mr_executable_deserialize(shared_client(true), bytes.data, bytes.size, NULL, &executable));
  mr_blob blob = {0};
  mr_status_destroy(mr_executable_print_plan(executable, &blob));
  mr_blob_destroy(&blob);
  mr_status_destroy(mr_executable_serialize(executable, &blob));
  mr_blob_destroy(&blob);
  mr_status status = mr_client_can_load(shared_client(false), executable);
  mr_executable_destroy(executable);
  return status;
}

mr_status mr_fuzz_try(mr_arena *arena, mr_bytes input) {
  mr_status status = inspect(input);
  if (!status || input.size < HEADER_SIZE) return status;
  mr_status_destroy(status);
  return inspect(with_true_header(arena, input));
}
