#include "json.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

json_t *json_text(const char *text) {
  json_t *string = json_string(text);
  if (string) return string;
  char *ascii = allocate(strlen(text) + 1, 1);
  for (size_t i = 0; text[i]; i++) ascii[i] = text[i] & 0x80 ? '?' : text[i];
  string = json_string(ascii);
  free(ascii);
  return string;
}

json_t *json_number(double number) {
  return isfinite(number) ? json_real(number) : json_null();
}

mr_status print_json(json_t *object) {
  if (!object) return FAILURE("out of memory");
  json_dumpf(object, stdout, JSON_REAL_PRECISION(15));
  putchar('\n');
  json_decref(object);
  return MR_OK;
}
