#include "ir/cost.h"

#include <math.h>

#include "ir/builder.h"
#include "ir/geometry.h"

enum { DEEPEST_CALL = 256, LONGEST_COUNTED_WINDOW = 1 << 20 };

typedef struct tally {
  double flops;
  double transcendentals;
  double bytes;
  double seconds;
} tally;

typedef struct analysis {
  mr_arena *arena;
  const mr_module *module;
  mr_machine_rates rates;
  double *bytes_read;  // By value.
  mr_map functions;    // To their tallies.
  int depth;
} analysis;

static double known(int64_t size) {
  return size == MR_DYNAMIC ? 1 : (double)size;
}

static double product(mr_integers sizes) {
  double count = 1;
  for (int i = 0; i < sizes.count; i++) count *= known(sizes.items[i]);
  return count;
}

static double elements(const mr_value *value) {
  return product(mr_shape(value));
}

static double type_bytes(const mr_type *type) {
  double bytes = product(type->shape) * mr_traits(type->element)->size;
  for (int i = 0; i < type->member_count; i++) bytes += type_bytes(type->members[i]);
  return bytes;
}

static double last_size(const mr_value *value) {
  return known(mr_dimension(value, mr_rank(value) - 1));
}

static double dot_flops(const mr_op *op, mr_integers contracted) {
  double flops = 2 * elements(op->results[0]);
  for (int i = 0; i < contracted.count; i++) {
    flops *= known(mr_dimension(op->operands[0], contracted.items[i]));
  }
  return flops;
}

// Each term falls in one group, so a result that is stacked by group does not multiply the work.
static double ragged_dot_flops(const mr_op *op) {
  const mr_attribute *numbers = mr_get(op->attributes, "ragged_dot_dimension_numbers");
  mr_integers contracted = mr_dot_axes_from(numbers).left_contracting;
  int64_t ragged = mr_get_integers(numbers, "lhs_ragged_dimensions").items[0];
  bool is_stacked = mr_integers_contain(contracted, ragged);
  return dot_flops(op, contracted) / (is_stacked ? fmax(last_size(op->operands[2]), 1) : 1);
}

static double einsum_flops(const mr_op *op) {
  mr_einsum_labels labels;
  mr_op_einsum_labels(op, &labels);
  bool is_counted['z' + 1] = {false};
  double flops = op->operand_count;
  for (int side = 0; side < op->operand_count; side++) {
    for (int axis = 0; axis < labels.count[side]; axis++) {
      unsigned char label = (unsigned char)labels.text[side][axis];
      if (!is_counted[label]) flops *= known(mr_dimension(op->operands[side], axis));
      is_counted[label] = true;
    }
  }
  return flops;
}

static int64_t greatest_common_divisor(int64_t a, int64_t b) {
  return b ? greatest_common_divisor(b, a % b) : a;
}

// The pairs of a window and an offset in it that fall on the input, not on padding or a hole.
static double count_taps(const mr_window_axis *window, int64_t input_size, int64_t window_count) {
  bool is_unknown =
      input_size == MR_DYNAMIC || window->size == MR_DYNAMIC || window_count == MR_DYNAMIC;
  int64_t period =
      window->base_dilation / greatest_common_divisor(window->base_dilation, window->stride);
  if (is_unknown || (double)window->size * (double)period > LONGEST_COUNTED_WINDOW) {
    return known(window->size) * known(window_count) / (double)window->base_dilation;
  }
  double taps = 0;
  for (int64_t offset = 0; offset < window->size; offset++) {
    int64_t shift = window->low - offset * window->window_dilation;
    int64_t reach = (input_size - 1) * window->base_dilation + shift;
    int64_t first = mr_divide_up(mr_max(shift, 0), window->stride);
    int64_t last = reach < 0 ? -1 : mr_min(reach / window->stride, window_count - 1);
    for (int64_t position = first; position <= last && position - first < period; position++) {
      if (mr_window_input_index(window, input_size, position, offset) < 0) continue;
      int64_t hits = (last - position) / period + 1;
      taps += (double)hits;
    }
  }
  return taps;
}

