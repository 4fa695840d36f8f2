/* The driver's objects. One lock guards them all; see engine.h. */
#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "model.h"

template <class T> using Ref = std::shared_ptr<T>;
using Id = uintptr_t;
using Bytes = std::vector<unsigned char>;

/* State that is never destroyed, since exit() does not wait for the driver's threads. */
template <class T> T &immortal() {
    return *new T();
}

constexpr int DEVICES = 2;
constexpr int MULTIPROCESSORS = 132;
constexpr int BLOCK_THREADS = 1024;
constexpr int DEFAULT_SHARED_BYTES = 48 * 1024;
constexpr int MOST_SHARED_BYTES = 227 * 1024;
constexpr int HIGHEST_PRIORITY = -5;

struct Capture;
struct Context;
struct Graph;
struct Op;

/* Handles are numbers, so that a stale one is recognized and never followed. */
struct Object {
    Id id = 0;
    model_resource kind = MODEL_RESOURCE_KINDS;
    Context *context = nullptr;
    Ref<Object> self; /* The caller's reference, between create and destroy. */

    Object() = default;
    Object(const Object &) = delete;
    Object &operator=(const Object &) = delete;
    virtual ~Object();
    /* The graphs that it holds copies of. Destroying a copy writes to its source. */
    virtual void add_sources(std::set<Id> & /* sources */) const {}
    Id expose();
    void retire();
    template <class Handle> Handle handle() {
        return reinterpret_cast<Handle>(expose());
    }
};

struct Stream : Object {
    bool blocking = true;
    int priority = 0;
    Id serial = 0;
    int queued = 0;
    Ref<Op> last;              /* Empty while the stream is idle. */
    std::weak_ptr<Op> primary; /* The last that is no event: what a dependent launch overlaps. */
    Ref<Capture> capture;
    std::vector<CUgraphNode> frontier; /* What the next captured node will depend on. */
};

struct Event : Object {
    Ref<Op> mark;
    bool captured = false;
    std::weak_ptr<Capture> capture;
    std::vector<CUgraphNode> frontier;
};

struct Context : Object {
    int device = 0;
    int retains = 0; /* 0 once it is destroyed or reset. */
    int stalls = 0;  /* Calls that hold launches back until the device is idle. */
    std::atomic<CUresult> fault = CUDA_SUCCESS;
    int streams = 0, most_streams = 0;
    Ref<Op> barrier; /* All new work waits for it. */
    Ref<Stream> legacy;
    std::map<Id, Ref<Stream>> per_thread;
    std::set<Stream *> busy;
};

struct Parameter {
    size_t offset, bytes;
};

struct Body {
    std::vector<size_t> sizes;
    void (*run)(const Parameter *parameters, const unsigned char *arguments);
};

struct Variable {
    void *address;
    size_t bytes;
};
using Variables = std::map<std::string, Variable>;

struct Kernel;
struct Function : Object {
    Kernel *kernel = nullptr;
    Ref<const Variables> variables;
    bool loaded = false;
    int shared_ceiling = DEFAULT_SHARED_BYTES;
    bool large_clusters = false;
    std::atomic<bool> ran_cooperatively = false;
};

struct Library;
struct Kernel : Object {
    std::string name;
    std::vector<Parameter> parameters;
    size_t bytes = 0;
    const Body *body = nullptr;
    Library *library = nullptr;
    std::map<Context *, Function> functions;
};

struct Image {
    struct Data {
        size_t bytes;
        Bytes initial;
    };
    std::map<std::string, std::vector<Parameter>> kernels;
    std::map<std::string, Data> variables;
};

struct Library : Object {
    Image image;
    CUresult flaw = CUDA_SUCCESS; /* Of an image that did not compile, told at the first lookup. */
    std::set<Context *> loaded_in;
    std::map<std::string, Kernel> kernels;
    std::map<Context *, Ref<Variables>> variables;
};

struct Shape {
    unsigned x = 1, y = 1, z = 1;
    uint64_t volume() const {
        return uint64_t{x} * y * z;
    }
};

struct Launch {
    Ref<Library> library; /* Keeps `function` readable, even once unloaded. */
    Function *function = nullptr;
    Shape grid, block;
    unsigned shared_bytes = 0;
    Bytes arguments;
    Shape cluster{0, 0, 0};
    int priority = 0;
    bool cooperative = false;
    bool dependent = false;
};

/* What a stream or a node does. Immutable once shared. */
struct Work {
    CUgraphNodeType type = CU_GRAPH_NODE_TYPE_EMPTY;
    Launch launch;
    std::function<void(CUresult fault)> action; /* Of a host function, a copy or a fill. */
    Ref<const Graph> child;
};

struct UserObject : Object {
    std::function<void()> destroy;
    size_t held = 0; /* By the caller. */
    std::weak_ptr<UserObject> shared;
    ~UserObject() override;
};

struct Node : Object {
    Graph *graph = nullptr;
    Id key = 0; /* The same in clones and executables. */
    Ref<const Work> work;
    std::map<Id, bool> before; /* True for a programmatic edge. */
    std::set<Id> after;
    void add_sources(std::set<Id> &sources) const override;
};

struct Graph : Object {
    Id origin = 0;
    bool capturing = false;
    std::map<Id, Node> nodes; /* By key, so oldest first. */
    std::map<Ref<UserObject>, size_t> owners;
    void add_sources(std::set<Id> &sources) const override;
};

/* ---- Errors ---- */

struct Failure : std::exception {
    Failure(CUresult result, std::string reason) : result(result), reason(std::move(reason)) {}
    CUresult result;
    std::string reason;
};
[[noreturn]] void fail(CUresult result, std::string reason);
inline void require(bool condition, const char *reason) {
    if (!condition)
        fail(CUDA_ERROR_INVALID_VALUE, reason);
}
template <class T> T &needed(T *pointer) {
    require(pointer, "a pointer is NULL");
    return *pointer;
}
void note_misuse(const std::string &what);
const char *first_misuse();

/* ---- Handles ---- */

Id next_id();
std::map<Id, Object *> &all_objects();
/* Fails for a handle that names nothing. */
Object &find_object(const void *handle);

template <class T> T &find(const void *handle) {
    T *object = dynamic_cast<T *>(&find_object(handle));
    if (!object)
        fail(CUDA_ERROR_INVALID_HANDLE, "the handle names another kind of object");
    return *object;
}

template <class T> Ref<T> share(T &object) {
    return std::static_pointer_cast<T>(object.self);
}

template <class T, class Handle>
T &publish(const Ref<T> &object, model_resource kind, Handle *out) {
    needed(out) = object->template handle<Handle>();
    object->kind = kind;
    object->self = object;
    return *object;
}
