// A chain grows forwards from its seed, through every user that can be divided to match. It is
// then cut back to the ops that large tensors pass through, and takes in the producers that serve
// it alone. No op outside it lies on a path between two members.
#include "compiler/passes/chains.h"

#include "compiler/passes/match.h"

enum {
  OPS_BEFORE = 64,
  OPS_AFTER = 512,  // These bound the search.
  LARGE_SHARE = 4,  // A tensor is large if it has this fraction of the seed's bytes.
  PARTIAL_SHARE = 32,
};

typedef struct finder {
  mr_arena *arena;
  mr_chain chain;
  mr_block *block;
  int64_t seed_bytes;
} finder;

static mr_link *member_link(const mr_chain *chain, const mr_op *op) {
  mr_link *link = mr_map_get(&chain->links_by_op, op);
  return link && link->is_member ? link : NULL;
}

mr_link *mr_chain_member(const mr_chain *chain, const mr_value *value) {
  return member_link(chain, value->producer);
}

static bool is_large(const finder *f, const mr_value *value) {
  return mr_type_byte_size(value->type) >= f->seed_bytes / LARGE_SHARE;
}

static void add_links(finder *f, mr_op *seed) {
  mr_op *op = seed;
  for (int i = 0; i < OPS_BEFORE && op->previous && mr_op_is_pure(op->previous); i++)
    op = op->previous;
  for (int i = 0; i < OPS_BEFORE + OPS_AFTER && op != f->block->last && mr_op_is_pure(op); i++) {
    mr_link *link = MR_NEW(f->arena, mr_link);
    link->op = op;
    MR_PUSH(f->arena, &f->chain.links, link);
    mr_map_put(f->arena, &f->chain.links_by_op, op, link);
    op = op->next;
  }
}

// Marks the users that cannot be members, which are all of them unless the results come in parts.
static void mark_followers(finder *f, const mr_link *link) {
  bool has_parts = link->is_member && link->division.result_axis != MR_WHOLE;
  for (int i = 0; i < link->op->result_count; i++) {
    MR_FOR_EACH_USE (use, link->op->results[i]) {
      const mr_op *user = use->op;
      while (user->block != f->block) user = user->block->parent;
      mr_link *later = mr_map_get(&f->chain.links_by_op, user);
      if (later && (!has_parts || user != use->op)) later->follows = true;
    }
  }
}

static void join_if_divisible(const finder *f, mr_link *link) {
  const mr_op *op = link->op;
  for (int i = 0; i < op->operand_count; i++) {
    const mr_link *source = mr_chain_member(&f->chain, op->operands[i]);
    if (!source) continue;
    int axis = source->division.result_axis;
    link->is_member = link->is_member ? link->division.operand_axes[i] == axis
                                      : mr_divide_by_operand(op, i, axis, &link->division);
    if (link->is_member && link->division.result_axis == MR_WHOLE)
      link->is_member = mr_type_byte_size(op->results[0]->type) <= f->seed_bytes / PARTIAL_SHARE;
    link->follows = !link->is_member;
    if (link->follows) return;
  }
}

static void grow_forwards(finder *f) {
  for (int i = 0; i < f->chain.links.count; i++) {
    mr_link *link = f->chain.links.items[i];
    if (!link->is_member && !link->follows) join_if_divisible(f, link);
    if (link->is_member || link->follows) mark_followers(f, link);
  }
}

typedef struct users {
  int members;
  int others;
  int axis;  // The one along which all the members read it, or MR_WHOLE.
  bool has_product;
  bool has_reduction;
} users;

static bool is_product(const mr_op *op) {
  return op->opcode == MR_OP_DOT_GENERAL || op->opcode == MR_OP_CONVOLUTION;
}

static users count_users(const finder *f, const mr_op *op) {
  users found = {0};
  for (int i = 0; i < op->result_count; i++) {
    MR_FOR_EACH_USE (use, op->results[i]) {
      const mr_link *user = member_link(&f->chain, use->op);
      found.others += !user || user->follows;
      if (!user) continue;
      int axis = user->division.operand_axes[use->operand];
      found.axis = !found.members++ || found.axis == axis ? axis : MR_WHOLE;
      found.has_product |= is_product(use->op);
      found.has_reduction |= use->op->opcode == MR_OP_REDUCE;
    }
  }
  return found;
}

static bool reads_large_member(const finder *f, const mr_op *op) {
  for (int i = 0; i < op->operand_count; i++) {
    if (mr_chain_member(&f->chain, op->operands[i]) && is_large(f, op->operands[i])) return true;
  }
  return false;
}

