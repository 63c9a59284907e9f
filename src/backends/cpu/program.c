#include "backends/cpu/program.h"

#include <string.h>

#include "backends/cpu/code.h"
#include "backends/cpu/float_mode.h"
#include "backends/cpu/heap.h"
#include "backends/cpu/host.h"
#include "backends/cpu/loader.h"
#include "backends/cpu/probes.h"
#include "backends/cpu/user_calls.h"
#include "base/allocator.h"
#include "runtime/buffer.h"
#include "runtime/tracing.h"

enum {
  // For each device, the calls at once that find a frame waiting. Any more make and drop their own.
  CACHED_FRAMES = 8,
  // A larger arena goes back to the heap's pool after each call, so that all programs share it. A
  // call that needs so much memory does not notice the heap's lock.
  LARGEST_CACHED_ARENA = 1 << 20,
};

// What one call in flight needs.
typedef struct frame {
  union {
    mr_context context;
    mr_user_context user;
  };
  mr_heap *heap;
  char *arena;
  void *buffers[];
} frame;

typedef struct loaded_program {
  mr_arena *arena;
  mr_client *client;
  const mr_device_program *description;
  mr_cpu_code code;
  mr_loaded_code mapped;
  const mr_bound_call *calls;
  _Atomic(frame *) *frames;  // CACHED_FRAMES for each addressable device.
  mr_probed_code *probed;
} loaded_program;

static const atomic_int never_stopped = 0;

static mr_status unpack_and_check(void *state) {
  loaded_program *program = state;
  MR_TRY(mr_cpu_code_unpack(program->arena, program->description->code, &program->code));
  const mr_native_program *native = &program->code.native;
  MR_TRY(mr_host_check(&(mr_cpu_target){native->triple, native->cpu, native->features}));
  return mr_check_targets(program->arena, program->code.call_sites);
}

mr_status mr_cpu_check(mr_client *client, const mr_device_program *program) {
  loaded_program trial = {.arena = mr_arena_create(client->allocator), .description = program};
  if (!trial.arena) return mr_status_out_of_memory();
  mr_status status = mr_guard(unpack_and_check, &trial);
  mr_arena_destroy(trial.arena);
  return status;
}

// Replaces `*state`, a program on the stack, with the one in its arena.
static mr_status load_guarded(void *state) {
  loaded_program **place = (loaded_program **)state;
  loaded_program *program = mr_arena_copy((*place)->arena, *place, sizeof *program);
  *place = program;
  MR_TRY(unpack_and_check(program));
  MR_TRY(mr_bind_calls(program->arena, program->code.call_sites, &program->calls));
  size_t frame_count = (size_t)program->client->addressable_devices.count * CACHED_FRAMES;
  program->frames = MR_NEW_ARRAY(program->arena, _Atomic(frame *), frame_count);
  const mr_native_program *native = &program->code.native;
  program->probed = mr_probed_code_create_in(program->arena, native, &program->mapped);
  return mr_load_code(program->client->allocator, native->objects, native->object_count,
                      &program->mapped);
}

mr_status mr_cpu_load(mr_client *client, const mr_device_program *program,
                      mr_device *const *devices, int device_count, void **out_loaded) {
  (void)devices;  // The same code serves every device.
  (void)device_count;
  loaded_program start = {mr_arena_create(client->allocator), client, program};
  if (!start.arena) return mr_status_out_of_memory();
  loaded_program *loaded = &start;
  mr_status status = mr_guard(load_guarded, (void *)&loaded);
  if (status) {
    mr_arena_destroy(start.arena);
    return status;
  }
  *out_loaded = loaded;
  return MR_OK;
}

static void destroy_frame(const loaded_program *program, frame *call) {
  if (!call) return;
  mr_context_finalize(&call->context);
  mr_heap_free(call->heap, call->arena);
  mr_deallocate(program->client->allocator, call);
}

void mr_cpu_unload(mr_client *client, void *loaded) {
  loaded_program *program = loaded;
  for (int i = 0; i < client->addressable_devices.count * CACHED_FRAMES; i++) {
    destroy_frame(program, program->frames[i]);
  }
  mr_unload_code(&program->mapped);
  mr_arena_destroy(program->arena);
}

static frame *create_frame(const loaded_program *program, const mr_device *device) {
  const mr_device_program *description = program->description;
  size_t buffer_count = (size_t)description->argument_count + description->result_aliases.count;
  frame *call =
      mr_allocate(program->client->allocator, sizeof *call + buffer_count * sizeof(void *));
  if (!call) return NULL;
  call->heap = mr_device_default_memory(device)->handle;
  mr_context_initialize(&call->context, mr_heap_allocator(call->heap), program->client->pool);
  call->user.calls = program->calls;
  call->user.device = (mr_device *)device;
  return call;
}

// NULL without memory.
static inline frame *take_frame(const loaded_program *program, const mr_device *device) {
  _Atomic(frame *) *cache = program->frames + (size_t)device->local_id * CACHED_FRAMES;
  for (int i = 0; i < CACHED_FRAMES; i++) {
    if (!atomic_load_explicit(&cache[i], memory_order_relaxed)) continue;
    frame *call = atomic_exchange_explicit(&cache[i], NULL, memory_order_acquire);
    if (call) return call;
  }
  return create_frame(program, device);
}

