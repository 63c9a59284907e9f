#include "backends/pjrt/code.h"

#include <string.h>

#include "backends/pjrt/compile_options.h"
#include "backends/pjrt/hlo_listing.h"
#include "runtime/archive.h"

typedef struct kept {
  const PJRT_Api *api;
  PJRT_Executable *unloaded;
  PJRT_LoadedExecutable *loaded;
} kept;

static void destroy_kept(void *resource) {
  const kept *handles = resource;
  if (handles->unloaded) {
    MR_PJRT_RELEASE(handles->api, Executable_Destroy, .executable = handles->unloaded);
  }
  if (handles->loaded) {
    MR_PJRT_RELEASE(handles->api, LoadedExecutable_Destroy, .executable = handles->loaded);
  }
}

static void keep(mr_arena *arena, kept handles) {
  mr_arena_defer(arena, destroy_kept, mr_arena_copy(arena, &handles, sizeof handles));
}

void mr_pjrt_keep_unloaded(mr_arena *arena, const PJRT_Api *api, PJRT_Executable *executable) {
  keep(arena, (kept){api, .unloaded = executable});
}

void mr_pjrt_keep_loaded(mr_arena *arena, const PJRT_Api *api, PJRT_LoadedExecutable *executable) {
  keep(arena, (kept){api, .loaded = executable});
}

mr_status mr_pjrt_get_unloaded(mr_arena *arena, const PJRT_Api *api, PJRT_LoadedExecutable *loaded,
                               PJRT_Executable **out_executable) {
  PJRT_LoadedExecutable_GetExecutable_Args request =
      MR_PJRT_ARGUMENTS(LoadedExecutable_GetExecutable, .loaded_executable = loaded);
  MR_TRY(MR_PJRT_CALL(api, LoadedExecutable_GetExecutable, &request));
  mr_pjrt_keep_unloaded(arena, api, request.executable);
  *out_executable = request.executable;
  return MR_OK;
}

static void code_fields(mr_archive *archive, void *object) {
  mr_pjrt_code *code = object;
  mr_archive_bytes(archive, &code->bytecode);
  mr_archive_bytes(archive, &code->overrides);
  mr_archive_bytes(archive, &code->serialized);
  mr_archive_integer(archive, &code->identity);
  mr_archive_call_sites(archive, &code->calls.bridged);
  mr_archive_call_sites(archive, &code->calls.passed);
}

mr_status mr_pjrt_code_unpack(mr_arena *arena, mr_bytes bytes, mr_pjrt_code *out_code) {
  *out_code = (mr_pjrt_code){0};
  if (mr_archive_read(arena, bytes, 0, true, code_fields, out_code)) return MR_OK;
  return mr_status_create(MR_DATA_LOSS, "the executable's code is malformed");
}

// A plugin need not know these, and then they are zero.
static void read_sizes(const PJRT_Api *api, PJRT_Executable *executable,
                       mr_device_program *program) {
  PJRT_Executable_GetCompiledMemoryStats_Args sizes =
      MR_PJRT_ARGUMENTS(Executable_GetCompiledMemoryStats, .executable = executable);
  mr_status_destroy(MR_PJRT_CALL(api, Executable_GetCompiledMemoryStats, &sizes));
  program->code_bytes = mr_max(sizes.generated_code_size_in_bytes, 0);
  program->temporary_bytes = mr_max(sizes.temp_size_in_bytes, 0);
}

static void delete_serialized(void *resource) {
  const PJRT_Executable_Serialize_Args *serialized = resource;
  if (serialized->serialized_executable_deleter) {
    serialized->serialized_executable_deleter(serialized->serialized_executable);
  }
}

mr_status mr_pjrt_code_store(const mr_client *client, mr_arena *arena, PJRT_Executable *executable,
                             mr_pjrt_code code, mr_device_program *program) {
  const mr_pjrt_state *state = mr_pjrt_state_of(client);
  mr_arena *scratch = mr_arena_create_child(arena);
  PJRT_Executable_Serialize_Args *request = MR_NEW(scratch, PJRT_Executable_Serialize_Args);
  *request = MR_PJRT_ARGUMENTS(Executable_Serialize, .executable = executable);
  mr_status status = MR_PJRT_CALL(state->api, Executable_Serialize, request);
  if (!status) {
    mr_arena_defer(scratch, delete_serialized, request);
    code.serialized = (mr_bytes){request->serialized_bytes, request->serialized_bytes_size};
    code.identity = (int64_t)state->identity;
  } else if (mr_status_get_code(status) == MR_UNIMPLEMENTED) {
    mr_status_destroy(status);
    status = MR_OK;
  }
  program->code = mr_archive_pack(arena, code_fields, &code);
  mr_arena_destroy(scratch);
  read_sizes(state->api, executable, program);
  const char *optimized = mr_pjrt_list_optimized(arena, state->api, executable);
  if (optimized) program->text = optimized;
  if (!program->code_bytes) program->code_bytes = (int64_t)code.serialized.size;
  return status;
}

static mr_writer write_options(mr_arena *scratch, const mr_pjrt_code *code,
                               mr_device *const *devices, int count) {
  mr_writer options = {.arena = scratch};
  if (code->overrides.size) mr_write(&options, code->overrides.data, code->overrides.size);
  mr_pjrt_write_devices(&options, devices, count);
  return options;
}

