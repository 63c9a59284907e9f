#include "interrupts.h"

#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>

#include "deferred.h"

#define SIGNAL_POLL_SECONDS 0.02

mr_cancellation *exit_cancellation;

static unsigned long main_thread;
static PyObject *signal_module;

static struct sigaction displaced;
static bool is_displacing;
static _Atomic(mr_cancellation *) target;
static atomic_int running_handler_count;
static atomic_bool was_interrupted;

// The thread that forks is the child's main thread.
static void adopt_child(void) {
  main_thread = PyThread_get_thread_ident();
  running_handler_count = 0;
  end_cancelling_on_interrupt();
}

bool prepare_interrupts(void) {
  signal_module = PyImport_ImportModule("_signal");
  PyObject *threading = signal_module ? PyImport_ImportModule("threading") : NULL;
  PyObject *thread = threading ? PyObject_CallMethod(threading, "main_thread", NULL) : NULL;
  PyObject *identity = thread ? PyObject_GetAttrString(thread, "ident") : NULL;
  if (identity) main_thread = PyLong_AsUnsignedLong(identity);
  Py_XDECREF(identity);
  Py_XDECREF(thread);
  Py_XDECREF(threading);
  pthread_atfork(NULL, NULL, adopt_child);
  return !PyErr_Occurred() && succeeded(mr_cancellation_create(NULL, &exit_cancellation));
}

bool can_cancel_on_interrupt(void) {
  return PyThread_get_thread_ident() == main_thread && !is_displacing;
}

bool has_default_interrupt_handler(void) {
  static PyObject *get_handler;
  static PyObject *usual;
  if (!get_handler) get_handler = PyObject_GetAttrString(signal_module, "getsignal");
  if (!usual) usual = PyObject_GetAttrString(signal_module, "default_int_handler");
  PyObject *handler = get_handler ? PyObject_CallFunction(get_handler, "i", SIGINT) : NULL;
  bool is_usual = handler && handler == usual;
  Py_XDECREF(handler);
  PyErr_Clear();
  return is_usual;
}

static void on_interrupt(int number, siginfo_t *information, void *context) {
  running_handler_count++;
  if (displaced.sa_flags & SA_SIGINFO) {
    displaced.sa_sigaction(number, information, context);
  } else {
    displaced.sa_handler(number);
  }
  mr_cancellation *cancellation = target;
  if (cancellation) {
    was_interrupted = true;
    mr_cancellation_cancel(cancellation);
  }
  running_handler_count--;
}

void begin_cancelling_on_interrupt(mr_cancellation *cancellation) {
  sigaction(SIGINT, NULL, &displaced);
  was_interrupted = false;
  if (displaced.sa_handler == SIG_DFL || displaced.sa_handler == SIG_IGN) return;
  target = cancellation;
  is_displacing = true;
  struct sigaction action = {.sa_sigaction = on_interrupt, .sa_flags = SA_SIGINFO | SA_ONSTACK};
  sigaction(SIGINT, &action, NULL);
}

bool end_cancelling_on_interrupt(void) {
  if (!is_displacing) return false;
  sigaction(SIGINT, &displaced, NULL);
  is_displacing = false;
  target = NULL;
  // A handler on another thread may still be using the cancellation.
  while (running_handler_count) sched_yield();
  return was_interrupted;
}

int wait_for_event(mr_event *event, double seconds) {
  bool is_ready = mr_event_is_ready(event);
  while (!is_ready && seconds > 0) {
    PyThreadState *thread = PyEval_SaveThread();
    is_ready = mr_event_wait_for(event, fmin(seconds, SIGNAL_POLL_SECONDS));
    PyEval_RestoreThread(thread);
    if (PyErr_CheckSignals() < 0) return -1;
    seconds -= SIGNAL_POLL_SECONDS;
  }
  run_deferred();
  return is_ready;
}

bool await_event(mr_event *event) {
  if (wait_for_event(event, INFINITY) < 0) return false;
  mr_status status = mr_event_await(event);
  const hold *stack = status ? mr_event_error_context(event) : NULL;
  return succeeded_in(status, stack ? stack->object : NULL);
}

bool await_array(mr_array *array) {
  mr_event *ready = NULL;
  if (!succeeded(mr_array_ready_event(array, &ready))) return false;
  bool is_done = await_event(ready);
  mr_event_release(ready);
  return is_done;
}
