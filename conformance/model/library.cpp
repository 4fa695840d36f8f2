#include "library.h"

#include <cstring>

#include "allocation.h"
#include "bodies.h"
#include "call.h"
#include "capture.h"
#include "context.h"
#include "engine.h"
#include "image.h"

namespace {
template <class Handle> Library &add_library(Image image, Handle *out) {
    auto library = std::make_shared<Library>();
    library->image = std::move(image);
    for (const auto &[name, parameters] : library->image.kernels) {
        Kernel &kernel = library->kernels[name];
        kernel.name = name;
        kernel.parameters = parameters;
        kernel.bytes = parameters.empty() ? 0 : parameters.back().offset + parameters.back().bytes;
        kernel.body = find_body(name, parameters);
        kernel.library = library.get();
    }
    return publish(library, MODEL_LIBRARIES, out);
}

void write_error_log(const CUjit_option *options, void **values, unsigned count,
                     const std::string &text) {
    char *log = nullptr;
    size_t room = 0;
    for (unsigned i = 0; i < count; i++) {
        if (options[i] == CU_JIT_ERROR_LOG_BUFFER)
            log = static_cast<char *>(values[i]);
        if (options[i] == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES)
            room = reinterpret_cast<uintptr_t>(values[i]);
    }
    if (log && room)
        log[text.copy(log, room - 1)] = 0;
}

Library &sound_library(const void *handle) {
    auto &library = find<Library>(handle);
    if (library.flaw)
        fail(library.flaw, "the image did not compile");
    return library;
}

void unload_library(const void *handle) {
    refuse_if_unsafe();
    Ref<Library> library = share(find<Library>(handle));
    for (Context *context : live_contexts())
        stall_until_idle(*context);
    for (auto &[name, kernel] : library->kernels) {
        kernel.retire();
        for (auto &[context, function] : kernel.functions)
            function.retire();
    }
    for (const auto &[context, variables] : std::exchange(library->variables, {}))
        for (const auto &[name, variable] : *variables)
            free_variable(variable.address);
    library->retire();
}

const Ref<Variables> &variables_in(Library &library, Context &context) {
    Ref<Variables> &variables = library.variables[&context];
    if (!variables)
        variables = std::make_shared<Variables>();
    for (const auto &[name, data] : library.image.variables) {
        if (variables->contains(name))
            continue;
        auto *address = static_cast<unsigned char *>(allocate_variable(context, data.bytes));
        std::fill(std::copy(data.initial.begin(), data.initial.end(), address),
                  address + data.bytes, 0);
        (*variables)[name] = {address, data.bytes};
    }
    return variables;
}

template <class Map> auto &named(Map &map, const char *name) {
    auto found = map.find(&needed(name));
    if (found == map.end())
        fail(CUDA_ERROR_NOT_FOUND, std::string("there is no symbol ") + name);
    return found->second;
}

Function &function_in(Kernel &kernel, Context &context) {
    Function &function = kernel.functions[&context];
    if (!function.kernel) {
        function.variables = variables_in(*kernel.library, context);
        function.kernel = &kernel;
        function.context = &context;
    }
    return function;
}

void give_variable(CUdeviceptr *address, size_t *bytes, const void *handle, const char *name) {
    const Variable &variable = named(*variables_in(sound_library(handle), current_context()), name);
    if (address)
        *address = reinterpret_cast<CUdeviceptr>(variable.address);
    if (bytes)
        *bytes = variable.bytes;
}

void give_parameter(const Kernel &kernel, size_t index, size_t *offset, size_t *bytes) {
    require(index < kernel.parameters.size(), "the kernel has no such parameter");
    needed(offset) = kernel.parameters[index].offset;
    if (bytes)
        *bytes = kernel.parameters[index].bytes;
}

int function_attribute(const Function &function, CUfunction_attribute attribute) {
    switch (attribute) {
    case CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK:
        return BLOCK_THREADS;
    case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES:
        return function.shared_ceiling;
    case CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED:
        return function.large_clusters;
    default:
        require(attribute < CU_FUNC_ATTRIBUTE_MAX, "no such attribute");
        return 0;
    }
}

void set_function_attribute(Function &function, CUfunction_attribute attribute, int value) {
    if (attribute == CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED) {
        function.large_clusters = value;
        return;
    }
    if (attribute != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)
        fail(CUDA_ERROR_NOT_SUPPORTED, "the model cannot set this attribute");
    require(value >= 0 && value <= MOST_SHARED_BYTES, "the device has less shared memory");
    function.shared_ceiling = value;
}
} // namespace

