/* Seeded programs on several threads, checked against a plain account of who must be alive. Each
 * piece of work has a token of its own, as an array that it adds 1 to or as a callback's data. */
#include <pthread.h>

#include "test.h"

constexpr int THREADS = 4;
constexpr int STEPS = 3000;
constexpr int HOLDERS = 4;
constexpr int NODES = 5;

typedef struct token {
    atomic_int releases;
    int *runs;
    int holders; /* By the account, like the next. */
    int launches;
} token;

/* What the account knows of a graph or an executable. Node i follows node i - 1. */
typedef struct holder {
    void *object;
    int count;
    cupact_node nodes[NODES];
    token *tokens[NODES];
} holder;

typedef struct program {
    cupact_stream *stream;
    holder graphs[HOLDERS], executables[HOLDERS];
    cupact_listener listener;
    token *listener_token;
    token tokens[STEPS * NODES];
    int *runs;
    int token_count;
    unsigned short seed;
    cupact_array array;
    cupact_arg args[2];
} program;

static cupact_kernel *add;

static void release(void *data) {
    ((token *)data)->releases++;
}

static int run(void *data) {
    token *self = data;
    CHECK(self->releases == 0);
    ++*self->runs;
    return 0;
}

static int listen_with(void *data, const cupact_notice *notice) {
    CHECK(notice && ((token *)data)->releases == 0);
    return 0;
}

static token *new_token(program *p) {
    token *made = &p->tokens[p->token_count];
    made->runs = &p->runs[p->token_count++];
    return made;
}

/* A node's place decides its kind, so that graphs of one length have one shape. */
static cupact_work work_for(program *p, token *subject, int place) {
    cupact_owner owner = {subject, release};
    if (place % 3 == 2)
        return (cupact_work){.kind = CUPACT_WORK_HOST, .function = run, .owner = owner};
    p->array = (cupact_array){
        .address = subject->runs, .bytes = 4, .memory = CUPACT_MEMORY_PINNED, .owner = owner};
    p->args[0] = cupact_arg_array(&p->array);
    p->args[1] = cupact_arg_int(1);
    return (cupact_work){.kernel = add, .config = &one_thread, .args = p->args, .count = 2};
}

static void enqueue(program *p, token *subject, int place) {
    cupact_work work = work_for(p, subject, place);
    OK(work.kind == CUPACT_WORK_HOST ? cupact_host_function(p->stream, run, work.owner)
                                     : cupact_launch(add, &one_thread, p->stream, work.args, 2));
}

static void put(holder *target, int place, token *subject) {
    if (target->tokens[place])
        target->tokens[place]->holders--;
    if (subject)
        subject->holders++;
    target->tokens[place] = subject;
}

static void become(holder *target, void *object, holder source) {
    for (int place = 0; place < NODES; place++)
        put(target, place, source.tokens[place]);
    if (object != target->object)
        cupact_release(target->object);
    *target = source;
    target->object = object;
}

static void capture(program *p, holder *graph) {
    cupact_graph *made = nullptr;
    holder account = {.count = (int)random_below(NODES + 1)};
    OK(cupact_capture_begin(p->stream, &made));
    for (int place = 0; place < account.count; place++)
        enqueue(p, account.tokens[place] = new_token(p), place);
    OK(cupact_capture_end(made));
    OK(cupact_graph_nodes(made, account.nodes, NODES, &(size_t){}));
    become(graph, made, account);
}

static void grow_or_shrink(program *p, holder *graph) {
    int end = graph->count;
    if (end == NODES || (end > 0 && random_below(2))) {
        OK(cupact_graph_remove(graph->object, graph->nodes[--graph->count]));
        put(graph, graph->count, nullptr);
        return;
    }
    put(graph, graph->count++, new_token(p));
    cupact_work work = work_for(p, graph->tokens[end], end);
    OK(cupact_graph_add(graph->object, &work, graph->nodes + (end ? end - 1 : 0), end > 0,
                        &graph->nodes[end]));
}

