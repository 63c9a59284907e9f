// Building, reading and changing programs, op by op. These functions are not in libmeshrun_rt.
//
// A module owns all that is made in it, texts too, until it is destroyed. One thread may use it at
// a time. Its parts are named by small handles, which are passed by value.
//
// A function that returns no status and fails changes nothing, gives a null handle, zero or an
// empty text, and leaves its error in the module. Later calls on that null handle fail too, so a
// run of calls needs one check: the next function that returns a status gives the first error.
#ifndef MESHRUN_IR_H
#define MESHRUN_IR_H

#include "meshrun/program.h"

typedef struct mr_ir_module mr_ir_module;

// Two handles name the same thing if their items are equal. A null handle has no item.
#define MR_IR_HANDLE(name) \
  typedef struct name {    \
    mr_ir_module *module;  \
    const void *item;      \
  } name
MR_IR_HANDLE(mr_ir_type);
MR_IR_HANDLE(mr_ir_attribute);
MR_IR_HANDLE(mr_ir_function);
MR_IR_HANDLE(mr_ir_block);  // A function's body, or a region of an op.
MR_IR_HANDLE(mr_ir_op);
MR_IR_HANDLE(mr_ir_value);
#undef MR_IR_HANDLE

// Modules.

// `allocator` may be NULL, and must outlive the module.
MR_API mr_status mr_ir_module_create(const mr_allocator *allocator, mr_ir_module **out_module);

// From anything that mr_program_read takes.
MR_API mr_status mr_ir_module_parse(const void *data, size_t size,
                                    const mr_program_options *options, mr_ir_module **out_module);
MR_API mr_status mr_ir_module_from_program(const mr_program *program, mr_ir_module **out_module);
MR_API void mr_ir_module_destroy(mr_ir_module *module);

// The first error since the last one was taken, or MR_OK.
MR_API mr_status mr_ir_module_take_error(mr_ir_module *module);

// As StableHLO text. The module need not be complete.
MR_API mr_status mr_ir_module_print(mr_ir_module *module, bool with_locations, mr_blob *out_text);

// Checks the module against the StableHLO specification. The next three functions do so first.
MR_API mr_status mr_ir_module_verify(mr_ir_module *module);
MR_API mr_status mr_ir_module_clone(mr_ir_module *module, mr_ir_module **out_module);
MR_API mr_status mr_ir_module_to_program(mr_ir_module *module, mr_program **out_program);

// Runs the passes of a comma-separated list. If they succeed, every function, block, op and value
// must be looked up again. If not, the module is as it was.
MR_API mr_status mr_ir_module_run_passes(mr_ir_module *module, const char *passes);

// Copies the functions and meshes of `source` into `module`, as private ones. A declaration on
// either side is resolved by the function of its name on the other, whose type must be the same.
// Any other name that is taken, and always `main`, gets a suffix. It gives the copy of the function
// `entry`, or of the source's entry for NULL. `out_entry` may be NULL.
MR_API mr_status mr_ir_module_link(mr_ir_module *module, mr_ir_module *source, const char *entry,
                                   mr_ir_function *out_entry);

// Passes of the user's.

// The module is lent for the call. It has been verified, and is verified again afterwards.
typedef mr_status (*mr_pass_function)(mr_ir_module *module, void *state);

// Adds to the passes of the whole process, which mr_pass_name lists. The texts are copied.
MR_API mr_status mr_pass_register(const char *name, const char *summary, mr_pass_function run,
                                  void *state);

// The pass must not be running.
MR_API mr_status mr_pass_unregister(const char *name);

// Types.

// A dimension may be MR_SYMBOLIC_DIMENSION. The element MR_TOKEN makes a token.
MR_API mr_ir_type mr_ir_tensor_type(mr_ir_module *module, mr_array_type type);
MR_API mr_ir_type mr_ir_parse_type(mr_ir_module *module, const char *text);
MR_API const char *mr_ir_type_text(mr_ir_type type);

// The element is MR_INVALID_ELEMENT unless it is a tensor or a token.
MR_API mr_array_type mr_ir_type_as_array(mr_ir_type type);

// Attributes, which never change.

MR_API mr_ir_attribute mr_ir_integer_attribute(mr_ir_module *module, mr_element_type type,
                                               int64_t value);  // Of MR_BOOL too.
MR_API mr_ir_attribute mr_ir_real_attribute(mr_ir_module *module, mr_element_type type,
                                            double value);
