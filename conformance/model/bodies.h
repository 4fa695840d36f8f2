/* The suite's kernels, compiled for the CPU. */
#pragma once

#include "objects.h"

/* NULL unless the suite has a kernel of this name whose parameters have these sizes, or the name
 * says that it is one of the benchmark's empty kernels. */
const Body *find_body(const std::string &name, const std::vector<Parameter> &parameters);
CUresult run_body(const Launch &launch);
