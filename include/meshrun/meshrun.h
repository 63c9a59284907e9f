// meshrun runs compiled tensor programs. This header includes the whole public API.
#ifndef MESHRUN_MESHRUN_H
#define MESHRUN_MESHRUN_H

#include "meshrun/allocator.h"
#include "meshrun/array.h"
#include "meshrun/check.h"
#include "meshrun/client.h"
#include "meshrun/cluster.h"
#include "meshrun/compile.h"
#include "meshrun/coordination.h"
#include "meshrun/cost.h"
#include "meshrun/device.h"
#include "meshrun/element.h"
#include "meshrun/element_type.h"
#include "meshrun/event.h"
#include "meshrun/executable.h"
#include "meshrun/execute.h"
#include "meshrun/log.h"
#include "meshrun/pipeline.h"
#include "meshrun/pjrt.h"
#include "meshrun/plan.h"
#include "meshrun/profile.h"
#include "meshrun/profile_server.h"
#include "meshrun/program.h"
#include "meshrun/sharding.h"
#include "meshrun/signature.h"
#include "meshrun/spelling.h"
#include "meshrun/status.h"
#include "meshrun/tensor_file.h"
#include "meshrun/types.h"
#include "meshrun/version.h"

#endif
