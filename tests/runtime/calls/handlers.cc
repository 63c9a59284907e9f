// Handlers that use each part of XLA's FFI, and register themselves. test_ffi.py builds them
// against the headers of the JAX that it runs on.
#include <cstring>
#include <thread>

#include "../../../examples/extending/rms_norm.cc"

extern "C" void XlaCustomCallStatusSetFailure(void *status, const char *message, size_t size);

using Floats = ffi::Buffer<ffi::F32>;
using Result = ffi::ResultBuffer<ffi::F32>;

static ffi::Error ReadAttributes(ffi::Dictionary all, Result out) {
  auto nested = *all.get<ffi::Dictionary>("nested");
  auto list = *all.get<ffi::Span<const int32_t>>("list");
  float values[] = {float(*all.get<bool>("flag")),
                    float(*all.get<uint8_t>("byte")),
                    float(*all.get<int64_t>("long")),
                    float(*all.get<double>("real")),
                    float(all.get<std::string_view>("text")->size()),
                    float(list[list.size() - 1]),
                    *nested.get<float>("inner")};
  std::memcpy(out->typed_data(), values, sizeof values);
  return ffi::Error::Success();
}
XLA_FFI_DEFINE_HANDLER(kAttributes, ReadAttributes, ffi::Ffi::Bind().Attrs().Ret<Floats>());
XLA_FFI_REGISTER_HANDLER(XLA_FFI_GetApi(), "self.attributes", "Host", kAttributes);

// Reverses memory in place, through scratch, on a thread of its own.
static ffi::Future Reverse(ffi::ScratchAllocator scratch, ffi::ThreadPool pool, Floats x,
                           Result y) {
  size_t count = x.element_count();
  auto *copy = static_cast<float *>(*scratch.Allocate(count * sizeof(float), 256));
  bool is_sound = x.typed_data() == y->typed_data() && uintptr_t(copy) % 256 == 0;
  pool.Schedule([&] { std::memcpy(copy, x.typed_data(), count * sizeof(float)); });
  std::vector<float> values(copy, copy + count);
  ffi::Promise promise;
  ffi::Future future(promise);
  std::thread([=, data = y->typed_data()]() mutable {
    std::copy(values.rbegin(), values.rend(), data);
    if (is_sound && values[0] >= 0) return promise.SetAvailable();
    promise.SetError(ffi::Error(ffi::ErrorCode::kOutOfRange, "it starts below zero"));
  }).detach();
  return future;
}
XLA_FFI_DEFINE_HANDLER(kReverse, Reverse,
                       ffi::Ffi::Bind()
                           .Ctx<ffi::ScratchAllocator>()
                           .Ctx<ffi::ThreadPool>()
                           .Arg<Floats>()
                           .Ret<Floats>());
XLA_FFI_REGISTER_HANDLER(XLA_FFI_GetApi(), "self.reverse", "Host", kReverse);

extern "C" {
int live_counters = 0;
}

struct Counter {
  static ffi::TypeId id;
  explicit Counter(float start) : value(start) { live_counters++; }
  ~Counter() { live_counters--; }
  float value;
};
ffi::TypeId Counter::id = {};
static constexpr auto kCounterInfo = ffi::MakeTypeInfo<Counter>();
XLA_FFI_REGISTER_TYPE(XLA_FFI_GetApi(), "counter", &Counter::id, &kCounterInfo);

static ffi::ErrorOr<std::unique_ptr<Counter>> Start(float start) {
  return std::make_unique<Counter>(start);
}
static ffi::Error Count(Counter *counter, Result out) {
  *out->typed_data() = counter->value++;
  return ffi::Error::Success();
}
XLA_FFI_DEFINE_HANDLER(kStart, Start, ffi::Ffi::BindInstantiate().Attr<float>("start"));
XLA_FFI_DEFINE_HANDLER(kCount, Count, ffi::Ffi::Bind().Ctx<ffi::State<Counter>>().Ret<Floats>());
XLA_FFI_REGISTER_HANDLER(XLA_FFI_GetApi(), "self.count", "Host",
                         (XLA_FFI_Handler_Bundle{kStart, nullptr, nullptr, kCount}));

// For the plugin's own platform, so that the PJRT back end hands it over.
XLA_FFI_REGISTER_HANDLER(XLA_FFI_GetApi(), "self.passed", "meshrun",
                         (XLA_FFI_Handler_Bundle{kStart, nullptr, nullptr, kCount}));

extern "C" void legacy_failure(void *, const void **, void *status) {
  XlaCustomCallStatusSetFailure(status, "out of luck, and more", 11);
}
