#include "cluster/stalls.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PREFIX "meshrun/turns/"

// An error of the store's is a loss, which the heartbeats report.
void mr_announce_turn(const mr_ranks *ranks) {
  char key[64];
  snprintf(key, sizeof key, PREFIX "%d", mr_own_rank(ranks));
  uint64_t turn = ranks->current_turn;
  mr_status_destroy(mr_coordination_set(ranks->coordination, key, &turn, sizeof turn, true));
}

typedef struct search {
  uint64_t turn;
  const int *peers;
  int peer_count;
  int found;
} search;

static void consider(void *state, const char *key, const void *value, size_t size) {
  search *work = state;
  uint64_t turn = 0;
  if (size == sizeof turn) memcpy(&turn, value, size);
  long rank = strtol(key + strlen(PREFIX), NULL, 10);
  for (int i = 0; turn > work->turn && i < work->peer_count; i++) {
    if (work->peers[i] == rank) work->found = work->peers[i];
  }
}

int mr_find_rank_ahead(const mr_ranks *ranks, const int *peers, int peer_count) {
  search work = {ranks->current_turn, peers, peer_count, -1};
  mr_status_destroy(mr_coordination_list(ranks->coordination, PREFIX, consider, &work));
  return work.found;
}
