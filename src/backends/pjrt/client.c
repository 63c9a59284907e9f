#include "backends/pjrt/client.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "backends/cpu/host.h"
#include "backends/pjrt/devices.h"
#include "backends/pjrt/gpus.h"
#include "backends/pjrt/options.h"
#include "backends/pjrt/profiler.h"
#include "backends/pjrt/rendezvous.h"
#include "backends/pjrt/search.h"
#include "base/file.h"
#include "base/hash.h"
#include "runtime/types.h"

// What a plugin that states no version is taken to read.
#define ASSUMED_STABLEHLO ((mr_stablehlo_version){1, 0, 0})

static bool has_option(mr_option_list options, const char *name) {
  return mr_find_option(options.items, (size_t)options.count, name) != NULL;
}

static uint64_t add_to_hash(uint64_t hash, const char *text) {
  return mr_hash_combine(hash, mr_hash_bytes(text, strlen(text)));
}

static void add_attribute(mr_client *client, const char *name, const char *text) {
  if (mr_find_option(client->attributes.items, (size_t)client->attributes.count, name)) return;
  MR_PUSH(client->arena, &client->attributes, (mr_option){name, MR_OPTION_TEXT, .text = text});
}

// The version string of a plugin is often just "cpu", so its file tells builds apart too.
static uint64_t identify_library(const PJRT_Api *api) {
  Dl_info library;
  struct stat facts;
  bool is_found =
      dladdr((void *)api->PJRT_Error_Message, &library) && stat(library.dli_fname, &facts) == 0;
  return is_found ? (uint64_t)facts.st_size : 0;
}

static mr_status read_attributes(mr_client *client) {
  mr_pjrt_state *state = mr_pjrt_state_of(client);
  const PJRT_Api_Version *version = &state->api->pjrt_api_version;
  add_attribute(
      client, "api_version",
      mr_arena_format(client->arena, "%d.%d", version->major_version, version->minor_version));
  PJRT_Plugin_Attributes_Args list = MR_PJRT_ARGUMENTS(Plugin_Attributes);
  MR_TRY(MR_PJRT_CALL(state->api, Plugin_Attributes, &list));
  for (size_t i = 0; i < list.num_attributes; i++) {
    const PJRT_NamedValue *value = &list.attributes[i];
    mr_option attribute = mr_pjrt_read_named_value(client->arena, value);
    MR_PUSH(client->arena, &client->attributes, attribute);
    state->identity = mr_hash_combine(state->identity, (uint64_t)attribute.integer);
    if (attribute.text) state->identity = add_to_hash(state->identity, attribute.text);
    if (strcmp(attribute.name, "stablehlo_current_version") == 0 &&
        value->type == PJRT_NamedValue_kInt64List && value->value_size == 3) {
      const int64_t *parts = value->int64_array_value;
      state->version = (mr_stablehlo_version){(int)parts[0], (int)parts[1], (int)parts[2]};
    }
  }
  return MR_OK;
}

static mr_status start(mr_client *client, const PJRT_Api *api, const mr_client_options *options) {
  if (options->memory_limit) {
    return mr_status_create(MR_UNIMPLEMENTED,
                            "a PJRT plugin takes no memory limit in bytes; a GPU's has the option "
                            "memory_fraction");
  }
  mr_pjrt_state *state = MR_NEW(client->arena, mr_pjrt_state);
  *state = (mr_pjrt_state){.api = api,
                           .version = ASSUMED_STABLEHLO,
                           .identity = identify_library(api),
                           .adoption_mutex = PTHREAD_MUTEX_INITIALIZER};
  client->state = state;
  mr_pjrt_join_profiles(api);
  return read_attributes(client);
}

// PJRT has no call for this, so it asks the driver's library, if the plugin has loaded one.
static const char *find_driver_version(mr_arena *arena) {
  static const char *const drivers[][2] = {{"libcuda.so.1", "cuDriverGetVersion"},
                                           {"libamdhip64.so", "hipDriverGetVersion"}};
  int version = 0;
  for (size_t i = 0; !version && i < MR_COUNT_OF(drivers); i++) {
    void *library = dlopen(drivers[i][0], RTLD_LAZY | RTLD_NOLOAD);
    if (!library) continue;
    int (*get_version)(int *) = (int (*)(int *))dlsym(library, drivers[i][1]);
    if (get_version && get_version(&version) != 0) version = 0;
    dlclose(library);
  }
  return version ? mr_arena_format(arena, "%d", version) : "unknown";
}

static void finish(mr_client *client) {
  mr_pjrt_state *state = mr_pjrt_state_of(client);
  const char *kind = client->devices.count ? client->devices.items[0]->kind : "";
  bool is_cpu = strcmp(kind, "cpu") == 0;
  if (!*client->topology.cpu) client->topology.cpu = kind;
  if (is_cpu) state->identity = mr_hash_combine(state->identity, mr_host_identity());
  state->target = add_to_hash(state->target, kind);
  const mr_option *cuda =
      mr_find_option(client->attributes.items, (size_t)client->attributes.count, "cuda_version");
  add_attribute(
      client, "runtime_version",
      cuda ? mr_arena_format(client->arena, "%d", (int)cuda->integer) : client->platform_version);
  add_attribute(client, "driver_version",
                is_cpu || state->topology ? "none" : find_driver_version(client->arena));
}