static inline void return_frame(const loaded_program *program, const mr_device *device,
                                frame *call) {
  if (program->code.native.arena_size > LARGEST_CACHED_ARENA) {
    mr_heap_free(call->heap, call->arena);
    call->arena = NULL;
  }
  if (call->context.scratch_size > LARGEST_CACHED_ARENA) mr_context_finalize(&call->context);
  _Atomic(frame *) *cache = program->frames + (size_t)device->local_id * CACHED_FRAMES;
  for (int i = 0; i < CACHED_FRAMES; i++) {
    frame *empty = NULL;
    if (atomic_compare_exchange_strong_explicit(&cache[i], &empty, call, memory_order_release,
                                                memory_order_relaxed)) {
      return;
    }
  }
  destroy_frame(program, call);
}

static mr_status add_site(const mr_native_program *native, int site, mr_status status) {
  bool is_known = site >= 0 && site < native->site_count && *native->sites[site];
  return is_known ? mr_status_add_context(status, "%s", native->sites[site]) : status;
}

static inline mr_status call_native(const loaded_program *program, const mr_device *device,
                                    frame *call, void *const *buffers, const atomic_int *stop) {
  const mr_native_program *native = &program->code.native;
  if (!call->arena && native->arena_size) {
    void *arena = NULL;
    MR_TRY_IN(mr_heap_allocate(call->heap, (size_t)native->arena_size, &arena),
              "for the temporary values");
    call->arena = arena;
  }
  call->context.cancelled = stop;
  call->context.site = -1;
  uint64_t callers_mode = mr_float_mode_enter(program->code.keeps_subnormals);
  mr_status status =
      __builtin_expect(mr_is_traced(MR_TRACE_KERNEL), 0)
          ? mr_probed_code_call(program->probed, mr_traced_device(device), &call->context, buffers,
                                call->arena)
          : program->mapped.entry(&call->context, buffers, call->arena, native->constants.data);
  mr_float_mode_set(callers_mode);
  return status ? add_site(native, call->context.site, status) : MR_OK;
}

mr_status mr_cpu_run_on_host(void *loaded, mr_device *device, void *const *buffers) {
  const loaded_program *program = loaded;
  frame *call = take_frame(program, device);
  if (!call) return mr_status_out_of_memory();
  mr_status status = call_native(program, device, call, buffers, &never_stopped);
  return_frame(program, device, call);
  return status;
}

// An aliased result takes its argument's storage if it may, and otherwise starts as a copy.
static mr_status place_result(mr_buffer *result, mr_buffer *aliased) {
  if (aliased && aliased->memory == result->memory && mr_buffer_is_reusable(aliased)) {
    result->data = aliased->data;
    aliased->data = NULL;
    return MR_OK;
  }
  MR_TRY(mr_heap_allocate(result->memory->handle, result->size, &result->data));
  if (aliased) memcpy(result->data, aliased->data, result->size);
  return MR_OK;
}

static mr_status place_buffers(const mr_device_program *description, const mr_run *run,
                               void **out_buffers) {
  for (int i = 0; i < description->argument_count; i++) out_buffers[i] = run->arguments[i]->data;
  for (int i = 0; i < description->result_aliases.count; i++) {
    int alias = description->result_aliases.items[i];
    mr_buffer *result = run->results[i];
    MR_TRY_IN(place_result(result, alias < 0 ? NULL : run->arguments[alias]), "for result %d", i);
    out_buffers[description->argument_count + i] = result->data;
    if (alias >= 0) out_buffers[alias] = result->data;
  }
  return MR_OK;
}

static void lend_threads(frame *call, mr_thread_pool *pool, mr_run *run) {
  call->context.pool = pool;
  call->context.thread_count = mr_thread_pool_size(pool);
  call->context.device_run = run;
}

// A device's fragments take turns with the same pooled memory, which so stays in its caches. The
// kernels' scratch depends on the threads and not on the plan, so it counts as the host's.
static void begin_fragment(frame *call, const mr_device *device) {
  const mr_memory *host = device->memories.items[device->memories.count - 1];
  call->context.allocator = mr_heap_allocator(host->handle);
}

static void end_fragment(frame *call) {
  mr_heap_free(call->heap, call->arena);
  call->arena = NULL;
  mr_context_finalize(&call->context);
}

mr_status mr_cpu_run(mr_client *client, mr_run *run) {
  const loaded_program *program = run->loaded;
  frame *call = take_frame(program, run->devices[0]);
  if (!call) return mr_status_out_of_memory();
  mr_status status = place_buffers(program->description, run, call->buffers);
  lend_threads(call, run->pool, run);
  if (run->is_fragment) begin_fragment(call, run->devices[0]);
  if (!status) status = call_native(program, run->devices[0], call, call->buffers, run->stop);
  if (run->is_fragment) end_fragment(call);
  lend_threads(call, client->pool, NULL);
  return_frame(program, run->devices[0], call);
  return status;
}
