// The calls that write into the caller's memory. Where the plan is one call on host memory, they
// take the direct path, with no queue, lock or allocation. Otherwise they go through mr_execute.
#include <string.h>

#include "base/allocator.h"
#include "runtime/array.h"
#include "runtime/executable.h"
#include "runtime/tracing.h"
#include "runtime/types.h"

// `buffers` has the program's arguments and then its results. An aliased argument moves to its
// result's place.
static mr_status run_direct(const mr_executable *executable, mr_device *device, void **buffers) {
  const mr_direct_call *direct = &executable->direct;
  const mr_signature *signature = &executable->image->signature;
  for (int i = 0; i < signature->result_count; i++) {
    int input = direct->result_inputs[i];
    void *result = buffers[direct->input_count + i];
    if (input < 0 || buffers[input] == result) continue;
    size_t size = mr_array_type_size(signature->results[i]->type);
    if (size) memcpy(result, buffers[input], size);
    buffers[input] = result;
  }
  int64_t start = mr_trace_begin(MR_TRACE_PROGRAM);
  if (!start) return direct->run_on_host(direct->loaded, device, buffers);
  mr_status status = direct->run_on_host(direct->loaded, device, buffers);
  mr_trace_program(start, executable, NULL, device, NULL);
  return status;
}

// The array's buffer if the direct path can use it as it is, or NULL.
static inline mr_buffer *usable_buffer(const mr_array *array, const mr_parameter *parameter,
                                       const mr_device *device) {
  if (!array || array->shard_count != 1) return NULL;
  mr_buffer *buffer = array->shards[0].buffer;
  bool is_usable = buffer && buffer->memory->device == device &&
                   mr_same_array_type(buffer->type, parameter->type) &&
                   mr_event_has_succeeded(buffer->ready);
  return is_usable ? buffer : NULL;
}

// Collects the pointers, or returns false if anything is amiss. The general path then names the
// fault, or works around it. Marking the results finds any overlap in linear time.
static bool gather(const mr_executable *executable, const mr_device *device,
                   mr_array *const *arguments, mr_array *const *results, void **out_buffers) {
  const mr_direct_call *direct = &executable->direct;
  const mr_signature *signature = &executable->image->signature;
  int marked = 0;
  for (; marked < signature->result_count; marked++) {
    mr_buffer *buffer = usable_buffer(results[marked], signature->results[marked], device);
    if (!buffer || !mr_reference_is_sole(&buffer->references) || buffer->result_mark) break;
    buffer->result_mark = marked + 1;
    out_buffers[direct->input_count + marked] = buffer->data;
  }
  bool is_usable = marked == signature->result_count;
  for (int i = 0; is_usable && i < signature->argument_count; i++) {
    const mr_parameter *parameter = signature->arguments[i];
    const mr_buffer *buffer = usable_buffer(arguments[i], parameter, device);
    is_usable = buffer && (!buffer->result_mark || buffer->result_mark - 1 == parameter->alias);
  }
  for (int i = 0; i < marked; i++) results[i]->shards[0].buffer->result_mark = 0;
  for (int i = 0; is_usable && i < direct->input_count; i++) {
    out_buffers[i] = arguments[direct->input_arguments[i]]->shards[0].buffer->data;
  }
  return is_usable;
}

static mr_status check_target(mr_array *const *targets, int index, const mr_parameter *result,
                              const mr_client *client) {
  mr_array *target = targets ? targets[index] : NULL;
  if (!target) return mr_status_create(MR_INVALID_ARGUMENT, "the array is NULL");
  if (target->client != client) {
    return mr_status_create(MR_INVALID_ARGUMENT, "the array belongs to another client");
  }
  for (int earlier = 0; earlier < index; earlier++) {
    if (targets[earlier] != target) continue;
    return mr_status_create(MR_INVALID_ARGUMENT, "the array is result %d too", earlier);
  }
  MR_TRY(mr_array_check_live(target));
  return mr_parameter_check_type(result, target->type);
}

