#include "support/unreliable.h"

#include <unistd.h>

#include "base/hash.h"
#include "runtime/client.h"

// The real back end, but that it dawdles, and fails the run whose number is `failing_run`.
static struct {
  const mr_backend_vtable *real;
  mr_backend_vtable vtable;
  atomic_int run_count;
  int failing_run;
} unreliable;

static void dawdle(int count) {
  uint64_t random = mr_hash_combine(1, (uint64_t)count);
  if (random % 3 == 0) usleep(random / 3 % 400);
}

static mr_status run_unreliably(mr_client *client, mr_run *run) {
  int count = ++unreliable.run_count;
  dawdle(count);
  if (count == unreliable.failing_run) return mr_status_create(MR_INTERNAL, "the device broke");
  return unreliable.real->run(client, run);
}

static mr_status copy_slowly(mr_buffer *buffer, mr_buffer *source) {
  dawdle(-unreliable.run_count);
  return unreliable.real->copy(buffer, source);
}

mr_client *mr_test_make_unreliable(mr_client *client) {
  unreliable.real = client->backend;
  unreliable.vtable = *client->backend;
  unreliable.vtable.run = run_unreliably;
  unreliable.vtable.copy = copy_slowly;
  unreliable.failing_run = 0;
  client->backend = &unreliable.vtable;
  return client;
}

void mr_test_fail_run(int count) {
  unreliable.run_count = 0;
  unreliable.failing_run = count;
}

void mr_test_copy_transfers(void) {
  unreliable.vtable.charge = NULL;
}
