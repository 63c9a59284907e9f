#include "runtime/calls/invoke.h"

#include <string.h>

#include "base/allocator.h"
#include "runtime/calls/ffi.h"
#include "runtime/calls/legacy.h"
#include "runtime/calls/library.h"
#include "runtime/client.h"
#include "runtime/feed_queues.h"

enum {
  XLA_ALIGNMENT = 16,  // What XLA promises its custom calls.
  MOST_VALUES_ON_STACK = 16,
  MOST_LISTED = 20,
};

// For each value: its data, its aligned copy, and what the convention makes of it.
#define ROOM_FOR_VALUE (2 * sizeof(void *) + MR_FFI_ROOM)
_Static_assert(MR_FFI_ROOM >= sizeof(mr_call_buffer), "a plain call takes the same room");

const char *mr_site_label(mr_arena *arena, const mr_call_site *site) {
  if (site->kind == MR_SITE_CALLBACK)
    return mr_arena_format(arena, "the callback '%s'", site->name);
  bool is_call = site->kind == MR_SITE_CUSTOM_CALL || site->kind == MR_SITE_IMPORTED;
  return is_call ? mr_arena_format(arena, "the custom call @%s", site->name) : site->name;
}

static mr_status check_xla_target(const mr_call_site *site, const mr_custom_call *target) {
  bool is_typed = site->api_version == MR_API_TYPED;
  if (is_typed != (target->convention == MR_CALL_XLA_FFI)) {
    return mr_status_create(MR_INVALID_ARGUMENT, "the op has api_version %d, but its target is %s",
                            site->api_version,
                            is_typed ? "a legacy function" : "a handler of the typed FFI");
  }
  for (int i = 0; i < site->value_count; i++) {
    mr_element_type element = site->values[i].type.element;
    if (mr_ffi_element(element)) continue;
    return mr_status_create(MR_UNIMPLEMENTED,
                            "only a plain function can take %s, because XLA packs its elements",
                            mr_element_type_name(element));
  }
  return MR_OK;
}

static mr_status bind(mr_arena *arena, mr_bound_call *call) {
  if (call->site->kind != MR_SITE_CUSTOM_CALL) return MR_OK;
  if (!mr_find_host_target(call->site, &call->target)) {
    return mr_status_create(MR_NOT_FOUND, "its target has just been removed");
  }
  if (call->target.convention == MR_CALL_PLAIN) return MR_OK;
  MR_TRY(check_xla_target(call->site, &call->target));
  if (call->target.convention != MR_CALL_XLA_FFI) return MR_OK;
  return mr_ffi_instantiate(arena, call->site, &call->target, &call->ffi);
}

static const char *cure_for(const char *text) {
  static const char *const starts[] = {"@cu_", "@cublas",  "@cudnn", "@cusolver", "@cusparse",
                                       "@hip", "@__cudnn", "@__gpu", "@mosaic",   "@tpu_"};
  for (size_t i = 0; i < MR_COUNT_OF(starts); i++) {
    if (strstr(text, starts[i])) {
      return "This program was lowered for a GPU or TPU; export it with platforms=['cpu']";
    }
  }
  if (strstr(text, "_python_cpu_callback")) {
    return "JAX's callbacks stay in JAX; export the function with meshrun.callback in their place";
  }
  return "Register it first, or load its library (--load LIB)";
}

mr_status mr_check_targets(mr_arena *arena, mr_call_sites sites) {
  mr_writer missing = {.arena = arena};
  int missing_count = 0;
  for (int i = 0; i < sites.count; i++) {
    const mr_call_site *site = &sites.items[i];
    mr_custom_call target;
    if (site->kind != MR_SITE_CUSTOM_CALL || mr_find_host_target(site, &target)) continue;
    if (++missing_count > MOST_LISTED) continue;
    mr_write_format(&missing, "\n  %s, at %s", mr_site_label(arena, site), site->source);
  }
  if (!missing_count) return MR_OK;
  if (missing_count > MOST_LISTED) {
    mr_write_format(&missing, "\n  and %d more", missing_count - MOST_LISTED);
  }
  return mr_status_create(MR_NOT_FOUND, "no target is registered on the CPU for:%s\n%s",
                          missing.data, cure_for(missing.data));
}

mr_status mr_bind_calls(mr_arena *arena, mr_call_sites sites, const mr_bound_call **out_calls) {
  MR_TRY(mr_check_targets(arena, sites));
  mr_bound_call *calls = MR_NEW_ARRAY(arena, mr_bound_call, sites.count);
  for (int i = 0; i < sites.count; i++) {
    calls[i] = (mr_bound_call){&sites.items[i], mr_site_label(arena, &sites.items[i])};
    MR_TRY_IN(bind(arena, &calls[i]), "%s: %s", calls[i].site->source, calls[i].label);
  }
  *out_calls = calls;
  return MR_OK;
}

