#include "compiler/loops/index.h"

#include <stdlib.h>

typedef struct term {
  mr_node *atom;
  int64_t coefficient;
} term;

typedef struct sum {
  MR_LIST(term) terms;
  int64_t constant;
} sum;

mr_node *mr_index_constant(mr_graph *graph, int64_t value) {
  return mr_node_bits(graph, MR_INDEX, (uint64_t)value);
}

mr_node *mr_index_variable(mr_graph *graph, int number, int64_t extent) {
  if (extent == 1) return mr_index_constant(graph, 0);
  mr_node model = {MR_NODE_VARIABLE, MR_INDEX, .bits = (uint64_t)number,
                   .variables = (uint64_t)1 << number, .greatest = extent - 1};
  return mr_node_intern(graph, &model);
}

mr_terms mr_index_terms(mr_node *const *index) {
  static const int64_t one = 1;
  const mr_node *node = *index;
  if (mr_node_is_constant(node)) return (mr_terms){.constant = (int64_t)node->bits};
  if (node->kind != MR_NODE_AFFINE) return (mr_terms){1, index, &one, 0};
  return (mr_terms){node->operand_count, node->operands, node->coefficients, (int64_t)node->bits};
}

bool mr_index_distance(mr_node *first, mr_node *second, int64_t *out_distance) {
  mr_terms a = mr_index_terms(&first);
  mr_terms b = mr_index_terms(&second);
  *out_distance = b.constant - a.constant;
  for (int i = 0; i < a.count && a.count == b.count; i++) {
    if (a.atoms[i] != b.atoms[i] || a.coefficients[i] != b.coefficients[i]) return false;
  }
  return a.count == b.count;
}

bool mr_index_stride(mr_node *index, const mr_node *variable, int64_t *out_stride) {
  mr_terms terms = mr_index_terms(&index);
  *out_stride = 0;
  for (int i = 0; i < terms.count; i++) {
    if (terms.atoms[i] == variable) {
      *out_stride = terms.coefficients[i];
    } else if (terms.atoms[i]->variables & variable->variables) {
      return false;
    }
  }
  return true;
}

static term *find_term(const sum *total, const mr_node *atom) {
  for (int i = 0; i < total->terms.count; i++) {
    if (total->terms.items[i].atom == atom) return &total->terms.items[i];
  }
  return NULL;
}

static void accumulate(mr_graph *graph, sum *total, mr_node *index, int64_t scale) {
  mr_terms terms = mr_index_terms(&index);
  total->constant += scale * terms.constant;
  for (int i = 0; i < terms.count; i++) {
    term *existing = find_term(total, terms.atoms[i]);
    if (existing) {
      existing->coefficient += scale * terms.coefficients[i];
    } else {
      MR_PUSH(graph->arena, &total->terms, (term){terms.atoms[i], scale * terms.coefficients[i]});
    }
  }
}

// Turns one d * (x / d) + x % d back into x, if the sum holds any.
static bool rejoin_division(mr_graph *graph, sum *total) {
  for (int i = 0; i < total->terms.count && total->terms.count > 1; i++) {
    term *remainder = &total->terms.items[i];
    int64_t scale = remainder->coefficient;
    if (remainder->atom->kind != MR_NODE_MODULO || scale == 0) continue;
    mr_node *dividend = remainder->atom->operands[0];
    int64_t divisor = (int64_t)remainder->atom->bits;
    mr_node *quotient = mr_index_quotient(graph, dividend, divisor);
    term *whole = find_term(total, quotient);
    mr_node *joined = dividend;
    // The next digit of a mixed-radix number, (x / d) % e, joins in as x % (d * e).
    for (int j = 0; j < total->terms.count && !(whole && whole->coefficient); j++) {
      term *digit = &total->terms.items[j];
      if (digit->atom->kind != MR_NODE_MODULO || digit->atom->operands[0] != quotient) continue;
      whole = digit;
      joined = mr_index_modulo(graph, dividend, divisor * (int64_t)digit->atom->bits);
    }
    if (!whole || whole->coefficient != scale * divisor) continue;
    whole->coefficient = 0;
    remainder->coefficient = 0;
    accumulate(graph, total, joined, scale);
    return true;
  }
  return false;
}

