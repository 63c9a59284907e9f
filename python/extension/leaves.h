// Taking a call's arguments apart, into their leaves and the signature that the cache goes by.
#ifndef MESHRUN_PYTHON_LEAVES_H
#define MESHRUN_PYTHON_LEAVES_H

#include "support.h"

typedef enum leaf_kind {
  LEAF_ARRAY,
  LEAF_NUMPY,
  LEAF_JAX,
  LEAF_BOOL,
  LEAF_INT,
  LEAF_FLOAT,
  LEAF_OTHER  // Only Python can make an array of it.
} leaf_kind;

typedef struct leaf {
  PyObject *object;
  const void *data;  // Of a NumPy or JAX array, if it is dense, aligned and on the host.
  leaf_kind kind;
  mr_element_type element;
  int rank;
  size_t first_dimension;  // Among the words.
  union {
    int64_t integer;
    double real;
  } scalar;  // Room for a Python number in its parameter's type.
} leaf;

// A list that starts in its own storage.
#define SHORT_LIST(type, length) \
  struct {                       \
    type *items;                 \
    size_t count;                \
    size_t capacity;             \
    type first[length];          \
  }

// Two calls have the same signature if their words and their objects are equal. It owns a reference
// to each object and to each leaf's.
typedef struct flat_call {
  SHORT_LIST(int64_t, 128) words;
  SHORT_LIST(PyObject *, 16) objects;
  SHORT_LIST(leaf, 16) leaves;
  bool is_refused;  // Something is no array, or is being traced. The rest is then incomplete.
} flat_call;

bool prepare_leaves(void);

// Tells how to treat JAX's arrays and whatever else is not built in. See python/meshrun/_trees.py.
PyObject *set_jax_hooks(PyObject *module, PyObject *arguments);

void begin_flat_call(flat_call *call);
void end_flat_call(flat_call *call);

bool add_word(flat_call *call, int64_t word);
bool add_object(flat_call *call, PyObject *object);

// Adds one leaf, whatever the object is.
bool add_leaf(flat_call *call, PyObject *object);

// Adds the leaves of a pytree. Those of a dict come in the order of insertion, unlike in JAX.
bool add_tree(flat_call *call, PyObject *tree);

// Adds the settings of JAX that a trace depends on.
bool add_jax_settings(flat_call *call);

// Whether a JAX leaf's `data` is still valid. It runs no Python code, and raises nothing.
bool is_jax_leaf_alive(const leaf *item);

static inline mr_array_type leaf_type(const flat_call *call, const leaf *item) {
  return (mr_array_type){item->element, item->rank, call->words.items + item->first_dimension};
}

#endif
