// Who may connect: tokens, and the TLS settings of both ends.
#ifndef MESHRUN_NETWORK_ACCESS_H
#define MESHRUN_NETWORK_ACCESS_H

#include "meshrun/allocator.h"
#include "network/library.h"

enum { MR_TOKEN_CAPACITY = 256 };

// As the user gave them. NULL stands for the environment's, and an empty text for none.
typedef struct mr_access {
  const char *token;
  const char *certificate_file;
  const char *key_file;
} mr_access;

mr_status mr_token_invent(char out_token[MR_TOKEN_CAPACITY]);

// The given token, or else $MESHRUN_TOKEN, or else a random one if `may_invent`.
mr_status mr_token_choose(const char *given, bool may_invent, char out_token[MR_TOKEN_CAPACITY]);

// The time that it takes tells nothing of `expected`, which mr_token_choose has filled.
bool mr_token_matches(const char expected[MR_TOKEN_CAPACITY], const char *offered);

// `access` has the token that was chosen.
mr_status mr_tls_for_server(const mr_allocator *allocator, const mr_access *access,
                            nng_tls_config **out_config);
mr_status mr_tls_for_client(const mr_allocator *allocator, const mr_access *access,
                            const char *host, nng_tls_config **out_config);

#endif
