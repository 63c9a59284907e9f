// A handler of XLA's typed FFI. It knows nothing of meshrun.
#include <cmath>

#include "xla/ffi/api/ffi.h"

namespace ffi = xla::ffi;

static ffi::Error Normalize(float epsilon, ffi::Buffer<ffi::F32> x, ffi::ResultBuffer<ffi::F32> y) {
  if (x.dimensions().size() == 0) return ffi::Error::InvalidArgument("x must have an axis");
  size_t width = x.dimensions().back();
  for (size_t start = 0; start < x.element_count(); start += width) {
    const float *row = x.typed_data() + start;
    float squares = 0;
    for (size_t i = 0; i < width; i++) squares += row[i] * row[i];
    float scale = 1 / std::sqrt(squares / width + epsilon);
    for (size_t i = 0; i < width; i++) y->typed_data()[start + i] = row[i] * scale;
  }
  return ffi::Error::Success();
}

XLA_FFI_DEFINE_HANDLER_SYMBOL(RmsNorm, Normalize,
                              ffi::Ffi::Bind()
                                  .Attr<float>("epsilon")
                                  .Arg<ffi::Buffer<ffi::F32>>()
                                  .Ret<ffi::Buffer<ffi::F32>>());
