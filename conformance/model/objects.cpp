/* The table of handles, and the record of misuse. */
#include "objects.h"

#include "call.h"

namespace {
constexpr Id FIRST_ID = 0x10000000;
Id latest_id = FIRST_ID;
auto &objects = immortal<std::map<Id, Object *>>();
auto &misuse = immortal<std::string>();
} // namespace

void fail(CUresult result, std::string reason) {
    throw Failure(result, std::move(reason));
}

void note_misuse(const std::string &what) {
    if (misuse.empty())
        misuse = what;
}

const char *first_misuse() {
    return misuse.empty() ? nullptr : misuse.c_str();
}

Id next_id() {
    return latest_id += 16;
}

std::map<Id, Object *> &all_objects() {
    return objects;
}

Object &find_object(const void *handle) {
    Id id = reinterpret_cast<Id>(handle);
    if (auto found = objects.find(id); found != objects.end())
        return *found->second;
    require(handle, "a handle is NULL");
    if (id > FIRST_ID && id <= latest_id)
        note_misuse(std::string(this_thread.call) + " was given a destroyed handle");
    fail(CUDA_ERROR_INVALID_HANDLE, "the handle names no object");
}

Object::~Object() {
    objects.erase(id);
}

Id Object::expose() {
    if (!id) {
        id = next_id();
        objects[id] = this;
    }
    return id;
}

void Object::retire() {
    objects.erase(id);
    id = 0;
    Ref<Object> last = std::move(self);
}