static mr_call describe(const mr_call_site *site, mr_device *device, void *const *data,
                        mr_call_buffer *buffers) {
  mr_call call = {
      sizeof call,     site->name, site->source, buffers, .attributes = &site->attributes,
      .device = device};
  int count = 0;
  for (int i = 0; i < site->value_count; i++) {
    if (site->values[i].type.element == MR_TOKEN) continue;
    buffers[count++] = (mr_call_buffer){site->values[i].type, data[i]};
    call.argument_count += i < site->argument_count;
  }
  call.results = buffers + call.argument_count;
  call.result_count = count - call.argument_count;
  return call;
}

static mr_status call_back(const mr_call_site *site, const mr_call *call) {
  mr_custom_call target;
  if (!mr_find_host_target(site, &target) || target.convention != MR_CALL_PLAIN) {
    return mr_status_create(MR_NOT_FOUND, "no plain function is registered under this name");
  }
  return ((mr_call_function)target.function)(target.state, call);
}

static mr_status call_plainly(const mr_bound_call *bound, const mr_caller *caller,
                              const mr_call *call) {
  mr_site_kind kind = bound->site->kind;
  if ((kind == MR_SITE_SEND || kind == MR_SITE_RECEIVE) && caller->host_transfer) {
    return caller->host_transfer(caller->host_transfer_state, call);
  }
  if (kind == MR_SITE_INFEED || kind == MR_SITE_RECEIVE)
    return mr_take_infeed(call->device->feeds, call, caller->stop);
  if (kind == MR_SITE_OUTFEED || kind == MR_SITE_SEND)
    return mr_give_outfeed(call->device->feeds, call);
  if (kind == MR_SITE_CALLBACK) return call_back(bound->site, call);
  return ((mr_call_function)bound->target.function)(bound->target.state, call);
}

// An argument that a result overwrites is found where that result is.
static void follow_aliases(const mr_call_site *site, void **data) {
  for (int i = 0; i < site->argument_count; i++) {
    if (site->values[i].alias >= 0) data[i] = data[site->values[i].alias];
  }
}

// Swaps each misaligned buffer, such as a slice of another, for a copy.
static mr_status align(const mr_call_site *site, const mr_allocator *allocator, void **data,
                       void **out_displaced) {
  for (int i = 0; i < site->value_count; i++) {
    if ((uintptr_t)data[i] % XLA_ALIGNMENT == 0 || site->values[i].alias >= 0) continue;
    size_t size = mr_array_type_size(site->values[i].type);
    if (size < XLA_ALIGNMENT) continue;
    void *copy = mr_allocate_buffer(allocator, size);
    if (!copy) return mr_status_out_of_memory();
    out_displaced[i] = data[i];
    data[i] = memcpy(copy, data[i], size);
  }
  follow_aliases(site, data);
  return MR_OK;
}

static mr_status call_as_xla(const mr_bound_call *call, const mr_caller *caller, void **data) {
  const mr_call_site *site = call->site;
  void **displaced = data + site->value_count;
  for (int i = 0; i < site->value_count; i++) displaced[i] = NULL;
  mr_status status = align(site, caller->allocator, data, displaced);
  if (!status && call->ffi) {
    mr_ffi_context context = {caller->allocator, (int64_t)caller->launch_id,
                              caller->device->local_id};
    status = mr_ffi_call(call->ffi, context, data, (void *)(displaced + site->value_count));
  } else if (!status) {
    status = mr_legacy_call(site, call->target.function, data);
  }
  for (int i = 0; i < site->value_count; i++) {
    if (!displaced[i]) continue;
    size_t size = mr_array_type_size(site->values[i].type);
    if (i >= site->argument_count) memcpy(displaced[i], data[i], size);
    mr_deallocate(caller->allocator, data[i]);
  }
  return status;
}

static mr_status invoke_in(const mr_bound_call *call, const mr_caller *caller, void *const *buffers,
                           void **room) {
  const mr_call_site *site = call->site;
  for (int i = 0; i < site->value_count; i++) {
    room[i] = site->values[i].type.element == MR_TOKEN ? NULL : *buffers++;
  }
  if (call->target.convention != MR_CALL_PLAIN) return call_as_xla(call, caller, room);
  follow_aliases(site, room);
  mr_call described = describe(site, caller->device, room, (void *)(room + site->value_count));
  return call_plainly(call, caller, &described);
}

mr_status mr_invoke(const mr_bound_call *call, const mr_caller *caller, void *const *buffers) {
  void *on_stack[MOST_VALUES_ON_STACK * ROOM_FOR_VALUE / sizeof(void *)];
  int count = call->site->value_count;
  if (count <= MOST_VALUES_ON_STACK) return invoke_in(call, caller, buffers, on_stack);
  void *room = mr_allocate_buffer(caller->allocator, (size_t)count * ROOM_FOR_VALUE);
  if (!room) return mr_status_out_of_memory();
  mr_status status = invoke_in(call, caller, buffers, (void **)room);
  mr_deallocate(caller->allocator, room);
  return status;
}
