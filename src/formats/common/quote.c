#include "formats/common/quote.h"

#include <stdbool.h>
#include <string.h>

void mr_write_quoted(mr_writer *writer, const char *text, size_t size) {
  mr_write_text(writer, "\"");
  for (size_t i = 0; i < size; i++) {
    unsigned char c = (unsigned char)text[i];
    if (c == '\\') {
      mr_write_text(writer, "\\\\");
    } else if (c < ' ' || c > '~' || c == '"') {
      mr_write_format(writer, "\\%02X", c);
    } else {
      mr_write(writer, &c, 1);
    }
  }
  mr_write_text(writer, "\"");
}

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"

void mr_write_name(mr_writer *writer, const char *name) {
  bool is_bare = strspn(name, LETTERS) && !name[strspn(name, LETTERS "0123456789.$")];
  if (is_bare) {
    mr_write_text(writer, name);
  } else {
    mr_write_quoted(writer, name, strlen(name));
  }
}

void mr_write_symbol(mr_writer *writer, const char *name) {
  mr_write_text(writer, "@");
  mr_write_name(writer, name);
}
