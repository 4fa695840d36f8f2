#include "listeners.h"

#include <thread>

#include "call.h"
#include "context.h"
#include "engine.h"

namespace {
/* Its lock is held while callbacks run, so other threads' events and changes wait for them. It is
 * never taken under the driver's lock. A handle is the number of a slot, and is soon reused. */
template <class Handle, class... Event> class Listeners {
    using Callback = std::function<void(Handle, Event...)>;
    std::recursive_mutex lock;
    std::map<Id, Callback> slots;
    std::atomic<bool> ever_used = false;

  public:
    Handle add(Callback callback) {
        Unlocked unlocked;
        std::lock_guard guard(lock);
        Id slot = reinterpret_cast<Id>(this); /* So that no two kinds share a handle. */
        while (slots.contains(slot))
            slot++;
        slots[slot] = std::move(callback);
        ever_used = true;
        return reinterpret_cast<Handle>(slot);
    }

    void remove(Handle handle) {
        Unlocked unlocked;
        std::lock_guard guard(lock);
        require(slots.erase(reinterpret_cast<Id>(handle)), "no such callback is registered");
    }

    void fire(const Event &...event) {
        if (!ever_used)
            return;
        std::lock_guard guard(lock);
        for (auto next = slots.begin(); next != slots.end();) {
            auto [slot, callback] = *next;
            callback(reinterpret_cast<Handle>(slot), event...);
            next = slots.upper_bound(slot);
        }
    }
};

auto &log_listeners = immortal<Listeners<CUlogsCallbackHandle, std::string>>();
auto &device_listeners = immortal<Listeners<CUasyncCallbackHandle, int, size_t>>();
thread_local bool logging;
} // namespace

void log_error(const std::string &message) {
    if (logging)
        return;
    Unlocked unlocked;
    logging = true;
    log_listeners.fire(message);
    logging = false;
}

void notify_over_budget(int device, size_t bytes) {
    std::thread([=] {
        this_thread.in_callback = true;
        device_listeners.fire(device, bytes);
    }).join();
}

API(cuLogsRegisterCallback, 12090, CUlogsCallback callback, void *data, CUlogsCallbackHandle *out) {
    require(callback, "the callback is NULL");
    auto *handle = log_listeners.add([=](CUlogsCallbackHandle, std::string message) {
        callback(data, CU_LOG_LEVEL_ERROR, message.data(), message.size());
    });
    if (out)
        *out = handle;
}

API(cuLogsUnregisterCallback, 12090, CUlogsCallbackHandle handle) {
    log_listeners.remove(handle);
}

API(cuDeviceRegisterAsyncNotification, 12040, CUdevice device, CUasyncCallback callback, void *data,
    CUasyncCallbackHandle *out) {
    checked_device(device);
    require(callback && out, "a pointer is NULL");
    *out = device_listeners.add([=](CUasyncCallbackHandle handle, int source, size_t bytes) {
        CUasyncNotificationInfo info{CU_ASYNC_NOTIFICATION_TYPE_OVER_BUDGET, {{bytes}}};
        if (source == device)
            callback(&info, data, handle);
    });
}

API(cuDeviceUnregisterAsyncNotification, 12040, CUdevice device, CUasyncCallbackHandle handle) {
    checked_device(device);
    device_listeners.remove(handle);
}
