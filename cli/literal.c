#include "literal.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { DEEPEST_LIST = 32 };

static bool is_filler(const char *word) {
  return strcmp(word, "zeros") == 0 || strcmp(word, "ones") == 0 || strcmp(word, "random") == 0;
}

static size_t match_bool(const char *text, bool *out_value) {
  *out_value = strncasecmp(text, "true", 4) == 0;
  if (*out_value) return 4;
  return strncasecmp(text, "false", 5) == 0 ? 5 : 0;
}

// Reads "1.5", "2j" or "1-2j", and returns its length.
static size_t match_complex(const char *text, double *out_real, double *out_imaginary) {
  char *end = NULL;
  double first = strtod(text, &end);
  if (end == text) return 0;
  *out_real = *end == 'j' ? 0 : first;
  *out_imaginary = *end == 'j' ? first : 0;
  if (*end == 'j') return (size_t)(end + 1 - text);
  if (*end == '+' || *end == '-') {
    *out_imaginary = strtod(end, &end);
    return *end == 'j' ? (size_t)(end + 1 - text) : 0;
  }
  return (size_t)(end - text);
}

bool is_literal(const char *word) {
  bool truth = false;
  double real = 0;
  double imaginary = 0;
  size_t length = strlen(word);
  if (length == 0) return false;
  if (word[0] == '[') return word[length - 1] == ']' || !strpbrk(word, "/nN");
  return is_filler(word) || match_bool(word, &truth) == length ||
         match_complex(word, &real, &imaginary) == length;
}

typedef struct parser {
  const char *cursor;
  mr_element_type element;
  char *data;
  size_t count;
  int rank;                          // -1 until an element or an empty list has been seen.
  int64_t dimensions[DEEPEST_LIST];  // -1 until the first list at that depth has ended.
} parser;

static mr_status refuse_element(const parser *state) {
  return BAD_INPUT("'%.*s' is not a value of type %s", (int)strcspn(state->cursor, ",]"),
                   state->cursor, mr_element_type_name(state->element));
}

static size_t read_inexact(parser *state) {
  double real = 0;
  double imaginary = 0;
  size_t length = match_complex(state->cursor, &real, &imaginary);
  if (!mr_element_type_is_complex(state->element)) {
    mr_element_set_real(state->element, state->data, state->count, real);
    return imaginary == 0 ? length : 0;
  }
  mr_element_set_real(state->element, state->data, 2 * state->count, real);
  mr_element_set_real(state->element, state->data, 2 * state->count + 1, imaginary);
  return length;
}

static size_t read_integer(parser *state) {
  bool truth = false;
  size_t length = state->element == MR_BOOL ? match_bool(state->cursor, &truth) : 0;
  int64_t value = truth;
  if (length == 0) {
    bool is_signed = mr_element_type_is_signed_integer(state->element);
    char *end = NULL;
    errno = 0;
    value =
        is_signed ? strtoll(state->cursor, &end, 10) : (int64_t)strtoull(state->cursor, &end, 10);
    if (errno || (!is_signed && *state->cursor == '-')) return 0;
    length = (size_t)(end - state->cursor);
  }
  mr_element_set_integer(state->element, state->data, state->count, value);
  bool fits = mr_element_get_integer(state->element, state->data, state->count) == value;
  return fits ? length : 0;
}

static void skip_spaces(parser *state) {
  while (isspace((unsigned char)*state->cursor)) state->cursor++;
}

static mr_status read_element(parser *state) {
  size_t length =
      mr_element_type_is_inexact(state->element) ? read_inexact(state) : read_integer(state);
  if (length == 0 || !strchr(",] \t\r\n", state->cursor[length])) return refuse_element(state);
  state->cursor += length;
  state->count++;
  return MR_OK;
}

static mr_status agree_on_rank(parser *state, int rank) {
  if (state->rank < 0) state->rank = rank;
  return state->rank == rank ? MR_OK : BAD_INPUT("the lists are nested to different depths");
}

static mr_status read_value(parser *state, int depth) {
  skip_spaces(state);
  if (*state->cursor != '[') {
    TRY(agree_on_rank(state, depth));
    return read_element(state);
  }
  if (depth == DEEPEST_LIST) return BAD_INPUT("the lists are nested too deeply");
  state->cursor++;
  int64_t length = 0;
  for (skip_spaces(state); *state->cursor != ']'; skip_spaces(state), length++) {
    if (!*state->cursor) return BAD_INPUT("a ']' is missing; put a list with spaces in quotes");
    TRY(read_value(state, depth + 1));
    skip_spaces(state);
    if (*state->cursor == ',') state->cursor++;
  }
  state->cursor++;
  if (length == 0) TRY(agree_on_rank(state, depth + 1));
  if (state->dimensions[depth] < 0) state->dimensions[depth] = length;
  return state->dimensions[depth] == length ? MR_OK : BAD_INPUT("the rows differ in length");
}

static mr_status make_list(const char *text, mr_element_type element, mr_memory *memory,
                           mr_array **out_array) {
  parser state = {.cursor = text, .element = element, .rank = -1};
  for (int i = 0; i < DEEPEST_LIST; i++) state.dimensions[i] = -1;
  state.data = allocate(strlen(text) + 1, mr_element_type_size(element));
  mr_status status = read_value(&state, 0);
  skip_spaces(&state);
  if (!status && *state.cursor) status = BAD_INPUT("unexpected '%s'", state.cursor);
  if (!status) {
    mr_array_type type = {element, state.rank, state.dimensions};
    status = mr_array_from_host(memory, type, state.data, out_array);
  }
  free(state.data);
  return status;
}

// From 0 to 1, by a linear congruential generator.
static double next_random(uint64_t *seed) {
  *seed = *seed * 6364136223846793005U + 1442695040888963407U;
  return ldexp((double)(*seed >> 11), -53);
}

// Random reals are from -1 to 1. Random integers are 0 or 1, which are safe as indices and counts.
static void fill(mr_element_type element, void *data, size_t count, bool is_random, uint64_t seed) {
  size_t parts = mr_element_type_is_complex(element) ? 2 : 1;
  for (size_t i = 0; i < count * parts; i++) {
    double value = is_random ? 2 * next_random(&seed) - 1 : i % parts == 0;
    if (mr_element_type_is_inexact(element)) {
      mr_element_set_real(element, data, i, value);
    } else {
      mr_element_set_integer(element, data, i, value > 0);
    }
  }
}

mr_status make_literal(const char *text, const mr_parameter *argument, uint64_t seed,
                       mr_memory *memory, mr_array **out_array) {
  mr_array_type type = argument->type;
  if (!is_filler(text)) return make_list(text, type.element, memory, out_array);
  for (int i = 0; i < type.rank; i++) {
    if (type.dimensions[i] != MR_SYMBOLIC_DIMENSION) continue;
    return BAD_INPUT("the shape of %s is symbolic; bind it with --shapes", argument->type_text);
  }
  if (strcmp(text, "zeros") == 0) return mr_array_create(memory, type, out_array);
  size_t size = mr_array_type_size(type);
  void *data = allocate(size, 1);
  fill(type.element, data, size / mr_element_type_size(type.element), strcmp(text, "random") == 0,
       seed * 0x9e3779b97f4a7c15U);
  mr_status status = mr_array_from_host(memory, type, data, out_array);
  free(data);
  return status;
}
