#include "cluster/turns.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "base/allocator.h"
#include "base/hash.h"
#include "cluster/faults.h"
#include "cluster/waiting.h"
#include "runtime/types.h"

void mr_cluster_guard_thread(mr_cluster *cluster, bool is_guarded) {
  mr_ranks *ranks = mr_ranks_of(cluster);
  pthread_mutex_lock(&ranks->mutex);
  ranks->is_guarded = is_guarded;
  ranks->guarded_thread = pthread_self();
  pthread_mutex_unlock(&ranks->mutex);
}

mr_status mr_check_thread(mr_ranks *ranks) {
  pthread_mutex_lock(&ranks->mutex);
  bool is_allowed = !ranks->is_guarded || pthread_equal(ranks->guarded_thread, pthread_self());
  pthread_mutex_unlock(&ranks->mutex);
  if (is_allowed) return MR_OK;
  return mr_status_create(MR_FAILED_PRECONDITION,
                          "the call involves other ranks, and the thread guard allows that only "
                          "on the thread that set it");
}

uint64_t mr_take_turn(mr_ranks *ranks) {
  pthread_mutex_lock(&ranks->mutex);
  uint64_t turn = ranks->next_turn++;
  pthread_mutex_unlock(&ranks->mutex);
  return turn;
}

void mr_await_turn(mr_ranks *ranks, uint64_t turn) {
  pthread_mutex_lock(&ranks->mutex);
  while (ranks->current_turn != turn) pthread_cond_wait(&ranks->changed, &ranks->mutex);
  pthread_mutex_unlock(&ranks->mutex);
}

void mr_end_turn(mr_ranks *ranks) {
  pthread_mutex_lock(&ranks->mutex);
  ranks->current_turn++;
  pthread_cond_broadcast(&ranks->changed);
  pthread_mutex_unlock(&ranks->mutex);
}

mr_status mr_begin_turn(mr_ranks *ranks) {
  MR_TRY(mr_check_thread(ranks));
  mr_await_turn(ranks, mr_take_turn(ranks));
  return MR_OK;
}

static mr_status all_gather(mr_ranks *ranks, const void *own, size_t size, void *all,
                            mr_portions portions, const atomic_int *stop) {
  MR_TRY(mr_cluster_check(&ranks->cluster));
  mr_request request;
  int error = ranks->mpi->all_gather(ranks->communicator, own, (int)size, all, portions, &request);
  mr_status status = mr_mpi_status(ranks, error);
  return mr_ranks_abandon(ranks,
                          status ? status : mr_await_request(ranks, &request, (mr_wait){stop}));
}

// What a rank says when the vote is not unanimous.
typedef struct statement {
  char topic[256];
  char error[1788];
  int code;
} statement;

// The last of the ranks whose topic is the rarest. -1 if all have the same.
static int find_dissenter(const mr_vote *votes, int count) {
  int dissenter = -1;
  int fewest = count - 1;
  for (int rank = 0; rank < count; rank++) {
    int alike = 0;
    for (int other = 0; other < count; other++) alike += votes[other].topic == votes[rank].topic;
    if (alike > fewest) continue;
    dissenter = rank;
    fewest = alike;
  }
  return dissenter;
}

static mr_status first_failure(const statement *statements, int count) {
  int first = 0;
  while (first < count && !statements[first].code) first++;
  if (first == count) return MR_OK;
  bool is_common = true;
  for (int rank = 0; rank < count; rank++) {
    is_common &= strcmp(statements[rank].error, statements[first].error) == 0;
  }
  mr_status failure = mr_status_create(statements[first].code, "%s", statements[first].error);
  return is_common ? failure : mr_status_add_context(failure, "rank %d", first);
}

static mr_status judge(mr_ranks *ranks, const statement *statements) {
  const mr_vote *votes = ranks->votes + 1;
  mr_status verdict = first_failure(statements, mr_rank_count(ranks));
  int dissenter = find_dissenter(votes, mr_rank_count(ranks));
  if (dissenter < 0) return verdict;
  int other = 0;
  while (votes[other].topic == votes[dissenter].topic) other++;
  if (!verdict) {
    verdict =
        mr_status_create(MR_FAILED_PRECONDITION,
                         "rank %d is %s, but rank %d is %s; every rank must make the same "
                         "calls, of the same programs, in the same order",
                         dissenter, statements[dissenter].topic, other, statements[other].topic);
  }
  mr_ranks_fail(ranks, mr_status_clone(verdict));
  return verdict;
}

