#include "backends/pjrt/bridge.h"

#include <string.h>

#include "backends/pjrt/buffer.h"
#include "backends/pjrt/targets.h"
#include "base/allocator.h"
#include "compiler/passes/rewrite.h"
#include "compiler/passes/user_calls/lower.h"
#include "compiler/passes/user_calls/site.h"
#include "runtime/calls/ffi.h"
#include "runtime/calls/invoke.h"
#include "runtime/calls/library.h"

#define BRIDGE_TARGET "meshrun.bridge"

typedef struct ticket {
  const mr_bound_call *calls;
  mr_device *device;
} ticket;

enum { TICKET_WORDS = sizeof(ticket) / sizeof(uint32_t) };

// Running.

static int list_data(const mr_ffi_buffers *buffers, int64_t count, void **out_data) {
  int listed = 0;
  for (int i = 0; i < count; i++) {
    const mr_ffi_buffer *buffer = buffers->items[i];
    if (buffer->element != mr_ffi_element(MR_TOKEN)) out_data[listed++] = buffer->data;
  }
  return listed;
}

// The ticket is the last argument, and the site's index the one attribute.
static mr_status cross(const mr_ffi_frame *frame) {
  static const atomic_int never_stopped = 0;
  int64_t argument_count = frame->arguments.count - 1;
  ticket holder;
  memcpy(&holder, frame->arguments.items[argument_count]->data, sizeof holder);
  const mr_ffi_scalar *index = frame->attributes.items[0];
  const mr_bound_call *call = &holder.calls[*(const int64_t *)index->data];
  mr_caller caller = {holder.device, holder.device->client->allocator, &never_stopped};
  void **data = (void **)mr_allocate(caller.allocator,
                                     (size_t)(call->site->value_count + 1) * sizeof(void *));
  if (!data) return mr_status_out_of_memory();
  int count = list_data(&frame->arguments, argument_count, data);
  list_data(&frame->results, frame->results.count, data + count);
  mr_status status = mr_invoke(call, &caller, data);
  mr_deallocate(caller.allocator, (void *)data);
  return mr_status_add_context(status, "%s: %s", call->site->source, call->label);
}

// What it returns is the plugin's kind of error, and it claims the plugin's version of the FFI.
static mr_status bridge(mr_ffi_frame *frame) {
  const mr_ffi_query *query = frame->header.extensions;
  if (query && query->kind == MR_FFI_METADATA_QUERY) {
    query->metadata->version = frame->api->version;
    query->metadata->traits = 0;
    return NULL;
  }
  mr_status status = cross(frame);
  if (!status) return NULL;
  mr_ffi_new_error request = {{offsetof(mr_ffi_new_error, code) + sizeof(int)},
                              mr_status_message(status),
                              (int)mr_status_get_code(status)};
  mr_status theirs = frame->api->create_error(&request);
  mr_status_destroy(status);
  return theirs;
}

// Compiling.

typedef struct router {
  const mr_client *client;
  mr_value *ticket;
  MR_LIST(mr_call_site) bridged;
  MR_LIST(mr_call_site) passed;
} router;

static const mr_attribute *add_ticket_layout(mr_arena *arena, const mr_attribute *layouts) {
  static const int64_t axis = 0;
  if (!layouts) return NULL;
  MR_LIST(const mr_attribute *) items = {0};
  for (int i = 0; i < layouts->count; i++) MR_PUSH(arena, &items, layouts->fields[i].value);
  mr_type *type = mr_arena_copy(arena, mr_tensor_type(arena, MR_I64, MR_INTEGERS(1)), sizeof *type);
  type->spelling = "index";
  MR_PUSH(arena, &items, mr_dense_attribute(arena, type, &axis));
  return mr_array_attribute(arena, items.count, items.items);
}

static void call_bridge(router *routes, const mr_builder *builder, mr_op *op, int index) {
  mr_module *module = builder->module;
  mr_arena *arena = module->arena;
  if (!routes->ticket) {
    const mr_type *type = mr_tensor_type(arena, MR_U32, MR_INTEGERS(TICKET_WORDS));
    routes->ticket = mr_function_add_argument(module, mr_module_entry(module), type, NULL);
  }
  MR_LIST(mr_value *) operands = {0};
  MR_LIST(const mr_type *) types = {0};
  for (int i = 0; i < op->operand_count; i++) MR_PUSH(arena, &operands, op->operands[i]);
  MR_PUSH(arena, &operands, routes->ticket);
  for (int i = 0; i < op->result_count; i++) MR_PUSH(arena, &types, op->results[i]->type);
  mr_op *call = mr_build_op(builder, MR_OP_CUSTOM_CALL, operands.count, operands.items, types.count,
                            types.items);
  const mr_field fields[] = {
      {"api_version", mr_integer_attribute(arena, MR_I32, MR_API_TYPED)},
      {"backend_config",
       mr_attribute_with(arena, NULL, "site", mr_integer_attribute(arena, MR_I64, index))},
      {"call_target_name", mr_string_attribute(arena, BRIDGE_TARGET)},
      {"has_side_effect", mr_op_has_side_effect(op) ? mr_bool_attribute(true) : NULL},
      {"operand_layouts", add_ticket_layout(arena, mr_get(op->attributes, "operand_layouts"))},
      {"output_operand_aliases", mr_get(op->attributes, "output_operand_aliases")},
      {"result_layouts", mr_get(op->attributes, "result_layouts")}};
  for (size_t i = 0; i < MR_COUNT_OF(fields); i++) {
    mr_op_set_attribute(module, call, fields[i].name, fields[i].value);
  }
  mr_op_replace(op, call->results);
}

