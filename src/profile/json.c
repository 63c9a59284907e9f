#include "profile/json.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

void mr_json_write_text(mr_writer *out, const char *text) {
  mr_write_text(out, "\"");
  for (; *text; text++) {
    if ((unsigned char)*text < ' ' || strchr("\"\\<>&", *text)) {
      mr_write_format(out, "\\u%04x", (unsigned)*text);
    } else {
      mr_write(out, text, 1);
    }
  }
  mr_write_text(out, "\"");
}

void mr_json_separate(mr_writer *out) {
  char last = out->data[out->size - 1];
  if (last != '{' && last != '[') mr_write_text(out, ",");
}

// Nine digits and an exponent, since the locale chooses printf's decimal point.
static void write_real(mr_writer *out, double value) {
  if (!isfinite(value) || fabs(value) < 1e-290) {
    mr_write_text(out, isfinite(value) ? "0" : "null");
    return;
  }
  int exponent = (int)floor(log10(fabs(value))) - 8;
  mr_write_format(out, "%.0fe%d", value / pow(10, exponent), exponent);
}

void mr_json_write_details(mr_writer *out, const mr_details *details) {
  for (int i = 0; details && i < details->count; i++) {
    const mr_option *detail = &details->items[i];
    mr_json_separate(out);
    mr_json_write_text(out, detail->name);
    mr_write_text(out, ":");
    if (detail->kind == MR_OPTION_TEXT) {
      mr_json_write_text(out, detail->text);
    } else if (detail->kind == MR_OPTION_REAL) {
      write_real(out, detail->real);
    } else {
      mr_write_format(out, "%" PRId64, detail->integer);
    }
  }
}
