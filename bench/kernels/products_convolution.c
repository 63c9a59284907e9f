// Times the convolution kernels on the layers of ResNet-18, and on filters and depthwise layers.
// Rates count the operations of the plain sum, so Winograd's can exceed the peak.
//
//   bench_products_convolution [THREADS [FILTER]]
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/allocator.h"
#include "base/clock.h"
#include "base/element_type.h"
#include "kernels/products/contraction.h"
#include "kernels/products/convolution.h"
#include "kernels/products/kernels.h"

typedef struct layer {
  const char *kernel;
  mr_element_type type;
  int side;  // Of the square output.
  int window, stride, inputs, outputs;
} layer;

static const layer layers[] = {
    {"direct", MR_F32, 112, 7, 2, 3, 64},     {"direct", MR_F32, 28, 3, 2, 64, 128},
    {"direct", MR_F32, 14, 3, 2, 128, 256},   {"direct", MR_F32, 7, 3, 2, 256, 512},
    {"direct", MR_F32, 7, 3, 1, 512, 512},    {"winograd", MR_F32, 56, 3, 1, 64, 64},
    {"winograd", MR_F32, 28, 3, 1, 128, 128}, {"winograd", MR_F32, 14, 3, 1, 256, 256},
    {"winograd", MR_F32, 7, 3, 1, 512, 512},  {"depthwise", MR_F32, 56, 3, 1, 1, 144},
    {"filter", MR_F64, 256, 15, 1, 1, 1},     {"filter", MR_F32, 512, 5, 1, 1, 1},
};

// Each call takes its weights from a new part of this much memory, so that they are not in cache.
enum { WEIGHT_BYTES = 128 << 20, IMAGE_BYTES = 8 << 20 };

typedef union parameters {
  mr_contraction direct;
  mr_winograd winograd;
  mr_depthwise depthwise;
  mr_filter filter;
} parameters;

static mr_kernel describe(const layer *layer, parameters *out) {
  const mr_axes unit = {1, {1}};
  int64_t side = layer->side;
  int64_t window = layer->window;
  int64_t pixel = layer->inputs > 1 ? layer->inputs : layer->outputs;
  int64_t row = ((side - 1) * layer->stride + window) * pixel;
  mr_axes places = {2, {side, side}, {layer->stride * row, layer->stride * pixel}};
  if (strcmp(layer->kernel, "winograd") == 0) {
    out->winograd = (mr_winograd){1, side, side, layer->inputs, side, side, layer->outputs, 1, 1};
    return mr_winograd_kernel;
  }
  if (strcmp(layer->kernel, "depthwise") == 0) {
    out->depthwise =
        (mr_depthwise){layer->type, pixel, places, {2, {window, window}, {row, pixel}}};
    return mr_depthwise_kernel;
  }
  if (strcmp(layer->kernel, "filter") == 0) {
    out->filter =
        (mr_filter){layer->type, unit, unit, unit, side, side, row, window, window, row, 1};
    return mr_filter_kernel;
  }
  out->direct = (mr_contraction){.type = layer->type,
                                 .b_type = layer->type,
                                 .a_batch = unit,
                                 .b_batch = unit,
                                 .c_batch = unit,
                                 .a_rows = places,
                                 .a_depth = {2, {window, window * pixel}, {row, 1}},
                                 .columns = layer->outputs,
                                 .b_depth_stride = layer->outputs,
                                 .b_column_stride = 1,
                                 .c_row_stride = layer->outputs};
  return mr_contraction_kernel;
}

static mr_status measure(mr_context *context, const layer *layer, char *memory) {
  parameters parameters;
  mr_kernel kernel = describe(layer, &parameters);
  int64_t weights = (int64_t)layer->window * layer->window * layer->inputs * layer->outputs;
  int64_t step = mr_round_up(weights * (int64_t)sizeof(double), MR_BUFFER_ALIGNMENT);
  int64_t best = INT64_MAX;
  int64_t end = mr_clock_after(0.05);
  for (int64_t round = 0; round < 3 || mr_clock_now() < end; round++) {
    char *next_weights = memory + 2 * IMAGE_BYTES + round % (WEIGHT_BYTES / step) * step;
    void *buffers[] = {memory, next_weights, memory + IMAGE_BYTES};
    int64_t start = mr_clock_now();
    MR_TRY(kernel(context, &(mr_kernel_call){&parameters, buffers}));
    best = mr_min(best, mr_clock_now() - start);
  }
  printf("%-10s %s %3d x %-3d window %2d, stride %d, %3d to %3d channels %8.1f us %7.1f GFLOP/s\n",
         layer->kernel, mr_element_type_name(layer->type), layer->side, layer->side, layer->window,
         layer->stride, layer->inputs, layer->outputs, 1e-3 * (double)best,
         2.0 * (double)weights * layer->side * layer->side / (double)best);
  return MR_OK;
}

static mr_status run(int thread_count, const char *filter) {
  mr_thread_pool *pool = NULL;
  MR_TRY(mr_thread_pool_create(NULL, thread_count, &pool));
  mr_context context;
  mr_context_initialize(&context, NULL, pool);
  char *memory = mr_allocate_buffer(NULL, 2 * IMAGE_BYTES + WEIGHT_BYTES);
  mr_status status = memory ? MR_OK : mr_status_out_of_memory();
  if (memory) memset(memory, 0x3F, 2 * IMAGE_BYTES + WEIGHT_BYTES);
  for (size_t i = 0; i < MR_COUNT_OF(layers) && !status; i++)
    if (!filter || strstr(filter, layers[i].kernel)) status = measure(&context, &layers[i], memory);
  mr_deallocate(NULL, memory);
  mr_context_finalize(&context);
  mr_thread_pool_destroy(pool);
  return status;
}

int main(int argument_count, char **arguments) {
  mr_status status = run(argument_count > 1 ? (int)strtol(arguments[1], NULL, 10) : 1,
                         argument_count > 2 ? arguments[2] : NULL);
  if (!status) return 0;
  fprintf(stderr, "%s\n", mr_status_message(status));
  mr_status_destroy(status);
  return 1;
}
