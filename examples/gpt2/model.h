// The two exports of export.py, with their weights and their key-value cache.
#ifndef MESHRUN_EXAMPLES_GPT2_MODEL_H
#define MESHRUN_EXAMPLES_GPT2_MODEL_H

#include <meshrun/meshrun.h>

typedef struct model model;

mr_status model_create(const char *folder, model **out_model);
void model_destroy(model *model);

// The most tokens that a text may have.
int model_context_length(const model *model);

// Starts a text, and gives its likeliest next token.
mr_status model_prefill(model *model, const int32_t *tokens, int count, int32_t *out_next);

// Adds one token to a text that has room for it, and gives the likeliest after that.
mr_status model_decode(model *model, int32_t token, int32_t *out_next);

#endif
