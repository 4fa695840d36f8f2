/* Copies and fills. */
#pragma once

#include "objects.h"

Work copy_work(const CUDA_MEMCPY3D &copy);
Work fill_work(CUdeviceptr address, unsigned value, size_t value_bytes, size_t count);
