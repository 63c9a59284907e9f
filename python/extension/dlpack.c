// Sharing arrays on the host through DLPack's unversioned capsules, which every library takes.
#include <dlpack/dlpack.h>
#include <stdlib.h>

#include "array.h"
#include "functions.h"
#include "handles.h"
#include "records.h"

// Older headers have no names for the codes from 6 on.
static const struct {
  mr_element_type element;
  uint8_t code;
} codes[] = {
    {MR_I8, kDLInt},      {MR_I16, kDLInt},      {MR_I32, kDLInt},   {MR_I64, kDLInt},
    {MR_U8, kDLUInt},     {MR_U16, kDLUInt},     {MR_U32, kDLUInt},  {MR_U64, kDLUInt},
    {MR_F16, kDLFloat},   {MR_F32, kDLFloat},    {MR_F64, kDLFloat}, {MR_BF16, kDLBfloat},
    {MR_C64, kDLComplex}, {MR_C128, kDLComplex}, {MR_BOOL, 6},       {MR_F8E3M4, 7},
    {MR_F8E4M3, 8},       {MR_F8E4M3B11FNUZ, 9}, {MR_F8E4M3FN, 10},  {MR_F8E4M3FNUZ, 11},
    {MR_F8E5M2, 12},      {MR_F8E5M2FNUZ, 13},   {MR_F8E8M0FNU, 14},
};

static DLDataType data_type(size_t row) {
  return (DLDataType){codes[row].code, 8 * mr_element_type_size(codes[row].element), 1};
}

// A consumer may call it on any thread.
static void delete_exported(DLManagedTensor *managed) {
  mr_array_destroy(managed->manager_ctx);
  free(managed);
}

// A consumer renames the capsule when it takes the tensor over.
static void close_exported(PyObject *capsule) {
  if (!PyCapsule_IsValid(capsule, "dltensor")) return;
  delete_exported(PyCapsule_GetPointer(capsule, "dltensor"));
}

static PyObject *dlpack_export(PyObject *Py_UNUSED(module), PyObject *object) {
  mr_array *array = NULL;
  if (!as_array(object, &array)) return NULL;
  mr_element_type element = mr_array_get_type(array).element;
  size_t row = 0;
  while (row < Py_ARRAY_LENGTH(codes) && codes[row].element != element) row++;
  if (row == Py_ARRAY_LENGTH(codes)) {
    return PyErr_Format(PyExc_BufferError, "DLPack has no %s", mr_element_type_name(element));
  }
  void *data = NULL;
  mr_array *pinned = pin_array(array, &data);
  if (!pinned) return NULL;
  DLManagedTensor *managed = malloc(sizeof *managed);
  if (!managed) {
    mr_array_destroy(pinned);
    return PyErr_NoMemory();
  }
  mr_array_type type = mr_array_get_type(pinned);
  DLTensor tensor = {data, {kDLCPU, 0}, type.rank, data_type(row), (int64_t *)type.dimensions};
  *managed = (DLManagedTensor){tensor, pinned, delete_exported};
  PyObject *capsule = PyCapsule_New(managed, "dltensor", close_exported);
  if (!capsule) delete_exported(managed);
  return capsule;
}

static mr_element_type element_of(DLDataType type) {
  for (size_t row = 0; row < Py_ARRAY_LENGTH(codes); row++) {
    DLDataType known = data_type(row);
    if (known.code == type.code && known.bits == type.bits && type.lanes == 1) {
      return codes[row].element;
    }
  }
  return MR_INVALID_ELEMENT;
}

static bool is_row_major(const DLTensor *tensor) {
  bool is_dense = true;
  int64_t stride = 1;
  for (int i = tensor->ndim - 1; tensor->strides && i >= 0; i--) {
    if (tensor->shape[i] != 1 && tensor->strides[i] != stride) is_dense = false;
    stride *= tensor->shape[i];
  }
  return is_dense || stride == 0;
}

// The capsule is never renamed, so it frees the tensor itself once the array lets go of it.
// Gives None for a tensor that is not dense and row-major.
static PyObject *dlpack_import(PyObject *Py_UNUSED(module), PyObject *arguments) {
  PyObject *client = NULL;
  mr_memory *memory = NULL;
  PyObject *capsule = NULL;
  if (!PyArg_ParseTuple(arguments, "OO&O", &client, as_memory, &memory, &capsule)) return NULL;
  const DLManagedTensor *managed = PyCapsule_GetPointer(capsule, "dltensor");
  if (!managed) return NULL;
  const DLTensor *tensor = &managed->dl_tensor;
  if (tensor->device.device_type != kDLCPU && tensor->device.device_type != kDLCUDAHost) {
    return PyErr_Format(PyExc_BufferError, "the tensor is not on the host; move it there first");
  }
  mr_array_type type = {element_of(tensor->dtype), tensor->ndim, tensor->shape};
  if (!type.element) {
    return PyErr_Format(PyExc_BufferError, "DLPack's type %d of %d bits is not supported",
                        tensor->dtype.code, tensor->dtype.bits);
  }
  if (!is_row_major(tensor)) return none();
  const char *data = tensor->data ? (const char *)tensor->data + tensor->byte_offset : NULL;
  mr_array *array = borrow_array(memory, type, data, create_hold(capsule));
  return array ? wrap_array(array, client) : NULL;
}

PyMethodDef dlpack_functions[] = {
    {"dlpack_export", dlpack_export, METH_O},
    {"dlpack_import", dlpack_import, METH_VARARGS},
    {0},
};
