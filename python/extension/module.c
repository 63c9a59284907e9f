// The module meshrun._core: its functions and types.
#include "array.h"
#include "binding.h"
#include "dispatcher.h"
#include "functions.h"
#include "interrupts.h"
#include "leaves.h"

static PyObject *set_hooks(PyObject *Py_UNUSED(module), PyObject *arguments) {
  if (!PyArg_ParseTuple(arguments, "OOOOOO!", &hooks.make_error, &hooks.capture_stack, &hooks.log,
                        &hooks.array_class, &hooks.ndarray_class, &PyDict_Type, &hooks.elements)) {
    return NULL;
  }
  Py_INCREF(arguments);  // They serve until the process ends.
  return none();
}

static PyMethodDef own_functions[] = {
    {"set_hooks", set_hooks, METH_VARARGS},
    {"set_jax_hooks", set_jax_hooks, METH_VARARGS},
    {0},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "meshrun._core", .m_size = -1};

static bool add_type(PyObject *module, PyType_Spec *specification, PyTypeObject **out_type) {
  *out_type = (PyTypeObject *)PyType_FromSpec(specification);
  return *out_type && PyModule_AddType(module, *out_type) == 0;
}

static bool fill(PyObject *module) {
  PyMethodDef *const tables[] = {
      own_functions,        transfer_functions,   client_functions,      dlpack_functions,
      event_functions,      executable_functions, tensor_file_functions, program_functions,
      sharding_functions,   pipeline_functions,   network_functions,     differentiate_functions,
      profile_functions,    execution_functions,  pjrt_functions,        call_functions,
      simulation_functions, cluster_functions,
  };
  for (size_t i = 0; i < Py_ARRAY_LENGTH(tables); i++) {
    if (PyModule_AddFunctions(module, tables[i]) < 0) return false;
  }
  return add_type(module, &array_specification, &array_type) &&
         add_type(module, &binding_specification, &binding_type) &&
         add_type(module, &dispatcher_specification, &dispatcher_type) &&
         PyModule_AddObjectRef(module, "Handle", (PyObject *)&PyCapsule_Type) == 0 &&
         PyModule_AddStringConstant(module, "version", mr_version()) == 0 && prepare_leaves() &&
         prepare_interrupts();
}

PyMODINIT_FUNC PyInit__core(void);

PyMODINIT_FUNC PyInit__core(void) {
  PyObject *module = PyModule_Create(&definition);
  if (module && !fill(module)) Py_CLEAR(module);
  return module;
}
