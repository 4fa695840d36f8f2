#include <cupact.h>

extern "C" const char *why_not_loaded(const char *file) {
    cupact_library *library = nullptr;
    if (cupact_library_load_file(file, &library) != CUPACT_OK)
        return cupact_error_message();
    cupact_release(library);
    return nullptr;
}
