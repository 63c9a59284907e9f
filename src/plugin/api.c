// The one symbol that libmeshrun_pjrt exports.
#include <pthread.h>

#include "plugin/buffers.h"
#include "plugin/client.h"
#include "plugin/compile.h"
#include "plugin/custom_calls.h"
#include "plugin/devices.h"
#include "plugin/events.h"
#include "plugin/executables.h"
#include "plugin/execute.h"
#include "plugin/host_transfers.h"
#include "plugin/profiler.h"
#include "plugin/transfers.h"

MR_API const PJRT_Api *GetPjrtApi(void);

static PJRT_Api api;

static PJRT_Error *unimplemented(void *arguments) {
  (void)arguments;
  return mr_plugin_error(
      mr_status_create(MR_UNIMPLEMENTED, "meshrun's plugin lacks this function of PJRT"));
}

static PJRT_Error *initialize(PJRT_Plugin_Initialize_Args *call) {
  (void)call;
  return NULL;
}

// Callers write their programs in the newest version of StableHLO that both sides know.
static PJRT_Error *get_attributes(PJRT_Plugin_Attributes_Args *call) {
  static const int64_t versions[][3] = {{1, 25, 0}, {0, 9, 0}};
#define VERSION(name, numbers)                                                             \
  {                                                                                        \
    PJRT_NamedValue_STRUCT_SIZE, NULL, name, sizeof(name) - 1, PJRT_NamedValue_kInt64List, \
        .int64_array_value = numbers, 3                                                    \
  }
  static const PJRT_NamedValue attributes[] = {VERSION("stablehlo_current_version", versions[0]),
                                               VERSION("stablehlo_minimum_version", versions[1])};
  call->attributes = attributes;
  call->num_attributes = MR_COUNT_OF(attributes);
  return NULL;
}

static void fill_table(void) {
  // Callers do not check for NULL, so every function starts out as one that refuses.
  PJRT_Error *(*refuse)(void *) = unimplemented;
  for (size_t offset = offsetof(PJRT_Api, PJRT_Error_Destroy); offset < sizeof api;
       offset += sizeof refuse) {
    memcpy((char *)&api + offset, &refuse, sizeof refuse);
  }
  api.struct_size = PJRT_Api_STRUCT_SIZE;
  api.pjrt_api_version =
      (PJRT_Api_Version){PJRT_Api_Version_STRUCT_SIZE, NULL, PJRT_API_MAJOR, PJRT_API_MINOR};
  api.PJRT_Plugin_Initialize = initialize;
  api.PJRT_Plugin_Attributes = get_attributes;
  mr_plugin_add_events(&api);
  mr_plugin_add_client(&api);
  mr_plugin_add_devices(&api);
  mr_plugin_add_buffers(&api);
  mr_plugin_add_transfers(&api);
  mr_plugin_add_compile(&api);
  mr_plugin_add_executables(&api);
  mr_plugin_add_execute(&api);
  mr_plugin_add_profiler(&api);
  mr_plugin_add_host_transfers(&api);
  mr_plugin_add_custom_calls(&api);
}

const PJRT_Api *GetPjrtApi(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, fill_table);
  return &api;
}
