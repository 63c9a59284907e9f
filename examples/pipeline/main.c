// Trains a small transformer as a pipeline of two stages. export.py has the model.
// usage: pipeline train_step.jaxexport pipeline.json TEXT [STEPS]
//
// The step takes the weights and the optimiser's state, and then the tokens. It gives the new state
// in the same order, and then the loss. The state never leaves its meshes.
#include <math.h>
#include <meshrun/meshrun.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define TRY(call)                \
  do {                           \
    mr_status failure = (call);  \
    if (failure) return failure; \
  } while (0)

enum { MOST_ARRAYS = 256, LONGEST_TEXT = 1 << 20, VOCABULARY = 128 };

typedef struct trainer {
  mr_pipeline_config *config;
  mr_client *client;
  mr_executable *step;
  const mr_signature *signature;
  mr_array *arrays[MOST_ARRAYS];
  int state_count;
  unsigned char text[LONGEST_TEXT];
  size_t text_length;
  uint64_t random;
} trainer;

// From 0 to below 1.
static double next_random(trainer *run) {
  run->random = run->random * 6364136223846793005U + 1442695040888963407U;
  return ldexp((double)(run->random >> 32), -32);
}

static void fill_weights(trainer *run, mr_array_type type, float *values) {
  double bound = 1 / sqrt((double)type.dimensions[0]);
  for (int64_t i = 0; i < type.dimensions[0] * type.dimensions[1]; i++) {
    values[i] = (float)((2 * next_random(run) - 1) * bound);
  }
}

// Each row is a stretch of the text.
static void fill_tokens(trainer *run, mr_array_type type, int32_t *tokens) {
  int64_t length = type.dimensions[2];
  for (int64_t row = 0; row < type.dimensions[0] * type.dimensions[1]; row++) {
    size_t start = (size_t)(next_random(run) * (double)run->text_length);
    for (int64_t i = 0; i < length; i++) {
      *tokens++ = run->text[(start + (size_t)i) % run->text_length] % VOCABULARY;
    }
  }
}

// Makes an argument on the mesh that the compiler chose for it.
static mr_status make_argument(trainer *run, int index) {
  const mr_sharding *sharding = mr_executable_argument_sharding(run->step, index);
  const mr_parameter *argument = run->signature->arguments[index];
  void *data = calloc(1, mr_array_type_size(argument->type));
  if (!data) return mr_status_create(MR_RESOURCE_EXHAUSTED, "out of memory");
  if (strstr(argument->name, "weights")) fill_weights(run, argument->type, data);
  if (index == run->state_count) fill_tokens(run, argument->type, data);
  mr_status status =
      mr_array_from_host_sharded(run->client, sharding, argument->type, data, &run->arrays[index]);
  free(data);
  return status;
}

static mr_status take_step(trainer *run, float *out_loss) {
  int count = run->state_count + 1;
  mr_array *results[MOST_ARRAYS];
  TRY(make_argument(run, run->state_count));
  TRY(mr_execute(run->step, run->arrays, count, results, count, NULL));
  for (int i = 0; i < count; i++) {
    mr_array_destroy(run->arrays[i]);
    run->arrays[i] = i < run->state_count ? results[i] : NULL;
  }
  mr_status status = mr_array_to_host(results[run->state_count], out_loss, sizeof *out_loss);
  mr_array_destroy(results[run->state_count]);
  return status;
}

static mr_status read_text(trainer *run, const char *path) {
  FILE *file = fopen(path, "rb");
  if (!file) return mr_status_create(MR_INVALID_ARGUMENT, "cannot open %s", path);
  run->text_length = fread(run->text, 1, sizeof run->text, file);
  fclose(file);
  return run->text_length ? MR_OK : mr_status_create(MR_INVALID_ARGUMENT, "%s is empty", path);
}

static mr_status compile(trainer *run, const char *program, const char *config) {
  TRY(mr_pipeline_config_read_file(config, NULL, &run->config));
  mr_client_options client = {.size = sizeof client, .device_count = run->config->mesh_count};
  TRY(mr_client_create(&client, &run->client));
  mr_compile_options options = {.size = sizeof options, .pipeline = run->config};
  TRY(mr_compile_file(run->client, program, &options, &run->step));
  run->signature = mr_executable_signature(run->step);
  run->state_count = run->signature->argument_count - 1;
  if (mr_executable_plan(run->step) && run->state_count > 0 && run->state_count < MOST_ARRAYS &&
      run->signature->arguments[run->state_count]->type.rank == 3) {
    return MR_OK;
  }
  return mr_status_create(MR_INVALID_ARGUMENT, "%s is not the step that export.py writes", program);
}

static mr_status train(trainer *run, char **paths, long step_count) {
  TRY(read_text(run, paths[2]));
  TRY(compile(run, paths[0], paths[1]));
  for (int i = 0; i < run->state_count; i++) TRY(make_argument(run, i));
  for (long step = 1; step <= step_count; step++) {
    float loss = 0;
    TRY(take_step(run, &loss));
    if (step == 1 || step % 20 == 0) printf("step %3ld  loss %.3f\n", step, loss);
  }
  return MR_OK;
}

int main(int argc, char **argv) {
  if (argc < 4) {
    fprintf(stderr, "usage: pipeline train_step.jaxexport pipeline.json TEXT [STEPS]\n");
    return 2;
  }
  static trainer run;
  mr_status status = train(&run, argv + 1, argc > 4 ? strtol(argv[4], NULL, 10) : 100);
  if (status) fprintf(stderr, "%s\n", mr_status_message(status));
  int failed = status != MR_OK;
  mr_status_destroy(status);
  for (int i = 0; i < MOST_ARRAYS; i++) mr_array_destroy(run.arrays[i]);
  mr_executable_destroy(run.step);
  mr_client_destroy(run.client);
  mr_pipeline_config_destroy(run.config);
  return failed;
}
