#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "feeds.h"
#include "ranks.h"
#include "results.h"
#include "session.h"
#include "terminal.h"

typedef struct outcome {
  mr_tensor_file *expected;
  int count;
  mr_array **arrays;
  mr_host_tensor *tensors;
  char (*names)[16];
} outcome;

static mr_status download(const command_line *line, mr_array *array, const char *name,
                          mr_host_tensor *out_tensor) {
  // JAX too passes a token as an empty array of booleans.
  static const int64_t empty[] = {0};
  mr_array_type type = mr_array_get_type(array);
  if (type.element == MR_TOKEN) type = (mr_array_type){MR_BOOL, 1, empty};
  size_t size = mr_array_type_size(type);
  void *data = allocate(is_first_rank(line) ? size : 0, 1);
  *out_tensor = (mr_host_tensor){sizeof *out_tensor, name, type.element, type.rank,
                                 type.dimensions,    data, size};
  return line->cluster ? mr_array_gather(array, 0, data, size)
                       : mr_array_to_host(array, data, size);
}

static mr_status execute(const session *work, outcome *results) {
  size_t count = (size_t)work->signature->result_count;
  results->count = (int)count;
  results->arrays = (mr_array **)allocate(count, sizeof *results->arrays);
  results->tensors = allocate(count, sizeof *results->tensors);
  results->names = allocate(count, sizeof *results->names);
  mr_execute_options options = {.size = sizeof options,
                                .timeout_seconds = work->line->timeout,
                                .label = work->line->operands[0]};
  TRY(mr_execute(work->executable, work->inputs.arrays, work->inputs.argument_count,
                 results->arrays, results->count, &options));
  for (int i = 0; i < results->count; i++) {
    snprintf(results->names[i], sizeof results->names[i], "arr_%d", i);
    TRY(download(work->line, results->arrays[i], results->names[i], &results->tensors[i]));
  }
  return MR_OK;
}

static mr_status save_outfeed(mr_client *client, const char *path) {
  outfeed feed = {0};
  const command_line alone = {0};  // The other ranks have outfeeds of their own.
  mr_status status = drain_outfeeds(client, &feed);
  mr_host_tensor *tensors = allocate((size_t)feed.count + 1, sizeof *tensors);
  for (int i = 0; !status && i < feed.count; i++)
    status = download(&alone, feed.arrays[i], NULL, &tensors[i]);
  if (!status) {
    status =
        mr_tensor_file_write(NULL, path, MR_TENSOR_FORMAT_UNKNOWN, tensors, (size_t)feed.count);
  }
  for (int i = 0; i < feed.count; i++) {
    mr_array_destroy(feed.arrays[i]);
    free((void *)tensors[i].data);
  }
  free((void *)feed.arrays);
  free(tensors);
  return status;
}

static mr_status run_and_report(session *work, outcome *results) {
  const command_line *line = work->line;
  bool compares = line->expect && is_first_rank(line);
  mr_status opening =
      compares ? mr_tensor_file_open(NULL, line->expect, &results->expected) : MR_OK;
  TRY(agree(line, "starting a run", opening));
  TRY(prepare_call(work, false));
  if (!is_first_rank(line) && runs_alone(line, work->executable)) return MR_OK;
  show_progress("running %s", line->operands[0]);
  TRY(as_failure(execute(work, results)));
  hide_progress();
  if (!is_first_rank(line)) return MR_OK;
  if (line->outfeed) TRY(save_outfeed(work->client, line->outfeed));
  size_t count = (size_t)results->count;
  if (line->output) {
    TRY(mr_tensor_file_write(NULL, line->output, MR_TENSOR_FORMAT_UNKNOWN, results->tensors,
                             count));
  }
  if (line->expect) {
    TRY(compare_results(results->tensors, count, results->expected, line->expect, line->tolerance));
    bool has_free_output = !line->output || strcmp(line->output, "-") != 0;
    if (has_free_output) printf("%zu result%s as expected\n", count, count == 1 ? "" : "s");
  }
  for (size_t i = 0; !line->output && !line->expect && i < count; i++) {
    print_result(&results->tensors[i]);
  }
  return MR_OK;
}

static mr_status run(const command_line *line) {
  session work = {.line = line};
  outcome results = {0};
  mr_status status = run_and_report(&work, &results);
  for (int i = 0; i < results.count; i++) {
    mr_array_destroy(results.arrays[i]);
    free((void *)results.tensors[i].data);
  }
  free((void *)results.arrays);
  free(results.tensors);
  free(results.names);
  mr_tensor_file_destroy(results.expected);
  return end_session(&work, status);
}

const command run_command = {
    "run",
    "PROGRAM [INPUTS...] [-o OUT.npz] [--expect FILE.npz] [--profile FILE]",
    1,
    INT_MAX,
    "-o --expect --infeed --outfeed --tolerance --timeout --ignore-extra " PROFILE_FLAGS
        COMPILE_FLAGS CLIENT_FLAGS,
    "Run a program, and print, save or check its results",
    "INPUTS are .npy, .npz and .safetensors files, or literals: 2.5, true, '[[1,2],[3,4]]',\n"
    "zeros, ones or random. Entries named arr_0, arr_1, ... are positional; others bind by\n"
    "argument name, as does NAME=INPUT. Results are written as arr_0, arr_1, ...\n\n"
    "examples:\n"
    "  meshrun run model.jaxexport inputs.npz -o results.npz\n"
    "  meshrun run model.jaxexport weights.safetensors x=x.npy --expect results.npz\n"
    "  meshrun run step.mlir '[1, 2, 3]' 0.5\n",
    run,
};