static mr_status check_targets(const mr_executable *executable, int argument_count,
                               mr_array *const *targets, int count) {
  const mr_signature *signature = &executable->image->signature;
  MR_TRY(mr_executable_check_loaded(executable));
  MR_TRY(mr_check_argument_count(signature, argument_count));
  MR_TRY(mr_check_result_count(signature, count));
  for (int i = 0; i < count; i++) {
    MR_TRY_IN(check_target(targets, i, signature->results[i], executable->client), "result %d", i);
  }
  return MR_OK;
}

static bool has_borrowed_shard(const mr_array *array) {
  for (int i = 0; i < array->shard_count; i++) {
    const mr_buffer *buffer = array->shards[i].buffer;  // NULL if it was donated to this call.
    if (buffer && buffer->is_borrowed) return true;
  }
  return false;
}

// Borrowed memory must receive the values. Any other shard can just take the new buffer.
static mr_status take_over(mr_array *target, mr_array *fresh) {
  for (int i = 0; i < target->shard_count; i++) {
    mr_buffer *old = target->shards[i].buffer;
    if (!old || !old->is_borrowed) continue;
    MR_TRY(mr_traced_download(fresh->shards[i].buffer, old->data));
    mr_buffer_release(fresh->shards[i].buffer);
    fresh->shards[i].buffer = mr_buffer_retain(old);
  }
  mr_array_replace_buffers(target, fresh);
  return MR_OK;
}

static mr_status overwrite(mr_array *target, mr_array *fresh) {
  if (target->sharding && target->sharding == fresh->sharding) return take_over(target, fresh);
  mr_array *moved = NULL;
  MR_TRY(target->sharding ? mr_array_reshard(fresh, target->sharding, MR_COPY_REUSE, &moved)
                          : mr_array_copy(fresh, mr_array_memory(target), MR_COPY_REUSE, &moved));
  mr_status status = take_over(target, moved);
  mr_array_destroy(moved);
  return status;
}

static mr_status deliver(mr_array *const *targets, mr_array *const *fresh, int count) {
  for (int i = 0; i < count; i++) {
    MR_TRY(mr_array_await(fresh[i]));
    if (mr_same_array_type(fresh[i]->type, targets[i]->type)) continue;
    MR_TRY_IN(mr_type_mismatch(fresh[i]->type, NULL, targets[i]->type), "result %d", i);
  }
  for (int i = 0; i < count; i++) MR_TRY(overwrite(targets[i], fresh[i]));
  return MR_OK;
}

// Only an argument that is its own result is donated. With symbolic shapes none is, since the
// results can be checked only after the run.
static int list_kept(const mr_signature *signature, mr_array *const *arguments,
                     mr_array *const *results, int *out_kept) {
  int count = 0;
  for (int i = 0; i < signature->argument_count; i++) {
    int alias = signature->arguments[i]->alias;
    if (alias < 0 && !signature->is_symbolic) continue;
    bool is_in_place = !signature->is_symbolic && arguments && arguments[i] == results[alias] &&
                       !has_borrowed_shard(results[alias]);
    if (!is_in_place) out_kept[count++] = i;
  }
  return count;
}

// A list of `count` arrays, and room for `extra_size` bytes after it.
static mr_array **allocate_list(const mr_executable *executable, int count, size_t extra_size) {
  size_t size = (size_t)count * sizeof(mr_array *) + extra_size;
  return (mr_array **)mr_allocate(mr_arena_allocator(executable->arena), size);
}

static void destroy_list(const mr_executable *executable, mr_array **arrays, int count) {
  for (int i = 0; i < count; i++) mr_array_destroy(arrays[i]);
  mr_deallocate(mr_arena_allocator(executable->arena), (void *)arrays);
}

