#include "cluster/hosts.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/hash.h"

// Machines may share a name, and containers a kernel.
static uint64_t identify_machine(void) {
  char text[64] = "";
  FILE *file = fopen("/proc/sys/kernel/random/boot_id", "re");
  if (!file || !fgets(text, sizeof text, file)) gethostname(text, sizeof text - 1);
  if (file) fclose(file);
  return mr_hash_bytes(text, sizeof text);
}

mr_host_identity mr_identify_host(void) {
  uint64_t machine = identify_machine();
  cpu_set_t allowed;
  CPU_ZERO(&allowed);
  sched_getaffinity(0, sizeof allowed, &allowed);
  struct stat network = {0};
  stat("/proc/self/ns/net", &network);
  return (mr_host_identity){mr_hash_combine(machine, mr_hash_bytes(&allowed, sizeof allowed)),
                            mr_hash_combine(machine, network.st_ino)};
}

static uint32_t number_of(const struct sockaddr *address) {
  return ((const struct sockaddr_in *)address)->sin_addr.s_addr;
}

mr_interfaces mr_list_interfaces(void) {
  mr_interfaces list = {0};
  struct ifaddrs *all = NULL;
  if (getifaddrs(&all) != 0) return list;
  for (const struct ifaddrs *one = all; one && list.count < MR_MOST_INTERFACES;
       one = one->ifa_next) {
    bool is_usable = (one->ifa_flags & (IFF_UP | IFF_LOOPBACK)) == IFF_UP;
    if (!is_usable || !one->ifa_addr || one->ifa_addr->sa_family != AF_INET) continue;
    list.addresses[list.count] = number_of(one->ifa_addr);
    list.masks[list.count++] = number_of(one->ifa_netmask);
  }
  freeifaddrs(all);
  return list;
}

// An address that both machines have, as a container bridge's, leads back to this one.
static int rate_address(uint32_t address, const mr_interfaces *ours) {
  int rating = 1;
  for (int i = 0; i < ours->count; i++) {
    if (address == ours->addresses[i]) return 0;
    if (((address ^ ours->addresses[i]) & ours->masks[i]) == 0) rating = 2;
  }
  return rating;
}

void mr_choose_interface(const mr_interfaces *theirs, const mr_interfaces *ours, char *out_host,
                         size_t capacity) {
  int best = 0;
  for (int i = 0; i < theirs->count; i++) {
    int rating = rate_address(theirs->addresses[i], ours);
    if (rating <= best) continue;
    best = rating;
    inet_ntop(AF_INET, &theirs->addresses[i], out_host, (socklen_t)capacity);
  }
}
