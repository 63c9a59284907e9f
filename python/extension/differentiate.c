// Derivatives of programs.
#include "functions.h"
#include "handles.h"

// Lists of integers come as buffers of C ints, or as None.
typedef struct derivative_arguments {
  mr_program *program;
  Py_buffer lists[2];
  PyObject *rules;  // A tuple of (target, forward, reverse, forward target, reverse target).
  mr_derivative_options options;
} derivative_arguments;

static bool read_rules(derivative_arguments *given, mr_derivative_rule *rules,
                       const mr_derivative_rule **pointers) {
  for (size_t i = 0; i < given->options.rule_count; i++) {
    mr_derivative_rule *rule = &rules[i];
    rule->size = sizeof *rule;
    pointers[i] = rule;
    if (!PyArg_ParseTuple(PyTuple_GetItem(given->rules, (Py_ssize_t)i), "sO&O&zz", &rule->target,
                          as_optional_program, &rule->forward, as_optional_program, &rule->reverse,
                          &rule->forward_target, &rule->reverse_target)) {
      return false;
    }
  }
  given->options.rules = pointers;
  return true;
}

// A negative mode asks for a gradient, and the first list is then of arguments.
static mr_status derive(const derivative_arguments *given, int mode, mr_program **out_program) {
  const Py_buffer *lists = given->lists;
  size_t counts[] = {(size_t)lists[0].len / sizeof(int), (size_t)lists[1].len / sizeof(int)};
  if (mode < 0)
    return mr_program_gradient(given->program, lists[0].buf, counts[0], &given->options,
                               out_program);
  return mr_program_differentiate(given->program, mode, lists[0].buf, counts[0], lists[1].buf,
                                  counts[1], &given->options, out_program);
}

static PyObject *program_differentiate(PyObject *Py_UNUSED(module), PyObject *arguments) {
  derivative_arguments given = {.options.size = sizeof given.options};
  int mode = 0;
  Py_ssize_t loop_memory = 0;
  if (!PyArg_ParseTuple(arguments, "O&iz*z*O!zn", as_program, &given.program, &mode,
                        &given.lists[0], &given.lists[1], &PyTuple_Type, &given.rules,
                        &given.options.shapes, &loop_memory)) {
    return NULL;
  }
  size_t count = (size_t)PyTuple_Size(given.rules);
  given.options.rule_count = count;
  given.options.loop_memory = (size_t)loop_memory;
  mr_derivative_rule *rules = PyMem_Calloc(count + 1, sizeof *rules);
  const mr_derivative_rule **pointers =
      (const mr_derivative_rule **)PyMem_Calloc(count + 1, sizeof(void *));
  mr_program *result = NULL;
  if (!rules || !pointers) PyErr_NoMemory();
  bool is_done = rules && pointers && read_rules(&given, rules, pointers) &&
                 SUCCEEDED_WITHOUT_GIL(derive(&given, mode, &result));
  PyMem_Free(rules);
  PyMem_Free((void *)pointers);
  for (int i = 0; i < 2; i++) PyBuffer_Release(&given.lists[i]);
  return is_done ? wrap_program(result, NULL) : NULL;
}

PyMethodDef differentiate_functions[] = {
    {"program_differentiate", program_differentiate, METH_VARARGS},
    {0},
};
