// Changes of single bytes hardly ever leave a program valid. These change whole words, and mostly
// every occurrence of one, so that types still agree.
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "formats/text.h"
#include "fuzz/support/programs.h"
#include "ir/verify.h"

enum { MOST_ATTEMPTS = 20 };

static const char *const numbers[] = {"0",
                                      "1",
                                      "2",
                                      "3",
                                      "4",
                                      "5",
                                      "7",
                                      "8",
                                      "9",
                                      "15",
                                      "16",
                                      "17",
                                      "33",
                                      "64",
                                      "129",
                                      "257",
                                      "65537",
                                      "2147483647",
                                      "4294967297",
                                      "-1",
                                      "-3",
                                      "9223372036854775807",
                                      "-9223372036854775808"};

static const char *const elements[] = {
    "i1",   "i2",   "i4",   "i8",  "i16", "i32", "i64",      "ui4",    "ui8",      "ui16",
    "ui32", "ui64", "bf16", "f16", "f32", "f64", "f8E4M3FN", "f8E5M2", "f4E2M1FN", "complex<f32>"};

typedef struct word {
  const char *text;
  size_t length;
} word;

typedef struct mutation {
  mr_arena *arena;
  const char *original;
  unsigned seed;
  mr_writer changed;
} mutation;

static size_t pick(mutation *work, size_t count) {
  return (size_t)rand_r(&work->seed) % count;
}

static word whole(const char *text) {
  return (word){text, strlen(text)};
}

static bool is_name_letter(char letter) {
  return isalnum((unsigned char)letter) || letter == '_';
}

// Each of these gives the length of the word of its kind that starts at `at`, or 0. The text has a
// space before it.
typedef size_t (*word_kind)(const char *at);

static size_t number_at(const char *at) {
  bool continues = (is_name_letter(at[-1]) && at[-1] != 'x') || strchr("%#.^", at[-1]);
  return continues ? 0 : strspn(at, "0123456789");
}

static size_t element_at(const char *at) {
  for (size_t i = 0; strchr("x<", at[-1]) && i < MR_COUNT_OF(elements); i++) {
    size_t length = strlen(elements[i]);
    if (strncmp(at, elements[i], length) == 0 && at[length] == '>') return length;
  }
  return 0;
}

static size_t name_after(const char *at, const char *prefix) {
  size_t length = strlen(prefix);
  if (strncmp(at, prefix, length) != 0) return 0;
  while (is_name_letter(at[length])) length++;
  return length;
}

static size_t value_at(const char *at) {
  return name_after(at, "%");
}

static size_t op_at(const char *at) {
  return at[-1] == '#' ? 0 : name_after(at, "stablehlo.") + name_after(at, "chlo.");
}

static size_t type_at(const char *at) {
  return strncmp(at, "tensor<", strlen("tensor<")) == 0 ? strcspn(at, ">") : 0;
}

static word pick_word(mutation *work, word_kind kind) {
  word chosen = {"", 0};
  size_t count = 0;
  for (const char *at = work->original; *at; at++) {
    size_t length = kind(at);
    if (length && pick(work, ++count) == 0) chosen = (word){at, length};
  }
  return chosen;
}

static word pick_replacement(mutation *work, word_kind kind) {
  if (kind == number_at) return whole(numbers[pick(work, MR_COUNT_OF(numbers))]);
  if (kind == element_at) return whole(elements[pick(work, MR_COUNT_OF(elements))]);
  if (kind == op_at) return whole(mr_opcode_name((mr_opcode)pick(work, MR_OP_COUNT)));
  return pick_word(work, kind);
}

static void replace_word(mutation *work) {
  static const word_kind kinds[] = {number_at, number_at, number_at, element_at,
                                    value_at,  op_at,     op_at,     type_at};
  word_kind kind = kinds[pick(work, MR_COUNT_OF(kinds))];
  word old = pick_word(work, kind);
  word new = pick_replacement(work, kind);
  bool is_everywhere = kind != value_at && pick(work, 3) > 0;
  work->changed = (mr_writer){.arena = work->arena};
  for (const char *at = work->original; *at;) {
    bool is_equal = old.length && kind(at) == old.length && memcmp(at, old.text, old.length) == 0;
    if (is_equal && (is_everywhere || at == old.text)) {
      mr_write(&work->changed, new.text, new.length);
      at += old.length;
    } else {
      mr_write(&work->changed, at++, 1);
    }
  }
}

static mr_status find_valid_change(void *state) {
  mutation *work = state;
  for (int attempt = 0;; attempt++) {
    replace_word(work);
    mr_module *module = NULL;
    mr_bytes text = {mr_writer_text(&work->changed), work->changed.size};
    mr_status status = mr_parse_text(work->arena, text, "mutant", &module);
    if (!status) status = mr_verify_module(module);
    if (!status || attempt == MOST_ATTEMPTS) return status;
    mr_status_destroy(status);
  }
}

size_t mr_fuzz_mutate_program(uint8_t *data, size_t size, size_t capacity, unsigned seed) {
  char *padded = calloc(size + 2, 1);
  padded[0] = ' ';
  memcpy(padded + 1, data, size);
  mutation work = {mr_arena_create(&mr_fuzz_allocator), padded + 1, seed};
  mr_status invalid = mr_guard(find_valid_change, &work);
  if (!invalid && work.changed.size && work.changed.size <= capacity) {
    size = work.changed.size;
    memcpy(data, work.changed.data, size);
  }
  mr_status_destroy(invalid);
  mr_arena_destroy(work.arena);
  free(padded);
  return size;
}
