#include "compiler/codegen/plan/layout.h"

#include <stdlib.h>
#include <string.h>

#include "base/allocator.h"

// Placing by size looks at every pair of blocks.
enum { MOST_PLACED_BY_SIZE = 4000 };

enum { SMALL_ALIGNMENT = 16 };

typedef struct block {
  mr_buffer *buffer;
  int64_t size;
  int order;
  int64_t offset;
} block;

// Streams that lie a multiple of a page apart fight over cache sets, so large sizes are skewed.
static int64_t padded_size(int64_t size) {
  enum { PAGE = 4096, SKEW = 5 * MR_BUFFER_ALIGNMENT };
  size = mr_round_up(size, MR_BUFFER_ALIGNMENT);
  return size >= 4 * PAGE && size % PAGE == 0 ? size + SKEW : size;
}

static int compare_sizes(const void *left, const void *right) {
  const block *a = left;
  const block *b = right;
  if (a->size != b->size) return a->size > b->size ? -1 : 1;
  return a->order - b->order;
}

static int compare_births(const void *left, const void *right) {
  int lead = ((const block *)left)->buffer->first - ((const block *)right)->buffer->first;
  return lead ? lead : compare_sizes(left, right);
}

static bool overlap_in_time(const block *a, const block *b) {
  return a->buffer->first <= b->buffer->last && b->buffer->first <= a->buffer->last;
}

// Puts `added` into the tightest gap between those of the placed blocks that it shares some time
// with, and inserts it among them. They are sorted by offset.
static void place(block *placed, int count, block *added) {
  int64_t best_gap = INT64_MAX;
  int64_t end = 0;
  for (int i = 0; i < count; i++) {
    if (!overlap_in_time(&placed[i], added)) continue;
    int64_t gap = placed[i].offset - end;
    if (gap >= added->size && gap < best_gap) {
      added->offset = end;
      best_gap = gap;
    }
    end = mr_max(end, placed[i].offset + placed[i].size);
  }
  if (best_gap == INT64_MAX) added->offset = end;
  int position = count;
  while (position > 0 && placed[position - 1].offset > added->offset) position--;
  memmove(placed + position + 1, placed + position, (size_t)(count - position) * sizeof *placed);
  placed[position] = *added;
}

// Gives the blocks their offsets, the earliest or the largest first, and returns the size of all.
static int64_t place_all(mr_arena *scratch, block *blocks, int count, bool by_birth) {
  qsort(blocks, (size_t)count, sizeof *blocks, by_birth ? compare_births : compare_sizes);
  block *placed = MR_NEW_ARRAY(scratch, block, count);
  int placed_count = 0;
  int64_t size = 0;
  for (int i = 0; i < count; i++) {
    int kept = 0;
    for (int j = 0; j < placed_count; j++) {
      if (!by_birth || overlap_in_time(&placed[j], &blocks[i])) placed[kept++] = placed[j];
    }
    place(placed, kept, &blocks[i]);
    placed_count = kept + 1;
    size = mr_max(size, blocks[i].offset + blocks[i].size);
  }
  return size;
}

// Lays out the buffers of a frame, or of the arena itself, and returns its size.
static int64_t lay_out(const mr_native_plan *plan, const mr_buffer *frame) {
  mr_arena *scratch = mr_arena_create_child(plan->arena);
  block *blocks = MR_NEW_ARRAY(scratch, block, plan->buffers.count);
  int count = 0;
  for (int i = 0; i < plan->buffers.count; i++) {
    mr_buffer *buffer = plan->buffers.items[i];
    if (buffer->kind == MR_BUFFER_ARENA && buffer->size && buffer->frame == frame)
      blocks[count++] = (block){buffer, padded_size(buffer->size), i};
  }
  int64_t size = place_all(scratch, blocks, count, true);
  if (count <= MOST_PLACED_BY_SIZE) {
    block *others = mr_arena_copy(scratch, blocks, (size_t)count * sizeof *blocks);
    // Small blocks come last, so they can share cache lines and leave all the others aligned.
    for (int i = 0; i < count; i++) {
      if (others[i].buffer->size <= MR_BUFFER_ALIGNMENT - SMALL_ALIGNMENT)
        others[i].size = mr_round_up(others[i].buffer->size, SMALL_ALIGNMENT);
    }
    int64_t other_size = mr_round_up(place_all(scratch, others, count, false), MR_BUFFER_ALIGNMENT);
    if (other_size < size) blocks = others;
    size = mr_min(size, other_size);
  }
  int64_t header_size = frame ? MR_BUFFER_ALIGNMENT : 0;
  for (int i = 0; i < count; i++) blocks[i].buffer->offset = header_size + blocks[i].offset;
  mr_arena_destroy(scratch);
  return header_size + size;
}

void mr_lay_out_arena(mr_native_plan *plan) {
  for (int i = plan->frames.count - 1; i >= 0; i--)
    plan->frames.items[i]->size = lay_out(plan, plan->frames.items[i]);
  plan->arena_size = lay_out(plan, NULL);
}
