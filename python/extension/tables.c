#include "tables.h"

#include "handles.h"

static const field origin_fields[] = {
    FIELD(mr_origin, name, TEXT),
    FIELD(mr_origin, transpose_count, INT),
    {0},
};

const field fragment_fields[] = {
    FIELD(mr_fragment_info, mesh, TEXT),
    LIST_FIELD(mr_fragment_info, origins, RECORD, origin_count, origin_fields),
    FIELD(mr_fragment_info, stage, INT),
    FIELD(mr_fragment_info, call_counter, INT),
    FIELD(mr_fragment_info, split, INT),
    FIELD(mr_fragment_info, is_remat, BOOL),
    {0},
};

static const field scoped_override_fields[] = {
    FIELD(mr_scoped_overrides, mesh, TEXT),
    POINTER_FIELD(mr_scoped_overrides, fragment, fragment_fields),
    LIST_FIELD(mr_scoped_overrides, overrides, OPTION, override_count),
    {0},
};

static const field binding_fields[] = {
    FIELD(mr_binding, function, TEXT),
    FIELD(mr_binding, executable, HANDLE, .convert = as_executable),
    {0},
};

const field compile_option_fields[] = {
    LIST_FIELD(mr_compile_options, device_ids, INT, device_count),
    FIELD(mr_compile_options, replica_count, INT),
    FIELD(mr_compile_options, partition_count, INT),
    FIELD(mr_compile_options, partitioner, INT),
    LIST_FIELD(mr_compile_options, propagate_to_arguments, BOOL, propagate_to_argument_count),
    LIST_FIELD(mr_compile_options, propagate_to_results, BOOL, propagate_to_result_count),
    LIST_FIELD(mr_compile_options, donated_arguments, INT, donated_argument_count),
    FIELD(mr_compile_options, is_portable, BOOL),
    FIELD(mr_compile_options, skips_cache, BOOL),
    FIELD(mr_compile_options, shapes, TEXT),
    LIST_FIELD(mr_compile_options, argument_types, TYPE, argument_type_count),
    FIELD(mr_compile_options, cuda_directory, TEXT),
    LIST_FIELD(mr_compile_options, overrides, OPTION, override_count),
    FIELD(mr_compile_options, dump_directory, TEXT),
    FIELD(mr_compile_options, origin, TEXT),
    FIELD(mr_compile_options, pipeline, HANDLE, .convert = as_pipeline),
    LIST_FIELD(mr_compile_options, scoped_overrides, RECORD, scoped_override_count,
               scoped_override_fields),
    LIST_FIELD(mr_compile_options, bindings, RECORD, binding_count, binding_fields),
    {0},
};

const field cost_fields[] = {
    FIELD(mr_cost, flops, REAL),
    FIELD(mr_cost, transcendentals, REAL),
    FIELD(mr_cost, bytes_accessed, REAL),
    LIST_FIELD(mr_cost, argument_bytes, REAL, argument_count),
    LIST_FIELD(mr_cost, argument_utilization, REAL, argument_count),
    LIST_FIELD(mr_cost, result_bytes, REAL, result_count),
    FIELD(mr_cost, optimal_seconds, REAL),
    {0},
};

const field memory_fields[] = {
    FIELD(mr_memory_statistics, code_bytes, INT64),
    FIELD(mr_memory_statistics, constant_bytes, INT64),
    FIELD(mr_memory_statistics, argument_bytes, INT64),
    FIELD(mr_memory_statistics, result_bytes, INT64),
    FIELD(mr_memory_statistics, aliased_bytes, INT64),
    FIELD(mr_memory_statistics, temporary_bytes, INT64),
    FIELD(mr_memory_statistics, peak_bytes, INT64),
    {0},
};

const field topology_fields[] = {
    FIELD(mr_topology, triple, TEXT),
    FIELD(mr_topology, cpu, TEXT),
    FIELD(mr_topology, device_count, INT),
    FIELD(mr_topology, process_count, INT),
    {0},
};

static const field parameter_fields[] = {
    FIELD(mr_parameter, name, TEXT),
    FIELD(mr_parameter, type, TYPE),
    FIELD(mr_parameter, type_text, TEXT),
    LIST_FIELD(mr_parameter, layout, INT64, type.rank),
    FIELD(mr_parameter, sharding, TEXT),
    FIELD(mr_parameter, memory_kind, TEXT),
    FIELD(mr_parameter, alias, INT),
    FIELD(mr_parameter, is_used, BOOL),
    {0},
};

static const field signature_fields[] = {
    FIELD(mr_signature, name, TEXT),
    FIELD(mr_signature, replica_count, INT),
    FIELD(mr_signature, partition_count, INT),
    FIELD(mr_signature, is_symbolic, BOOL),
    {0},
};

static PyObject *write_parameters(const mr_parameter *const *parameters, int count) {
  PyObject *list = PyList_New(0);
  for (int i = 0; list && i < count; i++) {
    if (!append_new(list, write_record(parameter_fields, parameters[i]))) Py_CLEAR(list);
  }
  return list;
}

PyObject *write_signature(const mr_signature *signature) {
  return Py_BuildValue("(NNN)", write_record(signature_fields, signature),
                       write_parameters(signature->arguments, signature->argument_count),
                       write_parameters(signature->results, signature->result_count));
}