static int compare_terms(const void *left, const void *right) {
  uint64_t a = ((const term *)left)->atom->hash;
  uint64_t b = ((const term *)right)->atom->hash;
  return (a > b) - (a < b);
}

static mr_node *finish(mr_graph *graph, sum *total) {
  while (rejoin_division(graph, total)) continue;
  int count = 0;
  term *terms = total->terms.items;
  for (int i = 0; i < total->terms.count; i++) {
    if (terms[i].coefficient) terms[count++] = terms[i];
  }
  total->terms.count = count;
  if (count == 0) return mr_index_constant(graph, total->constant);
  if (count == 1 && terms[0].coefficient == 1 && total->constant == 0) return terms[0].atom;

  qsort(terms, (size_t)count, sizeof *terms, compare_terms);
  int64_t *coefficients = MR_NEW_ARRAY(graph->arena, int64_t, count);
  mr_node model = {MR_NODE_AFFINE,
                   MR_INDEX,
                   .operand_count = count,
                   .operands = MR_NEW_ARRAY(graph->arena, mr_node *, count),
                   .bits = (uint64_t)total->constant,
                   .coefficients = coefficients,
                   .least = total->constant,
                   .greatest = total->constant};
  for (int i = 0; i < count; i++) {
    model.operands[i] = terms[i].atom;
    coefficients[i] = terms[i].coefficient;
    int64_t at_least = coefficients[i] * terms[i].atom->least;
    int64_t at_greatest = coefficients[i] * terms[i].atom->greatest;
    model.least += mr_min(at_least, at_greatest);
    model.greatest += mr_max(at_least, at_greatest);
  }
  return mr_node_intern(graph, &model);
}

mr_node *mr_index_sum(mr_graph *graph, int count, mr_node *const *terms,
                      const int64_t *coefficients, int64_t constant) {
  sum total = {.constant = constant};
  for (int i = 0; i < count; i++) accumulate(graph, &total, terms[i], coefficients[i]);
  return finish(graph, &total);
}

mr_node *mr_index_affine(mr_graph *graph, mr_node *index, int64_t scale, int64_t offset) {
  return scale == 1 && offset == 0 ? index : mr_index_sum(graph, 1, &index, &scale, offset);
}

mr_node *mr_index_add(mr_graph *graph, mr_node *first, mr_node *second, int64_t scale) {
  return mr_index_sum(graph, 2, (mr_node *[]){first, second}, (int64_t[]){1, scale}, 0);
}

// An index as factor * whole + rest, where the least value of `rest` is from 0 to factor - 1.
typedef struct division {
  mr_node *whole;
  mr_node *rest;
} division;

static division separate(mr_graph *graph, mr_node *index, int64_t factor) {
  mr_terms terms = mr_index_terms(&index);
  sum whole = {0};
  sum rest = {.constant = terms.constant};
  for (int i = 0; i < terms.count; i++) {
    int64_t coefficient = terms.coefficients[i];
    if (coefficient % factor == 0) {
      accumulate(graph, &whole, terms.atoms[i], coefficient / factor);
    } else {
      accumulate(graph, &rest, terms.atoms[i], coefficient);
    }
  }
  mr_node *unshifted = finish(graph, &rest);
  int64_t shift = mr_floor_divide(unshifted->least, factor);
  whole.constant += shift;
  return (division){finish(graph, &whole), mr_index_affine(graph, unshifted, 1, -shift * factor)};
}

