/* Checks a launch and takes a copy of its arguments. */
#pragma once

#include "objects.h"

/* `settings` gives the attributes. The parameters' `ctx` is not read. */
Work kernel_work(const CUDA_KERNEL_NODE_PARAMS &parameters, Context &context, Launch settings);
void set_attribute(Launch &launch, CUlaunchAttributeID id, const CUlaunchAttributeValue &value);
void check_attributes(const Launch &launch);
/* Fails, by name, for a kernel that the model cannot run. */
void require_body(const Work &work);
