// Runs any saved executable on libmeshrun_rt alone, by what its signature says.
// usage: run_saved MODEL.mrx <ARGUMENTS >RESULTS
// Both streams hold raw arrays, one after another.
#include <meshrun/meshrun.h>
#include <stdio.h>
#include <stdlib.h>

static void free_buffers(void **buffers) {
  for (int i = 0; buffers && buffers[i]; i++) free(buffers[i]);
  free((void *)buffers);
}

// A list that ends with NULL, or NULL if memory runs out.
static void **allocate_buffers(const mr_parameter *const *parameters, int count) {
  void **buffers = (void **)calloc((size_t)count + 1, sizeof *buffers);
  for (int i = 0; buffers && i < count; i++) {
    size_t size = mr_array_type_size(parameters[i]->type);
    buffers[i] = malloc(size ? size : 1);
    if (!buffers[i]) {
      free_buffers(buffers);
      return NULL;
    }
  }
  return buffers;
}

static mr_status read_arguments(const mr_signature *signature, void **arguments) {
  for (int i = 0; i < signature->argument_count; i++) {
    const mr_parameter *argument = signature->arguments[i];
    size_t size = mr_array_type_size(argument->type);
    if (fread(arguments[i], 1, size, stdin) != size) {
      return mr_status_create(MR_INVALID_ARGUMENT, "the input ends within argument %d, %s", i,
                              argument->type_text);
    }
  }
  if (getchar() == EOF) return MR_OK;
  return mr_status_create(MR_INVALID_ARGUMENT, "the input goes on after the last argument");
}

static mr_status write_results(const mr_signature *signature, void **results) {
  for (int i = 0; i < signature->result_count; i++) {
    size_t size = mr_array_type_size(signature->results[i]->type);
    if (fwrite(results[i], 1, size, stdout) != size || fflush(stdout) != 0) {
      return mr_status_create(MR_UNAVAILABLE, "cannot write result %d", i);
    }
  }
  return MR_OK;
}

static mr_status run(mr_executable *executable) {
  const mr_signature *signature = mr_executable_signature(executable);
  void **arguments = allocate_buffers(signature->arguments, signature->argument_count);
  void **results = allocate_buffers(signature->results, signature->result_count);
  mr_status status = arguments && results
                         ? read_arguments(signature, arguments)
                         : mr_status_create(MR_RESOURCE_EXHAUSTED, "out of memory");
  if (!status) status = mr_execute_on_host(executable, (const void *const *)arguments, results);
  if (!status) status = write_results(signature, results);
  free_buffers(arguments);
  free_buffers(results);
  return status;
}

// The file is opened first, because it says how many devices the client needs.
static mr_status load(const char *path, mr_client **out_client, mr_executable **out_executable) {
  mr_executable *saved = NULL;
  mr_status status = mr_executable_open(NULL, path, NULL, &saved);
  if (status) return status;
  mr_client_options options = {.size = sizeof options,
                               .device_count = mr_executable_device_count(saved)};
  status = mr_client_create(&options, out_client);
  if (!status) status = mr_executable_load(*out_client, saved, NULL, out_executable);
  mr_executable_destroy(saved);
  return status;
}

int main(int argc, char **argv) {
  if (argc != 2) {
    fprintf(stderr, "usage: run_saved MODEL.mrx <ARGUMENTS >RESULTS\n");
    return 2;
  }
  mr_client *client = NULL;
  mr_executable *executable = NULL;
  mr_status status = load(argv[1], &client, &executable);
  if (!status) status = run(executable);
  if (status) fprintf(stderr, "run_saved: %s\n", mr_status_message(status));
  int failed = status != MR_OK;
  mr_status_destroy(status);
  mr_executable_destroy(executable);
  mr_client_destroy(client);
  return failed;
}
