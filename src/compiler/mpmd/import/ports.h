// What a module and a configuration state about where values live. Needs a guard.
#ifndef MESHRUN_COMPILER_MPMD_IMPORT_PORTS_H
#define MESHRUN_COMPILER_MPMD_IMPORT_PORTS_H

#include "compiler/mpmd/import/marks.h"

// A wire as a type and the attributes of an argument or result state it. `attributes` may be NULL.
// The sharding is still on the mesh that the source names.
mr_status mr_read_wire(mr_marks *marks, const mr_type *type, const mr_attribute *attributes,
                       mr_wire *out_wire);

// Appends a transfer to where `stated` says, unless it says nothing, and gives the resulting wire.
int mr_pin_wire(mr_flow_graph *graph, int wire, const mr_wire *stated, const mr_location *location);

// Makes the graph's inputs, and notes which are donated.
mr_status mr_read_inputs(mr_marks *marks);

// Makes the graph's outputs from the wires that the entry function returns.
mr_status mr_read_outputs(mr_marks *marks, const int *returned);

// The mesh and the info of an mpmd.fragment or mpmd.fragment_call.
mr_status mr_read_fragment(mr_marks *marks, const mr_op *op, int *out_mesh,
                           mr_fragment_info *out_info);

#endif