static mr_status hear_statements(mr_ranks *ranks, const char *topic, mr_status own) {
  statement *statements = mr_allocate(NULL, (size_t)(mr_rank_count(ranks) + 1) * sizeof(statement));
  if (!statements) return mr_ranks_abandon(ranks, mr_status_out_of_memory());
  snprintf(statements->topic, sizeof statements->topic, "%s", topic);
  snprintf(statements->error, sizeof statements->error, "%s", own ? mr_status_message(own) : "");
  statements->code = (int)mr_status_get_code(own);
  MR_TRY(all_gather(ranks, statements, sizeof(statement), statements + 1, (mr_portions){0}, NULL));
  mr_status verdict = judge(ranks, statements + 1);
  mr_deallocate(NULL, statements);
  return verdict;
}

static mr_status vote(mr_ranks *ranks, const char *topic, mr_status own, size_t size,
                      const atomic_int *stop) {
  mr_vote *votes = ranks->votes;
  MR_TRY(mr_cluster_check(&ranks->cluster));
  *votes = (mr_vote){mr_hash_bytes(topic, strlen(topic)), size < INT_MAX ? (uint32_t)size : INT_MAX,
                     own != MR_OK};
  MR_TRY(all_gather(ranks, votes, sizeof *votes, votes + 1, (mr_portions){0}, stop));
  for (int rank = 1; rank <= mr_rank_count(ranks); rank++) {
    bool is_assent = votes[rank].topic == votes->topic && !votes[rank].has_failed;
    if (!is_assent) return hear_statements(ranks, topic, own);
  }
  return MR_OK;
}

mr_status mr_agree(mr_ranks *ranks, const char *topic, mr_status own, const atomic_int *stop) {
  return vote(ranks, topic, own, 0, stop);
}

mr_status mr_cluster_agree(mr_cluster *cluster, const char *topic, mr_status own) {
  mr_ranks *ranks = mr_ranks_of(cluster);
  mr_status status = mr_begin_turn(ranks);
  if (!status) {
    status = mr_agree(ranks, topic ? topic : "at a barrier", own, NULL);
    mr_end_turn(ranks);
  }
  mr_status_destroy(own);
  return status;
}

mr_status mr_gather(mr_ranks *ranks, const char *topic, mr_status own, mr_bytes bytes,
                    mr_gathered *out_gathered) {
  MR_TRY(vote(ranks, topic, own, bytes.size, NULL));
  int count = mr_rank_count(ranks);
  size_t total = 0;
  for (int rank = 0; rank < count; rank++) total += ranks->votes[rank + 1].size;
  if (total >= INT_MAX) {
    return mr_status_create(MR_OUT_OF_RANGE, "the ranks' bytes together must be less than 2 GiB");
  }
  int *lists = mr_allocate(NULL, 2 * (size_t)count * sizeof(int) + total + bytes.size);
  if (!lists) return mr_ranks_abandon(ranks, mr_status_out_of_memory());
  mr_gathered gathered = {(char *)(lists + 2 * (size_t)count), lists, lists + count};
  for (int rank = 0, offset = 0; rank < count; offset += gathered.sizes[rank++]) {
    gathered.sizes[rank] = (int)ranks->votes[rank + 1].size;
    gathered.offsets[rank] = offset;
  }
  if (bytes.size) memcpy(gathered.data + total, bytes.data, bytes.size);
  MR_TRY(all_gather(ranks, gathered.data + total, bytes.size, gathered.data,
                    (mr_portions){gathered.sizes, gathered.offsets}, NULL));
  *out_gathered = gathered;
  return MR_OK;
}

void mr_gathered_destroy(mr_gathered *gathered) {
  mr_deallocate(NULL, gathered->sizes);
  *gathered = (mr_gathered){0};
}

static mr_status copy_to_blobs(const mr_allocator *allocator, const mr_gathered *gathered,
                               int count, mr_blob *out_blobs) {
  for (int rank = 0; rank < count; rank++) {
    mr_status status = mr_blob_create(allocator, (size_t)gathered->sizes[rank], &out_blobs[rank]);
    if (status) {
      while (rank > 0) mr_blob_destroy(&out_blobs[--rank]);
      return status;
    }
    memcpy(out_blobs[rank].data, mr_gathered_at(gathered, rank), out_blobs[rank].size);
  }
  return MR_OK;
}

mr_status mr_gather_blobs(mr_cluster *cluster, const mr_allocator *allocator, mr_bytes bytes,
                          mr_blob *out_blobs) {
  mr_ranks *ranks = mr_ranks_of(cluster);
  MR_TRY(mr_begin_turn(ranks));
  mr_gathered gathered = {0};
  mr_status status = mr_gather(ranks, "gathering bytes", MR_OK, bytes, &gathered);
  mr_end_turn(ranks);
  if (!status) status = copy_to_blobs(allocator, &gathered, mr_rank_count(ranks), out_blobs);
  mr_gathered_destroy(&gathered);
  return status;
}
