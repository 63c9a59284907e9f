#include "formats/text/scanner.h"

#include <stdlib.h>
#include <string.h>

enum { LONGEST_QUOTATION = 40, LONGEST_NUMBER = 1100 };

void mr_scan_position(mr_scanner *scanner, const char *place, int *out_line, int *out_column) {
  if (!scanner->counted || place < scanner->counted) {
    scanner->counted = scanner->begin;
    scanner->line_start = scanner->begin;
    scanner->line = 1;
  }
  const char *from = scanner->counted;
  while ((from = memchr(from, '\n', (size_t)(place - from)))) {
    scanner->line += scanner->line < INT32_MAX;
    scanner->line_start = ++from;
  }
  scanner->counted = place;
  *out_line = scanner->line;
  *out_column = (int)mr_min(place - scanner->line_start + 1, INT32_MAX);
}

void mr_scan_fail(mr_scanner *scanner, const char *place, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  mr_status status = mr_status_create_v(MR_INVALID_ARGUMENT, format, arguments);
  va_end(arguments);
  int line = 0;
  int column = 0;
  mr_scan_position(scanner, place, &line, &column);
  scanner->failure = mr_status_add_context(status, "%s:%d:%d", scanner->file_name, line, column);
  longjmp(scanner->escape, 1);
}

void mr_scan_expected(mr_scanner *scanner, const char *what) {
  const char *place = mr_scan_here(scanner);
  if (place == scanner->end) mr_scan_fail(scanner, place, "expected %s, but the file ends", what);
  unsigned char first = (unsigned char)*place;
  if (first < ' ' || first > '~') {
    mr_scan_fail(scanner, place, "expected %s, but found the byte 0x%02x", what, first);
  }
  int length = 1;
  bool is_word = mr_is_word_part(*place) || strchr("%#!@^", *place);
  while (is_word && length < LONGEST_QUOTATION && place + length < scanner->end &&
         mr_is_word_part(place[length])) {
    length++;
  }
  mr_scan_fail(scanner, place, "expected %s, but found '%.*s'", what, length, place);
}

static char at(const mr_scanner *scanner, const char *place) {
  return place < scanner->end ? *place : 0;
}

const char *mr_scan_here(mr_scanner *scanner) {
  const char *place = scanner->cursor;
  for (;;) {
    char c = at(scanner, place);
    if (c == ' ' || c == '\n' || c == '\t' || c == '\r') {
      place++;
    } else if (c == '/' && at(scanner, place + 1) == '/') {
      while (place < scanner->end && *place != '\n' && *place != '\r') place++;
    } else {
      scanner->cursor = place;
      return place;
    }
  }
}

char mr_scan_peek(mr_scanner *scanner) {
  return at(scanner, mr_scan_here(scanner));
}

bool mr_scan_sees(mr_scanner *scanner, const char *token) {
  const char *place = mr_scan_here(scanner);
  for (; *token; token++, place++) {
    if (at(scanner, place) != *token) return false;
  }
  return !mr_is_word_part(token[-1]) || !mr_is_word_part(at(scanner, place));
}

bool mr_scan_accept(mr_scanner *scanner, const char *token) {
  if (!mr_scan_sees(scanner, token)) return false;
  scanner->cursor += strlen(token);
  return true;
}

void mr_scan_expect(mr_scanner *scanner, const char *token) {
  if (mr_scan_accept(scanner, token)) return;
  mr_scan_expected(scanner, mr_arena_format(scanner->scratch, "'%s'", token));
}

bool mr_scan_list_continues(mr_scanner *scanner, const char *closer, bool is_first) {
  if (mr_scan_accept(scanner, closer)) return false;
  if (is_first || mr_scan_accept(scanner, ",")) return true;
  mr_scan_expected(scanner, mr_arena_format(scanner->scratch, "',' or '%s'", closer));
}

static mr_word take_word(mr_scanner *scanner, const char *end) {
  if (end - scanner->cursor > INT32_MAX) mr_scan_expected(scanner, "a shorter name");
  mr_word word = {scanner->cursor, (int)(end - scanner->cursor)};
  scanner->cursor = end;
  return word;
}

