// The types of an array's elements.
//
// Arrays are dense and row-major, and an element takes at least one byte. Types of fewer than 8
// bits sit in the low bits of their byte, as in NumPy's ml_dtypes: meshrun writes the other bits as
// zero and ignores them when it reads.
#ifndef MESHRUN_ELEMENT_TYPE_H
#define MESHRUN_ELEMENT_TYPE_H

#include <stddef.h>

#include "meshrun/export.h"

// The numbers are stored in saved files, so new types go at the end.
typedef enum mr_element_type {
  MR_INVALID_ELEMENT = 0,
  MR_BOOL,
  MR_I2,
  MR_I4,
  MR_I8,
  MR_I16,
  MR_I32,
  MR_I64,
  MR_U2,
  MR_U4,
  MR_U8,
  MR_U16,
  MR_U32,
  MR_U64,
  MR_F16,
  MR_BF16,
  MR_F32,
  MR_F64,
  MR_C64,
  MR_C128,
  MR_F4E2M1FN,
  MR_F6E2M3FN,
  MR_F6E3M2FN,
  MR_F8E3M4,
  MR_F8E4M3,
  MR_F8E4M3FN,
  MR_F8E4M3FNUZ,
  MR_F8E4M3B11FNUZ,
  MR_F8E5M2,
  MR_F8E5M2FNUZ,
  MR_F8E8M0FNU,
  MR_TOKEN  // Orders side effects, and takes no bytes.
} mr_element_type;

// StableHLO's spelling, such as "f32", "ui8" or "complex<f64>".
MR_API const char *mr_element_type_name(mr_element_type type);

// Bytes that one element takes in an array.
MR_API size_t mr_element_type_size(mr_element_type type);

#endif
