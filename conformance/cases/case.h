/* What a case is written with. Each case has a process to itself, so it need not free anything.
 * The other headers in fixtures/ serve some families, and each says at its top what it is for. */
#pragma once

#include "harness.h"
#include "mapped.h"
#include "objects.h"
#include "probe.h"
#include "raw_kernels.h"
