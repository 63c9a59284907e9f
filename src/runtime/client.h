// Clients, their devices and the devices' memories.
#ifndef MESHRUN_RUNTIME_CLIENT_H
#define MESHRUN_RUNTIME_CLIENT_H

#include "base/list.h"
#include "base/log.h"
#include "base/thread_pool.h"
#include "runtime/backend.h"
#include "runtime/queue.h"
#include "runtime/watchdog.h"

typedef struct mr_image mr_image;

struct mr_memory {
  mr_device *device;
  int id;
  const char *kind;
  bool is_on_host;
  void *handle;  // The back end's own.
};

struct mr_device {
  mr_client *client;
  int id;
  int local_id;  // -1 unless it is addressable.
  int hardware_id;
  int process_index;
  const char *kind;
  void *handle;                   // The back end's own.
  MR_LIST(mr_memory *) memories;  // The default one is first.
  // An addressable device has these. Only a call waits for other work, so they cannot deadlock.
  mr_queue *call_queue;      // The default stream of the calls whose first device this is.
  mr_queue *lane_queue;      // This device's part in calls over several.
  mr_queue *transfer_queue;  // What had to wait: copies, and the ends of pending runs.
  mr_queue *send_queue;      // A pipeline's copies from this device, which never wait.
  struct mr_feeds *feeds;
  struct mr_thread_share *thread_shares;  // The client's mutex guards the list.
};

// What a client needs to compile. The runtime alone has none.
typedef struct mr_client_compiler {
  const struct mr_compiler_vtable *vtable;
  // Compiles the source of `image` again, for arguments of `types`. If that is NULL, for its own,
  // and with the fragments of other ranks too.
  mr_status (*recompile)(mr_client *client, const mr_image *image, const mr_array_type *types,
                         mr_image **out_image);
} mr_client_compiler;

struct mr_client {
  atomic_int references;  // The caller's, and one for each array, buffer, executable and stream.
  const mr_allocator *allocator;
  mr_arena *arena;  // It grows only while the client is being made.
  const mr_backend_vtable *backend;
  void *state;  // The back end's own.
  mr_client_compiler compiler;
  mr_thread_pool *pool;
  int core_count;
  mr_logger logger;
  mr_watchdog watchdog;
  // Makes the calls over several devices reach each in one order, and guards the ends of runs.
  pthread_mutex_t mutex;
  pthread_cond_t run_ended;
  atomic_int pending_run_count;  // Those from which the back end returned early.
  bool is_asynchronous;
  bool is_compile_only;
  mr_cluster *cluster;          // NULL unless the devices span the ranks of an MPI job.
  const char *cache_directory;  // Or NULL.
  size_t cache_limit;

  // The back end fills these in.
  const char *platform_name;
  const char *platform_version;
  int process_index;
  mr_topology topology;
  MR_LIST(mr_option) attributes;

  MR_LIST(mr_device *) devices;
  MR_LIST(mr_device *) addressable_devices;
  int memory_count;
};

// `options` is whole, as mr_read_sized leaves it.
mr_status mr_client_open(const mr_backend_vtable *backend, mr_client_compiler compiler,
                         const char *argument, const mr_client_options *options,
                         mr_client **out_client);

mr_client *mr_client_retain(mr_client *client);
void mr_client_release(mr_client *client);

// Waits for the runs that the back end still has, and for the transfers.
void mr_client_settle(mr_client *client);

// For a back end's `open`. They copy the descriptions and their texts, and fill in the owner and a
// memory's id.
mr_device *mr_client_add_device(mr_client *client, const mr_device *description);
mr_memory *mr_device_add_memory(mr_device *device, const mr_memory *description);

// MR_OK if arrays can be made and programs run on `device`, and otherwise the reason why not.
mr_status mr_device_check_usable(const mr_device *device);

// The pool for a device that shares the client's threads with `device_count` - 1 others. It is NULL
// where that leaves it only its own thread, and otherwise lives as long as the client.
mr_status mr_device_thread_share(mr_device *device, int device_count, mr_thread_pool **out_pool);

#endif