Function &loaded_function(const void *handle, Context &context, Ref<Library> &keep) {
    auto *kernel = dynamic_cast<Kernel *>(&find_object(handle));
    Function &function = kernel ? function_in(*kernel, context) : find<Function>(handle);
    if (function.context != &context)
        fail(CUDA_ERROR_INVALID_HANDLE, "the function is of another context");
    keep = share(*function.kernel->library);
    if (!keep->loaded_in.contains(&context))
        stall_until_idle(context);
    else if (!function.loaded)
        context.barrier = idle_mark(context);
    keep->loaded_in.insert(&context);
    function.loaded = true;
    return function;
}

API(cuLibraryLoadData, 12000, CUlibrary *out, const void *code, CUjit_option *options,
    void **values, unsigned count, CUlibraryOption *, void **, unsigned) {
    require(out && code, "a pointer is NULL");
    try {
        add_library(read_image(code), out);
    } catch (const Failure &failure) {
        add_library({}, out).flaw = failure.result;
        write_error_log(options, values, count, failure.reason);
    }
}

API(cuLibraryUnload, 12000, CUlibrary handle) {
    unload_library(handle);
}

API(cuLibraryGetKernel, 12000, CUkernel *out, CUlibrary handle, const char *name) {
    needed(out) = named(sound_library(handle).kernels, name).handle<CUkernel>();
}

API(cuLibraryGetKernelCount, 12040, unsigned *count, CUlibrary handle) {
    needed(count) = find<Library>(handle).kernels.size();
}

API(cuLibraryEnumerateKernels, 12040, CUkernel *out, unsigned room, CUlibrary handle) {
    auto &kernels = find<Library>(handle).kernels;
    for (auto entry = kernels.rbegin(); entry != kernels.rend() && room; ++entry, room--)
        needed(out++) = entry->second.handle<CUkernel>();
}

API(cuLibraryGetGlobal, 12000, CUdeviceptr *address, size_t *bytes, CUlibrary handle,
    const char *name) {
    give_variable(address, bytes, handle, name);
}

API(cuKernelGetName, 12030, const char **name, CUkernel handle) {
    needed(name) = find<Kernel>(handle).name.c_str();
}

API(cuKernelGetParamInfo, 12040, CUkernel handle, size_t index, size_t *offset, size_t *bytes) {
    Ref<Library> keep;
    const auto &kernel = find<Kernel>(handle);
    loaded_function(handle, current_context(), keep);
    give_parameter(kernel, index, offset, bytes);
}

API(cuKernelGetFunction, 12000, CUfunction *out, CUkernel handle) {
    Ref<Library> keep;
    find<Kernel>(handle);
    needed(out) = loaded_function(handle, current_context(), keep).handle<CUfunction>();
}

API(cuKernelGetAttribute, 12000, int *value, CUfunction_attribute attribute, CUkernel handle,
    CUdevice device) {
    needed(value) =
        function_attribute(function_in(find<Kernel>(handle), primary_context(device)), attribute);
}

API(cuKernelSetAttribute, 12000, CUfunction_attribute attribute, int value, CUkernel handle,
    CUdevice device) {
    set_function_attribute(function_in(find<Kernel>(handle), primary_context(device)), attribute,
                           value);
}

API(cuModuleLoadData, 2000, CUmodule *out, const void *code) {
    Context &context = current_context();
    add_library(read_image(code), out).context = &context;
}

API(cuModuleUnload, 2000, CUmodule handle) {
    unload_library(handle);
}

API(cuModuleGetFunction, 2000, CUfunction *out, CUmodule handle, const char *name) {
    auto &module = find<Library>(handle);
    require(module.context, "the handle names a library");
    Ref<Library> keep;
    auto *kernel = named(module.kernels, name).handle<CUkernel>();
    needed(out) = loaded_function(kernel, usable(*module.context), keep).handle<CUfunction>();
}

API(cuModuleGetGlobal, 3020, CUdeviceptr *address, size_t *bytes, CUmodule handle,
    const char *name) {
    give_variable(address, bytes, handle, name);
}

API(cuFuncGetName, 12030, const char **name, CUfunction handle) {
    needed(name) = find<Function>(handle).kernel->name.c_str();
}

API(cuFuncGetParamInfo, 12040, CUfunction handle, size_t index, size_t *offset, size_t *bytes) {
    give_parameter(*find<Function>(handle).kernel, index, offset, bytes);
}

API(cuFuncGetAttribute, 2020, int *value, CUfunction_attribute attribute, CUfunction handle) {
    needed(value) = function_attribute(find<Function>(handle), attribute);
}

API(cuFuncSetAttribute, 9000, CUfunction handle, CUfunction_attribute attribute, int value) {
    set_function_attribute(find<Function>(handle), attribute, value);
}

API(cuFuncLoad, 12040, CUfunction handle) {
    usable(*find<Function>(handle).context);
}