static double convolution_flops(const mr_op *op) {
  mr_convolution_layout layout = mr_op_convolution_layout(op);
  const mr_value *result = op->results[0];
  double flops = 2 * known(mr_dimension(op->operands[1], layout.kernel_input_feature)) *
                 known(mr_dimension(result, layout.output_feature)) *
                 known(mr_dimension(result, layout.output_batch));
  for (int i = 0; i < layout.input_spatial.count; i++) {
    mr_window_axis window = mr_op_window_axis(op, i);
    int64_t input_size = mr_dimension(op->operands[0], layout.input_spatial.items[i]);
    if (op->opcode == MR_OP_DYNAMIC_CONV) input_size = MR_DYNAMIC;
    flops *= count_taps(&window, input_size, mr_dimension(result, layout.output_spatial.items[i]));
  }
  return flops;
}

static double fft_flops(const mr_op *op) {
  enum { FLOPS_PER_COMPLEX_PRODUCT = 8 };
  mr_integers lengths = mr_get_integers(op->attributes, "fft_length");
  double flops = FLOPS_PER_COMPLEX_PRODUCT * elements(op->operands[0]);
  for (int i = 0; i < lengths.count; i++) flops *= floor(log2(fmax(known(lengths.items[i]), 1)));
  return flops;
}

static bool is_transcendental(mr_opcode opcode) {
  static const mr_opcode functions[] = {MR_OP_ACOS,
                                        MR_OP_ACOSH,
                                        MR_OP_ASIN,
                                        MR_OP_ASIN_ACOS_KERNEL,
                                        MR_OP_ASINH,
                                        MR_OP_ATAN,
                                        MR_OP_ATAN2,
                                        MR_OP_ATANH,
                                        MR_OP_BESSEL_I1E,
                                        MR_OP_CBRT,
                                        MR_OP_CHLO_TAN,
                                        MR_OP_COSH,
                                        MR_OP_COSINE,
                                        MR_OP_DIGAMMA,
                                        MR_OP_ERF,
                                        MR_OP_ERF_INV,
                                        MR_OP_ERFC,
                                        MR_OP_EXP2,
                                        MR_OP_EXPONENTIAL,
                                        MR_OP_EXPONENTIAL_MINUS_ONE,
                                        MR_OP_LGAMMA,
                                        MR_OP_LOG,
                                        MR_OP_LOG2,
                                        MR_OP_LOG_PLUS_ONE,
                                        MR_OP_LOGISTIC,
                                        MR_OP_POLYGAMMA,
                                        MR_OP_POWER,
                                        MR_OP_RNG,
                                        MR_OP_RNG_BIT_GENERATOR,
                                        MR_OP_RSQRT,
                                        MR_OP_SINE,
                                        MR_OP_SINH,
                                        MR_OP_SQRT,
                                        MR_OP_TAN,
                                        MR_OP_TANH,
                                        MR_OP_ZETA};
  for (size_t i = 0; i < MR_COUNT_OF(functions); i++) {
    if (functions[i] == opcode) return true;
  }
  return false;
}

// Apart from what the op's regions do.
static double own_flops(const mr_op *op) {
  mr_value *const *in = op->operands;
  switch (op->opcode) {
    case MR_OP_DOT_GENERAL:
      return dot_flops(op, mr_op_dot_axes(op).left_contracting);
    case MR_OP_DOT:
      return dot_flops(op, MR_INTEGERS(mr_rank(in[0]) - 1));
    case MR_OP_RAGGED_DOT:
      return ragged_dot_flops(op);
    case MR_OP_EINSUM:
    case MR_OP_UNARY_EINSUM:
      return einsum_flops(op);
    case MR_OP_CONVOLUTION:
    case MR_OP_DYNAMIC_CONV:
      return convolution_flops(op);
    case MR_OP_FFT:
      return fft_flops(op);
    case MR_OP_CHOLESKY:
      return floor(last_size(in[0]) * elements(in[0]) / 3);
    case MR_OP_TRIANGULAR_SOLVE:
      return 2 * last_size(in[0]) * elements(in[1]);
    case MR_OP_SORT:
    case MR_OP_TOP_K:
      return elements(in[0]) * ceil(log2(fmax(elements(in[0]), 1)));
    case MR_OP_FMA:
      return 2 * elements(in[0]);
    default:
      return mr_opcode_has_trait(op->opcode, MR_ELEMENTWISE) ? elements(op->results[0]) : 0;
  }
}

