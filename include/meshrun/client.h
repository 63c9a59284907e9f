// A client is one back end with its devices, threads and memory. Everything else hangs from one.
#ifndef MESHRUN_CLIENT_H
#define MESHRUN_CLIENT_H

#include "meshrun/log.h"
#include "meshrun/types.h"

// Machines to compile for.
typedef struct mr_topology {
  size_t size;
  const char *triple;  // Such as "aarch64-linux-gnu". By default, this machine's.
  // Such as "x86-64-v3", or a plugin's name for a device. By default, the triple's baseline, or
  // this machine's own CPU if there is no triple either.
  const char *cpu;
  int device_count;  // In all the processes together. By default 1.
  int process_count;
} mr_topology;

typedef struct mr_client_options {
  size_t size;
  const char *backend;  // "cpu", which is the default, "pjrt:PATH" or "remote:URL".
  int device_count;     // Of all the processes together. By default, and at least, one for each.
  int thread_count;     // By default, the CPUs that this process may use.
  // Calls return before they have run, and report through the events of their results.
  bool is_asynchronous;
  size_t memory_limit;            // Bytes for each device. By default there is none.
  const mr_allocator *allocator;  // Must outlive the client and all that is made from it.
  // Such as "warning,compiler=debug". By default $MESHRUN_LOG, or else "warning".
  const char *log_levels;
  mr_log_sink log_sink;  // By default, lines on standard error.
  void *log_state;
  const char *cache_directory;  // Keeps compiled programs between processes. By default none does.
  size_t cache_limit;           // Bytes. By default 1 GiB.
  // Makes a compile-only client for these machines: it compiles, inspects and saves.
  const mr_topology *topology;
  const mr_option *backend_options;
  size_t backend_option_count;
  bool is_local;        // Keeps to this process, even under an MPI launcher.
  mr_cluster *cluster;  // The ranks to span (cluster.h). By default, those of the launcher.
  // For a plugin that spans hosts: the job (coordination.h) whose store and process ids it gets.
  // The client keeps it connected.
  mr_coordination *coordination;
} mr_client_options;

MR_API mr_status mr_client_create(const mr_client_options *options, mr_client **out_client);

// Waits for the calls in flight. Arrays and executables stay usable, and the last of them to go
// takes the client's memory and threads with it.
MR_API void mr_client_destroy(mr_client *client);

// What these return lives as long as the client.
MR_API const char *mr_client_platform_name(const mr_client *client);
MR_API const char *mr_client_platform_version(const mr_client *client);
MR_API int mr_client_process_index(const mr_client *client);
MR_API int mr_client_thread_count(const mr_client *client);
MR_API bool mr_client_is_compile_only(const mr_client *client);

// What the client compiles for. A CPU client that runs names the highest standard level that its
// CPU meets, so this describes machines like it to a compile-only client.
MR_API const mr_topology *mr_client_topology(const mr_client *client);

// A fact that the back end states about itself, such as "driver_version", or NULL past the last.
MR_API const mr_option *mr_client_attribute(const mr_client *client, int index);

// The devices of all processes, and those of this one. NULL past the last.
MR_API int mr_client_device_count(const mr_client *client);
MR_API mr_device *mr_client_device(const mr_client *client, int index);
MR_API int mr_client_addressable_device_count(const mr_client *client);
MR_API mr_device *mr_client_addressable_device(const mr_client *client, int index);

MR_API mr_status mr_client_find_device(const mr_client *client, int id, mr_device **out_device);
MR_API mr_status mr_client_find_local_device(const mr_client *client, int local_id,
                                             mr_device **out_device);

// That of the first addressable device, or of the first device of a compile-only client.
MR_API mr_memory *mr_client_default_memory(const mr_client *client);

// A NULL `module` sets them all.
MR_API mr_status mr_client_set_log_level(mr_client *client, const char *module, mr_log_level level);

#endif
