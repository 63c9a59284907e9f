// A bare nng request and reply between two processes, timed as `meshrun bench` times a call.
//
// usage: round_trip reply            Prints its address on loopback, and then echoes for ever.
//        round_trip ADDRESS SECONDS  Writes a line of JSON.
#include <nng/nng.h>
#include <nng/protocol/reqrep0/rep.h>
#include <nng/protocol/reqrep0/req.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { MESSAGE_BYTES = 64, MOST_TRIPS = 1 << 22 };

static double seconds_now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static int compare_times(const void *left, const void *right) {
  float a = *(const float *)left;
  float b = *(const float *)right;
  return (a > b) - (a < b);
}

static int reply(void) {
  nng_socket socket;
  nng_listener listener;
  int port = 0;
  if (nng_rep0_open(&socket) || nng_listen(socket, "tcp://127.0.0.1:0", &listener, 0) ||
      nng_listener_get_int(listener, NNG_OPT_TCP_BOUND_PORT, &port)) {
    return 1;
  }
  printf("tcp://127.0.0.1:%d\n", port);
  fflush(stdout);
  nng_msg *message = NULL;
  while (!nng_recvmsg(socket, &message, 0) && !nng_sendmsg(socket, message, 0)) continue;
  return 1;
}

static int request(const char *address, double seconds) {
  static float microseconds[MOST_TRIPS];
  nng_socket socket;
  nng_msg *message = NULL;
  if (nng_req0_open(&socket) || nng_dial(socket, address, NULL, 0) ||
      nng_msg_alloc(&message, MESSAGE_BYTES)) {
    return 1;
  }
  size_t count = 0;
  for (double now = 0, end = seconds_now() + seconds; now < end && count < MOST_TRIPS;) {
    double start = seconds_now();
    if (nng_sendmsg(socket, message, 0) || nng_recvmsg(socket, &message, 0)) return 1;
    now = seconds_now();
    microseconds[count++] = (float)((now - start) * 1e6);
  }
  qsort(microseconds, count, sizeof *microseconds, compare_times);
  printf("{\"median_us\": %.3f}\n", microseconds[count / 2]);
  return 0;
}

int main(int argument_count, char **words) {
  return argument_count == 3 ? request(words[1], strtod(words[2], NULL)) : reply();
}
