// One loop at a time has the workers; any other runs on its caller alone. Invariants:
//
// 1. Only the thread that holds `owner` writes `loop` and deals out the shares, and only while the
//    gate is closed with no worker inside.
// 2. A worker reads them only from inside the gate, which it can enter only while it is open.
// 3. The caller closes the gate once every task is claimed, and waits for those inside to leave. So
//    it never waits for a worker that is asleep, late or (after a fork) gone.
#include "base/thread_pool.h"

#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "base/allocator.h"
#include "base/macros.h"
#include "base/waiter.h"

// The gate's bits: the workers inside, two flags, and above them a count of the loops so far.
enum {
  GATE_INSIDE = (1 << 12) - 1,
  GATE_OPEN = 1 << 12,
  GATE_STOP = 1 << 13,
  GATE_LOOP = 1 << 14,
};

enum { NAP_NANOSECONDS = 20000 };

enum { WORKER_STACK_BYTES = 8 << 20 };

typedef struct parallel_loop {
  mr_task_function function;
  void *state;
  int64_t task_count;
  int64_t grain;  // Tasks a claim: 1, unless they are too many to count in 32 bits.
  uint64_t float_mode;
  int share_count;
} parallel_loop;

typedef struct pool_thread {
  // The claims left of its share: the first in the low half, the end in the high half.
  _Alignas(MR_BUFFER_ALIGNMENT) _Atomic uint64_t share;
  mr_thread_pool *pool;
  pthread_t handle;
} pool_thread;

struct mr_thread_pool {
  // One cache line tells a worker all about a loop.
  _Alignas(MR_BUFFER_ALIGNMENT) atomic_uint gate;
  atomic_int sleeper_count;
  parallel_loop loop;

  _Alignas(MR_BUFFER_ALIGNMENT) atomic_uint owner;  // Taken while it equals the process epoch.
  unsigned worker_epoch;                            // That of the process that has the workers.
  int worker_count;
  int size;
  const mr_allocator *allocator;
  pool_thread threads[];  // The first stands for the caller.
};

// Grows in the child of each fork, where the workers and any loop in flight no longer exist.
static atomic_uint process_epoch = 1;

static void advance_epoch(void) {
  atomic_fetch_add(&process_epoch, 1);
}

static void watch_forks(void) {
  pthread_atfork(NULL, NULL, advance_epoch);
}

// The rounding mode and the treatment of subnormals, without the flags that arithmetic raises.
static uint64_t get_float_mode(void) {
  uint64_t mode = 0;
#if defined(__x86_64__)
  mode = __builtin_ia32_stmxcsr() & ~0x3FU;
#elif defined(__aarch64__)
  __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
#endif
  return mode;
}

static void set_float_mode(uint64_t mode) {
  if (mode == get_float_mode()) return;
#if defined(__x86_64__)
  __builtin_ia32_ldmxcsr((unsigned)mode);
#elif defined(__aarch64__)
  __asm__ volatile("msr fpcr, %0" : : "r"(mode));
#endif
}

static void wake_workers(mr_thread_pool *pool, int count) {
  syscall(SYS_futex, &pool->gate, FUTEX_WAKE_PRIVATE, count, NULL, NULL, 0);
}

static void sleep_at_gate(mr_thread_pool *pool, unsigned gate) {
  atomic_fetch_add(&pool->sleeper_count, 1);
  syscall(SYS_futex, &pool->gate, FUTEX_WAIT_PRIVATE, gate, NULL, NULL, 0);
  atomic_fetch_sub(&pool->sleeper_count, 1);
}

// A share's own thread takes from the front and others from the back, so that most tasks stay on
// the same core from one loop to the next. Returns -1 when nothing is left.
static int64_t claim(pool_thread *holder, bool from_front) {
  uint64_t share = atomic_load_explicit(&holder->share, memory_order_relaxed);
  for (;;) {
    uint32_t first = (uint32_t)share;
    uint32_t end = (uint32_t)(share >> 32);
    if (first == end) return -1;
    uint64_t rest = from_front ? share + 1 : share - (UINT64_C(1) << 32);
    if (atomic_compare_exchange_weak_explicit(&holder->share, &share, rest, memory_order_relaxed,
                                              memory_order_relaxed))
      return from_front ? first : end - 1;
  }
}

static void run_shares(mr_thread_pool *pool, const parallel_loop *loop, int thread) {
  for (int i = 0; i < loop->share_count; i++) {
    int holder = (thread + i) % loop->share_count;
    int64_t claimed;
    while ((claimed = claim(&pool->threads[holder], holder == thread)) >= 0) {
      int64_t first = claimed * loop->grain;
      int64_t count = mr_min(loop->grain, loop->task_count - first);
      for (int64_t task = first; task < first + count; task++)
        loop->function(loop->state, task, thread);
    }
  }
}

static void *run_worker(void *argument) {
  pool_thread *self = argument;
  mr_thread_pool *pool = self->pool;
  unsigned last_loop = UINT_MAX;
  mr_waiter idle = {0};
  for (;;) {
    unsigned gate = atomic_load_explicit(&pool->gate, memory_order_relaxed);
    if (gate & GATE_STOP) return NULL;
    if (gate / GATE_LOOP == last_loop) {
      if (!mr_wait_briefly(&idle)) sleep_at_gate(pool, gate);
      continue;
    }
    if (gate & GATE_OPEN) {
      if (!atomic_compare_exchange_weak(&pool->gate, &gate, gate + 1)) continue;
      parallel_loop loop = pool->loop;
      set_float_mode(loop.float_mode);
      run_shares(pool, &loop, (int)(self - pool->threads));
      atomic_fetch_sub(&pool->gate, 1);
    }
    last_loop = gate / GATE_LOOP;
    idle = (mr_waiter){0};
  }
}

