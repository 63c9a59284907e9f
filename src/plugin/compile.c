#include "plugin/compile.h"

#include "backends/pjrt/option_fields.h"
#include "base/list.h"
#include "base/protobuf.h"
#include "plugin/executables.h"

typedef MR_LIST(bool) flag_list;
typedef MR_LIST(int) id_list;

// What meshrun heeds of XLA's CompileOptionsProto.
typedef struct request {
  mr_arena *arena;
  PJRT_Client *client;
  mr_bytes encoded_options;
  mr_bytes code;
  mr_compile_options options;
  id_list ids;  // A partition's replicas together, as XLA lists them.
  flag_list propagate_to_arguments;
  flag_list propagate_to_results;
  MR_LIST(mr_option) overrides;
  mr_executable *executable;
} request;

static mr_status expect_end(mr_bytes rest) {
  return rest.size ? mr_status_create(MR_INVALID_ARGUMENT, "the compile options are malformed")
                   : MR_OK;
}

static mr_status read_assignment(request *r, mr_bytes message) {
  for (mr_proto_field partition; mr_proto_read_field(&message, &partition);) {
    if (partition.number != MR_ASSIGNMENT_DEVICES) continue;
    for (mr_proto_field ids; mr_proto_read_field(&partition.bytes, &ids);) {
      for (uint64_t id = 0; mr_proto_read_varint(&ids.bytes, &id);)
        MR_PUSH(r->arena, &r->ids, (int)id);
    }
  }
  return expect_end(message);
}

static void read_flags(mr_arena *arena, mr_bytes packed, flag_list *flags) {
  for (uint64_t flag = 0; mr_proto_read_varint(&packed, &flag);) MR_PUSH(arena, flags, flag != 0);
}

static mr_status read_build_options(request *r, mr_bytes message) {
  for (mr_proto_field field; mr_proto_read_field(&message, &field);) {
    if (field.number == MR_BUILD_REPLICAS) r->options.replica_count = (int)field.value;
    if (field.number == MR_BUILD_PARTITIONS) r->options.partition_count = (int)field.value;
    if (field.number == MR_BUILD_ASSIGNMENT) MR_TRY(read_assignment(r, field.bytes));
    if (field.number == MR_BUILD_PROPAGATE_TO_ARGUMENTS)
      read_flags(r->arena, field.bytes, &r->propagate_to_arguments);
    if (field.number == MR_BUILD_PROPAGATE_TO_RESULTS)
      read_flags(r->arena, field.bytes, &r->propagate_to_results);
  }
  return expect_end(message);
}

static void read_override_value(mr_arena *arena, mr_bytes message, mr_option *option) {
  for (mr_proto_field field; mr_proto_read_field(&message, &field);) {
    option->integer = (int64_t)field.value;
    memcpy(&option->real, &field.value, sizeof option->real);
    option->text =
        mr_arena_copy_text(arena, field.bytes.data, field.has_length ? field.bytes.size : 0);
    if (field.number == MR_VALUE_BOOL) option->kind = MR_OPTION_BOOL;
    if (field.number == MR_VALUE_INTEGER) option->kind = MR_OPTION_INTEGER;
    if (field.number == MR_VALUE_REAL) option->kind = MR_OPTION_REAL;
  }
}

// XLA's own flags are left out, so that code which tunes XLA runs unchanged.
static void read_override(request *r, mr_bytes entry) {
  mr_option option = {"", MR_OPTION_TEXT, ""};
  for (mr_proto_field field; mr_proto_read_field(&entry, &field);) {
    if (field.number == MR_ENTRY_KEY)
      option.name = mr_arena_copy_text(r->arena, field.bytes.data, field.bytes.size);
    if (field.number == MR_ENTRY_VALUE) read_override_value(r->arena, field.bytes, &option);
  }
  if (strncmp(option.name, "xla_", 4) != 0) MR_PUSH(r->arena, &r->overrides, option);
}

