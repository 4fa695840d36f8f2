/* The process of one case: run-case [ADAPTER.so]. Without an adapter it can only list the cases. */
#include <dlfcn.h>
#include <stddef.h>

#include "entry.h"

int main(int argc, char **argv) {
    if (argc < 2)
        conform_main(nullptr);
    void *library = dlopen(argv[1], RTLD_NOW);
    if (!library)
        conform_cannot_run("cannot load the adapter: %s", dlerror());
    const conform_adapter *implementation = dlsym(library, "cupact_adapter");
    if (!implementation)
        conform_cannot_run("%s is no adapter: it does not export `cupact_adapter`", argv[1]);
    conform_main(implementation);
}