// A factor of `divisor` by which `index` separates exactly, or 0.
static int64_t find_common_factor(mr_graph *graph, mr_node *index, int64_t divisor) {
  mr_terms terms = mr_index_terms(&index);
  for (int i = 0; i < terms.count; i++) {
    int64_t factor = mr_common_divisor(divisor, terms.coefficients[i]);
    if (factor == 1 || factor == divisor) continue;
    if (separate(graph, index, factor).rest->greatest < factor) return factor;
  }
  return 0;
}

static mr_node *atom(mr_graph *graph, mr_node_kind kind, mr_node *operand, int64_t divisor,
                     int64_t least, int64_t greatest) {
  mr_node model = {kind,
                   MR_INDEX,
                   .operand_count = 1,
                   .operands = &operand,
                   .bits = (uint64_t)divisor,
                   .least = least,
                   .greatest = greatest};
  return mr_node_intern(graph, &model);
}

// For the `rest` of a separation by `divisor`.
static mr_node *divide_rest(mr_graph *graph, mr_node *rest, int64_t divisor) {
  if (rest->greatest < divisor) return mr_index_constant(graph, 0);
  int64_t factor = find_common_factor(graph, rest, divisor);
  if (factor)
    return mr_index_quotient(graph, separate(graph, rest, factor).whole, divisor / factor);
  int64_t inner_divisor = (int64_t)rest->bits;
  if (rest->kind == MR_NODE_QUOTIENT) {
    return mr_index_quotient(graph, rest->operands[0], inner_divisor * divisor);
  }
  if (rest->kind == MR_NODE_MODULO && inner_divisor % divisor == 0) {
    mr_node *quotient = mr_index_quotient(graph, rest->operands[0], divisor);
    return mr_index_modulo(graph, quotient, inner_divisor / divisor);
  }
  return atom(graph, MR_NODE_QUOTIENT, rest, divisor, 0, rest->greatest / divisor);
}

mr_node *mr_index_quotient(mr_graph *graph, mr_node *index, int64_t divisor) {
  if (divisor == 1) return index;
  division parts = separate(graph, index, divisor);
  return mr_index_add(graph, parts.whole, divide_rest(graph, parts.rest, divisor), 1);
}

mr_node *mr_index_modulo(mr_graph *graph, mr_node *index, int64_t divisor) {
  if (divisor == 1) return mr_index_constant(graph, 0);
  mr_node *rest = separate(graph, index, divisor).rest;
  if (rest->greatest < divisor) return rest;
  int64_t factor = find_common_factor(graph, rest, divisor);
  if (factor) {
    division parts = separate(graph, rest, factor);
    mr_node *upper = mr_index_modulo(graph, parts.whole, divisor / factor);
    if (upper->kind != MR_NODE_MODULO || parts.rest->kind != MR_NODE_MODULO) {
      return mr_index_add(graph, parts.rest, upper, factor);
    }
  }
  if (rest->kind == MR_NODE_MODULO && (int64_t)rest->bits % divisor == 0) {
    return mr_index_modulo(graph, rest->operands[0], divisor);
  }
  return atom(graph, MR_NODE_MODULO, rest, divisor, 0, divisor - 1);
}

static mr_node *as_index(mr_graph *graph, mr_node *value, int depth);

// The side that a select on a comparison of indices always takes, or NULL.
static mr_node *decide_select(mr_graph *graph, const mr_node *select, int depth) {
  const mr_node *condition = select->operands[0];
  if (condition->kind != MR_NODE_LESS) return NULL;
  const mr_node *left = as_index(graph, condition->operands[0], depth);
  const mr_node *right = left ? as_index(graph, condition->operands[1], depth) : NULL;
  if (!right) return NULL;
  if (left->greatest < right->least) return select->operands[1];
  return left->least >= right->greatest ? select->operands[2] : NULL;
}

