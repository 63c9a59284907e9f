#include <limits.h>
#include <math.h>
#include <stdlib.h>

#include "json.h"
#include "ranks.h"
#include "session.h"
#include "terminal.h"

enum { LEAST_CALLS = 3, MOST_CALLS = 1 << 24 };

typedef struct benchmark {
  session work;
  mr_array **results;  // A donated argument is its own result, so it stays valid and is not copied.
  int result_count;
  float *microseconds;
  size_t call_count;
  mr_blob *votes;  // One for each rank. NULL unless the call spans them.
} benchmark;

static mr_status make_results(benchmark *test) {
  const session *work = &test->work;
  const mr_signature *signature = work->signature;
  test->results = (mr_array **)allocate((size_t)signature->result_count, sizeof *test->results);
  for (int i = 0; i < signature->result_count; i++) {
    const mr_parameter *result = signature->results[i];
    if (result->alias >= 0) {
      test->results[i] = work->inputs.arrays[result->alias];
    } else {
      const mr_sharding *sharding = mr_executable_result_sharding(work->executable, i);
      TRY(mr_array_from_host_sharded(work->client, sharding, result->type, NULL,
                                     &test->results[i]));
    }
    test->result_count++;
  }
  return MR_OK;
}

static mr_status call(const benchmark *test) {
  const session *work = &test->work;
  return mr_execute_into(work->executable, work->inputs.arrays, work->inputs.argument_count,
                         test->results, test->result_count, NULL);
}

// Across ranks a call ends when all are done, and rank 0's clock says whether another follows.
static mr_status decide(const benchmark *test, bool *goes_on) {
  const session *work = &test->work;
  mr_status status = mr_client_all_gather(work->client, goes_on, sizeof *goes_on, test->votes);
  if (!status) *goes_on = test->votes[0].data[0];
  for (int i = 0; i < mr_cluster_rank_count(work->line->cluster); i++) {
    mr_blob_destroy(&test->votes[i]);
  }
  return status;
}

// Each time includes one reading of the clock.
static mr_status measure(benchmark *test, double seconds) {
  test->microseconds = allocate(MOST_CALLS, sizeof(float));
  show_progress("measuring %s", test->work.line->operands[0]);
  TRY(call(test));
  double end = seconds_now() + seconds;
  for (bool goes_on = true; goes_on && test->call_count < MOST_CALLS;) {
    double start = seconds_now();
    TRY(call(test));
    double now = seconds_now();
    goes_on = now < end || test->call_count + 1 < LEAST_CALLS;
    if (test->votes) {
      TRY(decide(test, &goes_on));
      now = seconds_now();
    }
    test->microseconds[test->call_count++] = (float)((now - start) * 1e6);
  }
  hide_progress();
  return MR_OK;
}

static int compare_times(const void *left, const void *right) {
  float a = *(const float *)left;
  float b = *(const float *)right;
  return (a > b) - (a < b);
}

// To the nanosecond.
static double quantile(const benchmark *test, double share) {
  size_t index = (size_t)ceil(share * (double)(test->call_count - 1));
  return round((double)test->microseconds[index] * 1e3) / 1e3;
}

static mr_status report(benchmark *test) {
  const session *work = &test->work;
  qsort(test->microseconds, test->call_count, sizeof(float), compare_times);
  double compile_ms = round(work->compile_seconds * 1e6) / 1e3;
  int threads = mr_client_thread_count(work->client);
  if (work->line->as_json) {
    return print_json(json_pack("{sf sf sf sf sI si so}", "compile_ms", compile_ms, "min_us",
                                quantile(test, 0), "median_us", quantile(test, 0.5), "p999_us",
                                quantile(test, 0.999), "calls", (json_int_t)test->call_count,
                                "threads", threads, "memory",
                                describe_memory(mr_executable_memory(work->executable))));
  }
  printf("compile  %12.3f ms\n", compile_ms);
  printf("minimum  %12.3f us\n", quantile(test, 0));
  printf("median   %12.3f us\n", quantile(test, 0.5));
  printf("99.9%%    %12.3f us\n", quantile(test, 0.999));
  printf(
      "%zu calls on %d thread%s%s\n", test->call_count, threads, threads == 1 ? "" : "s",
      work->line->operand_count == 1 && work->inputs.argument_count ? ", with random inputs" : "");
  return MR_OK;
}

static mr_status measure_and_report(benchmark *test) {
  const command_line *line = test->work.line;
  if (!runs_alone(line, test->work.executable)) {
    test->votes = allocate((size_t)mr_cluster_rank_count(line->cluster), sizeof *test->votes);
  } else if (!is_first_rank(line)) {
    return MR_OK;
  }
  TRY(as_failure(make_results(test)));
  TRY(as_failure(measure(test, line->seconds ? line->seconds : 1)));
  return report(test);
}

static mr_status bench(const command_line *line) {
  command_line uncached = *line;
  uncached.skips_cache = true;
  benchmark test = {.work.line = &uncached};
  mr_status status = prepare_call(&test.work, true);
  if (!status) status = measure_and_report(&test);
  for (int i = 0; i < test.result_count; i++) {
    if (test.work.signature->results[i]->alias < 0) mr_array_destroy(test.results[i]);
  }
  free((void *)test.results);
  free(test.microseconds);
  free(test.votes);
  return end_session(&test.work, status);
}

const command bench_command = {
    "bench",
    "PROGRAM [INPUTS...] [--seconds S] [--json]",
    1,
    INT_MAX,
    "--seconds --json --ignore-extra " PROFILE_FLAGS COMPILE_FLAGS CLIENT_FLAGS,
    "Time the compiling of a program, and calls of it",
    "INPUTS are as for run; with none, they are random. Compiling never uses the cache, and\n"
    "leaves out the loading of LLVM. A call is timed on inputs that are already on the device.\n"
    "A donated input is updated in place, and so feeds the next call.\n\n"
    "examples:\n"
    "  meshrun bench model.jaxexport inputs.npz\n"
    "  meshrun bench model.jaxexport --shapes b=32 --threads 1 --seconds 5 --json\n",
    bench,
};
