// Loops that differ only in a constant, as the layers of a deep network may, are each compiled by
// themselves. Where there are very many, this makes them read it from memory, so that they are
// equal.
#include "compiler/passes/build.h"
#include "compiler/passes/match.h"
#include "compiler/passes/rewrite.h"
#include "compiler/passes/transforms.h"

enum {
  FEWEST_CONSTANTS = 128,  // More than the coefficients of any one function.
  FEWEST_ELEMENTS = 256,   // Smaller ops are unrolled in place.
};

typedef struct census {
  mr_arena *arena;
  mr_map counts;  // By the constant's type and its user's opcode.
} census;

// The count of the constants that are used as this op's is, or NULL if it is no candidate.
static int *count_of_kind(census *c, const mr_op *op) {
  if (op->opcode != MR_OP_CONSTANT || !mr_match_splat(op->results[0])) return NULL;
  const mr_value *value = op->results[0];
  bool is_wide_float = value->type->element == MR_F32 || value->type->element == MR_F64;
  if (!is_wide_float || mr_element_count(value) < FEWEST_ELEMENTS || !mr_value_has_one_use(value))
    return NULL;
  mr_opcode user = value->uses->op->opcode;
  if (user != MR_OP_ADD && user != MR_OP_SUBTRACT && user != MR_OP_MULTIPLY && user != MR_OP_DIVIDE)
    return NULL;
  uint64_t key[] = {mr_type_hash(value->type), user};
  void **slot = mr_map_slot(c->arena, &c->counts, key, sizeof key);
  if (!*slot) *slot = MR_NEW(c->arena, int);
  return *slot;
}

static mr_status count_constant(const mr_builder *builder, mr_op *op, void *state) {
  (void)builder;
  int *count = count_of_kind(state, op);
  if (count) ++*count;
  return MR_OK;
}

static mr_status load_constant(const mr_builder *builder, mr_op *op, void *state) {
  const int *count = count_of_kind(state, op);
  if (!count || *count < FEWEST_CONSTANTS) return MR_OK;
  const mr_value *splat = op->results[0];
  mr_arena *arena = builder->module->arena;
  const mr_type *type = mr_type_with_shape(arena, splat->type, MR_NO_INTEGERS);
  mr_value *scalar =
      mr_build_constant(builder, mr_splat_attribute(arena, type, mr_value_constant(splat)->data));
  scalar = mr_build_value(builder, MR_OP_OPTIMIZATION_BARRIER, 1, &scalar, type, NULL, NULL);
  return mr_replace_with(op, mr_build_filled(builder, scalar, mr_shape(splat)));
}

mr_status mr_load_constants(mr_module *module) {
  census c = {mr_arena_create_child(module->arena)};
  mr_status status = mr_rewrite_module(module, count_constant, &c);
  if (!status) status = mr_rewrite_module(module, load_constant, &c);
  mr_arena_destroy(c.arena);
  return status;
}
