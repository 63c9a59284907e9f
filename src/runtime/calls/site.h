// What compiled code keeps of an op that calls out of the program.
#ifndef MESHRUN_RUNTIME_CALLS_SITE_H
#define MESHRUN_RUNTIME_CALLS_SITE_H

#include "meshrun/custom_call.h"
#include "runtime/archive.h"

// The `api_version` of a custom call.
enum { MR_API_ORIGINAL = 1, MR_API_WITH_STATUS, MR_API_WITH_OPAQUE, MR_API_TYPED };

enum { MR_MOST_ATTRIBUTE_DEPTH = 32 };

// The numbers are stored in saved files.
typedef enum mr_site_kind {
  MR_SITE_CUSTOM_CALL,
  MR_SITE_CALLBACK,
  MR_SITE_IMPORTED,  // Its function is a part of the executable.
  MR_SITE_INFEED,
  MR_SITE_OUTFEED,
  MR_SITE_RECEIVE,
  MR_SITE_SEND,
  MR_SITE_KIND_COUNT
} mr_site_kind;

typedef struct mr_site_value {
  mr_array_type type;  // It may be a token, for which the code passes no buffer.
  int alias;           // For an argument, the index of the value that overwrites it. Or -1.
} mr_site_value;

typedef struct mr_call_site {
  mr_site_kind kind;
  const char *name;
  const char *source;
  int api_version;
  bool returns_tuple;     // A legacy function then gets a list of results, even of one.
  mr_site_value *values;  // The arguments, and then the results.
  int value_count;
  int argument_count;
  mr_call_attribute attributes;
} mr_call_site;

typedef struct mr_call_sites {
  mr_call_site *items;
  int count;
} mr_call_sites;

// For mr_archive_record.
void mr_call_site_fields(mr_archive *archive, void *object);
void mr_archive_call_sites(mr_archive *archive, mr_call_sites *sites);

#endif
