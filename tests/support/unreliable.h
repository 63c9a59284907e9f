// A back end that dawdles at random in runs and copies, and can fail. One client has it at a time.
#ifndef MESHRUN_TESTS_SUPPORT_UNRELIABLE_H
#define MESHRUN_TESTS_SUPPORT_UNRELIABLE_H

#include "meshrun/types.h"

// Wraps the client's back end, and returns the client.
mr_client *mr_test_make_unreliable(mr_client *client);

// Fails the run that is `count` from now, or none for 0.
void mr_test_fail_run(int count);

// Makes transfers copy, as on a back end with separate memories.
void mr_test_copy_transfers(void);

#endif
