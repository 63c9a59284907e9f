// Chains of ops that pass large tensors to one another, and can all run one part at a time.
#ifndef MESHRUN_COMPILER_PASSES_CHAINS_H
#define MESHRUN_COMPILER_PASSES_CHAINS_H

#include "compiler/passes/parts.h"

typedef struct mr_link {
  mr_op *op;
  mr_division division;
  bool is_member;
  bool is_output;  // A member whose results are needed outside the chain.
  bool follows;    // It must run after the chain, which it depends on.
} mr_link;

typedef struct mr_chain {
  MR_LIST(mr_link *) links;  // For a run of a block's ops, in order. The last is a member.
  mr_map links_by_op;
  int64_t units;          // Every divided axis has a multiple of this many positions.
  double largest_bytes;   // Of a member's result.
  double saved_bytes;     // Of the tensors that would be stored whole, and now are not.
  double repeated_bytes;  // What each part reads or writes in full, such as weights.
} mr_chain;

// The chain through the result of `seed`, divided along `axis`. It has no links if there is none.
mr_chain mr_find_chain(mr_arena *arena, mr_op *seed, int axis);

// The link of the member that makes `value`, or NULL.
mr_link *mr_chain_member(const mr_chain *chain, const mr_value *value);

#endif
