#include "compiler/count_work.h"

#include <math.h>

#include "compiler/passes/counters.h"
#include "compiler/passes/match.h"
#include "ir/cost.h"

typedef struct counter {
  mr_arena *arena;
  mr_device_work work;
  MR_LIST(mr_traffic) traffic;
} counter;

static bool is_product(const mr_op *op) {
  static const mr_opcode products[] = {MR_OP_DOT_GENERAL, MR_OP_CONVOLUTION,      MR_OP_RAGGED_DOT,
                                       MR_OP_EINSUM,      MR_OP_TRIANGULAR_SOLVE, MR_OP_CHOLESKY,
                                       MR_OP_FFT};
  for (size_t i = 0; i < MR_COUNT_OF(products); i++) {
    if (products[i] == op->opcode) return true;
  }
  return false;
}

static bool fuses_into_users(const mr_op *op) {
  return op->opcode == MR_OP_CONSTANT ||
         mr_opcode_has_trait(op->opcode, MR_ELEMENTWISE | MR_INDEX_MAP);
}

static bool fuses_operands(const mr_op *op) {
  return fuses_into_users(op) || op->opcode == MR_OP_REDUCE || op->opcode == MR_OP_REDUCE_WINDOW;
}

// A product reads through these as it goes.
static bool is_view(const mr_op *op) {
  return op->opcode == MR_OP_RESHAPE || op->opcode == MR_OP_TRANSPOSE ||
         op->opcode == MR_OP_SLICE || op->opcode == MR_OP_DYNAMIC_SLICE;
}

static bool is_stored(const mr_value *value) {
  if (!value->producer || !fuses_into_users(value->producer)) return true;
  for (const mr_use *use = value->uses; use; use = use->next) {
    if (!fuses_operands(use->op) && !is_view(value->producer)) return true;
  }
  return false;
}

// A stored value is read once for all the fused ops that use it.
static double fused_reads(const mr_value *value) {
  if (!is_stored(value)) return 0;
  double bytes = 0;
  for (const mr_use *use = value->uses; use; use = use->next) {
    if (fuses_operands(use->op)) bytes = fmax(bytes, mr_operand_bytes(use->op, use->operand));
  }
  return bytes;
}

static double moved_bytes(const mr_op *op) {
  double bytes = 0;
  for (int i = 0; !fuses_operands(op) && i < op->operand_count; i++) {
    bytes += mr_operand_bytes(op, i);
  }
  for (int i = 0; i < op->result_count; i++) {
    if (is_stored(op->results[i])) bytes += mr_written_bytes(op->results[i]);
  }
  return bytes;
}

// The rows of the table are groups, or pairs of a source and a target.
static int64_t widest_span(const mr_attribute *table) {
  int64_t width = table->type->shape.items[1];
  int64_t span = 1;
  for (int64_t row = 0; row < table->type->shape.items[0]; row++) {
    int64_t least = INT64_MAX;
    int64_t greatest = 0;
    for (int64_t i = row * width; i < (row + 1) * width; i++) {
      int64_t position = mr_load_integer(table->type->element, mr_dense_element(table, i), 0);
      if (position >= 0) least = mr_min(least, position);
      greatest = mr_max(greatest, position);
    }
    if (least <= greatest) span = mr_max(span, greatest - least + 1);
  }
  return span;
}

// The bytes are those of a ring, and the hops those of recursive doubling.
static void count_collective(counter *counter, const mr_op *op, double runs) {
  bool is_permute = op->opcode == MR_OP_COLLECTIVE_PERMUTE;
  const mr_attribute *table =
      mr_get(op->attributes, is_permute ? "source_target_pairs" : "replica_groups");
  if (!table || table->kind != MR_ATTRIBUTE_DENSE || table->type->shape.count != 2) return;
  double members = (double)mr_max(table->type->shape.items[1], 1);
  double results = 0;
  for (int i = 0; i < op->result_count; i++) results += mr_written_bytes(op->results[i]);
  double share = is_permute                           ? 1
                 : op->opcode == MR_OP_REDUCE_SCATTER ? members - 1
                                                      : (members - 1) / members;
  double passes = runs * (op->opcode == MR_OP_ALL_REDUCE ? 2 : 1);
  MR_PUSH(counter->arena, &counter->traffic,
          (mr_traffic){passes * share * results, passes * ceil(log2(members)), widest_span(table)});
}

static void count_block(counter *counter, const mr_block *block, double runs);

// Each of several branches is taken as equally likely.
static void count_regions(counter *counter, const mr_op *op, double runs) {
  double share = 1.0 / op->region_count;
  if (op->opcode == MR_OP_WHILE) {
    int64_t trips = mr_trip_count(op);
    counter->work.unknown_loop_count += trips < 0;
    share = trips < 0 ? 1 : (double)trips;
  }
  for (int i = 0; i < op->region_count; i++) count_block(counter, op->regions[i], runs * share);
}

static void count_block(counter *counter, const mr_block *block, double runs) {
  mr_device_work *work = &counter->work;
  for (int i = 0; i < block->arguments.count; i++) {
    work->other_bytes += runs * fused_reads(block->arguments.items[i]);
  }
  for (const mr_op *op = block->first; op && op->next; op = op->next) {
    if (mr_op_is_control_flow(op) || op->opcode == MR_OP_ASYNC_START) {
      count_regions(counter, op, runs);
    } else if (mr_opcode_has_trait(op->opcode, MR_COLLECTIVE)) {
      count_collective(counter, op, runs);
    } else if (is_product(op)) {
      work->product_flops += runs * mr_op_flops(op);
      work->product_bytes += runs * moved_bytes(op);
    } else if (!mr_op_is_annotation(op)) {
      work->other_bytes += runs * moved_bytes(op);
    }
    for (int i = 0; i < op->result_count; i++) {
      work->other_bytes += runs * fused_reads(op->results[i]);
    }
  }
}

mr_device_work mr_count_work(mr_arena *arena, const mr_module *module) {
  counter counter = {arena};
  count_block(&counter, mr_module_entry(module)->body, 1);
  counter.work.traffic = counter.traffic.items;
  counter.work.traffic_count = counter.traffic.count;
  return counter.work;
}
