// The words, numbers and strings of MLIR's text. Each function first skips blanks and comments.
// A failure jumps out of the whole parse, whose memory all hangs from arenas.
#ifndef MESHRUN_FORMATS_TEXT_SCANNER_H
#define MESHRUN_FORMATS_TEXT_SCANNER_H

#include <locale.h>
#include <setjmp.h>
#include <stdbool.h>

#include "base/bytes.h"
#include "base/list.h"
#include "base/map.h"

typedef struct mr_word {
  const char *text;
  int length;  // Zero where there is no word.
} mr_word;

typedef struct mr_scanner {
  mr_arena *arena;  // For what the module keeps.
  mr_arena *scratch;
  const char *file_name;
  const char *begin;
  const char *end;
  const char *cursor;
  const char *counted;  // Lines have been counted up to here.
  const char *line_start;
  int line;
  int depth;
  bool has_index;
  mr_map aliases;        // From "#name" or "!name" to the text after its "=".
  mr_map resources;      // From a resource's name to the text of its value.
  mr_map locations;      // From an alias to a cell that holds its location.
  int64_t alias_budget;  // Bytes that aliases may still expand to.
  locale_t number_locale;
  mr_status failure;
  jmp_buf escape;
} mr_scanner;

// Each item of a comma-separated list, whose opener has been taken, up to and with its closer.
#define MR_SCAN_LIST(scanner, closer)                                                 \
  for (bool mr_is_first = true; mr_scan_list_continues(scanner, closer, mr_is_first); \
       mr_is_first = false)
bool mr_scan_list_continues(mr_scanner *scanner, const char *closer, bool is_first);

_Noreturn void mr_scan_fail(mr_scanner *scanner, const char *place, const char *format, ...)
    MR_PRINTF(3);

// Fails with "expected WHAT, but found ...".
_Noreturn void mr_scan_expected(mr_scanner *scanner, const char *what);

// Quick when places come in order.
void mr_scan_position(mr_scanner *scanner, const char *place, int *out_line, int *out_column);

// Where the next token starts.
const char *mr_scan_here(mr_scanner *scanner);

// The next character, or zero at the end.
char mr_scan_peek(mr_scanner *scanner);

// For punctuation and keywords. A keyword does not match the start of a longer word.
bool mr_scan_sees(mr_scanner *scanner, const char *token);
bool mr_scan_accept(mr_scanner *scanner, const char *token);
void mr_scan_expect(mr_scanner *scanner, const char *token);

// A bare identifier, if one is next.
mr_word mr_scan_word(mr_scanner *scanner);

// A name with its first character, such as %0, ^bb0, #loc1 or !stablehlo.token.
mr_word mr_scan_prefixed(mr_scanner *scanner, char prefix);

bool mr_word_is(mr_word word, const char *text);
const char *mr_word_copy(mr_scanner *scanner, mr_word word);

// A quoted string, without its escapes and with a final zero, in the module's arena.
mr_bytes mr_scan_string(mr_scanner *scanner);

// The bytes that a string such as "0x0A0B" spells, in the module's arena.
mr_bytes mr_scan_hex_string(mr_scanner *scanner);

// A bare identifier or a string.
const char *mr_scan_key(mr_scanner *scanner);

typedef struct mr_number {
  const char *place;
  bool is_negative;
  bool is_hex;
  bool is_integer;  // It has no point or exponent, and fits `magnitude`.
  uint64_t magnitude;
  int length;
} mr_number;

bool mr_scan_sees_number(mr_scanner *scanner);
mr_number mr_scan_number(mr_scanner *scanner);
double mr_number_real(mr_scanner *scanner, mr_number number);
int64_t mr_scan_integer(mr_scanner *scanner);

// Decimal digits alone, as in "0x4xf32".
int64_t mr_scan_digits(mr_scanner *scanner);

// Around everything that recurses.
void mr_scan_enter(mr_scanner *scanner, int limit);
void mr_scan_leave(mr_scanner *scanner);

// The place after the string whose opening quote is at `quote`.
const char *mr_scan_past_string(mr_scanner *scanner, const char *quote);

static inline bool mr_is_digit(char c) {
  return c >= '0' && c <= '9';
}

static inline bool mr_is_word_start(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_';
}

static inline bool mr_is_word_part(char c) {
  return mr_is_word_start(c) || mr_is_digit(c) || c == '.' || c == '$';
}

#endif
