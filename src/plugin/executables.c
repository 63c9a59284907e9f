#include "plugin/executables.h"

#include <stdlib.h>

#include "backends/pjrt/buffer.h"
#include "backends/pjrt/option_fields.h"
#include "base/list.h"
#include "base/protobuf.h"
#include "plugin/outline.h"

static PJRT_Executable *unloaded(PJRT_LoadedExecutable *loaded) {
  return (PJRT_Executable *)loaded;
}

static const mr_signature *signature_of(const PJRT_Executable *executable) {
  return mr_executable_signature(executable->executable);
}

static mr_status describe_results(PJRT_Executable *e) {
  const mr_signature *signature = signature_of(e);
  int count = signature->result_count;
  MR_LIST(int64_t) dimensions = {0};
  e->result_types = MR_NEW_ARRAY(e->arena, PJRT_Buffer_Type, count);
  e->result_ranks = MR_NEW_ARRAY(e->arena, size_t, count);
  e->result_memory_kinds = MR_NEW_ARRAY(e->arena, const char *, count);
  e->result_memory_kind_sizes = MR_NEW_ARRAY(e->arena, size_t, count);
  for (int i = 0; i < count; i++) {
    mr_array_type type;
    MR_TRY(mr_plugin_shard_type(e->arena, signature, signature->results[i], &type));
    type = type.element == MR_TOKEN ? MR_PLUGIN_TOKEN_TYPE : type;
    e->result_types[i] = mr_pjrt_type_for(type.element);
    e->result_ranks[i] = (size_t)type.rank;
    for (int axis = 0; axis < type.rank; axis++)
      MR_PUSH(e->arena, &dimensions, type.dimensions[axis]);
    const char *kind = signature->results[i]->memory_kind;
    mr_plugin_give_text(kind[0] ? kind : "device", &e->result_memory_kinds[i],
                        &e->result_memory_kind_sizes[i]);
  }
  e->result_dimensions = dimensions.items;
  return MR_OK;
}

static PJRT_NamedValue named_cost(const char *name, double value) {
  return (PJRT_NamedValue){
      PJRT_NamedValue_STRUCT_SIZE, NULL,           name, strlen(name), PJRT_NamedValue_kFloat,
      .float_value = (float)value, .value_size = 1};
}

// XLA's DeviceAssignmentProto.
static void describe_assignment(PJRT_Executable *e) {
  const mr_signature *signature = signature_of(e);
  mr_writer message = {.arena = e->arena};
  mr_proto_write_number(&message, MR_ASSIGNMENT_REPLICAS, signature->replica_count);
  mr_proto_write_number(&message, MR_ASSIGNMENT_PARTITIONS, signature->partition_count);
  for (int partition = 0; partition < signature->partition_count; partition++) {
    mr_writer ids = {.arena = e->arena};
    for (size_t i = (size_t)partition; i < e->device_count;
         i += (size_t)signature->partition_count) {
      mr_proto_write_number(&ids, MR_DEVICES_IDS, mr_device_id(e->devices[i]->device));
    }
    mr_proto_write_message(&message, MR_ASSIGNMENT_DEVICES, &ids);
  }
  e->assignment = (mr_bytes){message.data, e->device_count ? message.size : 0};
}

static mr_status describe(void *state) {
  PJRT_Executable *e = state;
  const mr_cost *cost = mr_executable_cost(e->executable);
  if (!cost)
    return mr_status_create(MR_UNIMPLEMENTED,
                            "PJRT has no calls of symbolic shapes; refine them first");
  e->costs[0] = named_cost("flops", cost->flops);
  e->costs[1] = named_cost("transcendentals", cost->transcendentals);
  e->costs[2] = named_cost("bytes accessed", cost->bytes_accessed);
  e->costs[3] = named_cost("optimal_seconds", cost->optimal_seconds);
  bool is_portable = mr_executable_compile_options(e->executable)->is_portable;
  e->device_count = is_portable ? 0 : (size_t)mr_executable_device_count(e->executable);
  e->devices = MR_NEW_ARRAY(e->arena, PJRT_Device *, e->device_count);
  for (size_t i = 0; i < e->device_count; i++) {
    e->devices[i] = e->client->devices[mr_device_id(mr_executable_device(e->executable, (int)i))];
  }
  describe_assignment(e);
  MR_TRY(describe_results(e));
  return mr_plugin_outline(e->arena, signature_of(e), &e->outline);
}

