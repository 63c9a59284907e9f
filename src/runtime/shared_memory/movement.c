#include "runtime/shared_memory/movement.h"

#include <string.h>

// A block of sums stays in the first cache while it is formed and handed out.
enum { BLOCK_BYTES = 8192 };

void mr_post_collective(mr_endpoint *self, const mr_collective *collective) {
  int64_t total = 0;
  for (int i = 0; i < collective->part_count; i++) {
    total += mr_collective_operand_size(collective, i);
  }
  // With a staged reduction each device reads all of every operand.
  if (collective->kind == MR_COLLECTIVE_ALL_REDUCE) total *= collective->member_count;
  self->post = (mr_post){*collective, total <= MR_STAGING_BYTES, self->finished_runs};
  char *cursor = self->staging;
  for (int i = 0; self->post.is_staged && i < collective->part_count; i++) {
    size_t size = (size_t)mr_collective_operand_size(collective, i);
    if (size) memcpy(cursor, collective->operands[i], size);
    cursor += size;
  }
}

typedef struct part_view {
  const mr_endpoint *self;
  const mr_collective *collective;
  int index;
  int64_t staging_offset;
  int64_t rows;
  int64_t row_bytes;
  char *result;
} part_view;

static const mr_endpoint *member_at(const part_view *part, int rank) {
  return &part->self->peers[part->collective->members[rank]];
}

static const char *operand_of(const part_view *part, int rank) {
  const mr_endpoint *member = member_at(part, rank);
  if (member->post.is_staged) return member->staging + part->staging_offset;
  return member->post.collective.operands[part->index];
}

static void copy_rows(const part_view *part, char *target, int64_t target_stride,
                      const char *source, int64_t source_stride) {
  for (int64_t row = 0; row < part->rows; row++) {
    memcpy(target + row * target_stride, source + row * source_stride, (size_t)part->row_bytes);
  }
}

static void gather(const part_view *part) {
  int count = part->collective->member_count;
  for (int rank = 0; rank < count; rank++) {
    copy_rows(part, part->result + rank * part->row_bytes, count * part->row_bytes,
              operand_of(part, rank), part->row_bytes);
  }
}

static void exchange(const part_view *part) {
  int count = part->collective->member_count;
  for (int rank = 0; rank < count; rank++) {
    copy_rows(part, part->result + rank * part->rows * part->row_bytes, part->row_bytes,
              operand_of(part, rank) + part->collective->rank * part->row_bytes,
              count * part->row_bytes);
  }
}

static void permute(const part_view *part) {
  int rank = part->collective->rank;
  if (part->collective->members[rank] < 0) {
    memset(part->result, 0, (size_t)part->row_bytes);
  } else {
    memcpy(part->result, operand_of(part, rank), (size_t)part->row_bytes);
  }
}

// `target` is written last, so it may be one of the operands. `size` is at most BLOCK_BYTES.
static void reduce_block(const part_view *part, int64_t offset, int64_t size, char *target) {
  _Alignas(MR_BUFFER_ALIGNMENT) char sums[BLOCK_BYTES];
  mr_reduction reduction = (mr_reduction)part->collective->parts[part->index].reduction;
  int last = part->collective->member_count - 1;
  const char *so_far = operand_of(part, 0) + offset;
  if (last == 0) memmove(target, so_far, (size_t)size);
  for (int rank = 1; rank <= last; rank++) {
    mr_reduce_pair(reduction, rank == last ? target : sums, so_far, operand_of(part, rank) + offset,
                   (size_t)size);
    so_far = sums;
  }
}

static void reduce_range(const part_view *part, int64_t offset, int64_t size, char *target) {
  for (int64_t done = 0; done < size; done += BLOCK_BYTES) {
    reduce_block(part, offset + done, mr_min(BLOCK_BYTES, size - done), target + done);
  }
}

static void reduce_scatter(const part_view *part) {
  for (int64_t row = 0; row < part->rows; row++) {
    int64_t source_row = row * part->collective->member_count + part->collective->rank;
    reduce_range(part, source_row * part->row_bytes, part->row_bytes,
                 part->result + row * part->row_bytes);
  }
}

// Each device sums a slice of its own and writes it to everyone, which takes a single round.
static void reduce_all(const part_view *part) {
  const mr_collective *collective = part->collective;
  if (part->self->post.is_staged) {
    reduce_range(part, 0, part->row_bytes, part->result);
    return;
  }
  int64_t share =
      mr_round_up(mr_divide_up(part->row_bytes, collective->member_count), MR_BUFFER_ALIGNMENT);
  int64_t end = mr_min(share * (collective->rank + 1), part->row_bytes);
  for (int64_t offset = share * collective->rank; offset < end; offset += BLOCK_BYTES) {
    int64_t size = mr_min(BLOCK_BYTES, end - offset);
    reduce_block(part, offset, size, part->result + offset);
    for (int rank = 0; rank < collective->member_count; rank++) {
      char *theirs = member_at(part, rank)->post.collective.results[part->index];
      if (rank != collective->rank) memcpy(theirs + offset, part->result + offset, (size_t)size);
    }
  }
}

void mr_move_collective(const mr_endpoint *self) {
  static void (*const movers[])(const part_view *part) = {
      [MR_COLLECTIVE_ALL_GATHER] = gather,   [MR_COLLECTIVE_ALL_REDUCE] = reduce_all,
      [MR_COLLECTIVE_ALL_TO_ALL] = exchange, [MR_COLLECTIVE_REDUCE_SCATTER] = reduce_scatter,
      [MR_COLLECTIVE_PERMUTE] = permute,
  };
  const mr_collective *collective = &self->post.collective;
  part_view part = {self, collective};
  for (; part.index < collective->part_count; part.index++) {
    part.rows = collective->parts[part.index].rows;
    part.row_bytes = collective->parts[part.index].row_bytes;
    part.result = collective->results[part.index];
    if (part.rows && part.row_bytes) movers[collective->kind](&part);
    part.staging_offset += mr_collective_operand_size(collective, part.index);
  }
}
