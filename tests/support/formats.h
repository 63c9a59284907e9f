// Reading and printing programs in the tests of the formats. A failure fails the test.
#ifndef MESHRUN_TESTS_SUPPORT_FORMATS_H
#define MESHRUN_TESTS_SUPPORT_FORMATS_H

#include "formats/bytecode.h"

#define MR_FORMAT_SAMPLES "tests/formats/data/"

mr_bytes mr_sample_text(const char *text);

// A zero follows the bytes.
mr_bytes mr_sample_file(mr_arena *arena, const char *path);

mr_module *mr_sample_read(mr_arena *arena, mr_bytes contents, const char *name);
const char *mr_sample_print(mr_arena *arena, const mr_module *module, bool with_locations);
mr_bytes mr_sample_write(mr_arena *arena, const mr_module *module, mr_stablehlo_version target);

// Compares ops, types and attributes by their structure, and not through the printer.
void mr_assert_same_module(const mr_module *a, const mr_module *b);

#endif
