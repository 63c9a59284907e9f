// Shardings as Shardy's text, XLA's text and XLA's protobuf.
#include "meshrun/sharding.h"

#include <stdlib.h>

#include "fuzz/support/fuzzer.h"

static const mr_mesh_description mesh = {sizeof mesh, (const char *const[]){"x", "y"},
                                         (const int[]){4, 2}, NULL, 2};

void mr_fuzz_make_seeds(mr_arena *arena) {
  (void)arena;
  mr_fuzz_add_text_seed("#sdy.sharding<@m, [{\"x\":(1)2, ?}p1, {}], replicated={\"y\"}>");
  mr_fuzz_add_text_seed(
      "#sdy.sharding<mesh<[\"a\"=2, \"b\"=2], device_ids=[3, 1, 2, 0]>, [{\"b\"}], "
      "unreduced={\"a\"}>");
  static const char *const in_xla[] = {
      "{replicated}",
      "{maximal device=3}",
      "{devices=[2,4]<=[4,2]T(1,0)}",
      "{devices=[2,1,4]0,2,4,6,1,3,5,7 last_tile_dim_replicate}",
      "{devices=[2,2,2]<=[8] last_tile_dims={manual, replicated}}",
      "{{manual}, {unknown shard_as 1}, {devices=[8]<=[8]}}",
  };
  for (size_t i = 0; i < MR_COUNT_OF(in_xla); i++) {
    mr_xla_sharding *sharding = NULL;
    mr_blob proto = {0};
    mr_fuzz_add_text_seed(in_xla[i]);
    mr_fuzz_require(mr_xla_sharding_from_text(NULL, in_xla[i], &sharding), in_xla[i]);
    mr_fuzz_require(mr_xla_sharding_to_proto(NULL, sharding, &proto), in_xla[i]);
    mr_fuzz_add_seed((mr_bytes){proto.data, proto.size});
    mr_blob_destroy(&proto);
    mr_xla_sharding_destroy(sharding);
  }
}

static void release_sharding(void *sharding) {
  mr_sharding_release(sharding);
}

static void destroy_xla_sharding(void *sharding) {
  mr_xla_sharding_destroy(sharding);
}

static void check_domain(const mr_sharding *sharding) {
  int64_t dimensions[MR_MAX_RANK];
  int64_t starts[MR_MAX_RANK];
  int64_t sizes[MR_MAX_RANK];
  mr_array_type type = {MR_I8, mr_sharding_rank(sharding), dimensions};
  for (int i = 0; i < type.rank; i++) dimensions[i] = 3;
  int last = mr_sharding_device_count(sharding) - 1;
  mr_status status = mr_sharding_index_domain(sharding, type, last, starts, sizes);
  for (int i = 0; !status && i < type.rank; i++) {
    if (starts[i] < 0 || sizes[i] < 0 || starts[i] + sizes[i] > dimensions[i]) abort();
  }
  mr_status_destroy(status);
}

// Takes `sharding`, which is NULL if it was refused.
static void check_sharding(mr_arena *arena, mr_sharding *sharding) {
  if (!sharding) return;
  mr_arena_defer(arena, release_sharding, sharding);
  mr_sharding *again = NULL;
  mr_fuzz_require(
      mr_sharding_from_text(&mr_fuzz_allocator, mr_sharding_to_text(sharding), NULL, &again),
      "reading a printed sharding");
  mr_arena_defer(arena, release_sharding, again);
  if (!mr_sharding_equivalent(sharding, again)) abort();
  check_domain(again);
  mr_xla_sharding *in_xla = NULL;
  mr_status_destroy(mr_sharding_to_xla(again, &in_xla));
  mr_xla_sharding_destroy(in_xla);
}

mr_status mr_fuzz_try(mr_arena *arena, mr_bytes input) {
  const mr_allocator *allocator = &mr_fuzz_allocator;
  const char *text = mr_arena_copy_text(arena, input.data, input.size);
  for (int has_mesh = 0; has_mesh < 2; has_mesh++) {
    mr_sharding *sharding = NULL;
    mr_status_destroy(mr_sharding_from_text(allocator, text, has_mesh ? &mesh : NULL, &sharding));
    check_sharding(arena, sharding);
  }

  mr_xla_sharding *in_xla = NULL;
  MR_TRY(*text == '{' ? mr_xla_sharding_from_text(allocator, text, &in_xla)
                      : mr_xla_sharding_from_proto(allocator, input.data, input.size, &in_xla));
  mr_arena_defer(arena, destroy_xla_sharding, in_xla);
  mr_blob blob = {0};
  mr_fuzz_require(mr_xla_sharding_to_text(allocator, in_xla, &blob), "printing XLA's form");
  mr_blob_destroy(&blob);
  mr_fuzz_require(mr_xla_sharding_to_proto(allocator, in_xla, &blob), "writing XLA's form");
  mr_blob_destroy(&blob);
  mr_sharding *converted = NULL;
  MR_TRY(mr_sharding_from_xla(allocator, in_xla, NULL, &converted));
  check_sharding(arena, converted);
  return MR_OK;
}
