// Files are checked side by side, and reported in the order given.
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "session.h"
#include "terminal.h"

enum { VERDICT_COUNT = MR_VERDICT_MALFORMED + 1 };

typedef struct report {
  FILE *stream;
  char *text;
  size_t size;
  int counts[VERDICT_COUNT];
  bool is_done;
} report;

typedef struct checker {
  const command_line *line;
  mr_client *client;
  mr_compile_options options;
  report *reports;
  atomic_int next_file;
  pthread_mutex_t mutex;  // Guards `is_done` and what follows.
  int printed_count;
  int counts[VERDICT_COUNT];
} checker;

static void record(void *state, const char *name, mr_verdict verdict, const char *detail) {
  static const char *const labels[VERDICT_COUNT] = {
      [MR_VERDICT_PASSED_BY_SECOND_RULE] = "second rule",
      [MR_VERDICT_SKIPPED] = "skipped",
      [MR_VERDICT_FAILED] = "FAILED",
      [MR_VERDICT_MALFORMED] = "MALFORMED"};
  report *file = state;
  file->counts[verdict]++;
  if (labels[verdict]) fprintf(file->stream, "%s: %s: %s\n", labels[verdict], name, detail);
}

static void show_checking(const checker *work) {
  int count = work->line->operand_count;
  show_progress("checking %d file%s", count, count == 1 ? "" : "s");
}

static void print_finished(checker *work) {
  for (; work->printed_count < work->line->operand_count; work->printed_count++) {
    report *file = &work->reports[work->printed_count];
    if (!file->is_done) return;
    for (int i = 0; i < VERDICT_COUNT; i++) work->counts[i] += file->counts[i];
    if (file->size) hide_progress();
    if (file->text) fputs(file->text, file->counts[MR_VERDICT_MALFORMED] ? stderr : stdout);
    fflush(stdout);
    if (file->size) show_checking(work);
    free(file->text);
  }
}

static void *check_files(void *state) {
  checker *work = state;
  for (int i = work->next_file++; i < work->line->operand_count; i = work->next_file++) {
    const char *path = work->line->operands[i];
    report *file = &work->reports[i];
    FILE *memory = open_memstream(&file->text, &file->size);
    file->stream = memory ? memory : stdout;
    mr_status status =
        mr_check_file(work->client, path, &work->options, work->line->timeout, record, file);
    if (status) record(file, path, MR_VERDICT_MALFORMED, mr_status_message(status));
    mr_status_destroy(status);
    if (memory) fclose(memory);
    pthread_mutex_lock(&work->mutex);
    file->is_done = true;
    print_finished(work);
    pthread_mutex_unlock(&work->mutex);
  }
  return NULL;
}

// A thread that cannot be started leaves its share to the others.
static void check_on_threads(checker *work, int thread_count) {
  pthread_t *threads = allocate((size_t)thread_count, sizeof *threads);
  int started = 0;
  while (started < thread_count - 1 &&
         pthread_create(&threads[started], NULL, check_files, work) == 0) {
    started++;
  }
  check_files(work);
  for (int i = 0; i < started; i++) pthread_join(threads[i], NULL);
  free(threads);
}

static mr_status summarize(const int *counts) {
  int lenient = counts[MR_VERDICT_PASSED_BY_SECOND_RULE];
  int malformed = counts[MR_VERDICT_MALFORMED];
  int failed = counts[MR_VERDICT_FAILED] + malformed;
  if (lenient) printf("%d passed by the second rule\n", lenient);
  if (counts[MR_VERDICT_SKIPPED]) printf("%d skipped\n", counts[MR_VERDICT_SKIPPED]);
  printf("%d passed, %d failed\n", counts[MR_VERDICT_PASSED] + lenient, failed);
  // The count is the last word, so these have no message.
  if (malformed) return BAD_INPUT("%s", "");
  return failed ? FAILURE("%s", "") : MR_OK;
}

// The threads are divided: each file in flight has one, and the client's pool has any that remain.
static mr_status open_divided_client(session *work, command_line *line, int *out_file_threads) {
  TRY(open_client(work, false));
  int total = mr_client_thread_count(work->client);
  *out_file_threads = total < line->operand_count ? total : line->operand_count;
  if (*out_file_threads == 1) return MR_OK;
  mr_client_destroy(work->client);
  work->client = NULL;
  line->threads = total - *out_file_threads + 1;
  return open_client(work, false);
}

static mr_status check(const command_line *given) {
  command_line line = *given;
  bool is_cpu = !line.backend || strcmp(line.backend, "cpu") == 0;
  // The specification's values are IEEE's.
  line.keeps_subnormals = is_cpu;
  // The CPU's devices cost nothing until a case uses them.
  enum { CPU_DEVICES = 16 };
  if (!line.devices && is_cpu) line.devices = CPU_DEVICES;
  session work = {.line = &line};
  int thread_count = 1;
  mr_status status = open_divided_client(&work, &line, &thread_count);
  if (!status) status = mr_client_prepare_compiler(work.client);
  if (status) return end_session(&work, status);

  mr_option override;
  checker files = {.line = &line,
                   .client = work.client,
                   .options = compile_options(&line, &override),
                   .reports = allocate((size_t)line.operand_count, sizeof(report)),
                   .mutex = PTHREAD_MUTEX_INITIALIZER};
  show_checking(&files);
  check_on_threads(&files, thread_count);
  hide_progress();
  free(files.reports);
  return end_session(&work, summarize(files.counts));
}

const command check_command = {
    "check",
    "FILE...",
    1,
    INT_MAX,
    "--timeout --dump --no-cache " CLIENT_FLAGS,
    "Run self-checking StableHLO files",
    "A file states what it expects with `check` ops or custom calls, as StableHLO's own tests\n"
    "do, and `// -----` divides it into cases. A value that misses its tolerance but is within\n"
    "16 ULP of its result's largest magnitude passes by the second rule, and is named.\n\n"
    "examples:\n"
    "  meshrun check testdata/*.mlir\n"
    "  meshrun check add.mlir --backend pjrt:cpu\n",
    check,
};