mr_word mr_scan_word(mr_scanner *scanner) {
  const char *end = mr_scan_here(scanner);
  if (mr_is_word_start(at(scanner, end))) {
    while (mr_is_word_part(at(scanner, end))) end++;
  }
  return take_word(scanner, end);
}

mr_word mr_scan_prefixed(mr_scanner *scanner, char prefix) {
  const char *start = mr_scan_here(scanner);
  const char *end = start;
  if (at(scanner, end) == prefix) {
    end++;
    while (mr_is_word_part(at(scanner, end)) ||
           (at(scanner, end) == '-' && at(scanner, end + 1) != '>')) {
      end++;
    }
  }
  if (end - start < 2) {
    mr_scan_expected(scanner,
                     mr_arena_format(scanner->scratch, "a name that starts with '%c'", prefix));
  }
  return take_word(scanner, end);
}

bool mr_word_is(mr_word word, const char *text) {
  return strlen(text) == (size_t)word.length && memcmp(word.text, text, (size_t)word.length) == 0;
}

const char *mr_word_copy(mr_scanner *scanner, mr_word word) {
  return mr_arena_copy_text(scanner->arena, word.text, (size_t)word.length);
}

static int hex_value(char c) {
  if (mr_is_digit(c)) return c - '0';
  if (c >= 'a' && c <= 'f') return c - 'a' + 10;
  return c >= 'A' && c <= 'F' ? c - 'A' + 10 : -1;
}

const char *mr_scan_past_string(mr_scanner *scanner, const char *quote) {
  for (const char *place = quote + 1; place < scanner->end && *place != '\n'; place++) {
    if (*place == '"') return place + 1;
    if (*place == '\\' && place + 1 < scanner->end) place++;
  }
  mr_scan_fail(scanner, quote, "this string has no closing quote");
}

// `*place` is after a backslash, and the closing quote is still to come.
static char take_escape(mr_scanner *scanner, const char **place) {
  char c = *(*place)++;
  if (c == '"' || c == '\\') return c;
  if (c == 'n') return '\n';
  if (c == 't') return '\t';
  if (hex_value(c) < 0 || hex_value(**place) < 0) {
    mr_scan_fail(scanner, *place - 2, "unknown escape in a string");
  }
  return (char)(hex_value(c) * 16 + hex_value(*(*place)++));
}

mr_bytes mr_scan_string(mr_scanner *scanner) {
  if (mr_scan_peek(scanner) != '"') mr_scan_expected(scanner, "a string");
  const char *place = scanner->cursor + 1;
  scanner->cursor = mr_scan_past_string(scanner, scanner->cursor);
  char *text = MR_NEW_ARRAY(scanner->arena, char, scanner->cursor - place);
  size_t size = 0;
  while (place < scanner->cursor - 1) {
    char c = *place++;
    text[size++] = c == '\\' ? take_escape(scanner, &place) : c;
  }
  return (mr_bytes){text, size};
}

mr_bytes mr_scan_hex_string(mr_scanner *scanner) {
  const char *quote = mr_scan_here(scanner);
  if (at(scanner, quote) != '"' || at(scanner, quote + 1) != '0' || at(scanner, quote + 2) != 'x') {
    mr_scan_expected(scanner, "a string that starts with 0x");
  }
  scanner->cursor = mr_scan_past_string(scanner, quote);
  const char *digits = quote + 3;
  size_t size = (size_t)(scanner->cursor - digits) / 2;
  uint8_t *bytes = MR_NEW_ARRAY(scanner->arena, uint8_t, size);
  for (size_t i = 0; i < size; i++) {
    int high = hex_value(digits[2 * i]);
    int low = hex_value(digits[2 * i + 1]);
    if (high < 0 || low < 0) {
      mr_scan_fail(scanner, digits + 2 * i, "expected two hexadecimal digits");
    }
    bytes[i] = (uint8_t)(high * 16 + low);
  }
  return (mr_bytes){bytes, size};
}

