#include "formats/text/parse_location.h"

#include "formats/common/limits.h"
#include "formats/text/aliases.h"

static const mr_location *parse_location(mr_scanner *scanner);

static int parse_coordinate(mr_scanner *scanner) {
  int64_t value = mr_scan_digits(scanner);
  return (int)mr_min(value, INT32_MAX);
}

static const mr_location *parse_alias(mr_scanner *scanner) {
  mr_word name = mr_scan_prefixed(scanner, '#');
  const mr_location **cell = mr_map_find(&scanner->locations, name.text, (size_t)name.length);
  if (cell) return *cell;
  mr_detour detour = mr_detour_to_alias(scanner, name);
  if (!mr_scan_sees(scanner, "loc")) mr_scan_expected(scanner, "a location");
  cell = MR_NEW(scanner->scratch, const mr_location *);
  *cell = mr_parse_optional_location(scanner, NULL);
  mr_detour_end(scanner, detour);
  *mr_map_slot(scanner->scratch, &scanner->locations, name.text, (size_t)name.length) = cell;
  return *cell;
}

// "file":1:2, "file":1:2 to :5, "file":1:2 to 3:4, "name" or "name"(child).
static const mr_location *parse_file_or_name(mr_scanner *scanner) {
  mr_location location = {MR_LOCATION_NAME, .text = mr_scan_string(scanner).data};
  const mr_location *child = NULL;
  if (mr_scan_accept(scanner, "(")) {
    child = parse_location(scanner);
    location.children = &child;
    location.child_count = 1;
    mr_scan_expect(scanner, ")");
  } else if (mr_scan_accept(scanner, ":")) {
    location.kind = MR_LOCATION_FILE;
    location.line = parse_coordinate(scanner);
    if (mr_scan_accept(scanner, ":")) location.column = parse_coordinate(scanner);
    if (mr_scan_accept(scanner, "to")) {
      location.end_line = mr_scan_sees(scanner, ":") ? location.line : parse_coordinate(scanner);
      mr_scan_expect(scanner, ":");
      location.end_column = parse_coordinate(scanner);
    }
  }
  return mr_location_create(scanner->arena, location);
}

static const mr_location *parse_compound(mr_scanner *scanner) {
  MR_LIST(const mr_location *) children = {0};
  mr_location location = {MR_LOCATION_FUSED};
  if (mr_scan_accept(scanner, "callsite")) {
    location.kind = MR_LOCATION_CALL_SITE;
    mr_scan_expect(scanner, "(");
    MR_PUSH(scanner->scratch, &children, parse_location(scanner));
    mr_scan_expect(scanner, "at");
    MR_PUSH(scanner->scratch, &children, parse_location(scanner));
    mr_scan_expect(scanner, ")");
  } else if (mr_scan_accept(scanner, "fused")) {
    mr_writer metadata = {.arena = scanner->scratch};
    if (mr_scan_sees(scanner, "<")) mr_copy_bracketed(scanner, &metadata);
    mr_scan_expect(scanner, "[");
    MR_SCAN_LIST(scanner, "]") MR_PUSH(scanner->scratch, &children, parse_location(scanner));
  } else if (!mr_scan_accept(scanner, "unknown")) {
    mr_scan_expected(scanner, "a location");
  }
  location.children = children.items;
  location.child_count = children.count;
  return mr_location_create(scanner->arena, location);
}

static const mr_location *parse_location(mr_scanner *scanner) {
  // Each level may go through an alias, which counts too.
  mr_scan_enter(scanner, 2 * MR_MAX_LOCATION_DEPTH + MR_MAX_NESTING);
  char first = mr_scan_peek(scanner);
  const mr_location *location = first == '#'   ? parse_alias(scanner)
                                : first == '"' ? parse_file_or_name(scanner)
                                               : parse_compound(scanner);
  mr_scan_leave(scanner);
  return location;
}

const mr_location *mr_parse_optional_location(mr_scanner *scanner, const mr_location *fallback) {
  if (!mr_scan_accept(scanner, "loc")) return fallback;
  mr_scan_expect(scanner, "(");
  const mr_location *location = parse_location(scanner);
  mr_scan_expect(scanner, ")");
  return location;
}

const mr_location *mr_location_of_cursor(mr_scanner *scanner) {
  mr_location location = {MR_LOCATION_FILE, .text = scanner->file_name};
  mr_scan_position(scanner, mr_scan_here(scanner), &location.line, &location.column);
  return mr_location_create(scanner->arena, location);
}
