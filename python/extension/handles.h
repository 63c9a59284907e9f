// The library's handles, as capsules that check their kind and free what they hold.
#ifndef MESHRUN_PYTHON_HANDLES_H
#define MESHRUN_PYTHON_HANDLES_H

#include "support.h"

// One row a kind: its name, its C type and its destructor.
#define HANDLE_KINDS(X)                                             \
  X(cancellation, mr_cancellation, mr_cancellation_destroy)         \
  X(checkpoint, mr_checkpoint, mr_checkpoint_destroy)               \
  X(cluster, mr_cluster, mr_cluster_release)                        \
  X(client, mr_client, mr_client_destroy)                           \
  X(coordination, mr_coordination, mr_coordination_destroy)         \
  X(device, mr_device, (void))                                      \
  X(event, mr_event, mr_event_release)                              \
  X(executable, mr_executable, mr_executable_destroy)               \
  X(execution, mr_execution, mr_execution_destroy)                  \
  X(memory, mr_memory, (void))                                      \
  X(pipeline, mr_pipeline_config, mr_pipeline_config_destroy)       \
  X(profile, mr_profile, mr_profile_destroy)                        \
  X(profile_server, mr_profile_server, mr_profile_server_stop)      \
  X(program, mr_program, mr_program_destroy)                        \
  X(server, mr_server, mr_server_destroy)                           \
  X(service, mr_coordination_service, mr_coordination_service_stop) \
  X(sharding, mr_sharding, mr_sharding_release)                     \
  X(stream, mr_stream, mr_stream_destroy)                           \
  X(tensor_file, mr_tensor_file, mr_tensor_file_destroy)

// wrap_KIND takes the handle, even if it fails, and keeps `owner` alive, which may be NULL.
// as_KIND converts for the "O&" of PyArg_ParseTuple, and as_optional_KIND also takes None.
#define DECLARE_HANDLE(name, type, destroy)             \
  PyObject *wrap_##name(type *handle, PyObject *owner); \
  int as_##name(PyObject *object, void *out_handle);    \
  int as_optional_##name(PyObject *object, void *out_handle);
HANDLE_KINDS(DECLARE_HANDLE)

#endif
