/* Graphs, their nodes and their user objects. */
#pragma once

#include "objects.h"

Node &add_node(Graph &graph, Ref<const Work> work);
void connect(Node &first, Node &second, bool programmatic);
Ref<Graph> clone_graph(const Graph &graph);
/* `earlier` is the work that it replaces, whose kind and launch attributes stay. */
Ref<const Work> node_work(const CUgraphNodeParams &parameters, const Ref<const Work> &earlier);
