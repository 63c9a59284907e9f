// Building an executable around one that other code has had the plugin compile.
#include <inttypes.h>

#include "backends/pjrt/buffer.h"
#include "backends/pjrt/code.h"
#include "backends/pjrt/handles.h"
#include "backends/pjrt/program.h"
#include "base/hash.h"
#include "compiler/signature.h"
#include "ir/builder.h"
#include "meshrun/pjrt.h"
#include "meshrun/version.h"
#include "runtime/executable.h"
#include "runtime/types.h"

typedef struct adoption {
  mr_client *client;
  const PJRT_Api *api;
  PJRT_LoadedExecutable *loaded;
  const mr_array_type *argument_types;
  int argument_count;
  mr_arena *scratch;
  mr_image *image;
} adoption;

static const mr_type *tensor_type(mr_arena *arena, mr_array_type type) {
  return mr_tensor_type(arena, type.element, (mr_integers){type.dimensions, type.rank});
}

static mr_status declare_results(const adoption *work, PJRT_Executable *executable,
                                 mr_module *module, mr_function *entry) {
  PJRT_Executable_OutputElementTypes_Args elements =
      MR_PJRT_ARGUMENTS(Executable_OutputElementTypes, .executable = executable);
  PJRT_Executable_OutputDimensions_Args shapes =
      MR_PJRT_ARGUMENTS(Executable_OutputDimensions, .executable = executable);
  MR_TRY(MR_PJRT_CALL(work->api, Executable_OutputElementTypes, &elements));
  MR_TRY(MR_PJRT_CALL(work->api, Executable_OutputDimensions, &shapes));
  const int64_t *dimensions = shapes.dims;
  for (size_t i = 0; i < elements.num_output_types; i++) {
    mr_array_type type = {mr_pjrt_element_for(elements.output_types[i]), (int)shapes.dim_sizes[i],
                          dimensions};
    MR_TRY_IN(mr_array_type_check(type), "result %zu", i);
    mr_function_add_result(module, entry, tensor_type(work->scratch, type), NULL);
    if (type.rank) dimensions += type.rank;
  }
  return MR_OK;
}

// Through a module that has the executable's types and does nothing.
static mr_status describe_signature(const adoption *work, PJRT_Executable *executable) {
  PJRT_Executable_Name_Args name = MR_PJRT_ARGUMENTS(Executable_Name, .executable = executable);
  MR_TRY(MR_PJRT_CALL(work->api, Executable_Name, &name));
  mr_module *module = mr_module_create_in(work->scratch);
  module->name = mr_arena_copy_text(work->scratch, name.executable_name, name.executable_name_size);
  mr_function *entry = mr_module_add_function(module, "main");
  for (int i = 0; i < work->argument_count; i++) {
    MR_TRY_IN(mr_array_type_check(work->argument_types[i]), "argument %d", i);
    mr_function_add_argument(module, entry, tensor_type(work->scratch, work->argument_types[i]),
                             NULL);
  }
  MR_TRY(declare_results(work, executable, module, entry));
  // Returning the arguments marks them as used.
  mr_build_return(&(mr_builder){module, entry->body}, work->argument_count,
                  entry->body->arguments.items);
  return mr_describe_entry(work->image->arena, module, &work->image->options,
                           &work->image->signature);
}

static mr_status find_devices(const adoption *work, PJRT_Executable *executable) {
  PJRT_LoadedExecutable_AddressableDevices_Args list =
      MR_PJRT_ARGUMENTS(LoadedExecutable_AddressableDevices, .executable = work->loaded);
  PJRT_Executable_NumReplicas_Args replicas =
      MR_PJRT_ARGUMENTS(Executable_NumReplicas, .executable = executable);
  PJRT_Executable_NumPartitions_Args partitions =
      MR_PJRT_ARGUMENTS(Executable_NumPartitions, .executable = executable);
  MR_TRY(MR_PJRT_CALL(work->api, LoadedExecutable_AddressableDevices, &list));
  MR_TRY(MR_PJRT_CALL(work->api, Executable_NumReplicas, &replicas));
  MR_TRY(MR_PJRT_CALL(work->api, Executable_NumPartitions, &partitions));
  int count = (int)list.num_addressable_devices;
  int *ids = MR_NEW_ARRAY(work->image->arena, int, count);
  for (int i = 0; i < count; i++) {
    const mr_device *device = NULL;
    for (int d = 0; (device = mr_client_addressable_device(work->client, d)); d++) {
      if (device->handle == list.addressable_devices[i]) break;
    }
    if (!device) {
      return mr_status_create(MR_INVALID_ARGUMENT,
                              "the executable runs on a device that the client does not have");
    }
    ids[i] = device->id;
  }
  if (!count && replicas.num_replicas * partitions.num_partitions > 1) {
    return mr_status_create(MR_INVALID_ARGUMENT, "the executable runs in other processes only");
  }
  work->image->options = (mr_compile_options){.size = sizeof(mr_compile_options),
                                              .device_ids = count ? ids : NULL,
                                              .device_count = count,
                                              .replica_count = (int)mr_max(count, 1),
                                              .is_portable = count == 0};
  return MR_OK;
}

