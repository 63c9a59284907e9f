// Putting an image on a client's devices.
#include <string.h>

#include "base/file.h"
#include "base/hash.h"
#include "meshrun/version.h"
#include "runtime/placement.h"
#include "runtime/plan_transfers.h"
#include "runtime/types.h"

static bool is_foreign(const mr_client *client, const mr_image *image) {
  return strcmp(image->backend, client->backend->name) != 0 ||
         strcmp(image->platform, client->platform_name) != 0;
}

static bool is_stale(const mr_client *client, const mr_image *image) {
  if (image->signature.is_symbolic) return false;
  return image->code_version != client->backend->code_version || is_foreign(client, image);
}

static mr_status check_code(mr_client *client, const mr_image *image) {
  const mr_backend_vtable *backend = client->backend;
  if (is_foreign(client, image) && !backend->load_plan) {
    return mr_status_create(MR_FAILED_PRECONDITION,
                            "the executable is for the %s back end on the platform %s, but the "
                            "client has the %s back end on %s; compile it again for this one",
                            image->backend, image->platform, backend->name, client->platform_name);
  }
  if (image->signature.is_symbolic && !client->compiler.recompile) {
    return mr_status_create(MR_FAILED_PRECONDITION,
                            "the executable has symbolic shapes, and libmeshrun_rt cannot compile; "
                            "bind them with `meshrun compile --shapes`");
  }
  if (is_stale(client, image)) {
    if (client->compiler.recompile) return MR_OK;
    return mr_status_create(MR_FAILED_PRECONDITION,
                            "the executable's code is from meshrun %s and does not fit this "
                            "runtime, " MR_VERSION "; pass the file through `meshrun compile`",
                            image->release);
  }
  for (int i = 0; backend->check && i < image->plan.program_count; i++) {
    const mr_device_program *program = &image->plan.programs[i];
    if (!program->is_left_out) MR_TRY(backend->check(client, program));
  }
  return MR_OK;
}

// `out_devices` may be NULL.
static mr_status find_devices(const mr_client *client, const mr_image *image, const int *ids,
                              mr_device **out_devices) {
  int count = image->plan.device_count;
  if (count > client->devices.count) {
    return mr_status_create(MR_FAILED_PRECONDITION,
                            "the program needs %d devices, but the client has %d", count,
                            client->devices.count);
  }
  if (!ids) ids = image->options.device_ids;
  for (int i = 0; i < count; i++) {
    mr_device *device =
        count == 1 ? mr_client_default_memory(client)->device : client->devices.items[i];
    if (ids) MR_TRY(mr_client_find_device(client, ids[i], &device));
    for (int earlier = 0; ids && earlier < i; earlier++) {
      if (ids[earlier] != ids[i]) continue;
      return mr_status_create(MR_INVALID_ARGUMENT, "device %d is listed twice", ids[i]);
    }
    if (out_devices) out_devices[i] = device;
  }
  return MR_OK;
}

mr_status mr_client_can_load(mr_client *client, const mr_executable *executable) {
  if (client->is_compile_only) return mr_device_check_usable(client->devices.items[0]);
  MR_TRY(check_code(client, executable->image));
  return find_devices(client, executable->image, NULL, NULL);
}

static void add_lanes(mr_executable *executable, int mesh, mr_device *const *devices, int count) {
  bool is_one_lane = executable->client->backend->runs_whole_meshes;
  int *positions = MR_NEW_ARRAY(executable->arena, int, count);
  int used = 0;
  for (int position = 0; position < count; position++) {
    if (!mr_device_is_addressable(devices[position])) continue;
    positions[used] = position;
    if (!is_one_lane)
      MR_PUSH(executable->arena, &executable->lanes, (mr_lane){mesh, positions + used, 1});
    used++;
  }
  if (is_one_lane && used)
    MR_PUSH(executable->arena, &executable->lanes, (mr_lane){mesh, positions, used});
}

static mr_status check_compiled(const mr_device_program *program) {
  if (!program->is_left_out) return MR_OK;
  return mr_status_create(MR_FAILED_PRECONDITION,
                          "a rank compiled the pipeline for its own devices, without %s; save the "
                          "executable and load that, or compile it again",
                          program->name);
}

