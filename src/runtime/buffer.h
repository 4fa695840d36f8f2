#pragma once

#include "object.h"
#include "owner.h"

/* Makes a buffer of memory that `holder` keeps: an object in use, or NULL. */
cupact_status buffer_wrap(const cupact_array *array, void *holder, cupact_buffer **wrapped);

/* These need a buffer that is in use. The first is for work that will keep it. */
allocation buffer_allocation(const cupact_buffer *buffer);
bool buffer_has_owner(const cupact_buffer *buffer);
bool buffer_is_in_graphs(const cupact_buffer *buffer);
/* `used` may be any object in use, or NULL. */
bool buffer_shares_memory(const cupact_buffer *buffer, const object *used);
void buffer_note_graph(object *used);