const char *mr_scan_key(mr_scanner *scanner) {
  if (mr_scan_peek(scanner) == '"') return mr_scan_string(scanner).data;
  mr_word word = mr_scan_word(scanner);
  if (!word.length) mr_scan_expected(scanner, "a name");
  return mr_word_copy(scanner, word);
}

bool mr_scan_sees_number(mr_scanner *scanner) {
  char c = mr_scan_peek(scanner);
  return mr_is_digit(c) || (c == '-' && mr_is_digit(at(scanner, scanner->cursor + 1)));
}

// False on overflow.
static bool take_digits(mr_scanner *scanner, int base, uint64_t *out_value) {
  bool fits = true;
  *out_value = 0;
  for (;; scanner->cursor++) {
    int digit = hex_value(at(scanner, scanner->cursor));
    if (digit < 0 || digit >= base) return fits;
    fits &= !__builtin_mul_overflow(*out_value, (uint64_t)base, out_value);
    fits &= !__builtin_add_overflow(*out_value, (uint64_t)digit, out_value);
  }
}

// False if the number has neither.
static bool take_fraction_and_exponent(mr_scanner *scanner) {
  const char *start = scanner->cursor;
  const char *place = start;
  if (at(scanner, place) == '.') {
    for (place++; mr_is_digit(at(scanner, place));) place++;
  }
  if (at(scanner, place) == 'e' || at(scanner, place) == 'E') {
    const char *digit = place + 1;
    if (at(scanner, digit) == '+' || at(scanner, digit) == '-') digit++;
    while (mr_is_digit(at(scanner, digit))) place = ++digit;
  }
  scanner->cursor = place;
  return place != start;
}

mr_number mr_scan_number(mr_scanner *scanner) {
  if (!mr_scan_sees_number(scanner)) mr_scan_expected(scanner, "a number");
  mr_number number = {.place = scanner->cursor, .is_negative = *scanner->cursor == '-'};
  const char *digits = number.place + number.is_negative;
  number.is_hex =
      *digits == '0' && at(scanner, digits + 1) == 'x' && hex_value(at(scanner, digits + 2)) >= 0;
  scanner->cursor = digits + (number.is_hex ? 2 : 0);
  number.is_integer = take_digits(scanner, number.is_hex ? 16 : 10, &number.magnitude);
  if (!number.is_hex && take_fraction_and_exponent(scanner)) number.is_integer = false;
  if (scanner->cursor - number.place >= LONGEST_NUMBER) {
    mr_scan_fail(scanner, number.place, "this number has too many digits");
  }
  number.length = (int)(scanner->cursor - number.place);
  return number;
}

double mr_number_real(mr_scanner *scanner, mr_number number) {
  char text[LONGEST_NUMBER];
  memcpy(text, number.place, (size_t)number.length);
  text[number.length] = 0;
  return strtod_l(text, NULL, scanner->number_locale);
}

int64_t mr_scan_integer(mr_scanner *scanner) {
  if (!mr_scan_sees_number(scanner)) mr_scan_expected(scanner, "an integer");
  mr_number number = mr_scan_number(scanner);
  if (!number.is_integer || number.magnitude > (uint64_t)INT64_MAX + number.is_negative) {
    mr_scan_fail(scanner, number.place, "expected an integer of at most 64 bits");
  }
  return (int64_t)(number.is_negative ? 0 - number.magnitude : number.magnitude);
}

int64_t mr_scan_digits(mr_scanner *scanner) {
  if (!mr_is_digit(mr_scan_peek(scanner))) mr_scan_expected(scanner, "a digit");
  const char *place = scanner->cursor;
  uint64_t value = 0;
  if (!take_digits(scanner, 10, &value) || value > INT64_MAX) {
    mr_scan_fail(scanner, place, "this number is too large");
  }
  return (int64_t)value;
}

void mr_scan_enter(mr_scanner *scanner, int limit) {
  if (++scanner->depth <= limit) return;
  mr_scan_fail(scanner, scanner->cursor, "the program nests more than %d levels deep", limit);
}

void mr_scan_leave(mr_scanner *scanner) {
  scanner->depth--;
}
