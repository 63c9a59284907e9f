// What an executable tells about itself, and its end.
#include "runtime/executable.h"

#include "base/allocator.h"
#include "runtime/types.h"

typedef struct mr_keepsake {
  struct mr_keepsake *next;
  mr_release_function release;
  void *state;
} keepsake;

mr_executable *mr_executable_retain(mr_executable *executable) {
  mr_reference_add(&executable->references);
  return executable;
}

static void unload_programs(const mr_executable *executable) {
  const mr_plan *plan = &executable->image->plan;
  size_t count = executable->loaded ? (size_t)plan->mesh_count * plan->program_count : 0;
  mr_client *client = executable->client;
  if (executable->loaded_plan) client->backend->unload(client, executable->loaded_plan);
  for (size_t i = 0; i < count; i++) {
    void *loaded = executable->loaded[i];
    if (loaded) client->backend->unload(client, loaded);
  }
}

void mr_executable_destroy(mr_executable *executable) {
  if (!executable || !mr_reference_drop(&executable->references)) return;
  for (int i = 0; i < executable->specialization_count; i++) {
    mr_executable_destroy(executable->specializations[i]);
  }
  unload_programs(executable);
  for (keepsake *kept = executable->keepsakes, *next = NULL; kept; kept = next) {
    next = kept->next;
    kept->release(kept->state);
    mr_deallocate(mr_arena_allocator(executable->arena), kept);
  }
  mr_client *client = executable->client;
  mr_image_release(executable->image);
  mr_arena_destroy(executable->arena);
  mr_client_release(client);
}

mr_status mr_executable_keep_alive(mr_executable *executable, mr_release_function release,
                                   void *state) {
  if (!release) return MR_OK;
  keepsake *kept = mr_allocate(mr_arena_allocator(executable->arena), sizeof *kept);
  if (!kept) return mr_status_out_of_memory();
  pthread_mutex_lock(&executable->mutex);
  *kept = (keepsake){executable->keepsakes, release, state};
  executable->keepsakes = kept;
  pthread_mutex_unlock(&executable->mutex);
  return MR_OK;
}

const char *mr_executable_name(const mr_executable *executable) {
  return executable->image->signature.name;
}

const mr_signature *mr_executable_signature(const mr_executable *executable) {
  return &executable->image->signature;
}

const mr_compile_options *mr_executable_compile_options(const mr_executable *executable) {
  return &executable->image->options;
}

const char *mr_executable_platform_name(const mr_executable *executable) {
  return executable->image->platform;
}

const mr_topology *mr_executable_topology(const mr_executable *executable) {
  return &executable->image->topology;
}

const char *mr_executable_fingerprint(const mr_executable *executable) {
  return executable->image->fingerprint;
}

const char *mr_executable_origin(const mr_executable *executable) {
  return executable->image->origin;
}

const char *mr_executable_release(const mr_executable *executable) {
  return executable->image->release;
}

const mr_memory_statistics *mr_executable_memory(const mr_executable *executable) {
  return executable->image->signature.is_symbolic ? NULL : &executable->image->memory;
}

const mr_cost *mr_executable_cost(const mr_executable *executable) {
  return executable->image->signature.is_symbolic ? NULL : &executable->image->cost;
}

const char *mr_executable_text(const mr_executable *executable) {
  const mr_image *image = executable->image;
  if (image->signature.is_symbolic) return NULL;
  return image->text ? image->text : image->plan.programs[0].text;
}

bool mr_executable_is_loaded(const mr_executable *executable) {
  return executable->client != NULL;
}

mr_client *mr_executable_client(const mr_executable *executable) {
  return executable->client;
}

int mr_executable_device_count(const mr_executable *executable) {
  return executable->image->plan.device_count;
}

mr_device *mr_executable_device(const mr_executable *executable, int index) {
  bool exists = executable->client && index >= 0 && index < executable->image->plan.device_count;
  return exists ? executable->devices[index] : NULL;
}

// A rank has compiled only the fragments that it runs, and a file needs them all.
static mr_status complete_image(const mr_executable *executable, mr_image **out_image) {
  const mr_plan *plan = &executable->image->plan;
  mr_client *client = executable->client;
  for (int i = 0; client && client->compiler.recompile && i < plan->program_count; i++) {
    if (!plan->programs[i].is_left_out) continue;
    return client->compiler.recompile(client, executable->image, NULL, out_image);
  }
  *out_image = mr_image_retain(executable->image);
  return MR_OK;
}

mr_status mr_executable_serialize(const mr_executable *executable, mr_blob *out_bytes) {
  mr_image *image = NULL;
  MR_TRY(complete_image(executable, &image));
  mr_status status = mr_image_serialize(image, out_bytes);
  mr_image_release(image);
  return status;
}

mr_status mr_executable_save(const mr_executable *executable, const char *path) {
  mr_image *image = NULL;
  MR_TRY(complete_image(executable, &image));
  mr_status status = mr_image_save(image, path);
  mr_image_release(image);
  return status;
}

mr_status mr_executable_check_loaded(const mr_executable *executable) {
  if (executable->client) return MR_OK;
  return mr_status_create(MR_FAILED_PRECONDITION,
                          "the executable is not loaded: it came from a compile-only client, or "
                          "from none. Load it on a client that has its devices");
}

static mr_status check_count(const mr_signature *signature, const char *verb, const char *noun,
                             int expected, int count) {
  if (count == expected) return MR_OK;
  return mr_status_create(MR_INVALID_ARGUMENT, "%s %s %d %s%s, not %d", signature->name, verb,
                          expected, noun, expected == 1 ? "" : "s", count);
}

mr_status mr_check_argument_count(const mr_signature *signature, int count) {
  return check_count(signature, "takes", "argument", signature->argument_count, count);
}

mr_status mr_check_result_count(const mr_signature *signature, int count) {
  return check_count(signature, "has", "result", signature->result_count, count);
}

mr_status mr_name_argument(mr_status status, const mr_signature *signature, int index) {
  const char *name = signature->arguments[index]->name;
  return *name ? mr_status_add_context(status, "argument %d ('%s')", index, name)
               : mr_status_add_context(status, "argument %d", index);
}

mr_status mr_type_mismatch(mr_array_type expected, const char *expected_text,
                           mr_array_type actual) {
  const char *cure = "";
  if (expected.element == MR_F32 && actual.element == MR_F64) {
    cure = "; NumPy makes float64 by default, so convert it with .astype('float32')";
  } else if (expected.element == MR_I32 && actual.element == MR_I64) {
    cure = "; NumPy makes int64 by default, so convert it with .astype('int32')";
  } else if (expected.element != actual.element) {
    cure = "; nothing is converted for you, so change the array's type or export for that type";
  }
  return mr_status_create(MR_INVALID_ARGUMENT, "expected %s, got %s%s",
                          expected_text ? expected_text : MR_TYPE_TEXT(expected),
                          MR_TYPE_TEXT(actual), cure);
}
