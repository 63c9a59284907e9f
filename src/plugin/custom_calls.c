#include "plugin/custom_calls.h"

#include <stdlib.h>

#include "backends/pjrt/call_extensions.h"
#include "runtime/calls/ffi_abi.h"

// Whatever platform the host names, the target is for this plugin, and so for the CPU.
static PJRT_Error *add_target(mr_custom_call target, const char *name, size_t name_size) {
  char *copy = strndup(name, name_size);
  target.size = sizeof target;
  target.name = copy;
  mr_status status = copy ? mr_register_custom_call(&target) : mr_status_out_of_memory();
  free(copy);
  return mr_plugin_error(status);
}

static PJRT_Error *register_staged(mr_pjrt_staged_handler *call) {
  mr_custom_call target = {.function = call->execute,
                           .instantiate = call->instantiate,
                           .prepare = call->prepare,
                           .initialize = call->initialize,
                           .convention = call->is_typed ? MR_CALL_XLA_FFI : MR_CALL_XLA_LEGACY};
  return add_target(target, call->name, call->name_size);
}

static PJRT_Error *register_handler(mr_pjrt_handler *call) {
  if (call->size > sizeof *call) {
    return mr_plugin_error(
        mr_status_create(MR_UNIMPLEMENTED, "meshrun has version 3 of the FFI extension"));
  }
  mr_custom_call target = {.function = call->execute, .convention = MR_CALL_XLA_FFI};
  return add_target(target, call->name, call->name_size);
}

static PJRT_Error *register_type(mr_pjrt_type *call) {
  bool has_functions = call->size >= sizeof *call && call->functions;
  mr_ffi_type_info info = {.deleter = has_functions ? call->functions->deleter : NULL};
  char *name = strndup(call->name, call->name_size);
  mr_status status =
      name ? mr_register_ffi_type(name, &call->id, &info) : mr_status_out_of_memory();
  free(name);
  return mr_plugin_error(status);
}

// JAX offers some to every call. A handler that asks for its user data gets an error.
static PJRT_Error *ignore_user_data(void *call) {
  (void)call;
  return NULL;
}

void mr_plugin_add_custom_calls(PJRT_Api *api) {
  static mr_pjrt_call_extension staged = {{sizeof staged, PJRT_Extension_Type_Gpu_Custom_Call},
                                          register_staged};
  static mr_pjrt_ffi_extension ffi = {{sizeof ffi, PJRT_Extension_Type_FFI, &staged.base},
                                      register_type,
                                      ignore_user_data,
                                      register_handler};
  staged.base.next = api->extension_start;
  api->extension_start = &ffi.base;
}
