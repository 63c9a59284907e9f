#include "runtime/client.h"

#include "runtime/cluster.h"
#include "runtime/types.h"

#define DEFAULT_CACHE_LIMIT ((size_t)1 << 30)
enum { MOST_DEVICES = 1 << 16, MOST_THREADS = 4096 };

typedef struct opening {
  mr_arena *arena;
  const mr_backend_vtable *backend;
  const char *argument;
  mr_client_options options;
  mr_topology topology;
  mr_client *client;
} opening;

static mr_status check_count(const char *what, int count, int most) {
  if (count >= 0 && count <= most) return MR_OK;
  return mr_status_create(MR_INVALID_ARGUMENT, "the number of %s must be from 1 to %d, not %d",
                          what, most, count);
}

static mr_status check_options(opening *request) {
  mr_client_options *options = &request->options;
  MR_TRY(check_count("devices", options->device_count, MOST_DEVICES));
  MR_TRY(check_count("threads", options->thread_count, MOST_THREADS));
  if (!options->topology) return MR_OK;

  mr_topology *topology = &request->topology;
  MR_TRY(mr_read_sized(options->topology, topology, sizeof *topology));
  options->topology = topology;
  MR_TRY(check_count("devices", topology->device_count, MOST_DEVICES));
  MR_TRY(check_count("processes", topology->process_count, MOST_DEVICES));
  if (!topology->process_count) topology->process_count = 1;
  if (!topology->device_count) {
    topology->device_count = (int)mr_max(options->device_count, topology->process_count);
  }
  if (topology->device_count % topology->process_count != 0) {
    return mr_status_create(MR_INVALID_ARGUMENT, "%d devices do not divide among %d processes",
                            topology->device_count, topology->process_count);
  }
  return MR_OK;
}

static mr_status configure_log(mr_logger *logger, const mr_client_options *options) {
  logger->sink = options->log_sink;
  logger->state = options->log_state;
  return mr_logger_start(logger, options->log_levels);
}

static void destroy_pool(void *pool) {
  mr_thread_pool_destroy(pool);
}

static void release_cluster(void *state) {
  mr_cluster *cluster = state;
  cluster->vtable->release(cluster);
}

// The ranks on one machine share out its CPUs.
static void span_cluster(mr_client *client, mr_client_options *options) {
  mr_cluster *cluster = options->cluster;
  cluster->vtable->retain(cluster);
  mr_arena_defer(client->arena, release_cluster, cluster);
  client->cluster = cluster;
  client->process_index = cluster->process_index;
  client->topology.process_count = cluster->process_count;
  client->core_count /= cluster->neighbour_count;
  if (options->thread_count) return;
  options->thread_count = (int)mr_max(mr_default_thread_count() / cluster->neighbour_count, 1);
}

static mr_status open_guarded(void *state) {
  opening *request = state;
  const mr_client_options *options = &request->options;
  mr_client *client = MR_NEW(request->arena, mr_client);
  *client = (mr_client){
      .references = 1,
      .allocator = options->allocator,
      .arena = request->arena,
      .backend = request->backend,
      .core_count = mr_core_count(),
      .mutex = PTHREAD_MUTEX_INITIALIZER,
      .run_ended = PTHREAD_COND_INITIALIZER,
      .is_asynchronous = options->is_asynchronous,
      .is_compile_only = options->topology != NULL,
      .cache_limit = options->cache_limit ? options->cache_limit : DEFAULT_CACHE_LIMIT,
      .topology = {.size = sizeof(mr_topology), .triple = "", .cpu = "", .process_count = 1}};
  mr_watchdog_initialize(&client->watchdog);
  if (options->cache_directory && *options->cache_directory) {
    client->cache_directory = mr_copy_optional_text(client->arena, options->cache_directory);
  }
  MR_TRY(configure_log(&client->logger, options));
  if (options->cluster) span_cluster(client, &request->options);
  MR_TRY(mr_thread_pool_create(client->allocator, options->thread_count, &client->pool));
  mr_arena_defer(client->arena, destroy_pool, client->pool);

  MR_TRY(client->backend->open(client, request->argument, options));
  if (client->devices.count == 0) {
    return mr_status_create(MR_UNAVAILABLE, "the %s back end has no device", client->backend->name);
  }
  client->topology.device_count = client->devices.count;
  request->client = client;
  return MR_OK;
}

