// Addresses, and the rule that only loopback may go without TLS.
#ifndef MESHRUN_NETWORK_ADDRESS_H
#define MESHRUN_NETWORK_ADDRESS_H

#include <stdbool.h>

#include "base/status.h"

enum { MR_HOST_CAPACITY = 256, MR_URL_CAPACITY = MR_HOST_CAPACITY + 32 };

typedef struct mr_address {
  bool uses_tls;
  char host[MR_HOST_CAPACITY];  // Without brackets. Empty for a socket in the file system.
  int port;
  char url[MR_URL_CAPACITY];  // As nng spells it.
} mr_address;

mr_status mr_address_parse(const char *text, mr_address *out_address);

// Turns the address of a listener, which got `port`, into one that its clients can dial.
void mr_address_publish(mr_address *address, int port);

#endif
