// The records that several files convert.
#ifndef MESHRUN_PYTHON_TABLES_H
#define MESHRUN_PYTHON_TABLES_H

#include "records.h"

extern const field compile_option_fields[];
extern const field cost_fields[];
extern const field fragment_fields[];
extern const field memory_fields[];
extern const field topology_fields[];

PyObject *write_signature(const mr_signature *signature);

#endif
