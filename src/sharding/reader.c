#include "sharding/reader.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/list.h"

void mr_spelling_fail(mr_spelling_reader *reader, const char *format, ...) {
  if (reader->status) return;
  va_list arguments;
  va_start(arguments, format);
  mr_status cause = mr_status_create_v(MR_INVALID_ARGUMENT, format, arguments);
  va_end(arguments);
  int column = (int)(reader->cursor - reader->text) + 1;
  reader->status = mr_status_add_context(cause, "in %.300s at column %d", reader->text, column);
}

bool mr_spelling_sees(mr_spelling_reader *reader, const char *word) {
  reader->cursor += strspn(reader->cursor, " \t\r\n");
  return !reader->status && strncmp(reader->cursor, word, strlen(word)) == 0;
}

bool mr_spelling_accept(mr_spelling_reader *reader, const char *word) {
  if (!mr_spelling_sees(reader, word)) return false;
  reader->cursor += strlen(word);
  return true;
}

void mr_spelling_expect(mr_spelling_reader *reader, const char *word) {
  if (!mr_spelling_accept(reader, word)) mr_spelling_fail(reader, "expected '%s'", word);
}

int mr_spelling_number(mr_spelling_reader *reader) {
  if (!mr_spelling_sees(reader, "") || !isdigit((unsigned char)*reader->cursor)) {
    mr_spelling_fail(reader, "expected a number");
    return 0;
  }
  char *end = NULL;
  long long number = strtoll(reader->cursor, &end, 10);
  if (number > INT32_MAX) {
    mr_spelling_fail(reader, "the number is too large");
    return 0;
  }
  reader->cursor = end;
  return (int)number;
}

static char read_escape(mr_spelling_reader *reader) {
  const char *at = reader->cursor;
  if (isxdigit((unsigned char)at[0]) && isxdigit((unsigned char)at[1])) {
    reader->cursor += 2;
    return (char)strtol((char[]){at[0], at[1], 0}, NULL, 16);
  }
  if (*at) reader->cursor++;
  if (*at == 'n') return '\n';
  if (*at == 't') return '\t';
  return *at;
}

static const char *read_quoted(mr_spelling_reader *reader) {
  mr_writer name = {.arena = reader->arena};
  char quote = *reader->cursor++;
  while (*reader->cursor && *reader->cursor != quote) {
    char letter = *reader->cursor++;
    if (letter == '\\') letter = read_escape(reader);
    mr_write(&name, &letter, 1);
  }
  mr_spelling_expect(reader, (char[]){quote, 0});
  return mr_writer_text(&name);
}

const char *mr_spelling_name(mr_spelling_reader *reader) {
  if (mr_spelling_sees(reader, "\"") || mr_spelling_sees(reader, "'")) return read_quoted(reader);
  const char *start = reader->cursor;
  while (isalnum((unsigned char)*reader->cursor) ||
         (*reader->cursor && strchr("_$.-", *reader->cursor))) {
    reader->cursor++;
  }
  if (reader->cursor == start) mr_spelling_fail(reader, "expected a name");
  return mr_arena_copy_text(reader->arena, start, (size_t)(reader->cursor - start));
}

bool mr_spelling_next(mr_spelling_reader *reader, int index, const char *closer) {
  if (mr_spelling_accept(reader, closer)) return false;
  if (index > 0 && !mr_spelling_accept(reader, ",")) {
    mr_spelling_fail(reader, "expected ',' or '%s'", closer);
  }
  return !reader->status;
}

mr_status mr_spelling_finish(mr_spelling_reader *reader) {
  if (mr_spelling_sees(reader, "") && *reader->cursor) mr_spelling_fail(reader, "expected the end");
  return reader->status;
}

static mr_axis_part read_part(mr_spelling_reader *reader, const mr_mesh *mesh) {
  const char *name = mr_spelling_name(reader);
  int axis = mr_mesh_find_axis(mesh, name);
  if (axis < 0) {
    mr_spelling_fail(reader, "the mesh %s has no axis \"%s\"", mr_mesh_text(reader->arena, mesh),
                     name);
    return (mr_axis_part){0};
  }
  mr_axis_part part = mr_whole_axis(mesh, axis);
  if (!mr_spelling_accept(reader, ":")) return part;
  mr_spelling_expect(reader, "(");
  part.pre_size = mr_spelling_number(reader);
  mr_spelling_expect(reader, ")");
  part.size = mr_spelling_number(reader);
  return part;
}

mr_axis_parts mr_spelling_axes(mr_spelling_reader *reader, const mr_mesh *mesh, bool *out_is_open) {
  MR_LIST(mr_axis_part) parts = {0};
  mr_spelling_expect(reader, "{");
  while (mr_spelling_next(reader, parts.count, "}")) {
    if (out_is_open && mr_spelling_accept(reader, "?")) {
      *out_is_open = true;
      mr_spelling_expect(reader, "}");
      break;
    }
    MR_PUSH(reader->arena, &parts, read_part(reader, mesh));
  }
  return (mr_axis_parts){parts.items, parts.count};
}
