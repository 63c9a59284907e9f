#include "kernels/products/gemm.h"
#include "kernels/products/kernels.h"
#include "kernels/products/product.h"
#include "kernels/products/runs.h"

mr_status mr_run_contraction(mr_context *context, const mr_product_routines *routines,
                             const mr_kernel_call *call) {
  const mr_contraction *shape = call->parameters;
  void *scratch = NULL;
  MR_TRY(mr_context_scratch(context, context->thread_count * MR_GEMM_SCRATCH_BYTES, &scratch));
  int64_t a_offset = shape->a_offset;
  int64_t b_offset = shape->b_offset;
  if (shape->has_offsets) {
    a_offset += *(const int64_t *)call->buffers[2];
    b_offset += *(const int64_t *)call->buffers[3];
  }
  mr_product product = {
      .routines = routines,
      .shape = shape,
      .a = (const char *)call->buffers[0] + a_offset * mr_element_type_size(shape->type),
      .b = (const char *)call->buffers[1] + b_offset * mr_element_type_size(shape->b_type),
      .c = call->buffers[shape->has_offsets ? 4 : 2],
      .alpha = 1,
      .epilogue = call->epilogue,
      .epilogue_buffers = call->callback_buffers,
      .cancelled = context->cancelled};
  mr_product_run(&product, context->pool, scratch);
  if (atomic_load(context->cancelled))
    return mr_status_create(MR_CANCELLED, "the run was cancelled");
  return MR_OK;
}

mr_status mr_contraction_kernel(mr_context *context, const mr_kernel_call *call) {
  const mr_contraction *shape = call->parameters;
  return mr_run_contraction(context, mr_product_routines_for(context->isa, shape->type), call);
}
