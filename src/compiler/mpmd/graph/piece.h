// Pieces of computation: closed blocks, of which equal ones exist once.
//
// Each way of deriving a piece from others is remembered. So the work on a stage is done once,
// however many microbatches run it. Everything here needs a guard.
#ifndef MESHRUN_COMPILER_MPMD_GRAPH_PIECE_H
#define MESHRUN_COMPILER_MPMD_GRAPH_PIECE_H

#include "ir/builder.h"

typedef MR_LIST(int) mr_int_list;
typedef MR_LIST(mr_value *) mr_residual_list;

typedef struct mr_piece {
  int id;
  const mr_block *body;  // It ends in a func.return, and uses no outer value.
  int argument_count;
  int result_count;
  bool has_effect;
  const int *echoed_arguments;  // For each result, the argument that it is, or -1.
  const int *first_results;     // For each result, the first one that is the same value.
} mr_piece;

// Start one as `{.module = module, .arena = module->arena}`.
typedef struct mr_piece_library {
  mr_module *module;  // Owns the ops, and has the functions that they refer to.
  mr_arena *arena;
  MR_LIST(const mr_piece *) pieces;
  mr_map by_structure;
  mr_map attributes;
  mr_map compositions;
  mr_map slices;
  mr_map splits;
  mr_int_list key;
} mr_piece_library;

// The number that is kept for a key, -1 at first. It stays where it is.
int *mr_number_slot(mr_arena *arena, mr_map *map, const void *key, size_t key_size);

// Appends to a new block, which mr_piece_finish ends and turns into a piece.
mr_builder mr_piece_start(mr_piece_library *library, const mr_location *location);
const mr_piece *mr_piece_finish(mr_piece_library *library, const mr_builder *builder, int count,
                                mr_value *const *results);

static inline const mr_type *mr_piece_result_type(const mr_piece *piece, int index) {
  return piece->body->last->operands[index]->type;
}

// Runs several pieces in a row. A recipe lists the number of arguments and of parts; then for each
// part its id and its operands; then the results. Values are numbered with the arguments first, in
// the order of their first uses, and then the parts' results.
const mr_piece *mr_piece_compose(mr_piece_library *library, const mr_int_list *recipe);

typedef struct mr_piece_slice {
  const mr_piece *piece;
  const int *arguments;  // Which of the original's it still takes.
} mr_piece_slice;

// What is needed for the results whose flags are set, and for the effects.
mr_piece_slice mr_piece_keep(mr_piece_library *library, const mr_piece *piece,
                             const bool *is_wanted);

// Both halves give all the original's results, of which each is to be taken from one. The first
// also gives residuals, which the second takes after the original's arguments.
typedef struct mr_piece_halves {
  const mr_piece *first;
  const mr_piece *second;
  const bool *is_from_first;
} mr_piece_halves;

// With these values of the piece as the residuals. It leaves `is_from_first` NULL.
mr_piece_halves mr_piece_split_at(mr_piece_library *library, const mr_piece *piece,
                                  mr_residual_list residuals);

// The first half does what the flagged results need. NULL if either half would have no work.
const mr_piece_halves *mr_piece_split(mr_piece_library *library, const mr_piece *piece,
                                      const bool *is_urgent);

// Whether an op of this kind makes a constant from constants at no cost worth saving.
bool mr_opcode_spreads_constants(mr_opcode opcode);
bool mr_value_is_cheap_constant(const mr_value *value);

#endif
