// Lists everything in a lowered module that the CPU engine cannot run.
#include <string.h>

#include "compiler/passes/match.h"
#include "compiler/passes/transforms.h"

// Whether the op itself, whatever its regions hold, is one that the code generator takes.
static bool is_engine_op(const mr_op *op) {
  switch (op->opcode) {
    case MR_OP_UNIFORM_QUANTIZE:
    case MR_OP_UNIFORM_DEQUANTIZE:
      return false;
    case MR_OP_BITCAST_CONVERT: {
      mr_element_type from = op->operands[0]->type->element;
      mr_element_type to = op->results[0]->type->element;
      return mr_traits(from)->bits == mr_traits(to)->bits && !mr_is_complex(from) &&
             !mr_is_complex(to);
    }
    case MR_OP_OPTIMIZATION_BARRIER:
      return op->operand_count == 1;
    case MR_OP_CONSTANT:
    case MR_OP_AFTER_ALL:
    case MR_OP_REDUCE:
    case MR_OP_REDUCE_WINDOW:
    case MR_OP_DOT_GENERAL:
    case MR_OP_CONVOLUTION:
    case MR_OP_SCATTER:
    case MR_OP_SCAN:
    case MR_OP_WHILE:
    case MR_OP_CASE:
    case MR_OP_KERNEL_CALL:
      return true;
    default:
      return mr_opcode_has_trait(op->opcode, MR_ELEMENTWISE | MR_INDEX_MAP | MR_TERMINATOR);
  }
}

// One kind of op that is lacking, with the first few places where it occurs.
#define MAX_PLACES 3

typedef struct gap {
  const char *what;
  const char *places[MAX_PLACES];
  int count;
} gap;

typedef struct checker {
  mr_arena *scratch;
  mr_map by_text;
  MR_LIST(gap *) gaps;
} checker;

static bool has_static_results(const mr_op *op) {
  for (int i = 0; i < op->result_count; i++) {
    if (!mr_type_is_static(op->results[i]->type)) return false;
  }
  return true;
}

// NULL if the op is supported.
static const char *describe_gap(mr_arena *arena, const mr_op *op) {
  if (op->opcode == MR_OP_CUSTOM_CALL) {
    return mr_arena_format(arena, "the custom call @%s",
                           mr_get_text(op->attributes, "call_target_name", ""));
  }
  if (!has_static_results(op)) return mr_arena_format(arena, "%s with a dynamic shape", op->name);
  if (!is_engine_op(op)) return op->name;
  const mr_op *owner = op->block->parent;
  if (!owner || !mr_op_has_scalar_regions(owner) || mr_op_fits_scalar_region(op)) return NULL;
  return mr_arena_format(arena, "%s in the region of %s", op->name, owner->name);
}

static void add_gap(checker *checker, const char *what, const mr_location *location) {
  void **slot = mr_map_slot(checker->scratch, &checker->by_text, what, strlen(what));
  if (!*slot) {
    *slot = mr_arena_copy(checker->scratch, &(gap){.what = what}, sizeof(gap));
    MR_PUSH(checker->scratch, &checker->gaps, *slot);
  }
  gap *gap = *slot;
  if (gap->count < MAX_PLACES)
    gap->places[gap->count] = mr_location_text(checker->scratch, location);
  gap->count++;
}

static void check_block(checker *checker, const mr_block *block) {
  MR_FOR_EACH_OP (op, block) {
    const char *what = describe_gap(checker->scratch, op);
    if (what) add_gap(checker, what, op->location);
    for (int i = 0; i < op->region_count; i++) check_block(checker, op->regions[i]);
  }
}

static mr_status report(const checker *checker) {
  mr_writer text = {.arena = checker->scratch};
  for (int i = 0; i < checker->gaps.count; i++) {
    const gap *gap = checker->gaps.items[i];
    mr_write_format(&text, "\n  %s, at %s", gap->what, gap->places[0]);
    for (int j = 1; j < mr_min(gap->count, MAX_PLACES); j++) {
      mr_write_format(&text, ", %s", gap->places[j]);
    }
    if (gap->count > MAX_PLACES) mr_write_format(&text, " and %d more", gap->count - MAX_PLACES);
  }
  return mr_status_create(MR_UNIMPLEMENTED, "the CPU engine does not support:%s",
                          mr_writer_text(&text));
}

mr_status mr_check_engine_form(mr_module *module) {
  checker checker = {.scratch = mr_arena_create_child(module->arena)};
  const mr_function *entry = mr_module_entry(module);
  if (entry) check_block(&checker, entry->body);
  mr_status status = checker.gaps.count ? report(&checker) : MR_OK;
  mr_arena_destroy(checker.scratch);
  return status;
}