static mr_node *arithmetic_as_index(mr_graph *graph, const mr_node *value, int depth) {
  if (value->kind == MR_NODE_CONVERT) return as_index(graph, value->operands[0], depth);
  if (value->kind == MR_NODE_SELECT) {
    mr_node *taken = decide_select(graph, value, depth);
    return taken ? as_index(graph, taken, depth) : NULL;
  }
  if (value->kind < MR_NODE_ADD || value->kind > MR_NODE_MULTIPLY) return NULL;
  mr_node *left = as_index(graph, value->operands[0], depth);
  mr_node *right = left ? as_index(graph, value->operands[1], depth) : NULL;
  if (!right) return NULL;
  if (value->kind != MR_NODE_MULTIPLY) {
    return mr_index_add(graph, left, right, value->kind == MR_NODE_ADD ? 1 : -1);
  }
  if (mr_node_is_constant(left)) return mr_index_affine(graph, right, left->least, 0);
  return mr_node_is_constant(right) ? mr_index_affine(graph, left, right->least, 0) : NULL;
}

// The index that equals an integer made from iotas and constants, or NULL. A gather through such
// indices then becomes a strided load.
static mr_node *as_index(mr_graph *graph, mr_node *value, int depth) {
  enum { DEEPEST = 6 };
  if (value->type == MR_INDEX) return value;
  if (!mr_is_integer(value->type) || depth > DEEPEST) return NULL;
  // Staying within 31 bits rules out wrapping in the type, and overflow in the arithmetic here.
  int64_t greatest = INT32_MAX >> (32 - mr_min(mr_traits(value->type)->bits, 32));
  int64_t least = mr_is_signed(value->type) ? -greatest : 0;
  mr_node *index = mr_node_is_constant(value)
                       ? mr_index_constant(graph, mr_node_integer_value(value))
                       : arithmetic_as_index(graph, value, depth + 1);
  return index && index->least >= least && index->greatest <= greatest ? index : NULL;
}

mr_node *mr_index_clamp(mr_graph *graph, mr_node *value, int64_t least, int64_t greatest) {
  if (least == greatest) return mr_index_constant(graph, least);
  mr_node *index = as_index(graph, value, 0);
  if (!index) return atom(graph, MR_NODE_CLAMP, value, 0, least, greatest);
  if (index->least >= least && index->greatest <= greatest) return index;
  if (index->greatest <= least) return mr_index_constant(graph, least);
  if (index->least >= greatest) return mr_index_constant(graph, greatest);
  return atom(graph, MR_NODE_CLAMP, index, 0, mr_max(least, index->least),
              mr_min(greatest, index->greatest));
}

mr_node *mr_index_nonnegative(mr_graph *graph, mr_node *index) {
  if (index->least >= 0 || index->greatest < 0) return mr_node_bool(graph, index->least >= 0);
  mr_node model = {MR_NODE_NONNEGATIVE, MR_BOOL, .operand_count = 1, .operands = &index};
  return mr_node_intern(graph, &model);
}

mr_node *mr_index_within(mr_graph *graph, mr_node *value, int64_t least, int64_t greatest) {
  mr_node *index = mr_index_clamp(graph, value, least - 1, greatest + 1);
  if (value->type == MR_INDEX) index = value;
  mr_node *above = mr_index_nonnegative(graph, mr_index_affine(graph, index, 1, -least));
  mr_node *below = mr_index_nonnegative(graph, mr_index_affine(graph, index, -1, greatest));
  return mr_node_binary(graph, MR_NODE_AND, above, below);
}

mr_node *mr_index_flatten(mr_graph *graph, mr_integers shape, mr_node *const *index) {
  int64_t strides[2 * MR_MAX_RANK];
  mr_row_major_strides(shape, strides);
  return mr_index_sum(graph, shape.count, index, strides, 0);
}

void mr_index_unflatten(mr_graph *graph, mr_integers shape, mr_node *flat, mr_node **out_index) {
  for (int axis = shape.count - 1; axis >= 0; axis--) {
    out_index[axis] = mr_index_modulo(graph, flat, shape.items[axis]);
    flat = mr_index_quotient(graph, flat, shape.items[axis]);
  }
}
