// A stream is a queue that the caller owns.
#ifndef MESHRUN_RUNTIME_STREAM_H
#define MESHRUN_RUNTIME_STREAM_H

#include "runtime/client.h"

struct mr_stream {
  mr_client *client;
  mr_queue *queue;
};

#endif