// Settles an op's part in the chain, once that of all its users is settled.
static void settle(const finder *f, mr_link *link) {
  const mr_op *op = link->op;
  users found = count_users(f, op);
  if (link->is_member && !found.members) {
    // A transpose lets a product store its result in the order that is wanted.
    link->is_member = reads_large_member(f, op) || op->opcode == MR_OP_TRANSPOSE;
    link->follows = !link->is_member;
  } else if (!link->is_member && found.members && !found.others && found.axis != MR_WHOLE) {
    link->is_member =
        is_large(f, op->results[0]) && mr_divide_by_result(op, found.axis, &link->division);
  }
  if (!link->is_member || !found.others) return;
  // A broadcast is done again outside, where it costs nothing.
  link->follows = op->opcode == MR_OP_BROADCAST_IN_DIM;
  link->is_output = !link->follows;
}

// A guess at what fusion would do. What is reduced and also used otherwise tends to be stored.
static bool is_likely_stored(const mr_op *op, users found) {
  bool is_view = mr_opcode_has_trait(op->opcode, MR_INDEX_MAP) && op->opcode != MR_OP_GATHER &&
                 op->opcode != MR_OP_CONCATENATE && op->opcode != MR_OP_PAD;
  if (is_view || op->opcode == MR_OP_CONSTANT) return false;
  return is_product(op) || op->opcode == MR_OP_SCAN || found.has_product ||
         (found.members > 1 && found.has_reduction);
}

// Whether an operand from outside would have been computed inside the op's loop, and now cannot.
static bool was_fused_input(const mr_chain *chain, const mr_op *op, const mr_value *operand) {
  return !is_product(op) && operand->producer && mr_op_is_elementwise(operand->producer) &&
         operand->type->element != MR_BOOL && !mr_chain_member(chain, operand);
}

static void measure_member(finder *f, const mr_link *link) {
  mr_chain *chain = &f->chain;
  const mr_op *op = link->op;
  for (int i = 0; i < op->operand_count; i++) {
    int axis = link->division.operand_axes[i];
    if (axis != MR_WHOLE) {
      chain->units = mr_common_divisor(chain->units, mr_dimension(op->operands[i], axis));
      if (was_fused_input(chain, op, op->operands[i]))
        chain->saved_bytes -= (double)mr_type_byte_size(op->operands[i]->type);
    } else if (is_product(op)) {
      chain->repeated_bytes += (double)mr_type_byte_size(op->operands[i]->type);
    }
  }
  double bytes = (double)mr_type_byte_size(op->results[0]->type);
  if (link->division.result_axis == MR_WHOLE) {
    chain->repeated_bytes += 2 * bytes;
    return;
  }
  chain->units =
      mr_common_divisor(chain->units, mr_dimension(op->results[0], link->division.result_axis));
  if (link->is_output) {
    chain->saved_bytes -= 2 * bytes;  // It may have been fused, and now takes a copy.
  } else if (is_likely_stored(op, count_users(f, op))) {
    chain->saved_bytes += bytes;
    if (bytes > chain->largest_bytes) chain->largest_bytes = bytes;
  }
}

// Elementwise ops alone fuse into one loop, which stores nothing on the way.
static bool breaks_fusion(const mr_op *op) {
  return is_product(op) || op->opcode == MR_OP_REDUCE || op->opcode == MR_OP_SCAN ||
         op->opcode == MR_OP_REDUCE_WINDOW;
}

mr_chain mr_find_chain(mr_arena *arena, mr_op *seed, int axis) {
  finder f = {arena, {{0}}, seed->block, mr_type_byte_size(seed->results[0]->type)};
  mr_division division;
  if (!mr_divide_by_result(seed, axis, &division)) return f.chain;
  add_links(&f, seed);
  *(mr_link *)mr_map_get(&f.chain.links_by_op, seed) = (mr_link){seed, division, true};
  grow_forwards(&f);
  for (int i = f.chain.links.count - 1; i >= 0; i--) settle(&f, f.chain.links.items[i]);
  int count = 0;
  int breaks = 0;
  for (int i = 0; i < f.chain.links.count; i++) {
    const mr_link *link = f.chain.links.items[i];
    if (!link->is_member) continue;
    measure_member(&f, link);
    breaks += breaks_fusion(link->op);
    count = i + 1;
  }
  f.chain.links.count = count;
  if (breaks < 2) f.chain.saved_bytes = 0;
  return f.chain;
}