static PJRT_Error *release(PJRT_Executable *executable) {
  if (!executable || atomic_fetch_sub(&executable->references, 1) > 1) return NULL;
  mr_executable_destroy(executable->executable);
  mr_arena_destroy(executable->arena);
  free(executable);
  return NULL;
}

mr_status mr_plugin_wrap_executable(PJRT_Client *client, mr_executable *executable,
                                    PJRT_LoadedExecutable **out_loaded) {
  PJRT_Executable *wrapped = malloc(sizeof *wrapped);
  if (!wrapped) {
    mr_executable_destroy(executable);
    return mr_status_out_of_memory();
  }
  *wrapped = (PJRT_Executable){1, mr_arena_create(NULL), executable, client};
  mr_status status = wrapped->arena ? mr_guard(describe, wrapped) : mr_status_out_of_memory();
  if (status) release(wrapped);
  if (!status) *out_loaded = (PJRT_LoadedExecutable *)wrapped;
  return status;
}

static PJRT_Error *destroy(PJRT_Executable_Destroy_Args *call) {
  return release(call->executable);
}

static PJRT_Error *destroy_loaded(PJRT_LoadedExecutable_Destroy_Args *call) {
  return release(unloaded(call->executable));
}

static PJRT_Error *get_executable(PJRT_LoadedExecutable_GetExecutable_Args *call) {
  call->executable = unloaded(call->loaded_executable);
  atomic_fetch_add(&call->executable->references, 1);
  return NULL;
}

static PJRT_Error *mark_deleted(PJRT_LoadedExecutable_Delete_Args *call) {
  unloaded(call->executable)->is_deleted = true;
  return NULL;
}

static PJRT_Error *is_deleted(PJRT_LoadedExecutable_IsDeleted_Args *call) {
  call->is_deleted = unloaded(call->executable)->is_deleted;
  return NULL;
}

static PJRT_Error *get_devices(PJRT_LoadedExecutable_AddressableDevices_Args *call) {
  call->addressable_devices = unloaded(call->executable)->devices;
  call->num_addressable_devices = unloaded(call->executable)->device_count;
  return NULL;
}

static void release_assignment(PJRT_DeviceAssignmentSerialized *holder) {
  release((PJRT_Executable *)holder);
}

static PJRT_Error *get_assignment(PJRT_LoadedExecutable_GetDeviceAssignment_Args *call) {
  PJRT_Executable *executable = unloaded(call->executable);
  atomic_fetch_add(&executable->references, 1);
  call->serialized_bytes = executable->assignment.data;
  call->serialized_bytes_size = executable->assignment.size;
  call->serialized_device_assignment = (PJRT_DeviceAssignmentSerialized *)executable;
  call->serialized_device_assignment_deleter = release_assignment;
  return NULL;
}

static PJRT_Error *get_name(PJRT_Executable_Name_Args *call) {
  return mr_plugin_give_text(mr_executable_name(call->executable->executable),
                             &call->executable_name, &call->executable_name_size);
}

static PJRT_Error *get_fingerprint(PJRT_Executable_Fingerprint_Args *call) {
  const char *fingerprint = mr_executable_fingerprint(call->executable->executable);
  return mr_plugin_give_text(fingerprint, &call->executable_fingerprint,
                             &call->executable_fingerprint_size);
}

static PJRT_Error *count_replicas(PJRT_Executable_NumReplicas_Args *call) {
  call->num_replicas = (size_t)signature_of(call->executable)->replica_count;
  return NULL;
}

static PJRT_Error *count_partitions(PJRT_Executable_NumPartitions_Args *call) {
  call->num_partitions = (size_t)signature_of(call->executable)->partition_count;
  return NULL;
}

static PJRT_Error *count_results(PJRT_Executable_NumOutputs_Args *call) {
  call->num_outputs = (size_t)signature_of(call->executable)->result_count;
  return NULL;
}

static PJRT_Error *get_result_types(PJRT_Executable_OutputElementTypes_Args *call) {
  call->output_types = call->executable->result_types;
  call->num_output_types = (size_t)signature_of(call->executable)->result_count;
  return NULL;
}

static PJRT_Error *get_result_dimensions(PJRT_Executable_OutputDimensions_Args *call) {
  call->num_outputs = (size_t)signature_of(call->executable)->result_count;
  call->dims = call->executable->result_dimensions;
  call->dim_sizes = call->executable->result_ranks;
  return NULL;
}

