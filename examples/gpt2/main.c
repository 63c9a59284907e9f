// Continues a text with GPT-2, always by the likeliest token, and prints each as it comes.
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "model.h"
#include "tokenizer.h"

static const char usage[] =
    "usage: gpt2 FOLDER PROMPT [TOKENS] [--ids]\n"
    "FOLDER is what export.py wrote. --ids prints the tokens' numbers in place of their text.\n";

typedef struct generator {
  tokenizer *tokenizer;
  model *model;
  bool prints_ids;
} generator;

static double seconds_now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static void print_token(const generator *generator, int32_t token) {
  if (generator->prints_ids) {
    printf("%d ", token);
  } else if (token != tokenizer_end_of_text(generator->tokenizer)) {
    tokenizer_write(generator->tokenizer, token, stdout);
  }
  fflush(stdout);
}

static mr_status generate(const generator *generator, const int32_t *prompt, int prompt_count,
                          long limit) {
  int room = model_context_length(generator->model) - prompt_count;
  if (room <= 0) {
    return mr_status_create(MR_INVALID_ARGUMENT,
                            "the prompt has %d tokens, and must have fewer than %d", prompt_count,
                            model_context_length(generator->model));
  }
  if (limit > room) limit = room;
  for (int i = 0; i < prompt_count; i++) print_token(generator, prompt[i]);
  int32_t token = 0;
  mr_status status = limit ? model_prefill(generator->model, prompt, prompt_count, &token) : MR_OK;
  double start = seconds_now();
  int count = 0;
  while (!status && count < limit) {
    print_token(generator, token);
    if (++count == limit || token == tokenizer_end_of_text(generator->tokenizer)) break;
    status = model_decode(generator->model, token, &token);
  }
  printf("\n");
  fflush(stdout);
  if (count > 1) fprintf(stderr, "%.1f tokens a second\n", (count - 1) / (seconds_now() - start));
  return status;
}

static mr_status continue_text(const generator *generator, const char *text, long limit) {
  int32_t *prompt = calloc(strlen(text) + 1, sizeof *prompt);
  if (!prompt) return mr_status_create(MR_RESOURCE_EXHAUSTED, "out of memory");
  int count = 0;
  mr_status status = tokenizer_encode(generator->tokenizer, text, prompt, &count);
  if (!count) prompt[count++] = tokenizer_end_of_text(generator->tokenizer);
  if (!status) status = generate(generator, prompt, count, limit);
  free(prompt);
  return status;
}

int main(int argc, char **argv) {
  generator generator = {.prints_ids = argc > 3 && strcmp(argv[argc - 1], "--ids") == 0};
  if (generator.prints_ids) argc--;
  char *end = NULL;
  long limit = argc > 3 ? strtol(argv[3], &end, 10) : 40;
  if (argc < 3 || argc > 4 || limit < 0 || (end && (*end || end == argv[3]))) {
    fputs(usage, stderr);
    return 2;
  }
  char vocabulary[PATH_MAX];
  snprintf(vocabulary, sizeof vocabulary, "%s/vocab.json", argv[1]);
  mr_status status = tokenizer_create(vocabulary, &generator.tokenizer);
  if (!status) status = model_create(argv[1], &generator.model);
  if (!status) status = continue_text(&generator, argv[2], limit);
  if (status) fprintf(stderr, "gpt2: %s\n", mr_status_message(status));
  int failed = status != MR_OK;
  mr_status_destroy(status);
  model_destroy(generator.model);
  tokenizer_destroy(generator.tokenizer);
  return failed;
}
