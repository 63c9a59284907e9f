// prefill(weights..., tokens) and decode(weights..., token, position, cache...) both return
// (logits, cache...).
#include "model.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define TRY(call)                      \
  do {                                 \
    mr_status try_status = (call);     \
    if (try_status) return try_status; \
  } while (0)

enum { MOST_ARRAYS = 1024 };

struct model {
  mr_client *client;
  mr_tensor_file *weights_file;
  mr_executable *prefill;
  mr_executable *decode;
  int weight_count;
  int cache_count;
  mr_array *arguments[MOST_ARRAYS];  // Decode's. The cache among them belongs to `results`.
  mr_array *results[MOST_ARRAYS];
  int32_t token;  // Two of the arguments borrow these.
  int32_t position;
};

// Borrows the tensor that the argument weights['NAME'] asks for, straight from the mapped file.
static mr_status borrow_weight(model *model, const mr_parameter *argument, mr_array **out_array) {
  char name[256] = "";
  sscanf(argument->name, "weights['%255[^']", name);
  const mr_host_tensor *tensor = mr_tensor_file_find(model->weights_file, name);
  if (!tensor) return mr_status_create(MR_NOT_FOUND, "the model lacks %s", argument->name);
  mr_array_type type = {tensor->type, tensor->rank, tensor->dimensions};
  mr_memory *memory = mr_client_default_memory(model->client);
  return mr_array_borrow(memory, type, tensor->data, NULL, NULL, out_array);
}

static mr_status make_arguments(model *model) {
  const mr_signature *signature = mr_executable_signature(model->decode);
  model->cache_count = signature->result_count - 1;
  model->weight_count = signature->argument_count - model->cache_count - 2;
  if (model->cache_count < 1 || model->weight_count < 1 ||
      signature->argument_count > MOST_ARRAYS || signature->results[0]->type.element != MR_F32 ||
      signature->results[1]->type.rank != 3) {
    return mr_status_create(MR_INVALID_ARGUMENT, "decode.jaxexport is not from export.py");
  }
  for (int i = 0; i < model->weight_count; i++) {
    TRY(borrow_weight(model, signature->arguments[i], &model->arguments[i]));
  }
  mr_memory *memory = mr_client_default_memory(model->client);
  mr_array **rest = model->arguments + model->weight_count;
  mr_array_type token_type = {MR_I32, 1, (const int64_t[]){1}};
  mr_array_type position_type = {MR_I32, 0, NULL};
  TRY(mr_array_borrow(memory, token_type, &model->token, NULL, NULL, &rest[0]));
  return mr_array_borrow(memory, position_type, &model->position, NULL, NULL, &rest[1]);
}

static mr_status load(model *model, const char *folder) {
  char path[PATH_MAX];
  TRY(mr_client_create(NULL, &model->client));
  snprintf(path, sizeof path, "%s/model.safetensors", folder);
  TRY(mr_tensor_file_open(NULL, path, &model->weights_file));
  snprintf(path, sizeof path, "%s/prefill.jaxexport", folder);
  TRY(mr_compile_file(model->client, path, NULL, &model->prefill));
  snprintf(path, sizeof path, "%s/decode.jaxexport", folder);
  TRY(mr_compile_file(model->client, path, NULL, &model->decode));
  return make_arguments(model);
}

mr_status model_create(const char *folder, model **out_model) {
  model *model = calloc(1, sizeof *model);
  if (!model) return mr_status_create(MR_RESOURCE_EXHAUSTED, "out of memory");
  mr_status status = load(model, folder);
  if (status) model_destroy(model);
  *out_model = status ? NULL : model;
  return status;
}

static void destroy_arrays(mr_array **arrays, int count) {
  for (int i = 0; i < count && i < MOST_ARRAYS; i++) {
    mr_array_destroy(arrays[i]);
    arrays[i] = NULL;
  }
}

void model_destroy(model *model) {
  if (!model) return;
  destroy_arrays(model->arguments, model->weight_count + 2);
  destroy_arrays(model->results, model->cache_count + 1);
  mr_executable_destroy(model->prefill);
  mr_executable_destroy(model->decode);
  mr_client_destroy(model->client);
  mr_tensor_file_destroy(model->weights_file);
  free(model);
}

int model_context_length(const model *model) {
  return (int)mr_executable_signature(model->decode)->results[1]->type.dimensions[1];
}

static mr_status choose_token(const model *model, int32_t *out_token) {
  void *data = NULL;
  TRY(mr_array_data(model->results[0], &data));
  const float *logits = data;
  int32_t count = (int32_t)(mr_array_byte_size(model->results[0]) / sizeof *logits);
  int32_t best = 0;
  for (int32_t token = 1; token < count; token++) {
    if (logits[token] > logits[best]) best = token;
  }
  *out_token = best;
  return MR_OK;
}

mr_status model_prefill(model *model, const int32_t *tokens, int count, int32_t *out_next) {
  mr_array *arguments[MOST_ARRAYS];
  memcpy((void *)arguments, (void *)model->arguments, sizeof arguments);
  mr_array **prompt = &arguments[model->weight_count];
  mr_array_type type = {MR_I32, 1, (const int64_t[]){count}};
  TRY(mr_array_from_host(mr_client_default_memory(model->client), type, tokens, prompt));
  destroy_arrays(model->results, model->cache_count + 1);
  mr_status status = mr_execute(model->prefill, arguments, model->weight_count + 1, model->results,
                                model->cache_count + 1, NULL);
  mr_array_destroy(*prompt);
  TRY(status);
  model->position = count;
  return choose_token(model, out_next);
}

mr_status model_decode(model *model, int32_t token, int32_t *out_next) {
  // The cache is donated, and each of its arrays is its own result, so it is updated in place.
  mr_array **cache = model->arguments + model->weight_count + 2;
  for (int i = 0; i < model->cache_count; i++) cache[i] = model->results[i + 1];
  model->token = token;
  TRY(mr_execute_into(model->decode, model->arguments, model->weight_count + 2 + model->cache_count,
                      model->results, model->cache_count + 1, NULL));
  model->position++;
  return choose_token(model, out_next);
}
