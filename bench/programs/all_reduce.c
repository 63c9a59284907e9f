// A whole call of a program that is one all-reduce of f32, against MPI_Allreduce, on two ranks.
// usage: bench_all_reduce ELEMENTS ROUNDS. It prints the two median times in microseconds.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "meshrun/meshrun.h"

#define PROGRAM                                                                    \
  "!row = tensor<%dxf32>\n"                                                        \
  "module attributes {mhlo.num_replicas = 2 : i32} {\n"                            \
  "  func.func @main(%%x: !row) -> !row {\n"                                       \
  "    %%sum = \"stablehlo.all_reduce\"(%%x) ({\n"                                 \
  "      ^bb0(%%a: tensor<f32>, %%b: tensor<f32>):\n"                              \
  "      %%c = stablehlo.add %%a, %%b : tensor<f32>\n"                             \
  "      stablehlo.return %%c : tensor<f32>\n"                                     \
  "    }) {replica_groups = dense<[[0, 1]]> : tensor<1x2xi64>} : (!row) -> !row\n" \
  "    return %%sum : !row\n"                                                      \
  "  }\n"                                                                          \
  "}\n"

enum { MOST_ROUNDS = 999 };

static void check(mr_status status) {
  if (!status) return;
  fprintf(stderr, "%s\n", mr_status_message(status));
  exit(1);
}

static mr_executable *compile(mr_client *client, int count) {
  char text[sizeof PROGRAM + 16];
  snprintf(text, sizeof text, PROGRAM, count);
  mr_program *program = NULL;
  mr_executable *executable = NULL;
  check(mr_program_read(text, strlen(text), NULL, &program));
  check(mr_compile(client, program, NULL, &executable));
  mr_program_destroy(program);
  return executable;
}

static double time_meshrun(mr_executable *executable, mr_array *terms, const float *expected) {
  mr_execution *execution = NULL;
  mr_array *sums = NULL;
  MPI_Barrier(MPI_COMM_WORLD);
  double start = MPI_Wtime();
  check(mr_execute_per_device(executable, &terms, 1, 1, NULL, &execution));
  check(mr_event_await(mr_execution_event(execution)));
  double seconds = MPI_Wtime() - start;
  void *data = NULL;
  check(mr_execution_take_results(execution, 1, &sums));
  check(mr_array_data(sums, &data));
  if (memcmp(data, expected, mr_array_byte_size(sums)) != 0) {
    check(mr_status_create(MR_INTERNAL, "the sums differ from MPI's"));
  }
  mr_array_destroy(sums);
  mr_execution_destroy(execution);
  return seconds;
}

static double time_mpi(const float *terms, float *out_sums, int count) {
  MPI_Barrier(MPI_COMM_WORLD);
  double start = MPI_Wtime();
  MPI_Allreduce(terms, out_sums, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
  return MPI_Wtime() - start;
}

static int compare_times(const void *left, const void *right) {
  double a = *(const double *)left;
  double b = *(const double *)right;
  return (a > b) - (a < b);
}

static double median_microseconds(double *seconds, int count) {
  qsort(seconds, (size_t)count, sizeof *seconds, compare_times);
  return seconds[count / 2] * 1e6;
}

int main(int argument_count, char **arguments) {
  int count = argument_count == 3 ? (int)strtol(arguments[1], NULL, 10) : 0;
  int rounds = argument_count == 3 ? (int)strtol(arguments[2], NULL, 10) : 0;
  if (count < 1 || rounds < 1 || rounds > MOST_ROUNDS) return 2;
  mr_client *client = NULL;
  check(mr_client_create(NULL, &client));
  int rank = mr_client_process_index(client);
  mr_executable *executable = compile(client, count);
  float *terms = malloc(2 * (size_t)count * sizeof *terms);
  if (!terms) return 1;
  for (int i = 0; i < count; i++) terms[i] = (float)((i + rank) % 1001);
  mr_array *array = NULL;
  mr_array_type type = {MR_F32, 1, (int64_t[]){count}};
  check(mr_array_from_host(mr_client_default_memory(client), type, terms, &array));

  double ours[MOST_ROUNDS];
  double theirs[MOST_ROUNDS];
  for (int i = 0; i < rounds; i++) {
    theirs[i] = time_mpi(terms, terms + count, count);
    ours[i] = time_meshrun(executable, array, terms + count);
  }
  if (rank == 0) {
    printf("%.1f %.1f\n", median_microseconds(ours, rounds), median_microseconds(theirs, rounds));
  }
  mr_array_destroy(array);
  mr_executable_destroy(executable);
  mr_client_destroy(client);
  free(terms);
  return 0;
}
