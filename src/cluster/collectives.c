#include "cluster/collectives.h"

#include <string.h>

#include "cluster/faults.h"
#include "cluster/waiting.h"
#include "runtime/launch.h"

// For each of the group's two buffers.
enum { ROUND_BYTES = 512 << 10 };

// Every operand and result is one block, or one for each member, of `rows` * `row_bytes`. A round
// takes the same stretch of each block, and goes on through the parts that reduce alike.
typedef struct stretch {
  mr_endpoint *leader;
  const mr_collective *collective;
  mr_group *group;
  const mr_mpi *mpi;
  int first;  // This rank's members, in the group's order.
  int count;
  int part;
  int64_t offset;
  int64_t size;
  mr_request request;
} stretch;

typedef enum motion { PACK, ADD, UNPACK } motion;

static int64_t block_size(const mr_collective *collective, int part) {
  return collective->parts[part].rows * collective->parts[part].row_bytes;
}

static mr_reduction reduction_of(const stretch *work) {
  return (mr_reduction)work->collective->parts[work->part].reduction;
}

// The index of a block's row among all the rows of its operand or result.
static int64_t find_row(const mr_collective *collective, int part, motion way, int block,
                        int64_t row) {
  int64_t interleaved = row * collective->member_count + block;
  switch (collective->kind) {
    case MR_COLLECTIVE_ALL_GATHER:
      return way == UNPACK ? interleaved : row;
    case MR_COLLECTIVE_ALL_TO_ALL:
      return way == UNPACK ? block * collective->parts[part].rows + row : interleaved;
    case MR_COLLECTIVE_REDUCE_SCATTER:
      return way == UNPACK ? row : interleaved;
    default:
      return row;
  }
}

static void move_run(const stretch *work, motion way, char *own, char *packed, size_t size) {
  if (way == ADD) {
    mr_reduce_pair(reduction_of(work), packed, packed, own, size);
  } else {
    memcpy(way == PACK ? packed : own, way == PACK ? own : packed, size);
  }
}

// Between the round's stretch of one block of this rank's member `local`, and an entry of a buffer.
// The block is that of the member at `place` in the group's order.
static void move_block(const stretch *work, motion way, int local, int place, int64_t entry) {
  const mr_group *group = work->group;
  int position = work->collective->members[group->order[work->first + local]];
  const mr_collective *own = &work->leader->peers[position].post.collective;
  bool is_incoming = way == UNPACK && own->kind != MR_COLLECTIVE_ALL_REDUCE;
  char *packed = (is_incoming ? group->incoming : group->outgoing) + entry * work->size;
  int part = work->part;
  for (int64_t done = 0, offset = work->offset; done < work->size;) {
    while (offset == block_size(own, part)) {
      part++;
      offset = 0;
    }
    int64_t row_bytes = own->parts[part].row_bytes;
    int64_t row = find_row(own, part, way, group->order[place], offset / row_bytes);
    int64_t size = mr_min(row_bytes - offset % row_bytes, work->size - done);
    char *data = way == UNPACK ? own->results[part] : own->operands[part];
    move_run(work, way, data + row * row_bytes + offset % row_bytes, packed + done, (size_t)size);
    done += size;
    offset += size;
  }
}

// Fills the group's lists, for `unit` bytes or elements for each member of a rank.
static mr_portions portion_out(const mr_group *group, int64_t unit) {
  int *sizes = group->lists;
  int *offsets = sizes + group->rank_count;
  for (int i = 0; i < group->rank_count; i++) {
    sizes[i] = (int)((group->firsts[i + 1] - group->firsts[i]) * unit);
    offsets[i] = (int)(group->firsts[i] * unit);
  }
  return (mr_portions){sizes, offsets};
}

static int element_count(const stretch *work) {
  static const int sizes[] = {[MR_REDUCE_SUM_F32] = 4,
                              [MR_REDUCE_SUM_F64] = 8,
                              [MR_REDUCE_SUM_32] = 4,
                              [MR_REDUCE_SUM_64] = 8,
                              [MR_REDUCE_OR] = 1};
  return (int)work->size / sizes[reduction_of(work)];
}

static void add_up(const stretch *work, int place) {
  for (int local = 0; local < work->count; local++) {
    move_block(work, local ? ADD : PACK, local, place, place);
  }
}

static int start_all_reduce(stretch *work) {
  const mr_group *group = work->group;
  add_up(work, 0);
  return work->mpi->all_reduce(group->communicator, reduction_of(work), group->outgoing,
                               element_count(work), &work->request);
}

static void finish_all_reduce(const stretch *work, int local) {
  move_block(work, UNPACK, local, 0, 0);
}

static int start_reduce_scatter(stretch *work) {
  const mr_group *group = work->group;
  for (int place = 0; place < group->member_count; place++) add_up(work, place);
  return work->mpi->reduce_scatter(group->communicator, reduction_of(work), group->outgoing,
                                   group->incoming, portion_out(group, element_count(work)).sizes,
                                   &work->request);
}

