// Reading and writing whole files. The path "-" is standard input or output.
// Errors name the file.
#ifndef MESHRUN_BASE_FILE_H
#define MESHRUN_BASE_FILE_H

#include <stdbool.h>
#include <stddef.h>

#include "base/arena.h"
#include "base/status.h"
#include "meshrun/allocator.h"

// A file's bytes, read-only, on a multiple of MR_BUFFER_ALIGNMENT. No zero need follow them.
typedef struct mr_file {
  const void *data;
  size_t size;
  bool is_mapped;
  const mr_allocator *allocator;
} mr_file;

// Maps a large regular file, and reads anything else to its end. Refuses a Git LFS pointer.
mr_status mr_file_read(const mr_allocator *allocator, const char *path, mr_file *out_file);

// Accepts a zeroed file, and leaves one.
void mr_file_close(mr_file *file);

// An error if these bytes are the stand-in that Git leaves for a large file it has not fetched.
mr_status mr_refuse_lfs_pointer(const void *data, size_t size);

// How messages call the file that is read from `path`.
const char *mr_file_input_name(const char *path);

// Writes all the bytes, and returns 0 or an errno. It raises no signal.
int mr_write_descriptor(int descriptor, const void *data, size_t size);

// A file being written. A regular file is replaced only by a complete successor, which keeps its
// permissions and any symbolic link to it. Devices, pipes and open descriptors are written
// directly, and a closed pipe is an error, not a signal.
typedef struct mr_output mr_output;

mr_status mr_output_open(const mr_allocator *allocator, const char *path, mr_output **out_output);

// Does nothing after a failure, which mr_output_commit reports.
void mr_output_write(mr_output *output, const void *data, size_t size);

// Both take `output`. The second leaves the old file as it was, and accepts NULL.
mr_status mr_output_commit(mr_output *output);
void mr_output_abandon(mr_output *output);

// Opens, writes and commits.
mr_status mr_file_write(const mr_allocator *allocator, const char *path, const void *data,
                        size_t size);

// Makes a directory and its parents, with the permissions `mode`. Needs a guard.
mr_status mr_make_directories(mr_arena *scratch, const char *path, unsigned mode);

#endif
