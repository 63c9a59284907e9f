#include "compiler/loops/print.h"

#include <inttypes.h>

static void print_index(mr_writer *writer, const mr_node *node) {
  switch (node->kind) {
    case MR_NODE_CONSTANT:
      mr_write_format(writer, "%" PRId64, node->least);
      break;
    case MR_NODE_VARIABLE:
      mr_write_format(writer, "v%d", (int)node->bits);
      break;
    case MR_NODE_AFFINE:
      for (int i = 0; i < node->operand_count; i++) {
        mr_write_format(writer, "%" PRId64 "*", node->coefficients[i]);
        print_index(writer, node->operands[i]);
        mr_write_text(writer, " + ");
      }
      mr_write_format(writer, "%" PRId64, (int64_t)node->bits);
      break;
    case MR_NODE_CLAMP:
      mr_write_text(writer, "clamp(");
      print_index(writer, node->operands[0]);
      mr_write_text(writer, ")");
      break;
    case MR_NODE_QUOTIENT:
    case MR_NODE_MODULO:
      mr_write_text(writer, "((");
      print_index(writer, node->operands[0]);
      mr_write_format(writer, ") %c %" PRIu64 ")", node->kind == MR_NODE_MODULO ? '%' : '/',
                      node->bits);
      break;
    default:
      mr_write_text(writer, "data");
  }
}

static void print_loops(mr_writer *writer, int count, mr_node *const *variables,
                        const mr_vector_plan *plan, const mr_node *parallel) {
  for (int i = 0; i < count; i++) {
    mr_write_format(writer, " v%d<%" PRId64, (int)variables[i]->bits, mr_extent(variables[i]));
    if (plan && plan->variable == variables[i]) mr_write_format(writer, "(%d lanes)", plan->lanes);
    if (parallel == variables[i]) mr_write_text(writer, "(parallel)");
  }
}

static void print_access(mr_writer *writer, const char *verb, int buffer, const mr_node *index) {
  mr_write_format(writer, "\n    %s b%d[", verb, buffer);
  print_index(writer, index);
  mr_write_text(writer, "]");
}

static void print_nest(mr_writer *writer, const mr_nest *nest) {
  mr_write_format(writer, "  %d nodes, for", nest->nodes.count);
  print_loops(writer, nest->loops.count, nest->loops.items, &nest->vector, nest->parallel);
  for (int i = 0; i < nest->nodes.count; i++) {
    const mr_node *node = nest->nodes.items[i];
    if (node->kind == MR_NODE_LOAD)
      print_access(writer, "load", (int)node->bits, node->operands[0]);
    if (node->kind != MR_NODE_REDUCE) continue;
    mr_reduction reduction = mr_node_reduction(node);
    mr_write_text(writer, "\n    reduce");
    print_loops(writer, reduction.variable_count, reduction.variables,
                mr_map_get(&nest->reduction_plans, node), NULL);
  }
  for (int i = 0; i < nest->writes.count; i++) {
    const mr_store_set *write = &nest->writes.items[i];
    for (const mr_store *store = write->stores; store < write->stores + write->count; store++) {
      print_access(writer, store->combined ? "update" : "store", store->buffer, store->index);
    }
  }
  mr_write_text(writer, "\n");
}

void mr_print_loops(mr_writer *writer, const mr_loops *loops) {
  mr_write_format(writer, "  %s, time %.0f, up to %" PRId64 " tasks\n",
                  loops->is_unrolled ? "unrolled" : "loops", loops->time, loops->most_tasks);
  for (int i = 0; i < loops->nests.count; i++) print_nest(writer, &loops->nests.items[i]);
}
