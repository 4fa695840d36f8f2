/* The harness's own copy of the adapter's table. */
#include "internal.h"

static const conform_adapter *original;

static conform_status enqueue_noted(conform_object *stream, const conform_work *work) {
    conform_status status = original->enqueue(stream, work);
    note_work_kind(work->kind); /* Afterwards, since the call may run other work of the case's. */
    return status;
}

const conform_adapter *table_from(const conform_adapter *implementation) {
    static conform_adapter table;
    original = implementation;
    /* Version 1 ends where the additions begin. */
    memcpy(&table, original,
           original->version == 1 ? offsetof(conform_adapter, gap) : sizeof table);
    if (table.enqueue)
        table.enqueue = enqueue_noted;
    return &table;
}
