// An image is everything that an executable is made of, and what an .mrx file holds. It is tied to
// no client, never changes once it is made, and may be shared by several executables.
#ifndef MESHRUN_RUNTIME_IMAGE_H
#define MESHRUN_RUNTIME_IMAGE_H

#include "meshrun/client.h"
#include "meshrun/executable.h"
#include "meshrun/plan.h"
#include "runtime/image_records.h"
#include "runtime/plan.h"
#include "runtime/references.h"

// A program as it was read, from which a later release can compile it again.
typedef struct mr_source {
  const char *name;
  const char *entry;     // Or NULL.
  const char *platform;  // Or NULL.
  mr_bytes bytes;
} mr_source;

typedef struct mr_image {
  atomic_int references;
  mr_arena *arena;  // Holds the image and all that it points to.
  const char *release;
  const char *backend;
  const char *platform;
  int64_t code_version;
  const char *fingerprint;
  const char *origin;
  mr_topology topology;
  mr_source source;
  // `argument_types` is not kept. `origin`, `dump_directory` and `skips_cache` are not saved.
  mr_compile_options options;
  mr_signature signature;
  // The rest is empty while the signature is symbolic, but for the plan's count of devices.
  mr_plan plan;
  const char *text;  // NULL where it is the first program's.
  mr_cost cost;
  mr_memory_statistics memory;
  const mr_pipeline_plan *pipeline;  // Or NULL.
} mr_image;

// An empty image in an arena of its own. Filling it in needs a guard.
mr_status mr_image_create(const mr_allocator *allocator, mr_image **out_image);
mr_image *mr_image_retain(mr_image *image);

// Accepts NULL.
void mr_image_release(mr_image *image);

// The saved fields of each struct, for mr_archive_record.
void mr_image_fields(mr_archive *archive, void *object);
void mr_source_fields(mr_archive *archive, void *object);
void mr_compile_options_fields(mr_archive *archive, void *object);
void mr_signature_fields(mr_archive *archive, void *object);

void mr_archive_array_type(mr_archive *archive, mr_array_type *type);

// The .mrx format.
mr_status mr_image_serialize(const mr_image *image, mr_blob *out_bytes);
mr_status mr_image_deserialize(const mr_allocator *allocator, mr_bytes bytes, mr_image **out_image);
mr_status mr_image_save(const mr_image *image, const char *path);

#endif
