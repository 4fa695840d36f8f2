/* The table keeps each node's parameters, so the driver's graph needs no user objects for them. */
#include "graph.h"

#include <inttypes.h>

cupact_status nodes_find(const node_set *set, cupact_node id, node **found) {
    if ((*found = table_find(&set->table, id)))
        return CUPACT_OK;
    return FAIL(CUPACT_ERROR_NOT_FOUND, "node %" PRIu64 " was removed, or belongs to another graph",
                id);
}

node *nodes_append(node_set *set, CUgraphNode handle, node_params *params) {
    assert(handle && set->source);
    set->has_priorities |=
        params->work.kind == CUPACT_WORK_KERNEL && params->work.launch.config.priority;
    return table_append(&set->table, &(node){.handle = handle, .params = object_use_again(params)});
}

cupact_status nodes_share(const node_set *set, node_set *copy) {
    assert(!copy->source && table_count(&copy->table) == 0);
    TRY(table_reserve(&copy->table, table_count(&set->table)));
    copy->source = cupact_retain(set->source);
    copy->has_priorities = set->has_priorities;
    FOR_EACH(node, original, &set->table) {
        object_use_again(original->params);
        table_append(&copy->table, original);
    }
    return CUPACT_OK;
}

cupact_status nodes_clone(const node_set *set, node_set *copy) {
    TRY(nodes_share(set, copy));
    driver_graph *clone = nullptr;
    TRY(driver_graph_create(set->source->gpu, set->source, &clone));
    cupact_release(copy->source);
    copy->source = clone;
    TRY(driver_check("cuGraphClone",
                     EXPECTING_ERROR(driver.cuGraphClone(&clone->graph, set->source->graph))));
    FOR_EACH(node, twin, &copy->table)
        TRY(DRIVER(cuGraphNodeFindInClone, &twin->handle, twin->handle, clone->graph));
    return CUPACT_OK;
}

void nodes_swap(node_set *first, node_set *second) {
    node_set former = *first;
    *first = *second;
    *second = former;
}

cupact_status nodes_traverse(const node_set *set, const traversal *walk) {
    node *item = nullptr;
    while (!walk->nodes && (item = table_next(&set->table, item)))
        walk->visit(walk->data, item->key.id, item->params, (cupact_owner){});
    for (size_t i = 0; walk->nodes && i < walk->count; i++) {
        TRY(nodes_find(set, walk->nodes[i], &item));
        walk->visit(walk->data, item->key.id, item->params, (cupact_owner){});
    }
    return CUPACT_OK;
}

void nodes_release(node_set *set) {
    cupact_release(set->source);
    FOR_EACH(node, item, &set->table)
        object_end_use(item->params);
    free(set->table.rows);
    *set = EMPTY_NODE_SET;
}
