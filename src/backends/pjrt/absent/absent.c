// What stands in for the back end in a build that found no PJRT header.
#include "backends/pjrt/backend.h"
#include "meshrun/pjrt.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters)

static mr_status refuse(void) {
  return mr_status_create(MR_UNIMPLEMENTED,
                          "this build has no PJRT back end, because it found no pjrt_c_api.h; "
                          "`make` installs that header and builds the back end");
}

static mr_status open_client(mr_client *client, const char *argument,
                             const mr_client_options *options) {
  return refuse();
}

const mr_backend_vtable mr_pjrt_backend = {.name = "pjrt", .open = open_client};
const mr_compiler_vtable mr_pjrt_compiler = {0};

mr_status mr_pjrt_get_client(const mr_client *client, const struct PJRT_Api **out_api,
                             struct PJRT_Client **out_client) {
  return refuse();
}

mr_status mr_pjrt_get_device(const mr_device *device, struct PJRT_Device **out_device) {
  return refuse();
}

mr_status mr_pjrt_get_executable(const mr_executable *executable,
                                 struct PJRT_LoadedExecutable **out_executable) {
  return refuse();
}

mr_status mr_pjrt_get_buffer(mr_array *array, int shard, struct PJRT_Buffer **out_buffer) {
  return refuse();
}

mr_status mr_pjrt_adopt_client(const struct PJRT_Api *api, struct PJRT_Client *pjrt_client,
                               mr_release_function release, void *release_state,
                               const mr_client_options *options, mr_client **out_client) {
  return refuse();
}

mr_status mr_pjrt_adopt_buffer(mr_client *client, struct PJRT_Buffer *buffer,
                               mr_array **out_array) {
  return refuse();
}

mr_status mr_pjrt_adopt_executable(mr_client *client, struct PJRT_LoadedExecutable *executable,
                                   const mr_array_type *argument_types, int argument_count,
                                   mr_executable **out_executable) {
  return refuse();
}
// NOLINTEND(misc-unused-parameters)
