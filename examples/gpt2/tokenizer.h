// GPT-2's byte-level byte-pair encoding.
#ifndef MESHRUN_EXAMPLES_GPT2_TOKENIZER_H
#define MESHRUN_EXAMPLES_GPT2_TOKENIZER_H

#include <meshrun/meshrun.h>
#include <stdio.h>

typedef struct tokenizer tokenizer;

// Reads a vocab.json.
mr_status tokenizer_create(const char *path, tokenizer **out_tokenizer);
void tokenizer_destroy(tokenizer *tokenizer);

// The token that ends a text, and starts one from nothing.
int32_t tokenizer_end_of_text(const tokenizer *tokenizer);

// `text` is UTF-8, and `out_tokens` has room for a token for each of its bytes.
mr_status tokenizer_encode(const tokenizer *tokenizer, const char *text, int32_t *out_tokens,
                           int *out_count);

// Writes a token's bytes, which may be only a part of a character.
void tokenizer_write(const tokenizer *tokenizer, int32_t token, FILE *stream);

#endif
