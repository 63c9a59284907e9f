// The commands, and their command lines once parsed.
#ifndef MESHRUN_CLI_COMMAND_H
#define MESHRUN_CLI_COMMAND_H

#include <stdio.h>

#include "support.h"

// The values of a flag that may be repeated.
typedef struct word_list {
  const char **items;
  int count;
} word_list;

// What a flag does not set is zero.
typedef struct command_line {
  const char **operands;
  int operand_count;
  bool wants_help;
  mr_cluster *cluster;  // Or NULL, unless the command spans the ranks of an MPI job.

  const char *backend;
  int threads;
  int devices;
  double memory_limit;

  const char *listen;
  const char *certificate;
  const char *key;
  const char *custom_calls;
  double message_limit;
  double heartbeat;
  int clients;

  const char *entry;
  const char *platform;
  const char *shapes;
  const char *pipeline;
  const char *dump;
  const char *target;
  const char *cpu;
  bool skips_cache;
  bool keeps_subnormals;

  const char *profile;
  const char *profile_server;
  const char *host_trace;
  const char *device_trace;
  int event_limit;
  word_list libraries;
  word_list links;
  word_list llvm_options;
  word_list llvm_files;
  mr_llvm_module *llvm_modules;  // What those files hold.
  const char *infeed;
  const char *outfeed;

  mr_cluster_model model;
  int devices_per_host;

  const char *output;
  const char *expect;
  const char *passes;
  const char *svg;
  const char *wrt;
  const char *mode;
  const char *argument_activities;
  const char *result_activities;
  const char *forward_rules;
  const char *reverse_rules;
  double loop_memory;
  double tolerance;
  double timeout;
  double seconds;
  bool ignores_extra;
  bool as_json;
  bool shows_text;
  bool shows_plan;
  bool shows_locations;
  bool lists_passes;
} command_line;

typedef struct command {
  const char *name;
  const char *operands;  // As the usage line shows them.
  int least_operands;
  int most_operands;
  const char *flags;  // Those that it takes, each followed by a space.
  const char *summary;
  const char *details;
  mr_status (*run)(const command_line *line);
} command;

// Flags that go together.
#define CLIENT_FLAGS "--load --backend --threads --devices --memory-limit "
#define COMPILE_FLAGS                                                                 \
  "--llvm-ir --llvm-option --entry --platform --shapes --pipeline --dump --no-cache " \
  "--keep-subnormals "

// `arguments` follow the command's name. The caller frees the operands, whatever the status.
mr_status parse_command_line(const command *chosen, int count, char **arguments,
                             command_line *out_line);
void print_command_help(const command *chosen);

extern const command run_command;
extern const command bench_command;
extern const command compile_command;
extern const command inspect_command;
extern const command check_command;
extern const command opt_command;
extern const command grad_command;
extern const command profile_command;
extern const command devices_command;
extern const command serve_command;
extern const command simulate_command;

#endif