static mr_status describe_client(mr_client *client, int device_limit) {
  const mr_pjrt_state *state = mr_pjrt_state_of(client);
  PJRT_Client_PlatformName_Args name =
      MR_PJRT_ARGUMENTS(Client_PlatformName, .client = state->client);
  PJRT_Client_PlatformVersion_Args version =
      MR_PJRT_ARGUMENTS(Client_PlatformVersion, .client = state->client);
  PJRT_Client_ProcessIndex_Args process =
      MR_PJRT_ARGUMENTS(Client_ProcessIndex, .client = state->client);
  MR_TRY(MR_PJRT_CALL(state->api, Client_PlatformName, &name));
  MR_TRY(MR_PJRT_CALL(state->api, Client_PlatformVersion, &version));
  MR_TRY(MR_PJRT_CALL(state->api, Client_ProcessIndex, &process));
  client->platform_name =
      mr_arena_copy_text(client->arena, name.platform_name, name.platform_name_size);
  client->platform_version =
      mr_arena_copy_text(client->arena, version.platform_version, version.platform_version_size);
  client->process_index = process.process_index;
  MR_TRY(mr_pjrt_add_client_devices(client, device_limit));
  finish(client);
  return MR_OK;
}

static void destroy_handles(void *resource) {
  mr_pjrt_state *state = resource;
  if (state->client) MR_PJRT_RELEASE(state->api, Client_Destroy, .client = state->client);
  if (state->topology) {
    MR_PJRT_RELEASE(state->api, TopologyDescription_Destroy, .topology = state->topology);
  }
  state->client = NULL;
  state->topology = NULL;
}

static mr_status create_client(mr_client *client, mr_option_list options) {
  mr_pjrt_state *state = mr_pjrt_state_of(client);
  PJRT_Client_Create_Args request = MR_PJRT_ARGUMENTS(Client_Create);
  mr_pjrt_lend_store(state->store, &request);
  MR_TRY(
      mr_pjrt_named_values(client->arena, options, &request.create_options, &request.num_options));
  MR_TRY(MR_PJRT_CALL(state->api, Client_Create, &request));
  state->client = request.client;
  return MR_OK;
}

// A CPU plugin makes as many devices as it is told to. Others refuse that option, and only a
// client tells which kind this is.
static mr_status open_devices(mr_client *client, mr_option_list options, int wanted_count) {
  MR_TRY(create_client(client, options));
  int count = 0;
  bool are_cpus = false;
  MR_TRY(mr_pjrt_count_devices(client, &count, &are_cpus));
  if (are_cpus && !has_option(options, "cpu_device_count")) {
    wanted_count = (int)mr_max(wanted_count, 1);
    if (count < wanted_count) {
      destroy_handles(mr_pjrt_state_of(client));
      MR_PUSH(client->arena, &options,
              (mr_option){"cpu_device_count", MR_OPTION_INTEGER, .integer = wanted_count});
      MR_TRY(create_client(client, options));
    }
  }
  return describe_client(client, wanted_count);
}

static mr_status create_topology(mr_client *client, mr_option_list options,
                                 const mr_topology *wanted) {
  mr_pjrt_state *state = mr_pjrt_state_of(client);
  mr_arena *arena = client->arena;
  const char *name = wanted->cpu ? wanted->cpu : "";
  if (!has_option(options, "target_config")) {
    const char *gpu = mr_pjrt_describe_gpu(arena, name);
    if (gpu) MR_PUSH(arena, &options, (mr_option){"target_config", MR_OPTION_TEXT, .text = gpu});
  }
  const mr_option *gpu = mr_find_option(options.items, (size_t)options.count, "target_config");
  if (gpu && gpu->text) state->target = add_to_hash(0, gpu->text);
  if (gpu && !has_option(options, "topology")) {
    const char *shape = mr_arena_format(arena, "1x%dx%d", wanted->process_count,
                                        wanted->device_count / wanted->process_count);
    MR_PUSH(arena, &options, (mr_option){"topology", MR_OPTION_TEXT, .text = shape});
  }
  PJRT_TopologyDescription_Create_Args request = MR_PJRT_ARGUMENTS(
      TopologyDescription_Create, .topology_name = name, .topology_name_size = strlen(name));
  MR_TRY(mr_pjrt_named_values(arena, options, &request.create_options, &request.num_options));
  mr_status status = MR_PJRT_CALL(state->api, TopologyDescription_Create, &request);
  if (status && !gpu && mr_status_get_code(status) != MR_UNIMPLEMENTED) {
    return mr_status_add_context(status, "describing '%s' (the GPUs known by name are %s)", name,
                                 mr_pjrt_gpu_names(arena));
  }
  MR_TRY(mr_pjrt_name_gap(status, "topologies, so it compiles only for the devices that are here"));
  state->topology = request.topology;
  client->topology.cpu = mr_copy_optional_text(arena, name);
  return MR_OK;
}

