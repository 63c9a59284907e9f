#include "network/address.h"

#include <arpa/inet.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/un.h>
#include <unistd.h>

static bool take_prefix(const char **text, const char *prefix) {
  bool matches = strncmp(*text, prefix, strlen(prefix)) == 0;
  if (matches) *text += strlen(prefix);
  return matches;
}

// Only numbers count: what a name resolves to is not ours to decide.
static bool is_loopback(const char *host) {
  struct in_addr four;
  struct in6_addr six;
  if (inet_pton(AF_INET, host, &four) == 1) return ntohl(four.s_addr) >> 24 == IN_LOOPBACKNET;
  return inet_pton(AF_INET6, host, &six) == 1 && IN6_IS_ADDR_LOOPBACK(&six);
}

static bool split_host_and_port(const char *text, mr_address *address) {
  const char *colon = strrchr(text, ':');
  if (!colon || !colon[1] || colon[1 + strspn(colon + 1, "0123456789")]) return false;
  long port = strtol(colon + 1, NULL, 10);
  bool has_brackets = text[0] == '[' && colon[-1] == ']';
  const char *host = text + has_brackets;
  size_t length = (size_t)(colon - has_brackets - host);
  if (port > UINT16_MAX || length == 0 || length >= sizeof address->host) return false;
  memcpy(address->host, host, length);
  address->port = (int)port;
  return !strpbrk(address->host, has_brackets ? "/@?#[] " : "/@?#[] :");
}

static void spell(mr_address *address) {
  bool is_six = strchr(address->host, ':') != NULL;
  snprintf(address->url, sizeof address->url, "%stcp://%s%s%s:%d", address->uses_tls ? "tls+" : "",
           is_six ? "[" : "", address->host, is_six ? "]" : "", address->port);
}

mr_status mr_address_parse(const char *text, mr_address *out_address) {
  *out_address = (mr_address){0};
  const char *rest = text;
  if (take_prefix(&rest, "ipc://")) {
    if (!*rest || strlen(rest) >= sizeof((struct sockaddr_un){0}).sun_path) {
      return mr_status_create(MR_INVALID_ARGUMENT, "the path in '%s' is empty or too long", text);
    }
    snprintf(out_address->url, sizeof out_address->url, "%s", text);
    return MR_OK;
  }
  bool is_plain = take_prefix(&rest, "tcp://");
  bool is_tls = !is_plain && take_prefix(&rest, "tls+tcp://");
  if (!split_host_and_port(rest, out_address)) {
    return mr_status_create(MR_INVALID_ARGUMENT,
                            "'%s' is no address; write tcp://127.0.0.1:PORT, tls+tcp://HOST:PORT "
                            "or ipc://PATH",
                            text);
  }
  if (!is_tls && strcmp(out_address->host, "localhost") == 0) {
    snprintf(out_address->host, sizeof out_address->host, "127.0.0.1");
  }
  out_address->uses_tls = is_tls || !is_loopback(out_address->host);
  if (is_plain && out_address->uses_tls) {
    return mr_status_create(MR_INVALID_ARGUMENT,
                            "'%s' is not on loopback, so it needs TLS; write tls+%s", text, text);
  }
  spell(out_address);
  return MR_OK;
}

void mr_address_publish(mr_address *address, int port) {
  char *host = address->host;
  if (!*host) return;
  if (strcmp(host, "0.0.0.0") == 0 || strcmp(host, "::") == 0 || strcmp(host, "*") == 0) {
    gethostname(host, sizeof address->host - 1);
  }
  address->port = port;
  spell(address);
}
