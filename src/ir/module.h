// The IR: a module of functions, whose bodies are blocks of ops in SSA form.
//
// Everything lives in the module's arena, so changing a module needs a guard (base/arena.h).
// A region is always a single block, and may use the values of the blocks around it.
#ifndef MESHRUN_IR_MODULE_H
#define MESHRUN_IR_MODULE_H

#include "base/list.h"
#include "ir/attribute.h"
#include "ir/location.h"
#include "ir/opcode.h"

typedef struct mr_module mr_module;
typedef struct mr_block mr_block;
typedef struct mr_op mr_op;

// One operand of one op, as a link in its value's list.
typedef struct mr_use {
  mr_op *op;
  int operand;
  struct mr_use *next;
  struct mr_use **link;
} mr_use;

typedef struct mr_value {
  const mr_type *type;
  mr_op *producer;  // NULL for a block argument.
  mr_block *block;  // Of a block argument; otherwise NULL.
  int index;        // Among the results or arguments.
  int id;           // Unique in the module and below its value_count, to index side tables.
  mr_use *uses;
  const mr_location *location;  // Of a block argument; JAX keeps the argument's name there.
} mr_value;

struct mr_op {
  mr_opcode opcode;
  int id;  // Unique in the module and below its op_count.
  const char *name;
  int operand_count;
  int result_count;
  int region_count;
  mr_value *const *operands;  // Changed through mr_op_set_operand.
  mr_value **results;
  mr_block **regions;
  const mr_attribute *attributes;  // A dictionary or NULL. Properties are kept here too.
  const mr_location *location;
  mr_block *block;  // NULL while the op is in none.
  mr_op *previous;
  mr_op *next;
  mr_use *operand_uses;
};

struct mr_block {
  MR_LIST(mr_value *) arguments;
  mr_op *first;
  mr_op *last;                   // The terminator, once the block is complete.
  mr_op *parent;                 // The op whose region this is, or NULL.
  struct mr_function *function;  // The function whose body this is, or NULL.
};

typedef struct mr_function_result {
  const mr_type *type;
  const mr_attribute *attributes;
} mr_function_result;

typedef struct mr_function {
  const char *name;
  bool is_public;
  mr_block *body;                                     // A declaration's has arguments and no ops.
  MR_LIST(const mr_attribute *) argument_attributes;  // A dictionary or NULL for each argument.
  MR_LIST(mr_function_result) results;
  const mr_attribute *attributes;
  const mr_location *location;
} mr_function;

struct mr_module {
  mr_arena *arena;
  const char *name;  // Or NULL.
  const mr_attribute *attributes;
  const mr_location *location;
  mr_block *globals;  // Top-level ops other than functions, such as sdy.mesh.
  MR_LIST(mr_function *) functions;
  mr_map functions_by_name;
  int op_count;
  int value_count;
};

// The body may erase or move the current op, and insert before it.
#define MR_FOR_EACH_OP(op, block)                                                         \
  for (mr_op *op = (block)->first, *op##_next = NULL; op && (op##_next = op->next, true); \
       op = op##_next)
#define MR_FOR_EACH_OP_BACKWARD(op, block)               \
  for (mr_op *op = (block)->last, *op##_previous = NULL; \
       op && (op##_previous = op->previous, true); op = op##_previous)
// The body may change the current use.
#define MR_FOR_EACH_USE(use, value)                                                            \
  for (mr_use *use = (value)->uses, *use##_next = NULL; use && (use##_next = use->next, true); \
       use = use##_next)

// An empty module in `arena`, with which it goes.
mr_module *mr_module_create_in(mr_arena *arena);

// NULL if there is none.
mr_function *mr_module_find_function(const mr_module *module, const char *name);

// `main`, or else the only public function, or else the only function, or else NULL.
mr_function *mr_module_entry(const mr_module *module);

// A private function with an empty body. The name is copied, and gets a suffix if it is taken.
mr_function *mr_module_add_function(mr_module *module, const char *name);

// Removes the functions for which `keep` returns false.
void mr_module_filter_functions(mr_module *module,
                                bool (*keep)(const mr_function *function, void *state),
                                void *state);

mr_value *mr_function_add_argument(mr_module *module, mr_function *function, const mr_type *type,
                                   const mr_attribute *attributes);
void mr_function_add_result(mr_module *module, mr_function *function, const mr_type *type,
                            const mr_attribute *attributes);

mr_block *mr_block_create(mr_module *module);
mr_value *mr_block_add_argument(mr_module *module, mr_block *block, const mr_type *type);

// Puts `op` before `before`, or last if that is NULL, taking it from any block that it was in.
void mr_block_insert(mr_block *block, mr_op *before, mr_op *op);

// An op in no block. It copies both lists. For MR_OP_UNKNOWN, the caller sets the name.
mr_op *mr_op_create(mr_module *module, mr_opcode opcode, int operand_count,
                    mr_value *const *operands, int result_count,
                    const mr_type *const *result_types);

// Appends `region`, taking it from any op that had it. That op keeps an empty block in its place.
void mr_op_add_region(mr_module *module, mr_op *op, mr_block *region);

void mr_op_set_operand(mr_op *op, int index, mr_value *value);
void mr_op_set_operands(mr_module *module, mr_op *op, int count, mr_value *const *operands);

// `name` must outlive the module. A NULL `value` removes the attribute.
void mr_op_set_attribute(mr_module *module, mr_op *op, const char *name, const mr_attribute *value);

// Takes `op` from its block, and drops the uses that it and its regions make.
void mr_op_erase(mr_op *op);

// Gives the users of each result the matching replacement, and erases `op`.
void mr_op_replace(mr_op *op, mr_value *const *replacements);

bool mr_op_is_used(const mr_op *op);

// Whether the op, or one in its regions, must run even if unused. Calls and unknown ops must.
bool mr_op_has_side_effect(const mr_op *op);

// An error that names the op and its source line.
mr_status mr_op_error(const mr_op *op, mr_status_code code, const char *format, ...) MR_PRINTF(3);

void mr_value_replace_uses(mr_value *value, mr_value *replacement);

// The block that defines the value.
mr_block *mr_value_block(const mr_value *value);

// The producer if it has this opcode, or NULL.
mr_op *mr_value_made_by(const mr_value *value, mr_opcode opcode);

// The dense attribute of a constant, or NULL.
const mr_attribute *mr_value_constant(const mr_value *value);

static inline bool mr_value_has_one_use(const mr_value *value) {
  return value->uses && !value->uses->next;
}

static inline mr_integers mr_shape(const mr_value *value) {
  return value->type->shape;
}

static inline int mr_rank(const mr_value *value) {
  return value->type->shape.count;
}

static inline int64_t mr_dimension(const mr_value *value, int64_t axis) {
  return value->type->shape.items[axis];
}

#endif
