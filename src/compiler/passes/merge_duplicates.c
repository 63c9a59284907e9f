// Common subexpressions: an op gives way to an equal one that is sure to have run before it.
#include "base/hash.h"
#include "compiler/passes/match.h"
#include "compiler/passes/transforms.h"

// Large constants that begin alike hash alike, so the search among equal hashes is cut short.
#define MAX_CANDIDATES 16

// Entries form a stack, which is popped on leaving a region.
typedef struct entry {
  mr_op *op;
  uint64_t hash;
  int next;  // The earlier entry of the same bucket, or 0.
} entry;

typedef struct merger {
  entry *entries;
  int entry_count;
  int first_visible;  // Only loops and branches reuse the values around them.
  int *buckets;
  uint64_t mask;
  const mr_value **twins;  // By value id: its match in the region that it is being compared with.
} merger;

static bool commutes(const mr_op *op) {
  return mr_opcode_has_trait(op->opcode, MR_COMMUTATIVE);
}

static uint64_t hash_op(const mr_op *op) {
  uint64_t hash = mr_hash_combine(op->opcode, mr_attribute_hash(op->attributes));
  hash = mr_hash_combine(hash, mr_type_hash(op->results[0]->type));
  if (commutes(op)) {
    hash = mr_hash_combine(hash, (uint64_t)mr_min(op->operands[0]->id, op->operands[1]->id));
    return mr_hash_combine(hash, (uint64_t)mr_max(op->operands[0]->id, op->operands[1]->id));
  }
  for (int i = 0; i < op->operand_count; i++) {
    hash = mr_hash_combine(hash, (uint64_t)op->operands[i]->id);
  }
  return hash;
}

static bool ops_equal(merger *merger, const mr_op *a, const mr_op *b, bool is_nested);

static bool blocks_equal(merger *merger, const mr_block *a, const mr_block *b) {
  if (a->arguments.count != b->arguments.count) return false;
  for (int i = 0; i < a->arguments.count; i++) {
    if (!mr_type_equal(a->arguments.items[i]->type, b->arguments.items[i]->type)) return false;
    merger->twins[a->arguments.items[i]->id] = b->arguments.items[i];
  }
  const mr_op *left = a->first;
  const mr_op *right = b->first;
  for (; left && right; left = left->next, right = right->next) {
    if (!ops_equal(merger, left, right, true)) return false;
    for (int i = 0; i < left->result_count; i++) {
      merger->twins[left->results[i]->id] = right->results[i];
    }
  }
  return !left && !right;
}

static bool operands_equal(const merger *merger, const mr_op *a, const mr_op *b, bool is_nested) {
  if (commutes(a) && a->operands[0] == b->operands[1] && a->operands[1] == b->operands[0]) {
    return true;
  }
  for (int i = 0; i < a->operand_count; i++) {
    if (a->operands[i] == b->operands[i]) continue;
    if (!is_nested || merger->twins[a->operands[i]->id] != b->operands[i]) return false;
  }
  return true;
}

static bool ops_equal(merger *merger, const mr_op *a, const mr_op *b, bool is_nested) {
  if (a->opcode != b->opcode || a->operand_count != b->operand_count) return false;
  if (a->result_count != b->result_count || a->region_count != b->region_count) return false;
  if (!operands_equal(merger, a, b, is_nested)) return false;
  for (int i = 0; i < a->result_count; i++) {
    if (!mr_type_equal(a->results[i]->type, b->results[i]->type)) return false;
  }
  if (!mr_attribute_equal(a->attributes, b->attributes)) return false;
  for (int i = 0; i < a->region_count; i++) {
    if (!blocks_equal(merger, a->regions[i], b->regions[i])) return false;
  }
  return true;
}

static void merge_op(merger *merger, mr_op *op) {
  uint64_t hash = hash_op(op);
  int *bucket = &merger->buckets[hash & merger->mask];
  int index = *bucket;
  for (int tries = 0; index >= merger->first_visible && tries < MAX_CANDIDATES; tries++) {
    const entry *earlier = &merger->entries[index];
    if (earlier->hash == hash && ops_equal(merger, op, earlier->op, false)) {
      mr_op_replace(op, earlier->op->results);
      return;
    }
    index = earlier->next;
  }
  merger->entries[merger->entry_count] = (entry){op, hash, *bucket};
  *bucket = merger->entry_count++;
}

static void merge_block(merger *merger, mr_block *block) {
  int first_own = merger->entry_count;
  int first_visible = merger->first_visible;
  if (!block->parent || !mr_op_is_control_flow(block->parent)) merger->first_visible = first_own;
  MR_FOR_EACH_OP (op, block) {
    for (int i = 0; i < op->region_count; i++) merge_block(merger, op->regions[i]);
    if (op->result_count == 0 || op->opcode == MR_OP_OPTIMIZATION_BARRIER) continue;
    if (mr_op_is_pure(op)) merge_op(merger, op);
  }
  while (merger->entry_count > first_own) {
    const entry *last = &merger->entries[--merger->entry_count];
    merger->buckets[last->hash & merger->mask] = last->next;
  }
  merger->first_visible = first_visible;
}

mr_status mr_merge_duplicates(mr_module *module) {
  mr_arena *scratch = mr_arena_create_child(module->arena);
  size_t bucket_count = 16;
  while (bucket_count < (size_t)module->op_count) bucket_count *= 2;
  merger merger = {.entries = MR_NEW_ARRAY(scratch, entry, module->op_count + 1),
                   .entry_count = 1,
                   .buckets = MR_NEW_ARRAY(scratch, int, bucket_count),
                   .mask = bucket_count - 1,
                   .twins = MR_NEW_ARRAY(scratch, const mr_value *, module->value_count)};
  for (int i = 0; i < module->functions.count; i++) {
    merge_block(&merger, module->functions.items[i]->body);
  }
  mr_arena_destroy(scratch);
  return MR_OK;
}
