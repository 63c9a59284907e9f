// The parts of an image that only a pipeline has.
#ifndef MESHRUN_RUNTIME_IMAGE_PIPELINE_H
#define MESHRUN_RUNTIME_IMAGE_PIPELINE_H

#include "meshrun/plan.h"
#include "runtime/archive.h"
#include "runtime/plan.h"

void mr_archive_pipeline_options(mr_archive *archive, mr_compile_options *options);

// `*report` may be NULL. It comes after `plan`, from which reading completes it.
void mr_archive_pipeline_plan(mr_archive *archive, const mr_plan *plan,
                              const mr_pipeline_plan **report);

#endif
