#include "cluster/groups.h"

#include "base/allocator.h"
#include "base/hash.h"
#include "cluster/waiting.h"
#include "runtime/launch.h"

// The state of a call that blocks.
typedef struct selection {
  mr_communicator parent;
  const int *ranks;
  int count;
  int tag;
  mr_communicator part;
} selection;

static int select_ranks(const mr_mpi *mpi, void *state) {
  selection *chosen = state;
  return mpi->select(chosen->parent, chosen->ranks, chosen->count, chosen->tag, &chosen->part);
}

typedef struct creation {
  const mr_launch *launch;
  int mesh;
  const mr_collective *collective;
  mr_arena *arena;
  mr_group *group;
} creation;

static const mr_device *member_at(const creation *request, int index) {
  const mr_plan_mesh *mesh = &request->launch->executable->image->plan.meshes[request->mesh];
  return request->launch->devices[mesh->devices.items[request->collective->members[index]]];
}

static uint64_t find_key(const creation *request) {
  uint64_t key = 0;
  for (int i = 0; i < request->collective->member_count; i++) {
    const mr_device *device = member_at(request, i);
    key = mr_hash_combine(key, (uint64_t)device->process_index << 32 | (uint32_t)device->id);
  }
  return key;
}

static void sort_members(const creation *request, mr_group *group) {
  const mr_cluster *cluster = request->launch->client->cluster;
  int *ranks = MR_NEW_ARRAY(group->arena, int, group->member_count);
  for (int rank = 0, placed = 0; rank < cluster->process_count; rank++) {
    int first = placed;
    for (int i = 0; i < group->member_count; i++) {
      if (member_at(request, i)->process_index == rank) group->order[placed++] = i;
    }
    if (placed == first) continue;
    if (rank == cluster->process_index) group->own_index = group->rank_count;
    ranks[group->rank_count++] = rank;
    group->firsts[group->rank_count] = placed;
    group->most_members = (int)mr_max(group->most_members, placed - first);
  }
  group->ranks = ranks;
}

static mr_status create_guarded(void *state) {
  creation *request = state;
  mr_arena *arena = request->arena;
  int count = request->collective->member_count;
  mr_group *group = MR_NEW(arena, mr_group);
  *group = (mr_group){.arena = arena,
                      .key = find_key(request),
                      .member_count = count,
                      .order = MR_NEW_ARRAY(arena, int, count),
                      .firsts = MR_NEW_ARRAY(arena, int, count + 1),
                      .lists = MR_NEW_ARRAY(arena, int, 2 * (size_t)count)};
  mr_ranks *ranks = mr_ranks_of(request->launch->client->cluster);
  sort_members(request, group);
  int tag = (int)(group->key % (uint64_t)ranks->largest_tag) + 1;
  selection chosen = {ranks->communicator, group->ranks, group->rank_count, tag};
  mr_wait wait = {request->launch->stop, group->ranks, group->rank_count};
  MR_TRY(mr_await_call(ranks, select_ranks, &chosen, sizeof chosen, wait));
  group->communicator = chosen.part;
  ranks->mpi->return_errors(group->communicator);
  request->group = group;
  return MR_OK;
}

mr_status mr_find_group(const mr_launch *launch, int mesh, const mr_collective *collective,
                        mr_group **out_group) {
  mr_ranks *ranks = mr_ranks_of(launch->client->cluster);
  creation request = {launch, mesh, collective};
  uint64_t key = find_key(&request);
  pthread_mutex_lock(&ranks->mutex);
  *out_group = ranks->groups;
  pthread_mutex_unlock(&ranks->mutex);
  while (*out_group && (*out_group)->key != key) *out_group = (*out_group)->next;
  if (*out_group) return MR_OK;

  request.arena = mr_arena_create(NULL);
  if (!request.arena) return mr_status_out_of_memory();
  mr_status status = mr_guard(create_guarded, &request);
  if (status && !ranks->is_abandoned) mr_arena_destroy(request.arena);
  MR_TRY(status);
  pthread_mutex_lock(&ranks->mutex);
  request.group->next = ranks->groups;
  ranks->groups = request.group;
  pthread_mutex_unlock(&ranks->mutex);
  *out_group = request.group;
  return MR_OK;
}

mr_status mr_group_reserve(mr_group *group, size_t size) {
  if (size <= group->capacity) return MR_OK;
  size = (size_t)mr_power_of_two_above((int64_t)size);
  char *room = mr_allocate_buffer(NULL, 2 * size);
  if (!room) return mr_status_out_of_memory();
  mr_deallocate(NULL, group->outgoing);
  group->outgoing = room;
  group->incoming = room + size;
  group->capacity = size;
  return MR_OK;
}

void mr_destroy_groups(mr_ranks *ranks, bool has_mpi) {
  while (ranks->groups) {
    mr_group *group = ranks->groups;
    ranks->groups = group->next;
    if (has_mpi) ranks->mpi->free(group->communicator);
    mr_deallocate(NULL, group->outgoing);
    mr_arena_destroy(group->arena);
  }
}
