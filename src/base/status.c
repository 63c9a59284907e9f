#include "base/status.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct mr_error {
  mr_status_code code;
  const char *message;  // Follows the struct in the same allocation.
};

static const struct mr_error out_of_memory = {MR_RESOURCE_EXHAUSTED, "out of memory"};

mr_status mr_status_out_of_memory(void) {
  return (mr_status)&out_of_memory;
}

// The message is the formatted text, then ": " and `cause` if there is one. NULL without memory.
static mr_status format_error(mr_status_code code, const char *cause, const char *format,
                              va_list arguments) {
  va_list measured;
  va_copy(measured, arguments);
  int formatted_length = vsnprintf(NULL, 0, format, measured);
  va_end(measured);
  if (formatted_length < 0) return NULL;

  size_t length = (size_t)formatted_length;
  size_t capacity = length + (cause ? strlen(cause) + 2 : 0) + 1;
  mr_status status = malloc(sizeof *status + capacity);
  if (!status) return NULL;
  char *message = (char *)(status + 1);
  vsnprintf(message, capacity, format, arguments);
  if (cause) snprintf(message + length, capacity - length, ": %s", cause);
  status->code = code;
  status->message = message;
  return status;
}

mr_status mr_status_create_v(mr_status_code code, const char *format, va_list arguments) {
  mr_status status = format_error(code, NULL, format, arguments);
  return status ? status : mr_status_out_of_memory();
}

mr_status mr_status_create(mr_status_code code, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  mr_status status = mr_status_create_v(code, format, arguments);
  va_end(arguments);
  return status;
}

mr_status mr_status_add_context(mr_status status, const char *format, ...) {
  if (!status) return MR_OK;
  va_list arguments;
  va_start(arguments, format);
  mr_status extended = format_error(status->code, status->message, format, arguments);
  va_end(arguments);
  if (!extended) return status;  // The cause matters more than its context.
  mr_status_destroy(status);
  return extended;
}

mr_status mr_status_clone(mr_status status) {
  return status ? mr_status_create(status->code, "%s", status->message) : MR_OK;
}

mr_status_code mr_status_get_code(mr_status status) {
  return status ? status->code : MR_STATUS_OK;
}

const char *mr_status_message(mr_status status) {
  return status ? status->message : "ok";
}

void mr_status_destroy(mr_status status) {
  if (status != &out_of_memory) free(status);
}
