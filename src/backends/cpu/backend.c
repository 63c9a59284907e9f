#include "backends/cpu/backend.h"

#include <string.h>

#include "backends/cpu/heap.h"
#include "backends/cpu/native_program.h"
#include "backends/cpu/program.h"
#include "base/element_type.h"
#include "meshrun/version.h"
#include "runtime/buffer.h"

// All are ordinary memory. They are counted apart, and only the first has the client's limit.
static const char *const memory_kinds[] = {"device", "pinned_host", "unpinned_host"};

static const char *text_or_null(const char *text) {
  return text && *text ? text : NULL;
}

static mr_status choose_target(mr_client *client, const mr_topology *topology) {
  mr_cpu_client *cpu = MR_NEW(client->arena, mr_cpu_client);
  client->state = cpu;
  const char *triple = topology ? text_or_null(topology->triple) : NULL;
  const char *name = topology ? text_or_null(topology->cpu) : NULL;
  bool is_native = !triple && (!name || strcmp(name, "native") == 0);
  // MESHRUN_ISA lowers generated code along with the kernels.
  bool is_lowered =
      mr_detect_isa() == MR_ISA_AVX2 && strcmp(mr_host_level()->cpu, "x86-64-v4") == 0;
  if (is_native && is_lowered) name = "x86-64-v3";
  if (!is_native || is_lowered) MR_TRY(mr_find_cpu_target(triple, name, &cpu->target));
  const mr_cpu_target *stated = cpu->target ? cpu->target : mr_host_level();
  client->topology.triple = stated->triple;
  client->topology.cpu = stated->cpu;
  if (topology) client->topology.process_count = topology->process_count;
  return MR_OK;
}

static void add_device(mr_client *client, int id, int process_index, size_t memory_limit) {
  bool is_real = !client->is_compile_only && process_index == client->process_index;
  int local_id = is_real ? client->addressable_devices.count : -1;
  mr_device *device = mr_client_add_device(client, &(mr_device){.id = id,
                                                                .local_id = local_id,
                                                                .hardware_id = local_id,
                                                                .process_index = process_index,
                                                                .kind = "cpu"});
  for (size_t i = 0; i < MR_COUNT_OF(memory_kinds); i++) {
    mr_heap *heap = is_real ? mr_heap_create_in(client->arena, i == 0 ? memory_limit : 0) : NULL;
    if (heap) mr_heap_trace_as(heap, id, memory_kinds[i]);
    mr_device_add_memory(device,
                         &(mr_memory){.kind = memory_kinds[i], .is_on_host = true, .handle = heap});
  }
}

static mr_status open_client(mr_client *client, const char *argument,
                             const mr_client_options *options) {
  if (*argument || options->backend_option_count) {
    return mr_status_create(MR_INVALID_ARGUMENT, "the cpu back end has no option '%s'",
                            *argument ? argument : options->backend_options[0].name);
  }
  client->platform_name = "cpu";
  client->platform_version = "meshrun " MR_VERSION;
  MR_TRY(choose_target(client, options->topology));
  MR_PUSH(client->arena, &client->attributes,
          (mr_option){"code_version", MR_OPTION_INTEGER, .integer = MR_NATIVE_ABI_VERSION});

  int64_t process_count = client->topology.process_count;
  int64_t device_count = options->topology ? options->topology->device_count
                                           : mr_max(options->device_count, process_count);
  for (int id = 0; id < device_count; id++) {
    add_device(client, id, (int)(id * process_count / device_count), options->memory_limit);
  }
  return MR_OK;
}

static mr_status allocate(mr_buffer *buffer) {
  return mr_heap_allocate(buffer->memory->handle, buffer->size, &buffer->data);
}

static mr_status upload(mr_buffer *buffer, const void *data) {
  MR_TRY(allocate(buffer));
  if (data) {
    memcpy(buffer->data, data, buffer->size);
  } else {
    memset(buffer->data, 0, buffer->size);
  }
  return MR_OK;
}

static mr_status copy(mr_buffer *buffer, mr_buffer *source) {
  return upload(buffer, source->data);
}

static bool borrow(mr_buffer *buffer, const void *data) {
  if ((uintptr_t)data % mr_element_type_size(buffer->type.element) != 0) return false;
  buffer->data = (void *)data;
  return true;
}

static mr_status download(mr_buffer *buffer, void *out_data) {
  if (buffer->size) memmove(out_data, buffer->data, buffer->size);
  return MR_OK;
}

static void free_buffer(mr_buffer *buffer) {
  if (!buffer->is_borrowed) mr_heap_free(buffer->memory->handle, buffer->data);
}

static mr_status charge(mr_memory *memory, int64_t bytes) {
  return mr_heap_charge(memory->handle, bytes);
}

static void disown(mr_buffer *buffer) {
  if (!buffer->is_borrowed) mr_heap_disown(buffer->memory->handle, buffer->data);
}

static mr_status get_statistics(mr_memory *memory, mr_allocator_statistics *statistics) {
  mr_heap_get_statistics(memory->handle, statistics);
  return MR_OK;
}

static void trim(mr_memory *memory) {
  mr_heap_trim(memory->handle);
}

const mr_backend_vtable mr_cpu_backend = {
    .name = "cpu",
    .code_version = MR_NATIVE_ABI_VERSION,
    .open = open_client,
    .upload = upload,
    .copy = copy,
    .allocate = allocate,
    .borrow = borrow,
    .download = download,
    .free = free_buffer,
    .charge = charge,
    .disown = disown,
    .get_statistics = get_statistics,
    .trim = trim,
    .check = mr_cpu_check,
    .load = mr_cpu_load,
    .unload = mr_cpu_unload,
    .run = mr_cpu_run,
    .run_on_host = mr_cpu_run_on_host,
};