static void finish_reduce_scatter(const stretch *work, int local) {
  move_block(work, UNPACK, local, 0, local);
}

static int start_all_gather(stretch *work) {
  const mr_group *group = work->group;
  for (int local = 0; local < work->count; local++) move_block(work, PACK, local, 0, local);
  return work->mpi->all_gather(group->communicator, group->outgoing,
                               (int)(work->count * work->size), group->incoming,
                               portion_out(group, work->size), &work->request);
}

static void finish_all_gather(const stretch *work, int local) {
  for (int place = 0; place < work->group->member_count; place++) {
    move_block(work, UNPACK, local, place, place);
  }
}

// What one rank sends to another is laid out by receiver, and then by sender.
static int start_all_to_all(stretch *work) {
  const mr_group *group = work->group;
  for (int place = 0; place < group->member_count; place++) {
    for (int local = 0; local < work->count; local++) {
      move_block(work, PACK, local, place, (int64_t)place * work->count + local);
    }
  }
  return work->mpi->all_to_all(group->communicator, group->outgoing, group->incoming,
                               portion_out(group, work->count * work->size), &work->request);
}

static void finish_all_to_all(const stretch *work, int local) {
  const mr_group *group = work->group;
  for (int i = 0; i < group->rank_count; i++) {
    int64_t first = group->firsts[i];
    int senders = group->firsts[i + 1] - group->firsts[i];
    for (int sender = 0; sender < senders; sender++) {
      int64_t entry = first * work->count + (int64_t)local * senders + sender;
      move_block(work, UNPACK, local, (int)first + sender, entry);
    }
  }
}

static const struct {
  int (*start)(stretch *work);
  void (*finish)(const stretch *work, int local);
} kinds[] = {
    [MR_COLLECTIVE_ALL_GATHER] = {start_all_gather, finish_all_gather},
    [MR_COLLECTIVE_ALL_REDUCE] = {start_all_reduce, finish_all_reduce},
    [MR_COLLECTIVE_ALL_TO_ALL] = {start_all_to_all, finish_all_to_all},
    [MR_COLLECTIVE_REDUCE_SCATTER] = {start_reduce_scatter, finish_reduce_scatter},
};

// The most that a buffer holds on any rank.
static int64_t count_entries(const mr_group *group, mr_collective_kind kind) {
  if (kind == MR_COLLECTIVE_ALL_REDUCE) return 1;
  return (int64_t)group->member_count *
         (kind == MR_COLLECTIVE_ALL_TO_ALL ? group->most_members : 1);
}

// Moves on to the next stretch, of at most `most` bytes. False if there is none.
static bool advance(stretch *work, int64_t most) {
  const mr_collective *collective = work->collective;
  work->offset += work->size;
  while (work->part < collective->part_count &&
         work->offset >= block_size(collective, work->part)) {
    work->offset -= block_size(collective, work->part++);
  }
  int64_t left = -work->offset;
  for (int part = work->part; part < collective->part_count && left < most; part++) {
    if (collective->parts[part].reduction != reduction_of(work)) break;
    left += block_size(collective, part);
  }
  work->size = mr_min(left, most);
  return work->size > 0;
}

static mr_status run_round(stretch *work) {
  mr_endpoint *leader = work->leader;
  const mr_launch *launch = leader->rendezvous->launch;
  mr_ranks *ranks = mr_ranks_of(launch->client->cluster);
  MR_TRY(mr_begin_access(leader));
  int error = kinds[work->collective->kind].start(work);
  mr_end_access(leader);
  MR_TRY(mr_mpi_status(ranks, error));
  mr_endpoint_pause(leader);
  mr_wait wait = {launch->stop, work->group->ranks, work->group->rank_count};
  MR_TRY(mr_await_request(ranks, &work->request, wait));
  mr_endpoint_enter(leader);
  MR_TRY(mr_begin_access(leader));
  for (int local = 0; local < work->count; local++) {
    kinds[work->collective->kind].finish(work, local);
  }
  mr_end_access(leader);
  return MR_OK;
}

mr_status mr_lead_collective(mr_endpoint *leader, mr_group *group) {
  const int *firsts = group->firsts + group->own_index;
  stretch work = {.leader = leader,
                  .collective = &leader->post.collective,
                  .group = group,
                  .mpi = mr_ranks_of(leader->rendezvous->launch->client->cluster)->mpi,
                  .first = firsts[0],
                  .count = firsts[1] - firsts[0]};
  int64_t entry_count = count_entries(group, work.collective->kind);
  int64_t most = mr_round_up(mr_divide_up(ROUND_BYTES, entry_count), MR_BUFFER_ALIGNMENT);
  while (advance(&work, most)) {
    MR_TRY(mr_group_reserve(group, (size_t)(entry_count * work.size)));
    MR_TRY(run_round(&work));
  }
  return MR_OK;
}
