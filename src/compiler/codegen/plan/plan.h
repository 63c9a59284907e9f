// A program as steps over planned memory: what the emitter turns into native functions.
#ifndef MESHRUN_COMPILER_CODEGEN_PLAN_PLAN_H
#define MESHRUN_COMPILER_CODEGEN_PLAN_PLAN_H

#include "base/bytes.h"
#include "compiler/codegen/fusion/group_loops.h"

typedef enum mr_buffer_kind {
  MR_BUFFER_ARENA,     // At `offset` in the arena.
  MR_BUFFER_EXTERNAL,  // Entry `offset` of the caller's arguments and results.
  MR_BUFFER_CONSTANT,  // At `offset` in the constants.
  MR_BUFFER_MERGED,    // Has become one with `parent`.
  MR_BUFFER_CARRY,     // `parent`, as seen inside a loop.
  MR_BUFFER_INDIRECT,  // Its address is kept in `slot`. It starts out in `parent`.
} mr_buffer_kind;

typedef struct mr_buffer {
  mr_buffer_kind kind;
  int64_t size;
  int64_t offset;
  struct mr_buffer *parent;
  struct mr_buffer *slot;
  struct mr_buffer *frame;  // Stands in for the arena, if it is a temporary of a loop over tiles.
  bool is_writable;
  int first;  // The positions between which it holds something that is needed.
  int last;
  const struct mr_step
      *first_writer;  // If that is a map, which writes it as output `first_output`.
  int first_output;
} mr_buffer;

typedef struct mr_place {
  mr_buffer *buffer;
  int64_t offset;
} mr_place;

typedef struct mr_copy {
  mr_place from;
  mr_place to;
  int64_t size;
} mr_copy;

typedef MR_LIST(mr_copy) mr_copy_list;

typedef struct mr_sequence {
  MR_LIST(struct mr_step *) steps;
  const mr_block *block;  // NULL for a segment.
  struct mr_step *parent;
  mr_copy_list final_copies;  // Take what the block yields to where it is expected.
  int begin;
  int end;
} mr_sequence;

typedef enum mr_step_kind {
  MR_STEP_LOOPS,
  MR_STEP_CALL,
  MR_STEP_VIEW,
  MR_STEP_WHILE,
  MR_STEP_CASE,
  MR_STEP_SEGMENT,  // A run of steps in a native function of its own.
} mr_step_kind;

// Two buffers that change places after each iteration.
typedef struct mr_swap {
  mr_buffer *current;
  mr_buffer *next;
} mr_swap;

typedef enum mr_routine_kind {
  MR_ROUTINE_SEQUENCE,  // Of type mr_native_entry.
  MR_ROUTINE_TASK,
  MR_ROUTINE_EPILOGUE,
  MR_ROUTINE_COMPARATOR,
} mr_routine_kind;

// A native function.
typedef struct mr_routine {
  mr_routine_kind kind;
  const char *name;
  const mr_sequence *sequence;
  const mr_fused *fused;
  double size;
} mr_routine;

typedef struct mr_step {
  mr_step_kind kind;
  const mr_op *op;
  const mr_group *group;
  const mr_fused *fused;      // The loops, or a call's epilogue or comparator, or NULL.
  const mr_routine *routine;  // Of those, unless they are unrolled in place; or of a segment.
  mr_sequence *sequences;
  int sequence_count;
  mr_copy_list first_copies;  // For what the step overwrites and others still need.
  MR_LIST(mr_swap) swaps;
  mr_buffer *frame;    // Of a loop over tiles, whose body is `routine`. Each thread has a copy.
  int64_t band_count;  // Not zero for a loop that sweeps: see sweeps.h.
  int64_t sweep_depth;
  mr_sequence *owner;
  int site;
  int probe;                  // Its number among the steps that a profile times, or 0.
  bool leaves_probe;          // Otherwise the next step's probe ends it.
  int64_t parameters_offset;  // Of a call, in the constants.
  int begin;
  int end;
} mr_step;

typedef struct mr_stored_use {
  const mr_sequence *sequence;
  int position;  // The end of the outermost loop that comes back to the use, if there is one.
} mr_stored_use;

// A value that steps pass to one another.
typedef struct mr_stored {
  mr_place place;
  const mr_value *root;  // The value whose memory a view shares, or else the value itself.
  const mr_sequence *sequence;
  MR_LIST(mr_stored_use) uses;  // Of a root, with those of its views.
  const mr_step *taken_by;      // The last step to overwrite it.
  const mr_routine *routine;    // The one that computes it.
  bool is_in_memory;            // Otherwise it lives in that routine's registers alone.
} mr_stored;

typedef struct mr_native_plan {
  mr_arena *arena;
  int vector_bytes;
  const mr_function *function;
  mr_sequence body;
  mr_stored *values;  // By id.
  MR_LIST(mr_buffer *) buffers;
  MR_LIST(mr_buffer *) frames;  // Outer ones first.
  MR_LIST(mr_routine *) routines;
  MR_LIST(const char *) sites;
  mr_writer constants;
  int64_t arena_size;
} mr_native_plan;

static inline mr_stored *mr_stored_of(const mr_native_plan *plan, const mr_value *value) {
  return &plan->values[value->id];
}

static inline int64_t mr_byte_size(const mr_value *value) {
  return mr_type_byte_size(value->type);
}

// Whether loops and branches pass a value of this shape in registers.
bool mr_passes_in_registers(const mr_native_plan *plan, const mr_value *value);

// The value whose memory the step's result number `result` starts from and overwrites, or NULL.
const mr_value *mr_step_target(const mr_step *step, int result);

// What a step defines and what it reads, apart from its sequences. A read may be listed twice.
mr_value_list mr_step_results(mr_arena *arena, const mr_step *step);
mr_value_list mr_step_reads(mr_arena *arena, const mr_step *step);

#endif
