// The counter-based generators of rng_bit_generator, bit for bit as XLA lays out their output.
#ifndef MESHRUN_COMPILER_PASSES_RANDOM_BITS_H
#define MESHRUN_COMPILER_PASSES_RANDOM_BITS_H

#include "ir/builder.h"

// All are ui64 scalars.
typedef struct mr_generator {
  mr_value *key;
  mr_value *counter;
  mr_value *counter_high;  // Philox counts in 128 bits. Threefry ignores it.
} mr_generator;

// Each gives a tensor of `word`, which is MR_U32 or MR_U64, and advances the counter.
mr_value *mr_build_threefry(const mr_builder *builder, mr_generator *generator,
                            mr_element_type word, mr_integers shape);
mr_value *mr_build_philox(const mr_builder *builder, mr_generator *generator, mr_element_type word,
                          mr_integers shape);

#endif
