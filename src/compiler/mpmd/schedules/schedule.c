#include "compiler/mpmd/schedules/schedule.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/list.h"
#include "base/map.h"
#include "base/spelling.h"
#include "compiler/mpmd/schedules/table.h"

static bool is_same_name(const char *a, const char *b) {
  for (;; a++, b++) {
    a += strspn(a, "-_ ");
    b += strspn(b, "-_ ");
    if (tolower((unsigned char)*a) != tolower((unsigned char)*b)) return false;
    if (!*a) return true;
  }
}

mr_status mr_schedule_find(const char *name, const mr_schedule **out_schedule) {
  if (!name) name = "GPipe";
  if (is_same_name(name, "ZB-V")) name = "ZeroBubbleV";
  char names[512] = "";
  for (int i = 0; i < mr_schedule_count; i++) {
    if (is_same_name(name, mr_schedule_table[i].name)) {
      *out_schedule = &mr_schedule_table[i];
      return MR_OK;
    }
    size_t used = strlen(names);
    (void)snprintf(names + used, sizeof names - used, "%s%s", i ? ", " : "",
                   mr_schedule_table[i].name);
  }
  return mr_status_create(MR_INVALID_ARGUMENT, "unknown schedule '%s'%s; the schedules are %s",
                          name, mr_suggest(name, names).text, names);
}

const char *mr_schedule_name(const mr_schedule *schedule) {
  return schedule->name;
}

bool mr_schedule_orders(const mr_schedule *schedule) {
  return schedule->key || schedule->script;
}

bool mr_schedule_wants_split(const mr_schedule *schedule) {
  return schedule->wants_split;
}

typedef struct entry {
  const mr_schedule_unit *unit;
  int64_t stage;
  mr_schedule_key key;
} entry;

typedef MR_LIST(entry) entry_list;

// Distinct numbers, in order.
typedef MR_LIST(int64_t) number_set;

static int compare_numbers(const void *left, const void *right) {
  int64_t a = *(const int64_t *)left;
  int64_t b = *(const int64_t *)right;
  return (a > b) - (a < b);
}

static void sort_distinct(number_set *set) {
  if (!set->count) return;
  qsort(set->items, (size_t)set->count, sizeof(int64_t), compare_numbers);
  int kept = 1;
  for (int i = 1; i < set->count; i++) {
    if (set->items[i] != set->items[kept - 1]) set->items[kept++] = set->items[i];
  }
  set->count = kept;
}

static int rank_in(const number_set *set, int64_t number) {
  const int64_t *found =
      bsearch(&number, set->items, (size_t)set->count, sizeof number, compare_numbers);
  return (int)(found - set->items);
}

// Without stages, a call's forward fragments on a mesh count up, and its backward ones back down.
static void infer_stages(mr_arena *arena, entry_list *entries) {
  mr_map depths = {0};
  for (int i = 0; i < entries->count; i++) {
    const mr_schedule_unit *unit = entries->items[i].unit;
    void **slot = mr_map_slot(arena, &depths, &unit->call_counter, sizeof unit->call_counter);
    if (!*slot) *slot = MR_NEW(arena, int64_t);
    int64_t *depth = *slot;
    if (unit->pass == MR_SCHEDULE_BACKWARD && *depth > 0) --*depth;
    entries->items[i].stage = *depth;
    if (unit->pass == MR_SCHEDULE_FORWARD) ++*depth;
  }
}

static number_set find_stages(mr_arena *arena, entry_list *entries) {
  for (int i = 0; i < entries->count; i++) {
    if (entries->items[i].stage >= 0) continue;
    infer_stages(arena, entries);
    break;
  }
  number_set stages = {0};
  for (int i = 0; i < entries->count; i++) MR_PUSH(arena, &stages, entries->items[i].stage);
  sort_distinct(&stages);
  return stages;
}

static int64_t number_in(const char *name, int otherwise) {
  const char *digits = strpbrk(name, "0123456789");
  return digits ? strtoll(digits, NULL, 10) : otherwise;
}

