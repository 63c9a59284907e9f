// Executables with symbolic shapes, which are compiled for each set of shapes that they meet.
#include <string.h>

#include "base/allocator.h"
#include "runtime/executable.h"
#include "runtime/types.h"

static bool fits(mr_array_type pattern, mr_array_type type) {
  if (pattern.element != type.element || pattern.rank != type.rank) return false;
  for (int i = 0; i < type.rank; i++) {
    int64_t size = pattern.dimensions[i];
    if (size != MR_SYMBOLIC_DIMENSION && size != type.dimensions[i]) return false;
  }
  return true;
}

mr_status mr_parameter_check_type(const mr_parameter *parameter, mr_array_type type) {
  MR_TRY(mr_array_type_check(type));
  if (fits(parameter->type, type)) return MR_OK;
  return mr_type_mismatch(parameter->type, parameter->type_text, type);
}

mr_status mr_check_argument_types(const mr_signature *signature, const mr_array_type *types,
                                  int count) {
  MR_TRY(mr_check_argument_count(signature, count));
  for (int i = 0; i < signature->argument_count; i++) {
    mr_status status = mr_parameter_check_type(signature->arguments[i], types[i]);
    if (status) return mr_name_argument(status, signature, i);
  }
  return MR_OK;
}

static bool serves(const mr_executable *executable, const mr_array_type *types) {
  const mr_signature *signature = &executable->image->signature;
  for (int i = 0; i < signature->argument_count; i++) {
    if (!mr_same_array_type(signature->arguments[i]->type, types[i])) return false;
  }
  return true;
}

static void move_to_front(mr_executable **list, int position, mr_executable *item) {
  memmove((void *)(list + 1), (void *)list, (size_t)position * sizeof *list);
  list[0] = item;
}

// Under the mutex. Returns a new reference, or NULL.
static mr_executable *find_cached(mr_executable *generic, const mr_array_type *types) {
  for (int i = 0; i < generic->specialization_count; i++) {
    mr_executable *candidate = generic->specializations[i];
    if (!serves(candidate, types)) continue;
    move_to_front(generic->specializations, i, candidate);
    return mr_executable_retain(candidate);
  }
  return NULL;
}

// Takes `fresh`, and returns it or the equal that another thread compiled meanwhile.
static mr_executable *add_to_cache(mr_executable *generic, const mr_array_type *types,
                                   mr_executable *fresh) {
  mr_executable *unwanted = fresh;
  pthread_mutex_lock(&generic->mutex);
  mr_executable *chosen = find_cached(generic, types);
  if (!chosen) {
    if (generic->specialization_count < MR_SPECIALIZATION_LIMIT) generic->specialization_count++;
    int last = generic->specialization_count - 1;
    unwanted = generic->specializations[last];
    move_to_front(generic->specializations, last, fresh);
    chosen = mr_executable_retain(fresh);
  }
  pthread_mutex_unlock(&generic->mutex);
  mr_executable_destroy(unwanted);
  return chosen;
}

static mr_status compile_for(const mr_executable *generic, const mr_array_type *types,
                             mr_executable **out_executable) {
  mr_client *client = generic->client;
  int device_count = generic->image->plan.device_count;
  int *ids = mr_allocate(client->allocator, (size_t)device_count * sizeof *ids);
  if (!ids) return mr_status_out_of_memory();
  for (int i = 0; i < device_count; i++) ids[i] = generic->devices[i]->id;
  mr_image *image = NULL;
  mr_status status = client->compiler.recompile(client, generic->image, types, &image);
  if (!status) status = mr_executable_create(client, image, ids, out_executable);
  mr_image_release(image);
  mr_deallocate(client->allocator, ids);
  return status;
}

mr_status mr_executable_specialize(mr_executable *executable, const mr_array_type *types, int count,
                                   mr_executable **out_executable) {
  const mr_signature *signature = &executable->image->signature;
  MR_TRY(mr_check_argument_types(signature, types, count));
  if (!signature->is_symbolic) {
    *out_executable = mr_executable_retain(executable);
    return MR_OK;
  }
  MR_TRY(mr_executable_check_loaded(executable));

  pthread_mutex_lock(&executable->mutex);
  *out_executable = find_cached(executable, types);
  pthread_mutex_unlock(&executable->mutex);
  if (*out_executable) return MR_OK;

  // Compiling holds no lock, so calls with other shapes go on meanwhile.
  mr_executable *fresh = NULL;
  MR_TRY(compile_for(executable, types, &fresh));
  *out_executable = add_to_cache(executable, types, fresh);
  return MR_OK;
}
