// Which ranks share a machine, and how the others reach rank 0.
#ifndef MESHRUN_CLUSTER_HOSTS_H
#define MESHRUN_CLUSTER_HOSTS_H

#include <stddef.h>
#include <stdint.h>

// Hashes, which are equal for processes that share the thing.
typedef struct mr_host_identity {
  uint64_t cpus;
  uint64_t loopback;
} mr_host_identity;

mr_host_identity mr_identify_host(void);

enum { MR_MOST_INTERFACES = 32 };

// The IPv4 addresses of a machine, but for loopback, in network order.
typedef struct mr_interfaces {
  int count;
  uint32_t addresses[MR_MOST_INTERFACES];
  uint32_t masks[MR_MOST_INTERFACES];
} mr_interfaces;

mr_interfaces mr_list_interfaces(void);

// Writes one of another machine's addresses: the first on a subnet of this one, or else the first.
// Leaves `out_host` alone if there is none.
void mr_choose_interface(const mr_interfaces *theirs, const mr_interfaces *ours, char *out_host,
                         size_t capacity);

#endif
