// An image of this back end has no code. In its place the first program keeps the recipes of a
// pipeline's bound executables, without which the server could not compile the image again.
#include "backends/remote/compile.h"

#include <string.h>

#include "backends/remote/connection.h"
#include "runtime/executable.h"

mr_status mr_remote_prepare_compiler(mr_client *client) {
  return mr_remote_ask(mr_remote_of(client), (mr_remote_request){MR_REMOTE_PREPARE}, (mr_bytes){0},
                       NULL);
}

uint64_t mr_remote_identify_target(const mr_client *client) {
  return mr_remote_of(client)->identity;
}

static mr_recipe recipe_of(mr_arena *arena, const mr_image *image) {
  const mr_signature *signature = &image->signature;
  int count = signature->is_symbolic ? 0 : signature->argument_count;
  mr_recipe recipe = {image->source, image->options, MR_NEW_ARRAY(arena, mr_array_type, count),
                      count};
  for (int i = 0; i < count; i++) recipe.types[i] = signature->arguments[i]->type;
  return recipe;
}

static mr_bytes pack_bound_recipes(const mr_compilation *compilation) {
  int count = (int)compilation->image->options.binding_count;
  if (!count) return (mr_bytes){0};
  mr_recipes recipes = {MR_NEW_ARRAY(compilation->scratch, mr_recipe, count), count};
  for (int i = 0; i < count; i++) {
    const mr_executable *bound = compilation->bindings[i].executable;
    if (bound) recipes.items[i] = recipe_of(compilation->scratch, bound->image);
  }
  return mr_archive_pack(compilation->image->arena, mr_archive_recipes, &recipes);
}

static void release_image(void *image) {
  mr_image_release(image);
}

// The result goes with `owner`.
static mr_status ask_for_image(const mr_client *client, const mr_image *wanted, mr_recipe recipe,
                               mr_bytes bound, mr_arena *owner, mr_image **out_image) {
  mr_remote_request request = {
      MR_REMOTE_COMPILE, .key = wanted->fingerprint, .recipe = recipe, .bound = bound,
      .uses_cache = client->cache_directory && !wanted->options.skips_cache};
  mr_bytes bytes = {0};
  mr_pending pending = {mr_archive_plain_bytes, &bytes, mr_arena_create(client->allocator)};
  mr_status status = mr_remote_ask(mr_remote_of(client), request, (mr_bytes){0}, &pending);
  if (!status) status = mr_image_deserialize(client->allocator, bytes, out_image);
  mr_arena_destroy(pending.arena);
  if (!status) mr_arena_defer(owner, release_image, *out_image);
  return status;
}

// The server knows what was made, and the client where it came from.
static void adopt(mr_image *image, const mr_image *made) {
  mr_image own = *image;
  *image = *made;
  image->references = own.references;
  image->arena = own.arena;
  image->release = own.release;
  image->backend = own.backend;
  image->code_version = own.code_version;
  image->fingerprint = own.fingerprint;
  image->origin = own.origin;
  image->source = own.source;
  image->options.skips_cache = own.options.skips_cache;
  image->options.origin = own.options.origin;
}

mr_status mr_remote_compile(mr_compilation *compilation, const mr_array_type *types,
                            int type_count) {
  mr_image *image = compilation->image;
  if (image->options.dump_directory) {
    return mr_status_create(MR_UNIMPLEMENTED, "a server does not dump the compiler's stages");
  }
  mr_recipe recipe = {image->source, image->options, (mr_array_type *)types, type_count};
  mr_bytes bound = pack_bound_recipes(compilation);
  mr_image *made = NULL;
  MR_TRY(ask_for_image(compilation->client, image, recipe, bound, image->arena, &made));
  adopt(image, made);
  if (image->plan.program_count) image->plan.programs[0].code = bound;
  return MR_OK;
}

// Calls go by the signature that the image has, so the server's must be the same.
static mr_status compile_again(const mr_executable *executable, mr_arena *scratch) {
  const mr_image *image = executable->image;
  mr_bytes bound = image->plan.program_count ? image->plan.programs[0].code : (mr_bytes){0};
  mr_image *made = NULL;
  MR_TRY(
      ask_for_image(executable->client, image, recipe_of(scratch, image), bound, scratch, &made));
  mr_bytes ours = mr_archive_pack(scratch, mr_signature_fields, &image->signature);
  mr_bytes theirs = mr_archive_pack(scratch, mr_signature_fields, &made->signature);
  if (ours.size == theirs.size && memcmp(ours.data, theirs.data, ours.size) == 0) return MR_OK;
  return mr_status_create(MR_FAILED_PRECONDITION,
                          "this server lays the executable's arguments or results out in another "
                          "way than the one that compiled it; compile it again");
}

mr_status mr_remote_load(const mr_executable *executable, void **out_loaded) {
  mr_remote *remote = mr_remote_of(executable->client);
  mr_arena *scratch = mr_arena_create_child(executable->arena);
  int count = executable->image->plan.device_count;
  int *device_ids = MR_NEW_ARRAY(scratch, int, count);
  for (int i = 0; i < count; i++) device_ids[i] = executable->devices[i]->id;
  mr_remote_request request = {MR_REMOTE_LOAD, .id = ++remote->last_id,
                               .key = executable->image->fingerprint, .device_ids = device_ids,
                               .device_count = count};
  mr_status status = mr_remote_ask(remote, request, (mr_bytes){0}, NULL);
  if (mr_status_get_code(status) == MR_NOT_FOUND) {
    mr_status_destroy(status);
    status = compile_again(executable, scratch);
    if (!status) status = mr_remote_ask(remote, request, (mr_bytes){0}, NULL);
  }
  mr_arena_destroy(scratch);
  if (!status) *out_loaded = mr_remote_handle(request.id);
  return status;
}

void mr_remote_unload(mr_client *client, void *loaded) {
  mr_remote_free(mr_remote_of(client), mr_remote_id(loaded), SIZE_MAX);
}
