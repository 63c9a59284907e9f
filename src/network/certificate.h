// A self-signed certificate whose P-256 key is a hash of the token. A client that has the token can
// make the same one, and so knows the server before it sends a byte, as with a pre-shared key.
// Anyone who sees the certificate can test guesses against it, so the token must be long.
#ifndef MESHRUN_NETWORK_CERTIFICATE_H
#define MESHRUN_NETWORK_CERTIFICATE_H

#include "base/status.h"

#define MR_DERIVED_NAME "meshrun"

// Both are PEM.
typedef struct mr_certificate {
  char text[2048];
  char key[512];
} mr_certificate;

// nng must be open.
mr_status mr_certificate_derive(const char *token, mr_certificate *out_certificate);

#endif
