#include "kernels/products/gemm.h"

#include "kernels/products/product.h"

static mr_matrix transposed(mr_matrix matrix) {
  return (mr_matrix){matrix.data, matrix.column_stride, matrix.row_stride};
}

// Vectors run along the rows of C, so a column-major product is computed as its transpose. So is a
// single column, where its elements are adjacent.
static bool has_adjacent_columns(const mr_gemm *gemm) {
  return gemm->n == 1 ? gemm->c.row_stride != 1 : gemm->c.column_stride == 1;
}

static mr_gemm transposed_product(const mr_gemm *gemm) {
  return (mr_gemm){.type = gemm->type,
                   .m = gemm->n,
                   .n = gemm->m,
                   .k = gemm->k,
                   .alpha = gemm->alpha,
                   .beta = gemm->beta,
                   .a = transposed(gemm->b),
                   .b = transposed(gemm->a),
                   .c = transposed(gemm->c)};
}

static void scale_c(const mr_gemm *gemm) {
  for (int64_t i = 0; i < gemm->m; i++) {
    for (int64_t j = 0; j < gemm->n; j++) {
      int64_t index = i * gemm->c.row_stride + j;
      if (gemm->type == MR_F32) {
        float *element = (float *)gemm->c.data + index;
        *element = gemm->beta == 0 ? 0 : (float)gemm->beta * *element;
      } else {
        double *element = (double *)gemm->c.data + index;
        *element = gemm->beta == 0 ? 0 : gemm->beta * *element;
      }
    }
  }
}

static void set_axis(mr_axes *axes, int64_t size, int64_t stride) {
  axes->count = 1;
  axes->sizes[0] = size;
  axes->strides[0] = stride;
}

MR_ALWAYS_INLINE void run_row_major(mr_isa isa, mr_thread_pool *pool, const mr_gemm *gemm,
                                    void *scratch) {
  if (gemm->m == 0 || gemm->n == 0) return;
  if (gemm->k == 0) {
    scale_c(gemm);
    return;
  }
  // Only what is read is set: clearing it all would show in the time of a small product.
  mr_contraction shape;
  shape.type = shape.b_type = gemm->type;
  set_axis(&shape.a_batch, 1, 0);
  set_axis(&shape.b_batch, 1, 0);
  set_axis(&shape.c_batch, 1, 0);
  set_axis(&shape.a_rows, gemm->m, gemm->a.row_stride);
  set_axis(&shape.a_depth, gemm->k, gemm->a.column_stride);
  shape.columns = gemm->n;
  shape.b_depth_stride = gemm->b.row_stride;
  shape.b_column_stride = gemm->b.column_stride;
  shape.needs_only_lower = false;
  shape.c_row_stride = gemm->c.row_stride;
  mr_product product = {.routines = mr_product_routines_for(isa, gemm->type),
                        .shape = &shape,
                        .a = gemm->a.data,
                        .b = gemm->b.data,
                        .c = (void *)gemm->c.data,
                        .alpha = gemm->alpha,
                        .beta = gemm->beta};
  mr_product_run(&product, pool, scratch);
}

static void run_gemm(mr_isa isa, mr_thread_pool *pool, const mr_gemm *gemm, void *scratch) {
  mr_gemm turned;
  if (!has_adjacent_columns(gemm)) {
    turned = transposed_product(gemm);
    gemm = &turned;
  }
  run_row_major(isa, pool, gemm, scratch);
}

void mr_gemm_serial(mr_isa isa, const mr_gemm *gemm, void *scratch) {
  run_gemm(isa, NULL, gemm, scratch);
}

void mr_gemm_parallel(const mr_context *context, const mr_gemm *gemm, void *scratch) {
  run_gemm(context->isa, context->pool, gemm, scratch);
}