mr_status mr_client_open(const mr_backend_vtable *backend, mr_client_compiler compiler,
                         const char *argument, const mr_client_options *options,
                         mr_client **out_client) {
  opening request = {.backend = backend, .argument = argument, .options = *options};
  MR_TRY(check_options(&request));
  request.arena = mr_arena_create(options->allocator);
  if (!request.arena) return mr_status_out_of_memory();
  mr_status status = mr_guard(open_guarded, &request);
  if (status) {
    mr_arena_destroy(request.arena);
    return status;
  }
  mr_client *client = request.client;
  client->compiler = compiler;
  mr_log(&client->logger, MR_LOG_RUNTIME, MR_LOG_INFO, "opened %s with %d devices and %d threads",
         client->platform_name, client->devices.count, mr_client_thread_count(client));
  *out_client = client;
  return MR_OK;
}

mr_client *mr_client_retain(mr_client *client) {
  mr_reference_add(&client->references);
  return client;
}

void mr_client_release(mr_client *client) {
  if (!client || !mr_reference_drop(&client->references)) return;
  // The callback that ended the last run may still be unlocking.
  pthread_mutex_lock(&client->mutex);
  pthread_mutex_unlock(&client->mutex);
  mr_watchdog_finalize(&client->watchdog);
  mr_arena_destroy(client->arena);
}

void mr_client_settle(mr_client *client) {
  pthread_mutex_lock(&client->mutex);
  while (client->pending_run_count) pthread_cond_wait(&client->run_ended, &client->mutex);
  pthread_mutex_unlock(&client->mutex);
  for (int i = 0; i < client->addressable_devices.count; i++) {
    mr_queue_drain(client->addressable_devices.items[i]->transfer_queue);
  }
}

void mr_client_destroy(mr_client *client) {
  if (!client) return;
  for (int i = 0; i < client->addressable_devices.count; i++) {
    mr_queue_drain(client->addressable_devices.items[i]->call_queue);
  }
  mr_client_settle(client);
  mr_client_release(client);
}

const char *mr_client_platform_name(const mr_client *client) {
  return client->platform_name;
}

const char *mr_client_platform_version(const mr_client *client) {
  return client->platform_version;
}

int mr_client_process_index(const mr_client *client) {
  return client->process_index;
}

int mr_client_thread_count(const mr_client *client) {
  return mr_thread_pool_size(client->pool);
}

bool mr_client_is_compile_only(const mr_client *client) {
  return client->is_compile_only;
}

const mr_topology *mr_client_topology(const mr_client *client) {
  return &client->topology;
}

const mr_option *mr_client_attribute(const mr_client *client, int index) {
  return index >= 0 && index < client->attributes.count ? &client->attributes.items[index] : NULL;
}

int mr_client_device_count(const mr_client *client) {
  return client->devices.count;
}

mr_device *mr_client_device(const mr_client *client, int index) {
  return index >= 0 && index < client->devices.count ? client->devices.items[index] : NULL;
}

int mr_client_addressable_device_count(const mr_client *client) {
  return client->addressable_devices.count;
}

mr_device *mr_client_addressable_device(const mr_client *client, int index) {
  bool exists = index >= 0 && index < client->addressable_devices.count;
  return exists ? client->addressable_devices.items[index] : NULL;
}

mr_status mr_client_find_device(const mr_client *client, int id, mr_device **out_device) {
  *out_device = mr_client_device(client, id);  // Ids are nearly always positions.
  if (*out_device && (*out_device)->id == id) return MR_OK;
  for (int i = 0; (*out_device = mr_client_device(client, i)); i++) {
    if ((*out_device)->id == id) return MR_OK;
  }
  return mr_status_create(MR_NOT_FOUND, "none of the client's %d devices has the id %d",
                          client->devices.count, id);
}

mr_status mr_client_find_local_device(const mr_client *client, int local_id,
                                      mr_device **out_device) {
  for (int i = 0; (*out_device = mr_client_addressable_device(client, i)); i++) {
    if ((*out_device)->local_id == local_id) return MR_OK;
  }
  return mr_status_create(MR_NOT_FOUND,
                          "none of the client's %d addressable devices has the local id %d",
                          client->addressable_devices.count, local_id);
}

mr_memory *mr_client_default_memory(const mr_client *client) {
  mr_device *device = mr_client_addressable_device(client, 0);
  return mr_device_default_memory(device ? device : client->devices.items[0]);
}

mr_status mr_client_set_log_level(mr_client *client, const char *module, mr_log_level level) {
  return mr_logger_set_level(&client->logger, module, level);
}
