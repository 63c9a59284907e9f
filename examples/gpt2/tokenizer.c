#include "tokenizer.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <jansson.h>
#include <pcre2.h>
#include <stdlib.h>
#include <string.h>

enum { BYTE_COUNT = 256, NO_TOKEN = INT32_MAX };

// A text is first cut into these words, and no token spans two of them.
static const char word_pattern[] =
    "'(?:s|t|re|ve|m|ll|d)| ?\\pL+| ?\\pN+| ?[^\\s\\pL\\pN]+|\\s+(?!\\S)|\\s+";

typedef struct piece {
  const char *bytes;
  size_t size;
} piece;

struct tokenizer {
  json_t *tokens;  // By their bytes.
  piece *pieces;   // By token. They point at the keys of `tokens`.
  size_t count;
  pcre2_code *words;
};

static mr_status out_of_memory(void) {
  return mr_status_create(MR_RESOURCE_EXHAUSTED, "out of memory");
}

// The vocabulary spells a printable byte of Latin-1 as itself, and the others as U+0100 onwards.
static void list_bytes_by_character(char *out_bytes) {
  int next = BYTE_COUNT;
  for (int byte = 0; byte < BYTE_COUNT; byte++) {
    bool is_printable = (byte > 0x20 && byte < 0x7f) || (byte > 0xa0 && byte != 0xad);
    out_bytes[is_printable ? byte : next++] = (char)byte;
  }
}

// Returns how many bytes it wrote, or 0 if `spelling` is no token's.
static size_t unspell(const char *spelling, const char *bytes_by_character, char *out_bytes,
                      size_t capacity) {
  size_t size = 0;
  for (const unsigned char *at = (const unsigned char *)spelling; *at; at++) {
    int character = *at;
    if (character > 0xc7 || size == capacity) return 0;
    if (character >= 0x80) character = (character & 0x1f) << 6 | (*++at & 0x3f);
    out_bytes[size++] = bytes_by_character[character];
  }
  return size;
}

static int32_t find_token(const tokenizer *tokenizer, const char *bytes, size_t size) {
  json_t *token = json_object_getn(tokenizer->tokens, bytes, size);
  return token ? (int32_t)json_integer_value(token) : NO_TOKEN;
}

static mr_status index_vocabulary(tokenizer *tokenizer, json_t *vocabulary) {
  tokenizer->count = json_object_size(vocabulary);
  if (tokenizer->count < BYTE_COUNT) return mr_status_create(MR_DATA_LOSS, "too few tokens");
  tokenizer->tokens = json_object();
  tokenizer->pieces = calloc(tokenizer->count, sizeof(piece));
  if (!tokenizer->tokens || !tokenizer->pieces) return out_of_memory();
  char bytes_by_character[2 * BYTE_COUNT] = {0};
  list_bytes_by_character(bytes_by_character);
  json_t *tokens = tokenizer->tokens;
  for (void *at = json_object_iter(vocabulary); at; at = json_object_iter_next(vocabulary, at)) {
    const char *spelling = json_object_iter_key(at);
    json_t *token = json_object_iter_value(at);
    char bytes[1024];
    size_t size = unspell(spelling, bytes_by_character, bytes, sizeof bytes);
    if (!size || !json_is_integer(token) || (size_t)json_integer_value(token) >= tokenizer->count) {
      return mr_status_create(MR_DATA_LOSS, "'%s' is not a byte-level token", spelling);
    }
    if (json_object_setn_nocheck(tokens, bytes, size, token) != 0) return out_of_memory();
  }
  for (void *at = json_object_iter(tokens); at; at = json_object_iter_next(tokens, at)) {
    tokenizer->pieces[json_integer_value(json_object_iter_value(at))] =
        (piece){json_object_iter_key(at), json_object_iter_key_len(at)};
  }
  return MR_OK;
}

