// Scalar expressions: what one iteration of a fused loop computes.
//
// Nodes are immutable and shared: asking a graph twice for the same expression gives the same node.
// They have no order and no side effects, and both sides of a select are computed, so every node
// must be safe on any input. The emitter decides which loop a node sits in, and turns it into a
// vector where it varies along the vector axis.
#ifndef MESHRUN_COMPILER_LOOPS_NODE_H
#define MESHRUN_COMPILER_LOOPS_NODE_H

#include "base/element_type.h"
#include "base/list.h"

// The type of positions in tensors and of loop variables, which never overflow.
#define MR_INDEX MR_INVALID_ELEMENT

// Arithmetic has the types MR_BOOL, MR_I8 to MR_I64, MR_U8 to MR_U64, MR_F32 and MR_F64. The
// operands of a binary node have one type, and its signedness picks the instruction.
typedef enum mr_node_kind {
  MR_NODE_CONSTANT,
  // Integers wrap. Floats follow IEEE, and no product is fused with a sum unless it is an FMA.
  MR_NODE_ADD,
  MR_NODE_SUBTRACT,
  MR_NODE_MULTIPLY,
  MR_NODE_DIVIDE,         // For integers, the divisor must not be 0, nor -1 under the least value.
  MR_NODE_REMAINDER,      // Integers only, under the same conditions.
  MR_NODE_MULTIPLY_HIGH,  // The upper half of the full product of two integers.
  MR_NODE_MINIMUM,        // a < b ? a : b, so floats give b where either is NaN.
  MR_NODE_MAXIMUM,        // a > b ? a : b.
  MR_NODE_AND,            // Integers and booleans.
  MR_NODE_OR,
  MR_NODE_XOR,
  MR_NODE_SHIFT_LEFT,   // The amount must be below the width.
  MR_NODE_SHIFT_RIGHT,  // Arithmetic for signed types.
  MR_NODE_EQUAL,        // With a NaN, only NOT_EQUAL is true.
  MR_NODE_NOT_EQUAL,
  MR_NODE_LESS,
  MR_NODE_LESS_EQUAL,
  MR_NODE_COPY_SIGN,  // Floats only, from here to the fused multiply-adds.
  MR_NODE_NEGATE,
  MR_NODE_ABS,
  MR_NODE_SQRT,
  MR_NODE_FLOOR,
  MR_NODE_CEIL,
  MR_NODE_TRUNCATE,
  MR_NODE_ROUND_EVEN,
  MR_NODE_FMA,           // Rounds once on every target, which is slow on those without FMA.
  MR_NODE_MULTIPLY_ADD,  // An FMA where the target has one, and else a product and a sum.
  MR_NODE_COUNT_ONES,
  MR_NODE_LEADING_ZEROS,
  MR_NODE_SELECT,
  // As a C cast. A float that is NaN or out of an integer's range gives some unspecified integer.
  MR_NODE_CONVERT,
  MR_NODE_BITCAST,
  MR_NODE_HALF_TO_FLOAT,  // From the MR_U16 bits of an f16 to MR_F32, and back to nearest even.
  MR_NODE_FLOAT_TO_HALF,
  MR_NODE_CALL,      // A function of libm, called for each lane.
  MR_NODE_FALLBACK,  // See mr_node_fallback.
  // The kinds below are made by index.h and nest.h.
  MR_NODE_VARIABLE,
  MR_NODE_AFFINE,
  MR_NODE_QUOTIENT,
  MR_NODE_MODULO,
  MR_NODE_CLAMP,
  MR_NODE_NONNEGATIVE,
  MR_NODE_LOAD,
  MR_NODE_PARAMETER,
  MR_NODE_REDUCE,
  MR_NODE_RESULT,
  MR_NODE_KIND_COUNT
} mr_node_kind;

typedef struct mr_node {
  mr_node_kind kind;
  mr_element_type type;
  int id;  // In order of creation, so operands have lower ones.
  int operand_count;
  struct mr_node **operands;
  uint64_t bits;     // A constant's encoding, zero-extended. Other kinds say what they keep here.
  const char *name;  // The function that a call calls.
  const int64_t *coefficients;  // Of an affine node's operands.
  uint64_t variables;           // A bit for each loop variable that the value depends on.
  int64_t least;                // Bounds of an index.
  int64_t greatest;
  uint64_t hash;  // Of the structure alone, so equal expressions of two graphs agree.
  int mark;       // Scratch for walks over the graph.
  struct mr_node *replacement;
} mr_node;

typedef struct mr_graph {
  mr_arena *arena;
  mr_node **table;
  int table_size;
  int node_count;
  int last_mark;
} mr_graph;

mr_graph *mr_graph_create(mr_arena *arena);

// These fold constant operands, so a whole function of constants evaluates to a constant.
mr_node *mr_node_bits(mr_graph *graph, mr_element_type type, uint64_t bits);
mr_node *mr_node_integer(mr_graph *graph, mr_element_type type, int64_t value);
mr_node *mr_node_real(mr_graph *graph, mr_element_type type, double value);
mr_node *mr_node_bool(mr_graph *graph, bool value);
mr_node *mr_node_unary(mr_graph *graph, mr_node_kind kind, mr_node *operand);
mr_node *mr_node_binary(mr_graph *graph, mr_node_kind kind, mr_node *left, mr_node *right);

// A select (condition, if true, if false) or a multiply-add (a * b + c).
mr_node *mr_node_ternary(mr_graph *graph, mr_node_kind kind, mr_node *a, mr_node *b, mr_node *c);
mr_node *mr_node_convert(mr_graph *graph, mr_node *operand, mr_element_type type);
mr_node *mr_node_bitcast(mr_graph *graph, mr_node *operand, mr_element_type type);

// Calls one of the functions in kernels/math_functions.h on one or two MR_F64 operands.
mr_node *mr_node_call(mr_graph *graph, const char *name, int count, mr_node *const *operands);

// `is_rare ? slow : usual`, where what only `slow` needs is computed behind a branch that is taken
// when some lane is rare. It serves the odd huge argument of a sine, say.
mr_node *mr_node_fallback(mr_graph *graph, mr_node *is_rare, mr_node *slow, mr_node *usual);

// A node like `model`, which is copied, with no folding. It sets the id and the hash. Unless
// the node is a reduction, which binds some, its variables gain those of its operands.
mr_node *mr_node_intern(mr_graph *graph, const mr_node *model);

static inline bool mr_is_comparison(mr_node_kind kind) {
  return kind >= MR_NODE_EQUAL && kind <= MR_NODE_LESS_EQUAL;
}

static inline bool mr_node_is_constant(const mr_node *node) {
  return node->kind == MR_NODE_CONSTANT;
}

// The value of a constant.
int64_t mr_node_integer_value(const mr_node *constant);
double mr_node_real_value(const mr_node *constant);

#endif
