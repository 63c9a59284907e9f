#include "backends/remote/backend.h"

#include "backends/remote/calls.h"
#include "backends/remote/compile.h"
#include "backends/remote/connection.h"
#include "backends/remote/feeds.h"
#include "runtime/reshard.h"

static mr_status open_client(mr_client *client, const char *argument,
                             const mr_client_options *options) {
  MR_TRY(mr_remote_connect(client, argument, options));
  mr_remote_prepare_calls(client);
  return MR_OK;
}

static mr_status make_shard(mr_buffer *buffer, mr_remote_request request, mr_bytes payload) {
  mr_remote *remote = mr_remote_of(mr_buffer_client(buffer));
  request.id = ++remote->last_id;
  request.memory = buffer->memory->id;
  MR_TRY(mr_remote_ask(remote, request, payload, NULL));
  buffer->handle = mr_remote_handle(request.id);
  return MR_OK;
}

static mr_status upload(mr_buffer *buffer, const void *data) {
  return make_shard(buffer, (mr_remote_request){MR_REMOTE_UPLOAD, .type = buffer->type},
                    (mr_bytes){data, data ? buffer->size : 0});
}

static mr_status copy(mr_buffer *buffer, mr_buffer *source) {
  mr_remote_request request = {MR_REMOTE_COPY, .source = mr_remote_id(source->handle)};
  return make_shard(buffer, request, (mr_bytes){0});
}

typedef struct filling {
  const mr_sharded_data *source;
  const mr_sharding *sharding;
  int position;
  mr_buffer *target;
  mr_arena *arena;
} filling;

static mr_status fill_guarded(void *state) {
  const filling *work = state;
  const mr_sharded_data *source = work->source;
  int count = mr_mesh_size(source->sharding->mesh);
  mr_ids shards = {MR_NEW_ARRAY(work->arena, int64_t, count), count};
  for (int i = 0; i < count; i++) shards.items[i] = mr_remote_id(source->buffers[i]->handle);
  mr_remote_request request = {
      MR_REMOTE_FILL, .type = source->type,
      .filling = {shards, mr_sharding_text(work->arena, source->sharding, MR_MESH_INLINE),
                  mr_sharding_text(work->arena, work->sharding, MR_MESH_INLINE), work->position}};
  return make_shard(work->target, request, (mr_bytes){0});
}

static mr_status fill_shard(const mr_sharded_data *source, const mr_sharding *sharding,
                            int position, mr_buffer *target) {
  filling work = {source, sharding, position, target,
                  mr_arena_create(mr_buffer_client(target)->allocator)};
  mr_status status = work.arena ? mr_guard(fill_guarded, &work) : mr_status_out_of_memory();
  mr_arena_destroy(work.arena);
  return status;
}

static mr_status download(mr_buffer *buffer, void *out_data) {
  mr_remote_request request = {MR_REMOTE_DOWNLOAD, .id = mr_remote_id(buffer->handle)};
  mr_pending pending = {.payload = out_data, .payload_size = buffer->size};
  return mr_remote_ask(mr_remote_of(mr_buffer_client(buffer)), request, (mr_bytes){0}, &pending);
}

static void free_buffer(mr_buffer *buffer) {
  mr_remote *remote = mr_remote_of(mr_buffer_client(buffer));
  mr_remote_free(remote, mr_remote_id(buffer->handle), buffer->size);
}

static mr_status refuse_address(mr_buffer *buffer, void **out_address) {
  (void)buffer;
  (void)out_address;
  return mr_status_create(MR_UNIMPLEMENTED,
                          "an array on a server has no address here; copy it to the host");
}

static mr_status get_statistics(mr_memory *memory, mr_allocator_statistics *statistics) {
  const mr_client *client = memory->device->client;
  mr_remote_request request = {MR_REMOTE_STATISTICS, .memory = memory->id};
  mr_pending pending = {mr_archive_statistics, statistics, mr_arena_create(client->allocator)};
  mr_status status = mr_remote_ask(mr_remote_of(client), request, (mr_bytes){0}, &pending);
  mr_arena_destroy(pending.arena);
  return status;
}

static void trim(mr_memory *memory) {
  mr_remote_request request = {MR_REMOTE_TRIM, .memory = memory->id};
  mr_remote *remote = mr_remote_of(memory->device->client);
  mr_status_destroy(mr_remote_ask(remote, request, (mr_bytes){0}, NULL));
}

const mr_backend_vtable mr_remote_backend = {
    .name = "remote",
    .code_version = 1,
    .runs_whole_meshes = true,
    .open = open_client,
    .upload = upload,
    .copy = copy,
    .fill_shard = fill_shard,
    .download = download,
    .free = free_buffer,
    .address = refuse_address,
    .get_statistics = get_statistics,
    .trim = trim,
    .load_plan = mr_remote_load,
    .unload = mr_remote_unload,
    .run_plan = mr_remote_run,
    .feeds = &mr_remote_feeds,
};

const mr_compiler_vtable mr_remote_compiler = {
    .prepare = mr_remote_prepare_compiler,
    .identify_target = mr_remote_identify_target,
    .compile_image = mr_remote_compile,
};
