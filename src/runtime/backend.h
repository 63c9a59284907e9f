// The table through which a back end holds arrays, and loads and runs code. The table through which
// it compiles is compiler/backend.h.
//
// The runtime does the checking, queueing, donation and events, so a back end's functions are plain
// calls that block. Any of them may be called from any thread, and several at once.
#ifndef MESHRUN_RUNTIME_BACKEND_H
#define MESHRUN_RUNTIME_BACKEND_H

#include <stdatomic.h>

#include "base/thread_pool.h"
#include "meshrun/client.h"
#include "meshrun/custom_call.h"
#include "meshrun/device.h"
#include "meshrun/sharding.h"
#include "runtime/plan.h"
#include "runtime/transport.h"

typedef struct mr_buffer mr_buffer;
struct mr_launch;
struct mr_sharded_data;

// One call of one program.
typedef struct mr_run {
  void *loaded;               // From `load`.
  mr_device *const *devices;  // The addressable devices of the mesh, or one of them.
  int device_count;
  int position;  // Of the first of them in its mesh: replica * partition_count + partition.
  // The first device's buffers, then the next one's. A back end may take over the storage of an
  // argument that the program aliases if mr_buffer_is_reusable says so, and must copy it otherwise.
  mr_buffer *const *arguments;
  mr_buffer *const *results;  // They have no storage yet.
  const atomic_int *stop;     // Not zero asks the run to end early, with MR_CANCELLED.
  uint64_t launch_id;
  bool is_fragment;  // Of a pipeline. It must hold none of the device's memory once it has ended.
  mr_transport *transport;  // To the rest of the mesh, where each device has a thread. Or NULL.
  mr_thread_pool *pool;     // The device's share of the client's threads.
  mr_call_function host_transfer;  // The call's, or NULL.
  void *host_transfer_state;
  // A back end that orders its own work may return early, and leave here an event for the end of
  // the run. The results must then be fit to pass to its other functions at once.
  mr_event *finished;
} mr_run;

// The functions of meshrun/feed.h, on checked arguments.
typedef struct mr_feed_vtable {
  mr_status (*infeed)(mr_device *device, mr_array_type type, const void *data);
  void (*end_infeed)(mr_device *device);
  mr_status (*outfeed)(mr_device *device, double seconds, mr_array **out_array);
  void (*reset)(mr_device *device);
} mr_feed_vtable;

typedef struct mr_backend_vtable {
  const char *name;
  // Code that was saved under another version is compiled again from its source.
  int64_t code_version;
  // Whether `run` takes all the addressable devices of a mesh together. If not, each device runs on
  // a thread of its own.
  bool runs_whole_meshes;

  // Fills in the client's platform, topology and attributes, adds its devices and their memories,
  // and may set its `state`. `argument` follows the colon in the back end's name, or is empty.
  // It runs under a guard, and gives the client's arena whatever must be released in the end.
  mr_status (*open)(mr_client *client, const char *argument, const mr_client_options *options);

  // Each gives `buffer` its storage, by setting `data`, `handle` or both. NULL `data` is zeros.
  mr_status (*upload)(mr_buffer *buffer, const void *data);
  mr_status (*copy)(mr_buffer *buffer, mr_buffer *source);
  // Optional. Sets `data` to uninitialised memory that the runtime may write.
  mr_status (*allocate)(mr_buffer *buffer);
  // Optional. Uses `data` in place and returns true, or returns false to have it copied.
  bool (*borrow)(mr_buffer *buffer, const void *data);
  // Optional. Does mr_fill_shard, which otherwise goes through the host.
  mr_status (*fill_shard)(const struct mr_sharded_data *source, const mr_sharding *sharding,
                          int position, mr_buffer *target);

  mr_status (*download)(mr_buffer *buffer, void *out_data);
  // Called for each buffer that has storage, borrowed or not.
  void (*free)(mr_buffer *buffer);
  // Optional: by default, the buffer's `data`.
  mr_status (*address)(mr_buffer *buffer, void **out_address);

  // Both or neither, where any device's programs can read any buffer. A pipeline then passes
  // buffers on without a copy. The first counts more bytes, or fewer, as in use in a memory, and
  // may refuse more. The second stops counting a buffer's storage, which stays valid until it is
  // freed.
  mr_status (*charge)(mr_memory *memory, int64_t bytes);
  void (*disown)(mr_buffer *buffer);

  // Both optional. The statistics come in with every figure absent.
  mr_status (*get_statistics)(mr_memory *memory, mr_allocator_statistics *statistics);
  void (*trim)(mr_memory *memory);

  // Optional. Whether this client could load the program, found without running any of it.
  mr_status (*check)(mr_client *client, const mr_device_program *program);
  // For the devices of one mesh, or with none for a portable program. `program` outlives the
  // result.
  mr_status (*load)(mr_client *client, const mr_device_program *program, mr_device *const *devices,
                    int device_count, void **out_loaded);
  void (*unload)(mr_client *client, void *loaded);
  mr_status (*run)(mr_client *client, mr_run *run);

  // Both or neither, in place of `load` and `run`, where plans run elsewhere as a whole. Such a
  // back end loads from an image's source, whichever back end made it. The second gives the results
  // their storage, and the launch an event to track.
  mr_status (*load_plan)(const mr_executable *executable, void **out_loaded);
  mr_status (*run_plan)(struct mr_launch *launch);

  const mr_feed_vtable *feeds;  // Optional, for queues that are not in this process.

  // Optional: the direct path, which must not lock or allocate once it is warm. `buffers` has host
  // pointers to the arguments and then the results. An aliased pair is one and the same pointer.
  mr_status (*run_on_host)(void *loaded, mr_device *device, void *const *buffers);
} mr_backend_vtable;

#endif
