// Turning the files and literals of a command line into a program's arguments.
#ifndef MESHRUN_CLI_INPUTS_H
#define MESHRUN_CLI_INPUTS_H

#include "command.h"

// One tensor or literal.
typedef struct input {
  const char *word;  // The file or literal that it came from.
  const char *name;  // The argument that it asks for, or NULL for the next one.
  size_t name_length;
  const mr_host_tensor *tensor;  // NULL for a literal.
  bool is_mapped_weight;
} input;

// Start one as zero.
typedef struct inputs {
  mr_tensor_file **files;
  int file_count;
  input *items;
  size_t count;
  const input **bound;  // For each argument. NULL for a token, or if there are no inputs at all.
  mr_array **arrays;    // For each argument.
  int argument_count;
} inputs;

// Reads the operands after the program, and matches them with the arguments. With none at all and
// `allows_none`, the arguments will be random.
mr_status bind_inputs(inputs *set, const command_line *line, const mr_signature *signature,
                      bool allows_none);

// With `borrows`, large files are used where they are mapped.
mr_status upload_inputs(inputs *set, const mr_signature *signature, mr_device *device,
                        bool borrows);

// For each argument, the type of its array. The caller frees the list.
mr_array_type *input_types(const inputs *set);

void destroy_inputs(inputs *set);

// The file's entries that are called arr_N, in numeric order, or an .npy file's one tensor. The
// caller frees the list.
const mr_host_tensor **positional_tensors(const mr_tensor_file *file, size_t *out_count);

// A file that gives only the width of its elements is taken to have those that are `wanted`.
mr_array_type tensor_type(const mr_host_tensor *tensor, mr_element_type wanted);

#endif
