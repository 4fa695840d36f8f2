#include "rig.h"

conform_object *clone_of(conform_object *graph) {
    conform_object *clone = NULL;
    DO(graph_clone, graph, &clone);
    return clone;
}

conform_object *parent_of(conform_object *graph) {
    return graph_added(GRAPH_WORK(graph), NULL);
}

rig rig_new(owner_kind kind) {
    rig it = {.first = owner_new(kind)};
    it.graph = graph_owning(it.first, &it.node);
    it.executable = executable_of(it.graph);
    return it;
}

void edit_executable(const rig *it, owner *given) {
    DO(executable_edit, it->executable, it->node, &given->work);
    owner_hand_over(given);
}

void update_executable(const rig *it, owner *given) {
    conform_object *source = graph_given(given);
    DO(executable_update, it->executable, source);
    adapter->drop(source);
}

static void apply_update(void *data) {
    pending_update *it = data;
    it->update(&it->rig, it->given);
}

void update_in_flight(pending_update *it) {
    it->rig = rig_new(OWNED_ARRAY);
    it->replaced = owner_new(OWNED_ARRAY);
    it->given = owner_new(OWNED_ARRAY);
    it->update(&it->rig, it->replaced);
    PREMISE(owner_is_alive(it->replaced), "an executable that owns its updates (GRAPH-3)");
    replay(it->rig.executable);
    it->gate = stream_stall(replay_stream());
    DO(enqueue, replay_stream(), GRAPH_WORK(it->rig.executable));
    it->updater = task_start(apply_update, it);
    reaches(&it->updater->finished, 1, PATIENCE / 4); /* An update may wait for the launch. */
}

void let_launch_end(const pending_update *it) {
    latch_open(it->gate);
    task_join(it->updater, "the update returns");
    stream_finish(replay_stream());
}
