#include "formats/text/aliases.h"

#include <string.h>

#include "formats/common/limits.h"

static bool touches(const mr_scanner *scanner, char c) {
  return scanner->cursor < scanner->end && *scanner->cursor == c;
}

bool mr_is_alias(const mr_scanner *scanner, mr_word name) {
  return !memchr(name.text, '.', (size_t)name.length) && !touches(scanner, '<');
}

static void remember(mr_scanner *scanner, mr_map *map, mr_word name) {
  void **slot = mr_map_slot(scanner->scratch, map, name.text, (size_t)name.length);
  if (*slot && map == &scanner->aliases) {
    mr_scan_fail(scanner, name.text, "%.*s is defined twice", name.length, name.text);
  }
  *slot = (void *)scanner->cursor;
}

// Passes the metadata, after its "{-#", and notes each `name: "value"` in it.
static void index_resources(mr_scanner *scanner) {
  while (!mr_scan_accept(scanner, "#-}")) {
    if (scanner->cursor == scanner->end) mr_scan_expected(scanner, "'#-}'");
    mr_word name = mr_scan_word(scanner);
    if (!name.length && touches(scanner, '"')) {
      scanner->cursor = mr_scan_past_string(scanner, name.text);
      name = (mr_word){name.text + 1, (int)mr_min(scanner->cursor - name.text - 2, INT32_MAX)};
    } else if (!name.length) {
      scanner->cursor++;
    }
    if (name.length && mr_scan_accept(scanner, ":") && mr_scan_peek(scanner) == '"') {
      remember(scanner, &scanner->resources, name);
    }
  }
}

bool mr_skip_metadata(mr_scanner *scanner) {
  if (!mr_scan_accept(scanner, "{-#")) return false;
  index_resources(scanner);
  return true;
}

// One pass over the whole file, since locations and resources are defined after their uses.
static void index_definitions(mr_scanner *scanner) {
  const char *resume = scanner->cursor;
  scanner->has_index = true;
  scanner->cursor = scanner->begin;
  while (mr_scan_here(scanner) < scanner->end) {
    const char *place = scanner->cursor;
    bool is_name =
        (*place == '#' || *place == '!') && place + 1 < scanner->end && mr_is_word_start(place[1]);
    if (*place == '"') {
      scanner->cursor = mr_scan_past_string(scanner, place);
    } else if (is_name) {
      mr_word name = mr_scan_prefixed(scanner, *place);
      if (mr_scan_accept(scanner, "=")) remember(scanner, &scanner->aliases, name);
    } else if (*place != '{' || !mr_skip_metadata(scanner)) {
      scanner->cursor++;
    }
  }
  scanner->cursor = resume;
}

static mr_detour start_detour(mr_scanner *scanner, const char *target) {
  mr_detour detour = {target, scanner->cursor};
  scanner->cursor = target;
  return detour;
}

mr_detour mr_detour_to_alias(mr_scanner *scanner, mr_word name) {
  if (!scanner->has_index) index_definitions(scanner);
  const char *target = mr_map_find(&scanner->aliases, name.text, (size_t)name.length);
  if (!target) mr_scan_fail(scanner, name.text, "%.*s is not defined", name.length, name.text);
  return start_detour(scanner, target);
}

mr_detour mr_detour_to_resource(mr_scanner *scanner, const char *name) {
  if (!scanner->has_index) index_definitions(scanner);
  const char *target = mr_map_find(&scanner->resources, name, strlen(name));
  if (!target) {
    mr_scan_fail(scanner, scanner->cursor,
                 "the data of the constant '%s' is not in the file; print the program without "
                 "eliding large constants",
                 name);
  }
  return start_detour(scanner, target);
}

void mr_detour_end(mr_scanner *scanner, mr_detour detour) {
  scanner->alias_budget -= scanner->cursor - detour.start;
  if (scanner->alias_budget < 0) {
    mr_scan_fail(scanner, detour.resume, "the aliases expand to far more than the file's size");
  }
  scanner->cursor = detour.resume;
}

static const char *closer_of(char opener) {
  switch (opener) {
    case '<':
      return ">";
    case '(':
      return ")";
    case '[':
      return "]";
    case '{':
      return "}";
    default:
      return NULL;
  }
}

static void copy_token(mr_scanner *scanner, mr_writer *writer, const char *closer) {
  const char *start = scanner->cursor;
  if (start == scanner->end || strchr(">)]}", *start)) {
    mr_scan_expected(scanner, mr_arena_format(scanner->scratch, "'%s'", closer));
  }
  bool has_word = start + 1 < scanner->end && mr_is_word_start(start[1]);
  if (closer_of(*start)) {
    mr_copy_bracketed(scanner, writer);
  } else if ((*start == '#' || *start == '!') && has_word) {
    mr_copy_named(scanner, writer);
  } else {
    if (*start == '"') {
      scanner->cursor = mr_scan_past_string(scanner, start);
    } else if (!mr_scan_accept(scanner, "->") && !mr_scan_accept(scanner, ">=")) {
      scanner->cursor++;
    }
    mr_write(writer, start, (size_t)(scanner->cursor - start));
  }
}

void mr_copy_bracketed(mr_scanner *scanner, mr_writer *writer) {
  const char *closer = closer_of(mr_scan_peek(scanner));
  if (!closer) mr_scan_expected(scanner, "an opening bracket");
  mr_scan_enter(scanner, MR_MAX_NESTING);
  mr_write(writer, scanner->cursor++, 1);
  char previous = 0;
  for (const char *end = scanner->cursor; !mr_scan_accept(scanner, closer); end = scanner->cursor) {
    char next = mr_scan_peek(scanner);
    bool was_spaced = previous && scanner->cursor != end && next != ',';
    if (was_spaced || previous == ',') mr_write_text(writer, " ");
    copy_token(scanner, writer, closer);
    previous = next;
  }
  mr_write_text(writer, closer);
  mr_scan_leave(scanner);
}

void mr_copy_named(mr_scanner *scanner, mr_writer *writer) {
  char prefix = mr_scan_peek(scanner);
  bool has_prefix = prefix == '#' || prefix == '!';
  mr_word name = has_prefix ? mr_scan_prefixed(scanner, prefix) : mr_scan_word(scanner);
  if (!name.length) mr_scan_expected(scanner, "an attribute or a type");
  if (has_prefix && mr_is_alias(scanner, name)) {
    mr_scan_enter(scanner, MR_MAX_NESTING);
    mr_detour detour = mr_detour_to_alias(scanner, name);
    mr_copy_named(scanner, writer);
    mr_detour_end(scanner, detour);
    mr_scan_leave(scanner);
    return;
  }
  mr_write(writer, name.text, (size_t)name.length);
  if (touches(scanner, '<')) mr_copy_bracketed(scanner, writer);
}