// How often a region on scalars runs, or -1 for a region on whole tensors.
static double region_runs(const mr_op *op, int region) {
  double window = product(mr_get_integers(op->attributes, "window_dimensions"));
  switch (op->opcode) {
    case MR_OP_REDUCE:
      return fmax(elements(op->operands[0]) - elements(op->results[0]), 0);
    case MR_OP_REDUCE_WINDOW:
      return elements(op->results[0]) * (window - 1);
    case MR_OP_SELECT_AND_SCATTER:
      return elements(op->operands[1]) * (region == 0 ? window - 1 : 1);
    case MR_OP_SCATTER:
      return elements(op->operands[op->operand_count - 1]);
    case MR_OP_ALL_REDUCE:
    case MR_OP_COLLECTIVE_REDUCE:
    case MR_OP_MAP:
    case MR_OP_REDUCE_SCATTER:
    case MR_OP_SCAN:
      return elements(op->operands[0]);
    case MR_OP_COMPOSITE:
    case MR_OP_KERNEL_CALL:
    case MR_OP_SORT:
      return 0;
    default:
      return -1;
  }
}

double mr_op_flops(const mr_op *op) {
  if (op->opcode == MR_OP_KERNEL_CALL) return (double)mr_get_integer(op->attributes, "flops", 0);
  double flops = own_flops(op);
  for (int i = 0; i < op->region_count; i++) {
    double runs = fmax(region_runs(op, i), 0);
    MR_FOR_EACH_OP (inner, op->regions[i]) flops += runs * own_flops(inner);
  }
  return flops;
}

static bool touches_memory(const mr_op *op) {
  static const mr_opcode bookkeeping[] = {MR_OP_CALL,
                                          MR_OP_CASE,
                                          MR_OP_COMPOSITE,
                                          MR_OP_CONSTANT,
                                          MR_OP_GET_DIMENSION_SIZE,
                                          MR_OP_GET_TUPLE_ELEMENT,
                                          MR_OP_IF,
                                          MR_OP_OPTIMIZATION_BARRIER,
                                          MR_OP_TUPLE,
                                          MR_OP_UNKNOWN,
                                          MR_OP_WHILE};
  for (size_t i = 0; i < MR_COUNT_OF(bookkeeping); i++) {
    if (bookkeeping[i] == op->opcode) return false;
  }
  return !mr_opcode_has_trait(op->opcode, MR_TERMINATOR);
}

// Barriers do, and so do the ops of other dialects that only annotate, such as shardings.
static bool hands_values_on(const mr_op *op) {
  bool annotates = op->opcode == MR_OP_UNKNOWN && op->region_count == 0;
  return (annotates || op->opcode == MR_OP_OPTIMIZATION_BARRIER) &&
         op->operand_count == op->result_count;
}

double mr_operand_bytes(const mr_op *op, int index) {
  bool takes_part = op->opcode == MR_OP_SLICE || op->opcode == MR_OP_DYNAMIC_SLICE ||
                    op->opcode == MR_OP_REAL_DYNAMIC_SLICE || op->opcode == MR_OP_GATHER ||
                    op->opcode == MR_OP_DYNAMIC_GATHER;
  if (takes_part && index == 0) return type_bytes(op->results[0]->type);
  if (op->opcode == MR_OP_DYNAMIC_UPDATE_SLICE && index == 0) return 0;
  if (op->opcode == MR_OP_SCATTER && index < op->result_count) index += op->result_count + 1;
  return type_bytes(op->operands[index]->type);
}

double mr_written_bytes(const mr_value *value) {
  if (mr_value_made_by(value, MR_OP_DYNAMIC_UPDATE_SLICE))
    return mr_operand_bytes(value->producer, 1);
  if (mr_value_made_by(value, MR_OP_SCATTER))
    return mr_operand_bytes(value->producer, value->index);
  return type_bytes(value->type);
}

static double seconds_at(double amount, double rate) {
  return rate > 0 ? amount / rate : 0;
}

static tally sum(tally a, tally b) {
  return (tally){a.flops + b.flops, a.transcendentals + b.transcendentals, a.bytes + b.bytes,
                 a.seconds + b.seconds};
}

static tally greater(tally a, tally b) {
  return (tally){fmax(a.flops, b.flops), fmax(a.transcendentals, b.transcendentals),
                 fmax(a.bytes, b.bytes), fmax(a.seconds, b.seconds)};
}

static tally block_cost(analysis *state, const mr_block *block);

// What is read from a block's arguments is read from the operands that they stand for.
static void pass_reads_to_operands(analysis *state, const mr_op *op, const mr_block *block) {
  for (int i = 0; i < op->operand_count && i < block->arguments.count; i++) {
    state->bytes_read[op->operands[i]->id] += state->bytes_read[block->arguments.items[i]->id];
  }
}