mr_status tokenizer_create(const char *path, tokenizer **out_tokenizer) {
  json_error_t error;
  json_t *vocabulary = json_load_file(path, 0, &error);
  if (!vocabulary) return mr_status_create(MR_INVALID_ARGUMENT, "%s: %s", path, error.text);
  tokenizer *tokenizer = calloc(1, sizeof *tokenizer);
  mr_status status = tokenizer ? index_vocabulary(tokenizer, vocabulary) : out_of_memory();
  json_decref(vocabulary);
  if (!status) {
    int code = 0;
    PCRE2_SIZE offset = 0;
    tokenizer->words = pcre2_compile((PCRE2_SPTR)word_pattern, PCRE2_ZERO_TERMINATED,
                                     PCRE2_UTF | PCRE2_UCP, &code, &offset, NULL);
    if (!tokenizer->words) status = mr_status_create(MR_INTERNAL, "PCRE2 gave error %d", code);
  }
  if (status) tokenizer_destroy(tokenizer);
  *out_tokenizer = status ? NULL : tokenizer;
  return mr_status_add_context(status, "%s", path);
}

void tokenizer_destroy(tokenizer *tokenizer) {
  if (!tokenizer) return;
  pcre2_code_free(tokenizer->words);
  json_decref(tokenizer->tokens);
  free(tokenizer->pieces);
  free(tokenizer);
}

int32_t tokenizer_end_of_text(const tokenizer *tokenizer) {
  return (int32_t)tokenizer->count - 1;
}

// Tokens are numbered in the order in which their merges were learnt. So the pair to merge next is
// the one that makes the lowest token, and merges.txt is not needed.
static int merge_pairs(const tokenizer *tokenizer, const char *word, int32_t *tokens, int count) {
  for (;;) {
    int32_t lowest = NO_TOKEN;
    int place = 0;
    const char *start = word;
    for (int i = 0; i + 1 < count; i++) {
      size_t first_size = tokenizer->pieces[tokens[i]].size;
      size_t second_size = tokenizer->pieces[tokens[i + 1]].size;
      int32_t merged = find_token(tokenizer, start, first_size + second_size);
      if (merged < lowest) {
        lowest = merged;
        place = i;
      }
      start += first_size;
    }
    if (lowest == NO_TOKEN) return count;
    tokens[place] = lowest;
    count--;
    memmove(tokens + place + 1, tokens + place + 2, (size_t)(count - place - 1) * sizeof *tokens);
  }
}

static mr_status encode_word(const tokenizer *tokenizer, const char *word, int size,
                             int32_t *tokens, int *count) {
  int32_t *added = tokens + *count;
  for (int i = 0; i < size; i++) {
    added[i] = find_token(tokenizer, word + i, 1);
    if (added[i] == NO_TOKEN) return mr_status_create(MR_DATA_LOSS, "the vocabulary lacks a byte");
  }
  *count += merge_pairs(tokenizer, word, added, size);
  return MR_OK;
}

mr_status tokenizer_encode(const tokenizer *tokenizer, const char *text, int32_t *out_tokens,
                           int *out_count) {
  pcre2_match_data *match = pcre2_match_data_create(1, NULL);
  mr_status status = match ? MR_OK : out_of_memory();
  size_t size = strlen(text);
  *out_count = 0;
  for (size_t start = 0; !status && start < size;) {
    uint32_t options = start ? PCRE2_NO_UTF_CHECK : 0;
    if (pcre2_match(tokenizer->words, (PCRE2_SPTR)text, size, start, options, match, NULL) < 0) {
      status = mr_status_create(MR_INVALID_ARGUMENT, "the text is not UTF-8");
      break;
    }
    size_t end = pcre2_get_ovector_pointer(match)[1];
    status = encode_word(tokenizer, text + start, (int)(end - start), out_tokens, out_count);
    start = end;
  }
  pcre2_match_data_free(match);
  return status;
}

void tokenizer_write(const tokenizer *tokenizer, int32_t token, FILE *stream) {
  if ((size_t)token >= tokenizer->count || !tokenizer->pieces[token].size) return;
  fwrite(tokenizer->pieces[token].bytes, 1, tokenizer->pieces[token].size, stream);
}