static void apply_key(const mr_schedule *schedule, mr_schedule_place place,
                      const number_set *stages, entry_list *entries) {
  for (int i = 0; i < entries->count; i++) {
    entry *item = &entries->items[i];
    place.chunk = rank_in(stages, item->stage);
    // No real counter is this large, and the keys' arithmetic stays in range.
    place.microbatch = mr_max(INT32_MIN, mr_min(item->unit->call_counter, INT32_MAX));
    place.pass = item->unit->pass;
    item->key = schedule->key(&place);
  }
}

static void apply_script(mr_arena *arena, const mr_schedule *schedule, mr_schedule_place place,
                         const number_set *stages, const number_set *calls, entry_list *entries) {
  mr_schedule_script script = {
      .mesh = (int)place.mesh,
      .mesh_count = (int)place.mesh_count,
      .microbatch_count = (int)mr_max(calls->count, 2 * place.mesh_count),
  };
  for (int chunk = 0; chunk < 2; chunk++) {
    for (int pass = 0; pass < MR_SCHEDULE_PASS_COUNT; pass++) {
      script.times[chunk][pass] = MR_NEW_ARRAY(arena, int, script.microbatch_count);
    }
  }
  schedule->script(&script);
  for (int i = 0; i < entries->count; i++) {
    entry *item = &entries->items[i];
    const int *times = script.times[rank_in(stages, item->stage)][item->unit->pass];
    item->key.parts[0] = times[rank_in(calls, item->unit->call_counter)];
  }
}

static int compare_entries(const void *left, const void *right) {
  const entry *a = left;
  const entry *b = right;
  for (size_t i = 0; i < MR_COUNT_OF(a->key.parts); i++) {
    int order = compare_numbers(&a->key.parts[i], &b->key.parts[i]);
    if (order) return order;
  }
  return (a->unit > b->unit) - (a->unit < b->unit);
}

static mr_status sort_mesh(mr_arena *arena, const mr_schedule *schedule, const char *name,
                           mr_schedule_place place, const number_set *calls, entry_list *entries) {
  if (!entries->count) return MR_OK;
  number_set stages = find_stages(arena, entries);
  place.chunk_count = stages.count;
  place.mesh_number = number_in(name, (int)place.mesh);
  if (schedule->key) apply_key(schedule, place, &stages, entries);
  if (schedule->script) {
    if (stages.count != 2) {
      return mr_status_create(MR_INVALID_ARGUMENT,
                              "the schedule %s needs two stages on each mesh, but mesh '%s' has "
                              "%d; give mesh i of p the stages i and 2p - 1 - i",
                              schedule->name, name, stages.count);
    }
    apply_script(arena, schedule, place, &stages, calls, entries);
  }
  qsort(entries->items, (size_t)entries->count, sizeof(entry), compare_entries);
  return MR_OK;
}

mr_status mr_schedule_sort(mr_arena *arena, const mr_schedule *schedule,
                           const char *const *mesh_names, int mesh_count,
                           const mr_schedule_unit *units, int unit_count, int *out_order) {
  mr_arena *scratch = mr_arena_create_child(arena);
  entry_list *meshes = MR_NEW_ARRAY(scratch, entry_list, mesh_count);
  number_set calls = {0};
  for (int i = 0; i < unit_count; i++) {
    MR_PUSH(scratch, &meshes[units[i].mesh], (entry){.unit = &units[i], .stage = units[i].stage});
    MR_PUSH(scratch, &calls, units[i].call_counter);
  }
  sort_distinct(&calls);
  mr_status status = MR_OK;
  for (int mesh = 0; mesh < mesh_count && !status; mesh++) {
    mr_schedule_place place = {.mesh = mesh, .mesh_count = mesh_count};
    status = sort_mesh(scratch, schedule, mesh_names[mesh], place, &calls, &meshes[mesh]);
    for (int i = 0; i < meshes[mesh].count; i++) {
      *out_order++ = (int)(meshes[mesh].items[i].unit - units);
    }
  }
  mr_arena_destroy(scratch);
  return status;
}
