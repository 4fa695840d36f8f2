/* Which of cupact's memory a framework may be working on. Only work on such memory waits for a
 * framework's default stream. */
#include "streams/sharing.h"

atomic_bool py_graphs_share_memory;

void py_share_buffer(cupact_buffer *buffer) {
    if (cupact_buffer_is_shared(buffer))
        return;
    cupact_buffer_share(buffer);
    py_graphs_share_memory = true;
}
