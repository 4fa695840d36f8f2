/* A library is loaded once for all devices. Dropping it unloads nothing, since cuLibraryUnload
 * stalls every thread's launches (CLEAN-7), and work in flight may still run the code (LAUNCH-5).
 * It waits in `dropped_libraries` until a caller has waited for each device that ran it. */
#include "code.h"

static cupact_status dispose(void *self) {
    cupact_library *library = self;
    free(library->ptx);
    return library->handle ? DRIVER(cuLibraryUnload, library->handle) : CUPACT_OK;
}

job_queue dropped_libraries;

static void unload_later(job *disposal) {
    job_push(&dropped_libraries, disposal);
}

static const object_kind library_kind = {
    .name = "library", .schedule = unload_later, .dispose = dispose};

cupact_status library_create_empty(cupact_library **created) {
    return object_create(&library_kind, sizeof **created, created);
}

static int compare_symbols(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static int compare_token_with_symbol(const void *wanted, const void *item) {
    const token *name = wanted;
    const char *symbol = *(const char *const *)item;
    int order = strncmp(name->text, symbol, name->length);
    return order ? order : -(symbol[name->length] != '\0');
}

static const char **find_symbol(const cupact_library *library, token name) {
    return library->count ? bsearch(&name, library->symbols, library->count,
                                    sizeof *library->symbols, compare_token_with_symbol)
                          : nullptr;
}

/* The driver's strings end with the handle, and ours must last as long as any reference. */
static cupact_status copy_names(cupact_library *library, const char **names, size_t count) {
    size_t bytes = 2 * count * sizeof *names;
    for (size_t i = 0; i < count; i++)
        bytes += strlen(names[i]) + 1;
    if (!(library->symbols = library->base.storage = calloc(bytes, 1)))
        return OUT_OF_HOST_MEMORY();
    library->count = count;
    library->declarations = library->symbols + count;
    char *text = (char *)(library->declarations + count);
    qsort(names, count, sizeof *names, compare_symbols);
    for (size_t i = 0; i < count; i++) {
        library->symbols[i] = text;
        text = stpcpy(text, names[i]) + 1;
    }
    return CUPACT_OK;
}

static cupact_status list_kernels(cupact_library *library) {
    unsigned count = 0;
    TRY(DRIVER(cuLibraryGetKernelCount, &count, library->handle));
    if (count == 0) {
        /* An image that did not compile loads as empty. Only a lookup gives the error. */
        CUkernel none = nullptr;
        CUresult result = EXPECTING_ERROR(driver.cuLibraryGetKernel(&none, library->handle, "_"));
        return result == CUDA_ERROR_NOT_FOUND ? CUPACT_OK : driver_check("the driver", result);
    }
    ON_EXIT(free_at) CUkernel *kernels = calloc(count, sizeof(CUkernel));
    ON_EXIT(free_at) const char **names = calloc(count, sizeof *names);
    if (!kernels || !names)
        return OUT_OF_HOST_MEMORY();
    TRY(DRIVER(cuLibraryEnumerateKernels, kernels, count, library->handle));
    for (unsigned i = 0; i < count; i++)
        TRY(DRIVER(cuKernelGetName, &names[i], kernels[i]));
    return copy_names(library, names, count);
}

typedef struct load {
    cupact_library *library;
    char *image;
} load;

static cupact_status load_image(void *data) {
    static CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
    const load *request = data;
    cupact_library *library = request->library;
    library->jit_values[0] = library->jit_log;
    library->jit_values[1] = (void *)(sizeof library->jit_log - 1);
    if (!library->handle)
        TRY(DRIVER(cuLibraryLoadData, &library->handle, request->image, options,
                   library->jit_values, 2, nullptr, nullptr, 0));
    return list_kernels(library);
}

/* It takes the text, which signatures are checked against. */
static void keep_ptx(cupact_library *library, char **ptx) {
    library->ptx = *ptx;
    *ptx = nullptr;
    for (const char *at = library->ptx; (at = image_next_entry(at));) {
        token name = token_read(at);
        const char **symbol = find_symbol(library, name);
        if (symbol)
            library->declarations[symbol - library->symbols] = name.text + name.length;
    }
}

cupact_status cupact_library_load(const void *image, size_t bytes, cupact_library **loaded) {
    TRY_NOT_NULL(image);
    TRY_NOT_NULL(loaded);
    TRY_SCOPE(scope_open_relaxed);
    ON_EXIT(free_at) char *copy = nullptr;
    TRY(image_copy(image, bytes, &copy));
    SCOPED(cupact_library, library);
    TRY(library_create_empty(&library));
    cupact_status status = retry_with_more_memory(load_image, &(load){library, copy});
    if (status != CUPACT_OK && library->jit_log[0])
        error_append("\n%s", library->jit_log);
    TRY(status);
    if (image_is_text(copy))
        keep_ptx(library, &copy);
    HAND_OVER(library, loaded);
    return CUPACT_OK;
}

cupact_status cupact_library_load_file(const char *path, cupact_library **loaded) {
    TRY_NOT_NULL(path);
    TRY_SCOPE(scope_open);
    ON_EXIT(free_at) char *image = nullptr;
    size_t bytes = 0;
    TRY_DOING(image_read_file(path, &image, &bytes), "reading %.400s", path);
    TRY_DOING(cupact_library_load(image, bytes, loaded), "loading %.400s", path);
    return CUPACT_OK;
}

const char *const *cupact_library_kernel_names(const cupact_library *library, size_t *count) {
    *count = library->count;
    return library->symbols;
}

cupact_status library_find_kernel(const cupact_library *library, const char *name,
                                  layout_source *source) {
    if (!find_symbol(library, token_of(name)))
        TRY(name_search(library->symbols, library->count, name, source->signature, &name));
    source->ptx = library->declarations[find_symbol(library, token_of(name)) - library->symbols];
    return DRIVER(cuLibraryGetKernel, &source->kernel, library->handle, name);
}

cupact_status cupact_library_global(cupact_library *library, const char *name, int device_index,
                                    cupact_buffer **buffer) {
    TRY_NOT_NULL(name);
    TRY_NOT_NULL(buffer);
    TRY_USE(library);
    TRY_SCOPE(scope_open_on_number, device_index);
    library->devices |= (uint64_t)1 << scope.gpu->index;
    CUdeviceptr address = 0;
    cupact_array array = {.memory = CUPACT_MEMORY_DEVICE, .device = scope.gpu->index};
    TRY_DOING(DRIVER(cuLibraryGetGlobal, &address, &array.bytes, library->handle, name),
              "looking up the global '%.200s'", name);
    array.address = (void *)address;
    return buffer_wrap(&array, library, buffer);
}
