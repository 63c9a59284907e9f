#include "base/element_type.h"
#include "kernels/products/gemm.h"
#include "kernels/products/kernels.h"
#include "kernels/products/product.h"
#include "kernels/products/runs.h"

enum { PREPARED_RUN = 32 << 10 };  // The elements of a narrow A in one task.

typedef struct narrow_a {
  const mr_product *product;
  int64_t count;
  char *prepared;
} narrow_a;

// Those that multiply this type in groups, if the CPU has their instruction, or else `routines`.
static const mr_product_routines *routines_for_narrow_a(const mr_product_routines *routines,
                                                        mr_element_type type) {
#if defined(__x86_64__)
  if (routines != &mr_product_routines_f32_avx512) return routines;
  if (type == MR_BF16 && __builtin_cpu_supports("avx512bf16")) return &mr_bf16_pair_routines;
  if (type == MR_I8 && __builtin_cpu_supports("avx512vnni")) return &mr_i8_quad_routines;
#endif
  (void)type;
  return routines;
}

static void prepare_run(void *state, int64_t task, int thread) {
  (void)thread;
  const narrow_a *a = state;
  const mr_product_routines *routines = a->product->routines;
  mr_element_type type = a->product->shape->b_type;
  int64_t first = task * PREPARED_RUN;
  routines->prepare_a(type, (const char *)a->product->a + first * mr_element_type_size(type),
                      mr_min(PREPARED_RUN, a->count - first),
                      a->prepared + first / routines->depth_group * routines->element_size);
}

// The same product, with each group of steps through the depth counted as one.
static mr_contraction in_groups(mr_contraction shape, int64_t group) {
  for (int i = 0; i < shape.a_batch.count; i++) shape.a_batch.strides[i] /= group;
  for (int i = 0; i < shape.a_rows.count; i++) shape.a_rows.strides[i] /= group;
  shape.a_depth.sizes[0] /= group;
  shape.b_depth_stride *= group;
  return shape;
}

static int64_t span_of(const mr_axes *axes) {
  return mr_axes_offset(axes, mr_axes_size(axes) - 1);
}

static mr_status run_with_narrow_a(mr_context *context, mr_product product) {
  const mr_contraction *given = product.shape;
  const mr_product_routines *routines = routines_for_narrow_a(product.routines, given->b_type);
  mr_contraction shape = in_groups(*given, routines->depth_group);
  product.routines = routines;
  product.shape = &shape;
  narrow_a a = {&product,
                span_of(&given->a_batch) + span_of(&given->a_rows) + given->a_depth.sizes[0]};
  size_t own_bytes = context->thread_count * MR_GEMM_SCRATCH_BYTES;
  int64_t a_bytes = a.count / routines->depth_group * routines->element_size + MR_CACHE_LINE;
  void *scratch = NULL;
  MR_TRY(mr_context_scratch(context, own_bytes + (routines->prepare_a ? a_bytes : 0), &scratch));
  if (routines->prepare_a) {
    a.prepared = (char *)scratch + own_bytes;
    mr_parallel_for(context->pool, mr_divide_up(a.count, PREPARED_RUN), prepare_run, &a);
    product.a = a.prepared;
  }
  mr_product_run(&product, context->pool, scratch);
  return MR_OK;
}

mr_status mr_run_contraction(mr_context *context, const mr_product_routines *routines,
                             const mr_kernel_call *call) {
  const mr_contraction *shape = call->parameters;
  int64_t a_offset = shape->a_offset;
  int64_t b_offset = shape->b_offset;
  if (shape->has_offsets) {
    a_offset += *(const int64_t *)call->buffers[2];
    b_offset += *(const int64_t *)call->buffers[3];
  }
  mr_product product = {
      .routines = routines,
      .shape = shape,
      .a = (const char *)call->buffers[0] + a_offset * routines->element_size,
      .b = (const char *)call->buffers[1] + b_offset * mr_element_type_size(shape->b_type),
      .c = call->buffers[shape->has_offsets ? 4 : 2],
      .alpha = 1,
      .epilogue = call->epilogue,
      .epilogue_buffers = call->callback_buffers,
      .cancelled = context->cancelled};
  if (shape->has_narrow_a) {
    MR_TRY(run_with_narrow_a(context, product));
  } else {
    void *scratch = NULL;
    MR_TRY(mr_context_scratch(context, context->thread_count * MR_GEMM_SCRATCH_BYTES, &scratch));
    mr_product_run(&product, context->pool, scratch);
  }
  if (atomic_load(context->cancelled))
    return mr_status_create(MR_CANCELLED, "the run was cancelled");
  return MR_OK;
}

mr_status mr_contraction_kernel(mr_context *context, const mr_kernel_call *call) {
  const mr_contraction *shape = call->parameters;
  return mr_run_contraction(context, mr_product_routines_for(context->isa, shape->type), call);
}
