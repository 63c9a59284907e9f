// The ops that the IR knows. Later layers keep their own tables by opcode.
//
// Two ops are meshrun's own, made by passes and consumed by the code generator:
//
// meshrun.scan(inputs...) -> results of the same types. Inclusive prefix combination along
//   `dimension`, from the end if `reverse`. Its region combines (earlier..., later...) scalars.
//
// meshrun.kernel_call(operands...) -> results. Calls the C kernel whose symbol is `kernel` (see
//   kernels/kernel.h) with the bytes of the string `parameters`. A result that nothing uses serves
//   as workspace. Optional attributes: `aliases` gives for each result the operand whose contents
//   it starts with and overwrites, or -1; `epilogue_columns` says that the kernel honours an
//   epilogue on its first result, seen as a matrix of that many columns; `has_side_effect`;
//   `label`, for errors. An optional region becomes the comparator: it takes (left, right) scalars
//   for each operand, as sort's does.
#ifndef MESHRUN_IR_OPCODE_H
#define MESHRUN_IR_OPCODE_H

#include <stdbool.h>
#include <stddef.h>

typedef enum mr_op_trait {
  // Each result element depends on the operands' elements at its index. Some operands of select
  // and clamp may be scalars.
  MR_ELEMENTWISE = 1 << 0,
  MR_COMMUTATIVE = 1 << 1,
  MR_INDEX_MAP = 1 << 2,  // Moves elements, or makes indices, and does no arithmetic on them.
  MR_TERMINATOR = 1 << 3,
  MR_SIDE_EFFECT = 1 << 4,
  MR_COLLECTIVE = 1 << 5,
  MR_DEVICE_DEPENDENT = 1 << 6,
} mr_op_trait;

