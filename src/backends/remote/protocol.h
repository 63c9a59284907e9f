// What a remote client and its server say to each other.
//
// The server compiles and runs whole executables, so a pipeline's schedule never waits for the
// network. The client gets their images without the code. It names the shards and executables that
// it keeps on the server by ids of its own, and so can use a call's results before any answer.
#ifndef MESHRUN_BACKENDS_REMOTE_PROTOCOL_H
#define MESHRUN_BACKENDS_REMOTE_PROTOCOL_H

#include "meshrun/device.h"
#include "network/frame.h"
#include "runtime/image.h"

#define MR_REMOTE_PROTOCOL "meshrun remote 1"

// A client has no more calls than this in flight.
enum { MR_REMOTE_MOST_CALLS = 1024 };

// Each with the fields of mr_remote_request that it uses, and its answer.
typedef enum mr_remote_kind {
  MR_REMOTE_OPEN = MR_FRAME_FIRST_OWN,  // wishes: mr_remote_description. It comes first.
  MR_REMOTE_UPLOAD,                     // id, memory, type, and the payload or else zeros
  MR_REMOTE_COPY,                       // id, memory, source
  MR_REMOTE_FILL,                       // id, memory, type, filling
  MR_REMOTE_DOWNLOAD,                   // id: the payload
  MR_REMOTE_STATISTICS,                 // memory: mr_allocator_statistics
  MR_REMOTE_TRIM,                       // memory
  MR_REMOTE_INFEED,                     // memory, for its device; type, and the payload
  MR_REMOTE_END_INFEED,                 // memory
  MR_REMOTE_OUTFEED,                    // id, memory: the new array's type, or a zeroed one
  MR_REMOTE_RESET_FEEDS,                // memory
  MR_REMOTE_PREPARE,
  MR_REMOTE_COMPILE,  // key, recipe, bound, uses_cache: an .mrx as mr_bytes
  MR_REMOTE_LOAD,     // id, key, device_ids. MR_NOT_FOUND asks for it to be compiled first.
  MR_REMOTE_RUN,      // id, call. It is answered when it ends.
  // These two get no answer.
  MR_REMOTE_CANCEL,  // cancelled: the ids of the frames that began the calls
  MR_REMOTE_FREE,
} mr_remote_kind;

typedef struct mr_ids {
  int64_t *items;
  int count;
} mr_ids;

typedef struct mr_remote_wishes {
  int device_count;
  int thread_count;
  int64_t memory_limit;
} mr_remote_wishes;

// All that an executable is compiled from.
typedef struct mr_recipe {
  mr_source source;
  mr_compile_options options;
  mr_array_type *types;  // Of the arguments, or none to leave the shapes as they are.
  int type_count;
} mr_recipe;

// One for each of a pipeline's bindings. That of a binding without an executable has no source.
typedef struct mr_recipes {
  mr_recipe *items;
  int count;
} mr_recipes;

// The arguments of mr_fill_shard. The shardings are in Shardy's text, with their meshes inline.
typedef struct mr_remote_filling {
  mr_ids shards;
  const char *source;
  const char *target;
  int position;
} mr_remote_filling;

typedef struct mr_remote_call {
  // For each argument or result, the shard on each device of its mesh. A negative id gives the
  // argument up, so that the call may overwrite it. A result whose id is 0 is not wanted.
  mr_ids arguments;
  mr_ids results;
  int device_id;   // For a portable executable, or -1.
  int64_t stream;  // Calls with the same number run in order.
  int64_t launch_id;
} mr_remote_call;

typedef struct mr_remote_request {
  mr_remote_kind kind;  // It is in the frame's header, and chooses the other fields.
  mr_ids freed;         // Any request may carry these.
  int64_t id;
  mr_remote_wishes wishes;
  int memory;  // Counted through the description.
  mr_array_type type;
  int64_t source;
  mr_remote_filling filling;
  const char *key;  // The client's fingerprint of the executable.
  mr_recipe recipe;
  mr_bytes bound;  // A record of mr_recipes, or nothing.
  bool uses_cache;
  const int *device_ids;
  int device_count;
  mr_remote_call call;
  mr_ids cancelled;
} mr_remote_request;

typedef struct mr_remote_device {
  int id;
  int hardware_id;
  const char *kind;
  const char **memory_kinds;
  int memory_count;
} mr_remote_device;

typedef struct mr_remote_description {
  const char *platform_name;
  const char *platform_version;
  const char *triple;
  const char *cpu;
  int64_t identity;  // Of whatever else decides what the server compiles.
  const mr_option *attributes;
  size_t attribute_count;
  mr_remote_device *devices;
  int device_count;
} mr_remote_description;

void mr_archive_remote_request(mr_archive *archive, void *request);
void mr_archive_remote_description(mr_archive *archive, void *description);
void mr_archive_recipes(mr_archive *archive, void *recipes);
void mr_archive_statistics(mr_archive *archive, void *statistics);
void mr_archive_plain_type(mr_archive *archive, void *type);
void mr_archive_plain_bytes(mr_archive *archive, void *bytes);

// Checks all that a request can be checked for by itself. Its parts are put in `arena`.
mr_status mr_remote_decode(const mr_frame *frame, mr_arena *arena, mr_remote_request *out_request);

#endif
