// The numbers that MLIR's bytecode, its builtin dialect and VHLO have fixed.
#ifndef MESHRUN_FORMATS_BYTECODE_ENCODING_H
#define MESHRUN_FORMATS_BYTECODE_ENCODING_H

#include "base/element_type.h"

#define MR_BYTECODE_MAGIC "ML\xEFR"

// A StableHLO version as one number. Patches never change the format.
#define MR_VHLO(major, minor) ((major)*1000 + (minor))
#define MR_VHLO_MIXED MR_VHLO(1, 11)  // The first that may be mixed with other dialects.

// The versions of the container in which each feature came.
enum {
  MR_BYTECODE_DIALECT_VERSIONS = 1,
  MR_BYTECODE_REGION_SECTIONS = 2,
  MR_BYTECODE_USE_ORDERS = 3,
  MR_BYTECODE_OPTIONAL_LOCATIONS = 4,
  MR_BYTECODE_PROPERTIES = 5,
  MR_BYTECODE_NEWEST = 6,
};

enum {
  MR_SECTION_STRINGS = 0,
  MR_SECTION_DIALECTS = 1,
  MR_SECTION_ENTRIES = 2,
  MR_SECTION_ENTRY_SIZES = 3,
  MR_SECTION_IR = 4,
  MR_SECTION_PROPERTIES = 8,
  MR_SECTION_COUNT = 9,
};

enum {
  MR_HAS_ATTRIBUTES = 0x01,
  MR_HAS_RESULTS = 0x02,
  MR_HAS_OPERANDS = 0x04,
  MR_HAS_SUCCESSORS = 0x08,
  MR_HAS_REGIONS = 0x10,
  MR_HAS_USE_ORDERS = 0x20,
  MR_HAS_PROPERTIES = 0x40,
};

enum {
  MR_BUILTIN_ARRAY = 0,
  MR_BUILTIN_DICTIONARY = 1,
  MR_BUILTIN_STRING = 2,
  MR_BUILTIN_TYPED_STRING = 3,
  MR_BUILTIN_SYMBOL = 4,
  MR_BUILTIN_TYPE = 6,
  MR_BUILTIN_UNIT = 7,
  MR_BUILTIN_INTEGER = 8,
  MR_BUILTIN_FLOAT = 9,
  MR_BUILTIN_CALL_SITE = 10,
  MR_BUILTIN_FILE_POINT = 11,
  MR_BUILTIN_FUSED = 12,
  MR_BUILTIN_FUSED_WITH_METADATA = 13,
  MR_BUILTIN_NAME = 14,
  MR_BUILTIN_UNKNOWN_LOCATION = 15,
  MR_BUILTIN_DENSE_ARRAY = 17,
  MR_BUILTIN_DENSE = 18,
  MR_BUILTIN_FILE_RANGE = 22,
};

// Attributes other than the enums and plain structs of the tables below.
enum {
  MR_VHLO_ARRAY = 1,
  MR_VHLO_BOOLEAN = 2,
  MR_VHLO_API_VERSION = 5,
  MR_VHLO_DICTIONARY = 6,
  MR_VHLO_FLOAT = 8,
  MR_VHLO_INTEGER = 9,
  MR_VHLO_STRING = 14,
  MR_VHLO_TENSOR = 15,
  MR_VHLO_TYPE = 17,
  MR_VHLO_BOUNDS = 18,
  MR_VHLO_GROUP_AXES = 23,
  MR_VHLO_MESH = 25,
};

// Types other than plain scalars.
enum {
  MR_VHLO_COMPLEX_TYPE = 1,
  MR_VHLO_FUNCTION_TYPE = 8,
  MR_VHLO_TENSOR_TYPE = 20,
  MR_VHLO_ENCODED_TENSOR_TYPE = 21,
  MR_VHLO_TOKEN_TYPE = 22,
  MR_VHLO_TUPLE_TYPE = 23,
  MR_VHLO_QUANTIZED_TYPE = 24,
  MR_VHLO_UNRANKED_TYPE = 25,
  MR_VHLO_WITNESS_TYPE = 26,
  MR_VHLO_AXIS_QUANTIZED_TYPE = 30,
  MR_VHLO_NONE_TYPE = 33,
  MR_VHLO_BUFFER_TYPE = 41,
  MR_VHLO_FUTURE_TYPE = 42,
};

typedef struct mr_vhlo_scalar {
  int code;
  mr_element_type element;
  int since;
  const char *spelling;
} mr_vhlo_scalar;

typedef struct mr_vhlo_enum {
  int code;
  const char *name;
  const char *cases[7];  // By value, up to a NULL.
} mr_vhlo_enum;

// Stored field by field, in the order of common/structs.h.
typedef struct mr_vhlo_struct {
  int code;
  const char *name;
  int since;
} mr_vhlo_struct;

// Each ends with a row of zeros.
extern const mr_vhlo_struct mr_vhlo_structs[];
extern const mr_vhlo_scalar mr_vhlo_scalars[];
extern const mr_vhlo_enum mr_vhlo_enums[];

#endif