static mr_status load_mesh(mr_executable *executable, int index) {
  mr_client *client = executable->client;
  const mr_plan *plan = &executable->image->plan;
  const mr_plan_mesh *mesh = &plan->meshes[index];
  mr_device **devices = MR_NEW_ARRAY(executable->arena, mr_device *, mesh->devices.count);
  for (int i = 0; i < mesh->devices.count; i++) {
    devices[i] = executable->devices[mesh->devices.items[i]];
  }
  int lanes_before = executable->lanes.count;
  add_lanes(executable, index, devices, mesh->devices.count);
  if (executable->lanes.count == lanes_before || client->backend->load_plan) return MR_OK;

  int device_count = executable->image->options.is_portable ? 0 : mesh->devices.count;
  void **loaded = executable->loaded + (size_t)index * plan->program_count;
  for (const mr_step *step = mesh->steps; step < mesh->steps + mesh->step_count; step++) {
    if (step->kind != MR_STEP_CALL || loaded[step->program]) continue;
    MR_TRY(check_compiled(&plan->programs[step->program]));
    executable->widest_call =
        (int)mr_max(executable->widest_call, step->inputs.count + step->outputs.count);
    MR_TRY(client->backend->load(client, &plan->programs[step->program], devices, device_count,
                                 &loaded[step->program]));
  }
  return MR_OK;
}

static void find_direct_call(mr_executable *executable) {
  const mr_plan *plan = &executable->image->plan;
  if (plan->device_count != 1 || plan->mesh_count != 1 || plan->meshes[0].step_count != 1) return;
  const mr_step *step = &plan->meshes[0].steps[0];
  if (step->kind != MR_STEP_CALL || executable->lanes.count != 1 ||
      executable->widest_call > MR_MOST_DIRECT_BUFFERS ||
      step->outputs.count != plan->results.count) {
    return;
  }
  for (int i = 0; i < plan->results.count; i++) {
    if (step->outputs.items[i] != plan->results.items[i]) return;
  }
  int *value_arguments = MR_NEW_ARRAY(executable->arena, int, plan->value_count);
  for (int i = 0; i < plan->arguments.count; i++) value_arguments[plan->arguments.items[i]] = i;
  int *input_arguments = MR_NEW_ARRAY(executable->arena, int, step->inputs.count);
  for (int i = 0; i < step->inputs.count; i++) {
    input_arguments[i] = value_arguments[step->inputs.items[i]];
  }
  executable->direct =
      (mr_direct_call){.run_on_host = executable->client->backend->run_on_host,
                       .loaded = executable->loaded[step->program],
                       .input_count = step->inputs.count,
                       .input_arguments = input_arguments,
                       .result_inputs = plan->programs[step->program].result_aliases.items};
}

static mr_status share_threads(mr_executable *executable) {
  int device_count = executable->image->plan.device_count;
  if (executable->lanes.count <= 1 && !executable->is_joint) return MR_OK;
  executable->pools = MR_NEW_ARRAY(executable->arena, mr_thread_pool *, device_count);
  for (int i = 0; i < device_count; i++) {
    if (!mr_device_is_addressable(executable->devices[i])) continue;
    MR_TRY(mr_device_thread_share(executable->devices[i], executable->lanes.count,
                                  &executable->pools[i]));
  }
  return MR_OK;
}

static mr_status load_plan(mr_executable *executable, const int *device_ids) {
  mr_arena *arena = executable->arena;
  const mr_image *image = executable->image;
  const mr_plan *plan = &image->plan;
  MR_TRY(check_code(executable->client, image));
  int device_count = (int)mr_min(plan->device_count, executable->client->devices.count);
  executable->devices = MR_NEW_ARRAY(arena, mr_device *, device_count);
  MR_TRY(find_devices(executable->client, image, device_ids, executable->devices));
  for (int i = 1; executable->client->cluster && i < device_count; i++) {
    int process = executable->devices[i]->process_index;
    executable->is_joint |= process != executable->devices[0]->process_index;
  }
  if (image->signature.is_symbolic) {
    executable->specializations = MR_NEW_ARRAY(arena, mr_executable *, MR_SPECIALIZATION_LIMIT);
    return MR_OK;
  }

  MR_TRY(mr_prepare_transfers(executable));
  executable->launch_seed = mr_hash_bytes(image->fingerprint, strlen(image->fingerprint));
  executable->first_slots = MR_NEW_ARRAY(arena, int, plan->value_count);
  for (int i = 0; i < plan->value_count; i++) {
    executable->first_slots[i] = executable->slot_count;
    executable->slot_count += plan->meshes[plan->values[i].mesh].devices.count;
  }
  executable->loaded = MR_NEW_ARRAY(arena, void *, (size_t)plan->mesh_count * plan->program_count);
  for (int i = 0; i < plan->mesh_count; i++) MR_TRY(load_mesh(executable, i));
  const mr_backend_vtable *backend = executable->client->backend;
  if (backend->load_plan) return backend->load_plan(executable, &executable->loaded_plan);
  find_direct_call(executable);
  return share_threads(executable);
}