static tally call_cost(analysis *state, const mr_op *op) {
  const char *attribute = op->opcode == MR_OP_CALL ? "callee" : "decomposition";
  const mr_function *callee =
      mr_module_find_function(state->module, mr_get_text(op->attributes, attribute, ""));
  tally *cost = mr_map_get(&state->functions, callee);
  if (!cost) {
    cost = MR_NEW(state->arena, tally);  // A recursive call finds it still at zero.
    mr_map_put(state->arena, &state->functions, callee, cost);
    if (state->depth < DEEPEST_CALL) *cost = block_cost(state, callee->body);
  }
  pass_reads_to_operands(state, op, callee->body);
  return *cost;
}

static tally op_cost(analysis *state, const mr_op *op) {
  if (op->opcode == MR_OP_CALL || op->opcode == MR_OP_COMPOSITE) return call_cost(state, op);
  tally own = {0};
  if (is_transcendental(op->opcode)) {
    own.transcendentals = elements(op->results[op->result_count - 1]);
  } else {
    own.flops = own_flops(op);
  }
  tally nested = {0};
  bool is_branch = op->opcode == MR_OP_CASE || op->opcode == MR_OP_IF;
  for (int i = 0; i < op->region_count; i++) {
    tally region = block_cost(state, op->regions[i]);
    double runs = region_runs(op, i);
    if (runs >= 0) {
      own = sum(own, (tally){runs * region.flops, runs * region.transcendentals});
    } else {
      nested = is_branch ? greater(nested, region) : sum(nested, region);
      if (!touches_memory(op)) pass_reads_to_operands(state, op, op->regions[i]);
    }
  }
  for (int i = 0; hands_values_on(op) && i < op->operand_count; i++) {
    state->bytes_read[op->operands[i]->id] += state->bytes_read[op->results[i]->id];
  }
  if (!touches_memory(op)) return nested;
  for (int i = 0; i < op->operand_count; i++) {
    state->bytes_read[op->operands[i]->id] += mr_operand_bytes(op, i);
    own.bytes += mr_operand_bytes(op, i);
  }
  for (int i = 0; i < op->result_count; i++) own.bytes += mr_written_bytes(op->results[i]);
  own.seconds = fmax(fmax(seconds_at(own.flops, state->rates.flops_per_second),
                          seconds_at(own.transcendentals, state->rates.transcendentals_per_second)),
                     seconds_at(own.bytes, state->rates.bytes_per_second));
  return sum(own, nested);
}

static tally block_cost(analysis *state, const mr_block *block) {
  tally total = {0};
  state->depth++;
  // Backward, so that the reads of a value are known by the time that its op is met.
  MR_FOR_EACH_OP_BACKWARD (op, block) total = sum(total, op_cost(state, op));
  state->depth--;
  return total;
}

mr_cost mr_function_cost(mr_arena *arena, const mr_module *module, const mr_function *function,
                         mr_machine_rates rates) {
  analysis state = {mr_arena_create_child(arena), module, rates};
  state.bytes_read = MR_NEW_ARRAY(state.arena, double, module->value_count);
  const mr_block *body = function->body;
  tally total = block_cost(&state, body);
  double *argument_bytes = MR_NEW_ARRAY(arena, double, body->arguments.count);
  double *utilization = MR_NEW_ARRAY(arena, double, body->arguments.count);
  for (int i = 0; i < body->arguments.count; i++) {
    argument_bytes[i] = state.bytes_read[body->arguments.items[i]->id];
    utilization[i] = argument_bytes[i] / fmax(type_bytes(body->arguments.items[i]->type), 1);
  }
  double *result_bytes = MR_NEW_ARRAY(arena, double, function->results.count);
  for (int i = 0; body->last && i < function->results.count; i++) {
    result_bytes[i] = mr_written_bytes(body->last->operands[i]);
  }
  mr_arena_destroy(state.arena);
  return (mr_cost){.size = sizeof(mr_cost),
                   .flops = total.flops,
                   .transcendentals = total.transcendentals,
                   .bytes_accessed = total.bytes,
                   .argument_count = body->arguments.count,
                   .result_count = function->results.count,
                   .argument_bytes = argument_bytes,
                   .argument_utilization = utilization,
                   .result_bytes = result_bytes,
                   .optimal_seconds = total.seconds};
}