static mr_status read_options(request *r) {
  mr_bytes message = r->encoded_options;
  mr_compile_options *options = &r->options;
  options->size = sizeof *options;
  for (mr_proto_field field; mr_proto_read_field(&message, &field);) {
    if (field.number == MR_OPTIONS_BUILD) MR_TRY(read_build_options(r, field.bytes));
    if (field.number == MR_OPTIONS_OVERRIDES) read_override(r, field.bytes);
    if (field.number == MR_OPTIONS_PORTABLE) options->is_portable = field.value != 0;
  }
  int replicas = (int)mr_max(options->replica_count, 1);
  int partitions = r->ids.count / replicas;
  int *ids = MR_NEW_ARRAY(r->arena, int, r->ids.count);
  for (int i = 0; i < replicas * partitions; i++)
    ids[i] = r->ids.items[i % partitions * replicas + i / partitions];
  options->overrides = r->overrides.items;
  options->override_count = (size_t)r->overrides.count;
  options->device_ids = ids;
  options->device_count = replicas * partitions;
  options->propagate_to_arguments = r->propagate_to_arguments.items;
  options->propagate_to_argument_count = r->propagate_to_arguments.count;
  options->propagate_to_results = r->propagate_to_results.items;
  options->propagate_to_result_count = r->propagate_to_results.count;
  return expect_end(message);
}

static mr_status compile_guarded(void *state) {
  request *r = state;
  MR_TRY(read_options(r));
  mr_program *program = NULL;
  MR_TRY(mr_program_read(r->code.data, r->code.size, NULL, &program));
  mr_status status = mr_compile(r->client->client, program, &r->options, &r->executable);
  mr_program_destroy(program);
  return status;
}

static mr_status load_guarded(void *state) {
  request *r = state;
  MR_TRY(read_options(r));
  mr_load_options options = {sizeof options, r->options.device_ids,
                             (size_t)r->options.device_count};
  return mr_executable_deserialize(r->client->client, r->code.data, r->code.size, &options,
                                   &r->executable);
}

static PJRT_Error *serve(request *r, mr_status (*make)(void *request),
                         PJRT_LoadedExecutable **out_loaded) {
  r->arena = mr_arena_create(NULL);
  mr_status status = r->arena ? mr_guard(make, r) : mr_status_out_of_memory();
  mr_arena_destroy(r->arena);
  return mr_plugin_error(status ? status
                                : mr_plugin_wrap_executable(r->client, r->executable, out_loaded));
}

static PJRT_Error *compile(PJRT_Client_Compile_Args *call) {
  const PJRT_Program *program = call->program;
  if (program->format_size != 4 || memcmp(program->format, "mlir", 4) != 0) {
    return mr_plugin_error(mr_status_create(
        MR_UNIMPLEMENTED, "meshrun compiles StableHLO (the format 'mlir'), not '%.*s'",
        (int)program->format_size, program->format));
  }
  request r = {.client = call->client,
               .encoded_options = {call->compile_options, call->compile_options_size},
               .code = {program->code, program->code_size}};
  return serve(&r, compile_guarded, &call->executable);
}

static PJRT_Error *deserialize(PJRT_Executable_DeserializeAndLoad_Args *call) {
  request r = {.client = call->client,
               .code = {call->serialized_executable, call->serialized_executable_size}};
  if (call->struct_size >= PJRT_Executable_DeserializeAndLoad_Args_STRUCT_SIZE) {
    r.encoded_options = (mr_bytes){call->overridden_serialized_compile_options,
                                   call->overridden_serialized_compile_options_size};
  }
  return serve(&r, load_guarded, &call->loaded_executable);
}

void mr_plugin_add_compile(PJRT_Api *api) {
  api->PJRT_Client_Compile = compile;
  api->PJRT_Executable_DeserializeAndLoad = deserialize;
}
