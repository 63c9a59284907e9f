// The steps of a pipeline that cross ranks. runtime/cluster.h says what each function does.
#ifndef MESHRUN_CLUSTER_TRANSFERS_H
#define MESHRUN_CLUSTER_TRANSFERS_H

#include "cluster/ranks.h"

mr_status mr_transfer_look_ahead(mr_launch *launch, int mesh, const mr_step *step, int position);
mr_status mr_transfer_send(mr_launch *launch, mr_buffer *source, int value, int position);
mr_status mr_transfer_receive(mr_launch *launch, int value, int position);
mr_status mr_transfer_offer(mr_launch *launch, mr_buffer *source, int value, int position,
                            bool *out_has_reader);
mr_status mr_transfer_accept(mr_launch *launch, const mr_step *step, int position,
                             mr_buffer **buffers);

#endif