static mr_status open_topology(mr_client *client, mr_option_list options,
                               const mr_topology *wanted) {
  const mr_pjrt_state *state = mr_pjrt_state_of(client);
  if (wanted->triple && *wanted->triple) {
    return mr_status_create(MR_UNIMPLEMENTED,
                            "a PJRT plugin cannot compile for another target triple; name a "
                            "device of the plugin in place of the CPU");
  }
  MR_TRY(create_topology(client, options, wanted));
  PJRT_TopologyDescription_PlatformName_Args name =
      MR_PJRT_ARGUMENTS(TopologyDescription_PlatformName, .topology = state->topology);
  PJRT_TopologyDescription_PlatformVersion_Args version =
      MR_PJRT_ARGUMENTS(TopologyDescription_PlatformVersion, .topology = state->topology);
  MR_TRY(MR_PJRT_CALL(state->api, TopologyDescription_PlatformName, &name));
  MR_TRY(MR_PJRT_CALL(state->api, TopologyDescription_PlatformVersion, &version));
  client->platform_name =
      mr_arena_copy_text(client->arena, name.platform_name, name.platform_name_size);
  client->platform_version =
      mr_arena_copy_text(client->arena, version.platform_version, version.platform_version_size);
  MR_TRY(mr_pjrt_add_topology_devices(client));
  finish(client);
  return MR_OK;
}

static bool describes_other_machines(const mr_topology *topology, mr_option_list options) {
  return topology &&
         ((topology->triple && *topology->triple) || (topology->cpu && *topology->cpu) ||
          topology->process_count > 1 || has_option(options, "target_config"));
}

mr_status mr_pjrt_open(mr_client *client, const char *argument, const mr_client_options *options) {
  mr_option_list settings = {0};
  const char *name = NULL;
  MR_TRY(mr_split_backend_argument(client->arena, argument, options, &name, &settings));
  const char *path = NULL;
  const PJRT_Api *api = NULL;
  MR_TRY(mr_pjrt_find_plugin(client->arena, name, &path));
  MR_TRY(mr_pjrt_open_plugin(path, &api));
  add_attribute(client, "plugin", mr_copy_optional_text(client->arena, path));
  MR_TRY(start(client, api, options));
  MR_TRY(mr_pjrt_open_store(client->arena, options->coordination, &settings,
                            &mr_pjrt_state_of(client)->store));
  mr_arena_defer(client->arena, destroy_handles, client->state);

  const mr_topology *topology = options->topology;
  mr_status status =
      describes_other_machines(topology, settings)
          ? open_topology(client, settings, topology)
          : open_devices(client, settings,
                         (topology ? topology->device_count : options->device_count));
  return mr_status_add_context(status, "pjrt:%s", name);
}

mr_status mr_pjrt_open_adopted(mr_client *client, const PJRT_Api *api, PJRT_Client *adopted,
                               const mr_client_options *options) {
  MR_TRY(mr_pjrt_admit_api(api));
  MR_TRY(start(client, api, options));
  mr_pjrt_state_of(client)->client = adopted;
  return describe_client(client, options->device_count);
}

mr_status mr_pjrt_get_statistics(mr_memory *memory, mr_allocator_statistics *statistics) {
  if (memory != mr_device_default_memory(memory->device)) {
    return mr_status_create(MR_UNIMPLEMENTED,
                            "a PJRT plugin has allocator statistics only for a default memory");
  }
  PJRT_Device_MemoryStats_Args found =
      MR_PJRT_ARGUMENTS(Device_MemoryStats, .device = memory->device->handle);
  const PJRT_Api *api = mr_pjrt_state_of(memory->device->client)->api;
  MR_TRY(mr_pjrt_name_gap(MR_PJRT_CALL(api, Device_MemoryStats, &found), "allocator statistics"));
#define FIGURE(name) (found.name##_is_set ? found.name : MR_ABSENT)
  statistics->bytes_in_use = found.bytes_in_use;
  statistics->allocation_count = FIGURE(num_allocs);
  statistics->peak_bytes_in_use = FIGURE(peak_bytes_in_use);
  statistics->bytes_limit = FIGURE(bytes_limit);
  statistics->bytes_reserved = FIGURE(bytes_reserved);
  statistics->peak_bytes_reserved = FIGURE(peak_bytes_reserved);
  statistics->bytes_reservable_limit = FIGURE(bytes_reservable_limit);
  statistics->pool_bytes = FIGURE(pool_bytes);
  statistics->peak_pool_bytes = FIGURE(peak_pool_bytes);
  statistics->largest_allocation = FIGURE(largest_alloc_size);
  statistics->largest_free_block = FIGURE(largest_free_block_bytes);
#undef FIGURE
  return MR_OK;
}
