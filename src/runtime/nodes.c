#include "nodes.h"

#include <inttypes.h>

cupact_status nodes_find(const node_set *set, cupact_node id, node **found) {
    if ((*found = table_find(&set->table, id)))
        return CUPACT_OK;
    return FAIL(CUPACT_ERROR_NOT_FOUND, "node %" PRIu64 " was removed, or belongs to another graph",
                id);
}

node *nodes_append(node_set *set, CUgraphNode handle, version *work, CUuserObject attachment) {
    set->has_priorities |=
        work->task.kind == CUPACT_WORK_KERNEL && work->task.launch.config.priority;
    node added = {.handle = handle, .work = object_use_again(work), .attachment = attachment};
    return table_append(&set->table, &added);
}

cupact_status nodes_clone(const node_set *set, node_set *copy) {
    TRY(table_reserve(&copy->table, table_count(&set->table)));
    TRY(driver_check("cuGraphClone",
                     EXPECTING_ERROR(driver.cuGraphClone(&copy->handle, set->handle))));
    copy->has_priorities = set->has_priorities;
    FOR_EACH(node, original, &set->table) {
        node twin = *original;
        TRY(DRIVER(cuGraphNodeFindInClone, &twin.handle, original->handle, copy->handle));
        object_use_again(twin.work);
        table_append(&copy->table, &twin);
    }
    return CUPACT_OK;
}

CUresult nodes_destroy(node_set *set) {
    CUresult result = set->handle ? driver.cuGraphDestroy(set->handle) : CUDA_SUCCESS;
    FOR_EACH(node, item, &set->table) {
        object_end_use(item->work);
    }
    free(set->table.entries);
    *set = EMPTY_NODE_SET;
    return result;
}
