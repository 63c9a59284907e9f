// Pieces as functions and modules of their own. Needs a guard.
#ifndef MESHRUN_COMPILER_MPMD_PARTITION_BODY_H
#define MESHRUN_COMPILER_MPMD_PARTITION_BODY_H

#include "compiler/mpmd/graph/graph.h"

// Adds the piece to `module` as a private function, with the functions that it refers to.
mr_function *mr_add_piece_function(mr_module *module, const mr_flow_graph *graph,
                                   const mr_piece *piece, const char *name);

// A canonical module whose entry is the vertex's piece, for the devices of its mesh.
mr_status mr_make_body(const mr_flow_graph *graph, const mr_vertex *vertex, mr_module **out_module);

#endif
