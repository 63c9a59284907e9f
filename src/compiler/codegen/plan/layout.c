#include "compiler/codegen/plan/layout.h"

#include <stdlib.h>
#include <string.h>

#include "base/allocator.h"

typedef struct block {
  mr_buffer *buffer;
  int64_t size;
  int order;
} block;

// Streams that lie a multiple of a page apart fight over cache sets, so large sizes are skewed.
static int64_t padded_size(int64_t size) {
  enum { PAGE = 4096, SKEW = 5 * MR_BUFFER_ALIGNMENT };
  size = mr_round_up(size, MR_BUFFER_ALIGNMENT);
  return size >= 4 * PAGE && size % PAGE == 0 ? size + SKEW : size;
}

static int compare_blocks(const void *left, const void *right) {
  const block *a = left;
  const block *b = right;
  if (a->buffer->first != b->buffer->first) return a->buffer->first - b->buffer->first;
  if (a->size != b->size) return a->size > b->size ? -1 : 1;
  return a->order - b->order;
}

// Puts `added` into the tightest gap between the living blocks, which are sorted by offset.
static void place(block *living, int count, block added) {
  int best = count;
  int64_t best_gap = INT64_MAX;
  int64_t end = 0;
  for (int i = 0; i < count; i++) {
    int64_t gap = living[i].buffer->offset - end;
    if (gap >= added.size && gap < best_gap) {
      best = i;
      best_gap = gap;
    }
    end = living[i].buffer->offset + living[i].size;
  }
  added.buffer->offset = best ? living[best - 1].buffer->offset + living[best - 1].size : 0;
  memmove(living + best + 1, living + best, (size_t)(count - best) * sizeof *living);
  living[best] = added;
}

// Lays out the buffers of a frame, or of the arena itself, and returns its size.
static int64_t lay_out(const mr_native_plan *plan, mr_arena *scratch, const mr_buffer *frame) {
  block *blocks = MR_NEW_ARRAY(scratch, block, plan->buffers.count);
  int count = 0;
  int64_t size = 0;
  for (int i = 0; i < plan->buffers.count; i++) {
    mr_buffer *buffer = plan->buffers.items[i];
    if (buffer->kind == MR_BUFFER_ARENA && buffer->size && buffer->frame == frame)
      blocks[count++] = (block){buffer, padded_size(buffer->size), i};
  }
  qsort(blocks, (size_t)count, sizeof *blocks, compare_blocks);
  block *living = MR_NEW_ARRAY(scratch, block, count);
  int living_count = 0;
  for (int i = 0; i < count; i++) {
    int kept = 0;
    for (int j = 0; j < living_count; j++) {
      if (living[j].buffer->last >= blocks[i].buffer->first) living[kept++] = living[j];
    }
    place(living, kept, blocks[i]);
    living_count = kept + 1;
    size = mr_max(size, blocks[i].buffer->offset + blocks[i].size);
  }
  int64_t header_size = frame ? MR_BUFFER_ALIGNMENT : 0;
  for (int i = 0; i < count; i++) blocks[i].buffer->offset += header_size;
  return header_size + size;
}

void mr_lay_out_arena(mr_native_plan *plan) {
  for (int i = plan->frames.count - 1; i >= 0; i--) {
    mr_arena *scratch = mr_arena_create_child(plan->arena);
    plan->frames.items[i]->size = lay_out(plan, scratch, plan->frames.items[i]);
    mr_arena_destroy(scratch);
  }
  plan->arena_size = lay_out(plan, plan->arena, NULL);
}
