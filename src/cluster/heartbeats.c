#include "cluster/heartbeats.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cluster/faults.h"
#include "cluster/hosts.h"
#include "cluster/turns.h"
#include "network/access.h"

#define TOPIC "joining the job"

typedef struct invitation {
  int port;
  char token[MR_TOKEN_CAPACITY];
  char host[256];  // With no interfaces, the one that every rank dials.
  mr_interfaces interfaces;
} invitation;

typedef struct survey {
  bool is_near_first;  // This rank shares rank 0's loopback.
  bool are_all_near;
} survey;

static mr_status survey_hosts(mr_ranks *ranks, survey *out_survey) {
  mr_host_identity own = mr_identify_host();
  mr_gathered gathered = {0};
  MR_TRY(mr_gather(ranks, TOPIC, MR_OK, (mr_bytes){&own, sizeof own}, &gathered));
  const mr_host_identity *hosts = mr_gathered_at(&gathered, 0);
  *out_survey = (survey){hosts->loopback == own.loopback, true};
  for (int rank = 0; rank < mr_rank_count(ranks); rank++) {
    ranks->cluster.neighbour_count += hosts[rank].cpus == own.cpus;
    out_survey->are_all_near &= hosts[rank].loopback == own.loopback;
  }
  mr_gathered_destroy(&gathered);
  return MR_OK;
}

enum { ADDRESS_CAPACITY = 320 };

// Only a job on one machine does without TLS.
static const char *spell_address(survey hosts, const char *host, int port, char *text) {
  bool is_six = strchr(host, ':') != NULL;
  snprintf(text, ADDRESS_CAPACITY, "%stcp://%s%s%s:%d", hosts.are_all_near ? "" : "tls+",
           is_six ? "[" : "", host, is_six ? "]" : "", port);
  return text;
}

static mr_status start_service(mr_ranks *ranks, const mr_cluster_options *options, survey hosts,
                               invitation *out_invitation) {
  const char *host = hosts.are_all_near ? "127.0.0.1" : options->host;
  char token[MR_TOKEN_CAPACITY] = "";
  MR_TRY(mr_token_invent(token));
  mr_coordination_service_options service = {
      .size = sizeof service,
      .address = spell_address(hosts, host ? host : "0.0.0.0", 0, (char[ADDRESS_CAPACITY]){0}),
      .token = token,
      .process_count = mr_rank_count(ranks),
      .heartbeat_tolerance = options->heartbeat_tolerance,
      .heartbeat_seconds = options->heartbeat_seconds};
  MR_TRY_IN(mr_coordination_service_start(&service, &ranks->service), "the coordination service");
  out_invitation->port = mr_coordination_service_port(ranks->service);
  memcpy(out_invitation->token, token, sizeof token);
  if (host) {
    snprintf(out_invitation->host, sizeof out_invitation->host, "%s", host);
  } else {
    gethostname(out_invitation->host, sizeof out_invitation->host - 1);
    out_invitation->interfaces = mr_list_interfaces();
  }
  return MR_OK;
}

static mr_status share_invitation(mr_ranks *ranks, const mr_cluster_options *options, survey hosts,
                                  invitation *out_invitation) {
  bool is_host = mr_own_rank(ranks) == 0;
  mr_status own = is_host ? start_service(ranks, options, hosts, out_invitation) : MR_OK;
  mr_bytes bytes = {out_invitation, is_host ? sizeof *out_invitation : 0};
  mr_gathered gathered = {0};
  mr_status status = mr_gather(ranks, TOPIC, own, bytes, &gathered);
  mr_status_destroy(own);
  MR_TRY(status);
  memcpy(out_invitation, mr_gathered_at(&gathered, 0), sizeof *out_invitation);
  mr_gathered_destroy(&gathered);
  return MR_OK;
}

static void on_loss(void *state, int rank, mr_status error) {
  mr_ranks *ranks = state;
  char subject[64];
  int length = snprintf(subject, sizeof subject, "process %d ", rank);
  const char *cause = mr_status_message(error);
  // Otherwise the service itself has gone silent, and this rank cannot tell whose link is down.
  bool is_news = strncmp(cause, subject, (size_t)length) == 0;
  ranks->is_abandoned = true;
  mr_ranks_fail(ranks, mr_status_create(MR_UNAVAILABLE, "rank %d %s%s", rank,
                                        is_news ? "" : "is lost, or this rank is cut off: ",
                                        is_news ? cause + length : cause));
}

mr_status mr_start_heartbeats(mr_ranks *ranks, const mr_cluster_options *options) {
  survey hosts = {0};
  invitation invited = {0};
  MR_TRY(survey_hosts(ranks, &hosts));
  MR_TRY(share_invitation(ranks, options, hosts, &invited));
  if (!hosts.is_near_first) {
    mr_interfaces own = mr_list_interfaces();
    mr_choose_interface(&invited.interfaces, &own, invited.host, sizeof invited.host);
  } else if (!options->host) {
    snprintf(invited.host, sizeof invited.host, "127.0.0.1");
  }
  mr_coordination_options joining = {
      .size = sizeof joining,
      .address = spell_address(hosts, invited.host, invited.port, (char[ADDRESS_CAPACITY]){0}),
      .token = invited.token,
      .certificate_file = "",
      .process_id = mr_own_rank(ranks),
      .process_count = mr_rank_count(ranks),
      .connect_seconds = options->timeout_seconds,
      .shutdown_seconds = options->timeout_seconds,
      .on_loss = on_loss,
      .loss_state = ranks};
  MR_TRY_IN(mr_coordination_connect(&joining, &ranks->coordination),
            "reaching rank 0, whose address MESHRUN_COORDINATOR_HOST can give");
  return MR_OK;
}

mr_status mr_stop_heartbeats(mr_ranks *ranks) {
  bool waits = ranks->coordination && !ranks->is_abandoned;
  mr_status status = waits ? mr_coordination_shut_down(ranks->coordination) : MR_OK;
  mr_coordination_destroy(ranks->coordination);
  mr_coordination_service_stop(ranks->service);
  ranks->coordination = NULL;
  ranks->service = NULL;
  return status;
}