typedef struct creation {
  mr_arena *arena;
  mr_client *client;
  mr_image *image;
  const int *device_ids;
  mr_executable *executable;
} creation;

static mr_status create_guarded(void *state) {
  creation *request = state;
  mr_executable *executable = MR_NEW(request->arena, mr_executable);
  *executable = (mr_executable){.references = 1,
                                .arena = request->arena,
                                .image = mr_image_retain(request->image),
                                .mutex = PTHREAD_MUTEX_INITIALIZER};
  request->executable = executable;
  if (request->client && !request->client->is_compile_only) {
    executable->client = mr_client_retain(request->client);
    MR_TRY(load_plan(executable, request->device_ids));
  }
  mr_status status = mr_place_parameters(executable);
  if (mr_status_get_code(status) != MR_INVALID_ARGUMENT) return status;
  mr_status malformed =
      mr_status_create(MR_DATA_LOSS, "the executable is malformed: %s", mr_status_message(status));
  mr_status_destroy(status);
  return malformed;
}

mr_status mr_executable_create(mr_client *client, mr_image *image, const int *device_ids,
                               mr_executable **out_executable) {
  const mr_allocator *allocator = client ? client->allocator : mr_arena_allocator(image->arena);
  creation request = {mr_arena_create(allocator), client, image, device_ids, NULL};
  if (!request.arena) return mr_status_out_of_memory();
  mr_status status = mr_guard(create_guarded, &request);
  if (!status) {
    *out_executable = request.executable;
  } else if (request.executable) {
    mr_executable_destroy(request.executable);
  } else {
    mr_arena_destroy(request.arena);
  }
  return status;
}

static mr_status load_image(mr_client *client, mr_image *image,
                            const mr_load_options *their_options, mr_executable **out_executable) {
  mr_load_options options;
  MR_TRY(mr_read_sized(their_options, &options, sizeof options));
  if (options.device_count && options.device_count != (size_t)image->plan.device_count) {
    return mr_status_create(MR_INVALID_ARGUMENT, "the program needs %d devices, but %zu are listed",
                            image->plan.device_count, options.device_count);
  }
  const int *ids = options.device_count ? options.device_ids : NULL;
  if (!client || client->is_compile_only || !is_stale(client, image)) {
    return mr_executable_create(client, image, ids, out_executable);
  }
  MR_TRY(check_code(client, image));
  mr_log(&client->logger, MR_LOG_RUNTIME, MR_LOG_INFO,
         "compiling %s again, because its code is from meshrun %s", image->signature.name,
         image->release);
  mr_image *fresh = NULL;
  MR_TRY(client->compiler.recompile(client, image, NULL, &fresh));
  mr_status status = mr_executable_create(client, fresh, ids, out_executable);
  mr_image_release(fresh);
  return status;
}

mr_status mr_executable_load(mr_client *client, const mr_executable *executable,
                             const mr_load_options *options, mr_executable **out_executable) {
  if (!client) return mr_status_create(MR_INVALID_ARGUMENT, "loading an executable needs a client");
  if (client->is_compile_only) return mr_device_check_usable(client->devices.items[0]);
  return load_image(client, executable->image, options, out_executable);
}

mr_status mr_executable_deserialize(mr_client *client, const void *data, size_t size,
                                    const mr_load_options *options,
                                    mr_executable **out_executable) {
  mr_image *image = NULL;
  MR_TRY(mr_image_deserialize(client ? client->allocator : NULL, (mr_bytes){data, size}, &image));
  mr_status status = load_image(client, image, options, out_executable);
  mr_image_release(image);
  return status;
}

mr_status mr_executable_open(mr_client *client, const char *path, const mr_load_options *options,
                             mr_executable **out_executable) {
  mr_file file;
  MR_TRY(mr_file_read(client ? client->allocator : NULL, path, &file));
  mr_status status =
      mr_executable_deserialize(client, file.data, file.size, options, out_executable);
  mr_file_close(&file);
  return mr_status_add_context(status, "%s", mr_file_input_name(path));
}
