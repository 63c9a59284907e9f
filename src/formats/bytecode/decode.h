// Each dialect's binary encoding of its types and attributes. An entry starts with a code.
#ifndef MESHRUN_FORMATS_BYTECODE_DECODE_H
#define MESHRUN_FORMATS_BYTECODE_DECODE_H

#include "formats/bytecode/stream.h"

const mr_type *mr_decode_builtin_type(mr_stream *stream);
const mr_type *mr_decode_vhlo_type(mr_stream *stream);

// These fill in `entry`.
void mr_decode_builtin_attribute(mr_stream *stream, mr_entry *entry);
void mr_decode_vhlo_attribute(mr_stream *stream, mr_entry *entry);
void mr_decode_shardy_attribute(mr_stream *stream, mr_entry *entry);

#endif