static PJRT_Error *get_result_memory_kinds(PJRT_Executable_OutputMemoryKinds_Args *call) {
  call->num_outputs = (size_t)signature_of(call->executable)->result_count;
  call->memory_kinds = call->executable->result_memory_kinds;
  call->memory_kind_sizes = call->executable->result_memory_kind_sizes;
  return NULL;
}

static PJRT_Error *get_code_size(PJRT_Executable_SizeOfGeneratedCodeInBytes_Args *call) {
  call->size_in_bytes = mr_executable_memory(call->executable->executable)->code_bytes;
  return NULL;
}

static PJRT_Error *get_memory(PJRT_Executable_GetCompiledMemoryStats_Args *call) {
  const mr_memory_statistics *memory = mr_executable_memory(call->executable->executable);
  *call = (PJRT_Executable_GetCompiledMemoryStats_Args){
      call->struct_size,
      call->extension_start,
      call->executable,
      .generated_code_size_in_bytes = memory->code_bytes,
      .argument_size_in_bytes = memory->argument_bytes,
      .output_size_in_bytes = memory->result_bytes,
      .alias_size_in_bytes = memory->aliased_bytes,
      .temp_size_in_bytes = memory->temporary_bytes,
      .peak_memory_in_bytes = memory->peak_bytes};
  return NULL;
}

static PJRT_Error *get_costs(PJRT_Executable_GetCostAnalysis_Args *call) {
  call->properties = call->executable->costs;
  call->num_properties = MR_COUNT_OF(call->executable->costs);
  return NULL;
}

// The caller asks twice: first for the size, and then with room for the text.
static PJRT_Error *get_program(PJRT_Executable_OptimizedProgram_Args *call) {
  PJRT_Program *program = call->program;
  size_t size = strlen(call->executable->outline);
  if (program->code && program->code_size < size) {
    return mr_plugin_error(
        mr_status_create(MR_INVALID_ARGUMENT, "the program takes %zu bytes", size));
  }
  if (program->code) memcpy(program->code, call->executable->outline, size);
  program->code_size = size;
  return mr_plugin_give_text("mlir", &program->format, &program->format_size);
}

static void destroy_serialized(PJRT_SerializedExecutable *serialized) {
  mr_blob_destroy((mr_blob *)serialized);
  free(serialized);
}

static PJRT_Error *serialize(PJRT_Executable_Serialize_Args *call) {
  mr_blob *bytes = calloc(1, sizeof *bytes);
  mr_status status = bytes ? mr_executable_serialize(call->executable->executable, bytes)
                           : mr_status_out_of_memory();
  if (status) {
    free(bytes);
    return mr_plugin_error(status);
  }
  call->serialized_bytes = bytes->data;
  call->serialized_bytes_size = bytes->size;
  call->serialized_executable = (PJRT_SerializedExecutable *)bytes;
  call->serialized_executable_deleter = destroy_serialized;
  return NULL;
}

void mr_plugin_add_executables(PJRT_Api *api) {
  api->PJRT_Executable_Destroy = destroy;
  api->PJRT_LoadedExecutable_Destroy = destroy_loaded;
  api->PJRT_LoadedExecutable_GetExecutable = get_executable;
  api->PJRT_LoadedExecutable_Delete = mark_deleted;
  api->PJRT_LoadedExecutable_IsDeleted = is_deleted;
  api->PJRT_LoadedExecutable_AddressableDevices = get_devices;
  api->PJRT_LoadedExecutable_GetDeviceAssignment = get_assignment;
  api->PJRT_Executable_Name = get_name;
  api->PJRT_Executable_Fingerprint = get_fingerprint;
  api->PJRT_Executable_NumReplicas = count_replicas;
  api->PJRT_Executable_NumPartitions = count_partitions;
  api->PJRT_Executable_NumOutputs = count_results;
  api->PJRT_Executable_OutputElementTypes = get_result_types;
  api->PJRT_Executable_OutputDimensions = get_result_dimensions;
  api->PJRT_Executable_OutputMemoryKinds = get_result_memory_kinds;
  api->PJRT_Executable_SizeOfGeneratedCodeInBytes = get_code_size;
  api->PJRT_Executable_GetCompiledMemoryStats = get_memory;
  api->PJRT_Executable_GetCostAnalysis = get_costs;
  api->PJRT_Executable_OptimizedProgram = get_program;
  api->PJRT_Executable_Serialize = serialize;
}
