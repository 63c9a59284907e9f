#include "ir/location.h"

#include <string.h>

// Shared children can make a small graph hold exponentially many paths, so searches are bounded.
enum { SEARCH_STEPS = 256 };

static const mr_location *find_kind(const mr_location *location, mr_location_kind kind,
                                    int *steps_left) {
  if (!location || --*steps_left < 0) return NULL;
  if (location->kind == kind) return location;
  for (int i = 0; i < location->child_count; i++) {
    const mr_location *found = find_kind(location->children[i], kind, steps_left);
    if (found) return found;
  }
  return NULL;
}

const mr_location *mr_location_find_file(const mr_location *location) {
  return find_kind(location, MR_LOCATION_FILE, &(int){SEARCH_STEPS});
}

const char *mr_location_find_name(const mr_location *location) {
  const mr_location *named = find_kind(location, MR_LOCATION_NAME, &(int){SEARCH_STEPS});
  return named ? named->text : NULL;
}

const char *mr_location_text(mr_arena *arena, const mr_location *location) {
  const mr_location *file = mr_location_find_file(location);
  if (file) return mr_arena_format(arena, "%s:%d:%d", file->text, file->line, file->column);
  const char *name = mr_location_find_name(location);
  return name ? name : "unknown location";
}

const mr_location *mr_location_clone(mr_arena *arena, mr_arena *scratch, mr_map *clones,
                                     const mr_location *location) {
  if (!location) return NULL;
  mr_location *copy = mr_map_get(clones, location);
  if (copy) return copy;

  copy = mr_arena_copy(arena, location, sizeof *location);
  if (copy->text) copy->text = mr_arena_copy_text(arena, copy->text, strlen(copy->text));
  const mr_location **children = MR_NEW_ARRAY(arena, const mr_location *, copy->child_count);
  for (int i = 0; i < copy->child_count; i++) {
    children[i] = mr_location_clone(arena, scratch, clones, location->children[i]);
  }
  copy->children = children;
  mr_map_put(scratch, clones, location, copy);
  return copy;
}