static void edit(program *p, holder *target, bool is_graph) {
    int place = (int)random_below(target->count);
    put(target, place, new_token(p));
    cupact_work work = work_for(p, target->tokens[place], place);
    OK(is_graph ? cupact_graph_edit(target->object, target->nodes[place], &work)
                : cupact_executable_edit(target->object, &target->nodes[place], &work, 1));
}

static void replace_listener(program *p, bool with_another) {
    if (p->listener) {
        OK(cupact_listener_remove(p->listener));
        p->listener_token->holders--;
    }
    if (with_another) {
        (p->listener_token = new_token(p))->holders++;
        OK(cupact_listen_to_log(listen_with, (cupact_owner){p->listener_token, release},
                                &p->listener));
    }
}

static void step(program *p) {
    holder *graph = &p->graphs[random_below(HOLDERS)];
    holder *executable = &p->executables[random_below(HOLDERS)];
    void *made = nullptr;
    uint64_t action = random_below(14);
    if (!graph->object || action == 0) {
        capture(p, graph);
    } else if (action <= 2) {
        grow_or_shrink(p, graph);
    } else if (action == 3 && graph->count) {
        edit(p, graph, true);
    } else if (action == 4) {
        OK(cupact_graph_clone(graph->object, (void *)&made));
        become(&p->graphs[random_below(HOLDERS)], made, *graph);
    } else if (action == 5 || !executable->object) {
        OK(cupact_graph_instantiate(graph->object, (void *)&made));
        become(executable, made, *graph);
    } else if (action == 6 && executable->count) {
        edit(p, executable, false);
    } else if (action == 7) {
        bool same_shape = graph->count == executable->count;
        CHECK((cupact_executable_update(executable->object, graph->object) == CUPACT_OK) ==
              same_shape);
        if (same_shape)
            become(executable, executable->object, *graph);
    } else if (action == 8) {
        become(random_below(2) ? graph : executable, nullptr, (holder){});
    } else if (action == 9) {
        replace_listener(p, true);
    } else if (action == 10) {
        token *subject = new_token(p);
        subject->launches++;
        enqueue(p, subject, (int)random_below(NODES));
    } else {
        OK(cupact_executable_launch(executable->object, p->stream));
        for (int place = 0; place < executable->count; place++)
            executable->tokens[place]->launches++;
    }
}

static void audit(program *p) {
    OK(cupact_stream_synchronize(p->stream));
    OK(cupact_drain());
    for (const token *subject = p->tokens; subject < p->tokens + p->token_count; subject++) {
        CHECK(*subject->runs == subject->launches);
        if (subject->holders)
            CHECK(subject->releases == 0);
        else
            EVENTUALLY(subject->releases == 1);
    }
}

static void *run_program(void *data) {
    program *p = data;
    random_seed(p->seed);
    for (int i = 1; i <= STEPS; i++) {
        step(p);
        if (i % 100 == 0)
            audit(p);
    }
    for (int i = 0; i < HOLDERS; i++) {
        become(&p->graphs[i], nullptr, (holder){});
        become(&p->executables[i], nullptr, (holder){});
    }
    replace_listener(p, false);
    audit(p);
    cupact_release(p->stream);
    return nullptr;
}

TEST(random_programs_keep_exactly_what_they_must) {
    static program programs[THREADS];
    pthread_t threads[THREADS];
    add = suite_kernel("add");
    for (int i = 0; i < THREADS; i++) {
        programs[i].seed = i;
        programs[i].runs = pinned(COUNT(programs[i].tokens) * sizeof(int));
    }
    long blocks = heap_blocks();
    for (int i = 0; i < THREADS; i++) {
        programs[i].stream = new_stream();
        pthread_create(&threads[i], nullptr, run_program, &programs[i]);
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], nullptr);
    EVENTUALLY(heap_blocks() == blocks + 1); /* The listeners' table stays. */
}
