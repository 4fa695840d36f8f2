/* Devices, contexts, and each thread's stack of them. */
#pragma once

#include "objects.h"

int checked_device(CUdevice device);
int device_attribute(CUdevice device, CUdevice_attribute attribute);
void set_device_attribute(int device, CUdevice_attribute attribute, int value);
Context &primary_context(CUdevice device);
/* These fail if the context is destroyed or has had a fault. */
Context &usable(Context &context);
Context &current_context();
/* The current context for a NULL handle. */
Context &context_of(CUcontext handle);
std::vector<Context *> live_contexts();
