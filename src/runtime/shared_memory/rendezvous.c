#include "runtime/shared_memory/rendezvous.h"

#include <string.h>

#include "base/waiter.h"
#include "runtime/watchdog.h"

// Nobody announces that the stop flag is raised, so a sleeper looks this often.
#define STOP_POLL_SECONDS 0.005

static size_t aligned(size_t size) {
  return (size_t)mr_round_up((int64_t)size, MR_BUFFER_ALIGNMENT);
}

static size_t counter_bytes(int device_count) {
  return aligned((size_t)device_count * MR_SIGNAL_COUNT * sizeof(atomic_uint));
}

static size_t staging_bytes(int device_count) {
  return device_count > 1 ? MR_STAGING_BYTES : 0;
}

static void lay_out_endpoints(mr_rendezvous *rendezvous, const mr_plan *plan,
                              const mr_transport_vtable *vtable, char *cursor) {
  mr_endpoint *endpoint = rendezvous->endpoints;
  for (int mesh = 0; mesh < plan->mesh_count; mesh++) {
    int count = plan->meshes[mesh].devices.count;
    rendezvous->meshes[mesh] = endpoint;
    for (int position = 0; position < count; position++) {
      *endpoint++ = (mr_endpoint){.transport = {vtable, position, count},
                                  .rendezvous = rendezvous,
                                  .peers = rendezvous->meshes[mesh],
                                  .counters = memset(cursor, 0, counter_bytes(count)),
                                  .staging = cursor + counter_bytes(count),
                                  .mesh = mesh,
                                  .woken = PTHREAD_COND_INITIALIZER};
      cursor += counter_bytes(count) + staging_bytes(count);
    }
  }
}

mr_rendezvous *mr_rendezvous_create(const mr_plan *plan, const mr_rendezvous_options *options) {
  int endpoint_count = 0;
  size_t tail_bytes = 0;
  for (int mesh = 0; mesh < plan->mesh_count; mesh++) {
    int count = plan->meshes[mesh].devices.count;
    endpoint_count += count;
    tail_bytes += (size_t)count * (counter_bytes(count) + staging_bytes(count));
  }
  size_t endpoint_bytes = (size_t)endpoint_count * sizeof(mr_endpoint);
  size_t mesh_bytes = aligned((size_t)plan->mesh_count * sizeof(mr_endpoint *));
  mr_rendezvous *rendezvous = mr_allocate_buffer(
      options->allocator, sizeof *rendezvous + endpoint_bytes + mesh_bytes + tail_bytes);
  if (!rendezvous) return NULL;

  char *after_endpoints = (char *)(rendezvous + 1) + endpoint_bytes;
  *rendezvous = (mr_rendezvous){
      .allocator = options->allocator,
      .launch = options->launch,
      .stop = options->stop,
      .is_crowded = options->running_count > options->core_count,
      .has_slots = options->thread_limit < mr_min(options->running_count, options->core_count),
      .meshes = (mr_endpoint **)after_endpoints,
      .endpoints = (mr_endpoint *)(rendezvous + 1),
      .endpoint_count = endpoint_count,
      .mutex = PTHREAD_MUTEX_INITIALIZER};
  sem_init(&rendezvous->slots, 0, (unsigned)options->thread_limit);
  lay_out_endpoints(rendezvous, plan, options->vtable, after_endpoints + mesh_bytes);
  return rendezvous;
}

void mr_rendezvous_destroy(mr_rendezvous *rendezvous) {
  if (!rendezvous) return;
  for (int i = 0; i < rendezvous->endpoint_count; i++) {
    mr_letter *letter = rendezvous->endpoints[i].letters;
    while (letter) {
      mr_letter *next = letter->next;
      mr_deallocate(rendezvous->allocator, letter);
      letter = next;
    }
  }
  sem_destroy(&rendezvous->slots);
  mr_deallocate(rendezvous->allocator, rendezvous);
}

void mr_endpoint_enter(mr_endpoint *self) {
  // Only a signal's handler makes the wait fail.
  while (self->rendezvous->has_slots && !self->has_slot) {
    self->has_slot = sem_wait(&self->rendezvous->slots) == 0;
  }
}

void mr_endpoint_pause(mr_endpoint *self) {
  if (self->has_slot) sem_post(&self->rendezvous->slots);
  self->has_slot = false;
}

static void break_rendezvous(const mr_endpoint *self) {
  atomic_store(&self->rendezvous->is_broken, true);
  for (int i = 0; i < self->transport.device_count; i++) {
    while (atomic_load(&self->peers[i].is_accessing)) sched_yield();
  }
}

