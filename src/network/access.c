#include "network/access.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "network/certificate.h"
#include "runtime/types.h"

enum { RANDOM_TOKEN_BYTES = 16 };

static const char *given_or_variable(const char *given, const char *variable) {
  const char *text = given ? given : getenv(variable);
  return text && *text ? text : NULL;
}

mr_status mr_token_invent(char out_token[MR_TOKEN_CAPACITY]) {
  unsigned char random[RANDOM_TOKEN_BYTES];
  if (getentropy(random, sizeof random) != 0) {
    return mr_status_create(MR_UNAVAILABLE, "the system has no random bytes for a token");
  }
  for (size_t i = 0; i < sizeof random; i++) snprintf(out_token + 2 * i, 3, "%02x", random[i]);
  return MR_OK;
}

mr_status mr_token_choose(const char *given, bool may_invent, char out_token[MR_TOKEN_CAPACITY]) {
  memset(out_token, 0, MR_TOKEN_CAPACITY);
  const char *token = given_or_variable(given, "MESHRUN_TOKEN");
  if (!token && may_invent) return mr_token_invent(out_token);
  if (!token) return mr_status_create(MR_UNAUTHENTICATED, "a token is needed; set MESHRUN_TOKEN");
  if (strlen(token) >= MR_TOKEN_CAPACITY) {
    return mr_status_create(MR_INVALID_ARGUMENT, "a token has at most %d characters",
                            MR_TOKEN_CAPACITY - 1);
  }
  snprintf(out_token, MR_TOKEN_CAPACITY, "%s", token);
  return MR_OK;
}

bool mr_token_matches(const char expected[MR_TOKEN_CAPACITY], const char *offered) {
  size_t length = strlen(offered);
  volatile int difference = 0;
  for (size_t i = 0; i < MR_TOKEN_CAPACITY; i++) {
    difference |= expected[i] ^ (i < length ? offered[i] : 0);
  }
  return difference == 0;
}

static mr_status read_text(const mr_allocator *allocator, const char *path, mr_blob *out_text) {
  mr_file file;
  MR_TRY(mr_file_read(allocator, path, &file));
  mr_status status = mr_blob_create(allocator, file.size, out_text);
  if (!status && file.size) memcpy(out_text->data, file.data, file.size);
  mr_file_close(&file);
  return status;
}

static mr_status present_files(const mr_allocator *allocator, const mr_access *access,
                               nng_tls_config *config) {
  const char *key_file = access->key_file ? access->key_file : access->certificate_file;
  mr_blob certificate = {0};
  mr_blob key = {0};
  mr_status status = read_text(allocator, access->certificate_file, &certificate);
  if (!status) status = read_text(allocator, key_file, &key);
  if (!status && mr_nng.tls_config_own_cert(config, certificate.data, key.data, NULL)) {
    status = mr_status_create(MR_INVALID_ARGUMENT,
                              "%s must hold a certificate, and %s an unencrypted key, both as PEM",
                              access->certificate_file, key_file);
  }
  mr_blob_destroy(&key);
  mr_blob_destroy(&certificate);
  return status;
}

static mr_status present(const mr_allocator *allocator, const mr_access *access,
                         nng_tls_config *config) {
  if (access->certificate_file) return present_files(allocator, access, config);
  if (access->key_file) return mr_status_create(MR_INVALID_ARGUMENT, "a key needs a certificate");
  mr_certificate derived;
  MR_TRY(mr_certificate_derive(access->token, &derived));
  return mr_nng_status(mr_nng.tls_config_own_cert(config, derived.text, derived.key, NULL));
}

static mr_status trust_file(const mr_allocator *allocator, const char *path,
                            nng_tls_config *config) {
  mr_blob authority = {0};
  MR_TRY(read_text(allocator, path, &authority));
  int error = mr_nng.tls_config_ca_chain(config, authority.data, NULL);
  mr_blob_destroy(&authority);
  if (error) return mr_status_create(MR_INVALID_ARGUMENT, "%s holds no certificate as PEM", path);
  return MR_OK;
}

static mr_status trust(const mr_allocator *allocator, const mr_access *access, const char *host,
                       nng_tls_config *config) {
  const char *path = given_or_variable(access->certificate_file, "MESHRUN_CERTIFICATE");
  MR_TRY(mr_nng_status(mr_nng.tls_config_server_name(config, path ? host : MR_DERIVED_NAME)));
  if (path) return trust_file(allocator, path, config);
  mr_certificate derived;
  MR_TRY(mr_certificate_derive(access->token, &derived));
  return mr_nng_status(mr_nng.tls_config_ca_chain(config, derived.text, NULL));
}

static mr_status free_on_failure(mr_status status, nng_tls_config *config) {
  if (status) mr_nng.tls_config_free(config);
  return status;
}

mr_status mr_tls_for_server(const mr_allocator *allocator, const mr_access *access,
                            nng_tls_config **out_config) {
  MR_TRY(mr_nng_status(mr_nng.tls_config_alloc(out_config, NNG_TLS_MODE_SERVER)));
  return free_on_failure(present(allocator, access, *out_config), *out_config);
}

mr_status mr_tls_for_client(const mr_allocator *allocator, const mr_access *access,
                            const char *host, nng_tls_config **out_config) {
  MR_TRY(mr_nng_status(mr_nng.tls_config_alloc(out_config, NNG_TLS_MODE_CLIENT)));
  return free_on_failure(trust(allocator, access, host, *out_config), *out_config);
}