MR_API mr_ir_attribute mr_ir_complex_attribute(mr_ir_module *module, mr_element_type type,
                                               double real, double imaginary);
MR_API mr_ir_attribute mr_ir_string_attribute(mr_ir_module *module, const char *text, size_t size);
MR_API mr_ir_attribute mr_ir_symbol_attribute(mr_ir_module *module, const char *name);
MR_API mr_ir_attribute mr_ir_integers_attribute(mr_ir_module *module, const int64_t *values,
                                                int count);

// `data` is a whole array of the type, or one element that stands for all. It is copied.
MR_API mr_ir_attribute mr_ir_dense_attribute(mr_ir_type type, const void *data, size_t size);

// A dictionary, or an array if `names` is NULL.
MR_API mr_ir_attribute mr_ir_compound_attribute(mr_ir_module *module, const char *const *names,
                                                const mr_ir_attribute *items, int count);

// Any attribute, such as "#stablehlo<comparison_direction LT>".
MR_API mr_ir_attribute mr_ir_parse_attribute(mr_ir_module *module, const char *text);
MR_API const char *mr_ir_attribute_text(mr_ir_attribute attribute);

typedef enum mr_ir_attribute_kind {
  MR_IR_OTHER,     // Read it as text.
  MR_IR_INTEGER,   // `integer`, and `type.element`.
  MR_IR_REAL,      // `real`, and `type.element`.
  MR_IR_STRING,    // `data` of `size` bytes, and a zero.
  MR_IR_SYMBOL,    // The same, without the @.
  MR_IR_ENUM,      // The same, for the case, such as "LT".
  MR_IR_INTEGERS,  // `data` has `count` of int64_t.
  MR_IR_DENSE,     // `type`, and `data` of `size` bytes: all the elements, or one for all.
                   // A complex number is one too, of rank 0.
  MR_IR_ARRAY,     // `count` items.
  MR_IR_FIELDS     // `count` named items, of a dictionary or of dimension numbers and the like.
} mr_ir_attribute_kind;

typedef struct mr_ir_contents {
  mr_ir_attribute_kind kind;
  int count;
  int64_t integer;
  double real;
  const void *data;
  size_t size;
  mr_array_type type;
} mr_ir_contents;

MR_API mr_ir_contents mr_ir_attribute_contents(mr_ir_attribute attribute);

// `out_name` may be NULL.
MR_API mr_ir_attribute mr_ir_attribute_item(mr_ir_attribute attribute, int index,
                                            const char **out_name);

// A null handle, and no error, if there is no such field.
MR_API mr_ir_attribute mr_ir_attribute_find(mr_ir_attribute attribute, const char *name);

// Each of these gives a dictionary, or sets an entry of it. A null `value` removes the entry.
MR_API mr_ir_attribute mr_ir_module_attributes(mr_ir_module *module);
MR_API mr_ir_attribute mr_ir_function_attributes(mr_ir_function function);
MR_API mr_ir_attribute mr_ir_argument_attributes(mr_ir_function function, int index);
MR_API mr_ir_attribute mr_ir_result_attributes(mr_ir_function function, int index);
MR_API mr_ir_attribute mr_ir_op_attributes(mr_ir_op op);
MR_API void mr_ir_set_module_attribute(mr_ir_module *module, const char *name,
                                       mr_ir_attribute value);
MR_API void mr_ir_set_function_attribute(mr_ir_function function, const char *name,
                                         mr_ir_attribute value);
MR_API void mr_ir_set_argument_attribute(mr_ir_function function, int index, const char *name,
                                         mr_ir_attribute value);
MR_API void mr_ir_set_result_attribute(mr_ir_function function, int index, const char *name,
                                       mr_ir_attribute value);
MR_API void mr_ir_set_op_attribute(mr_ir_op op, const char *name, mr_ir_attribute value);

// Functions.

// It is a declaration until its body has ops.
MR_API mr_ir_function mr_ir_add_function(mr_ir_module *module, const char *name, bool is_public,
                                         const mr_ir_type *arguments, int argument_count,
                                         const mr_ir_type *results, int result_count);
MR_API int mr_ir_function_count(mr_ir_module *module);
MR_API mr_ir_function mr_ir_function_at(mr_ir_module *module, int index);

// NULL names the entry. A null handle, and no error, if there is none.
MR_API mr_ir_function mr_ir_find_function(mr_ir_module *module, const char *name);

