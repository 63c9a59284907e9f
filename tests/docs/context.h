// What the manual's fragments of C take for granted.
#include <meshrun/meshrun.h>
#include <stdio.h>

extern mr_client *client;
extern mr_executable *executable, *model, *update, *attention_executable;
extern mr_program *program;
extern mr_array *x, *y, *state, *input, *arguments[2], *results[1];
extern mr_array_type type;
extern mr_pipeline_config *config;
extern mr_status status;
extern void *data;
extern mr_cluster *cluster;
extern int id, workers;
