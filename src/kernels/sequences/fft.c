#include "kernels/sequences/kernels.h"
#include "kernels/sequences/shares.h"
#include "kernels/sequences/vectors/functions.h"

typedef struct fft_run {
  const mr_sequence_functions *functions;
  const mr_kernel_call *call;
} fft_run;

static void transform_groups(const void *state, int64_t first, int64_t end, void *scratch) {
  const fft_run *run = state;
  run->functions->transform(run->call->parameters, run->call->buffers, first, end, scratch);
}

mr_status mr_fft_pass(mr_context *context, const mr_kernel_call *call) {
  const mr_fft_parameters *pass = call->parameters;
  fft_run run = {mr_sequence_functions_for(context->isa, pass->real_size), call};
  int64_t lanes = run.functions->lanes;
  int64_t point_cost = 6;
  for (int i = 0; i < pass->stage_count; i++) point_cost += 1 + pass->stages[i].radix / 3;
  int64_t group_count = mr_fft_reads_columns(pass->form)
                            ? pass->outer * mr_divide_up(pass->inner, lanes)
                            : mr_divide_up(pass->outer, lanes);
  mr_shared_work work = {.item_count = group_count,
                         .item_cost = pass->length * point_cost,
                         .scratch_size = mr_fft_scratch_size(pass, lanes),
                         .run = transform_groups,
                         .state = &run};
  return mr_share_work(context, &work);
}
