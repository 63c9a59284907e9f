// Sharing a PJRT plugin's own objects with other code. These functions are not in libmeshrun_rt.
//
// This header needs none of PJRT's. Each function refuses a handle of another back end.
#ifndef MESHRUN_PJRT_H
#define MESHRUN_PJRT_H

#include "meshrun/client.h"

struct PJRT_Api;
struct PJRT_Buffer;
struct PJRT_Client;
struct PJRT_Device;
struct PJRT_LoadedExecutable;

// What these give still belongs to meshrun, and lives as long as the handle that it came from.
MR_API mr_status mr_pjrt_get_client(const mr_client *client, const struct PJRT_Api **out_api,
                                    struct PJRT_Client **out_client);
MR_API mr_status mr_pjrt_get_device(const mr_device *device, struct PJRT_Device **out_device);

// For a loaded executable that is one program with static shapes.
MR_API mr_status mr_pjrt_get_executable(const mr_executable *executable,
                                        struct PJRT_LoadedExecutable **out_executable);

// Blocks until the array is computed. `shard` counts its addressable shards. The buffer is valid
// for as long as the address from mr_array_data would be, and must not be donated.
MR_API mr_status mr_pjrt_get_buffer(mr_array *array, int shard, struct PJRT_Buffer **out_buffer);

// Works on a client that other code has made, and never destroys it. `release`, which may be NULL,
// is called once meshrun is done with that, but not if this fails. Of the options, those that
// choose a back end or a topology are ignored.
MR_API mr_status mr_pjrt_adopt_client(const struct PJRT_Api *api, struct PJRT_Client *pjrt_client,
                                      mr_release_function release, void *release_state,
                                      const mr_client_options *options, mr_client **out_client);

// These take a handle that was made by the client's own PJRT client, unless they fail.
MR_API mr_status mr_pjrt_adopt_buffer(mr_client *client, struct PJRT_Buffer *buffer,
                                      mr_array **out_array);

// PJRT does not tell the types of the arguments, so the caller does, as they are on one device.
// A call consumes none of them. An executable for several devices takes them device by device.
MR_API mr_status mr_pjrt_adopt_executable(mr_client *client,
                                          struct PJRT_LoadedExecutable *executable,
                                          const mr_array_type *argument_types, int argument_count,
                                          mr_executable **out_executable);

#endif
