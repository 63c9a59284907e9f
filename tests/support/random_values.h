// The state of a random program under construction, and ways to get operands for its next op.
#ifndef MESHRUN_TESTS_SUPPORT_RANDOM_VALUES_H
#define MESHRUN_TESTS_SUPPORT_RANDOM_VALUES_H

#include "ir/builder.h"
#include "support/random_numbers.h"
#include "support/random_program.h"

enum {
  MR_RANDOM_RANK = 5,  // The most axes that a generated tensor has.
  MR_TAME_BOUND = 3,   // Every float type holds the integers up to this.
};

typedef struct mr_generator {
  mr_arena *arena;
  uint64_t seed;
  mr_random_program *program;
  mr_function *function;
  mr_builder builder;
  MR_LIST(mr_value *) visible;
  mr_map bounds;  // For floats and complex numbers: the greatest magnitude of a part.
  mr_element_type favourite;
  int64_t most_elements;
  int depth;  // Of loops and branches.
} mr_generator;

typedef struct mr_random_shape {
  int rank;
  int64_t sizes[MR_RANDOM_RANK];
} mr_random_shape;

static inline mr_integers mr_random_sizes(const mr_random_shape *shape) {
  return (mr_integers){shape->sizes, shape->rank};
}

static inline int64_t mr_draw(mr_generator *state, int64_t least, int64_t greatest) {
  return mr_test_random_between(&state->seed, least, greatest);
}

static inline bool mr_one_in(mr_generator *state, int odds) {
  return mr_draw(state, 1, odds) == 1;
}

#define MR_DRAW_FROM(state, choices) (choices)[mr_draw(state, 0, MR_COUNT_OF(choices) - 1)]

mr_element_type mr_draw_element(mr_generator *state);
mr_random_shape mr_draw_shape(mr_generator *state, int rank, int64_t most_elements);
mr_random_shape mr_shape_of(const mr_value *value);
void mr_draw_permutation(mr_generator *state, int count, int64_t *out_items);

// Up to where a type holds every integer. Infinite for the integer types, which may wrap.
double mr_exact_limit(mr_element_type type);
double mr_bound(const mr_generator *state, const mr_value *value);
mr_value *mr_bounded(mr_generator *state, mr_value *value, double bound);

// Makes a value available to later ops.
void mr_offer(mr_generator *state, mr_value *value, double bound);

// The value itself if it is within `bound`, or else one within MR_TAME_BOUND that depends on it.
mr_value *mr_tame(mr_generator *state, mr_value *value, double bound);
mr_value *mr_coerce(mr_generator *state, mr_value *value, mr_element_type type);

// Some value, most often a recent one.
mr_value *mr_pick(mr_generator *state, int least_rank);

// A value of this type: an old one, one made from an old one, a constant or a new argument.
mr_value *mr_obtain(mr_generator *state, mr_element_type type, mr_integers shape);

// Integers that are mostly from 0 to `greatest`, and sometimes far outside.
mr_value *mr_obtain_indices(mr_generator *state, mr_element_type type, mr_integers shape,
                            int64_t greatest);

void mr_give_list(mr_generator *state, mr_op *op, const char *name, const int64_t *items,
                  int count);
void mr_give_integer(mr_generator *state, mr_op *op, const char *name, int64_t value);

#endif
