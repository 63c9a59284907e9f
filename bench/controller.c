// The workload `controller` as a plain C function, timed as `meshrun bench` times a call.
//
// usage: controller SECONDS <ARGUMENTS   Writes a line of JSON, and then the result's bytes.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { INPUTS = 24, HIDDEN = 64, OUTPUTS = 8, MOST_CALLS = 1 << 24 };

typedef struct arguments {
  float first[INPUTS * HIDDEN];
  float first_bias[HIDDEN];
  float second[HIDDEN * HIDDEN];
  float second_bias[HIDDEN];
  float third[HIDDEN * OUTPUTS];
  float third_bias[OUTPUTS];
  float input[INPUTS];
} arguments;

static inline __attribute__((always_inline)) void layer(int inputs, int outputs,
                                                        const float *weights, const float *bias,
                                                        const float *x, float *restrict y) {
  for (int j = 0; j < outputs; j++) y[j] = bias[j];
  for (int i = 0; i < inputs; i++) {
    for (int j = 0; j < outputs; j++) y[j] += x[i] * weights[i * outputs + j];
  }
  for (int j = 0; j < outputs; j++) y[j] = tanhf(y[j]);
}

static void act(const arguments *given, float *action) {
  float first[HIDDEN];
  float second[HIDDEN];
  layer(INPUTS, HIDDEN, given->first, given->first_bias, given->input, first);
  layer(HIDDEN, HIDDEN, given->second, given->second_bias, first, second);
  layer(HIDDEN, OUTPUTS, given->third, given->third_bias, second, action);
}

static double seconds_now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static int compare_times(const void *left, const void *right) {
  float a = *(const float *)left;
  float b = *(const float *)right;
  return (a > b) - (a < b);
}

int main(int argument_count, char **words) {
  static _Alignas(64) arguments given;
  static float microseconds[MOST_CALLS];
  if (argument_count != 2 || fread(&given, sizeof given, 1, stdin) != 1) return 2;
  // Through this pointer, the compiler cannot move the work out of the loop.
  void (*volatile function)(const arguments *, float *) = act;
  float action[OUTPUTS];
  size_t count = 0;
  double end = seconds_now() + strtod(words[1], NULL);
  for (double now = 0; now < end && count < MOST_CALLS;) {
    double start = seconds_now();
    function(&given, action);
    now = seconds_now();
    microseconds[count++] = (float)((now - start) * 1e6);
  }
  qsort(microseconds, count, sizeof *microseconds, compare_times);
  printf("{\"median_us\": %.3f, \"p999_us\": %.3f}\n", microseconds[count / 2],
         microseconds[count - 1 - count / 1000]);
  return fwrite(action, sizeof action, 1, stdout) != 1;
}