void mr_endpoint_leave(mr_endpoint *self, bool has_succeeded) {
  mr_endpoint_pause(self);
  if (!has_succeeded || self->transport.device_count == 1) return;
  pthread_mutex_lock(&self->rendezvous->mutex);
  self->finished_runs++;
  for (int i = 0; i < self->transport.device_count; i++) {
    if (self->peers[i].awaited == self) pthread_cond_signal(&self->peers[i].woken);
  }
  pthread_mutex_unlock(&self->rendezvous->mutex);
}

void mr_give_signal(mr_endpoint *self, int peer, mr_signal signal) {
  mr_endpoint *other = &self->peers[peer];
  atomic_fetch_add(&self->counters[peer * MR_SIGNAL_COUNT + signal], 1);
  if (atomic_load(&other->awaited) != self) return;
  // Passing through the mutex makes sure that the sleeper has reached its wait.
  pthread_mutex_lock(&self->rendezvous->mutex);
  pthread_mutex_unlock(&self->rendezvous->mutex);
  pthread_cond_signal(&other->woken);
}

// The counters may wrap around.
static bool has_come(const mr_endpoint *from, const mr_endpoint *to, mr_signal signal,
                     unsigned count) {
  return mr_signal_count(from, to->transport.position, signal) - count <= INT32_MAX;
}

static bool is_stuck(const mr_endpoint *sleeper) {
  const mr_endpoint *awaited = sleeper->awaited;
  return awaited && !has_come(awaited, sleeper, sleeper->awaited_signal, sleeper->awaited_count);
}

static mr_status find_deadlock(const mr_endpoint *self) {
  const mr_endpoint *awaited = self->awaited;
  if (awaited->finished_runs > self->finished_runs) {
    return mr_status_create(MR_FAILED_PRECONDITION,
                            "mismatched collectives: position %d waits for position %d, which has "
                            "ended its program",
                            self->transport.position, awaited->transport.position);
  }
  const mr_endpoint *link = awaited;
  for (int i = 0; i < self->transport.device_count && is_stuck(link); i++) {
    if (link == self) {
      return mr_status_create(MR_FAILED_PRECONDITION,
                              "mismatched collectives: positions %d and %d are in a circle of "
                              "devices that each wait for the next",
                              self->transport.position, awaited->transport.position);
    }
    link = link->awaited;
  }
  return MR_OK;
}

static mr_status sleep_for_signal(mr_endpoint *self, mr_endpoint *peer, mr_signal signal,
                                  unsigned count) {
  mr_rendezvous *rendezvous = self->rendezvous;
  mr_status status = MR_OK;
  pthread_mutex_lock(&rendezvous->mutex);
  self->awaited_signal = signal;
  self->awaited_count = count;
  self->awaited = peer;
  while (!status && is_stuck(self)) {
    status = mr_stop_status(rendezvous->stop);
    if (!status) status = find_deadlock(self);
    if (status) break;
    mr_clock_wait_until(&self->woken, &rendezvous->mutex, mr_clock_after(STOP_POLL_SECONDS));
  }
  self->awaited = NULL;
  pthread_mutex_unlock(&rendezvous->mutex);
  return status;
}

mr_status mr_await_signal(mr_endpoint *self, int peer, mr_signal signal, unsigned count) {
  const mr_rendezvous *rendezvous = self->rendezvous;
  mr_endpoint *other = &self->peers[peer];
  mr_waiter waiter = {rendezvous->is_crowded ? MR_WAITER_SPINS : 0};
  do {
    if (has_come(other, self, signal, count)) return MR_OK;
  } while (!rendezvous->has_slots && mr_wait_briefly(&waiter));

  mr_endpoint_pause(self);
  mr_status status = sleep_for_signal(self, other, signal, count);
  if (status) {
    break_rendezvous(self);
  } else {
    mr_endpoint_enter(self);
  }
  return status;
}

mr_status mr_begin_access(mr_endpoint *self) {
  atomic_store(&self->is_accessing, true);
  if (!atomic_load(&self->rendezvous->is_broken)) return MR_OK;
  mr_abandon(self);
  // The device that failed first gets to report its own error.
  while (!*self->rendezvous->stop) sched_yield();
  return mr_stop_status(self->rendezvous->stop);
}

void mr_end_access(mr_endpoint *self) {
  atomic_store_explicit(&self->is_accessing, false, memory_order_release);
}

void mr_abandon(mr_endpoint *self) {
  mr_end_access(self);
  mr_endpoint_pause(self);
  break_rendezvous(self);
}