static mr_status execute_and_deliver(mr_executable *executable, mr_array *const *arguments,
                                     int argument_count, mr_array *const *results, int result_count,
                                     const mr_execute_options *their_options) {
  mr_execute_options options;
  MR_TRY(mr_read_sized(their_options, &options, sizeof options));
  mr_status status = check_targets(executable, argument_count, results, result_count);
  mr_array **fresh =
      status ? NULL : allocate_list(executable, result_count, (size_t)argument_count * sizeof(int));
  if (!fresh) {
    if (options.release_context) options.release_context(options.context);
    return status ? status : mr_status_out_of_memory();
  }
  int *kept = (int *)(fresh + result_count);
  options.kept_arguments = kept;
  options.kept_argument_count = list_kept(&executable->image->signature, arguments, results, kept);
  status = mr_execute(executable, arguments, argument_count, fresh, result_count, &options);
  if (!status) status = deliver(results, fresh, result_count);
  destroy_list(executable, fresh, result_count);
  return status;
}

mr_status mr_execute_into(mr_executable *executable, mr_array *const *arguments, int argument_count,
                          mr_array *const *results, int result_count,
                          const mr_execute_options *options) {
  const mr_signature *signature = &executable->image->signature;
  if (executable->direct.run_on_host && !options && argument_count == signature->argument_count &&
      result_count == signature->result_count && (arguments || !argument_count) &&
      (results || !result_count)) {
    mr_device *device = executable->devices[0];
    void *buffers[executable->widest_call + 1];
    if (gather(executable, device, arguments, results, buffers)) {
      return run_direct(executable, device, buffers);
    }
  }
  return execute_and_deliver(executable, arguments, argument_count, results, result_count, options);
}

// `arrays` has room for the arguments and then the results.
static mr_status execute_through_arrays(mr_executable *executable, const void *const *arguments,
                                        void *const *results, mr_array **arrays) {
  const mr_signature *signature = &executable->image->signature;
  const mr_plan *plan = &executable->image->plan;
  for (int i = 0; i < signature->argument_count; i++) {
    const mr_plan_value *value = &plan->values[plan->arguments.items[i]];
    mr_indices mesh = plan->meshes[value->mesh].devices;
    const mr_device *device = executable->devices[mesh.items[0]];
    if (mesh.count > 1 || !mr_device_is_addressable(device)) {
      MR_TRY(mr_array_from_host_sharded(executable->client, executable->shardings[i],
                                        signature->arguments[i]->type, arguments[i], &arrays[i]));
      continue;
    }
    mr_memory *memory = NULL;
    MR_TRY(mr_device_find_memory(device, value->memory_kind, &memory));
    MR_TRY(mr_array_borrow(memory, signature->arguments[i]->type, arguments[i], NULL, NULL,
                           &arrays[i]));
  }
  mr_array **fresh = arrays + signature->argument_count;
  MR_TRY(mr_execute(executable, arrays, signature->argument_count, fresh, signature->result_count,
                    NULL));
  for (int i = 0; i < signature->result_count; i++) {
    MR_TRY(mr_array_to_host(fresh[i], results[i], mr_array_byte_size(fresh[i])));
  }
  return MR_OK;
}

static mr_status execute_on_host_indirectly(mr_executable *executable, const void *const *arguments,
                                            void *const *results) {
  const mr_signature *signature = &executable->image->signature;
  MR_TRY(mr_executable_check_loaded(executable));
  if (signature->is_symbolic) {
    return mr_status_create(MR_INVALID_ARGUMENT,
                            "the executable has symbolic shapes, which plain pointers do not tell; "
                            "call mr_executable_specialize first");
  }
  int count = signature->argument_count + signature->result_count;
  mr_array **arrays = allocate_list(executable, count, 0);
  if (!arrays) return mr_status_out_of_memory();
  mr_status status = execute_through_arrays(executable, arguments, results, arrays);
  destroy_list(executable, arrays, count);
  return status;
}

mr_status mr_execute_on_host(mr_executable *executable, const void *const *arguments,
                             void *const *results) {
  const mr_direct_call *direct = &executable->direct;
  if (!direct->run_on_host) return execute_on_host_indirectly(executable, arguments, results);
  void *buffers[executable->widest_call + 1];
  for (int i = 0; i < direct->input_count; i++) {
    buffers[i] = (void *)arguments[direct->input_arguments[i]];
  }
  for (int i = direct->input_count; i < executable->widest_call; i++) {
    buffers[i] = results[i - direct->input_count];
  }
  return run_direct(executable, executable->devices[0], buffers);
}
