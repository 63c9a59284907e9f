// Commands under an MPI launcher.
#ifndef MESHRUN_CLI_RANKS_H
#define MESHRUN_CLI_RANKS_H

#include "command.h"

// Runs a command on every rank if it spans them, and otherwise on rank 0 alone. Only rank 0 has a
// standard output. All ranks end with the same status, and an error that all know has a message on
// rank 0 alone.
mr_status run_on_ranks(const command *chosen, command_line *line);

// True without a launcher too, as the rest does nothing then.
bool is_first_rank(const command_line *line);

// Takes `status`, and gives every rank the first one's error. See mr_cluster_agree.
mr_status agree(const command_line *line, const char *topic, mr_status status);

// Whether the other ranks leave the call to rank 0, because it needs only one device.
bool runs_alone(const command_line *line, const mr_executable *executable);

#endif
