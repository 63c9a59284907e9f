#include "coordination/barriers.h"

#include <stdio.h>
#include <string.h>

#include "base/allocator.h"

enum { MOST_NAMED = 16 };

typedef struct seat {
  bool is_expected;
  mr_member *member;  // NULL until it has come.
  uint64_t id;
} seat;

typedef struct mr_barrier {
  struct mr_barrier *next;
  char *title;
  int missing_count;
  seat seats[];  // One for each process.
} barrier;

static void end(mr_barriers *barriers, barrier **place, mr_status status) {
  barrier *ended = *place;
  *place = ended->next;
  for (const seat *each = ended->seats; each < ended->seats + barriers->process_count; each++) {
    if (each->member) mr_member_answer(each->member, each->id, status);
  }
  mr_deallocate(barriers->allocator, ended);
}

static mr_status check_processes(const mr_barriers *barriers, const mr_arrival *arrival) {
  bool includes_itself = !arrival->process_ids;
  for (int i = 0; i < arrival->process_count; i++) {
    int id = arrival->process_ids[i];
    if (id < 0 || id >= barriers->process_count) {
      return mr_status_create(MR_INVALID_ARGUMENT, "%s names process %d, of %d", arrival->title, id,
                              barriers->process_count);
    }
    includes_itself |= id == arrival->member->process_id;
  }
  if (includes_itself) return MR_OK;
  return mr_status_create(MR_INVALID_ARGUMENT, "%s leaves out process %d, which waits at it",
                          arrival->title, arrival->member->process_id);
}

static barrier *create(const mr_barriers *barriers, const mr_arrival *arrival) {
  int count = barriers->process_count;
  size_t title_size = strlen(arrival->title) + 1;
  barrier *made =
      mr_allocate(barriers->allocator, sizeof *made + (size_t)count * sizeof(seat) + title_size);
  if (!made) return NULL;
  made->title = memcpy(made->seats + count, arrival->title, title_size);
  for (int i = 0; i < arrival->process_count; i++) {
    made->seats[arrival->process_ids[i]].is_expected = true;
  }
  for (int i = 0; i < count; i++) {
    made->seats[i].is_expected |= !arrival->process_ids;
    made->missing_count += made->seats[i].is_expected;
  }
  return made;
}

static bool expect_the_same(const barrier *a, const barrier *b, int process_count) {
  for (int i = 0; i < process_count; i++) {
    if (a->seats[i].is_expected != b->seats[i].is_expected) return false;
  }
  return true;
}

mr_status mr_barriers_arrive(mr_barriers *barriers, const mr_arrival *arrival) {
  MR_TRY(check_processes(barriers, arrival));
  barrier *meant = create(barriers, arrival);
  if (!meant) return mr_status_out_of_memory();
  barrier **place = &barriers->first;
  while (*place && strcmp((*place)->title, arrival->title) != 0) place = &(*place)->next;
  if (!*place) *place = meant;
  bool agrees = expect_the_same(*place, meant, barriers->process_count);
  if (*place != meant) mr_deallocate(barriers->allocator, meant);

  int process_id = arrival->member->process_id;
  seat *own = &(*place)->seats[process_id];
  if (!agrees || own->member) {
    return mr_status_create(MR_INVALID_ARGUMENT, "process %d %s at %s", process_id,
                            agrees ? "is waiting already" : "expects other processes than those",
                            arrival->title);
  }
  *own = (seat){true, arrival->member, arrival->id};
  if (--(*place)->missing_count) return MR_OK;
  if (arrival->on_completion) arrival->on_completion(arrival->state);
  end(barriers, place, MR_OK);
  return MR_OK;
}

static mr_status name_the_missing(const barrier *expired, int process_count) {
  char names[MOST_NAMED * 16] = "";
  for (int i = 0, named = 0; i < process_count && named < MOST_NAMED; i++) {
    if (!expired->seats[i].is_expected || expired->seats[i].member) continue;
    size_t length = strlen(names);
    snprintf(names + length, sizeof names - length, "%s%d", named++ ? ", " : "", i);
  }
  return mr_status_create(MR_DEADLINE_EXCEEDED, "process%s %s%s did not reach %s in time",
                          expired->missing_count > 1 ? "es" : "", names,
                          expired->missing_count > MOST_NAMED ? " and more" : "", expired->title);
}

void mr_barriers_expire(mr_barriers *barriers, const mr_member *member, uint64_t id) {
  for (barrier **place = &barriers->first; *place; place = &(*place)->next) {
    const seat *own = &(*place)->seats[member->process_id];
    if (!own->member || own->id != id) continue;
    mr_status error = name_the_missing(*place, barriers->process_count);
    end(barriers, place, error);
    mr_status_destroy(error);
    return;
  }
}

void mr_barriers_fail(mr_barriers *barriers, mr_status error) {
  while (barriers->first) end(barriers, &barriers->first, error);
}
