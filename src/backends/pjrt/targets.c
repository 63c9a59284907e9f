#include "backends/pjrt/targets.h"

#include <string.h>

#include "backends/pjrt/call_extensions.h"
#include "runtime/calls/registry.h"

static bool is_cpu(const mr_client *client) {
  return strcmp(client->platform_name, MR_HOST_PLATFORM) == 0;
}

const mr_custom_call *mr_pjrt_find_target(const mr_client *client, const char *name) {
  return is_cpu(client) ? NULL : mr_find_custom_call(name, client->platform_name);
}

// NULL unless the plugin has the extension, with at least `size` bytes.
static const void *find_extension(const PJRT_Api *api, PJRT_Extension_Type type, size_t size) {
  for (const PJRT_Extension_Base *item = api->extension_start; item; item = item->next) {
    if (item->type == type) return item->struct_size >= size ? item : NULL;
  }
  return NULL;
}

// The plugin refuses a type that it already knows, which does no harm.
static mr_status pass_type(void *state, const char *name, int64_t id, mr_release_function deleter) {
  const PJRT_Api *api = state;
  const mr_pjrt_ffi_extension *ffi = find_extension(api, PJRT_Extension_Type_FFI, sizeof *ffi);
  mr_pjrt_type type = {sizeof type,  NULL, name,
                       strlen(name), id,   &(mr_pjrt_type_functions){deleter}};
  if (ffi) mr_status_destroy(mr_pjrt_take_error(api, ffi->register_type(&type)));
  return MR_OK;
}

static mr_status pass_with_stages(const PJRT_Api *api, const mr_pjrt_call_extension *extension,
                                  const mr_custom_call *target) {
  if (target->instantiate) MR_TRY(mr_visit_ffi_types(pass_type, (void *)api));
  mr_pjrt_staged_handler request = {MR_PJRT_SIZE(mr_pjrt_staged_handler, traits),
                                    target->name,
                                    strlen(target->name),
                                    target->convention == MR_CALL_XLA_FFI,
                                    target->instantiate,
                                    target->prepare,
                                    target->initialize,
                                    target->function,
                                    target->traits};
  return mr_pjrt_take_error(api, extension->register_handler(&request));
}

mr_status mr_pjrt_pass_target(const mr_client *client, const mr_custom_call *target) {
  const PJRT_Api *api = mr_pjrt_state_of(client)->api;
  if (mr_pjrt_has_forked()) return mr_pjrt_refuse_call("registration");
  if (target->convention == MR_CALL_PLAIN) {
    return mr_status_create(MR_UNIMPLEMENTED, "a plain function runs only on the CPU");
  }
  const mr_pjrt_call_extension *staged =
      find_extension(api, PJRT_Extension_Type_Gpu_Custom_Call, sizeof *staged);
  if (staged) return pass_with_stages(api, staged, target);
  const mr_pjrt_ffi_extension *ffi = find_extension(api, PJRT_Extension_Type_FFI, sizeof *ffi);
  bool has_stages = target->instantiate || target->prepare || target->initialize;
  if (!ffi || has_stages || target->convention != MR_CALL_XLA_FFI) {
    return mr_status_create(MR_UNIMPLEMENTED, "the plugin has no way to take such a custom call");
  }
  const char *platform = is_cpu(client) ? "Host" : client->platform_name;
  mr_pjrt_handler request = {MR_PJRT_SIZE(mr_pjrt_handler, traits),
                             target->name,
                             strlen(target->name),
                             target->function,
                             platform,
                             strlen(platform),
                             target->traits};
  return mr_pjrt_take_error(api, ffi->register_handler(&request));
}