static mr_status check_bridge(const router *routes, const mr_op *op, const mr_call_site *site) {
  if (!mr_client_default_memory(routes->client)->is_on_host) {
    return mr_op_error(op, MR_UNIMPLEMENTED, "only a plugin for the CPU can call the host");
  }
  for (int i = 0; i < site->value_count; i++) {
    mr_element_type element = site->values[i].type.element;
    if (mr_ffi_element(element)) continue;
    return mr_op_error(op, MR_UNIMPLEMENTED, "a plugin cannot pass %s to the host",
                       mr_element_type_name(element));
  }
  return MR_OK;
}

static bool has_host_target(const router *routes, const char *name) {
  mr_custom_call target;
  return mr_client_default_memory(routes->client)->is_on_host &&
         mr_find_host_target(&(mr_call_site){.name = name, .api_version = MR_API_TYPED}, &target);
}

static mr_status route(const mr_builder *builder, mr_op *op, void *state) {
  router *routes = state;
  mr_arena *arena = builder->module->arena;
  if (!mr_op_is_user_call(op)) return MR_OK;
  const char *name = mr_get_text(op->attributes, "call_target_name", "");
  bool is_passed = mr_pjrt_find_target(routes->client, name);
  if (!is_passed && !mr_op_talks_to_host(op) && !has_host_target(routes, name)) return MR_OK;
  mr_call_site site;
  MR_TRY(mr_read_call_site(arena, op, &site));
  if (is_passed) {
    MR_PUSH(arena, &routes->passed, site);
    return MR_OK;
  }
  MR_TRY(check_bridge(routes, op, &site));
  call_bridge(routes, builder, op, routes->bridged.count);
  MR_PUSH(arena, &routes->bridged, site);
  return MR_OK;
}

mr_status mr_pjrt_route_calls(const mr_client *client, mr_module *module,
                              mr_pjrt_calls *out_calls) {
  router routes = {client};
  MR_TRY(mr_rewrite_block(module, mr_module_entry(module)->body, route, &routes));
  *out_calls = (mr_pjrt_calls){{routes.bridged.items, routes.bridged.count},
                               {routes.passed.items, routes.passed.count}};
  return MR_OK;
}

// Loading.

mr_status mr_pjrt_register_calls(const mr_client *client, const mr_pjrt_calls *calls) {
  for (int i = 0; i < calls->passed.count; i++) {
    const mr_call_site *site = &calls->passed.items[i];
    const mr_custom_call *target = mr_pjrt_find_target(client, site->name);
    mr_status status = target ? mr_pjrt_pass_target(client, target)
                              : mr_status_create(MR_NOT_FOUND, "no target is registered for %s",
                                                 client->platform_name);
    MR_TRY_IN(status, "%s: the custom call @%s", site->source, site->name);
  }
  if (!calls->bridged.count) return MR_OK;
  mr_custom_call target = {
      .name = BRIDGE_TARGET, .function = (mr_any_function)bridge, .convention = MR_CALL_XLA_FFI};
  MR_TRY_IN(mr_pjrt_pass_target(client, &target), "%s", calls->bridged.items[0].source);
  return MR_OK;
}

static void release_buffer(void *buffer) {
  mr_buffer_release(buffer);
}

mr_status mr_pjrt_issue_tickets(const mr_client *client, mr_arena *arena, mr_call_sites bridged,
                                PJRT_Buffer ***out_tickets) {
  const mr_bound_call *calls = NULL;
  MR_TRY(mr_bind_calls(arena, bridged, &calls));
  *out_tickets = MR_NEW_ARRAY(arena, PJRT_Buffer *, client->addressable_devices.count);
  for (int i = 0; i < client->addressable_devices.count; i++) {
    mr_device *device = client->addressable_devices.items[i];
    mr_buffer *buffer = NULL;
    mr_array_type type = {MR_U32, 1, (int64_t[]){TICKET_WORDS}};
    MR_TRY(mr_buffer_create(mr_device_default_memory(device), type, &buffer));
    mr_arena_defer(arena, release_buffer, buffer);
    MR_TRY(mr_pjrt_upload(buffer, &(ticket){calls, device}));
    (*out_tickets)[device->local_id] = mr_pjrt_buffer_of(buffer);
  }
  return MR_OK;
}
