// Adds types, attributes and locations to the tables. Each function gives an index.
#ifndef MESHRUN_FORMATS_BYTECODE_ENCODE_H
#define MESHRUN_FORMATS_BYTECODE_ENCODE_H

#include "formats/bytecode/tables.h"
#include "ir/attribute.h"
#include "ir/location.h"

typedef struct mr_encoder {
  mr_tables tables;
  int target;  // An MR_VHLO.
  mr_map locations;
  const char *lacking;  // The first thing met that the target lacks. The output is then useless.
} mr_encoder;

// For what no version has.
#define MR_VHLO_NEVER INT32_MAX

// Notes `what` as lacking if the target is older than `since`.
void mr_encoder_require(mr_encoder *encoder, int since, const char *what);

// The second of each pair is for the ops of other dialects, which keep their own.
uint64_t mr_encode_vhlo_type(mr_encoder *encoder, const mr_type *type);
uint64_t mr_encode_plain_type(mr_encoder *encoder, const mr_type *type);
uint64_t mr_encode_vhlo_fields(mr_encoder *encoder, const mr_attribute *dictionary);
uint64_t mr_encode_plain_attribute(mr_encoder *encoder, const mr_attribute *attribute);

uint64_t mr_encode_location(mr_encoder *encoder, const mr_location *location);

#endif