MR_API const char *mr_ir_function_name(mr_ir_function function);
MR_API bool mr_ir_function_is_public(mr_ir_function function);
MR_API mr_ir_block mr_ir_function_body(mr_ir_function function);
MR_API int mr_ir_function_result_count(mr_ir_function function);
MR_API mr_ir_type mr_ir_function_result_type(mr_ir_function function, int index);

// Making and changing ops.

// Where an op goes: before an op of the block, or at its end if `before` is null.
typedef struct mr_ir_place {
  mr_ir_block block;
  mr_ir_op before;
} mr_ir_place;

MR_API mr_ir_place mr_ir_at_end(mr_ir_block block);
MR_API mr_ir_place mr_ir_before(mr_ir_op op);
MR_API mr_ir_place mr_ir_after(mr_ir_op op);

// By its full name, such as "stablehlo.add". Attributes have the names of its generic form.
MR_API mr_ir_op mr_ir_build_op(mr_ir_place place, const char *name, const mr_ir_value *operands,
                               int operand_count, const mr_ir_type *results, int result_count);

// The text of one op, with any regions, in which %arg0, %arg1 and so on stand for `values`.
MR_API mr_ir_op mr_ir_parse_op(mr_ir_place place, const char *text, const mr_ir_value *values,
                               int value_count);

MR_API mr_ir_op mr_ir_build_constant(mr_ir_place place, mr_ir_attribute dense);
MR_API mr_ir_op mr_ir_build_call(mr_ir_place place, mr_ir_function callee,
                                 const mr_ir_value *operands, int operand_count);

// Ends a function's body or a region.
MR_API mr_ir_op mr_ir_build_return(mr_ir_place place, const mr_ir_value *values, int count);

// The copy has the same operands, and copies of the regions.
MR_API mr_ir_op mr_ir_clone_op(mr_ir_place place, mr_ir_op op);
MR_API void mr_ir_move_op(mr_ir_place place, mr_ir_op op);

// Nothing outside it may use its results, or the values of its regions.
MR_API void mr_ir_erase_op(mr_ir_op op);

MR_API mr_ir_block mr_ir_add_region(mr_ir_op op, const mr_ir_type *arguments, int argument_count);
MR_API void mr_ir_set_operand(mr_ir_op op, int index, mr_ir_value value);

// In every op but the one that makes `replacement`.
MR_API void mr_ir_replace_uses(mr_ir_value value, mr_ir_value replacement);

// What errors and profiles say about the op.
MR_API void mr_ir_set_location(mr_ir_op op, const char *file, int line, int column);

// Reading. Where there is no such op, these give a null handle and no error.

MR_API mr_ir_op mr_ir_first_op(mr_ir_block block);
MR_API mr_ir_op mr_ir_next_op(mr_ir_op op);
MR_API mr_ir_op mr_ir_block_owner(mr_ir_block block);
MR_API mr_ir_op mr_ir_value_producer(mr_ir_value value);

// The op of the use numbered `index`, from 0, in no set order.
MR_API mr_ir_op mr_ir_value_user(mr_ir_value value, int index);

MR_API mr_ir_type mr_ir_value_type(mr_ir_value value);
MR_API int mr_ir_block_argument_count(mr_ir_block block);
MR_API mr_ir_value mr_ir_block_argument(mr_ir_block block, int index);

MR_API const char *mr_ir_op_name(mr_ir_op op);
MR_API const char *mr_ir_op_text(mr_ir_op op);
MR_API const char *mr_ir_op_location(mr_ir_op op);  // Such as "model.py:12:8".
MR_API mr_ir_block mr_ir_op_block(mr_ir_op op);
MR_API mr_ir_function mr_ir_op_function(mr_ir_op op);
MR_API int mr_ir_op_operand_count(mr_ir_op op);
MR_API int mr_ir_op_result_count(mr_ir_op op);
MR_API int mr_ir_op_region_count(mr_ir_op op);
MR_API mr_ir_value mr_ir_op_operand(mr_ir_op op, int index);
MR_API mr_ir_value mr_ir_op_result(mr_ir_op op, int index);
MR_API mr_ir_block mr_ir_op_region(mr_ir_op op, int index);

// Visits the ops of each function in order, each before those in its regions, until one gives an
// error. The visitor may change the module: new ops are not visited, and nor are erased ones.
MR_API mr_status mr_ir_walk(mr_ir_module *module, mr_status (*visit)(mr_ir_op op, void *state),
                            void *state);

#endif