// If the system refuses a thread, the others take over its share.
static void start_workers(mr_thread_pool *pool, unsigned epoch) {
  pool->worker_epoch = epoch;
  pool->worker_count = 0;
  atomic_store(&pool->gate, 0);
  atomic_store(&pool->sleeper_count, 0);
  pthread_attr_t attributes;
  if (pthread_attr_init(&attributes) != 0) return;
  pthread_attr_setstacksize(&attributes, WORKER_STACK_BYTES);

  // Signals sent to the process belong to the application's threads. Faults stay deliverable.
  sigset_t blocked;
  sigset_t previous;
  sigfillset(&blocked);
  static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGPROF};
  for (size_t i = 0; i < MR_COUNT_OF(faults); i++) sigdelset(&blocked, faults[i]);
  pthread_sigmask(SIG_SETMASK, &blocked, &previous);
  for (int i = 1; i < pool->size; i++) {
    pool_thread *worker = &pool->threads[i];
    if (pthread_create(&worker->handle, &attributes, run_worker, worker) != 0) break;
    pool->worker_count++;
  }
  pthread_sigmask(SIG_SETMASK, &previous, NULL);
  pthread_attr_destroy(&attributes);
}

mr_status mr_thread_pool_create(const mr_allocator *allocator, int thread_count,
                                mr_thread_pool **out_pool) {
  if (thread_count < 0 || thread_count > GATE_INSIDE)
    return mr_status_create(MR_INVALID_ARGUMENT,
                            "the thread count is %d; expected 1 to %d, or 0 for the default",
                            thread_count, GATE_INSIDE);
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, watch_forks);
  int size = thread_count ? thread_count : (int)mr_min(mr_default_thread_count(), GATE_INSIDE);
  size_t bytes = sizeof(mr_thread_pool) + size * sizeof(pool_thread);
  mr_thread_pool *pool = mr_allocate_buffer(allocator, bytes);
  if (!pool) return mr_status_out_of_memory();
  memset(pool, 0, bytes);
  pool->size = size;
  pool->allocator = allocator;
  for (int i = 0; i < size; i++) pool->threads[i].pool = pool;
  *out_pool = pool;
  return MR_OK;
}

void mr_thread_pool_destroy(mr_thread_pool *pool) {
  if (!pool) return;
  if (pool->worker_epoch == atomic_load(&process_epoch)) {
    atomic_fetch_or(&pool->gate, GATE_STOP);
    wake_workers(pool, INT_MAX);
    for (int i = 1; i <= pool->worker_count; i++) pthread_join(pool->threads[i].handle, NULL);
  }
  mr_deallocate(pool->allocator, pool);
}

int mr_thread_pool_size(const mr_thread_pool *pool) {
  return pool ? pool->size : 1;
}

static bool take_workers(mr_thread_pool *pool) {
  unsigned epoch = atomic_load_explicit(&process_epoch, memory_order_relaxed);
  if (atomic_load_explicit(&pool->owner, memory_order_relaxed) == epoch) return false;
  if (atomic_exchange_explicit(&pool->owner, epoch, memory_order_acquire) == epoch) return false;
  if (pool->worker_epoch != epoch) start_workers(pool, epoch);
  return true;
}

static void open_gate(mr_thread_pool *pool, const parallel_loop *loop) {
  uint64_t claim_count = (loop->task_count - 1) / loop->grain + 1;
  uint64_t first = 0;
  for (int i = 0; i < loop->share_count; i++) {
    uint64_t end = (claim_count * (i + 1) + loop->share_count - 1) / loop->share_count;
    atomic_store_explicit(&pool->threads[i].share, end << 32 | first, memory_order_relaxed);
    first = end;
  }
  pool->loop = *loop;
  atomic_fetch_add(&pool->gate, GATE_LOOP + GATE_OPEN);
  int sleeper_count = atomic_load(&pool->sleeper_count);
  int missing = loop->share_count - 1 - (pool->worker_count - sleeper_count);
  if (sleeper_count > 0 && missing > 0) wake_workers(pool, missing);
}

static void close_gate(mr_thread_pool *pool) {
  unsigned gate = atomic_fetch_sub(&pool->gate, GATE_OPEN);
  mr_waiter finishing = {0};
  while (gate & GATE_INSIDE) {
    if (!mr_wait_briefly(&finishing)) nanosleep(&(struct timespec){0, NAP_NANOSECONDS}, NULL);
    gate = atomic_load_explicit(&pool->gate, memory_order_acquire);
  }
}

void mr_parallel_for(mr_thread_pool *pool, int64_t task_count, mr_task_function function,
                     void *state) {
  if (task_count < 2 || mr_thread_pool_size(pool) < 2 || !take_workers(pool)) {
    for (int64_t task = 0; task < task_count; task++) function(state, task, 0);
    return;
  }
  parallel_loop loop = {.function = function,
                        .state = state,
                        .task_count = task_count,
                        .grain = task_count / UINT32_MAX + 1,
                        .float_mode = get_float_mode(),
                        .share_count = (int)mr_min(pool->size, task_count)};
  open_gate(pool, &loop);
  run_shares(pool, &loop, 0);
  close_gate(pool);
  atomic_store_explicit(&pool->owner, 0, memory_order_release);
}
