#include "runtime/calls/legacy.h"

typedef void (*original_function)(void *out, void **in);
typedef void (*status_function)(void *out, void **in, mr_legacy_status *status);
typedef void (*opaque_function)(void *out, void **in, const char *opaque, size_t size,
                                mr_legacy_status *status);

static mr_status outcome_of(const mr_legacy_status *status) {
  if (status->has_failed) return mr_status_create(MR_INTERNAL, "%s", status->message);
  for (size_t i = 0; i < sizeof status->foreign; i++) {
    if (status->foreign[i]) return mr_status_create(MR_INTERNAL, "the function reported a failure");
  }
  return MR_OK;
}

mr_status mr_legacy_call(const mr_call_site *site, mr_any_function function, void **data) {
  void **results = data + site->argument_count;
  bool is_single = site->value_count - site->argument_count == 1 && !site->returns_tuple;
  void *out = is_single ? *results : (void *)results;
  if (site->api_version == MR_API_ORIGINAL) {
    ((original_function)function)(out, data);
    return MR_OK;
  }
  mr_legacy_status status = {0};
  if (site->api_version == MR_API_WITH_STATUS) {
    ((status_function)function)(out, data, &status);
  } else {
    const mr_call_attribute *opaque = mr_call_attribute_find(&site->attributes, "backend_config");
    ((opaque_function)function)(out, data, opaque ? opaque->data : "", opaque ? opaque->count : 0,
                                &status);
  }
  return outcome_of(&status);
}