#define MR_OPS(X)                                                               \
  X(ADD, "stablehlo.add", MR_ELEMENTWISE | MR_COMMUTATIVE)                      \
  X(AND, "stablehlo.and", MR_ELEMENTWISE | MR_COMMUTATIVE)                      \
  X(MAXIMUM, "stablehlo.maximum", MR_ELEMENTWISE | MR_COMMUTATIVE)              \
  X(MINIMUM, "stablehlo.minimum", MR_ELEMENTWISE | MR_COMMUTATIVE)              \
  X(MULTIPLY, "stablehlo.multiply", MR_ELEMENTWISE | MR_COMMUTATIVE)            \
  X(OR, "stablehlo.or", MR_ELEMENTWISE | MR_COMMUTATIVE)                        \
  X(XOR, "stablehlo.xor", MR_ELEMENTWISE | MR_COMMUTATIVE)                      \
  X(ABS, "stablehlo.abs", MR_ELEMENTWISE)                                       \
  X(ATAN2, "stablehlo.atan2", MR_ELEMENTWISE)                                   \
  X(CBRT, "stablehlo.cbrt", MR_ELEMENTWISE)                                     \
  X(CEIL, "stablehlo.ceil", MR_ELEMENTWISE)                                     \
  X(CLAMP, "stablehlo.clamp", MR_ELEMENTWISE)                                   \
  X(COMPARE, "stablehlo.compare", MR_ELEMENTWISE)                               \
  X(COMPLEX, "stablehlo.complex", MR_ELEMENTWISE)                               \
  X(CONVERT, "stablehlo.convert", MR_ELEMENTWISE)                               \
  X(COSINE, "stablehlo.cosine", MR_ELEMENTWISE)                                 \
  X(COUNT_LEADING_ZEROS, "stablehlo.count_leading_zeros", MR_ELEMENTWISE)       \
  X(DIVIDE, "stablehlo.divide", MR_ELEMENTWISE)                                 \
  X(EXP2, "stablehlo.exp2", MR_ELEMENTWISE)                                     \
  X(EXPONENTIAL, "stablehlo.exponential", MR_ELEMENTWISE)                       \
  X(EXPONENTIAL_MINUS_ONE, "stablehlo.exponential_minus_one", MR_ELEMENTWISE)   \
  X(FLOOR, "stablehlo.floor", MR_ELEMENTWISE)                                   \
  X(FMA, "stablehlo.fma", MR_ELEMENTWISE)                                       \
  X(IMAG, "stablehlo.imag", MR_ELEMENTWISE)                                     \
  X(IS_FINITE, "stablehlo.is_finite", MR_ELEMENTWISE)                           \
  X(LOG, "stablehlo.log", MR_ELEMENTWISE)                                       \
  X(LOG2, "stablehlo.log2", MR_ELEMENTWISE)                                     \
  X(LOG_PLUS_ONE, "stablehlo.log_plus_one", MR_ELEMENTWISE)                     \
  X(LOGISTIC, "stablehlo.logistic", MR_ELEMENTWISE)                             \
  X(NEGATE, "stablehlo.negate", MR_ELEMENTWISE)                                 \
  X(NOT, "stablehlo.not", MR_ELEMENTWISE)                                       \
  X(POPCNT, "stablehlo.popcnt", MR_ELEMENTWISE)                                 \
  X(POWER, "stablehlo.power", MR_ELEMENTWISE)                                   \
  X(REAL, "stablehlo.real", MR_ELEMENTWISE)                                     \
  X(REDUCE_PRECISION, "stablehlo.reduce_precision", MR_ELEMENTWISE)             \
  X(REMAINDER, "stablehlo.remainder", MR_ELEMENTWISE)                           \
  X(ROUND_NEAREST_AFZ, "stablehlo.round_nearest_afz", MR_ELEMENTWISE)           \
  X(ROUND_NEAREST_EVEN, "stablehlo.round_nearest_even", MR_ELEMENTWISE)         \
  X(RSQRT, "stablehlo.rsqrt", MR_ELEMENTWISE)                                   \
  X(SELECT, "stablehlo.select", MR_ELEMENTWISE)                                 \
  X(SHIFT_LEFT, "stablehlo.shift_left", MR_ELEMENTWISE)                         \
  X(SHIFT_RIGHT_ARITHMETIC, "stablehlo.shift_right_arithmetic", MR_ELEMENTWISE) \
  X(SHIFT_RIGHT_LOGICAL, "stablehlo.shift_right_logical", MR_ELEMENTWISE)       \
  X(SIGN, "stablehlo.sign", MR_ELEMENTWISE)                                     \
  X(SINE, "stablehlo.sine", MR_ELEMENTWISE)                                     \
  X(SQRT, "stablehlo.sqrt", MR_ELEMENTWISE)                                     \
  X(SUBTRACT, "stablehlo.subtract", MR_ELEMENTWISE)                             \
  X(TAN, "stablehlo.tan", MR_ELEMENTWISE)                                       \
  X(TANH, "stablehlo.tanh", MR_ELEMENTWISE)                                     \
  X(UNIFORM_DEQUANTIZE, "stablehlo.uniform_dequantize", MR_ELEMENTWISE)         \
  X(UNIFORM_QUANTIZE, "stablehlo.uniform_quantize", MR_ELEMENTWISE)             \
  X(ASIN_ACOS_KERNEL, "chlo._asin_acos_kernel", MR_ELEMENTWISE)                 \
  X(ACOS, "chlo.acos", MR_ELEMENTWISE)                                          \
  X(ACOSH, "chlo.acosh", MR_ELEMENTWISE)                                        \
  X(ASIN, "chlo.asin", MR_ELEMENTWISE)                                          \
  X(ASINH, "chlo.asinh", MR_ELEMENTWISE)                                        \
  X(ATAN, "chlo.atan", MR_ELEMENTWISE)                                          \
  X(ATANH, "chlo.atanh", MR_ELEMENTWISE)                                        \
  X(BESSEL_I1E, "chlo.bessel_i1e", MR_ELEMENTWISE)                              \
  X(CONJ, "chlo.conj", MR_ELEMENTWISE)                                          \
  X(COSH, "chlo.cosh", MR_ELEMENTWISE)                                          \
  X(DIGAMMA, "chlo.digamma", MR_ELEMENTWISE)                                    \
  X(ERF, "chlo.erf", MR_ELEMENTWISE)                                            \
  X(ERF_INV, "chlo.erf_inv", MR_ELEMENTWISE)                                    \
  X(ERFC, "chlo.erfc", MR_ELEMENTWISE)                                          \
  X(IS_INF, "chlo.is_inf", MR_ELEMENTWISE)                                      \
  X(IS_NEG_INF, "chlo.is_neg_inf", MR_ELEMENTWISE)                              \
  X(IS_POS_INF, "chlo.is_pos_inf", MR_ELEMENTWISE)                              \
  X(LGAMMA, "chlo.lgamma", MR_ELEMENTWISE)                                      \
  X(MULHI, "chlo.mulhi", MR_ELEMENTWISE)                                        \
  X(NEXT_AFTER, "chlo.next_after", MR_ELEMENTWISE)                              \
  X(POLYGAMMA, "chlo.polygamma", MR_ELEMENTWISE)                                \
  X(SINH, "chlo.sinh", MR_ELEMENTWISE)                                          \
  X(SQUARE, "chlo.square", MR_ELEMENTWISE)                                      \
  X(CHLO_TAN, "chlo.tan", MR_ELEMENTWISE)                                       \
  X(ZETA, "chlo.zeta", MR_ELEMENTWISE)                                          \
  X(BROADCAST_IN_DIM, "stablehlo.broadcast_in_dim", MR_INDEX_MAP)               \
  X(CONCATENATE, "stablehlo.concatenate", MR_INDEX_MAP)                         \
  X(DYNAMIC_SLICE, "stablehlo.dynamic_slice", MR_INDEX_MAP)                     \
  X(DYNAMIC_UPDATE_SLICE, "stablehlo.dynamic_update_slice", MR_INDEX_MAP)       \
  X(GATHER, "stablehlo.gather", MR_INDEX_MAP)                                   \
  X(IOTA, "stablehlo.iota", MR_INDEX_MAP)                                       \
  X(PAD, "stablehlo.pad", MR_INDEX_MAP)                                         \
  X(RESHAPE, "stablehlo.reshape", MR_INDEX_MAP)                                 \
  X(REVERSE, "stablehlo.reverse", MR_INDEX_MAP)                                 \
  X(SLICE, "stablehlo.slice", MR_INDEX_MAP)                                     \
  X(TRANSPOSE, "stablehlo.transpose", MR_INDEX_MAP)                             \
  X(BATCH_NORM_GRAD, "stablehlo.batch_norm_grad", 0)                            \
  X(BATCH_NORM_INFERENCE, "stablehlo.batch_norm_inference", 0)                  \
  X(BATCH_NORM_TRAINING, "stablehlo.batch_norm_training", 0)                    \
  X(BITCAST_CONVERT, "stablehlo.bitcast_convert", 0)                            \
  X(CHOLESKY, "stablehlo.cholesky", 0)                                          \
  X(CONSTANT, "stablehlo.constant", 0)                                          \
  X(CONVOLUTION, "stablehlo.convolution", 0)                                    \
  X(DOT_GENERAL, "stablehlo.dot_general", 0)                                    \
  X(FFT, "stablehlo.fft", 0)                                                    \
  X(MAP, "stablehlo.map", 0)                                                    \
  X(REDUCE, "stablehlo.reduce", 0)                                              \
  X(REDUCE_WINDOW, "stablehlo.reduce_window", 0)                                \
  X(RNG_BIT_GENERATOR, "stablehlo.rng_bit_generator", 0)                        \
  X(SCATTER, "stablehlo.scatter", 0)                                            \
  X(SELECT_AND_SCATTER, "stablehlo.select_and_scatter", 0)                      \
  X(SORT, "stablehlo.sort", 0)                                                  \
  X(TRIANGULAR_SOLVE, "stablehlo.triangular_solve", 0)                          \
  X(DYNAMIC_BROADCAST_IN_DIM, "stablehlo.dynamic_broadcast_in_dim", 0)          \
  X(DYNAMIC_CONV, "stablehlo.dynamic_conv", 0)                                  \
  X(DYNAMIC_GATHER, "stablehlo.dynamic_gather", 0)                              \
  X(DYNAMIC_IOTA, "stablehlo.dynamic_iota", 0)                                  \
  X(DYNAMIC_PAD, "stablehlo.dynamic_pad", 0)                                    \
  X(DYNAMIC_RESHAPE, "stablehlo.dynamic_reshape", 0)                            \
  X(GET_DIMENSION_SIZE, "stablehlo.get_dimension_size", 0)                      \
  X(REAL_DYNAMIC_SLICE, "stablehlo.real_dynamic_slice", 0)                      \
  X(SET_DIMENSION_SIZE, "stablehlo.set_dimension_size", 0)                      \
  X(BROADCAST, "stablehlo.broadcast", 0)                                        \
  X(DOT, "stablehlo.dot", 0)                                                    \
  X(EINSUM, "stablehlo.einsum", 0)                                              \
  X(TORCH_INDEX_SELECT, "stablehlo.torch_index_select", 0)                      \
  X(UNARY_EINSUM, "stablehlo.unary_einsum", 0)                                  \
  X(AFTER_ALL, "stablehlo.after_all", 0)                                        \
  X(CASE, "stablehlo.case", 0)                                                  \
  X(COMPOSITE, "stablehlo.composite", 0)                                        \
  X(CREATE_TOKEN, "stablehlo.create_token", 0)                                  \
  X(CUSTOM_CALL, "stablehlo.custom_call", 0)                                    \
  X(GET_TUPLE_ELEMENT, "stablehlo.get_tuple_element", 0)                        \
  X(IF, "stablehlo.if", 0)                                                      \
  X(OPTIMIZATION_BARRIER, "stablehlo.optimization_barrier", 0)                  \
  X(TUPLE, "stablehlo.tuple", 0)                                                \
  X(WHILE, "stablehlo.while", 0)                                                \
  X(ALL_GATHER, "stablehlo.all_gather", MR_COLLECTIVE)                          \
  X(ALL_REDUCE, "stablehlo.all_reduce", MR_COLLECTIVE)                          \
  X(ALL_TO_ALL, "stablehlo.all_to_all", MR_COLLECTIVE)                          \
  X(ASYNC_DONE, "stablehlo.async_done", MR_COLLECTIVE)                          \
  X(ASYNC_START, "stablehlo.async_start", MR_COLLECTIVE)                        \
  X(COLLECTIVE_BROADCAST, "stablehlo.collective_broadcast", MR_COLLECTIVE)      \
  X(COLLECTIVE_PERMUTE, "stablehlo.collective_permute", MR_COLLECTIVE)          \
  X(COLLECTIVE_REDUCE, "stablehlo.collective_reduce", MR_COLLECTIVE)            \
  X(CROSS_REPLICA_SUM, "stablehlo.cross-replica-sum", MR_COLLECTIVE)            \
  X(REDUCE_SCATTER, "stablehlo.reduce_scatter", MR_COLLECTIVE)                  \
  X(PARTITION_ID, "stablehlo.partition_id", MR_DEVICE_DEPENDENT)                \
  X(REPLICA_ID, "stablehlo.replica_id", MR_DEVICE_DEPENDENT)                    \
  X(INFEED, "stablehlo.infeed", MR_SIDE_EFFECT)                                 \
  X(OUTFEED, "stablehlo.outfeed", MR_SIDE_EFFECT)                               \
  X(RECV, "stablehlo.recv", MR_SIDE_EFFECT)                                     \
  X(RNG, "stablehlo.rng", MR_SIDE_EFFECT)                                       \
  X(SEND, "stablehlo.send", MR_SIDE_EFFECT)                                     \
  X(RETURN, "stablehlo.return", MR_TERMINATOR)                                  \
  X(CALL, "func.call", 0)                                                       \
  X(FUNCTION_RETURN, "func.return", MR_TERMINATOR)                              \
  X(CONSTANT_LIKE, "chlo.constant_like", 0)                                     \
  X(RAGGED_DOT, "chlo.ragged_dot", 0)                                           \
  X(CHLO_SCAN, "chlo.scan", 0)                                                  \
  X(TOP_K, "chlo.top_k", 0)                                                     \
  X(KERNEL_CALL, "meshrun.kernel_call", 0)                                      \
  X(SCAN, "meshrun.scan", 0)

typedef enum mr_opcode {
  MR_OP_UNKNOWN,  // An op of another dialect, known by its name alone.
#define MR_AS_OPCODE(id, name, traits) MR_OP_##id,
  MR_OPS(MR_AS_OPCODE)
#undef MR_AS_OPCODE
      MR_OP_COUNT
} mr_opcode;

const char *mr_opcode_name(mr_opcode opcode);
bool mr_opcode_has_trait(mr_opcode opcode, mr_op_trait trait);

// MR_OP_UNKNOWN if no op has this full name.
mr_opcode mr_opcode_find(const char *name, size_t length);

#endif
