/* Streams and events. */
#pragma once

#include "objects.h"

/* Resolves the NULL, legacy and per-thread handles too. */
Ref<Stream> stream_of(CUstream handle);
/* The same, for a call that adds work to the stream or waits for it. */
Ref<Stream> stream_for_work(CUstream handle);
/* Queues the work. In a capture it adds a node instead, and gives nothing. */
Ref<Op> enqueue(const Ref<Stream> &stream, Work work);
Work host_work(CUhostFn function, void *data);
