// Infeed from a file, and outfeed to one.
#ifndef MESHRUN_CLI_FEEDS_H
#define MESHRUN_CLI_FEEDS_H

#include "support.h"

// Gives each of the client's devices the file's tensors, in its order, and ends their infeeds.
// `path` may be NULL.
mr_status fill_infeeds(mr_client *client, const char *path);

// Takes what the devices have given out, one device after another.
typedef struct outfeed {
  mr_array **arrays;
  int count;
} outfeed;

mr_status drain_outfeeds(mr_client *client, outfeed *feed);

#endif