static mr_indices count_from(mr_arena *arena, int first, int step, int count) {
  mr_indices indices = {MR_NEW_ARRAY(arena, int, count), count};
  for (int i = 0; i < count; i++) indices.items[i] = first + i * step;
  return indices;
}

static void plan_one_call(mr_image *image) {
  mr_arena *arena = image->arena;
  const mr_signature *signature = &image->signature;
  int argument_count = signature->argument_count;
  mr_plan *plan = &image->plan;
  *plan = (mr_plan){.device_count = signature->replica_count,
                    .programs = MR_NEW(arena, mr_device_program),
                    .program_count = 1,
                    .value_count = argument_count + signature->result_count,
                    .meshes = MR_NEW(arena, mr_plan_mesh),
                    .mesh_count = 1,
                    .arguments = count_from(arena, 0, 1, argument_count),
                    .results = count_from(arena, argument_count, 1, signature->result_count)};
  plan->values = MR_NEW_ARRAY(arena, mr_plan_value, plan->value_count);
  for (int i = 0; i < plan->value_count; i++) {
    bool is_argument = i < argument_count;
    mr_array_type type =
        (is_argument ? signature->arguments[i] : signature->results[i - argument_count])->type;
    plan->values[i] = (mr_plan_value){.type = type, .memory_kind = ""};
    *(is_argument ? &image->memory.argument_bytes : &image->memory.result_bytes) +=
        (int64_t)mr_array_type_size(type);
  }
  *plan->programs =
      (mr_device_program){.name = signature->name,
                          .text = "",
                          .argument_count = argument_count,
                          .result_aliases = count_from(arena, -1, 0, signature->result_count)};
  mr_step *call = MR_NEW(arena, mr_step);
  *call = (mr_step){.kind = MR_STEP_CALL, .inputs = plan->arguments, .outputs = plan->results};
  *plan->meshes = (mr_plan_mesh){"", count_from(arena, 0, 1, plan->device_count), call, 1};
}

static void describe_origin(const mr_client *client, mr_image *image) {
  mr_arena *arena = image->arena;
  mr_bytes code = image->plan.programs->code;
  image->release = MR_VERSION;
  image->backend = client->backend->name;
  image->platform = mr_copy_optional_text(arena, client->platform_name);
  image->code_version = client->backend->code_version;
  image->fingerprint = mr_arena_format(arena, "%016" PRIx64, mr_hash_bytes(code.data, code.size));
  image->origin = image->source.name = "an adopted PJRT executable";
  image->topology =
      (mr_topology){sizeof(mr_topology), "", mr_copy_optional_text(arena, client->topology.cpu),
                    image->plan.device_count, 1};
}

static mr_status make_image(void *state) {
  const adoption *work = state;
  mr_image *image = work->image;
  PJRT_Executable *executable = NULL;
  MR_TRY(mr_pjrt_get_unloaded(work->scratch, work->api, work->loaded, &executable));
  MR_TRY(find_devices(work, executable));
  MR_TRY(describe_signature(work, executable));
  plan_one_call(image);
  mr_device_program *program = image->plan.programs;
  MR_TRY(mr_pjrt_code_store(work->client, image->arena, executable, (mr_pjrt_code){0}, program));
  describe_origin(work->client, image);
  mr_memory_statistics *memory = &image->memory;
  memory->size = sizeof *memory;
  memory->code_bytes = program->code_bytes;
  memory->temporary_bytes = program->temporary_bytes;
  memory->peak_bytes = memory->argument_bytes + memory->result_bytes + memory->temporary_bytes;
  image->cost.size = sizeof image->cost;
  return MR_OK;
}

static mr_status load(const adoption *work, mr_executable **out_executable) {
  mr_pjrt_state *state = mr_pjrt_state_of(work->client);
  pthread_mutex_lock(&state->adoption_mutex);
  state->adopted_program = work->image->plan.programs;
  mr_status status = mr_executable_create(work->client, work->image, NULL, out_executable);
  state->adopted_program = NULL;
  pthread_mutex_unlock(&state->adoption_mutex);
  if (!status) ((mr_pjrt_program *)(*out_executable)->loaded[0])->executable = work->loaded;
  return status;
}

mr_status mr_pjrt_adopt_executable(mr_client *client, PJRT_LoadedExecutable *executable,
                                   const mr_array_type *argument_types, int argument_count,
                                   mr_executable **out_executable) {
  MR_TRY(mr_pjrt_check_client(client));
  if (!executable || argument_count < 0 || (argument_count && !argument_types)) {
    return mr_status_create(MR_INVALID_ARGUMENT,
                            "adopting needs an executable and the types of its arguments");
  }
  adoption work = {client, mr_pjrt_state_of(client)->api, executable, argument_types,
                   argument_count};
  MR_TRY(mr_image_create(client->allocator, &work.image));
  work.scratch = mr_arena_create(client->allocator);
  mr_status status = work.scratch ? mr_guard(make_image, &work) : mr_status_out_of_memory();
  mr_arena_destroy(work.scratch);
  if (!status) status = load(&work, out_executable);
  mr_image_release(work.image);
  return status;
}