static PJRT_Program program_of(const mr_pjrt_code *code) {
  return (PJRT_Program){.struct_size = PJRT_Program_STRUCT_SIZE,
                        .code = (char *)code->bytecode.data,
                        .code_size = code->bytecode.size,
                        .format = "mlir",
                        .format_size = strlen("mlir")};
}

mr_status mr_pjrt_compile_unloaded(const mr_client *client, mr_arena *scratch,
                                   const mr_pjrt_code *code, mr_device *const *devices, int count,
                                   PJRT_Executable **out_executable) {
  const mr_pjrt_state *state = mr_pjrt_state_of(client);
  mr_writer options = write_options(scratch, code, devices, count);
  PJRT_Program program = program_of(code);
  PJRT_Compile_Args request =
      MR_PJRT_ARGUMENTS(Compile, .topology = state->topology, .program = &program,
                        .compile_options = options.data, .compile_options_size = options.size);
  MR_TRY(MR_PJRT_CALL(state->api, Compile, &request));
  *out_executable = request.executable;
  return MR_OK;
}

mr_status mr_pjrt_compile_loaded(const mr_client *client, mr_arena *scratch,
                                 const mr_pjrt_code *code, mr_device *const *devices, int count,
                                 PJRT_LoadedExecutable **out_executable) {
  const mr_pjrt_state *state = mr_pjrt_state_of(client);
  mr_writer options = write_options(scratch, code, devices, count);
  PJRT_Program program = program_of(code);
  PJRT_Client_Compile_Args request =
      MR_PJRT_ARGUMENTS(Client_Compile, .client = state->client, .program = &program,
                        .compile_options = options.data, .compile_options_size = options.size);
  MR_TRY(MR_PJRT_CALL(state->api, Client_Compile, &request));
  *out_executable = request.executable;
  return MR_OK;
}

// An older plugin ignores the devices that it is given, and keeps those it compiled for.
static mr_status check_devices(const PJRT_Api *api, PJRT_LoadedExecutable *executable,
                               mr_device *const *devices, int count) {
  PJRT_LoadedExecutable_AddressableDevices_Args list =
      MR_PJRT_ARGUMENTS(LoadedExecutable_AddressableDevices, .executable = executable);
  MR_TRY(MR_PJRT_CALL(api, LoadedExecutable_AddressableDevices, &list));
  size_t next = 0;
  for (int i = 0; i < count; i++) {
    if (!mr_device_is_addressable(devices[i])) continue;
    if (next < list.num_addressable_devices &&
        list.addressable_devices[next++] == devices[i]->handle) {
      continue;
    }
    return mr_status_create(MR_FAILED_PRECONDITION,
                            "the plugin cannot move the executable to device %d", devices[i]->id);
  }
  return MR_OK;
}

static mr_status check_serialized(const mr_pjrt_state *state, const mr_pjrt_code *code) {
  if (!code->serialized.size) {
    return mr_status_create(MR_UNIMPLEMENTED, "the plugin cannot serialize executables");
  }
  if (code->identity != (int64_t)state->identity) {
    return mr_status_create(MR_FAILED_PRECONDITION,
                            "the code is from another build of the plugin, or for another CPU");
  }
  return MR_OK;
}

mr_status mr_pjrt_code_check(const mr_client *client, const mr_pjrt_code *code) {
  return code->bytecode.size ? MR_OK : check_serialized(mr_pjrt_state_of(client), code);
}

static mr_status deserialize(const mr_pjrt_state *state, mr_arena *scratch,
                             const mr_pjrt_code *code, mr_device *const *devices, int count,
                             PJRT_LoadedExecutable **out_executable) {
  MR_TRY(check_serialized(state, code));
  // An adopted program was compiled with options that only it knows.
  mr_writer options =
      code->bytecode.size ? write_options(scratch, code, devices, count) : (mr_writer){0};
  PJRT_Executable_DeserializeAndLoad_Args request =
      MR_PJRT_ARGUMENTS(Executable_DeserializeAndLoad, .client = state->client,
                        .serialized_executable = code->serialized.data,
                        .serialized_executable_size = code->serialized.size,
                        .overridden_serialized_compile_options = options.data,
                        .overridden_serialized_compile_options_size = options.size);
  MR_TRY(MR_PJRT_CALL(state->api, Executable_DeserializeAndLoad, &request));
  mr_status status = check_devices(state->api, request.loaded_executable, devices, count);
  if (status) destroy_kept(&(kept){state->api, .loaded = request.loaded_executable});
  *out_executable = request.loaded_executable;
  return status;
}

mr_status mr_pjrt_code_load(const mr_client *client, mr_arena *scratch, const mr_pjrt_code *code,
                            mr_device *const *devices, int count,
                            PJRT_LoadedExecutable **out_executable) {
  mr_status status =
      deserialize(mr_pjrt_state_of(client), scratch, code, devices, count, out_executable);
  if (!status || !code->bytecode.size) return status;
  mr_log(&client->logger, MR_LOG_BACKEND, MR_LOG_INFO, "compiling again: %s",
         mr_status_message(status));
  mr_status_destroy(status);
  return mr_pjrt_compile_loaded(client, scratch, code, devices, count, out_executable);
}
