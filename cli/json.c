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

static json_t *list_numbers(const double *numbers, int count) {
  json_t *list = json_array();
  for (int i = 0; i < count; i++) json_array_append_new(list, json_number(numbers[i]));
  return list;
}

json_t *describe_cost(const mr_cost *cost) {
  return json_pack("{so so so so so so so}", "flops", json_number(cost->flops), "transcendentals",
                   json_number(cost->transcendentals), "bytes_accessed",
                   json_number(cost->bytes_accessed), "argument_bytes",
                   list_numbers(cost->argument_bytes, cost->argument_count), "argument_utilization",
                   list_numbers(cost->argument_utilization, cost->argument_count), "result_bytes",
                   list_numbers(cost->result_bytes, cost->result_count), "optimal_seconds",
                   json_number(cost->optimal_seconds));
}

json_t *describe_memory(const mr_memory_statistics *memory) {
  return json_pack(
      "{sI sI sI sI sI sI sI}", "code_bytes", (json_int_t)memory->code_bytes, "constant_bytes",
      (json_int_t)memory->constant_bytes, "argument_bytes", (json_int_t)memory->argument_bytes,
      "result_bytes", (json_int_t)memory->result_bytes, "aliased_bytes",
      (json_int_t)memory->aliased_bytes, "temporary_bytes", (json_int_t)memory->temporary_bytes,
      "peak_bytes", (json_int_t)memory->peak_bytes);
}
